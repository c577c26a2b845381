//! The saved entries of mutable tables.
//!
//! Both versions of TensorFlow save a table as a pair of keys that end in `-keys` and `-values`.

use std::any::Any;

use regraft_ir::{Diagnostic, Module, Node, Overlay, Result};
use regraft_tensor::Tensor;

use super::Bound;
use crate::code;

pub(super) fn is_mutable(node: &Node) -> bool {
    node.op.starts_with("Mutable") && node.op.contains("HashTable")
}

/// A table's keys and values, from where the model restores them, or else from under the node's name.
pub(super) fn read(bound: &Bound, table: &Node) -> Result<Option<[Tensor; 2]>> {
    let checkpoint = bound.checkpoint.as_ref().map_err(Diagnostic::clone)?;
    let source = bound.keys.source(&table.name, checkpoint)?;
    let stem = source.as_ref().and_then(|source| source.key.strip_suffix("-keys")).unwrap_or(&table.name);
    let [keys, values] = ["keys", "values"].map(|part| format!("{stem}-{part}"));
    checkpoint.contains(&keys).then(|| Ok([checkpoint.read(&keys)?, checkpoint.read(&values)?])).transpose()
}

/// Refuses a module that is being written without its checkpoint, if a call needs a table that is saved there.
/// It would load, and the table would silently be empty.
pub(super) fn require_none_saved(module: &Module) -> Result<()> {
    let needed = module.main.needed_by_call();
    let mut nodes = module.main.nodes().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node);
    let table = nodes.find(|node| is_mutable(node));
    let Some((table, key)) = table.zip(key_of_entries(module)) else { return Ok(()) };
    Err(Diagnostic::new(code::NO_VALUE, format!("the table `{}` would lose its entries", table.name))
        .at_node(table.name.clone())
        .note(format!("the checkpoint holds `{key}`, which only the model's own saver restores"))
        .help("write a SavedModel, and leave out the passes that change variables"))
}

fn key_of_entries(module: &Module) -> Option<&str> {
    let saved = module.saved.as_deref()? as &dyn Any;
    let base = saved.downcast_ref::<Overlay>().and_then(Overlay::base).map(|base| &**base as &dyn Any);
    let checkpoint = base.unwrap_or(saved).downcast_ref::<Bound>()?.checkpoint.as_ref().ok()?;
    let has_values = |table: &str| checkpoint.contains(&format!("{table}-values"));
    checkpoint.keys().find(|key| key.strip_suffix("-keys").is_some_and(has_values))
}
