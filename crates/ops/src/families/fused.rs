//! Ops that TensorFlow's own optimizers make out of several, and the batch norm of its first releases.

use regraft_ir::Node;
use regraft_prim::{UnaryOp, Value};
use regraft_tensor::DType;

use super::conv::{conv, convolve};
use super::formula::of;
use super::norm::per_channel;
use super::resize::Resize;
use super::window::{Layout, centered, of_rank};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, lower, register_ops};

register_ops! {
    "FusedPadConv2D" => OpSpec::one(|cx| cx.ranked(0, 4).and_then(|x| pad_and_conv(cx, x, 1))).shapes(of_rank::<4>);
    "FusedResizeAndPadConv2D" => OpSpec::one(resize_pad_and_conv).shapes(of_rank::<4>);
    "_FusedConv2D" => OpSpec::one(fused_conv).shapes(of_rank::<4>);
    "_FusedMatMul" => OpSpec::one(fused_matmul).shapes(of_rank::<2>);
    "BatchNormWithGlobalNormalization" => OpSpec::one(global_normalization);
}

/// The paddings are the operand at `index`, and the filter is the next.
fn pad_and_conv(cx: &mut Lowering<'_>, x: Value, index: usize) -> Lowered<Value> {
    let (amounts, filter) = (cx.ranked(index, 2)?, cx.ranked(index + 1, 4)?);
    let pad = Node::new("MirrorPad", []).with_attr("mode", cx.attr::<&str>("mode")?);
    let padded = lower(&pad, &[x, amounts], cx)?[0];
    let (before, after, taps) = (cx.dims(x), cx.dims(padded), cx.dims(filter));
    for axis in [0, 3] {
        cx.unify(&before[axis], &after[axis], |_| "the batch and channels cannot be padded".into())?;
    }
    cx.unify(&before[3], &taps[2], |_| "the filter and the input differ in depth".into())?;
    let sizes = [cx.number(&taps[0], "the filter's size")?, cx.number(&taps[1], "the filter's size")?];
    let layout = Layout::of(cx, 2)?;
    let padded = centered(cx, layout, padded, &sizes)?;
    convolve(cx, layout, padded, filter)
}

fn resize_pad_and_conv(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.ranked(0, 4)?;
    let dtype = cx.dtype(x);
    let resize = Resize::new(cx, cx.attr("resize_align_corners")?, false)?;
    let resized = resize.bilinear(cx, if dtype == DType::F64 { dtype } else { DType::F32 })?;
    let resized = cx.convert(resized, dtype)?;
    pad_and_conv(cx, resized, 2)
}

fn fused_conv(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.ranked(0, 4)?;
    if !cx.dtype(x).is_float() || cx.attr::<&str>("filter_format")? != "HWIO" {
        return Err(LowerError::Unsupported("it is implemented for floats and HWIO filters".into()));
    }
    let (sums, axis) = (conv(cx, 2)?, Layout::of(cx, 2)?.channel_axis());
    epilogue(cx, sums, axis)
}

fn fused_matmul(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [a, b] = [(0, "transpose_a"), (1, "transpose_b")].map(|(index, flag)| {
        let matrix = cx.ranked(index, 2)?;
        cx.move_axis(matrix, 0, cx.attr::<bool>(flag)?.into())
    });
    let product = cx.matmul(a?, b?)?;
    epilogue(cx, product, 1)
}

/// `N` operands from `first` on, each laid along the channels of `x`.
fn vectors<const N: usize>(
    cx: &mut Lowering<'_>,
    first: usize,
    x: Value,
    axis: usize,
) -> Lowered<[Value; N]> {
    let (dims, mut vectors) = (cx.dims(x), [x; N]);
    for (index, slot) in (first..).zip(&mut vectors) {
        let vector = per_channel(cx, index, &dims[axis])?;
        *slot = cx.along(vector, axis, dims.len())?;
    }
    Ok(vectors)
}

/// Applies `fused_ops`: a bias or a batch norm, and then an activation.
fn epilogue(cx: &mut Lowering<'_>, x: Value, axis: usize) -> Lowered<Value> {
    let steps = cx.attr::<Vec<&str>>("fused_ops")?;
    let unknown = || LowerError::Unsupported(format!("the fusion of {steps:?} is not implemented"));
    let (shifted, arguments) = match steps.first() {
        Some(&"BiasAdd") => (of(x) + vectors::<1>(cx, 2, x, axis)?[0], 1),
        Some(&"FusedBatchNorm") => {
            let [scale, offset, mean, variance] = vectors(cx, 2, x, axis)?;
            let factor = (of(variance) + f64::from(cx.attr::<f32>("epsilon")?)).unary(UnaryOp::Rsqrt) * scale;
            ((of(x) - mean) * factor + offset, 4)
        }
        _ => return Err(unknown()),
    };
    let activation = match steps[1..] {
        [] => None,
        [op @ ("Relu" | "Relu6" | "Elu" | "Tanh" | "Sigmoid")] => Some(Node::new(op, [])),
        ["LeakyRelu"] => {
            Some(Node::new("LeakyRelu", []).with_attr("alpha", cx.attr::<f32>("leakyrelu_alpha")?))
        }
        _ => return Err(unknown()),
    };
    ensure!(cx.operand_count() == 2 + arguments, "{} takes {arguments} argument(s)", steps[0]);
    let shifted = shifted.build(cx)?;
    activation.map_or(Ok(shifted), |node| Ok(lower(&node, &[shifted], cx)?[0]))
}

fn global_normalization(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.ranked(0, 4)?;
    let [mean, variance, offset, scale] = vectors(cx, 1, x, 3)?;
    let factor = (of(variance) + f64::from(cx.attr::<f32>("variance_epsilon")?)).unary(UnaryOp::Rsqrt);
    let factor = if cx.attr("scale_after_normalization")? { factor * scale } else { factor };
    ((of(x) - mean) * factor + offset).build(cx)
}
