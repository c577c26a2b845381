//! The flags that name a model, and how commands load it.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Module, Port, Result};
use regraft_tensor::npz;

use super::show::quoted;
use crate::run::unknown_feed;
use crate::{Extent, LoadOptions, Named, code, interface};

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
        let module = crate::load::read(&self.path, &options)?;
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
