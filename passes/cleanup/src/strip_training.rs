use regraft_pass::prelude::*;

/// Removes nodes that pass a value on and matter only to gradients.
///
/// These are `StopGradient`, `PreventGradient` and `DebugGradientIdentity`. The result computes the same
/// values, but must not be differentiated.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct StripTraining {
    /// Also remove `CheckNumerics`, so that a NaN or an infinity no longer stops a call.
    numeric_checks: bool,
}

inventory::submit! { PassInfo::rewrite::<StripTraining>("strip-training") }

impl Rewrite for StripTraining {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let node = patch.root_node();
        let [input] = node.operands[..] else { return Ok(()) };
        match node.op.as_str() {
            "StopGradient" | "PreventGradient" | "DebugGradientIdentity" => {}
            "CheckNumerics" | "CheckNumericsV2" => {
                self.numeric_checks.or_skip("it can stop a call; set `numeric-checks` to remove it")?
            }
            _ => return Ok(()),
        }
        patch.replace_with_value(input)
    }
}
