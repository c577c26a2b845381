use regraft_pass::prelude::*;

use crate::carried::{Carriers, can_be_awaited};

/// Control edges move only between nodes with at most this many inputs, which keeps the work linear.
const MAX_INPUTS: usize = 64;

/// Removes `Identity` and `IdentityN` nodes that only pass values on.
///
/// One stays if it is an input or an output of the model, reads a reference variable, or is the pivot after a
/// `Switch` that ties constants to their branch. Its control inputs move to its users, unless that would make
/// more edges or a user is a control-flow op. An `IdentityN` also stays if it makes one value wait for another's
/// effects, reads or branch, or if it gives a function a custom gradient. A function's results keep theirs in a
/// SavedModel with Python objects.
#[derive(Deserialize, Describe)]
struct RemoveIdentities;

inventory::submit! { PassInfo::module::<RemoveIdentities>("remove-identities") }

impl Pass for RemoveIdentities {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_all(|editor| {
            editor.settle(&[&Single])?;
            if remove_lists(editor)? { editor.settle(&[&Single]) } else { Ok(()) }
        })
    }
}

struct Single;

impl Rewrite for Single {
    type Root = ops::Identity;

    fn rewrite(&self, ops::Identity { input }: ops::Identity, patch: &mut Patch<'_>) -> Outcome {
        bypass(patch, &[input])
    }
}

/// Returns whether any `IdentityN` went.
fn remove_lists(editor: &mut Editor<'_>) -> Result<bool> {
    let lists: Vec<_> = editor.graph().nodes_of(|op| op == "IdentityN").collect();
    if lists.is_empty() {
        return Ok(false);
    }
    let (carriers, mut has_changed) =
        (Carriers::of(editor.graph(), editor.module(), lists.iter().copied())?, false);
    for id in lists {
        if editor.graph().get(id).is_some() {
            has_changed |= editor.rewrite(id, |patch| remove_list(patch, &carriers))?.is_some();
        }
    }
    Ok(has_changed)
}

fn remove_list(patch: &mut Patch<'_>, carriers: &Carriers) -> Outcome {
    let (graph, list) = (patch.graph(), patch.root_node());
    (!graph.is_body() || list.attrs.get("_gradient_op_type").is_none())
        .or_skip("it has a custom gradient")?;
    let carried = |value: Value| match carriers.speaks_for(graph, value) {
        _ if graph.is_fed(value) => None,
        true => carriers.of_node(value.node).map(|carrier| (carrier, None)),
        false => Some((value.node, Some(value.port))),
    };
    let all: FxHashSet<_> = list.operands.iter().filter_map(|&value| carried(value)).collect();
    let mut used = graph.uses(patch.root()).iter().filter_map(|edge| graph.used_value(edge));
    let carries_all = |result: Value| carried(list.operands[result.port as usize]).is_some();
    (all.is_empty() || all.len() == 1 && used.all(carries_all)).or_skip("its values wait for each other")?;
    (!list.operands.is_empty()).or_skip("it has no values")?;
    bypass(patch, &list.operands)
}

/// Gives the root's users its operands and its control inputs.
fn bypass(patch: &mut Patch<'_>, values: &[Value]) -> Outcome {
    let (graph, root, controls) = (patch.graph(), patch.root(), &patch.root_node().controls);
    let uses = graph.uses(root);
    (!graph.is_pinned(root) || is_plain_result(patch)).or_skip("it is an input or an output")?;
    values.iter().all(|&value| !graph.ty(value).is_ref).or_skip("it reads a variable")?;
    values.iter().all(|value| !graph[value.node].is_back_edge()).or_skip("it marks a loop")?;
    if uses.iter().any(|edge| graph.used_value(edge).is_none()) {
        let is_overridden =
            |value: Value| graph.is_fed(value) && graph[value.node].predecessors().next().is_some();
        values.iter().all(|value| !graph[value.node].is_switch()).or_skip("it marks a branch")?;
        let can_stand_in = values.iter().all(|&value| can_be_awaited(graph, value) && !is_overridden(value));
        let makes_no_more = values.len() == 1 || uses.len() <= 2;
        (can_stand_in && makes_no_more).or_skip("other nodes wait for it")?;
    }
    if !controls.is_empty() {
        let takes_them = |user: &Node| {
            !user.is_control_flow()
                && user.operands.len() + user.controls.len() + controls.len() <= MAX_INPUTS
        };
        let makes_no_more = controls.len() * uses.len() <= controls.len() + 1;
        let can_move = uses.iter().all(|edge| takes_them(&graph[edge.user]));
        (makes_no_more && can_move && !uses.is_empty()).or_skip("it carries control edges")?;
        for edge in uses {
            let theirs = &mut patch.node_mut(edge.user).controls;
            let missing: Vec<_> = controls.iter().copied().filter(|ours| !theirs.contains(ours)).collect();
            theirs.extend(missing);
        }
    }
    patch.order_by_hand();
    patch.replace(values.iter().copied());
    Ok(())
}

/// Whether the root is a result of a function, which could as well return the operand. Python's gradients take
/// each result for a tensor of its own, and the kept `NoOp` that names functions stands for Python's objects.
fn is_plain_result(patch: &Patch<'_>) -> bool {
    let (graph, module, node) = (patch.graph(), patch.module(), patch.root_node());
    let names_functions = |&id: &NodeId| module.main[id].op == "NoOp" && has_effect(&module.main[id]);
    let is_computed = |&value: &Value| {
        let source = &graph[value.node];
        !(source.op == Node::ARGUMENT || source.is_control_flow()) && patch.can_bypass(value)
    };
    graph.is_body()
        && node.device.is_empty()
        && node.operands.iter().all(is_computed)
        && !module.main.interface().kept.iter().any(names_functions)
}
