//! One program, ready to run.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use regraft_codegen::cpu::{self, Call};
use regraft_codegen::driver::{Driver, LEAST_WORK_TO_SHARE, Region};
use regraft_codegen::{Arena, Plan, Storage, Target};
use regraft_ir::{Diagnostic, Result};
use regraft_prim::{Bindings, Origin, Program};
use regraft_tensor::{DType, MAX_DENSE_BYTES, Size, Tensor};

use super::driver::{Arguments, Launch, LoadedDriver, Run};
use super::memory::{Block, Table, Words, aligned_bytes};
use super::weights::Weights;
use super::{Pool, Toolchain};
use crate::device::{Device, Executable, Failure, Order};
use crate::profile::{self, Label, Timing};

/// The CPU, with a compiler and threads.
pub(crate) struct Processor {
    toolchain: Toolchain,
    pool: Arc<Pool>,
}

impl Processor {
    pub(crate) fn new(toolchain: Toolchain, threads: usize) -> Processor {
        Processor { toolchain, pool: Arc::new(Pool::new(threads)) }
    }
}

impl Device for Processor {
    fn target(&self) -> Target {
        Target::Cpu(self.toolchain.cpu)
    }

    fn build(&self, order: Order<'_>) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Native::new(order, self)?))
    }
}

struct Native {
    pool: Arc<Pool>,
    program: Program,
    plan: Plan,
    calls: Vec<Call>,
    /// By call.
    labels: Vec<Arc<Label>>,
    regions: Vec<Region>,
    sizes: Vec<Size>,
    weights: Weights,
    /// One for each thread that has called at the same time.
    idle: Mutex<Vec<Workspace>>,
    /// `None` if there are no steps to take.
    driver: Option<LoadedDriver>,
}

/// All that depends on the arguments' sizes, kept for the next run with the same ones.
struct Workspace {
    arguments: Vec<(DType, Vec<usize>)>,
    bindings: Bindings,
    sizes: Vec<i64>,
    launches: Vec<Launch>,
    /// By region, whether these sizes are valid for it.
    allowed: Vec<bool>,
    results: Vec<Vec<usize>>,
    table: Table,
    arena: Block,
    /// By thread, its own memory, which follows the buffers in the arena.
    locals: Table,
}

impl Executable for Native {
    fn program(&self) -> &Program {
        &self.program
    }

    fn run(&self, arguments: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut workspace = match reused {
            Some(workspace) if workspace.fits(arguments) => workspace,
            other => self.workspace(arguments, other)?,
        };
        let results = self.run_in(&mut workspace, arguments);
        idle().push(workspace);
        results
    }
}

impl Native {
    fn new(
        Order { program, plan, node_name, .. }: Order<'_>,
        Processor { toolchain, pool }: &Processor,
    ) -> Result<Native> {
        let code = cpu::generate(&plan, &toolchain.cpu);
        let Driver { source, regions } = Driver::new(&plan, &code);
        let source = [&code.source[..], &source].concat();
        tracing::trace!(target: "regraft::source", "{source}");
        let driver =
            (!plan.steps().is_empty()).then(|| LoadedDriver::build(&source, toolchain)).transpose()?;
        let weights = Weights::new(&plan, &code)
            .ok_or_else(|| Diagnostic::new(605, "there is not enough memory for the weights"))?;
        let label = |(call, origins): (&Call, &[Origin])| {
            let nodes = origins.iter().map(|&origin| node_name(origin)).collect();
            Arc::new(Label { function: call.function.clone(), kind: call.kind, nodes })
        };
        Ok(Native {
            pool: pool.clone(),
            labels: code.calls.iter().zip(plan.origins()).map(label).collect(),
            program,
            plan,
            calls: code.calls,
            regions,
            sizes: code.sizes,
            weights,
            idle: Mutex::default(),
            driver,
        })
    }

