//! Convolutions.

use regraft_prim::{Value, WindowAxis};
use regraft_tensor::Size;

use super::window::{Layout, of_rank, require_windowed, spread};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Conv" => OpSpec::one(any_rank).shapes(super::same_rank);
    "Conv2D" => OpSpec::one(|cx| conv(cx, 2)).shapes(of_rank::<4>);
    "Conv3D" => OpSpec::one(|cx| conv(cx, 3)).shapes(of_rank::<5>);
    "DepthwiseConv2dNative" => OpSpec::one(depthwise).shapes(of_rank::<4>);
    "Conv2DBackpropInput" | "DepthwiseConv2dNativeBackpropInput" =>
        OpSpec::one(|cx| transposed(cx, 2)).shapes(of_rank::<4>);
    "Conv3DBackpropInputV2" => OpSpec::one(|cx| transposed(cx, 3)).shapes(of_rank::<5>);
    "Conv2DBackpropFilter" | "DepthwiseConv2dNativeBackpropFilter" =>
        OpSpec::one(|cx| by_filter(cx, 2)).shapes(of_rank::<4>);
    "Conv3DBackpropFilterV2" => OpSpec::one(|cx| by_filter(cx, 3)).shapes(of_rank::<5>);
}

fn filter_windows(
    cx: &Lowering<'_>,
    layout: Layout,
    input: &[Size],
    taps: &[Size],
) -> Lowered<Vec<WindowAxis>> {
    let sizes = taps[..input.len() - 2].iter().map(|size| cx.number(size, "the filter's size"));
    layout.windows(cx, input, &sizes.collect::<Lowered<Vec<_>>>()?, cx.attr("strides")?)
}

/// A filter with fewer channels than the input convolves them in groups.
fn groups(cx: &mut Lowering<'_>, channels: &Size, per_group: &Size) -> Lowered<usize> {
    match cx.divide_evenly(channels, per_group, "the number of channels")?.to_usize() {
        Some(groups) => Ok(groups),
        None => cx.only_for_shapes("the number of channels").map(|()| 1),
    }
}

pub(super) fn conv(cx: &mut Lowering<'_>, spatial_axes: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let (x, filter) = (layout.image(cx, 0)?, cx.ranked(1, spatial_axes + 2)?);
    convolve(cx, layout, x, filter)
}

/// Convolves a channels-last `x` as the attributes say, to a result in the op's layout.
pub(super) fn convolve(cx: &mut Lowering<'_>, layout: Layout, x: Value, filter: Value) -> Lowered<Value> {
    let (dims, taps) = (cx.dims(x), cx.dims(filter));
    let window = filter_windows(cx, layout, &dims, &taps)?;
    let groups = groups(cx, &dims[window.len() + 1], &taps[window.len()])?;
    let result = cx.conv(x, filter, &window, groups)?;
    layout.restore(cx, result)
}

fn depthwise(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let layout = Layout::of(cx, 2)?;
    let (x, filter) = (layout.image(cx, 0)?, cx.ranked(1, 4)?);
    let taps = cx.dims(filter);
    let window = filter_windows(cx, layout, &cx.dims(x), &taps)?;
    ensure!(window[0].stride == window[1].stride, "the two strides must be equal");
    let groups = cx.number(&taps[2], "the number of channels")?;
    let filter = cx.reshape(filter, &[taps[0].clone(), taps[1].clone(), Size::ONE, &taps[2] * &taps[3]])?;
    let result = cx.conv(x, filter, &window, groups)?;
    layout.restore(cx, result)
}

/// `Conv` has two or three spatial axes, and any number of batch axes.
fn any_rank(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([x, filter], batch_axes) = (cx.operands()?, cx.attr::<i64>("batch_dims")?);
    let (dims, rank) = (cx.dims(x), cx.rank(filter));
    ensure!(matches!(rank, 4 | 5), "the filter must have 2 or 3 spatial axes");
    ensure!(cx.attr::<i64>("groups")? == 1, "`groups` must be 1");
    let fits = batch_axes >= 0 && batch_axes == dims.len() as i64 + 1 - rank as i64;
    ensure!(fits, "{batch_axes} batch axes do not leave the filter's spatial axes and the channels");
    let (layout, (batch, image)) = (Layout::of(cx, rank - 2)?, dims.split_at(batch_axes as usize));
    let x = cx.reshape(x, &[&[batch.iter().product()], image].concat())?;
    let x = cx.move_axis(x, layout.channel_axis(), rank - 1)?;
    let (channels, taken) = (cx.dims(x).remove(rank - 1), cx.dims(filter).remove(rank - 2));
    cx.unify(&channels, &taken, |_| "the filter and the input differ in depth".into())?;
    let result = convolve(cx, layout, x, filter)?;
    let dims = [batch, &cx.dims(result)[1..]].concat();
    Ok(cx.reshape(result, &dims)?)
}

