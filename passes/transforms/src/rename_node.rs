use regraft_pass::prelude::*;

use crate::code;
use crate::edit::old_and_new;
use crate::rebuild::{names_state, port_in, rebuild};

/// Renames a node of the main graph. If it is an input or an output, callers use the new name.
///
/// It refuses a name that is taken, and a node that a checkpoint, a saver or a signature knows by its name.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct RenameNode {
    /// The node's name. Without it nothing changes.
    from: Option<String>,
    /// Its new name.
    to: Option<String>,
}

inventory::submit! { PassInfo::module::<RenameNode>("rename-node") }

impl Pass for RenameNode {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some([old, new]) = old_and_new(&self.from, &self.to)? else {
            cx.notice("nothing changes without the option `from`");
            return Ok(());
        };
        let graph = &cx.module().main;
        // An earlier run has done it.
        if graph.find(old).is_none() && graph.find(new).is_some() {
            return Ok(());
        }
        let (id, interface) = (graph.resolve_node(old)?, graph.interface());
        let refuse = |why: &str, help: &str| {
            let message = format!("cannot rename `{old}` to `{new}`: {why}");
            Err(Diagnostic::new(code::CANNOT_RENAME, message).at_node(old).help(help))
        };
        let mut ports =
            interface.inputs.iter().chain(&interface.outputs).filter(|port| port.value.node == id);
        if !is_name(new) {
            return refuse(
                "TensorFlow would not load that name",
                "use letters, digits and `._-/`, and start with a letter",
            );
        }
        if graph.find(new).is_some() {
            return refuse("another node has that name", "rename that one first");
        }
        if names_state(&graph[id]) && cx.module().saved.is_some() {
            return refuse("the checkpoint knows it by name", "freeze the model first");
        }
        if interface.kept.contains(&id) || ports.any(|port| port_in(&port.key, old).is_none()) {
            return refuse("a saver or a signature knows it by name", "write the model as a GraphDef first");
        }
        rebuild(cx, None, &FxHashMap::from_iter([(old.into(), new.into())]))
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '.')
        && name.chars().all(|other| other.is_ascii_alphanumeric() || "._-/".contains(other))
}
