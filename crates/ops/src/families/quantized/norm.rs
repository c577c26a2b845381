//! Normalization of codes.

use regraft_prim::{ReduceOp, UnaryOp, Value};
use regraft_tensor::DType::{F32, QI32, QU8};

use super::formula::formula;
use super::scale::Scale;
use super::{elementwise, range, require_kernel};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, register_ops};

register_ops! {
    "QuantizedInstanceNorm" => elementwise(instance_norm);
    "QuantizedBatchNormWithGlobalNormalization" => elementwise(batch_norm);
}

fn number(cx: &Lowering<'_>, name: &str) -> Lowered<f64> {
    cx.attr::<f32>(name).map(f64::from)
}

fn instance_norm(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, [min, max]) = (cx.ranked(0, 4)?, range(cx, 1)?);
    require_kernel(cx, cx.dtype(x) == QU8)?;
    let (epsilon, least_width) = (number(cx, "variance_epsilon")?, number(cx, "min_separation")?);
    let given = [number(cx, "given_y_min")?, number(cx, "given_y_max")?];
    let given = cx.attr::<bool>("output_range_given")?.then_some(given);
    ensure!(given.is_none_or(|[min, max]| min < max), "`given_y_min` must be below `given_y_max`");
    let dims = cx.dims(x);
    let pixels = cx.size_as(F32, &(&dims[1] * &dims[2]))?;
    let results = formula(cx, [x, min, max, pixels], |[x, min, max, pixels]| {
        let (step, x) = (Scale::of(x, min, max).proper().step(), x.cast(F32));
        let deviations = (x - x.reduce(ReduceOp::Sum, &[1, 2]) / pixels) * step;
        let variance = (deviations * deviations).reduce(ReduceOp::Sum, &[1, 2]) / pixels;
        let normal = deviations * (variance + epsilon).unary(UnaryOp::Rsqrt);
        let [min, max] = given.map_or_else(|| normal.extremes(), |ends| ends.map(|end| step.number(end)));
        let max = (max - min).below(least_width).select(min + least_width, max);
        [Scale { dtype: QU8, min, max }.encode(normal), min, max]
    });
    results.map(Vec::from)
}

/// The floats that the operand at `index`, with one code for each channel of `x`, stands for.
fn per_channel(cx: &mut Lowering<'_>, index: usize, x: Value) -> Lowered<Value> {
    let (vector, [min, max]) = (cx.ranked(index, 1)?, range(cx, index + 1)?);
    let (length, channels) = (cx.ty(vector).count(), cx.dims(x).remove(3));
    cx.unify(&length, &channels, |_| {
        format!("operand {index} has {length} elements for {channels} channels")
    })?;
    let [floats] =
        formula(cx, [vector, min, max], |[x, min, max]| [Scale::of(x, min, max).decode_finely(x)])?;
    Ok(floats)
}

/// Works in fixed point, on a range of a million either way.
fn batch_norm(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, [min, max]) = (cx.ranked(0, 4)?, range(cx, 1)?);
    require_kernel(cx, [cx.dtype(x), cx.attr("out_type")?] == [QU8, QI32])?;
    let (epsilon, scales) = (number(cx, "variance_epsilon")?, cx.attr("scale_after_normalization")?);
    let [mean, variance, beta, gamma] = [3, 6, 9, 12].map(|index| per_channel(cx, index, x));
    let operands = [x, min, max, mean?, variance?, beta?, gamma?];
    let results = formula(cx, operands, |[x, min, max, mean, variance, beta, gamma]| {
        let wide = Scale::wide(min.number(f64::from(1 << 20)));
        let factor = 1.0 / (variance + epsilon).unary(UnaryOp::Sqrt);
        let factor = if scales { factor * gamma } else { factor };
        let floats = [Scale::of(x, min, max).decode_finely(x), factor, beta - mean * factor, min.number(1.0)];
        let [x, factor, offset, one] = floats.map(|floats| wide.encode_finely(floats));
        [(x * factor / one + offset).cast(QI32), wide.min, wide.max]
    });
    results.map(Vec::from)
}
