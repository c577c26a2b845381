//! What ops on images share: where the channels are, and how windows are laid over the other axes.

use regraft_prim::{Padding, Value, WindowAxis};
use regraft_tensor::{Shape, Size};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering};

/// An op's `data_format`. Lowerings work with the channels last.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    channels_first: bool,
    rank: usize,
}

impl Layout {
    pub(super) fn of(cx: &Lowering<'_>, spatial_axes: usize) -> Lowered<Layout> {
        let channels_first = match cx.attr_or("data_format", "NHWC")? {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => false,
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => true,
            other => return Err(LowerError::Unsupported(format!("the layout {other} is not implemented"))),
        };
        Ok(Layout { channels_first, rank: spatial_axes + 2 })
    }

    pub(super) fn channel_axis(self) -> usize {
        if self.channels_first { 1 } else { self.rank - 1 }
    }

    /// An operand in this layout, with its channels moved last.
    pub(super) fn image(self, cx: &mut Lowering<'_>, index: usize) -> Lowered<Value> {
        let x = cx.ranked(index, self.rank)?;
        cx.move_axis(x, self.channel_axis(), self.rank - 1)
    }

    /// A result with its channels moved back.
    pub(super) fn restore(self, cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
        cx.move_axis(x, self.rank - 1, self.channel_axis())
    }

    /// A list with an item for each axis, with the channels' item moved last.
    pub(super) fn reordered<T>(self, mut items: Vec<T>, what: &str) -> Lowered<Vec<T>> {
        ensure!(items.len() == self.rank, "`{what}` must cover {} axes, not {}", self.rank, items.len());
        items[self.channel_axis()..].rotate_left(1);
        Ok(items)
    }

    /// The spatial items of a list of sizes, strides or dilations, whose other two must be 1.
    pub(super) fn spatial(self, items: Vec<i64>, what: &str) -> Lowered<Vec<usize>> {
        let items = self.reordered(items, what)?;
        ensure!(
            items[0] == 1 && items[self.rank - 1] == 1,
            "`{what}` must be 1 for the batch and the channels"
        );
        ensure!(items.iter().all(|item| (1..1 << 31).contains(item)), "`{what}` must be positive");
        Ok(items[1..self.rank - 1].iter().map(|&item| item as usize).collect())
    }

    /// Windows of these sizes over a channels-last shape, padded and dilated as the attributes say.
    pub(super) fn windows(
        self,
        cx: &Lowering<'_>,
        input: &[Size],
        sizes: &[usize],
        strides: Vec<i64>,
    ) -> Lowered<Vec<WindowAxis>> {
        let strides = self.spatial(strides, "strides")?;
        let dilations = cx.attr_or("dilations", cx.attr_or("rates", Vec::new())?)?;
        let dilations =
            self.spatial(if dilations.is_empty() { vec![1; self.rank] } else { dilations }, "dilations")?;
        let unpadded = |((&size, stride), dilation)| WindowAxis {
            size,
            stride,
            dilation,
            low: 0.into(),
            high: 0.into(),
        };
        let mut window: Vec<_> = sizes.iter().zip(strides).zip(dilations).map(unpadded).collect();
        match cx.attr("padding")? {
            "VALID" => {}
            "SAME" => window.iter_mut().zip(&input[1..]).for_each(|(axis, size)| pad_to_same(axis, size)),
            "EXPLICIT" => {
                let amounts = cx.attr::<Vec<i64>>("explicit_paddings")?;
                ensure!(amounts.len() == 2 * self.rank, "`explicit_paddings` must have two items an axis");
                let pairs = self.reordered(amounts.chunks(2).collect(), "explicit_paddings")?;
                ensure!(
                    [pairs[0], pairs[self.rank - 1]] == [[0, 0]; 2],
                    "the batch and channels cannot be padded"
                );
                for (axis, pair) in window.iter_mut().zip(&pairs[1..]) {
                    (axis.low, axis.high) = (pair[0].into(), pair[1].into());
                }
            }
            other => return Err(LowerError::invalid(format!("there is no padding called {other}"))),
        }
        window.iter_mut().zip(&input[1..]).for_each(|(axis, size)| pad_to_no_window(axis, size));
        Ok(window)
    }
}

