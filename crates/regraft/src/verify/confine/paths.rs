//! Follows a path back to the assets and constants that it can be.

use std::collections::BTreeSet;
use std::path::Path;

use regraft_ir::{Attr, FunctionRef, Module, Node, Value};
use regraft_ops::{is_variable, own_effects};
use regraft_tensor::DType;

use super::Place;

/// Whether the model may read all that `path` can be, given the nodes that run. `None` if only a run can tell.
pub(super) fn may_read(module: &Module, running: &[Place<'_>], user: Place<'_>, path: Value) -> Option<bool> {
    let (mut pending, mut seen) = (vec![(user, path)], BTreeSet::new());
    while let Some((Place { function, graph, .. }, value)) = pending.pop() {
        let place = Place { function, graph, node: &graph[value.node] };
        match place.node.op.as_str() {
            _ if !seen.insert((function, value)) => {}
            Node::ARGUMENT => {
                let position = graph.interface().inputs.iter().position(|port| port.value == value)?;
                let name = function?;
                for caller in running.iter().filter(|caller| module.callees(caller.node).contains(&name)) {
                    pending.push((*caller, argument(caller.node, name, position)?));
                }
            }
            _ if graph.is_fed(value) => return None,
            "Identity" => pending.push((place, *place.node.operands.first()?)),
            // TensorFlow 2 keeps an asset's path in a variable.
            "ReadVariableOp" => pending.extend(assigned_strings(module, running)?),
            _ if !is_allowed(module, place.node)? => return Some(false),
            _ => {}
        }
    }
    Some(true)
}

fn argument(caller: &Node, function: &str, position: usize) -> Option<Value> {
    let called = caller.attrs.get("f").and_then(Attr::to::<&FunctionRef>);
    let is_plain = caller.op.ends_with("PartitionedCall")
        && called.is_some_and(|called| called.attrs.is_empty() && called.name == function);
    caller.operands.get(position).copied().filter(|_| is_plain)
}

/// All that any variable of strings can hold, so that handles need not be followed.
fn assigned_strings<'a>(module: &Module, running: &[Place<'a>]) -> Option<Vec<(Place<'a>, Value)>> {
    let mut values = Vec::new();
    for &place in running {
        let Place { graph, node, .. } = place;
        let takes = |dtype| {
            node.operands.iter().any(|&value| [dtype, DType::Unknown].contains(&graph.ty(value).dtype))
        };
        let holds_strings = node.attrs.get("dtype").and_then(Attr::to) == Some(DType::String);
        match node.op.as_str() {
            _ if is_variable(node) && holds_strings => {
                module.saved.iter().all(|saved| matches!(saved.value(node), Ok(None))).then_some(())?;
            }
            "AssignVariableOp" if takes(DType::String) => values.push((place, *node.operands.get(1)?)),
            op if op.contains("Table") || !module.callees(node).is_empty() => {}
            op if own_effects(op).writes && takes(DType::Resource) && takes(DType::String) => return None,
            _ => {}
        }
    }
    Some(values)
}

fn is_allowed(module: &Module, source: &Node) -> Option<bool> {
    if let Some(name) = source.asset() {
        return Some(module.assets.path(name).is_ok());
    }
    let strings = source.literal()?.single()?;
    let strings = strings.strings().ok()?;
    Some(str::from_utf8(strings.first()?).is_ok_and(|stated| module.assets.allows(Path::new(stated))))
}