/// What the two gradients of a convolution share. The channels are last.
struct Gradient {
    window: Vec<WindowAxis>,
    /// The gradient of the convolution's result.
    y: Value,
    groups: usize,
    /// How many channels each group takes, and how many it gives.
    depths: [Size; 2],
}

impl Gradient {
    fn of(cx: &mut Lowering<'_>, layout: Layout, input: &[Size], taps: &[Size]) -> Lowered<Gradient> {
        ensure!(taps.len() == input.len(), "the filter must have {} axes", input.len());
        let (n, y) = (input.len() - 2, layout.image(cx, 2)?);
        let (groups, depths) = if cx.op().starts_with("Depthwise") {
            let channels =
                cx.unify(&input[n + 1], &taps[n], |_| "the filter and the input differ in depth".into())?;
            (cx.number(&channels, "the number of channels")?, [Size::ONE, taps[n + 1].clone()])
        } else {
            let groups = groups(cx, &input[n + 1], &taps[n])?;
            (groups, [taps[n].clone(), cx.divide_evenly(&taps[n + 1], groups, "the number of filters")?])
        };
        let window = filter_windows(cx, layout, input, taps)?;
        let y = require_windowed(cx, input, &window, &(&depths[1] * groups), y)?;
        Ok(Gradient { window, y, groups, depths })
    }
}

/// The gradient by the input: the result, spread out by the strides, convolved with the flipped filter.
fn transposed(cx: &mut Lowering<'_>, n: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, n)?;
    let (list, filter, y) = (cx.ranked(0, 1)?, cx.ranked(1, n + 2)?, cx.ranked(2, n + 2)?);
    let taps = cx.dims(filter);
    let dims = match &cx.extents(list, "the input's shape")?[..] {
        [height, width] if cx.op() == "Conv2DBackpropInput" => {
            [&cx.dims(y)[0], height, width, &taps[2]].map(Size::from).to_vec()
        }
        all => layout.reordered(all.to_vec(), "input_sizes")?,
    };
    let Gradient { window, y, groups, depths: [taken, given] } = Gradient::of(cx, layout, &dims, &taps)?;
    let (y, window) = spread(cx, y, &dims, window)?;
    let filter =
        cx.reshape(filter, &[taps[..n].iter().product(), taken.clone(), groups.into(), given.clone()])?;
    let filter = cx.reverse(filter, 0)?;
    let filter = cx.transpose(filter, &[0, 3, 2, 1])?;
    let filter = cx.reshape(filter, &[&taps[..n], &[given, taken * groups]].concat())?;
    let result = cx.conv(y, filter, &window, groups)?;
    let result = cx.reshape(result, &dims)?;
    layout.restore(cx, result)
}

/// The gradient by the filter: the input convolved with the result, with batch and channels trading places.
fn by_filter(cx: &mut Lowering<'_>, n: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, n)?;
    let (x, list) = (layout.image(cx, 0)?, cx.ranked(1, 1)?);
    let (dims, taps) = (cx.dims(x), cx.extents(list, "the filter's shape")?);
    let Gradient { mut window, y, groups, depths: [taken, _] } = Gradient::of(cx, layout, &dims, &taps)?;
    if cx.ty(y).count() == 0 {
        let zero = cx.like(y, 0.0)?;
        return Ok(cx.broadcast(zero, &taps)?);
    }
    for (axis, count) in window.iter_mut().zip(&cx.dims(y)[1..]) {
        (axis.size, axis.stride, axis.dilation) =
            (cx.number(count, "the image's size")?, axis.dilation, axis.stride);
    }
    let x = cx.reshape(x, &[dims[0].clone(), dims[1..=n].iter().product(), groups.into(), taken.clone()])?;
    let x = cx.transpose(x, &[3, 1, 2, 0])?;
    let x = cx.reshape(x, &[&[taken], &dims[1..=n], &[&dims[0] * groups]].concat())?;
    let y = cx.move_axis(y, 0, n)?;
    let mut sums = cx.conv(x, y, &window, groups)?;
    for (axis, size) in (1..=n).zip(&taps) {
        sums = cx.slice_axis(sums, axis, Size::ZERO, size.clone(), 1)?;
    }
    let sums = cx.move_axis(sums, 0, n)?;
    Ok(cx.reshape(sums, &taps)?)
}
