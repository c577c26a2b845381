//! What a kernel computes, apart from how any device schedules it.

use std::sync::Arc;

use regraft_prim::{ReduceOp, WindowAxis};
use regraft_tensor::Size;
use rustc_hash::FxHashMap;

use crate::BufferId;
use crate::formula::Formula;
use crate::view::{Axis, Matrix, View};

/// One pass over memory, which writes one buffer.
#[derive(Clone, Debug)]
pub(crate) enum Kernel {
    Rows(Rows),
    Product(Product),
    Window(Window),
    Gather(Gather),
    Scatter(Scatter),
    /// Writes these integers.
    Sizes(Arc<[Size]>, BufferId),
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
    /// Has the batch's axes, then the depth, then the columns.
    pub(crate) right: View,
    /// Whether the output has the batch inside each row, as the groups of a convolution do, and not outside.
    pub(crate) batch_is_inner: bool,
    pub(crate) finish: Finish,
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

/// What becomes of accumulated values, as a contiguous matrix with one column for each filter or channel.
#[derive(Clone, Debug)]
pub(crate) struct Finish {
    pub(crate) formula: Formula,
    pub(crate) output: Matrix,
}

/// Copies the stretches of `source` that `indices` name, and fails on one out of range.
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    /// `[batch, outer, axis, inner]`, with the inner elements adjacent.
    pub(crate) source: View,
    /// `[batch, picks]`
    pub(crate) indices: View,
    pub(crate) output: BufferId,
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

impl Product {
    pub(crate) fn columns(&self) -> &Size {
        &self.right.axes[self.right.axes.len() - 1].size
    }
}

impl Kernel {
    /// The elements that it may touch, with those that it writes last.
    pub(crate) fn footprint(&self) -> Vec<View> {
        let fused = |formula: &Formula, output: &Matrix, columns: &Size| -> Vec<_> {
            formula.loads().chain([output]).map(|matrix| matrix.view(columns)).collect()
        };
        let finished = |finish: &Finish, columns| fused(&finish.formula, &finish.output, columns);
        match self {
            Kernel::Rows(rows) => fused(&rows.formula, &rows.output, &rows.columns),
            Kernel::Product(product) => {
                let axes = [&product.left.axes[..], &product.rows, &product.depth].concat();
                let operands = vec![View { axes, ..product.left.clone() }, product.right.clone()];
                [operands, finished(&product.finish, product.columns())].concat()
            }
            Kernel::Window(Window { input, taps, finish, .. }) => {
                let weights =
                    if let Taps::Weighted(weights) = taps { vec![weights.clone()] } else { Vec::new() };
                [vec![input.clone()], weights, finished(finish, &input.axes[3].size)].concat()
            }
            Kernel::Gather(Gather { source, indices, output }) => {
                vec![source.clone(), indices.clone(), View::contiguous(*output, &[])]
            }
            Kernel::Scatter(Scatter { indices, updates, output, .. }) => {
                vec![indices.clone(), updates.clone(), output.clone()]
            }
            Kernel::Sizes(sizes, output) => vec![View::contiguous(*output, &[sizes.len().into()])],
            Kernel::Check(condition) => vec![condition.clone()],
        }
    }

    /// Every buffer that it reads or writes.
    pub(crate) fn buffers(&self) -> Vec<BufferId> {
        self.footprint().iter().map(|view| view.buffer).collect()
    }

    /// Moves the start of each `movable` buffer up to the first of its views, and says how far. Kernels that
    /// differ only in where they work, such as the steps of an unrolled loop, are then alike.
    pub(crate) fn rebase(&mut self, movable: impl Fn(BufferId) -> bool) -> FxHashMap<BufferId, i64> {
        let mut views = self.views_mut();
        views.retain(|view| movable(view.buffer));
        let mut starts = FxHashMap::default();
        for view in &views {
            let offset = view.offset.known().unwrap_or(0).max(0);
            starts.entry(view.buffer).and_modify(|start| *start = offset.min(*start)).or_insert(offset);
        }
        views.into_iter().for_each(|view| view.offset = &view.offset - starts[&view.buffer]);
        starts
    }

    fn views_mut(&mut self) -> Vec<&mut View> {
        let (formula, output, mut views) = match self {
            Kernel::Rows(Rows { formula, output, .. }) => (formula, output, Vec::new()),
            Kernel::Product(Product { left, right, finish, .. }) => {
                (&mut finish.formula, &mut finish.output, vec![left, right])
            }
            Kernel::Window(Window { input, taps: Taps::Weighted(weights), finish, .. }) => {
                (&mut finish.formula, &mut finish.output, vec![input, weights])
            }
            Kernel::Window(Window { input, finish, .. }) => {
                (&mut finish.formula, &mut finish.output, vec![input])
            }
            Kernel::Gather(Gather { source, indices, .. }) => return vec![source, indices],
            Kernel::Scatter(Scatter { indices, updates, output, .. }) => {
                return vec![indices, updates, output];
            }
            Kernel::Sizes(..) => return Vec::new(),
            Kernel::Check(condition) => return vec![condition],
        };
        views.extend(formula.loads_mut().chain([output]).map(|matrix| &mut matrix.rows));
        views
    }
}
