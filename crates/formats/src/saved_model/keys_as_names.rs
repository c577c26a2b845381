//! A GraphDef has no signatures, so one that is made from a SavedModel names its tensors after their keys.

use regraft_ir::{Graph, Name, Node, NodeId, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::draft::Draft;

pub(crate) fn apply(graph: &Graph, draft: &mut Draft) {
    let interface = graph.interface();
    let mut wanted = Vec::<(NodeId, Name)>::new();
    let mut names = FxHashSet::default();
    let mut named = FxHashSet::default();
    let mut stand_ins = FxHashMap::default();
    let inputs = interface.inputs.iter().map(|port| (port, true));
    for (port, is_input) in inputs.chain(interface.outputs.iter().map(|port| (port, false))) {
        let (value, node) = (port.value, &graph[port.value.node]);
        let is_own_name = crate::meta::find_value(graph, &port.key) == Some(value);
        let mut name = if is_own_name { node.name.to_string() } else { node_name(&port.key) };
        if is_own_name && (value.port > 0 || !names.contains(&name)) {
            names.insert(name);
            named.insert(value.node);
            continue;
        }
        while !names.insert(name.clone()) {
            name.push_str(if is_input { "_in" } else { "_out" });
        }
        if name.trim_end_matches("_out") != port.key.trim_end_matches(":0").trim_end_matches("_out") {
            tracing::warn!("`{}` cannot be a node's name, so that tensor is `{name}`", port.key);
        }
        // A node's name may be what finds its state, so only a placeholder is renamed.
        let id = if is_input && node.op.starts_with("Placeholder") && named.insert(value.node) {
            value.node
        } else {
            let source = stand_ins.get(&value).copied().unwrap_or(value);
            let ty = Type { is_ref: false, ..graph.ty(value).clone() };
            let copy = Node::new("Identity", [source]).with_attr("T", ty.dtype).with_results([ty]);
            let id = draft.add(copy.named("key"));
            if is_input {
                take_over(graph, value, id, draft);
                stand_ins.insert(value, id.result(0));
            }
            id
        };
        wanted.push((id, name.into()));
    }
    draft.rename(&wanted);
}

/// Makes the users of a fed value take it from the node that will be fed.
fn take_over(graph: &Graph, value: Value, fed: NodeId, draft: &mut Draft) {
    for user in graph.users(value) {
        let operands = draft.node_mut(user).operands.iter_mut();
        operands.filter(|operand| **operand == value).for_each(|operand| *operand = fed.result(0));
    }
}

/// The nearest name that every TensorFlow takes. Keys are often tensor names, such as `x:0`.
fn node_name(key: &str) -> String {
    let key = key.strip_suffix(":0").unwrap_or(key);
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-/".contains(c), "_");
    if name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.') {
        name
    } else {
        format!("key{name}")
    }
}
