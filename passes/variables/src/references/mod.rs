//! Reference variables to resource variables, and back. Names stay, so savers and checkpoint keys do.

mod to_reference;
mod to_resource;

use regraft_pass::prelude::*;

pub use self::to_reference::resource_to_ref;
use crate::draft::{Draft, with_op};
use crate::handles::{Access, StateId, Usage};
use crate::promotion::{Promotion, declared};

/// The ops on references whose twins are not named by a prefix.
const TWINS: [(&str, &str); 4] = [
    ("Assign", "AssignVariableOp"),
    ("AssignAdd", "AssignAddVariableOp"),
    ("AssignSub", "AssignSubVariableOp"),
    ("IsVariableInitialized", "VarIsInitializedOp"),
];

/// The variables of one kind. Refuses those that are used in a way that the other kind has no twin for.
fn convertible(promotion: &Promotion<'_>, is_ref: bool) -> Result<Vec<StateId>> {
    let Promotion { module, handles, .. } = *promotion;
    let graph = &module.main;
    let definitions = handles.variables().filter_map(|(id, _)| Some((id, promotion.definition(id)?)));
    let (chosen, others): (Vec<_>, Vec<_>) =
        definitions.partition(|(_, node)| node.results[0].is_ref == is_ref);
    let taken: FxHashSet<_> = others.iter().map(|(_, node)| state_name(node)).collect();
    let states: Vec<_> = chosen.iter().map(|&(id, _)| id).collect();
    for (state, definition) in chosen {
        for &Access { site, usage } in &handles[state].accesses {
            let refuse = |why, help| Err(promotion.refuse(530, state, site, why).help(help));
            let is_passed = usage != Usage::Dereference && handles.call(module, site).is_some();
            if site.instance != handles.main() || is_passed {
                return refuse(
                    "a function uses it, and functions take no references",
                    "run `inline-calls` first",
                );
            }
            let results = (0..graph[site.node].results.len()).map(|port| site.node.result(port));
            let named = results.filter(|&value| handles.named_by(site.instance, value).contains(&state));
            let is_port = |value: Value| {
                let mut outputs = graph.interface().outputs.iter();
                graph.is_fed(value) || usage != Usage::Write && outputs.any(|port| port.value == value)
            };
            let is_mixed = |value| {
                handles.named_by(site.instance, value).iter().any(|&other| {
                    states.binary_search(&other).is_err()
                        || promotion.contents(other).dtype != declared(definition).dtype
                })
            };
            if usage == Usage::Escape || named.clone().any(is_mixed) {
                return refuse(
                    "it goes where it cannot be followed",
                    "remove that use, with --outputs and `dce`",
                );
            } else if graph.is_pinned(site.node) && named.clone().any(is_port) {
                return refuse(
                    "callers feed or fetch the variable itself",
                    "name a node that reads it instead",
                );
            } else if taken.contains(&state_name(definition)) {
                return refuse("a variable of that kind has its shared name already", "rename one of them");
            }
        }
    }
    Ok(states)
}

/// The nodes that use `states`, with how, in the graph's order.
fn uses(promotion: &Promotion<'_>, states: &[StateId]) -> Vec<(NodeId, Usage, StateId)> {
    let accesses =
        states.iter().flat_map(|&id| promotion.handles[id].accesses.iter().map(move |it| (it, id)));
    let special = accesses.filter(|(access, _)| access.usage != Usage::Dereference);
    let mut uses: Vec<_> = special.map(|(access, id)| (access.site.node, access.usage, id)).collect();
    uses.sort_by_key(|&(node, ..)| node);
    uses.dedup_by_key(|&mut (node, ..)| node);
    uses
}

fn writes(promotion: &Promotion<'_>, state: StateId) -> Vec<NodeId> {
    let writes = promotion.handles[state].accesses.iter().filter(|access| access.usage == Usage::Write);
    writes.map(|access| access.site.node).collect()
}

/// Makes a variable's node one of another op.
fn redefine(draft: &mut Draft, id: NodeId, op: &str) -> Result<()> {
    let old = &draft[id];
    // A reference variable's shape is either wholly known or not at all.
    let shape = Some(declared(old).shape).filter(|shape| op == "VarHandleOp" || shape.to_known().is_some());
    // Only a reference variable goes by its node's name when it has no shared one.
    let new = with_op(old, op)
        .with_attr("shape", shape.unwrap_or(Shape::UNKNOWN))
        .with_attr("shared_name", state_name(old).1);
    draft.replace(id, new)
}

/// Makes a node that passes a variable on one of another op, which gives `ty`.
fn forward(draft: &mut Draft, id: NodeId, op: String, ty: &Type) {
    for port in 0..if draft[id].is_switch() { 2 } else { 1 } {
        draft.retype(id.result(port), ty.clone());
    }
    draft[id].op = op.into();
    draft[id].attrs.insert("T", ty.dtype);
}

/// Whether an assignment's value comes from a checkpoint.
fn restores(graph: &Graph, assign: &Node) -> bool {
    let mut source = assign.operands.get(1).map(|value| &graph[value.node]);
    while let Some(node) = source.filter(|node| node.op == "Identity") {
        source = node.operands.first().map(|value| &graph[value.node]);
    }
    source.is_some_and(|node| node.op.starts_with("Restore"))
}

fn no_twin(promotion: &Promotion<'_>, state: StateId, id: NodeId) -> Diagnostic {
    let why = format!("no op does to that kind what {} does", promotion.module.main[id].op);
    (promotion.refuse(531, state, promotion.in_main(id), &why))
        .help("remove that use, with --outputs and `dce`")
}