/// Where SAME windows leave the end of an axis unread, a few kernels move them by half of that.
/// This drops what they then skip.
pub(super) fn centered(
    cx: &mut Lowering<'_>,
    layout: Layout,
    mut x: Value,
    sizes: &[usize],
) -> Lowered<Value> {
    let (dims, strides) = (cx.dims(x), layout.spatial(cx.attr("strides")?, "strides")?);
    for (axis, (&size, stride)) in (1..).zip(sizes.iter().zip(strides)) {
        if cx.attr::<&str>("padding")? == "SAME" && size + 2 <= stride {
            let unread = &dims[axis] - (dims[axis].ceil_div(stride) - 1) * stride - size;
            let skipped = unread.greater(0).floor_div(2).lesser(&dims[axis]);
            x = cx.slice_axis(x, axis, skipped.clone(), &dims[axis] - skipped, 1)?;
        }
    }
    Ok(x)
}

/// The shape rule of an op whose result has `RANK` axes.
pub(super) fn of_rank<const RANK: usize>(_: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::of_rank(RANK)])
}

/// Rejects a `y` that windows over `input` do not give, if they give so many channels.
pub(super) fn require_windowed(
    cx: &mut Lowering<'_>,
    input: &[Size],
    window: &[WindowAxis],
    channels: &Size,
    y: Value,
) -> Lowered<Value> {
    let counts = window.iter().zip(&input[1..]).map(|(axis, size)| axis.count(size));
    let expected: Vec<_> = [input[0].clone()].into_iter().chain(counts).chain([channels.clone()]).collect();
    let mut dims = cx.dims(y);
    for (size, count) in dims.iter_mut().zip(&expected) {
        *size =
            cx.unify(count, size, |b| format!("windows over {input:?} give {expected:?}, not {}", b.ty(y)))?;
    }
    Ok(cx.reshape(y, &dims)?)
}

/// Transposes windows over `input`: spreads their results `y` out by the strides, so that each window that is
/// returned covers the results that one element of the input went into, in reverse order.
pub(super) fn spread(
    cx: &mut Lowering<'_>,
    y: Value,
    input: &[Size],
    mut window: Vec<WindowAxis>,
) -> Lowered<(Value, Vec<WindowAxis>)> {
    let mut padding = vec![Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }; input.len()];
    for (padding, axis) in padding[1..].iter_mut().zip(&window) {
        let high = axis.span() - 1 + axis.stride;
        *padding = Padding { low: axis.span() - 1, high, interior: axis.stride - 1 };
    }
    let zero = cx.like(y, 0.0)?;
    let mut y = cx.pad(y, zero, &padding)?;
    for (index, axis) in (1..).zip(&mut window) {
        y = cx.slice_axis(y, index, axis.low.clone(), &input[index] + axis.span() - 1, 1)?;
        (axis.stride, axis.low, axis.high) = (1, Size::ZERO, Size::ZERO);
    }
    Ok((y, window))
}

/// TensorFlow rounds the count of windows toward zero: an axis that is a little too short has none, not -1.
fn pad_to_no_window(axis: &mut WindowAxis, size: &Size) {
    let shortfall = axis.span() - axis.stride - size - &axis.low - &axis.high;
    if shortfall.known().is_some_and(|shortfall| (1..axis.stride as i64).contains(&shortfall))
        && axis.high.is_at_least(0)
    {
        axis.high = &axis.high + shortfall;
    }
}

/// Pads so that there is a window for each stride, with the odd element of padding at the end.
fn pad_to_same(axis: &mut WindowAxis, size: &Size) {
    let total = ((size.ceil_div(axis.stride) - 1) * axis.stride + axis.span() - size).greater(0);
    axis.low = total.floor_div(2);
    // Padding to the most that any size needs adds no window, and keeps their count a simple expression.
    axis.high = if total.known().is_some() { total } else { axis.span() - 1 } - &axis.low;
}
