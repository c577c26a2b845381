//! Distributions with a parameter, whose every element is found by trial in a stretch of the stream of its own.

use regraft_tensor::{DType, Tensor};

use super::distributions::{fraction, listed_dims, normal_pair};
use super::{BLOCKS_PER_ELEMENT, Philox, Source};
use crate::Lowered;
use crate::families::checked::collected;
use crate::lowering::ensure;

/// Numbers in `f64`. Each kind is made a block at a time, and handed out from the block's end.
struct Trials {
    stream: Philox,
    uniform: Option<f64>,
    normal: Option<f64>,
}

impl Trials {
    fn uniform(&mut self) -> f64 {
        self.uniform.take().unwrap_or_else(|| {
            self.uniform = Some(fraction(&mut self.stream, DType::F64));
            fraction(&mut self.stream, DType::F64)
        })
    }

    fn normal(&mut self) -> f64 {
        self.normal.take().unwrap_or_else(|| {
            let [later, now] = normal_pair(&mut self.stream, DType::F64);
            self.normal = Some(later);
            now
        })
    }
}

/// For each position in `shape`, a sample for each parameter. The stream serves one parameter after the other.
fn draw(
    source: Source<'_>,
    dtype: DType,
    [shape, parameters]: [&Tensor; 2],
    sample: fn(&mut Trials, f64) -> f64,
) -> Lowered<Tensor> {
    let (listed, values) = (listed_dims(shape)?, parameters.to_f64s()?);
    let (each, dims) = (listed.iter().product::<usize>() as u128, [&listed, parameters.dims()].concat());
    let stream = source((each * values.len() as u128).wrapping_mul(BLOCKS_PER_ELEMENT));
    let samples = (0..).map(|at: usize| {
        let (position, parameter) = (at / values.len(), at % values.len());
        let stream = stream.skipping((parameter as u128 * each + position as u128) * BLOCKS_PER_ELEMENT);
        sample(&mut Trials { stream, uniform: None, normal: None }, values[parameter])
    });
    let samples = collected(&dims, samples)?;
    Ok(match dtype.is_float() {
        true => Tensor::from_f64s(dtype, &dims, &samples)?,
        false => Tensor::from_i64s(dtype, &dims, &samples.iter().map(|&x| x as i64).collect::<Vec<_>>())?,
    })
}

/// The gamma distribution, by the method of Marsaglia and Tsang.
pub(crate) fn gamma(source: Source<'_>, shape: &Tensor, alphas: &Tensor) -> Lowered<Tensor> {
    draw(source, alphas.dtype(), [shape, alphas], |trials, alpha| {
        if (alpha - 1.0).abs() < f64::EPSILON {
            return -(1.0 - trials.uniform()).ln();
        }
        let d = alpha + if alpha < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
        if d.is_nan() || d <= 0.0 {
            return f64::NAN;
        }
        loop {
            let x = trials.normal();
            let root = 1.0 + 1.0 / 3.0 / d.sqrt() * x;
            if root <= 0.0 {
                continue;
            }
            let (v, u, square) = (root * root * root, trials.uniform(), x * x);
            if u < 1.0 - 0.0331 * square * square || u.ln() < 0.5 * square + d * (1.0 - v + v.ln()) {
                return d * v * if alpha < 1.0 { trials.uniform().powf(1.0 / alpha) } else { 1.0 };
            }
        }
    })
}

/// The Poisson distribution: by Knuth's products for low rates, and else by Hörmann's transformed rejection.
pub(crate) fn poisson(source: Source<'_>, dtype: DType, shape: &Tensor, rates: &Tensor) -> Lowered<Tensor> {
    let most = dtype
        .integer_range()
        .map_or(if dtype == DType::F16 { 65504.0 } else { f32::MAX.into() }, |(_, most)| most as f64);
    // TensorFlow tries until a sample fits, which may be forever.
    let fits = |rate: &f64| rate + 10.0 * rate.abs().sqrt() <= most;
    ensure!(rates.to_f64s()?.iter().all(fits), "a rate is NaN, or too high for {dtype}");
    draw(source, dtype, [shape, rates], |trials, rate| {
        if rate < 10.0 {
            let products = std::iter::repeat_with(|| trials.uniform()).scan(1.0, |product, u| {
                *product *= u;
                Some(*product)
            });
            return products.take_while(|&product| product > (-rate).exp()).count() as f64;
        }
        let b = 0.931 + 2.53 * rate.sqrt();
        let (a, hat) = (-0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4));
        loop {
            let (u, v) = (trials.uniform() - 0.5, trials.uniform());
            let edge = 0.5 - u.abs();
            let k = ((2.0 * a / edge + b) * u + rate + 0.43).floor();
            let surely = edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2.0);
            let perhaps = k >= 0.0 && (edge >= 0.013 || v <= edge);
            let log_probability = || -rate + k * rate.ln() - libm::lgamma(k + 1.0);
            if surely || perhaps && (v * hat / (a / (edge * edge) + b)).ln() <= log_probability() {
                return k;
            }
        }
    })
}
