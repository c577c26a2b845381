//! One program, ready to run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use libloading::Library;
use regraft_codegen::cpu::{self, Call};
use regraft_codegen::{Arena, BufferId, Plan, Step, Storage};
use regraft_ir::{Diagnostic, Result};
use regraft_prim::{Bindings, Program};
use regraft_tensor::{Bytes, DType, MAX_DENSE_BYTES, Symbol, Tensor};

use super::memory::{Block, Table, Words, aligned_bytes};
use super::weights::Weights;
use super::{Pool, Toolchain};

/// Less work than this, a few microseconds' worth, is done before a second thread could start on it.
const LEAST_WORK_TO_SHARE: i64 = 24_000;

type KernelFn = unsafe extern "C" fn(*const *mut u8, *const u32, *const i64, i64, i64, *mut u8) -> i32;

/// Why a run gave no results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The sizes are not ones that the program is valid for, or a kernel met a value that it has to reject.
    Rejected,
    OutOfMemory,
}

pub(crate) struct Executable {
    program: Program,
    plan: Plan,
    calls: Vec<(KernelFn, Call)>,
    symbols: Vec<Symbol>,
    weights: Weights,
    /// One for each thread that has called at the same time.
    idle: Mutex<Vec<Workspace>>,
    _library: Option<Library>,
}

/// All that depends on the arguments' sizes, kept for the next run with the same ones.
struct Workspace {
    arguments: Vec<(DType, Vec<usize>)>,
    bindings: Bindings,
    sizes: Vec<i64>,
    /// By kernel: its tasks, and whether to share them out.
    tasks: Vec<(usize, bool)>,
    results: Vec<Vec<usize>>,
    table: Table,
    arena: Block,
    /// By thread, its own memory, which follows the buffers in the arena.
    locals: Table,
}

