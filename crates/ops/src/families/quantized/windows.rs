//! Convolution and pooling of codes, by way of the plain ops.

use regraft_ir::Node;
use regraft_prim::{BinaryOp, ReduceOp, Value};
use regraft_tensor::DType::{self, F64, QI8, QU8};
use regraft_tensor::Size;

use super::arithmetic::{centered, pair, wrapped};
use super::formula::formula;
use super::scale::Scale;
use super::{lower_as, on_images, range, require_kernel};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, register_ops};

register_ops! {
    "QuantizedConv2D" => on_images(conv);
    "QuantizedMaxPool" => on_images(|cx| pool(cx, "MaxPool", DType::I32));
    // On its way back to codes, the mean is rounded toward zero.
    "QuantizedAvgPool" => on_images(|cx| pool(cx, "AvgPool", F64));
}

/// A plain op with this node's padding and strides.
fn plain(cx: &Lowering<'_>, op: &str) -> Lowered<Node> {
    let node = Node::new(op, []).with_attr("padding", cx.attr::<&str>("padding")?);
    Ok(node.with_attr("strides", cx.attr::<Vec<i64>>("strides")?))
}

fn pool(cx: &mut Lowering<'_>, op: &str, computed_in: DType) -> Lowered<Vec<Value>> {
    let (x, [min, max]) = (cx.ranked(0, 4)?, range(cx, 1)?);
    let (dtype, node) = (cx.dtype(x), plain(cx, op)?.with_attr("ksize", cx.attr::<Vec<i64>>("ksize")?));
    require_kernel(cx, matches!(dtype, QU8 | QI8))?;
    let numbers = cx.convert(x, computed_in)?;
    let pooled = lower_as(cx, &node, &[numbers])?;
    Ok(vec![cx.convert(pooled, dtype)?, min, max])
}

fn conv(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (mut x, filter) = (cx.ranked(0, 4)?, cx.ranked(1, 4)?);
    let (strides, dilations) = (cx.attr::<Vec<i64>>("strides")?, cx.attr::<Vec<i64>>("dilations")?);
    ensure!(dilations == [1; 4], "a quantized convolution cannot be dilated");
    ensure!(
        matches!(strides[..], [1, down @ 1..=0x7FFF_FFFF, across, 1] if down == across),
        "the two strides must be equal and positive"
    );
    let (image, taps) = (cx.dims(x), cx.dims(filter));
    cx.unify(&image[3], &taps[2], |_| format!("the filter takes {} channels, not {}", taps[2], image[3]))?;
    for axis in [1, 2] {
        x = without_margin(cx, x, axis, &taps[axis - 1], strides[1])?;
    }
    let operands = pair(cx, [x, filter], "out_type")?;
    let [x, filter, base, min, max] = formula(cx, operands, |[x, filter, x_min, x_max, min, max]| {
        let (left, right) = (Scale::of(x, x_min, x_max), Scale::of(filter, min, max));
        let (filter, scale) = (centered(filter, right), left.product(right));
        // The kernel pads with the low byte of the zero point, which is not zero in a range that lies below zero.
        let zero = left.zero_point();
        let padding = zero.above(255.0).select(zero.binary(BinaryOp::And, 255.0), zero).cast(F64);
        let base = (padding - zero.cast(F64)) * filter.reduce(ReduceOp::Sum, &[0, 1, 2]);
        [x.cast(F64) - padding, filter, base, scale.min, scale.max]
    })?;
    let node = plain(cx, "Conv2D")?;
    let sums = lower_as(cx, &node, &[x, filter])?;
    for size in &cx.dims(sums) {
        cx.at_least(size, 1, || "the result would be empty".into())?;
    }
    let sums = cx.add(sums, base)?;
    Ok(vec![wrapped(cx, sums)?, min, max])
}

/// Where the windows leave some of an axis over, the kernel skips about half of that before the first one.
fn without_margin(cx: &mut Lowering<'_>, x: Value, axis: usize, taps: &Size, stride: i64) -> Lowered<Value> {
    if stride < 3 {
        return Ok(x);
    }
    let size = cx.dims(x).remove(axis);
    let spare = match cx.attr("padding")? {
        "VALID" => (&size - taps).greater(0).floor_mod(stride) - 1,
        _ => (&size - 1).greater(0).floor_mod(stride) + 1 - taps,
    };
    let margin = spare.greater(0).floor_div(2);
    Ok(cx.slice_axis(x, axis, margin.clone(), size - margin, 1)?)
}
