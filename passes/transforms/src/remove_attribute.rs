use regraft_pass::prelude::*;

use crate::edit::{each_node, matters, restate};

/// Removes an attribute from every node that has it, such as a stale `_output_shapes`.
///
/// Removing one that does not hold its default may change what a node computes, and counts as lossy. A model is
/// refused if a node is left without one that it needs. `--target` removes just those that a release lacks.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct RemoveAttribute {
    /// The attribute's name. Without it nothing changes.
    name: Option<String>,
    /// Change only the nodes of this op.
    op: Option<String>,
}

inventory::submit! { PassInfo::module::<RemoveAttribute>("remove-attribute") }

impl Pass for RemoveAttribute {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some(name) = &self.name else {
            cx.notice("nothing changes without the option `name`");
            return Ok(());
        };
        let remove = |patch: &mut Patch<'_>| {
            if patch.root_node().attrs.get(name).is_none() {
                return Ok(());
            }
            let mut node = patch.root_node().clone();
            if matters(&node, name) {
                patch.declare(Accuracy::Lossy);
            }
            node.attrs.remove(name);
            restate(node, patch)
        };
        each_node(cx, |op| self.op.as_ref().is_none_or(|only| only == op), remove).map(drop)
    }
}
