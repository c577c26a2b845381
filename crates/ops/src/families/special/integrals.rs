//! Functions that are defined by an integral, and the error function's inverse.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, PI, SQRT_2};

use regraft_tensor::Complex64;

use super::{series, series_by_ratio};

const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;

/// Newton's steps from the first guesses below, which is more than `f64` needs.
const STEPS: usize = 8;

pub(super) fn erfinv(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return erfc_inverse(1.0 - y.abs()).copysign(y);
    }
    (0..STEPS).fold(y, |x, _| x - (libm::erf(x) - y) * (x * x).exp() / FRAC_2_SQRT_PI)
}

/// For `y` up to a half. Solves on the logarithm, which is nearly a parabola.
fn erfc_inverse(y: f64) -> f64 {
    if y == 0.0 {
        return f64::INFINITY;
    }
    (0..STEPS).fold((-y.ln()).sqrt(), |x, _| {
        let tail = libm::erfc(x);
        x + (tail / y).ln() * tail * (x * x).exp() / FRAC_2_SQRT_PI
    })
}

pub(super) fn normal_quantile(p: f64) -> f64 {
    SQRT_2 * if p < 0.25 { -erfc_inverse(2.0 * p) } else { erfinv(2.0 * p - 1.0) }
}

pub(super) fn dawson(x: f64) -> f64 {
    let square = x * x;
    if square < 49.0 {
        series_by_ratio(x, |n| square * (2.0 * n - 1.0) / (n * (2.0 * n + 1.0))) / square.exp()
    } else {
        series_by_ratio(0.5 / x, |n| (n - 0.5) / square)
    }
}

/// Ei, of a number that is not negative.
pub(super) fn exponential(x: f64) -> f64 {
    if x < 48.0 {
        EULER_GAMMA + x.ln() + series_by_ratio(x.abs(), |n| x.abs() * n / (n + 1.0).powi(2))
    } else {
        x.exp() * series_by_ratio(x.recip(), |n| n / x)
    }
}

pub(super) fn fresnel_cos(x: f64) -> f64 {
    fresnel(x.abs()).re.copysign(x)
}

pub(super) fn fresnel_sin(x: f64) -> f64 {
    fresnel(x.abs()).im.copysign(x)
}

/// The integral of `exp(iπt²/2)`: near zero by its power series, and else from the continued fraction of erfc.
fn fresnel(x: f64) -> Complex64 {
    let (phase, limit) = (FRAC_PI_2 * x * x, Complex64::new(0.5, 0.5));
    if x < 1.5 {
        let part = |first: f64, skipped: f64| {
            series_by_ratio(first, |n| {
                let k = 2.0 * n + skipped;
                -phase * phase * (2.0 * k - 3.0) / (k * (k - 1.0) * (2.0 * k + 1.0))
            })
        };
        return Complex64::new(part(x, 0.0), part(x * phase / 3.0, 1.0));
    }
    // From here on TensorFlow gives the limit, though the true value still swings by 1e-5.
    if x > 36974.0 {
        return limit;
    }
    let z = limit.conj() * PI.sqrt() * x;
    let fraction = (1..200).rev().fold(z, |rest, n| z + f64::from(n) / 2.0 / rest);
    limit * (1.0 - Complex64::cis(phase) / (fraction * PI.sqrt()))
}

/// The dilogarithm of `1 - x`.
pub(super) fn spence(x: f64) -> f64 {
    let dilogarithm = |u: f64| series(u, |n| u.powf(n + 1.0) / (n + 1.0).powi(2));
    match x {
        ..0.0 | f64::INFINITY => f64::NAN,
        0.0 => PI * PI / 6.0,
        ..0.5 => PI * PI / 6.0 - x.ln() * (-x).ln_1p() - dilogarithm(x),
        1.5.. => -spence(x.recip()) - x.ln().powi(2) / 2.0,
        _ => dilogarithm(1.0 - x),
    }
}
