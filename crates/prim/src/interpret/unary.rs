//! Elementwise functions of one operand.

use num_traits::{Float, PrimInt, WrappingNeg};
use regraft_tensor::Tensor;

use super::number::Number;
use super::storage::{lacks, map};
use crate::{Result, UnaryOp};

pub(super) fn integer<T: Number + PrimInt + WrappingNeg>(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
    let (zero, one) = (T::zero(), T::one());
    match op {
        UnaryOp::Neg => map(x, |x: T| x.wrapping_neg()),
        UnaryOp::Abs => map(x, |x: T| if x < zero { x.wrapping_neg() } else { x }),
        UnaryOp::Sign => map(x, |x: T| if x < zero { one.wrapping_neg() } else { x.min(one) }),
        UnaryOp::Not => map(x, |x: T| !x),
        UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round => Ok(x.clone()),
        _ => Err(lacks(x.dtype())),
    }
}

pub(super) fn float<T: Number<Total = f64> + Float>(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
    let function: fn(f64) -> f64 = match op {
        UnaryOp::Not => return Err(lacks(x.dtype())),
        UnaryOp::Neg => return map(x, |x: T| -x),
        UnaryOp::Abs => return map(x, T::abs),
        UnaryOp::Sqrt => return map(x, T::sqrt),
        UnaryOp::Rsqrt => return map(x, |x: T| x.sqrt().recip()),
        UnaryOp::Exp => return map(x, T::exp),
        UnaryOp::Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        UnaryOp::Floor => f64::floor,
        UnaryOp::Ceil => f64::ceil,
        UnaryOp::Round => f64::round_ties_even,
        UnaryOp::Expm1 => f64::exp_m1,
        UnaryOp::Log => f64::ln,
        UnaryOp::Log1p => f64::ln_1p,
        UnaryOp::Sin => f64::sin,
        UnaryOp::Cos => f64::cos,
        UnaryOp::Tan => f64::tan,
        UnaryOp::Asin => f64::asin,
        UnaryOp::Acos => f64::acos,
        UnaryOp::Atan => f64::atan,
        UnaryOp::Sinh => f64::sinh,
        UnaryOp::Cosh => f64::cosh,
        UnaryOp::Tanh => f64::tanh,
        UnaryOp::Asinh => libm::asinh,
        UnaryOp::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        UnaryOp::Atanh => libm::atanh,
        UnaryOp::Sigmoid => |x| (1.0 + (-x).exp()).recip(),
        UnaryOp::Erf => libm::erf,
        UnaryOp::Erfc => libm::erfc,
    };
    map(x, |x: T| T::from_total(function(x.to_total())))
}
