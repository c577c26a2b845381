use regraft_pass::prelude::*;

use super::{TWINS, convertible, forward, no_twin, redefine, restores, uses, writes};
use crate::draft::{Draft, with_op};
use crate::handles::{Handles, StateId, Usage};
use crate::promotion::{Promotion, read_of_tensor};
use crate::timing::{consumers, is_fetched, is_view, walk_back};

/// Turns resource variables into reference variables, for runtimes and tools that know only those.
///
/// Reads, assignments, scatters and optimizers become their reference twins. Every node keeps its name, so
/// savers, initializers and checkpoint keys work as before. A read whose value is still in use after a later
/// write becomes a copy, since a reference's memory is overwritten in place.
///
/// It refuses, naming the variable, if an op has no twin, or if a function takes the variable.
#[derive(Deserialize, Describe)]
struct ResourceToRef;

inventory::submit! { PassInfo::module::<ResourceToRef>("resource-to-ref") }

/// Does what `resource-to-ref` does, as a part of another pass. A refusal leaves the module as it was.
pub fn resource_to_ref(cx: &mut Context<'_>) -> Result<()> {
    ResourceToRef.run(cx)
}

impl Pass for ResourceToRef {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if !cx.module().graphs().any(|(_, graph)| graph.nodes().any(|(_, node)| node.op == "VarHandleOp")) {
            return Ok(());
        }
        cx.infer_types()?;
        let (module, handles) = (cx.module(), &*cx.analysis::<Handles>()?);
        let promotion = Promotion { module, handles, goal: "a reference variable" };
        let (graph, states) = (&module.main, convertible(&promotion, false)?);
        let (mut draft, mut uses) = (Draft::of(graph), uses(&promotion, &states));
        let outlasting: FxHashSet<_> =
            states.iter().flat_map(|&state| outlasting_reads(&promotion, state)).collect();

        // The references come first, since the types of the other nodes follow from theirs.
        uses.sort_by_key(|&(_, usage, _)| !matches!(usage, Usage::Define | Usage::Forward));
        for (id, usage, state) in uses {
            let (old, contents) = (&graph[id], promotion.contents(state));
            match (usage, old.op.as_str()) {
                (Usage::Define, _) => redefine(&mut draft, id, "VariableV2")?,
                (Usage::Forward, "IdentityN") => return Err(no_twin(&promotion, state, id)),
                (Usage::Forward, op) => {
                    let op = if old.is_control_flow() { format!("Ref{op}") } else { "RefIdentity".into() };
                    forward(&mut draft, id, op, &Type { is_ref: true, ..Type::of(contents.dtype) });
                }
                (Usage::Hint, _) => {
                    let handle = draft.anchor(old.operands[0])?;
                    draft.replace(id, Node::new("NoOp", []))?;
                    draft.wait_for(id, handle);
                }
                _ if outlasting.contains(&id) => copy(&mut draft, id)?,
                _ => {
                    let new = read_of_tensor(&mut draft, id)?.or_else(|| twin(graph, old, &contents));
                    draft.replace(id, new.ok_or_else(|| no_twin(&promotion, state, id))?)?;
                }
            }
        }
        cx.module_mut().main = draft.finish()?;
        Ok(())
    }
}

/// Makes a read give new memory. Unlike `DeepCopy`, a `Gather` is in every release, and no optimizer drops it.
fn copy(draft: &mut Draft, read: NodeId) -> Result<()> {
    let variable = draft[read].operands[0];
    let zero = draft.constant_for(read, variable, Tensor::scalar(0i32))?;
    let only_row = draft.add_for(read, Node::new("ExpandDims", [variable, zero]))?;
    draft.replace(read, Node::new("Gather", [only_row, zero]))
}

fn twin(graph: &Graph, node: &Node, contents: &Type) -> Option<Node> {
    let listed = TWINS.iter().find(|(_, resource)| node.op == *resource).map(|&(reference, _)| reference);
    let op = listed.or(node.op.strip_prefix("Resource")).filter(|op| ops::signature(op).is_some())?;
    let twin = with_op(node, op);
    if op != "Assign" {
        return Some(twin);
    }
    // A resource variable takes any shape, unless it is told to validate.
    let fits = contents.shape.to_known().is_some()
        && (restores(graph, node) || graph.ty(node.operands[1]).shape == contents.shape);
    let validates = node.attrs.get("validate_shape").and_then(Attr::to) == Some(true);
    Some(twin.with_attr("validate_shape", fits || validates))
}

/// The reads that a write waits for, while something that it does not wait for has yet to use their value.
fn outlasting_reads(promotion: &Promotion<'_>, state: StateId) -> Vec<NodeId> {
    let graph = &promotion.module.main;
    let nodes = promotion.handles[state].accesses.iter().map(|access| access.site.node);
    let reads: Vec<_> = nodes.filter(|&id| graph[id].op == "ReadVariableOp").collect();
    let mut outlasting = Vec::new();
    for write in writes(promotion, state) {
        let mut before = FxHashSet::from_iter([write]);
        walk_back(graph, write, |id| before.insert(id));
        // In a loop, or as an output, a value lives on past all that waits for it.
        let outlasts = |id: NodeId| {
            !before.contains(&id)
                || graph[id].is_control_flow()
                || is_view(&graph[id]) && is_fetched(graph, id)
        };
        let earlier = reads.iter().copied().filter(|read| before.contains(read));
        outlasting.extend(
            earlier.filter(|&it| is_fetched(graph, it) || consumers(graph, it).into_iter().any(outlasts)),
        );
    }
    outlasting
}