    fn workspace(&self, arguments: &[Tensor], old: Option<Workspace>) -> Result<Workspace, Failure> {
        let threads = self.pool.threads();
        let bindings = self.program.bind(arguments).map_err(|_| Failure::Rejected)?;
        if !has_valid_types(&self.program, &bindings) {
            return Err(Failure::Rejected);
        }
        let layout = Arena::new(&self.plan, &bindings).ok_or(Failure::OutOfMemory)?;
        let size = |size: &Size| bindings.size(size).map_err(|_| Failure::Rejected);
        let most = |most: i64, call: &Call| Ok(most.max(size(&call.local_bytes)?));
        let local = (self.calls.iter().try_fold(0, most)? as usize).next_multiple_of(64);
        let bytes = local.checked_mul(threads).and_then(|all| all.checked_add(layout.bytes()));
        let bytes = bytes.ok_or(Failure::OutOfMemory)?;
        let roomy = old
            .map(|old| old.arena)
            .and_then(|mut arena| (arena.bytes_mut().len() >= bytes).then_some(arena));
        let mut arena = roomy.or_else(|| Block::new(bytes)).ok_or(Failure::OutOfMemory)?;
        let (mut table, base) = (self.weights.table.clone(), arena.bytes_mut().as_mut_ptr());
        layout.offsets().for_each(|(buffer, offset)| table.0[buffer.index()] = base.wrapping_add(offset));
        let launch = |call: &Call| {
            let (tasks, work) = (size(&call.tasks)?.max(0), size(&call.work)?);
            Ok(Launch { tasks, is_handed_over: threads > 1 && tasks > 1 && work >= LEAST_WORK_TO_SHARE })
        };
        let is_allowed = |Region { program, .. }: &Region| {
            bindings.check(program).is_ok() && has_valid_types(program, &bindings)
        };
        let dims = |&result: &regraft_prim::Value| {
            bindings.dims(&self.program[result].ty).map_err(|_| Failure::Rejected)
        };
        Ok(Workspace {
            arguments: arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims().to_vec())).collect(),
            sizes: self.sizes.iter().map(size).collect::<Result<_, _>>()?,
            launches: self.calls.iter().map(launch).collect::<Result<_, _>>()?,
            allowed: self.regions.iter().map(is_allowed).collect(),
            results: self.program.results().iter().map(dims).collect::<Result<_, _>>()?,
            bindings,
            table,
            arena,
            locals: Table(
                (0..threads).map(|thread| base.wrapping_add(layout.bytes() + thread * local)).collect(),
            ),
        })
    }

    fn run_in(&self, workspace: &mut Workspace, arguments: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
        let dtypes = || self.program.results().iter().map(|&result| self.program[result].ty.dtype);
        let allocate = |(dtype, dims): (DType, &Vec<usize>)| {
            let bytes = dims.iter().product::<usize>().checked_mul(dtype.byte_size()?)?;
            Words::new(Some(bytes).filter(|&bytes| bytes as u64 <= MAX_DENSE_BYTES)?)
        };
        let inputs: Vec<_> =
            arguments.iter().map(aligned_bytes).collect::<Option<_>>().ok_or(Failure::OutOfMemory)?;
        let mut outputs: Vec<_> = dtypes()
            .zip(&workspace.results)
            .map(allocate)
            .collect::<Option<_>>()
            .ok_or(Failure::OutOfMemory)?;
        for (pointer, buffer) in workspace.table.0.iter_mut().zip(self.plan.buffers()) {
            match buffer.storage {
                Storage::Argument(index) => *pointer = inputs[index].as_ptr().cast_mut(),
                Storage::Result(index) => *pointer = outputs[index].bytes_mut().as_mut_ptr(),
                _ => {}
            }
        }
        if self.driver.as_ref().is_some_and(|driver| !self.take_steps(driver, workspace)) {
            return Err(Failure::Rejected);
        }
        let tensor = |((dtype, dims), words): ((DType, &Vec<usize>), Words)| {
            Tensor::from_bytes(dtype, dims, words.into_bytes()).map_err(|_| Failure::Rejected)
        };
        dtypes().zip(&workspace.results).zip(outputs).map(tensor).collect()
    }

    /// Whether they succeeded. The table has to point at this run's arguments and results.
    fn take_steps(&self, driver: &LoadedDriver, workspace: &Workspace) -> bool {
        let Workspace { table, sizes, launches, allowed, locals, bindings, .. } = workspace;
        let launch = |run: &Run, call: usize| {
            let (Launch { tasks, is_handed_over: is_shared }, failed) =
                (launches[call], AtomicBool::new(false));
            let do_tasks = |thread: usize, tasks| {
                // SAFETY: the pool gives out each task once, and each thread its own number.
                if !unsafe { driver.do_tasks(run, call, tasks, locals.0[thread]) } {
                    failed.store(true, Ordering::Relaxed);
                }
            };
            if is_shared {
                self.pool.for_ranges(tasks as usize, &do_tasks)
            } else {
                do_tasks(0, 0..tasks as usize)
            }
            !failed.into_inner()
        };
        let drive = |launches: &[Launch], hand_over: &dyn Fn(&Run, usize) -> bool| {
            let arguments = Arguments { table: &table.0, sizes, launches, allowed, local: locals.0[0] };
            // SAFETY: the sizes meet the requirements of the program and of each region that is allowed, so the
            // kernels stay within the buffers, which are as large as the plan asks.
            unsafe { driver.drive(&arguments, hand_over) }
        };
        if !profile::is_recording() {
            return drive(launches, &launch);
        }

        let timings = RefCell::new(vec![Timing::default(); launches.len()]);
        let all: Vec<_> = launches.iter().map(|&launch| Launch { is_handed_over: true, ..launch }).collect();
        let succeeded = drive(&all, &|run, call| {
            let start = Instant::now();
            let succeeded = launch(run, call);
            timings.borrow_mut()[call].add(start.elapsed());
            succeeded
        });
        for ((call, label), timing) in self.calls.iter().zip(&self.labels).zip(timings.into_inner()) {
            profile::record(label, timing, || {
                [&call.flops, &call.bytes].map(|size| bindings.size(size).unwrap_or(0))
            });
        }
        succeeded
    }
}

/// Whether each of a program's own tensors can exist. Those of its branches count only if they are taken.
fn has_valid_types(program: &Program, bindings: &Bindings) -> bool {
    program.instructions().all(|(_, instruction)| bindings.dims(&instruction.ty).is_ok())
}

impl Workspace {
    fn fits(&self, arguments: &[Tensor]) -> bool {
        let known = self.arguments.iter().map(|(dtype, dims)| (*dtype, &dims[..]));
        known.eq(arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims())))
    }
}
