//! The flags that several commands share.

use std::fs::File;
use std::io::BufReader;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Module, Port, Result};
use regraft_tensor::npz;

use super::plugins::Plugins;
use super::show::quoted;
use crate::optimize::settle_target;
use crate::run::unknown_feed;
use crate::{
    Backend, Device, Extent, LoadOptions, Named, Optimizer, Options, Recipe, Target, code, interface,
};

#[derive(clap::Args, Default)]
pub(super) struct Model {
    /// A GraphDef (.pb, .pbtxt, .json), a MetaGraph (.meta), a SavedModel's folder, regraft's text form (.rg), or a saved tf.data pipeline (.rgd).
    #[arg(value_name = "MODEL")]
    pub(super) path: PathBuf,
    /// The tensors that will be fed [default: the signature's, else the placeholders].
    #[arg(long, value_name = "A,B:0", value_delimiter = ',', help_heading = "Model")]
    inputs: Vec<String>,
    /// The tensors that will be fetched [default: the signature's, else those that nothing reads].
    #[arg(long, value_name = "Y,Z:1", value_delimiter = ',', help_heading = "Model")]
    outputs: Vec<String>,
    /// The variables' values [default: the checkpoint beside the model].
    #[arg(long, value_name = "PREFIX", help_heading = "Model")]
    checkpoint: Option<PathBuf>,
    /// The signature to take [default: serving_default or the only one; into a SavedModel, all].
    #[arg(long, value_name = "KEY", help_heading = "Model")]
    signature: Option<String>,
    /// The MetaGraph to take from a SavedModel [default: the only one, or serve].
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Model")]
    tags: Vec<String>,
    /// A file or a folder that the model's ops may read. It may be repeated [default: only its own assets].
    #[arg(long, value_name = "PATH", help_heading = "Model")]
    allow_read: Vec<PathBuf>,
}

impl Model {
    /// The model that another command's flags name.
    pub(super) fn named(path: PathBuf, inputs: Vec<String>, outputs: Vec<String>) -> Model {
        Model { path, inputs, outputs, ..Model::default() }
    }

    /// Takes the inputs and the outputs that no flag names from `defaults`.
    pub(super) fn or(self, defaults: LoadOptions) -> Model {
        let or = |named: Vec<String>, default| if named.is_empty() { default } else { named };
        Model {
            inputs: or(self.inputs, defaults.inputs),
            outputs: or(self.outputs, defaults.outputs),
            ..self
        }
    }

