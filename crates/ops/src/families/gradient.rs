//! The gradient ops that are left in models which explain or perturb their input.

use regraft_prim::{BinaryOp, Builder, Comparison, Padding, ReduceOp, UnaryOp, Value};
use regraft_tensor::{Shape, Size, Tensor};

use super::activation::{SELU_ALPHA, SELU_SCALE};
use super::complex::conjugate;
use super::eager::eagerly;
use super::shape::{listed_dims, zero_of};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ReluGrad" | "Relu6Grad" => OpSpec::one(|cx| of_activation(cx, relu));
    "LeakyReluGrad" => OpSpec::one(|cx| of_activation(cx, leaky_relu));
    "EluGrad" => OpSpec::one(|cx| of_activation(cx, |cx, y| exponential_unit(cx, y, 1.0, 1.0)));
    "SeluGrad" => OpSpec::one(|cx| of_activation(cx, |cx, y| exponential_unit(cx, y, SELU_SCALE, SELU_ALPHA)));
    "SoftplusGrad" => OpSpec::one(|cx| of_activation(cx, |cx, x| Ok(cx.unary(UnaryOp::Sigmoid, x)?)));
    "SoftsignGrad" => OpSpec::one(|cx| of_activation(cx, softsign));
    "SigmoidGrad" => OpSpec::one(|cx| cx.operands().and_then(|[y, dy]| chain(cx, [dy, y], sigmoid)));
    "TanhGrad" => OpSpec::one(|cx| cx.operands().and_then(|[y, dy]| chain(cx, [dy, y], tanh)));
    "SqrtGrad" => OpSpec::one(|cx| of_power(cx, |cx, y| cx.like(y, 0.5).and_then(|half| cx.div(half, y))));
    "RsqrtGrad" => OpSpec::one(|cx| of_power(cx, |cx, y| monomial(cx, -0.5, y, 3)));
    "InvGrad" | "ReciprocalGrad" => OpSpec::one(|cx| of_power(cx, |cx, y| monomial(cx, -1.0, y, 2)));
    "BiasAddGrad" => OpSpec::one(bias_add).shapes(super::vector);
    "MirrorPadGrad" => OpSpec::one(mirror_pad).shapes(super::same_rank);
    "ConcatOffset" => OpSpec::many(concat_offset).shapes(|cx| Ok(vec![Shape::of_rank(1); cx.operand_count()]));
    "BroadcastGradientArgs" => OpSpec::computed(|node, operands| eagerly(node, operands, broadcast_axes))
        .shapes(|_| Ok(vec![Shape::of_rank(1); 2]));
}

