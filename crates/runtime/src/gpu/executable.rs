//! One program on a GPU.

use std::sync::{Arc, Mutex};

use regraft_codegen::{Plan, Storage};
use regraft_prim::{Bindings, Origin, Program};
use regraft_tensor::{DType, Tensor};

use super::context::{Context, failed};
use super::memory::{Memory, READABLE, Weights, bytes_of, upload_weights};
use super::pipeline::{Dispatch, Kernel, Pipelines};
use super::recorder::{Recorder, require};
use super::tuning;
use crate::device::{Executable, Failure, Order};
use crate::lock;
use crate::native::Words;
use crate::profile::{self, Label};

pub(super) struct GpuExecutable {
    context: Arc<Context>,
    program: Program,
    plan: Plan,
    kernels: Vec<Kernel>,
    labels: Vec<Arc<Label>>,
    weights: Weights,
    /// Of the last run that succeeded.
    workspace: Mutex<Option<Workspace>>,
}

/// All that depends on the arguments' sizes, kept for the next run with the same ones.
pub(super) struct Workspace {
    arguments: Vec<(DType, Vec<usize>)>,
    pub(super) bindings: Bindings,
    pub(super) memory: Memory,
    /// By kernel.
    pub(super) dispatches: Vec<Result<Option<Dispatch>, Failure>>,
    /// By result, its buffer and one to read it from.
    results: Vec<[wgpu::Buffer; 2]>,
    /// Where the status and a condition are read from.
    pub(super) report: wgpu::Buffer,
}

impl GpuExecutable {
    pub(super) fn new(context: &Arc<Context>, order: Order<'_>) -> Result<GpuExecutable, Failure> {
        let Order { program, plan, node_name, arguments } = order;
        let (mut kernels, mut untimed, mut built) = (Vec::new(), Vec::new(), Pipelines::default());
        let span = tracing::info_span!("building pipelines").entered();
        for position in 0..plan.origins().count() {
            let (call, choice) = tuning::cached(context, &plan, position);
            kernels.push(Kernel::new(context, call, &mut built));
            untimed.extend(choice.filter(|_| context.tunes));
            context.check()?;
        }
        drop(span);
        let weights = upload_weights(context, &plan, &kernels)?;
        if !untimed.is_empty()
            && let Ok(bindings) = program.bind(arguments)
            && require(context, &program, &bindings).is_ok()
        {
            let _span = tracing::info_span!("timing tiles").entered();
            let memory = Memory::new(context, &plan, &weights, &bindings)?;
            for choice in untimed.iter().filter(|choice| choice.may_run(context, &plan, &bindings)) {
                kernels[choice.kernel] = choice.settle(context, &plan, (&memory, &bindings), &mut built)?;
            }
        }
        let label = |(position, (kernel, origins)): (usize, (&Kernel, &[Origin]))| {
            let (kind, nodes) = (kernel.call.kind, origins.iter().map(|&origin| node_name(origin)).collect());
            Arc::new(Label { function: format!("{kind}_{position}"), kind, nodes })
        };
        let labels = kernels.iter().zip(plan.origins()).enumerate().map(label).collect();
        Ok(GpuExecutable {
            context: context.clone(),
            program,
            plan,
            kernels,
            labels,
            weights,
            workspace: Mutex::default(),
        })
    }

    fn workspace(&self, arguments: &[Tensor]) -> Result<Workspace, Failure> {
        let (context, bindings) =
            (&*self.context, self.program.bind(arguments).map_err(|_| Failure::Rejected)?);
        require(context, &self.program, &bindings)?;
        let memory = Memory::new(context, &self.plan, &self.weights, &bindings)?;
        let mut results = Vec::new();
        for (slot, buffer) in self.plan.buffers().iter().enumerate() {
            if let Storage::Result(position) = buffer.storage {
                let readable = context.buffer(bytes_of(context, &buffer.ty, &bindings)?, READABLE)?;
                results.push((position, [memory.at(slot)?.clone(), readable]));
            }
        }
        results.sort_by_key(|(position, _)| *position);
        Ok(Workspace {
            arguments: arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims().to_vec())).collect(),
            dispatches: Kernel::bind_all(&self.kernels, context, &memory, &bindings)?,
            results: results.into_iter().map(|(_, buffers)| buffers).collect(),
            report: context.buffer(8, READABLE)?,
            bindings,
            memory,
        })
    }

    fn run_in(&self, workspace: &Workspace, arguments: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
        let context = &*self.context;
        for (slot, buffer) in self.plan.buffers().iter().enumerate() {
            if let Storage::Argument(position) = buffer.storage {
                let bytes = arguments[position].bytes().map_err(|_| Failure::OutOfMemory)?;
                let words = context.gpu.encode(buffer.ty.dtype, &bytes).ok_or(Failure::OutOfMemory)?;
                context.write(workspace.memory.at(slot)?, &words);
            }
        }
        let mut recorder = Recorder::new(context, workspace);
        recorder.steps(self.plan.steps())?;
        recorder.finish(&workspace.results)?;
        for ((kernel, label), timing) in
            self.kernels.iter().zip(&self.labels).zip(recorder.timings.into_iter().flatten())
        {
            profile::record(label, timing, || {
                [&kernel.call.flops, &kernel.call.bytes]
                    .map(|size| workspace.bindings.size(size).unwrap_or(0))
            });
        }
        let read = |(&result, [_, readable]): (_, &[wgpu::Buffer; 2])| {
            let ty = &self.program[result].ty;
            let dims = workspace.bindings.dims(ty).map_err(|_| Failure::Rejected)?;
            let bytes = dims.iter().product::<usize>() * ty.dtype.byte_size().unwrap_or(1);
            let mut elements = Words::new(bytes).ok_or(Failure::OutOfMemory)?;
            context.gpu.decode(
                ty.dtype,
                &readable.get_mapped_range(..).map_err(failed)?,
                elements.bytes_mut(),
            );
            readable.unmap();
            Tensor::from_bytes(ty.dtype, &dims, elements.into_bytes()).map_err(|_| Failure::Rejected)
        };
        self.program.results().iter().zip(&workspace.results).map(read).collect()
    }
}

impl Executable for GpuExecutable {
    fn program(&self) -> &Program {
        &self.program
    }

    fn run(&self, arguments: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
        self.context.in_turn(|| {
            let shapes: Vec<_> =
                arguments.iter().map(|tensor| (tensor.dtype(), tensor.dims().to_vec())).collect();
            // A run that fails may leave buffers mapped, so its workspace is not kept.
            let old = lock(&self.workspace).take().filter(|old| old.arguments == shapes);
            let workspace = old.map_or_else(|| self.workspace(arguments), Ok)?;
            let results = self.run_in(&workspace, arguments)?;
            *lock(&self.workspace) = Some(workspace);
            Ok(results)
        })
    }
}
