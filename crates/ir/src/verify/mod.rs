//! Checks what every pass may assume of a module.

mod calls;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use crate::text::{Mark, show_node};
use crate::{Attr, Diagnostic, Edge, Graph, Module, Node, NodeId, Semantics, Use, Value};

/// Checks a module, and returns every fault that it finds, each with its node.
///
/// In the main graph and in each function's body:
///
/// - **Edges** leave results that exist, and use lists hold exactly the edges.
/// - **Names** are not empty, cannot be mistaken for `node:1` or `^node`, and lead to their nodes.
/// - **Cycles** pass through an edge from a `NextIteration` to a `Merge`.
/// - **Signatures** hold: each node passes [`Semantics::check`].
/// - **The interface** mentions what exists, feeds no value twice, and gives one key to one thing.
///   A function's inputs are exactly its argument nodes.
/// - **Calls** name functions of the library, and pass and take what those functions do.
/// - **Colocation**, in the main graph, names nodes that exist.
pub fn verify(module: &Module, semantics: &dyn Semantics) -> Result<(), Vec<Diagnostic>> {
    let mut all = Vec::new();
    for (function, graph) in module.graphs() {
        let mut faults = edges(graph);
        // The other checks follow edges.
        if faults.is_empty() {
            faults.extend(graph.topological_order().err());
            faults.extend(interface(graph, function.is_some()));
            for (id, node) in graph.nodes() {
                faults.extend(name(graph, id));
                if function.is_none() || node.op != Node::ARGUMENT {
                    faults
                        .extend(signature(graph, id, semantics).or_else(|| calls::check(module, graph, id)));
                }
                // TensorFlow leaves the names of outer nodes in the bodies that it makes.
                faults.extend(function.is_none().then(|| colocation(graph, id)).flatten());
            }
        }
        all.extend(faults.into_iter().map(|fault| match function {
            Some(function) => fault.in_function(function.clone()),
            None => fault,
        }));
    }
    if all.is_empty() { Ok(()) } else { Err(all) }
}

fn edges(graph: &Graph) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let mut unlisted = vec![0isize; graph.id_bound()];
    for (_, node) in graph.nodes() {
        match graph.check_edges(node, |id| graph.get(id)) {
            Ok(()) => node.predecessors().for_each(|producer| unlisted[producer.index()] += 1),
            Err(fault) => faults.push(fault),
        }
    }
    if !faults.is_empty() {
        return faults;
    }
    let producer = |&Use { user, edge }: &Use| match edge {
        Edge::Operand(index) => Some(graph.get(user)?.operands.get(index as usize)?.node),
        Edge::Control(index) => graph.get(user)?.controls.get(index as usize).copied(),
    };
    for (id, node) in graph.nodes() {
        let uses = graph.uses(id);
        if unlisted[id.index()] != uses.len() as isize || uses.iter().any(|edge| producer(edge) != Some(id)) {
            let message = format!("the use list of `{}` differs from the edges that leave it", node.name);
            faults.push(Diagnostic::new(30, message).at_node(node.name.clone()));
        }
    }
    faults
}

fn name(graph: &Graph, id: NodeId) -> Option<Diagnostic> {
    let name = &graph[id].name;
    let is_numbered = name.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u32>().is_ok());
    let message = if name.is_empty() {
        format!("a {} node has no name", graph[id].op)
    } else if is_numbered || name.starts_with('^') {
        format!("the name `{name}` reads as an edge from another node")
    } else if graph.find(name) != Some(id) {
        format!("the name `{name}` does not lead to its node")
    } else {
        return None;
    };
    Some(Diagnostic::new(31, message).at_node(name.clone()).help("rename the node"))
}

fn signature(graph: &Graph, id: NodeId, semantics: &dyn Semantics) -> Option<Diagnostic> {
    let operands: Vec<_> = graph[id].operands.iter().map(|&value| graph.operand(value)).collect();
    let fault = semantics.check(&graph[id], &operands).err()?;
    Some(show_node(fault, graph, id, Mark::Op, ""))
}

fn interface(graph: &Graph, is_function: bool) -> Vec<Diagnostic> {
    let interface = graph.interface();
    let exists =
        |value: Value| graph.get(value.node).is_some_and(|node| node.results.len() > value.port as usize);
    let fault = |message: String| Diagnostic::new(32, message);
    if let Some(port) = interface.inputs.iter().chain(&interface.outputs).find(|port| !exists(port.value)) {
        return vec![fault(format!("the value that callers know as `{}` is gone", port.key))];
    }
    if interface.whole_nodes().any(|id| graph.get(id).is_none()) {
        return vec![fault("a node that callers run is gone".into())];
    }
    let mut faults = Vec::new();
    let mut report = |id: NodeId, message| faults.push(fault(message).at_node(graph[id].name.clone()));
    let mut fed = FxHashSet::default();
    for port in interface.inputs.iter().filter(|port| !fed.insert(port.value)) {
        report(port.value.node, format!("`{}` is fed twice", graph.value_name(port.value)));
    }
    for (kind, ports) in [("inputs", &interface.inputs), ("outputs", &interface.outputs)] {
        let (mut keys, mut pairs) = (FxHashSet::default(), FxHashSet::default());
        for port in
            ports.iter().filter(|port| pairs.insert((&port.key, port.value)) && !keys.insert(&port.key))
        {
            report(port.value.node, format!("two {kind} have the key `{}`", port.key));
        }
    }
    if is_function {
        for (id, node) in graph.nodes() {
            match (node.op == Node::ARGUMENT, graph.is_fed(id.result(0))) {
                (true, false) => report(id, format!("the argument `{}` is not among the inputs", node.name)),
                (false, true) => report(id, format!("the input `{}` is not an argument", node.name)),
                _ => {}
            }
        }
    }
    faults
}

fn colocation(graph: &Graph, id: NodeId) -> Option<Diagnostic> {
    let Some(Attr::List(groups)) = graph[id].attrs.get("_class") else { return None };
    let mut names = groups.iter().filter_map(|group| group.to::<&str>()?.strip_prefix("loc:@"));
    let missing = names.find(|name| graph.find(name).is_none())?;
    let message = format!("`{}` is colocated with `{missing}`, which does not exist", graph[id].name);
    let fault = Diagnostic::new(35, message).help("remove it from the attribute `_class`");
    Some(show_node(fault, graph, id, Mark::Attr("_class"), ""))
}
