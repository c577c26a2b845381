//! What a kernel computes, apart from how any device schedules it.

use std::sync::Arc;

use regraft_prim::{Extreme, ReduceOp, WindowAxis};
use regraft_tensor::Size;

use crate::filtering::Filtering;
use crate::formula::Formula;
use crate::view::{Axis, Matrix, View};

/// One pass over memory, which writes one buffer.
#[derive(Clone, Debug)]
pub(crate) enum Kernel {
    Rows(Rows),
    Product(Product),
    Window(Window),
    Spread(Spread),
    Collect(Collect),
    Chain(Chain),
    Gather(Gather),
    Scatter(Scatter),
    /// Running reductions along the middle axis.
    Scan(ReduceOp, Lines),
    /// The positions that sort the middle axis. The last axis has one element.
    Sort(Extreme, Lines),
    /// Writes these integers.
    Sizes(Arc<[Size]>, View),
    /// Fails unless every one of these booleans holds.
    Check(View),
}

/// A formula over each row of a matrix: elementwise work, copies, reductions, softmax and normalization.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub(crate) rows: Size,
    pub(crate) columns: Size,
    pub(crate) formula: Formula,
    /// Whether the output has one element a row.
    pub(crate) reduces: bool,
    pub(crate) output: Matrix,
}

/// Sums of products, finished by a formula: matrix products, and convolutions as products of a view of windows.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    /// Has the axes of `batch`; `rows` and `depth` go on from there.
    pub(crate) left: View,
    pub(crate) rows: Vec<Axis>,
    pub(crate) depth: Vec<Axis>,
    /// By spatial axis, if `left` shows windows that reach into padding which is not in memory.
    pub(crate) borders: Vec<Border>,
    /// Has the batch's axes, then the depth, then the columns.
    pub(crate) right: View,
    /// If there is one, the batch of `right` is a constant filter's taps, which are mixed into these points.
    pub(crate) filtering: Option<[Filtering; 2]>,
    /// Whether the output has the batch inside each row, as the groups of a convolution do, and not outside.
    pub(crate) batch_is_inner: bool,
    pub(crate) finish: Finish,
}

/// One spatial axis of a convolution's input. Outside it, a [`Product`] reads zeros.
#[derive(Clone, Debug)]
pub(crate) struct Border {
    pub(crate) window: WindowAxis,
    pub(crate) input: Axis,
}

/// Two views of the shape `[outer, axis, inner]`.
#[derive(Clone, Debug)]
pub(crate) struct Lines {
    pub(crate) input: View,
    pub(crate) output: View,
}

/// A window that slides over each channel by itself: depthwise convolution and pooling.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    /// `[images, height, width, channels]`, with the channels adjacent.
    pub(crate) input: View,
    pub(crate) axes: [WindowAxis; 2],
    pub(crate) taps: Taps,
    pub(crate) finish: Finish,
}

#[derive(Clone, Debug)]
pub(crate) enum Taps {
    /// Weighted by `[taps, channels]`, with the channels adjacent.
    Weighted(View),
    Reduced(ReduceOp),
}

/// What becomes of accumulated values, as a matrix with adjacent columns, one for each filter or channel.
#[derive(Clone, Debug)]
pub(crate) struct Finish {
    pub(crate) formula: Formula,
    pub(crate) output: Matrix,
}

/// The start of a Winograd convolution: mixes the inputs of each tile into points. Padding is zero.
#[derive(Clone, Debug)]
pub(crate) struct Spread {
    /// `[images, height, width, channels]`, with the channels adjacent.
    pub(crate) input: View,
    pub(crate) tiles: Tiles,
    /// `[tiles, points, channels]`, likewise.
    pub(crate) output: View,
}

/// Its end: mixes the points of each tile into outputs. It fails unless they are finite.
#[derive(Clone, Debug)]
pub(crate) struct Collect {
    /// `[tiles, points, filters]`, with the filters adjacent.
    pub(crate) input: View,
    pub(crate) tiles: Tiles,
    pub(crate) finish: Finish,
}

