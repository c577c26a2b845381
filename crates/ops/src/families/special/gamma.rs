//! The relatives of the gamma function.

use std::f64::consts::PI;

use libm::lgamma;

use super::{MAX_TERMS, series_by_ratio};

/// The Bernoulli numbers B₂, B₄, ...
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// From here on, the asymptotic series are as good as `f64`.
const FAR: f64 = 16.0;

pub(super) fn digamma(mut x: f64) -> f64 {
    if x <= 0.0 {
        return if x == x.floor() { f64::NAN } else { digamma(1.0 - x) - PI / (PI * (x - x.round())).tan() };
    }
    let mut steps = 0.0;
    while x < FAR {
        steps += x.recip();
        x += 1.0;
    }
    let tail: f64 = (1..).zip(BERNOULLI).map(|(k, b)| b / f64::from(2 * k) / x.powi(2 * k)).sum();
    x.ln() - 0.5 / x - tail - steps
}

pub(super) fn polygamma(order: f64, x: f64) -> f64 {
    if order < 0.0 || order != order.floor() {
        return f64::NAN;
    }
    let sign = if order % 2.0 == 0.0 { -1.0 } else { 1.0 };
    if order == 0.0 { digamma(x) } else { sign * libm::tgamma(order + 1.0) * zeta(order + 1.0, x) }
}

/// Hurwitz's sum of `(q + n)^-s`: its first terms, and Euler and Maclaurin's estimate of the rest.
pub(super) fn zeta(s: f64, mut q: f64) -> f64 {
    if s == 1.0 || q <= 0.0 && q == q.floor() && s > 1.0 && s % 2.0 == 0.0 {
        return f64::INFINITY;
    }
    if s < 1.0 || q <= 0.0 && (q == q.floor() || s != s.floor()) || q < -f64::from(MAX_TERMS) {
        return f64::NAN;
    }
    let mut sum = 0.0;
    // Where the terms fall steeply, these leave the estimate nothing to add.
    for _ in 0..(FAR - q.min(0.0)).ceil() as u32 {
        sum += q.powf(-s);
        q += 1.0;
    }
    let power = q.powf(-s);
    if power == 0.0 {
        return sum;
    }
    let mut factor = power * s / q / 2.0;
    for (k, b) in (1..).zip(BERNOULLI) {
        let n = f64::from(2 * k);
        sum += b * factor;
        factor *= (s + n - 1.0) * (s + n) / (q * q * (n + 1.0) * (n + 2.0));
    }
    sum + power * (q / (s - 1.0) + 0.5)
}

/// `b + a₁ / (b₁ + a₂ / (b₂ + ...))`, by Lentz's method.
fn continued_fraction(b: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |x: f64| if x == 0.0 { 1e-300 } else { x };
    let (mut value, mut numerators, mut denominators) = (nonzero(b), nonzero(b), 0.0);
    for n in 1..MAX_TERMS {
        let (a, b) = terms(f64::from(n));
        (numerators, denominators) = (nonzero(b + a / numerators), nonzero(b + a * denominators).recip());
        value *= numerators * denominators;
        if (numerators * denominators - 1.0).abs() <= f64::EPSILON || value.is_nan() {
            return value;
        }
    }
    f64::NAN
}

/// The shares of Γ(a)'s integral below and above `x`. The smaller is computed, so that it keeps its digits.
fn shares(a: f64, x: f64) -> (f64, f64) {
    if x < 0.0 || a <= 0.0 {
        return (f64::NAN, f64::NAN);
    }
    if x == f64::INFINITY && !a.is_nan() {
        return (1.0, 0.0);
    }
    let weight = (a * x.ln() - x - lgamma(a)).exp();
    if x < a + 1.0 {
        let lower = weight * series_by_ratio(a.recip(), |n| x / (a + n));
        (lower, 1.0 - lower)
    } else {
        let upper = weight / continued_fraction(x + 1.0 - a, |n| (n * (a - n), x + 2.0 * n + 1.0 - a));
        (1.0 - upper, upper)
    }
}

pub(super) fn lower_share(a: f64, x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { shares(a, x).0 }
}

pub(super) fn upper_share(a: f64, x: f64) -> f64 {
    shares(a, x).1
}

/// The share of B(a, b)'s integral below `x`.
pub(super) fn beta_share(a: f64, b: f64, x: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && (0.0..=1.0).contains(&x)) {
        return f64::NAN;
    }
    let weight = (a * x.ln() + b * (-x).ln_1p() + lgamma(a + b) - lgamma(a) - lgamma(b)).exp();
    let near_zero = |a: f64, b: f64, x: f64| {
        let terms = |n: f64| {
            let m = (n / 2.0).floor();
            let top = if n % 2.0 == 0.0 { m * (b - m) } else { -(a + m) * (a + b + m) };
            (top * x / ((a + n - 1.0) * (a + n)), 1.0)
        };
        weight / a / continued_fraction(1.0, terms)
    };
    if x < (a + 1.0) / (a + b + 2.0) { near_zero(a, b, x) } else { 1.0 - near_zero(b, a, 1.0 - x) }
}
