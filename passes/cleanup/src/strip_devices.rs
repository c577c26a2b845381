use regraft_pass::prelude::*;

/// Removes device pins and colocation groups, so that the runtime places every node.
///
/// A graph that was trained on several GPUs then loads on a machine that has none.
#[derive(Deserialize, Describe)]
struct StripDevices;

inventory::submit! { PassInfo::rewrite::<StripDevices>("strip-devices") }

impl Rewrite for StripDevices {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (root, node) = (patch.root(), patch.root_node());
        if !node.device.is_empty() || node.attrs.get("_class").is_some() {
            let node = patch.node_mut(root);
            node.device = Name::default();
            node.attrs.remove("_class");
        }
        Ok(())
    }
}