/// A function's slope, from its operand or its result.
type Slope = fn(&mut Lowering<'_>, Value) -> Lowered<Value>;

/// A gradient times the slope at a point.
fn chain(cx: &mut Lowering<'_>, mut pair: [Value; 2], slope: Slope) -> Lowered<Value> {
    cx.same_shape(&mut pair)?;
    cx.widened(pair[1], |cx, point| {
        let (slope, dtype) = (slope(cx, point)?, cx.dtype(point));
        let gradient = cx.convert(pair[0], dtype)?;
        cx.mul(gradient, slope)
    })
}

fn of_activation(cx: &mut Lowering<'_>, slope: Slope) -> Lowered<Value> {
    let pair = cx.operands()?;
    chain(cx, pair, slope)
}

/// These conjugate their point, and a gradient of zero stays zero whatever the slope.
fn of_power(cx: &mut Lowering<'_>, slope: Slope) -> Lowered<Value> {
    let [y, gradient] = cx.operands()?;
    let mut pair = [gradient, conjugate(cx, y)?];
    cx.same_shape(&mut pair)?;
    let (product, is_zero) = (chain(cx, pair, slope)?, cx.against(Comparison::Equal, pair[0], 0.0)?);
    Ok(cx.select(is_zero, pair[0], product)?)
}

fn is_positive(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let zero = cx.like(x, 0.0)?;
    Ok(cx.compare(Comparison::Less, zero, x)?)
}

fn relu(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let (mut passes, dtype) = (is_positive(cx, x)?, cx.dtype(x));
    if cx.op() == "Relu6Grad" {
        let below = cx.against(Comparison::Less, x, 6.0)?;
        passes = cx.binary(BinaryOp::And, passes, below)?;
    }
    Ok(cx.convert(passes, dtype)?)
}

fn leaky_relu(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let (passes, one, leak) =
        (is_positive(cx, x)?, cx.like(x, 1.0)?, cx.like(x, cx.attr::<f32>("alpha")?.into())?);
    Ok(cx.select(passes, one, leak)?)
}

fn exponential_unit(cx: &mut Lowering<'_>, y: Value, scale: f64, alpha: f64) -> Lowered<Value> {
    let (is_negative, tail) =
        (cx.against(Comparison::Less, y, 0.0)?, cx.by_number(BinaryOp::Add, y, scale * alpha)?);
    let scale = cx.like(y, scale)?;
    Ok(cx.select(is_negative, tail, scale)?)
}

fn softsign(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let (magnitude, one) = (cx.unary(UnaryOp::Abs, x)?, cx.like(x, 1.0)?);
    let divisor = cx.add(magnitude, one)?;
    let square = cx.mul(divisor, divisor)?;
    cx.div(one, square)
}

fn sigmoid(cx: &mut Lowering<'_>, y: Value) -> Lowered<Value> {
    let one = cx.like(y, 1.0)?;
    let rest = cx.sub(one, y)?;
    cx.mul(y, rest)
}

fn tanh(cx: &mut Lowering<'_>, y: Value) -> Lowered<Value> {
    let (one, square) = (cx.like(y, 1.0)?, cx.mul(y, y)?);
    cx.sub(one, square)
}

fn monomial(cx: &mut Lowering<'_>, factor: f64, y: Value, degree: usize) -> Lowered<Value> {
    let factor = cx.like(y, factor)?;
    (0..degree).try_fold(factor, |product, _| cx.mul(product, y))
}

fn bias_add(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    ensure!(cx.rank(x) >= 2, "the gradient must have at least two axes");
    let channels = if cx.attr::<&str>("data_format")? == "NCHW" { 1 } else { cx.rank(x) - 1 };
    let others: Vec<_> = (0..cx.rank(x)).filter(|&axis| axis != channels).collect();
    let sums = cx.reduce(ReduceOp::Sum, x, &others)?;
    cx.remove_axes(sums, &others)
}

/// Folds each margin back onto the elements that it mirrors.
fn mirror_pad(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let padding = super::pad::amounts(cx, 1)?;
    let mut x = cx.ranked(0, padding.len())?;
    let (zero, skipped) = (zero_of(cx, x)?, Size::from(usize::from(cx.attr::<&str>("mode")? == "REFLECT")));
    for (axis, Padding { low, high, .. }) in padding.into_iter().enumerate() {
        let size = cx.dims(x).remove(axis);
        let inner = &size - &low - &high;
        let mut sum = cx.slice_axis(x, axis, low.clone(), inner.clone(), 1)?;
        for (width, start, is_high) in [(&low, &low - 1, false), (&high, &size - 1, true)] {
            if *width != 0 {
                let mut ends = [skipped.clone(), &inner - &skipped - width];
                ends.rotate_left(usize::from(is_high));
                let margin = cx.slice_axis(x, axis, start, width.clone(), -1)?;
                let margin = cx.pad_axis(margin, zero, axis, ends)?;
                sum = cx.add(sum, margin)?;
            }
        }
        x = sum;
    }
    Ok(x)
}

fn concat_offset(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (axis, list, first) = (cx.integer(0)?, cx.ranked(1, 1)?, listed_dims(cx, 1)?);
    let (axis, dtype) = (cx.axis(axis, first.len())?, cx.dtype(list));
    let (mut start, mut offsets) = (vec![Size::ZERO; first.len()], Vec::new());
    for index in 1..cx.operand_count() {
        let dims = listed_dims(cx, index)?;
        let message = || format!("the shapes {first:?} and {dims:?} cannot be joined along axis {axis}");
        ensure!(dims.len() == first.len(), "{}", message());
        for at in (0..dims.len()).filter(|&at| at != axis) {
            cx.unify(&first[at], &dims[at], |_| message())?;
        }
        offsets.push(cx.sizes(dtype, &[start.len()], &start)?);
        start[axis] = &start[axis] + &dims[axis];
    }
    Ok(offsets)
}

/// The axes of the broadcast shape on which each operand has size 1; none if the shapes are equal.
fn broadcast_axes(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (list, shapes) = (cx.ranked(0, 1)?, [listed_dims(cx, 0)?, listed_dims(cx, 1)?]);
    let (dtype, rank) = (cx.dtype(list), Builder::broadcast_dims(&shapes[0], &shapes[1])?.len());
    let mut axes_of = |dims: &[Size]| {
        let is_one = |axis: usize| (axis + dims.len()).checked_sub(rank).is_none_or(|at| dims[at] == 1);
        let axes = (0..rank).filter(|&axis| shapes[0] != shapes[1] && is_one(axis));
        let axes: Vec<_> = axes.map(|axis| axis as i64).collect();
        Ok(cx.constant(Tensor::from_i64s(dtype, &[axes.len()], &axes)?))
    };
    shapes.iter().map(|dims| axes_of(dims)).collect()
}
