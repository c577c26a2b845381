use regraft_pass::prelude::*;

use crate::edit::each_node;

/// Removes the nodes of some ops, and gives their users their first operand.
///
/// This is lossy, unless the op only passes a value on, as `Identity` and `CheckNumerics` do. A node stays if it is an
/// input or an output, is a control-flow op, or gives another type than it takes. An `Identity` stays, or is left in
/// its place, where that marks a branch, reads a variable or carries control edges.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct RemoveOps {
    /// The ops to remove.
    ops: Vec<String>,
    /// How many operands such a node may have. The default is 1.
    max_operands: usize,
}

impl Default for RemoveOps {
    fn default() -> Self {
        RemoveOps { ops: Vec::new(), max_operands: 1 }
    }
}

inventory::submit! { PassInfo::module::<RemoveOps>("remove-ops") }

const PASSING_ON: &str = "CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugIdentity EnsureShape Identity \
    IdentityN PlaceholderWithDefault PreventGradient Print Snapshot StopGradient";

impl Pass for RemoveOps {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let used = || cx.module().graphs().flat_map(|(_, graph)| graph.ops()).map(Name::as_str);
        for op in self.ops.iter().filter(|op| ops::signature(op).is_none() && used().all(|used| used != *op))
        {
            let help = did_you_mean(op, used()).map(|help| format!("; {help}")).unwrap_or_default();
            cx.notice(format!("there is no op `{op}`{help}"));
        }
        each_node(cx, |op| self.ops.iter().any(|listed| listed == op), |patch| self.remove(patch)).map(drop)
    }
}

impl RemoveOps {
    fn remove(&self, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        // A function's callers know its results by position.
        (graph.is_body() || !graph.is_pinned(root)).or_skip("it is an input or an output")?;
        (!node.is_control_flow()).or_skip("it is a part of a branch or a loop")?;
        (node.operands.len() <= self.max_operands).or_skip("it has more operands than `max-operands`")?;
        let (&input, result) =
            node.operands.first().zip(node.results.first()).or_skip("it passes nothing on")?;
        (!(1..node.results.len()).any(|port| graph.is_used(root.result(port))))
            .or_skip("its other results are in use")?;
        let taken = graph.ty(input);
        let is_same_type =
            taken.dtype == result.dtype || [taken.dtype, result.dtype].contains(&DType::Unknown);
        (is_same_type && taken.shape.is_compatible(&result.shape) && (taken.is_ref || !result.is_ref))
            .or_skip("it gives another type than it takes")?;
        (node.op != "Identity" || patch.can_bypass(input))
            .or_skip("it marks a branch, reads a variable or carries control edges")?;
        if !PASSING_ON.split(' ').any(|op| op == node.op) {
            patch.declare(Accuracy::Lossy);
        }
        patch.replace_with_value(input)
    }
}
