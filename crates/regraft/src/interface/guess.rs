//! What a graph is most likely meant to be fed and to give, when nobody says.

use regraft_ir::{Graph, Interface, Node, NodeId, Port, Value};
use regraft_pass::prelude::is_variable;
use regraft_variables::is_training_flag;

use super::needed_values;

pub(crate) fn is_placeholder(node: &Node) -> bool {
    matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2")
}

/// Whether a node trains, saves, initializes or logs, rather than computes the model.
fn is_upkeep(node: &Node) -> bool {
    const OPS: [&str; 10] = [
        "Assign",
        "Apply",
        "ResourceApply",
        "SparseApply",
        "ResourceSparseApply",
        "Save",
        "Restore",
        "InitializeTable",
        "IsVariableInitialized",
        "VarIsInitialized",
    ];
    // A second saver's scope is `save_1`.
    let is_upkeep_scope = |scope: &str| {
        let stem = scope.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
        matches!(stem, "save" | "gradients" | "gradient_tape" | "report_uninitialized_variables")
    };
    OPS.iter().any(|op| node.op.starts_with(op))
        || node.op.contains("Summary")
        || node.name == "saver_filename"
        || node.name.split('/').rev().skip(1).any(is_upkeep_scope)
}

/// Whether a node only holds or hands on a value that was there before the call, or picks a branch.
fn is_plumbing(graph: &Graph, node: &Node) -> bool {
    let reads =
        |is_source: fn(&Node) -> bool| node.operands.iter().any(|value| is_source(&graph[value.node]));
    let is_copy = matches!(node.op.as_str(), "Identity" | "ReadVariableOp");
    node.operands.is_empty()
        || node.op == "PlaceholderWithDefault"
        || node.results.iter().all(|ty| ty.dtype.is_handle())
        || node.is_control_flow() && !node.is_merge() && node.op != "Exit"
        || is_copy && (reads(is_variable) || reads(Node::is_switch))
}

/// Sets the outputs to the plausible sinks.
pub(super) fn outputs(graph: &Graph, interface: &mut Interface) {
    let Ok(order) = graph.topological_order() else { return };
    let (mut upkeep, mut follows_inputs) = (vec![false; graph.id_bound()], vec![false; graph.id_bound()]);
    for &id in &order {
        let node = &graph[id];
        let is_input = is_placeholder(node) || graph.is_fed(id.result(0));
        follows_inputs[id.index()] = !is_upkeep(node)
            && (is_input || node.operands.iter().any(|value| follows_inputs[value.node.index()]));
        upkeep[id.index()] = is_upkeep(node)
            || !follows_inputs[id.index()] && node.operands.iter().any(|value| upkeep[value.node.index()]);
    }
    let is_final = |id: NodeId| {
        let only_upkeep = graph.uses(id).iter().all(|edge| upkeep[edge.user.index()]);
        graph.uses(id).is_empty() || only_upkeep && follows_inputs[id.index()]
    };
    let ends =
        || graph.nodes().filter(|&(id, _)| !upkeep[id.index()] && is_final(id) && !graph.is_pinned(id));
    let mut chosen: Vec<_> = ends().filter(|(_, node)| !is_plumbing(graph, node)).collect();
    if chosen.is_empty() {
        chosen = ends().filter(|(_, node)| !is_placeholder(node) && !node.is_control_flow()).collect();
    }
    for (id, node) in chosen {
        // Their other results are for training and for loops.
        let count = if node.op.starts_with("FusedBatchNorm") || node.is_merge() { 1 } else { usize::MAX };
        interface
            .outputs
            .extend((0..node.results.len().min(count)).map(|port| named(graph, id.result(port))));
    }
}

/// Adds to the inputs the placeholders that a call needs, training flags aside.
/// With `unused_too`, also those that nothing reads, since callers may be feeding them all the same.
pub(super) fn inputs(graph: &Graph, interface: &mut Interface, unused_too: bool) {
    let needed = needed_values(graph);
    let placeholders = graph.nodes().filter(|(_, node)| is_placeholder(node)).map(|(id, _)| id.result(0));
    let is_unused = |id: NodeId| unused_too && graph.uses(id).is_empty() && !is_upkeep(&graph[id]);
    let unfed = placeholders
        .filter(|&value| (needed.contains(&value) || is_unused(value.node)) && !graph.is_fed(value));
    let inputs = unfed.filter(|value| !is_training_flag(&graph[value.node]));
    interface.inputs.extend(inputs.map(|value| named(graph, value)));
}

fn named(graph: &Graph, value: Value) -> Port {
    Port { key: graph.value_name(value).into(), value }
}
