//! Batch normalization, and local response normalization.

use regraft_prim::{BinaryOp, ReduceOp, UnaryOp, Value, WindowAxis};
use regraft_tensor::Size;

use super::formula::of;
use super::reduce::mean;
use super::window::Layout;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => OpSpec::many(batch_norm);
    "LRN" => OpSpec::one(local_response);
}

/// Divides by a power of the sum of the squares of the nearby channels.
fn local_response(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, radius) = (cx.ranked(0, 4)?, cx.attr::<i64>("depth_radius")?);
    ensure!((0..1 << 30).contains(&radius), "the radius cannot be {radius}");
    let [bias, alpha, beta] = ["bias", "alpha", "beta"].map(|name| cx.attr::<f32>(name).map(f64::from));
    let dims = cx.dims(x);
    let radius = dims[3].known().map_or(radius, |channels| radius.min(channels)) as usize;
    let window =
        WindowAxis { size: 2 * radius + 1, stride: 1, dilation: 1, low: radius.into(), high: radius.into() };
    cx.widened(x, |cx, x| {
        let squares = cx.mul(x, x)?;
        let squares = cx.reshape(squares, &[dims[..3].iter().product(), dims[3].clone(), Size::ONE])?;
        let sums = cx.pool(ReduceOp::Sum, squares, &[window])?;
        let base = of(cx.reshape(sums, &dims)?) * alpha? + bias?;
        (of(x) * base.binary(BinaryOp::Pow, -beta?)).build(cx)
    })
}

/// An operand with one element a channel.
pub(super) fn per_channel(cx: &mut Lowering<'_>, index: usize, channels: &Size) -> Lowered<Value> {
    let vector = cx.ranked(index, 1)?;
    let length = cx.ty(vector).count();
    cx.unify(&length, channels, |_| {
        format!("operand {index} has {length} elements for {channels} channels")
    })?;
    Ok(cx.reshape(vector, std::slice::from_ref(channels))?)
}

/// The results are `y`, the running mean and variance, the mean and variance that `y` used, and scratch space.
fn batch_norm(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (input, scale) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let (mut dims, rank, dtype) = (cx.dims(input), cx.rank(input), cx.dtype(scale));
    ensure!(rank == 4 || rank == 5, "the input must have 4 or 5 axes");
    let (axis, length) = (Layout::of(cx, rank - 2)?.channel_axis(), cx.ty(scale).count());
    dims[axis] = cx.unify(&dims[axis], &length, |_| format!("{length} scales do not match the channels"))?;
    let channels = &dims[axis];
    let (scale, offset) = (per_channel(cx, 1, channels)?, per_channel(cx, 2, channels)?);
    let x = cx.reshape(input, &dims)?;
    let x = cx.convert(x, dtype)?;
    let (used, running) = if cx.attr("is_training")? {
        batch_statistics(cx, x, axis)?
    } else {
        let given = [per_channel(cx, 3, channels)?, per_channel(cx, 4, channels)?];
        (given, given)
    };
    let padded = cx.by_number(BinaryOp::Add, used[1], cx.attr::<f32>("epsilon")?.into())?;
    let inverse_deviation = cx.unary(UnaryOp::Rsqrt, padded)?;
    let factor = cx.mul(inverse_deviation, scale)?;
    let mut y = x;
    for (op, vector) in [(BinaryOp::Sub, used[0]), (BinaryOp::Mul, factor), (BinaryOp::Add, offset)] {
        let vector = cx.along(vector, axis, rank)?;
        y = cx.binary(op, y, vector)?;
    }
    let narrow = cx.dtype(input);
    let mut results = vec![cx.convert(y, narrow)?, running[0], running[1], used[0], used[1]];
    if cx.op() == "FusedBatchNormV3" {
        results.push(cx.like(scale, 0.0)?);
    }
    Ok(results)
}

/// The batch's mean and variance, and the running ones, whose variance has Bessel's correction.
fn batch_statistics(
    cx: &mut Lowering<'_>,
    x: Value,
    channel_axis: usize,
) -> Lowered<([Value; 2], [Value; 2])> {
    let dims = cx.dims(x);
    let axes: Vec<_> = (0..dims.len()).filter(|&axis| axis != channel_axis).collect();
    let average = mean(cx, x, &axes)?;
    let deviations = cx.sub(x, average)?;
    let squares = cx.mul(deviations, deviations)?;
    let variance = mean(cx, squares, &axes)?;
    let used = [cx.remove_axes(average, &axes)?, cx.remove_axes(variance, &axes)?];

    let (count, dtype): (Size, _) = (axes.iter().map(|&axis| &dims[axis]).product(), cx.dtype(x));
    let (samples, freedom) = (cx.size_as(dtype, &count)?, cx.size_as(dtype, &(&count - 1).greater(1))?);
    let correction = cx.div(samples, freedom)?;
    let mut running = [used[0], cx.mul(used[1], correction)?];
    let rate = f64::from(cx.attr::<f32>("exponential_avg_factor")?);
    if rate != 1.0 {
        for (index, statistic) in (3..).zip(&mut running) {
            let old = per_channel(cx, index, &dims[channel_axis])?;
            let old = cx.by_number(BinaryOp::Mul, old, 1.0 - rate)?;
            let new = cx.by_number(BinaryOp::Mul, *statistic, rate)?;
            *statistic = cx.add(old, new)?;
        }
    }
    Ok((used, running))
}
