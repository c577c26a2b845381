//! From a program to kernels, buffers and the order of steps.

mod chains;
mod coalesce;
mod convolution;
mod fused;
mod groups;
mod homes;
mod movement;
mod planner;
mod regions;

use std::sync::Arc;

use regraft_prim::{Origin, Program, Type};
use regraft_tensor::{DType, Size, Symbol, Tensor};

use crate::kernel::Kernel;
use crate::view::{Axis, View};
use crate::{Target, Unsupported};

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
    /// Each thread of a CPU, as a part of its `local` memory, or each workgroup of a GPU. It has no place in the table of pointers.
    Local,
}

/// One thing to do. A `condition` is a buffer of one boolean.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Step {
    /// Run the kernel at this position.
    Kernel(usize),
    /// Fail unless the sizes meet the requirements of this region. Its steps follow, unless a count stands for them.
    Require(Arc<Program>),
    /// Take one list of steps or the other.
    If { condition: BufferId, then: Vec<Step>, otherwise: Vec<Step> },
    /// Take the steps of `test`, and while the condition then holds, those of `body`.
    While { test: Vec<Step>, condition: BufferId, body: Vec<Step> },
    /// Take the steps so many times. Only a GPU's plan has this, to spare it the wait for each condition.
    Repeat { times: Size, body: Vec<Step> },
}

impl Step {
    /// The positions of the kernels in it, at any depth.
    fn kernels(&self) -> Vec<usize> {
        match self {
            Step::Kernel(index) => vec![*index],
            Step::Require(_) => Vec::new(),
            Step::Repeat { body, .. } => body.iter().flat_map(Step::kernels).collect(),
            Step::If { then: first, otherwise: second, .. }
            | Step::While { test: first, body: second, .. } => {
                first.iter().chain(second).flat_map(Step::kernels).collect()
            }
        }
    }

    fn regions_mut(&mut self) -> Vec<&mut Vec<Step>> {
        match self {
            Step::Kernel(_) | Step::Require(_) => Vec::new(),
            Step::Repeat { body, .. } => vec![body],
            Step::If { then: first, otherwise: second, .. }
            | Step::While { test: first, body: second, .. } => {
                vec![first, second]
            }
        }
    }
}

/// What an open size other than the batch is taken to be, where a choice depends on it.
const TYPICAL_LENGTH: i64 = 128;

/// A fused program. It is valid for every run that meets the program's requirements.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    buffers: Vec<Buffer>,
    /// Each with what its instructions were made from.
    pub(crate) kernels: Vec<(Kernel, Vec<Origin>)>,
    steps: Vec<Step>,
    /// The symbols that count the items of an argument.
    batches: Vec<Symbol>,
}

impl Plan {
    pub(crate) fn new(program: &Program, target: Target) -> Result<Plan, Unsupported> {
        let mut plan = planner::plan(program, target)?;
        chains::join(&mut plan, target);
        plan.drop_unused_kernels();
        Ok(plan)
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

    /// What a size is likely to be, from 1 up. It never depends on a run, so that every run gets the same code.
    pub(crate) fn typical(&self, size: &Size) -> usize {
        let value =
            size.evaluate(&|symbol| Some(if self.batches.contains(&symbol) { 1 } else { TYPICAL_LENGTH }));
        value.unwrap_or(1).clamp(1, 1 << 24) as usize
    }

    /// A local buffer of floats, after the `used` ones.
    fn local(&mut self, dims: &[Size], used: &mut Size) -> View {
        let (ty, buffer) = (Type::new(DType::F32, dims), BufferId(self.buffers.len()));
        let end = &*used + ty.count().ceil_div(16) * 16;
        self.buffers.push(Buffer { ty, storage: Storage::Local });
        View { offset: std::mem::replace(used, end), ..View::contiguous(buffer, dims) }
    }

    fn drop_unused_kernels(&mut self) {
        let mut old: Vec<_> = self.kernels.drain(..).map(Some).collect();
        let mut pending: Vec<&mut Step> = self.steps.iter_mut().rev().collect();
        while let Some(step) = pending.pop() {
            match step {
                Step::Kernel(index) => {
                    self.kernels.extend(old[*index].take());
                    *index = self.kernels.len() - 1;
                }
                region => pending.extend(region.regions_mut().into_iter().flatten().rev()),
            }
        }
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
