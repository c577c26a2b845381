use regraft_pass::prelude::*;

/// Removes control edges that order nothing.
///
/// These are the edges from a `Const` or a `NoOp` that itself waits for nothing, such as what is left of a
/// branch's pivot once the branch is decided.
#[derive(Deserialize, Describe)]
struct PruneControls;

inventory::submit! { PassInfo::rewrite::<PruneControls>("prune-controls") }

impl Rewrite for PruneControls {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root) = (patch.graph(), patch.root());
        let is_idle =
            |id: NodeId| matches!(graph[id].op.as_str(), "Const" | "NoOp") && graph[id].controls.is_empty();
        if graph[root].controls.iter().copied().any(is_idle) {
            patch.node_mut(root).controls.retain(|control| !is_idle(*control));
        }
        Ok(())
    }
}
