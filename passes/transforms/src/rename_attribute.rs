use regraft_pass::prelude::*;

use crate::edit::{each_node, matters, old_and_new, restate};

/// Moves the value of one attribute to another name, for an op whose definition has changed.
///
/// Where that may change what a node computes, it counts as lossy.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct RenameAttribute {
    /// The attribute's name. Without it nothing changes.
    from: Option<String>,
    /// Its new name.
    to: Option<String>,
    /// Change only the nodes of this op.
    op: Option<String>,
}

inventory::submit! { PassInfo::module::<RenameAttribute>("rename-attribute") }

impl Pass for RenameAttribute {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some([old, new]) = old_and_new(&self.from, &self.to)? else {
            cx.notice("nothing changes without the option `from`");
            return Ok(());
        };
        let rename = |patch: &mut Patch<'_>| {
            let Some(value) = patch.root_node().attrs.get(old) else { return Ok(()) };
            let mut node = patch.root_node().clone().with_attr(new, value.clone());
            if matters(&node, old) || matters(&node, new) {
                patch.declare(Accuracy::Lossy);
            }
            node.attrs.remove(old);
            restate(node, patch)
        };
        each_node(cx, |op| self.op.as_ref().is_none_or(|only| only == op), rename).map(drop)
    }
}
