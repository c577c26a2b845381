//! Elementwise functions of two operands.

use num_traits::{Float, PrimInt, WrappingNeg, WrappingSub};
use regraft_tensor::{Bytes, Complex64, Tensor};

use super::number::Number;
use super::storage::{any, collect, lacks, require_room_for, reserve, zip};
use crate::{BinaryOp, Comparison, Error, Result};

pub(super) fn boolean(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    match op {
        BinaryOp::And | BinaryOp::Min => zip(x, y, |x: bool, y| x & y),
        BinaryOp::Or | BinaryOp::Max => zip(x, y, |x: bool, y| x | y),
        BinaryOp::Xor => zip(x, y, |x: bool, y| x ^ y),
        _ => Err(lacks(x.dtype())),
    }
}

pub(super) fn integer<T>(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor>
where
    T: Number + PrimInt + WrappingNeg + WrappingSub,
{
    let function: fn(T, T) -> T = match op {
        BinaryOp::Add => return zip(x, y, T::plus),
        BinaryOp::Sub => return zip(x, y, |x: T, y| x.wrapping_sub(&y)),
        BinaryOp::Mul => return zip(x, y, T::times),
        BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod
            if any(y, |y: T| y.is_zero())? =>
        {
            return Err(Error::invalid("an integer is divided by zero"));
        }
        BinaryOp::Pow if any(y, |y: T| y < T::zero())? => {
            return Err(Error::invalid("an integer is raised to a negative power"));
        }
        BinaryOp::Div => |x, y| divide(x, y).0,
        BinaryOp::Rem => |x, y| divide(x, y).1,
        BinaryOp::FloorDiv => |x, y| divide_down(x, y).0,
        BinaryOp::FloorMod => |x, y| divide_down(x, y).1,
        BinaryOp::Pow => |x, y| power(x, y.to_u64().unwrap_or(0), T::ONE, T::times),
        BinaryOp::Min => T::lesser,
        BinaryOp::Max => T::greater,
        BinaryOp::And => |x, y| x & y,
        BinaryOp::Or => |x, y| x | y,
        BinaryOp::Xor => |x, y| x ^ y,
        BinaryOp::ShiftLeft => |x, y| x << shift(y),
        BinaryOp::ShiftRight => |x, y| x >> shift(y),
        BinaryOp::Atan2 => return Err(lacks(x.dtype())),
    };
    zip(x, y, function)
}

/// The quotient toward zero and its remainder. The least integer over -1 wraps.
fn divide<T: PrimInt + WrappingNeg>(x: T, y: T) -> (T, T) {
    x.checked_div(&y).map_or_else(|| (x.wrapping_neg(), T::zero()), |quotient| (quotient, x % y))
}

fn divide_down<T: PrimInt + WrappingNeg>(x: T, y: T) -> (T, T) {
    let (quotient, remainder) = divide(x, y);
    let rounded_up = !remainder.is_zero() && (remainder < T::zero()) != (y < T::zero());
    if rounded_up { (quotient - T::one(), remainder + y) } else { (quotient, remainder) }
}

fn shift<T: PrimInt>(count: T) -> usize {
    count.to_u64().unwrap_or(0).min(8 * size_of::<T>() as u64 - 1) as usize
}

/// Combines `count` copies of `base`, by squaring.
pub(super) fn power<T: Copy>(mut base: T, mut count: u64, neutral: T, combine: impl Fn(T, T) -> T) -> T {
    let mut result = neutral;
    while count > 0 {
        if count % 2 == 1 {
            result = combine(result, base);
        }
        base = combine(base, base);
        count /= 2;
    }
    result
}

pub(super) fn float<T: Number + Float>(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let function: fn(T, T) -> T = match op {
        BinaryOp::Add => return zip(x, y, |x: T, y| x + y),
        BinaryOp::Sub => return zip(x, y, |x: T, y| x - y),
        BinaryOp::Mul => return zip(x, y, |x: T, y| x * y),
        BinaryOp::Div => return zip(x, y, |x: T, y| x / y),
        BinaryOp::Min => return zip(x, y, T::lesser),
        BinaryOp::Max => return zip(x, y, T::greater),
        BinaryOp::Rem => |x, y| x % y,
        // A quotient that underflows is zero before it is rounded down.
        BinaryOp::FloorDiv => |x, y| match x / y {
            tiny if tiny.is_subnormal() => T::zero().copysign(tiny),
            quotient => quotient.floor(),
        },
        BinaryOp::FloorMod => |x, y| match x % y {
            remainder if !remainder.is_zero() && (remainder < T::zero()) != (y < T::zero()) => remainder + y,
            remainder => remainder,
        },
        BinaryOp::Pow => T::powf,
        BinaryOp::Atan2 => T::atan2,
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
            return Err(lacks(x.dtype()));
        }
    };
    zip(x, y, function)
}

pub(super) fn complex(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let function: fn(Complex64, Complex64) -> Complex64 = match op {
        BinaryOp::Add => |x, y| x + y,
        BinaryOp::Sub => |x, y| x - y,
        BinaryOp::Mul => |x, y| x * y,
        BinaryOp::Div => |x, y| if y.im == 0.0 { x.unscale(y.re) } else { x.fdiv(y) },
        BinaryOp::Pow => |x, y| (y * x.ln()).exp(),
        _ => return Err(lacks(x.dtype())),
    };
    zip(x, y, function)
}

pub(super) fn compare<T: Number>(comparison: Comparison, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let function: fn(T, T) -> bool = match comparison {
        Comparison::Equal => |x, y| x == y,
        Comparison::NotEqual => |x, y| x != y,
        _ if !T::ORDERED => return Err(lacks(x.dtype())),
        Comparison::Less => T::less,
        Comparison::LessEqual => |x, y| x.less(y) || x == y,
    };
    zip(x, y, function)
}

pub(super) fn compare_strings(comparison: Comparison, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let (xs, ys) = (x.strings()?, y.strings()?);
    let holds = xs.iter().zip(&*ys).map(|(x, y)| match comparison {
        Comparison::Equal => x == y,
        Comparison::NotEqual => x != y,
        Comparison::Less => x < y,
        Comparison::LessEqual => x <= y,
    });
    collect(x.dims(), holds)
}

pub(super) fn join_strings(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let (xs, ys) = (x.strings()?, y.strings()?);
    require_room_for(xs.iter().chain(&*ys), x.dims())?;
    let mut joined = reserve(x.dims())?;
    for (x, y) in xs.iter().zip(&*ys) {
        let mut both = reserve(&[x.len() + y.len()])?;
        [x, y].iter().for_each(|part| both.extend_from_slice(part));
        joined.push(Bytes::from(both));
    }
    Ok(Tensor::from_strings(x.dims(), joined)?)
}
