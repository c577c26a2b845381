//! Retypes a whole shape computation whose every result has just been narrowed, so that no casts are left.
//!
//! Movement, sums and products commute with dropping high bits, so they need no proof. Any other op does.

use regraft_pass::prelude::analysis::Ranges;
use regraft_pass::prelude::ops::signature::{AttrDef, Signature};
use regraft_pass::prelude::*;

use super::classes::{self, Class};
use super::numbers::{embeds, holds_tensor};
use super::plan::{GraphPlan, Retyped};
use super::proof::clipped;
use super::stand_ins::{Fidelity, Slot};
use crate::Target;
use crate::blockers::takes_types;

const NARROWING: (DType, DType) = (DType::I64, DType::I32);

/// Plans for the computations behind the casts among the nodes from `first_new` on.
pub(super) fn plan(
    graph: &Graph,
    first_new: usize,
    target: Target,
    is_kept: &dyn Fn(NodeId) -> bool,
) -> GraphPlan {
    let (mut plan, mut seen, mut near) = (GraphPlan::default(), FxHashSet::default(), FxHashSet::default());
    for (_, cast) in graph.nodes().filter(|&(id, _)| id.index() >= first_new && is_narrowing(graph, id)) {
        let start = cast.operands[0];
        if is_leaf(graph, start) || !seen.insert(start.node) {
            continue;
        }
        let (members, is_closed) = computation(graph, start.node, &mut seen);
        let retyped = |&id: &NodeId| {
            let (_, def) = wide_attr(graph, id).filter(|_| !is_kept(id))?;
            let retyped = Retyped::with(&graph[id], def.name, DType::I32)?;
            takes_types(target, &graph[id].op, &retyped.attrs).then_some((id, retyped))
        };
        let nodes: Option<Vec<_>> = members.iter().map(retyped).collect();
        if let Some(nodes) = nodes.filter(|_| is_closed && is_exact(graph, &members)) {
            plan.nodes.extend(nodes);
            for &id in &members {
                near.extend(graph[id].predecessors().chain(graph.uses(id).iter().map(|edge| edge.user)));
            }
        }
    }
    // A cast that would follow a constant is none of this computation's.
    let is_free = |id: NodeId| {
        near.contains(&id) && !is_kept(id) && (is_narrowing(graph, id) || is_leaf(graph, id.result(0)))
    };
    plan.follow(graph, NARROWING, &|id| !graph[id].results.is_empty() && is_free(id));
    plan
}

/// The nodes that `i64` data connects with `start`, and whether all of it ends in casts to `i32`.
fn computation(graph: &Graph, start: NodeId, seen: &mut FxHashSet<NodeId>) -> (Vec<NodeId>, bool) {
    let (mut members, mut pending, mut is_closed) = (Vec::new(), vec![start], true);
    while let Some(id) = pending.pop() {
        members.push(id);
        let Some((signature, def)) = wide_attr(graph, id) else {
            is_closed = false;
            continue;
        };
        let operands = classes::operands_of(signature, &graph[id], def.name);
        let mut linked: Vec<_> =
            operands.into_iter().filter(|&value| !is_leaf(graph, value)).map(|value| value.node).collect();
        let results = classes::results_of(signature, &graph[id], def.name);
        for edge in graph.uses(id).iter().filter(|edge| !is_narrowing(graph, edge.user)) {
            let (Edge::Operand(at), Some(value)) = (edge.edge, graph.used_value(edge)) else { continue };
            if results.contains(&(value.port as usize)) {
                let takes_as_data = |(signature, def): (&Signature, &AttrDef)| {
                    let arg = signature.operand_at(&graph[edge.user].attrs, at as usize);
                    arg.is_some_and(|(arg, _)| arg.type_attr() == Some(def.name))
                };
                is_closed &= wide_attr(graph, edge.user).is_some_and(takes_as_data);
                linked.push(edge.user);
            }
        }
        // A node that cannot be retyped spoils each computation that meets it, so it never counts as seen.
        is_closed &= linked.iter().all(|&other| wide_attr(graph, other).is_some());
        pending.extend(
            linked.into_iter().filter(|&other| wide_attr(graph, other).is_some() && seen.insert(other)),
        );
    }
    (members, is_closed)
}

/// The attribute that makes all of a node's results `i64`, if the node may be part of a shape computation.
fn wide_attr(graph: &Graph, id: NodeId) -> Option<(&'static Signature, &'static AttrDef)> {
    let node = &graph[id];
    let signature = ops::signature(&node.op)?;
    let def = signature.attr_def(signature.results.first()?.type_attr()?)?;
    let is_wide = signature.results.len() == 1 && node.results.iter().all(|ty| ty.dtype == DType::I64);
    let has_class = match classes::of_attr(signature, def, DType::I64)? {
        Class::Index => measures(node),
        _ => true,
    };
    (is_wide && has_class && !def.is_list && !graph.is_pinned(id) && is_pure(graph, id))
        .then_some((signature, def))
}

fn measures(node: &Node) -> bool {
    matches!(node.op.as_str(), "Shape" | "ShapeN" | "Size")
}

fn is_exact(graph: &Graph, members: &[NodeId]) -> bool {
    let ranges = Ranges::default();
    let all = Interval::new(0, i32::MAX.into());
    // TensorFlow refuses a size that its type cannot hold.
    for &id in members.iter().filter(|&&id| measures(&graph[id])) {
        for value in (0..graph[id].results.len()).map(|port| id.result(port)) {
            ranges.assume(value, ranges.get(graph, value).map_or(all, |range| clipped(range, all)));
        }
    }
    members.iter().all(|&id| {
        let Some((signature, def)) = wide_attr(graph, id) else { return false };
        matches!(
            classes::of_attr(signature, def, DType::I64),
            Some(Class::Index | Class::Moves | Class::Wraps)
        ) || Slot::new(graph, id, (signature, def), &|value| ranges.get(graph, value))
            .is_some_and(|slot| slot.fidelity(DType::I32) == Some(Fidelity::Exact))
    })
}

/// Whether a value is to be had as `i32` without a new cast.
fn is_leaf(graph: &Graph, value: Value) -> bool {
    let is_widened = |cast: ops::Cast| embeds(graph.ty(cast.x).dtype, DType::I32) && !graph.is_fed(value);
    graph.constant(value).is_some_and(|tensor| holds_tensor(DType::I32, tensor))
        || ops::Cast::from_node(&graph[value.node]).is_some_and(is_widened)
}

fn is_narrowing(graph: &Graph, id: NodeId) -> bool {
    ops::Cast::from_node(&graph[id]).is_some_and(|cast| (graph.ty(cast.x).dtype, cast.to) == NARROWING)
}
