//! An open GPU.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use regraft_codegen::Target;
use regraft_codegen::gpu::Gpu;
use regraft_ir::{Diagnostic, Result};

use super::adapters;
use super::executable::GpuExecutable;
use crate::cache::Cache;
use crate::device::{Device, Executable, Failure, Order};
use crate::{Adapter, Options, lock};

/// With `off`, products are not tiled.
const TILES: &str = "REGRAFT_GPU_TILES";

pub(crate) struct GpuDevice(pub(crate) Arc<Context>);

pub(crate) struct Context {
    pub(crate) adapter: Adapter,
    pub(crate) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) gpu: Gpu,
    pub(super) limits: wgpu::Limits,
    /// Whether to time the tiles of products that have no cached choice.
    pub(super) tunes: bool,
    pub(super) cache: Cache,
    pub(crate) submissions: AtomicUsize,
    /// Held while the device is in use, so that an error reaches the caller who caused it.
    turn: Mutex<()>,
    errors: Arc<Mutex<Errors>>,
}

#[derive(Default)]
struct Errors {
    /// The first in this turn.
    recent: Option<Failure>,
    loss: Option<Failure>,
}

impl GpuDevice {
    pub(crate) fn open(options: &Options) -> Result<GpuDevice> {
        GpuDevice::within(options, Cache::open()?, |limits| limits)
    }

    /// `restrict` may lower the adapter's limits.
    pub(crate) fn within(
        options: &Options,
        cache: Cache,
        restrict: impl FnOnce(wgpu::Limits) -> wgpu::Limits,
    ) -> Result<GpuDevice> {
        let _span = tracing::info_span!("opening the GPU").entered();
        let (found, adapter) = adapters::choose(options.adapter.as_deref())?;
        let limits = restrict(found.limits());
        let request = wgpu::DeviceDescriptor { required_limits: limits.clone(), ..Default::default() };
        let (device, queue) = pollster::block_on(found.request_device(&request)).map_err(|error| {
            Diagnostic::new(610, format!("cannot open {adapter}: {error}"))
                .help("choose another `--adapter`, or use `--backend cpu`")
        })?;
        let errors = Arc::<Mutex<Errors>>::default();
        let (on_error, on_loss) = (errors.clone(), errors.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            lock(&on_error).recent.get_or_insert(match error {
                wgpu::Error::OutOfMemory { .. } => Failure::DeviceFull,
                other => Failure::DeviceFailed(other.to_string().trim().into()),
            });
        }));
        device.set_device_lost_callback(move |reason, message| {
            lock(&on_loss).loss = Some(Failure::DeviceFailed(format!("{reason:?} {message}").trim().into()));
        });
        let is_tiled = std::env::var_os(TILES).is_none_or(|value| value != "off");
        Ok(GpuDevice(Arc::new(Context {
            gpu: Gpu { is_tiled, ..adapters::target(&found.get_info(), &limits) },
            adapter,
            device,
            queue,
            limits,
            tunes: options.tune,
            cache,
            submissions: AtomicUsize::new(0),
            turn: Mutex::default(),
            errors,
        })))
    }
}

impl Device for GpuDevice {
    fn target(&self) -> Target {
        Target::Gpu(self.0.gpu)
    }

    fn build(&self, order: Order<'_>) -> Result<Box<dyn Executable>> {
        let arguments = order.arguments;
        match self.0.in_turn(|| GpuExecutable::new(&self.0, order)) {
            Ok(executable) => Ok(Box::new(executable)),
            Err(failure) => {
                Err(failure.fatal(arguments).expect("building runs nothing that could be rejected"))
            }
        }
    }
}

impl Context {
    /// Does some work alone. What the device reports meanwhile comes before the work's own failure.
    pub(super) fn in_turn<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let _turn = lock(&self.turn);
        lock(&self.errors).recent = None;
        self.check()?;
        let outcome = work();
        self.check().and(outcome)
    }

    pub(super) fn check(&self) -> Result<(), Failure> {
        let errors = lock(&self.errors);
        let full = errors.recent.as_ref().filter(|recent| **recent == Failure::DeviceFull);
        full.or(errors.loss.as_ref()).or(errors.recent.as_ref()).cloned().map_or(Ok(()), Err)
    }

    /// Of whole quads, and never empty.
    pub(super) fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer, Failure> {
        let size = bytes.max(1).next_multiple_of(16) as u64;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        self.check().map(|()| buffer)
    }

    /// Takes effect at the next submission.
    pub(super) fn write(&self, buffer: &wgpu::Buffer, words: &[u8]) {
        if !words.is_empty() {
            self.queue.write_buffer(buffer, 0, words);
        }
    }

    /// Submits the commands, and waits until they are done and these buffers can be read. The caller unmaps them.
    pub(super) fn finish(
        &self,
        commands: wgpu::CommandEncoder,
        readable: &[&wgpu::Buffer],
    ) -> Result<(), Failure> {
        let commands = commands.finish();
        self.check()?;
        self.queue.submit([commands]);
        self.submissions.fetch_add(1, Ordering::Relaxed);
        self.check()?;
        let (sender, mapped) = mpsc::channel();
        for (buffer, sender) in readable.iter().zip(std::iter::repeat(sender)) {
            buffer.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
        }
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(failed)?;
        mapped.try_iter().try_for_each(|outcome| outcome.map_err(failed))
    }
}

pub(super) fn failed(error: impl ToString) -> Failure {
    Failure::DeviceFailed(error.to_string())
}
