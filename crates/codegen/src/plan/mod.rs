//! From a program to kernels, buffers and the order of steps.

mod fused;
mod groups;
mod movement;
mod planner;
mod regions;

use std::sync::Arc;

use regraft_prim::{Origin, Program, Type};
use regraft_tensor::Tensor;

use crate::Unsupported;
use crate::kernel::Kernel;
use crate::view::{Axis, View};

/// A position in [`Plan::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(pub(crate) usize);

impl BufferId {
    /// The position.
    pub fn index(self) -> usize {
        self.0
    }
}

/// Memory that holds one tensor, row-major.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The tensor's type.
    pub ty: Type,
    /// Who provides the memory.
    pub storage: Storage,
}

/// Who provides a buffer's memory.
#[derive(Clone, Debug)]
pub enum Storage {
    /// The caller, as the argument at this position. It is only read.
    Argument(usize),
    /// The caller, for the result at this position.
    Result(usize),
    /// The plan. It is only read.
    Constant(Tensor),
    /// The [`Arena`](crate::Arena).
    Scratch,
}

/// One thing to do. A `condition` is a buffer of one boolean.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Step {
    /// Run the kernel at this position.
    Kernel(usize),
    /// Fail unless the sizes meet the requirements of this region, whose steps follow.
    Require(Arc<Program>),
    /// Take one list of steps or the other.
    If { condition: BufferId, then: Vec<Step>, otherwise: Vec<Step> },
    /// Take the steps of `test`, and while the condition then holds, those of `body`.
    While { test: Vec<Step>, condition: BufferId, body: Vec<Step> },
}

/// A fused program. It is valid for every run that meets the program's requirements.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    buffers: Vec<Buffer>,
    /// Each with what its instructions were made from.
    pub(crate) kernels: Vec<(Kernel, Vec<Origin>)>,
    steps: Vec<Step>,
}

impl Plan {
    /// Fuses a program, if every instruction passes [`check`](crate::check).
    pub(crate) fn new(program: &Program) -> Result<Plan, Unsupported> {
        crate::support::check_program(program)?;
        planner::plan(program)
    }

    /// Every buffer.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// What a run does.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// By [`Step::Kernel`], what its instructions were made from.
    pub fn origins(&self) -> impl Iterator<Item = &[Origin]> {
        self.kernels.iter().map(|(_, origins)| &origins[..])
    }

    /// The constant that a view shows, if the view is the same in every run and repeats no element.
    pub(crate) fn constant_under(&self, view: &View) -> Option<&Tensor> {
        let Storage::Constant(tensor) = &self.buffers[view.buffer.0].storage else { return None };
        let is_fixed = |axis: &Axis| {
            axis.size.known().is_some()
                && axis.stride.known().is_some_and(|stride| stride != 0 || axis.size == 1)
        };
        (view.offset.known().is_some() && view.axes.iter().all(is_fixed)).then_some(tensor)
    }
}
