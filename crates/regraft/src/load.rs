use std::path::{Path, PathBuf};

use regraft_data::Pipeline;
use regraft_formats::{Extent, Form, ReadOptions};
use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::TensorFlow;

use crate::{code, interface};

/// What to make of a model's file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The tensors that will be fed, such as `x` or `split:1`.
    /// If empty: those that the file states, and the placeholders that the outputs need.
    pub inputs: Vec<String>,
    /// The tensors that will be fetched, and nodes without results that will be run.
    /// If empty: those that the file states, or else the plausible sinks.
    pub outputs: Vec<String>,
    /// The variables' values. The default is the checkpoint that lies beside the model.
    pub checkpoint: Option<PathBuf>,
    /// The one signature to take. The default is `serving_default` or the only one, and else all of them.
    pub signature: Option<String>,
    /// The tags of the MetaGraph to take from a SavedModel. The default is the only one, or that for `serve`.
    pub tags: Vec<String>,
    /// How much of a SavedModel to keep alive. To write it as a SavedModel again, take [`Extent::MetaGraph`].
    /// Naming inputs or outputs limits it to one signature.
    pub extent: Extent,
    /// The files and folders that the model's ops may read, besides its own assets.
    pub allow_read: Vec<PathBuf>,
}

impl LoadOptions {
    pub(crate) fn names_tensors(&self) -> bool {
        !self.inputs.is_empty() || !self.outputs.is_empty()
    }

    pub(crate) fn for_reading(&self) -> ReadOptions {
        let LoadOptions { checkpoint, signature, tags, extent, .. } = self.clone();
        ReadOptions {
            checkpoint,
            signature,
            tags,
            extent: if self.names_tensors() { Extent::Signature } else { extent },
        }
    }
}

/// Reads a model in any form, and settles what its callers feed and fetch.
pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Module> {
    regraft_ops::custom_ops()?;
    let mut module = read(path.as_ref(), options)?;
    interface::settle(&mut module.main, options).map_err(|error| error.in_file(path))?;
    Ok(module)
}

/// Gives a loaded model the inputs and the outputs that `options` names, if it names any.
pub fn select(module: &mut Module, options: &LoadOptions) -> Result<()> {
    if options.names_tensors() {
        interface::settle(&mut module.main, options).map_err(|error| module.locate(error))?;
    }
    Ok(())
}

/// A file's module as it is. A saved tf.data pipeline is a graph like any other.
pub(crate) fn read(path: &Path, options: &LoadOptions) -> Result<Module> {
    let mut module = match Pipeline::is_saved(path) {
        true => Pipeline::open(path)?.into_module(),
        false => regraft_formats::read(path, &options.for_reading())?,
    };
    for allowed in &options.allow_read {
        module.assets.readable.push(allowed.canonicalize().map_err(|error| {
            let message = format!("cannot let the model read `{}`: {error}", allowed.display());
            Diagnostic::new(code::NOTHING_TO_ALLOW, message).help("name a file or a folder that exists")
        })?);
    }
    Ok(module)
}

/// Writes a model in the form that the path's extension names, whole or not at all.
///
/// A name without one is a SavedModel's folder. A MetaGraph that has variables gets a copy of their checkpoint
/// beside it. `.rgd` is for a [tf.data pipeline](Pipeline::save).
pub fn save(module: &Module, path: impl AsRef<Path>) -> Result<()> {
    let pipeline = || Pipeline::from_module(module.clone());
    match form_for(path.as_ref())? {
        None => pipeline()?.save(path),
        Some(_) if Pipeline::has_root(module) => {
            regraft_formats::write(&pipeline()?.without_root()?.into_module(), path)
        }
        Some(_) => regraft_formats::write(module, path),
    }
}

/// The form that [`save`] would give this path; `None` for a saved pipeline.
pub(crate) fn form_for(path: &Path) -> Result<Option<Form>> {
    let is_pipeline =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(Pipeline::EXTENSION));
    (!is_pipeline).then(|| Form::for_output(path)).transpose()
}

/// Refuses a module with the first of the verifier's faults that `matters`.
pub(crate) fn require_sound(module: &Module, matters: impl Fn(&Diagnostic) -> bool) -> Result<()> {
    let _span = tracing::debug_span!("verify").entered();
    let mut faults = regraft_ir::verify(module, &TensorFlow).err().into_iter().flatten().filter(matters);
    let Some(first) = faults.next() else { return Ok(()) };
    Err(match faults.count() {
        0 => module.locate(first),
        more => module.locate(first).note(format!("{more} more faults follow; `regraft inspect` lists them")),
    })
}
