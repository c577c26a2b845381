//! Pooling.

use regraft_prim::{BinaryOp, ReduceOp, Value, WindowAxis};
use regraft_tensor::{DType, Size};

use super::formula::of;
use super::patches::{lowest, patches};
use super::window::{Layout, of_rank, require_windowed, spread};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "MaxPool" => OpSpec::one(|cx| max_pool(cx, 2, cx.attr("ksize")?, cx.attr("strides")?));
    "MaxPool3D" => OpSpec::one(|cx| max_pool(cx, 3, cx.attr("ksize")?, cx.attr("strides")?));
    "MaxPoolV2" => OpSpec::one(max_pool_v2).shapes(super::same_rank);
    "AvgPool" => OpSpec::one(|cx| avg_pool(cx, 2));
    "AvgPool3D" => OpSpec::one(|cx| avg_pool(cx, 3));
    "MaxPoolWithArgmax" => OpSpec::many(max_pool_with_argmax);
    "MaxPoolGrad" => OpSpec::one(|cx| max_pool_grad(cx, None));
    "MaxPoolGradV2" => OpSpec::one(|cx| max_pool_grad(cx, Some(3))).shapes(super::same_shape);
    "AvgPoolGrad" => OpSpec::one(avg_pool_grad).shapes(of_rank::<4>);
}

/// The window's sizes and its strides, from two operands.
fn listed(cx: &mut Lowering<'_>, first: usize) -> Lowered<[Vec<i64>; 2]> {
    let (sizes, strides) = (cx.ranked(first, 1)?, cx.ranked(first + 1, 1)?);
    Ok([cx.integers(sizes, "the window's size")?, cx.integers(strides, "the list of strides")?])
}

