//! TensorFlow's files, to and from the IR.
//!
//! [`read`] tells a file's form by its content, and [`write()`] by the name that it is given. Reading and
//! writing again loses nothing: what the IR does not model travels with it as carried bytes.

#![warn(missing_docs)]

mod checkpoint;
mod code;
mod detect;
mod draft;
mod file;
mod folder;
mod form;
mod graph;
mod meta;
mod options;
pub mod parts;
mod saved_model;
mod variables;

use std::path::Path;

use regraft_ir::{Diagnostic, Expansions, Module, Result};

pub use checkpoint::{Checkpoint, CheckpointWriter, KeyEdits, OBJECT_GRAPH, SavedTensor};
pub use file::write_atomically;
pub use folder::StagedFolder;
pub use form::Form;
pub use meta::signatures::{Signature, require_one_signature, signatures};
pub use options::{Extent, ReadOptions};
pub use saved_model::tag_sets;

/// Reads a GraphDef, a MetaGraph, a SavedModel or our text form. Weights stay in a memory map of the file.
///
/// Every value has its element type, but shapes are not inferred. The interface holds only what the file
/// states: a signature's inputs and outputs, the initializers of tables, and the saver's nodes.
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Module> {
    let path = path.as_ref();
    let _span = tracing::debug_span!("read", path = %path.display()).entered();
    let inner = saved_model::file_in(path);
    let (given, path) = (path, inner.as_deref().unwrap_or(path));
    let parsed = detect::refuse_folder(path).and_then(|()| file::map(path)).and_then(|bytes| {
        let bytes = detect::without_json_comments(detect::decoded(bytes)?);
        let form = detect::form(path, &bytes)?;
        form.decode(&bytes, path, options)
    });
    let mut module = parsed.and_then(require_shallow).map_err(|error| error.in_file(path))?;
    module.source = Some(given.to_owned());
    variables::bind(&mut module, path, options.checkpoint.as_deref())?;
    Ok(module)
}

/// Passes ask what each function's callees do, so their work grows with the square of this.
fn require_shallow(module: Module) -> Result<Module> {
    const MAX_CALL_DEPTH: usize = 256;
    match Expansions::new(&module, |_| true).deepest() {
        Some((name, depth @ MAX_CALL_DEPTH..)) => {
            let message =
                format!("functions call each other {} deep, and the most is {MAX_CALL_DEPTH}", depth + 1);
            Err(Diagnostic::new(code::BAD_NODE, message).in_function(name.clone()))
        }
        _ => Ok(module),
    }
}

/// Writes a model in the [`Form`] that the path's extension names, whole or not at all.
///
/// A name without one is a SavedModel's folder. A MetaGraph that has variables gets a copy of their checkpoint beside it.
pub fn write(module: &Module, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let _span = tracing::debug_span!("write", path = %path.display()).entered();
    Form::for_output(path)?.write(module, path).map_err(|error| error.in_file(path))
}
