//! Functions of a complex number. On a branch cut, the sign of a zero part picks the side.

use regraft_tensor::{Complex64, Tensor};

use super::storage::{lacks, map};
use crate::{Result, UnaryOp};

pub(super) fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
    let function: fn(Complex64) -> Complex64 = match op {
        UnaryOp::Abs => return map(x, Complex64::norm),
        UnaryOp::Neg => |z| -z,
        UnaryOp::Sign => |z| if z == Complex64::ZERO { Complex64::ZERO } else { z.unscale(z.norm()) },
        UnaryOp::Sqrt => Complex64::sqrt,
        // TensorFlow takes both zeros for positive here, and adding one makes them so.
        UnaryOp::Rsqrt => |z| (z + Complex64::ZERO).sqrt().finv(),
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
        UnaryOp::Tan => |z| swap(tanh(swap(z))),
        UnaryOp::Asin => asin,
        UnaryOp::Acos => |z| {
            let (a, b) = (one_less(z).sqrt(), (z + 1.0).sqrt());
            Complex64::new(2.0 * a.re.atan2(b.re), libm::asinh((b.conj() * a).im))
        },
        UnaryOp::Atan => |z| swap(atanh(swap(z))),
        UnaryOp::Sinh => Complex64::sinh,
        UnaryOp::Cosh => Complex64::cosh,
        UnaryOp::Tanh => tanh,
        UnaryOp::Asinh => |z| swap(asin(swap(z))),
        UnaryOp::Acosh => |z| {
            let (a, b) = ((z - 1.0).sqrt(), (z + 1.0).sqrt());
            Complex64::new(libm::asinh((a.conj() * b).re), 2.0 * a.im.atan2(b.re))
        },
        UnaryOp::Atanh => atanh,
        UnaryOp::Sigmoid => |z| if z.re < 0.0 { z.exp() / (z.exp() + 1.0) } else { ((-z).exp() + 1.0).inv() },
        UnaryOp::Not | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round | UnaryOp::Erf | UnaryOp::Erfc => {
            return Err(lacks(x.dtype()));
        }
    };
    map(x, function)
}

/// Turns a circular function into its hyperbolic twin, and back.
fn swap(z: Complex64) -> Complex64 {
    Complex64::new(z.im, z.re)
}

/// `1 - z`, which flips the sign of a zero imaginary part too.
fn one_less(z: Complex64) -> Complex64 {
    Complex64::new(1.0 - z.re, -z.im)
}

/// Far from the imaginary axis, the usual quotient is of two infinities.
fn tanh(z: Complex64) -> Complex64 {
    if z.re.abs() > 300.0 { Complex64::new(z.re.signum(), 0.0) } else { z.tanh() }
}

/// Kahan's form, which cancels nowhere.
fn asin(z: Complex64) -> Complex64 {
    let (a, b) = (one_less(z).sqrt(), (z + 1.0).sqrt());
    Complex64::new(z.re.atan2((a * b).re), libm::asinh((a.conj() * b).im))
}

fn atanh(z: Complex64) -> Complex64 {
    let (x, y) = (z.re.abs(), z.im);
    let re = (4.0 * x / ((1.0 - x).powi(2) + y * y)).ln_1p() / 4.0;
    Complex64::new(re.copysign(z.re), (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y) / 2.0)
}
