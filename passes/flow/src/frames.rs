//! The parts of a loop that is made of `Enter`, `Merge`, `Switch` and `NextIteration`.

use regraft_pass::prelude::*;

/// Whether a node gives a frame the same value in every iteration.
pub(crate) fn is_constant_enter(node: &Node) -> bool {
    node.is_enter() && node.attrs.get("is_constant") == Some(&Attr::Bool(true))
}

/// Whether a node is the `Merge` of a loop's variable, which runs whenever the condition does.
pub(crate) fn heads_loop(graph: &Graph, id: NodeId) -> bool {
    graph[id].is_merge() && graph[id].operands.iter().any(|value| graph[value.node].is_back_edge())
}

/// The `LoopCond` of a `Switch` that lets a variable into the loop's body.
pub(crate) fn loop_condition(graph: &Graph, switch: NodeId) -> Option<NodeId> {
    let predicate = graph[switch].operands.get(1).filter(|_| graph[switch].is_switch())?;
    (graph[predicate.node].op == "LoopCond").then_some(predicate.node)
}

/// Whether a node is an `Identity` that runs whenever a loop's body does.
pub(crate) fn is_body_pivot(graph: &Graph, id: NodeId) -> bool {
    let enters_body =
        |ops::Identity { input }| input.port == 1 && loop_condition(graph, input.node).is_some();
    ops::Identity::from_node(&graph[id]).is_some_and(enters_body)
}
