use regraft_pass::prelude::*;

/// Removes `Identity` nodes that only pass a value on.
///
/// One stays if it is an input or an output, reads a reference variable, has control inputs, or follows
/// a control-flow op: the `Identity` after a `Switch` is what ties constants to their branch.
#[derive(Deserialize, Describe)]
struct RemoveIdentities;

inventory::submit! { PassInfo::rewrite::<RemoveIdentities>("remove-identities") }

impl Rewrite for RemoveIdentities {
    type Root = ops::Identity;

    fn rewrite(&self, ops::Identity { input }: ops::Identity, patch: &mut Patch<'_>) -> Outcome {
        (!patch.graph().is_pinned(patch.root())).or_skip("it is an input or an output")?;
        (!patch.node(input.node).is_control_flow()).or_skip("it marks a branch or a loop")?;
        (!patch.ty(input).is_ref).or_skip("it reads a variable")?;
        patch.can_bypass(input).or_skip("it carries control edges")?;
        patch.replace_with_value(input)
    }
}
