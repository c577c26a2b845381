//! The flags for targets, passes and backends that several commands share.

use std::num::NonZeroUsize;

use regraft_ir::{Diagnostic, Result};

use super::plugins::Plugins;
use crate::optimize::settle_target;
use crate::{Backend, Device, Optimizer, Options, Recipe, Target, code};

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceName {
    /// Every node needs a CPU kernel.
    Cpu,
    /// A node needs a GPU kernel for its types, if its op has any.
    Gpu,
}

#[derive(clap::Args)]
pub(super) struct DeviceFlag {
    /// Where the target runs the model [default: cpu, or what follows the target, as in tf-1.15+gpu].
    #[arg(long, value_enum, ignore_case = true)]
    device: Option<DeviceName>,
}

impl DeviceFlag {
    pub(super) fn get(&self) -> Option<Device> {
        self.device.map(|name| match name {
            DeviceName::Cpu => Device::Cpu,
            DeviceName::Gpu => Device::Gpu,
        })
    }

    pub(super) fn target(&self, spelling: &str) -> Result<Target> {
        settle_target(spelling, self.get())
    }
}

#[derive(clap::Args)]
#[group(skip)]
// Passes that the user chooses may be lossy, and then the model is run to measure that.
#[command(group(clap::ArgGroup::new("comparing").multiple(true)))]
pub(super) struct RecipeFlags {
    /// A pipeline's name or file. `inference` freezes variables and drops the training and saving nodes.
    #[arg(long, value_name = "NAME|FILE.toml", group = "comparing")]
    pipeline: Option<String>,
    /// Passes with their options, as in 'a,b(option=1)'. They run after the pipeline. `regraft passes` lists them.
    #[arg(long, value_name = "A,B", group = "comparing")]
    passes: Vec<String>,
    /// The TensorFlow that must run the result, such as tf-1.3, or a target file [default: any that runs the input].
    #[arg(long, value_name = "T")]
    target: Option<String>,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    plugins: Plugins,
}

impl RecipeFlags {
    pub(super) fn is_empty(&self) -> bool {
        self.pipeline.is_none() && self.passes.is_empty() && self.target.is_none()
    }

    pub(super) fn optimizer(self) -> Result<Optimizer> {
        let RecipeFlags { pipeline, passes, target, device, plugins } = self;
        let passes = (!passes.is_empty()).then(|| passes.join(","));
        Optimizer::new(&Recipe { pipeline, passes, target, device: device.get() }, plugins.registry()?)
    }
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BackendName {
    /// Generated native kernels, built once by the system's C compiler and cached.
    Cpu,
    /// The reference interpreter.
    Interp,
    /// Generated WGSL, on a GPU through Vulkan, Metal or DirectX 12.
    Gpu,
}

#[derive(clap::Args)]
pub(super) struct Execution {
    /// What runs the model.
    #[arg(long, value_enum, default_value_t = BackendName::Cpu, help_heading = "Execution")]
    pub(super) backend: BackendName,
    /// How many threads compute [default: one for each core].
    #[arg(long, value_name = "N", help_heading = "Execution")]
    threads: Option<NonZeroUsize>,
    /// Refuse the model if any arithmetic on tensor data would run outside the backend's kernels.
    #[arg(long, help_heading = "Execution")]
    no_fallback: bool,
    /// Which GPU: its number in `regraft devices`, or a part of its name [default: the first].
    #[arg(long, value_name = "NAME", help_heading = "Execution")]
    adapter: Option<String>,
    /// Time the tiles of the GPU's products first. The result is cached, and later runs use it.
    #[arg(long, help_heading = "Execution")]
    tune: bool,
}

impl Execution {
    pub(super) fn options(&self) -> Result<Options> {
        let backend = match self.backend {
            BackendName::Cpu => Backend::Cpu,
            BackendName::Interp => Backend::Interp,
            BackendName::Gpu => Backend::Gpu,
        };
        if backend != Backend::Gpu && (self.adapter.is_some() || self.tune) {
            let flag = if self.tune { "--tune" } else { "--adapter" };
            return Err(Diagnostic::new(code::IDLE_FLAG, format!("`{flag}` is for a GPU"))
                .help("add `--backend gpu`"));
        }
        let (threads, adapter) = (self.threads.map(NonZeroUsize::get), self.adapter.clone());
        let mut options = Options::new(backend);
        (options.threads, options.adapter) = (threads, adapter);
        (options.fallback, options.tune) = (!self.no_fallback, self.tune);
        Ok(options)
    }
}
