//! What ops on images share: where the channels are, and how windows are laid over the other axes.

use regraft_prim::{Value, WindowAxis};
use regraft_tensor::Size;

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
        let channels_first = match cx.attr("data_format")? {
            "NHWC" | "NDHWC" => false,
            "NCHW" | "NCDHW" => true,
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
        let dilations = self.spatial(cx.attr_or("dilations", vec![1; self.rank])?, "dilations")?;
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
