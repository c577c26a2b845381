//! Takes a plan's steps. They go into one submission, but for the wait at each condition that data decides.

use std::sync::Arc;
use std::time::Instant;

use regraft_codegen::{BufferId, Step};
use regraft_prim::Program;

use super::context::{Context, failed};
use super::executable::Workspace;
use super::memory::bytes_of;
use crate::device::Failure;
use crate::profile::{self, Timing};

/// A long loop is cut into submissions, so that its commands take bounded memory and no watchdog ends it.
const MOST_DISPATCHES: usize = 8192;

pub(super) struct Recorder<'a> {
    context: &'a Context,
    workspace: &'a Workspace,
    commands: wgpu::CommandEncoder,
    pass: Option<wgpu::ComputePass<'static>>,
    waiting: usize,
    /// The regions whose requirements have been seen to hold.
    allowed: Vec<*const Program>,
    /// By kernel, if each is submitted by itself to be timed.
    pub(super) timings: Option<Vec<Timing>>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(context: &'a Context, workspace: &'a Workspace) -> Recorder<'a> {
        let mut commands = context.device.create_command_encoder(&Default::default());
        commands.clear_buffer(&workspace.memory.status, 0, None);
        let timings = profile::is_recording().then(|| vec![Timing::default(); workspace.dispatches.len()]);
        Recorder { context, workspace, commands, pass: None, waiting: 0, allowed: Vec::new(), timings }
    }

    pub(super) fn steps(&mut self, steps: &[Step]) -> Result<(), Failure> {
        for step in steps {
            match step {
                Step::Kernel(kernel) => self.launch(*kernel)?,
                Step::Require(program) => self.require(program)?,
                Step::If { condition, then, otherwise } => {
                    let holds = self.holds(*condition)?;
                    self.steps(if holds { then } else { otherwise })?;
                }
                Step::While { test, condition, body } => {
                    while self.steps(test).and_then(|()| self.holds(*condition))? {
                        self.steps(body)?;
                    }
                }
                Step::Repeat { times, body } => {
                    let times = self.workspace.bindings.size(times).map_err(|_| Failure::Rejected)?;
                    (0..times).try_for_each(|_| self.steps(body))?;
                }
            }
        }
        Ok(())
    }

    fn require(&mut self, program: &Arc<Program>) -> Result<(), Failure> {
        if !self.allowed.contains(&Arc::as_ptr(program)) {
            require(self.context, program, &self.workspace.bindings)?;
            self.allowed.push(Arc::as_ptr(program));
        }
        Ok(())
    }

    fn launch(&mut self, kernel: usize) -> Result<(), Failure> {
        let Some(dispatch) = self.workspace.dispatches[kernel].as_ref().map_err(Clone::clone)? else {
            return Ok(());
        };
        let commands = &mut self.commands;
        dispatch.record(
            self.pass
                .get_or_insert_with(|| commands.begin_compute_pass(&Default::default()).forget_lifetime()),
        );
        self.waiting += 1;
        if self.waiting == MOST_DISPATCHES || self.timings.is_some() {
            let start = Instant::now();
            self.finish(&[])?;
            self.timings.iter_mut().for_each(|timings| timings[kernel].add(start.elapsed()));
        }
        Ok(())
    }

    fn holds(&mut self, condition: BufferId) -> Result<bool, Failure> {
        self.pass = None;
        let Workspace { memory, report, .. } = self.workspace;
        self.commands.copy_buffer_to_buffer(memory.buffer(condition)?, 0, report, 4, 4);
        self.finish(&[])
    }

    /// Runs all that was recorded, then copies each buffer to the readable one beside it, and maps that.
    /// Gives the last condition.
    pub(super) fn finish(&mut self, results: &[[wgpu::Buffer; 2]]) -> Result<bool, Failure> {
        let Workspace { memory, report, .. } = self.workspace;
        (self.pass, self.waiting) = (None, 0);
        let fresh = self.context.device.create_command_encoder(&Default::default());
        let mut commands = std::mem::replace(&mut self.commands, fresh);
        commands.copy_buffer_to_buffer(&memory.status, 0, report, 0, 4);
        results.iter().for_each(|[from, to]| commands.copy_buffer_to_buffer(from, 0, to, 0, to.size()));
        self.context.finish(commands, &Vec::from_iter(results.iter().map(|[_, to]| to).chain([report])))?;
        let (status, condition) =
            report.get_mapped_range(..).map(|bytes| (bytes[0], bytes[4] != 0)).map_err(failed)?;
        report.unmap();
        match status {
            0 => Ok(condition),
            1 => Err(Failure::Rejected),
            _ => {
                Err(Failure::Beyond("this software adapter ends a kernel's loops after 65,535 rounds".into()))
            }
        }
    }
}

/// Checks a program's own requirements, and that the device can index each of its tensors.
pub(super) fn require(
    context: &Context,
    program: &Program,
    bindings: &regraft_prim::Bindings,
) -> Result<(), Failure> {
    bindings.check(program).map_err(|_| Failure::Rejected)?;
    program
        .instructions()
        .try_for_each(|(_, instruction)| bytes_of(context, &instruction.ty, bindings).map(drop))
}