    /// The model and its flags, to repeat in another command.
    pub(super) fn spelling(&self) -> String {
        let checkpoint = self.checkpoint.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("inputs", self.inputs.join(",")),
            ("outputs", self.outputs.join(",")),
            ("checkpoint", checkpoint.unwrap_or_default()),
            ("signature", self.signature.clone().unwrap_or_default()),
            ("tags", self.tags.join(",")),
        ];
        let allowed = self.allow_read.iter().map(|path| ("allow-read", path.display().to_string()));
        let given = flags.into_iter().chain(allowed).filter(|(_, value)| !value.is_empty());
        given.fold(quoted(&self.path.display().to_string()), |line, (flag, value)| {
            format!("{line} --{flag} {}", quoted(&value))
        })
    }

    fn options(&self, extent: Extent) -> LoadOptions {
        let names = |list: &[String]| {
            list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
        };
        let (inputs, outputs, tags) = (names(&self.inputs), names(&self.outputs), names(&self.tags));
        let (checkpoint, signature) = (self.checkpoint.clone(), self.signature.clone());
        LoadOptions {
            inputs,
            outputs,
            checkpoint,
            signature,
            tags,
            extent,
            allow_read: self.allow_read.clone(),
        }
    }

    /// The model, for one kind of call.
    pub(super) fn load(&self) -> Result<Module> {
        self.load_to(Extent::Signature)
    }

    pub(super) fn load_to(&self, extent: Extent) -> Result<Module> {
        let options = self.options(extent);
        let module = crate::load(&self.path, &options)?;
        if options.for_reading().extent == Extent::Signature && options.outputs.is_empty() {
            self.require_one_signature(&module)?;
        }
        Ok(module)
    }

    /// The model with its default signature, or with all of them if it has no default.
    pub(super) fn load_any(&self) -> Result<Module> {
        crate::load(&self.path, &self.options(Extent::Signature))
    }

    /// The model as its file has it. Names that the user gives are checked, and change nothing.
    pub(super) fn load_unchanged(&self, extent: Extent) -> Result<Module> {
        let options = self.options(extent);
        if options.names_tensors() {
            self.load()?;
        }
        let options = LoadOptions { inputs: Vec::new(), outputs: Vec::new(), ..options };
        let module = crate::load::read(&self.path, &options.for_reading())?;
        if extent == Extent::Signature {
            self.require_one_signature(&module)?;
        }
        Ok(module)
    }

    fn require_one_signature(&self, module: &Module) -> Result<()> {
        regraft_formats::require_one_signature(module).map_err(|error| error.in_file(&self.path))
    }

    /// Tells the user the inputs and the outputs of a model that was [loaded to](Model::load_to) this extent.
    pub(super) fn announce(&self, module: &Module, extent: Extent) {
        let options = self.options(extent).for_reading();
        let has_all = options.extent != Extent::Signature && options.signature.is_none();
        match regraft_formats::signatures(module).map_or(0, |all| all.len()) {
            count @ 2.. if has_all => tracing::warn!("keeping all {count} signatures; --signature picks one"),
            _ => {
                self.announce_inputs(module);
                self.announce_outputs(module);
            }
        }
    }

    /// Tells the user the inputs, unless they named them.
    pub(super) fn announce_inputs(&self, module: &Module) {
        if self.inputs.is_empty() {
            announce("inputs", module.main.interface().inputs.iter().map(|port| port.key.as_str()));
        }
    }

    /// Tells the user the outputs, unless they named them.
    pub(super) fn announce_outputs(&self, module: &Module) {
        let interface = module.main.interface();
        let targets = interface.targets.iter().map(|target| target.key.as_str());
        if self.outputs.is_empty() && regraft_ops::datasets::return_node(&module.main).is_none() {
            announce("outputs", interface.outputs.iter().map(|port| port.key.as_str()).chain(targets));
        }
    }

    /// Reads an npz file. Where the user has named the inputs, it may hold no others.
    pub(super) fn read_feed(&self, path: &Path, module: &Module) -> Result<Named> {
        let arrays =
            File::open(path).map_err(npz::Error::from).and_then(|file| npz::read(BufReader::new(file)));
        let feeds = arrays.map_err(|error| {
            Diagnostic::new(code::UNREADABLE_FEED, format!("cannot read the feed: {error}")).in_file(path)
        })?;
        let (graph, inputs) = (&module.main, &module.main.interface().inputs);
        let is_input = |key: &str| {
            interface::port(graph, inputs, key).is_ok_and(|Port { value, .. }| graph.is_fed(value))
        };
        match feeds.iter().find(|(key, _)| !self.inputs.is_empty() && !is_input(key)) {
            Some((key, _)) => Err(unknown_feed(inputs, key).in_file(path)),
            None => Ok(feeds),
        }
    }
}

fn announce<'a>(flag: &str, keys: impl Iterator<Item = &'a str>) {
    const SHOWN: usize = 12;
    let keys: Vec<_> = keys.collect();
    match keys.split_at_checked(SHOWN) {
        _ if keys.is_empty() => {}
        Some((shown, rest)) if !rest.is_empty() => {
            tracing::warn!("using --{flag} {} and {} more", shown.join(","), rest.len());
        }
        _ => tracing::warn!("using --{flag} {}", keys.join(",")),
    }
}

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
