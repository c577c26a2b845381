use regraft_pass::prelude::*;

use crate::edit::{each_node, old_and_new, restate};

/// Gives every node of one op another op, with the same operands and attributes.
///
/// This is for a custom op that has a new name. Nothing checks that the two ops compute the same, so it counts as
/// lossy; `--target` replaces TensorFlow's own ops exactly. A node that fits its new op by the end of the pipeline
/// need not do so at once, so `rename-attribute` may follow.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct RenameOp {
    /// The op to replace. Without it nothing changes.
    from: Option<String>,
    /// The op to replace it with.
    to: Option<String>,
}

inventory::submit! { PassInfo::module::<RenameOp>("rename-op") }

impl Pass for RenameOp {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some([old, new]) = old_and_new(&self.from, &self.to)? else {
            cx.notice("nothing changes without the option `from`");
            return Ok(());
        };
        let rename = |patch: &mut Patch<'_>| {
            patch.declare(Accuracy::Lossy);
            restate(Node { op: new.into(), ..patch.root_node().clone() }, patch)
        };
        if !each_node(cx, |op| op == old, rename)? {
            cx.notice(format!("the model has no `{old}` to rename"));
        }
        Ok(())
    }
}
