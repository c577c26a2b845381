//! Work along one line of a tensor.

use regraft_prim::ReduceOp;
use regraft_tensor::Size;

use crate::Plan;
use crate::kernel::Lines;
use crate::loops::{Builder, Lanes};
use crate::view::View;

impl Lines {
    /// The axes before and after the lines.
    pub(crate) fn grid(&self) -> [Size; 2] {
        [0, 2].map(|axis| self.input.axes[axis].size.clone())
    }

    pub(crate) fn length(&self) -> &Size {
        &self.input.axes[1].size
    }
}

/// Where an element of the line at this position in the grid lies.
pub(crate) fn element(view: &View, [outer, inner]: &[Size; 2], along: &Size) -> Size {
    let steps = view.axes.iter().zip([outer, along, inner]);
    &view.offset + steps.map(|(axis, at)| at * &axis.stride).sum::<Size>()
}

pub(crate) fn scan(b: &mut Builder, plan: &Plan, op: ReduceOp, lines: &Lines, at: [Size; 2]) {
    let Lines { input, output } = lines;
    let total = b.neutral(op, plan.dtype(input.buffer), &Lanes::Scalar);
    b.for_range(Size::ZERO, lines.length().clone(), 1, |b, along| {
        let value = plan.load(b, input.buffer, element(input, &at, &along));
        b.accumulate(op, total, value);
        plan.store(b, output.buffer, element(output, &at, &along), total);
    });
}
