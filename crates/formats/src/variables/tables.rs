//! A mutable table whose entries are left behind in the checkpoint would load, and silently be empty.

use std::any::Any;

use regraft_ir::{Diagnostic, Module, Overlay, Result};

use super::Bound;
use crate::code;

/// Refuses a module that is being written without its checkpoint, if a call needs a table that is saved there.
pub(super) fn require_none_saved(module: &Module) -> Result<()> {
    let needed = module.main.needed_by_call();
    let mut nodes = module.main.nodes().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node);
    let table = nodes.find(|node| node.op.starts_with("Mutable") && node.op.contains("HashTable"));
    let Some((table, key)) = table.zip(key_of_entries(module)) else { return Ok(()) };
    Err(Diagnostic::new(code::NO_VALUE, format!("the table `{}` would lose its entries", table.name))
        .at_node(table.name.clone())
        .note(format!("the checkpoint holds `{key}`, which only the model's own saver restores"))
        .help("write a SavedModel, and leave out the passes that change variables"))
}

/// Both versions of TensorFlow save a table as a pair of keys that end in `-keys` and `-values`.
fn key_of_entries(module: &Module) -> Option<&str> {
    let saved = module.saved.as_deref()? as &dyn Any;
    let base = saved.downcast_ref::<Overlay>().and_then(Overlay::base).map(|base| &**base as &dyn Any);
    let checkpoint = base.unwrap_or(saved).downcast_ref::<Bound>()?.checkpoint.as_ref().ok()?;
    let has_values = |table: &str| checkpoint.contains(&format!("{table}-values"));
    checkpoint.keys().find(|key| key.strip_suffix("-keys").is_some_and(has_values))
}
