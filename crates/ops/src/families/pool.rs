//! Pooling.

use regraft_prim::{BinaryOp, ReduceOp, Value};
use regraft_tensor::Size;

use super::window::Layout;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "MaxPool" => OpSpec::one(|cx| max_pool(cx, 2, cx.attr("ksize")?, cx.attr("strides")?));
    "MaxPool3D" => OpSpec::one(|cx| max_pool(cx, 3, cx.attr("ksize")?, cx.attr("strides")?));
    "MaxPoolV2" => OpSpec::one(max_pool_v2).shapes(super::same_rank);
    "AvgPool" => OpSpec::one(|cx| avg_pool(cx, 2));
    "AvgPool3D" => OpSpec::one(|cx| avg_pool(cx, 3));
}

fn max_pool_v2(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (sizes, strides) = (cx.ranked(1, 1)?, cx.ranked(2, 1)?);
    max_pool(cx, 2, cx.integers(sizes, "the window's size")?, cx.integers(strides, "the list of strides")?)
}

fn max_pool(
    cx: &mut Lowering<'_>,
    spatial_axes: usize,
    sizes: Vec<i64>,
    strides: Vec<i64>,
) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let x = layout.image(cx, 0)?;
    let result = match sizes.get(layout.channel_axis()) {
        Some(&depth) if depth > 1 => {
            let alone = sizes.len() == cx.rank(x) && sizes.iter().filter(|&&size| size != 1).count() == 1;
            ensure!(
                alone && sizes == strides,
                "a window over channels must span nothing else, and not overlap"
            );
            across_channels(cx, x, depth)?
        }
        _ => {
            let window = layout.windows(cx, &cx.dims(x), &layout.spatial(sizes, "ksize")?, strides)?;
            cx.pool(ReduceOp::Max, x, &window)?
        }
    };
    layout.restore(cx, result)
}

fn across_channels(cx: &mut Lowering<'_>, x: Value, depth: i64) -> Lowered<Value> {
    let (mut dims, rank) = (cx.dims(x), cx.rank(x));
    dims[rank - 1] = cx.divide_evenly(&dims[rank - 1], depth, "the number of channels")?;
    dims.push(depth.into());
    let groups = cx.reshape(x, &dims)?;
    let greatest = cx.reduce(ReduceOp::Max, groups, &[rank])?;
    cx.remove_axes(greatest, &[rank])
}

/// Padding does not count toward an average.
fn avg_pool(cx: &mut Lowering<'_>, spatial_axes: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let (x, sizes) = (layout.image(cx, 0)?, layout.spatial(cx.attr("ksize")?, "ksize")?);
    let mut dims = cx.dims(x);
    let window = layout.windows(cx, &dims, &sizes, cx.attr("strides")?)?;
    let result = cx.widened(x, |cx, x| {
        let sums = cx.pool(ReduceOp::Sum, x, &window)?;
        if window.iter().all(|axis| axis.low == 0 && axis.high == 0) {
            return cx.by_number(BinaryOp::Div, sums, sizes.iter().map(|&size| size as f64).product());
        }
        (dims[0], dims[spatial_axes + 1]) = (Size::ONE, Size::ONE);
        let one = cx.like(x, 1.0)?;
        let ones = cx.broadcast(one, &dims)?;
        let counts = cx.pool(ReduceOp::Sum, ones, &window)?;
        cx.div(sums, counts)
    })?;
    layout.restore(cx, result)
}
