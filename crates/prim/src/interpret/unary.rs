//! Elementwise functions of one operand.

use num_traits::{Float, PrimInt, WrappingNeg};
use regraft_tensor::{Complex64, Tensor};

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

pub(super) fn complex(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
    let function: fn(Complex64) -> Complex64 = match op {
        UnaryOp::Abs => return map(x, Complex64::norm),
        UnaryOp::Neg => |z| -z,
        UnaryOp::Sign => |z| if z == Complex64::ZERO { Complex64::ZERO } else { z.unscale(z.norm()) },
        UnaryOp::Sqrt => Complex64::sqrt,
        UnaryOp::Rsqrt => |z| z.sqrt().finv(),
        UnaryOp::Exp => Complex64::exp,
        // `exp(z) - 1` would cancel near zero.
        UnaryOp::Expm1 => |z| {
            let re = z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2);
            Complex64::new(re, z.re.exp() * z.im.sin())
        },
        UnaryOp::Log => Complex64::ln,
        UnaryOp::Log1p => |z| match z.norm() < 0.5 {
            true => Complex64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (z + 1.0).arg()),
            false => (z + 1.0).ln(),
        },
        UnaryOp::Sin => Complex64::sin,
        UnaryOp::Cos => Complex64::cos,
        UnaryOp::Tan => |z| tanh(z * Complex64::I) * -Complex64::I,
        UnaryOp::Asin => Complex64::asin,
        UnaryOp::Acos => Complex64::acos,
        UnaryOp::Atan => Complex64::atan,
        UnaryOp::Sinh => Complex64::sinh,
        UnaryOp::Cosh => Complex64::cosh,
        UnaryOp::Tanh => tanh,
        UnaryOp::Asinh => Complex64::asinh,
        UnaryOp::Acosh => Complex64::acosh,
        UnaryOp::Atanh => Complex64::atanh,
        UnaryOp::Sigmoid => |z| if z.re < 0.0 { z.exp() / (z.exp() + 1.0) } else { ((-z).exp() + 1.0).inv() },
        UnaryOp::Not | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round | UnaryOp::Erf | UnaryOp::Erfc => {
            return Err(lacks(x.dtype()));
        }
    };
    map(x, function)
}

/// Far from the imaginary axis, the usual quotient is of two infinities.
fn tanh(z: Complex64) -> Complex64 {
    if z.re.abs() > 300.0 { Complex64::new(z.re.signum(), 0.0) } else { z.tanh() }
}
