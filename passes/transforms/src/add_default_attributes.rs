use regraft_legalize::Target;
use regraft_pass::prelude::*;

use crate::edit::each_node;

/// Writes out the attributes that nodes leave at their defaults, for programs that do not know those.
///
/// Each release has more attributes than the last, and refuses those of later ones. So a node gets only those of
/// the target, and without one, those of the oldest release that has its op.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct AddDefaultAttributes {
    /// The release whose attributes to add, such as `tf-1.15`, in place of the pipeline's target.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<AddDefaultAttributes>("add-default-attributes") }

impl Pass for AddDefaultAttributes {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let chosen = self.target.map(Ok).or_else(|| cx.target().map(str::parse)).transpose()?;
        let targets: Vec<Target> = chosen.into_iter().chain(Target::all()).collect();
        let add = |patch: &mut Patch<'_>| {
            let (root, node) = (patch.root(), patch.root_node());
            let known = targets.iter().find_map(|target| target.release().signature(&node.op));
            for def in known.iter().flat_map(|signature| &signature.attrs) {
                // The value is the one that the node has now, should the release's default be another.
                if let (None, Some(value)) = (node.attrs.get(def.name), ops::attr(node, def.name)) {
                    patch.node_mut(root).attrs.insert(def.name, value.clone());
                }
            }
            Ok(())
        };
        each_node(cx, |_| true, add).map(drop)
    }
}
