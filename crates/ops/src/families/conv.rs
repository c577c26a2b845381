//! Convolutions.

use regraft_prim::{Padding, Value, WindowAxis};
use regraft_tensor::{Shape, Size};

use super::window::Layout;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Conv2D" => OpSpec::one(|cx| conv(cx, 2)).shapes(|_| Ok(vec![Shape::of_rank(4)]));
    "Conv3D" => OpSpec::one(|cx| conv(cx, 3)).shapes(|_| Ok(vec![Shape::of_rank(5)]));
    "DepthwiseConv2dNative" => OpSpec::one(depthwise).shapes(|_| Ok(vec![Shape::of_rank(4)]));
    "Conv2DBackpropInput" => OpSpec::one(transposed).shapes(|_| Ok(vec![Shape::of_rank(4)]));
}

fn filter_windows(
    cx: &Lowering<'_>,
    layout: Layout,
    input: &[Size],
    filter: Value,
) -> Lowered<Vec<WindowAxis>> {
    let taps = &cx.ty(filter).dims[..input.len() - 2];
    let sizes = taps.iter().map(|size| cx.number(size, "the filter's size")).collect::<Lowered<Vec<_>>>()?;
    layout.windows(cx, input, &sizes, cx.attr("strides")?)
}

/// A filter with fewer channels than the input convolves them in groups.
fn conv(cx: &mut Lowering<'_>, spatial_axes: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let (x, filter) = (layout.image(cx, 0)?, cx.ranked(1, spatial_axes + 2)?);
    let window = filter_windows(cx, layout, &cx.dims(x), filter)?;
    let (channels, per_group) = (cx.dims(x).remove(spatial_axes + 1), cx.dims(filter).remove(spatial_axes));
    let groups = match cx.divide_evenly(&channels, per_group, "the number of channels")?.to_usize() {
        Some(groups) => groups,
        None => cx.only_for_shapes("the number of channels").map(|()| 1)?,
    };
    let result = cx.conv(x, filter, &window, groups)?;
    layout.restore(cx, result)
}

fn depthwise(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let layout = Layout::of(cx, 2)?;
    let (x, filter) = (layout.image(cx, 0)?, cx.ranked(1, 4)?);
    let (window, taps) = (filter_windows(cx, layout, &cx.dims(x), filter)?, cx.dims(filter));
    ensure!(window[0].stride == window[1].stride, "the two strides must be equal");
    let groups = cx.number(&taps[2], "the number of channels")?;
    let filter = cx.reshape(filter, &[taps[0].clone(), taps[1].clone(), Size::ONE, &taps[2] * &taps[3]])?;
    let result = cx.conv(x, filter, &window, groups)?;
    layout.restore(cx, result)
}

/// The gradient of a convolution: its output, spread out by the strides, convolved with the flipped filter.
fn transposed(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let layout = Layout::of(cx, 2)?;
    let (list, filter, y) = (cx.ranked(0, 1)?, cx.ranked(1, 4)?, layout.image(cx, 2)?);
    let (taps, given) = (cx.dims(filter), cx.dims(y));
    let dims = match &cx.extents(list, "the input's shape")?[..] {
        [height, width] => [&given[0], height, width, &taps[2]].map(Size::from).to_vec(),
        all => layout.reordered(all.to_vec(), "input_sizes")?,
    };
    if dims[3].known().zip(taps[2].known()).is_some_and(|(all, per_group)| all > per_group) {
        return Err(LowerError::Unsupported("groups are not implemented".into()));
    }
    let mut window = filter_windows(cx, layout, &dims, filter)?;
    let counts = [&dims[0], &window[0].count(&dims[1]), &window[1].count(&dims[2]), &taps[3]].map(Size::from);
    for (count, size) in counts.iter().zip(&given).chain([(&dims[3], &taps[2])]) {
        cx.unify(count, size, |_| format!("convolving the shape {dims:?} does not give {given:?}"))?;
    }
    let mut padding = vec![Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }; 4];
    for (padding, axis) in padding[1..].iter_mut().zip(&window) {
        *padding =
            Padding { low: axis.span() - 1, high: axis.span() - 1 + axis.stride, interior: axis.stride - 1 };
    }
    let zero = cx.like(y, 0.0)?;
    let (mut spread, mut flipped) = (cx.pad(y, zero, &padding)?, cx.move_axis(filter, 3, 2)?);
    for (index, axis) in window.iter_mut().enumerate() {
        spread = cx.slice_axis(spread, index + 1, axis.low.clone(), &dims[index + 1] + axis.span() - 1, 1)?;
        flipped = cx.reverse(flipped, index)?;
        (axis.stride, axis.low, axis.high) = (1, Size::ZERO, Size::ZERO);
    }
    let result = cx.conv(spread, flipped, &window, 1)?;
    layout.restore(cx, result)
}