impl Executable {
    /// `plan` has to be `program`'s.
    pub(crate) fn new(program: Program, plan: Plan, toolchain: &Toolchain) -> Result<Executable> {
        let code = cpu::generate(&plan, &toolchain.cpu);
        tracing::trace!(target: "regraft::source", "{}", code.source);
        let library = (!code.calls.is_empty()).then(|| toolchain.library(&code.source)).transpose()?;
        let weights = Weights::new(&plan, &code)
            .ok_or_else(|| Diagnostic::new(605, "there is not enough memory for the weights"))?;
        let find = |library: &Library, call: &Call| {
            // SAFETY: every generated function has this signature, and the library outlives the pointer.
            let function = unsafe { library.get::<KernelFn>(call.function.as_bytes()) };
            let missing = |error| Diagnostic::new(602, format!("cannot load the generated kernels: {error}"));
            Ok((*function.map_err(missing)?, call.clone()))
        };
        let calls = library
            .iter()
            .flat_map(|library| code.calls.iter().map(|call| find(library, call)))
            .collect::<Result<_>>()?;
        Ok(Executable {
            program,
            plan,
            calls,
            symbols: code.symbols,
            weights,
            idle: Mutex::default(),
            _library: library,
        })
    }

    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    pub(crate) fn run(&self, arguments: &[Tensor], pool: &Pool) -> Result<Vec<Tensor>, Failure> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut workspace = match reused {
            Some(workspace) if workspace.fits(arguments) && workspace.locals.0.len() == pool.threads() => {
                workspace
            }
            other => self.workspace(arguments, other, pool.threads())?,
        };
        let results = self.run_in(&mut workspace, arguments, pool);
        idle().push(workspace);
        results
    }

    fn workspace(
        &self,
        arguments: &[Tensor],
        old: Option<Workspace>,
        threads: usize,
    ) -> Result<Workspace, Failure> {
        let bindings = self.program.bind(arguments).map_err(|_| Failure::Rejected)?;
        // Only the program's own types are sure to be valid; a branch's are checked when it is taken.
        for (_, instruction) in self.program.instructions() {
            bindings.dims(&instruction.ty).map_err(|_| Failure::Rejected)?;
        }
        let layout = Arena::new(&self.plan, &bindings).ok_or(Failure::OutOfMemory)?;
        let size = |size: &regraft_tensor::Size| bindings.size(size).map_err(|_| Failure::Rejected);
        let most = |most: i64, (_, call): &(KernelFn, Call)| Ok(most.max(size(&call.local_bytes)?));
        let local = (self.calls.iter().try_fold(0, most)? as usize).next_multiple_of(64);
        let bytes = local.checked_mul(threads).and_then(|all| all.checked_add(layout.bytes()));
        let bytes = bytes.ok_or(Failure::OutOfMemory)?;
        let roomy = old
            .map(|old| old.arena)
            .and_then(|mut arena| (arena.bytes_mut().len() >= bytes).then_some(arena));
        let mut arena = roomy.or_else(|| Block::new(bytes)).ok_or(Failure::OutOfMemory)?;
        let (mut table, base) = (self.weights.table.clone(), arena.bytes_mut().as_mut_ptr());
        layout.offsets().for_each(|(buffer, offset)| table.0[buffer.index()] = base.wrapping_add(offset));
        let tasks = |(_, call): &(KernelFn, Call)| {
            Ok((size(&call.tasks)?.max(0) as usize, size(&call.work)? >= LEAST_WORK_TO_SHARE))
        };
        let dims = |&result: &regraft_prim::Value| {
            bindings.dims(&self.program[result].ty).map_err(|_| Failure::Rejected)
        };
        Ok(Workspace {
            arguments: arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims().to_vec())).collect(),
            sizes: self.symbols.iter().map(|&symbol| size(&symbol.into())).collect::<Result<_, _>>()?,
            tasks: self.calls.iter().map(tasks).collect::<Result<_, _>>()?,
            results: self.program.results().iter().map(dims).collect::<Result<_, _>>()?,
            bindings,
            table,
            arena,
            locals: Table(
                (0..threads).map(|thread| base.wrapping_add(layout.bytes() + thread * local)).collect(),
            ),
        })
    }

    fn run_in(
        &self,
        workspace: &mut Workspace,
        arguments: &[Tensor],
        pool: &Pool,
    ) -> Result<Vec<Tensor>, Failure> {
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
        self.take_steps(self.plan.steps(), workspace, pool)?;
        let tensor = |((dtype, dims), words): ((DType, &Vec<usize>), Words)| {
            Tensor::from_bytes(dtype, dims, Bytes::from_owner(words)).map_err(|_| Failure::Rejected)
        };
        dtypes().zip(&workspace.results).zip(outputs).map(tensor).collect()
    }

    /// The table has to point at this run's arguments and results.
    fn take_steps(&self, steps: &[Step], workspace: &Workspace, pool: &Pool) -> Result<(), Failure> {
        // SAFETY: a condition is a scratch buffer of one byte, which the step before has written.
        let holds = |condition: &BufferId| unsafe { *workspace.table.0[condition.index()] } != 0;
        for step in steps {
            match step {
                Step::Kernel(index) => self.launch(*index, workspace, pool)?,
                Step::Require(region) => {
                    let sized = region
                        .instructions()
                        .try_for_each(|(_, instruction)| workspace.bindings.dims(&instruction.ty).map(drop));
                    workspace.bindings.check(region).and(sized).map_err(|_| Failure::Rejected)?;
                }
                Step::If { condition, then, otherwise } => {
                    self.take_steps(if holds(condition) { then } else { otherwise }, workspace, pool)?;
                }
                Step::While { test, condition, body } => {
                    while self.take_steps(test, workspace, pool).map(|()| holds(condition))? {
                        self.take_steps(body, workspace, pool)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn launch(&self, index: usize, workspace: &Workspace, pool: &Pool) -> Result<(), Failure> {
        let ((function, call), (tasks, shared)) = (&self.calls[index], workspace.tasks[index]);
        let (table, locals, failed) = (&workspace.table, &workspace.locals, AtomicBool::new(false));
        let run = |thread: usize, range: std::ops::Range<usize>| {
            // SAFETY: the sizes meet the program's requirements, so the kernel stays within the buffers, which are
            // as large as the plan asks. It writes only to scratch and results, and no two tasks to one element.
            let status = unsafe {
                function(
                    table.0.as_ptr(),
                    call.slots.as_ptr(),
                    workspace.sizes.as_ptr(),
                    range.start as i64,
                    range.end as i64,
                    locals.0[thread],
                )
            };
            if status != 0 {
                failed.store(true, Ordering::Relaxed);
            }
        };
        let start = tracing::enabled!(target: "regraft::kernel", tracing::Level::TRACE).then(Instant::now);
        if shared {
            pool.for_ranges(tasks, &run)
        } else {
            run(0, 0..tasks)
        }
        if let Some(time) = start.map(|start| start.elapsed()) {
            let work = workspace.bindings.size(&call.work).unwrap_or_default();
            tracing::trace!(target: "regraft::kernel", index, function = call.function, tasks, work, nanoseconds = time.as_nanos() as u64);
        }
        if failed.into_inner() { Err(Failure::Rejected) } else { Ok(()) }
    }
}

impl Workspace {
    fn fits(&self, arguments: &[Tensor]) -> bool {
        let known = self.arguments.iter().map(|(dtype, dims)| (*dtype, &dims[..]));
        known.eq(arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims())))
    }
}
