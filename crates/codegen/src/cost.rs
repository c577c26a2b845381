//! What a kernel has to do on any device, to hold its time against a machine's limits.

use regraft_tensor::Size;

use crate::formula::{Formula, Op};
use crate::kernel::{Kernel, Product, Taps};
use crate::view::{View, count};
use crate::{Plan, Storage};

/// About what one of Winograd's transforms does for each point.
const MIXING_FLOPS: usize = 6;

impl Kernel {
    /// The arithmetic operations that it does. A multiply-add is two, and an elementary function one.
    pub(crate) fn flops(&self) -> Size {
        match self {
            Kernel::Rows(rows) => &rows.rows * &rows.columns * operations(&rows.formula),
            Kernel::Product(product) => {
                count(&product.left.axes)
                    * count(&product.rows)
                    * product.columns()
                    * (count(&product.depth) * 2 + operations(&product.finish.formula))
            }
            Kernel::Window(window) => {
                let each = if matches!(window.taps, Taps::Weighted(_)) { 2 } else { 1 };
                let taps = Size::from(window.axes[0].size) * window.axes[1].size;
                window.pixels().iter().product::<Size>()
                    * &window.input.axes[3].size
                    * (taps * each + operations(&window.finish.formula))
            }
            Kernel::Spread(spread) => count(&spread.output.axes) * MIXING_FLOPS,
            Kernel::Collect(collect) => count(&collect.input.axes) * MIXING_FLOPS,
            Kernel::Chain(chain) => chain.stages.iter().map(Kernel::flops).sum(),
            Kernel::Scan(_, lines) => count(&lines.input.axes),
            Kernel::Gather(_)
            | Kernel::Scatter(_)
            | Kernel::Sort(..)
            | Kernel::Sizes(..)
            | Kernel::Check(_) => Size::ZERO,
        }
    }

    /// The bytes that it reads and writes, if none is touched twice.
    pub(crate) fn bytes(&self, plan: &Plan) -> Size {
        let width = |view: &View| plan.buffers()[view.buffer.index()].ty.dtype.byte_size().unwrap_or(0);
        match self {
            Kernel::Gather(gather) => count(&gather.output.axes) * width(&gather.source) * 2,
            Kernel::Scatter(scatter) => count(&scatter.updates.axes) * width(&scatter.updates) * 2,
            Kernel::Chain(chain) => chain.stages.iter().map(|stage| stage.bytes(plan)).sum(),
            _ => {
                (self.footprint().iter())
                    .filter(|view| !matches!(plan.buffers()[view.buffer.index()].storage, Storage::Local))
                    .map(|view| {
                        let moving = view.axes.iter().filter(|axis| axis.stride != 0);
                        let elements: Size = moving.map(|axis| &axis.size).product();
                        elements.lesser(plan.buffers()[view.buffer.index()].ty.count()) * width(view)
                    })
                    .sum::<Size>()
                    + self.added_weights() * 4
            }
        }
    }

    /// How many more weights Winograd's points are than the filter's taps.
    fn added_weights(&self) -> Size {
        let Kernel::Product(product @ Product { filtering: Some(_), .. }) = self else { return Size::ZERO };
        count(&product.left.axes) * count(&product.depth) * product.columns() - count(&product.right.axes)
    }
}

fn operations(formula: &Formula) -> usize {
    let computes = |op: &Op| !matches!(op, Op::Load(_) | Op::Literal(_) | Op::Accumulated | Op::Position);
    formula.terms.iter().filter(|term| (term.varies || term.op.is_reduction()) && computes(&term.op)).count()
}