fn max_pool_v2(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [sizes, strides] = listed(cx, 1)?;
    max_pool(cx, 2, sizes, strides)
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
            let (greatest, dtype) = (cx.pool(ReduceOp::Max, x, &window)?, cx.dtype(x));
            // In two dimensions, TensorFlow starts from the least finite number, so it never gives minus infinity.
            if spatial_axes == 2 && dtype.is_float() {
                cx.by_number(BinaryOp::Max, greatest, lowest(dtype))?
            } else {
                greatest
            }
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

/// Divides each window's `sums` by how many elements of the input it covers: padding does not count.
fn averaged(cx: &mut Lowering<'_>, sums: Value, input: &[Size], window: &[WindowAxis]) -> Lowered<Value> {
    if window.iter().all(|axis| axis.low == 0 && axis.high == 0) {
        return cx.by_number(BinaryOp::Div, sums, window.iter().map(|axis| axis.size as f64).product());
    }
    let one = cx.like(sums, 1.0)?;
    let ones = cx.broadcast(one, &[&[Size::ONE], &input[1..=window.len()], &[Size::ONE]].concat())?;
    let counts = cx.pool(ReduceOp::Sum, ones, window)?;
    cx.div(sums, counts)
}

/// The windows that the attributes lay over a shape, or else the operands from `first` on.
fn windows(
    cx: &mut Lowering<'_>,
    layout: Layout,
    input: &[Size],
    first: Option<usize>,
) -> Lowered<Vec<WindowAxis>> {
    let [sizes, strides] = match first {
        Some(first) => listed(cx, first)?,
        None => [cx.attr("ksize")?, cx.attr("strides")?],
    };
    layout.windows(cx, input, &layout.spatial(sizes, "ksize")?, strides)
}

fn avg_pool(cx: &mut Lowering<'_>, spatial_axes: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let x = layout.image(cx, 0)?;
    let dims = cx.dims(x);
    let window = windows(cx, layout, &dims, None)?;
    let result = cx.widened(x, |cx, x| {
        let sums = cx.pool(ReduceOp::Sum, x, &window)?;
        averaged(cx, sums, &dims, &window)
    })?;
    layout.restore(cx, result)
}

fn avg_pool_grad(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (layout, list) = (Layout::of(cx, 2)?, cx.ranked(0, 1)?);
    let dims = layout.reordered(cx.extents(list, "the input's shape")?.to_vec(), "orig_input_shape")?;
    let (window, y) = (windows(cx, layout, &dims, None)?, layout.image(cx, 1)?);
    let y = require_windowed(cx, &dims, &window, &dims[3], y)?;
    let result = cx.widened(y, |cx, y| {
        let shares = averaged(cx, y, &dims, &window)?;
        let (shares, window) = spread(cx, shares, &dims, window)?;
        Ok(cx.pool(ReduceOp::Sum, shares, &window)?)
    })?;
    layout.restore(cx, result)
}

/// The row-major position in `x` of each window's first greatest element. A NaN is that only if it comes first.
fn winners(cx: &mut Lowering<'_>, x: Value, window: &[WindowAxis]) -> Lowered<Value> {
    let (dims, count, dtype) = (cx.dims(x), cx.ty(x).count(), cx.dtype(x));
    let (positions, nowhere) = (cx.iota(DType::I64, count.clone())?, cx.size_as(DType::I64, &count)?);
    let positions = cx.reshape(positions, &dims)?;
    let least = cx.like(x, if dtype.is_float() { f64::NEG_INFINITY } else { lowest(dtype) })?;
    let (values, positions) = (patches(cx, x, least, window)?, patches(cx, positions, nowhere, window)?);
    let numbers = of(values).equals(values).select(values, least).build(cx)?;
    let (greatest, first) =
        (cx.reduce(ReduceOp::Max, numbers, &[3])?, cx.reduce(ReduceOp::Min, positions, &[3])?);
    let wins = of(values).equals(values).select(of(values).equals(greatest), of(positions).equals(first));
    let candidates = wins.select(positions, nowhere).build(cx)?;
    let winners = cx.reduce(ReduceOp::Min, candidates, &[3])?;
    cx.remove_axes(winners, &[3])
}

fn flat(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    cx.along(x, 0, 1)
}

fn max_pool_with_argmax(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (layout, x) = (Layout::of(cx, 2)?, cx.ranked(0, 4)?);
    let dims = cx.dims(x);
    cx.at_least(&dims.iter().product(), 1, || "the input must not be empty".into())?;
    let window = windows(cx, layout, &dims, None)?;
    let (winners, elements) = (winners(cx, x, &window)?, flat(cx, x)?);
    let mut positions = of(winners);
    if !cx.attr::<bool>("include_batch_in_index")? {
        let image_size = cx.size_as(DType::I64, &dims[1..].iter().product())?;
        positions = positions - of(cx.positions(&dims[0], 0, 4)?) * image_size;
    }
    Ok(vec![cx.gather(elements, winners, 0, 0)?, positions.to(cx.attr("Targmax")?).build(cx)?])
}

/// Each window's gradient goes to its greatest element.
fn max_pool_grad(cx: &mut Lowering<'_>, first_list: Option<usize>) -> Lowered<Value> {
    let layout = Layout::of(cx, 2)?;
    let (x, pooled, y) = (layout.image(cx, 0)?, layout.image(cx, 1)?, layout.image(cx, 2)?);
    let dims = cx.dims(x);
    let window = windows(cx, layout, &dims, first_list)?;
    require_windowed(cx, &dims, &window, &dims[3], pooled)?;
    let (y, winners) = (require_windowed(cx, &dims, &window, &dims[3], y)?, winners(cx, x, &window)?);
    let (y, winners, zero) = (flat(cx, y)?, flat(cx, winners)?, cx.like(x, 0.0)?);
    let zeros = cx.broadcast(zero, &[dims.iter().product()])?;
    let sums = cx.scatter(Some(ReduceOp::Sum), zeros, winners, y)?;
    let sums = cx.reshape(sums, &dims)?;
    layout.restore(cx, sums)
}
