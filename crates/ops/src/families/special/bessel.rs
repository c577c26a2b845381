//! Bessel functions of order 0 and 1. As in TensorFlow, those with a pole at zero keep its value for negative
//! numbers, and those that oscillate are NaN at infinity.

use std::f64::consts::TAU;

use super::{series, series_by_ratio};

pub(super) fn j<const ORDER: u8>(x: f64) -> f64 {
    if x.is_finite() { libm::jn(ORDER.into(), x) } else { f64::NAN }
}

pub(super) fn y<const ORDER: u8>(x: f64) -> f64 {
    match x {
        ..=0.0 => f64::NEG_INFINITY,
        f64::INFINITY => f64::NAN,
        _ => libm::yn(ORDER.into(), x),
    }
}

pub(super) fn i<const ORDER: u8>(x: f64) -> f64 {
    scaled_i::<ORDER>(x) * x.abs().exp()
}

/// `I(x) / exp(|x|)`, by the power series or the asymptotic one.
pub(super) fn scaled_i<const ORDER: u8>(x: f64) -> f64 {
    let (order, size) = (f64::from(ORDER), x.abs());
    let value = if size < 30.0 {
        series_by_ratio((size / 2.0).powi(ORDER.into()), |n| x * x / (4.0 * n * (n + order))) / size.exp()
    } else {
        let ratio = |n: f64| ((2.0 * n - 1.0).powi(2) - 4.0 * order) / (8.0 * n * size);
        series_by_ratio(1.0, ratio) / (TAU * size).sqrt()
    };
    if ORDER == 1 { value.copysign(x) } else { value }
}

pub(super) fn k<const ORDER: u8>(x: f64) -> f64 {
    scaled_k::<ORDER>(x) * (-x).exp()
}

/// `K(x) exp(x)`: the integral of `exp(x - x cosh t) cosh(order t)`, on which trapezoids converge fast.
pub(super) fn scaled_k<const ORDER: u8>(x: f64) -> f64 {
    if x <= 0.0 {
        return f64::INFINITY;
    }
    if x == f64::INFINITY {
        return 0.0;
    }
    let step = (0.5 / x.sqrt()).min(0.125);
    let height = |t: f64| (-2.0 * x * (t / 2.0).sinh().powi(2)).exp() * (f64::from(ORDER) * t).cosh();
    step * series(0.5, |n| height(n * step))
}
