//! Questions that many passes ask.

use regraft_ir::{Attr, Graph, Module, Node, NodeId, Role, Semantics};
use regraft_ops::TensorFlow;

use crate::Context;

/// Whether a node's results follow from its operands' values and from nothing else, so that it can be
/// computed earlier, or once for two. Calls, fed nodes and anything that touches a handle are not.
pub fn is_pure(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    let mut results = (0..node.results.len()).map(|port| id.result(port));
    let mut types = node.operands.iter().map(|&value| graph.ty(value)).chain(&node.results);
    let is_input = node.op.starts_with("Placeholder")
        || node.op == Node::ARGUMENT
        || graph.is_pinned(id) && results.any(|value| graph.is_fed(value));
    // Without a library, every call counts as unknown.
    !(is_input || node.results.is_empty() || node.is_control_flow())
        && types.all(|ty| !ty.is_ref && !ty.dtype.is_handle())
        && regraft_ops::effects(&Module::default(), node).is_pure()
}

/// Whether the module has an op that overwrites its operand's memory, and if so tells the user. A tensor that
/// two nodes or two calls came to share might then change under one of them, so none may be made shared.
pub fn updates_in_place(cx: &Context<'_>) -> bool {
    let in_graph = |(_, graph): (_, &Graph)| {
        Some(graph[graph.nodes_of(|op| op.starts_with("Inplace")).next()?].name.clone())
    };
    let Some(name) = cx.module().graphs().find_map(in_graph) else { return false };
    cx.notice(format!("nothing is folded or merged, because `{name}` updates a tensor in place"));
    true
}

/// Whether running a node may matter apart from its results. Calls and unknown ops may.
pub fn has_effect(node: &Node) -> bool {
    TensorFlow.role(node) == Role::Effect
}

/// The container and the name of the variable, table or queue that a node defines.
/// Nodes that agree on both stand for the same state.
pub fn state_name(node: &Node) -> (&str, &str) {
    let text = |name| node.attrs.get(name).and_then(Attr::to::<&str>).filter(|text| !text.is_empty());
    (text("container").unwrap_or_default(), text("shared_name").unwrap_or(&node.name))
}