/// The outputs of a convolution, as tiles in row-major order. Those at the far edges may reach beyond the image.
#[derive(Clone, Debug)]
pub(crate) struct Tiles {
    pub(crate) images: Size,
    pub(crate) axes: [TileAxis; 2],
}

/// With a dilation, a tile's outputs are that far apart too, and so many tiles interleave.
#[derive(Clone, Debug)]
pub(crate) struct TileAxis {
    pub(crate) filtering: Filtering,
    pub(crate) dilation: usize,
    /// Padding before the first input.
    pub(crate) low: Size,
    pub(crate) outputs: Size,
}

/// Kernels that all do one band of rows before the next, so that what passes between them stays in the cache.
///
/// Those buffers are [local](crate::Storage::Local), and views of them are as if the band were the first.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    /// The batch of its products, unless that is inside their rows. No band spans two items.
    pub(crate) items: Size,
    /// In each item. They are the tiles of Winograd's transforms, and the pixels of a window.
    pub(crate) rows: Size,
    pub(crate) band_rows: usize,
    pub(crate) stages: Vec<Kernel>,
    pub(crate) local_floats: Size,
}

/// Copies the stretches of `source` that `indices` name, and fails on one out of range.
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    /// `[batch, outer, axis, inner]`, with the inner elements adjacent.
    pub(crate) source: View,
    /// `[batch, picks]`
    pub(crate) indices: View,
    /// Contiguous.
    pub(crate) output: View,
}

/// Combines the rows of `updates` into the rows of `output` that `indices` name, in order, and fails on one out of range.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    /// `None` replaces.
    pub(crate) op: Option<ReduceOp>,
    /// `[picks]`
    pub(crate) indices: View,
    /// `[picks, inner]`, with the inner elements adjacent.
    pub(crate) updates: View,
    /// `[rows, inner]`, contiguous.
    pub(crate) output: View,
}

impl Kernel {
    /// One word for what it is.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Kernel::Rows(_) => "rows",
            Kernel::Product(Product { filtering: None, .. }) => "product",
            Kernel::Product(_) => "winograd",
            Kernel::Window(_) => "window",
            Kernel::Spread(_) => "spread",
            Kernel::Collect(_) => "collect",
            Kernel::Chain(chain) if matches!(chain.stages[0], Kernel::Spread(_)) => "winograd",
            Kernel::Chain(_) => "chain",
            Kernel::Gather(_) => "gather",
            Kernel::Scatter(_) => "scatter",
            Kernel::Scan(..) => "scan",
            Kernel::Sort(..) => "sort",
            Kernel::Sizes(..) => "sizes",
            Kernel::Check(_) => "check",
        }
    }
}

impl Product {
    pub(crate) fn columns(&self) -> &Size {
        &self.right.axes[self.right.axes.len() - 1].size
    }
}

impl Window {
    /// The output's images, height and width.
    pub(crate) fn pixels(&self) -> [Size; 3] {
        let count = |axis: usize| self.axes[axis].count(&self.input.axes[axis + 1].size);
        [self.input.axes[0].size.clone(), count(0), count(1)]
    }
}

impl Tiles {
    pub(crate) fn count(&self) -> Size {
        &self.images * self.axes[0].count() * self.axes[1].count()
    }

    pub(crate) fn points(&self) -> usize {
        self.axes[0].filtering.points() * self.axes[1].filtering.points()
    }
}

impl TileAxis {
    pub(crate) fn count(&self) -> Size {
        self.outputs.ceil_div(self.filtering.outputs * self.dilation) * self.dilation
    }

    /// A tile's first output.
    pub(crate) fn start(&self, tile: &Size) -> Size {
        tile.floor_div(self.dilation) * (self.filtering.outputs * self.dilation)
            + tile.floor_mod(self.dilation)
    }
}
