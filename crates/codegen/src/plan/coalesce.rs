//! Spares the copies at the end of a branch or of a loop's body, by computing a result where it is wanted.

use super::planner::Planner;
use super::{BufferId, Step, Storage};
use crate::formula::Op;
use crate::kernel::{Kernel, Rows};
use crate::view::View;

impl Planner {
    /// Has the current steps write `to` in place of `from`, a buffer of their own, unless they still need what `to` holds.
    pub(super) fn coalesce(&mut self, from: &View, to: &View) -> bool {
        let is_whole = |view: &View| {
            let buffer = &self.plan.buffers[view.buffer.0];
            matches!(buffer.storage, Storage::Scratch)
                && view.offset == 0
                && view.is_contiguous()
                && buffer.ty.count() == view.dims().iter().product::<regraft_tensor::Size>()
        };
        if !is_whole(from) || !is_whole(to) {
            return false;
        }
        let (from, to) = (from.buffer, to.buffer);
        let touches = |step: &Step, buffer: BufferId| {
            step.kernels().into_iter().any(|kernel| self.plan.kernels[kernel].0.buffers().contains(&buffer))
        };
        let Some(first) = self.plan.steps.iter().position(|step| touches(step, from)) else { return false };
        let in_place = match self.plan.steps[first] {
            Step::Kernel(kernel) => match &self.plan.kernels[kernel].0 {
                Kernel::Rows(rows) if can_overwrite(rows, to) => Some(rows),
                _ => None,
            },
            _ => None,
        };
        if self.plan.steps[first + usize::from(in_place.is_some())..].iter().any(|step| touches(step, to)) {
            return false;
        }
        // A copy of the state onto itself, as before a scatter into it, goes altogether.
        let is_copy = |rows: &Rows| matches!(&rows.formula.terms[..], [only] if matches!(&only.op, Op::Load(source) if source.rows.buffer == to));
        if in_place.is_some_and(is_copy) {
            self.plan.steps.remove(first);
        }
        for kernel in self.plan.steps.iter().flat_map(Step::kernels) {
            let views = self.plan.kernels[kernel].0.views_mut();
            views.into_iter().filter(|view| view.buffer == from).for_each(|view| view.buffer = to);
        }
        true
    }
}

/// Whether each element of `buffer` is read only for the output in the same place.
fn can_overwrite(rows: &Rows, buffer: BufferId) -> bool {
    let output = rows.output.view(&rows.columns);
    let is_aligned = |view: View| view.offset == output.offset && view.is_contiguous();
    output.is_contiguous()
        && !rows.formula.terms.iter().any(|term| term.op.is_reduction())
        && rows
            .formula
            .loads()
            .filter(|load| load.rows.buffer == buffer)
            .all(|load| is_aligned(load.view(&rows.columns)))
}
