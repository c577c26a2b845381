use std::path::{Path, PathBuf};

use regraft_formats::{Extent, ReadOptions};
use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::TensorFlow;

use crate::interface;

/// What to make of a model's file.
#[derive(Clone, Debug, Default)]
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
    let mut module = regraft_formats::read(&path, &options.for_reading())?;
    interface::settle(&mut module.main, options).map_err(|error| error.in_file(path))?;
    Ok(module)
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
