//! The memory that a kernel touches.

use regraft_tensor::Size;
use rustc_hash::FxHashMap;

use crate::BufferId;
use crate::formula::Formula;
use crate::kernel::{Collect, Finish, Gather, Kernel, Lines, Product, Rows, Scatter, Spread, Taps, Window};
use crate::view::{Matrix, View};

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
            Kernel::Spread(Spread { input, output, .. })
            | Kernel::Scan(_, Lines { input, output })
            | Kernel::Sort(_, Lines { input, output }) => vec![input.clone(), output.clone()],
            Kernel::Collect(Collect { input, finish, .. }) => {
                [vec![input.clone()], finished(finish, &input.axes[2].size)].concat()
            }
            Kernel::Chain(chain) => chain.stages.iter().flat_map(Kernel::footprint).collect(),
            Kernel::Gather(Gather { source: from, indices, output })
            | Kernel::Scatter(Scatter { updates: from, indices, output, .. }) => {
                vec![from.clone(), indices.clone(), output.clone()]
            }
            Kernel::Sizes(_, view) | Kernel::Check(view) => vec![view.clone()],
        }
    }

    /// Every buffer that it reads or writes, once for each view.
    pub(crate) fn buffers(&self) -> Vec<BufferId> {
        self.footprint().iter().map(|view| view.buffer).collect()
    }

    /// The buffer that it writes.
    pub(crate) fn written(&self) -> Option<BufferId> {
        self.buffers().pop().filter(|_| !matches!(self, Kernel::Check(_)))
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

    pub(crate) fn views_mut(&mut self) -> Vec<&mut View> {
        let (formula, output, mut views) = match self {
            Kernel::Rows(Rows { formula, output, .. }) => (formula, output, Vec::new()),
            Kernel::Product(Product { left, right, finish, .. })
            | Kernel::Window(Window { input: left, taps: Taps::Weighted(right), finish, .. }) => {
                (&mut finish.formula, &mut finish.output, vec![left, right])
            }
            Kernel::Window(Window { input, finish, .. }) | Kernel::Collect(Collect { input, finish, .. }) => {
                (&mut finish.formula, &mut finish.output, vec![input])
            }
            Kernel::Spread(Spread { input, output, .. })
            | Kernel::Scan(_, Lines { input, output })
            | Kernel::Sort(_, Lines { input, output }) => return vec![input, output],
            Kernel::Chain(chain) => return chain.stages.iter_mut().flat_map(Kernel::views_mut).collect(),
            Kernel::Gather(Gather { source: from, indices, output })
            | Kernel::Scatter(Scatter { updates: from, indices, output, .. }) => {
                return vec![from, indices, output];
            }
            Kernel::Sizes(_, view) | Kernel::Check(view) => return vec![view],
        };
        views.extend(formula.loads_mut().chain([output]).map(|matrix| &mut matrix.rows));
        views
    }
}
