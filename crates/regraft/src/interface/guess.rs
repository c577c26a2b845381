//! What a graph is most likely meant to be fed and to give, when nobody says.

use regraft_ir::{Graph, Interface, Node, NodeId, Port, Value};
use regraft_pass::prelude::is_variable;
use regraft_variables::is_training_flag;

use super::needed_values;

pub(crate) fn is_placeholder(node: &Node) -> bool {
    matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2") && node.asset().is_none()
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

/// Whether a node only hands on a variable, a default or a loop's state, or picks a branch.
fn is_plumbing(graph: &Graph, node: &Node) -> bool {
    let source = node.operands.first().map(|value| &graph[value.node]);
    let is_copy = matches!(node.op.as_str(), "Identity" | "ReadVariableOp");
    // TensorFlow copies each result of a `While` within the loop's scope, whether or not it is used.
    let is_loop_state = |source: &Node| source.op.ends_with("While") && node.name.starts_with(&*source.name);
    source.is_none_or(|source| is_copy && (is_variable(source) || is_loop_state(source)))
        || matches!(node.op.as_str(), "PlaceholderWithDefault" | "Exit")
        || node.results.iter().all(|ty| ty.dtype.is_handle())
        || node.name.ends_with("/pred_id")
}

/// What a node's place in the graph says of it.
#[derive(Clone, Copy, Default)]
struct Place {
    /// It is upkeep, or is computed from upkeep and from no input.
    is_upkeep: bool,
    follows_inputs: bool,
    /// How many branches and loops it is inside, where it may have no value. A loop's body counts twice.
    depth: usize,
}

/// By [`NodeId::index`].
fn places(graph: &Graph) -> Vec<Place> {
    let mut places = vec![Place::default(); graph.id_bound()];
    for id in graph.topological_order().unwrap_or_default() {
        let node = &graph[id];
        let operands = || node.operands.iter().map(|value| places[value.node.index()]);
        let is_input = graph.is_fed(id.result(0)) || is_placeholder(node) && !is_upkeep(node);
        let follows_inputs = is_input || operands().any(|place| place.follows_inputs);
        let outer = node.predecessors().map(|producer| places[producer.index()].depth).max().unwrap_or(0);
        let heads_loop = || node.operands.iter().any(|value| graph[value.node].is_back_edge());
        let depth = match node.op.as_str() {
            _ if node.is_switch() || node.is_enter() => outer + 1,
            _ if node.is_merge() && !heads_loop() => outer.saturating_sub(1),
            "Exit" | "RefExit" => outer.saturating_sub(2),
            _ => outer,
        };
        let is_upkeep = is_upkeep(node) || !follows_inputs && operands().any(|place| place.is_upkeep);
        places[id.index()] = Place { is_upkeep, follows_inputs, depth };
    }
    places
}

/// Sets the outputs to the plausible sinks.
pub(super) fn outputs(graph: &Graph, interface: &mut Interface) {
    let places = places(graph);
    let is_end = |&(id, node): &(NodeId, &Node)| {
        let Place { is_upkeep, follows_inputs, depth } = places[id.index()];
        let users = || graph.uses(id).iter().map(|edge| edge.user);
        let watches =
            |user: NodeId| graph[user].op.contains("Summary") || graph[user].name.contains("gradient");
        let is_only_watched = users().all(|user| places[user.index()].is_upkeep) && users().any(watches);
        let is_final = users().next().is_none() || follows_inputs && is_only_watched;
        is_final && !is_upkeep && depth == 0 && !is_placeholder(node) && !graph.is_pinned(id)
    };
    // Layers leave unused constants behind, within their scopes.
    let is_likely = |&(id, node): &(NodeId, &Node)| {
        !is_plumbing(graph, node) && (places[id.index()].follows_inputs || !node.name.contains('/'))
    };
    let (likely, others): (Vec<_>, Vec<_>) = graph.nodes().filter(is_end).partition(is_likely);
    for (id, node) in if likely.is_empty() { others } else { likely } {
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
    // TensorFlow's freezer leaves these behind for the state of each loop and branch that it lowers.
    let is_debris = |node: &Node| is_upkeep(node) || node.name.starts_with("unused_control_flow_input");
    let is_unused = |id: NodeId| unused_too && graph.uses(id).is_empty() && !is_debris(&graph[id]);
    let unfed = placeholders
        .filter(|&value| (needed.contains(&value) || is_unused(value.node)) && !graph.is_fed(value));
    let inputs = unfed.filter(|value| !is_training_flag(&graph[value.node]));
    interface.inputs.extend(inputs.map(|value| named(graph, value)));
}

fn named(graph: &Graph, value: Value) -> Port {
    Port { key: graph.value_name(value).into(), value }
}
