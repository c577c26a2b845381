//! Scales a layer's weights, channel by channel.

use regraft_pass::prelude::*;

pub(crate) const NOT_FINITE: &str = "the folded weights would not be finite";

/// `weights` times `scale`, where `run` weights in a row belong to one channel and the channels take turns.
pub(crate) fn scaled(weights: &Tensor, run: usize, scale: &[f64]) -> Outcome<Tensor> {
    match weights.dtype() {
        DType::F32 => scaled_as(weights, run, scale, f32::MIN_POSITIVE.into(), |product| product as f32),
        _ => scaled_as(weights, run, scale, f64::MIN_POSITIVE, |product| product),
    }
}

fn scaled_as<T: tensor::Element + Into<f64>>(
    tensor: &Tensor,
    run: usize,
    scale: &[f64],
    least_normal: f64,
    round: impl Fn(f64) -> T,
) -> Outcome<Tensor> {
    let weights = tensor.values::<T>().or_skip("the weights cannot be read")?;
    let mut scaled = Vec::with_capacity(weights.len());
    let times = |(&weight, &factor): (&T, &f64)| round(weight.into() * factor);
    if run == 1 {
        weights.chunks(scale.len()).for_each(|row| scaled.extend(row.iter().zip(scale).map(times)));
    } else {
        for (run, factor) in weights.chunks(run).zip(scale.iter().cycle()) {
            scaled.extend(run.iter().map(|weight| times((weight, factor))));
        }
    }
    let is_normal = |number: T| number.into().abs() >= least_normal;
    // Without an early exit, the checks are vectorised.
    let (is_finite, stays_normal) = weights.iter().zip(&scaled).fold((true, true), |all, (&old, &new)| {
        (all.0 & new.into().is_finite(), all.1 & (is_normal(old) == is_normal(new)))
    });
    is_finite.or_skip(NOT_FINITE)?;
    if !stays_normal {
        // A runtime reads a subnormal weight as zero. That is lost in rounding beside one that is far larger.
        let (mut largest, mut lost) = (vec![0f64; scale.len()], vec![0f64; scale.len()]);
        for (index, (&old, &new)) in weights.iter().zip(&scaled).enumerate() {
            let channel = index / run % scale.len();
            let record = if is_normal(old) == is_normal(new) { &mut largest } else { &mut lost };
            record[channel] = record[channel].max(old.into().abs());
        }
        let is_harmless = |channel: usize| {
            scale[channel] == 0.0 || lost[channel] <= largest[channel] * f64::from(f32::EPSILON)
        };
        (0..scale.len()).all(is_harmless).or_skip("the folded weights would underflow")?;
    }
    Ok(Tensor::new(tensor.dims(), scaled))
}
