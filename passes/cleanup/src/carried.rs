//! What waiting for a node amounts to.

use regraft_pass::prelude::*;

/// By [`NodeId::index`], whether a node is a reference variable or computes from one. Many kernels pass their
/// operand's memory on, so such a value may change when the variable is written, and it matters when it is read.
pub fn follows_reference(graph: &Graph) -> Vec<bool> {
    let mut follows = vec![false; graph.id_bound()];
    let references = graph.nodes().filter(|(_, node)| node.results.iter().any(|ty| ty.is_ref));
    let mut pending: Vec<_> = references.map(|(id, _)| id).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut follows[id.index()], true) {
            let reads = graph.uses(id).iter().filter(|edge| graph.used_value(edge).is_some());
            pending.extend(reads.map(|edge| edge.user));
        }
    }
    follows
}

/// For each node, the one that carries all of its orderings, its branch and its frame, if it has any.
pub(crate) struct Carriers {
    carriers: Vec<Option<NodeId>>,
    is_plain: Vec<bool>,
}

impl Carriers {
    /// Knows the `wanted` nodes and all that they need.
    pub(crate) fn of(
        graph: &Graph,
        module: &Module,
        wanted: impl IntoIterator<Item = NodeId>,
    ) -> Result<Carriers> {
        let (is_wanted, is_timed) = (graph.needed_by(wanted), follows_reference(graph));
        let updates_in_place = graph.ops().any(|op| op.starts_with("Inplace"));
        let carriers = (0..graph.id_bound()).map(|index| Some(NodeId::new(index))).collect();
        let mut known = Carriers { carriers, is_plain: vec![false; graph.id_bound()] };
        for id in graph.topological_order()?.into_iter().filter(|id| is_wanted[id.index()]) {
            let node = &graph[id];
            let is_plain = match node.op.as_str() {
                "NoOp" => !has_effect(node),
                "Placeholder" | "PlaceholderV2" | Node::ARGUMENT => node.controls.is_empty(),
                _ => {
                    !(updates_in_place || is_timed[id.index()])
                        && node.operands.iter().all(|&value| known.speaks_for(graph, value))
                        && only_computes(graph, module, id)
                }
            };
            known.is_plain[id.index()] = is_plain;
            if is_plain {
                let mut carriers = awaited(graph, id).filter_map(|input| known.carriers[input.index()]);
                let first = carriers.next();
                if carriers.all(|other| Some(other) == first) {
                    known.carriers[id.index()] = first;
                }
            }
        }
        Ok(known)
    }

    /// What to wait for in place of a node.
    pub(crate) fn of_node(&self, id: NodeId) -> Option<NodeId> {
        self.carriers[id.index()]
    }

    /// Whether [`Carriers::of_node`] for a value's node says all that the value carries.
    pub(crate) fn speaks_for(&self, graph: &Graph, value: Value) -> bool {
        self.is_plain(value.node) || can_be_awaited(graph, value)
    }

    /// Whether waiting for a node means no more than waiting for its inputs.
    pub(crate) fn is_plain(&self, id: NodeId) -> bool {
        self.is_plain[id.index()]
    }
}

/// Unlike [`is_pure`], this takes in calls and the ops on lists, which need not move to be left out.
fn only_computes(graph: &Graph, module: &Module, id: NodeId) -> bool {
    let node = &graph[id];
    let is_fed = graph.is_pinned(id) && (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
    !(is_fed || node.is_control_flow()) && ops::effects(module, node).is_pure()
}

/// Whether a control edge from a value's node says as much as the value does. One from a `Switch` names no side,
/// and TensorFlow, which copies functions in, has one from a call wait for other nodes than its results do.
pub(crate) fn can_be_awaited(graph: &Graph, value: Value) -> bool {
    let node = &graph[value.node];
    graph.is_fed(value) || !(node.is_switch() || node.is_back_edge() || is_call(node))
}

/// Whether a node may run a function.
pub(crate) fn is_call(node: &Node) -> bool {
    let mut calls = node.op != Node::ARGUMENT && ops::signature(&node.op).is_none();
    node.attrs.iter().for_each(|(_, attr)| attr.for_each_function(&mut |_| calls = true));
    calls
}

/// The nodes that a node waits for, with repeats. A fed value is there from the start.
pub(crate) fn awaited(graph: &Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
    let computed = graph[id].operands.iter().filter(|&&value| !graph.is_fed(value));
    computed.map(|value| value.node).chain(graph[id].controls.iter().copied())
}
