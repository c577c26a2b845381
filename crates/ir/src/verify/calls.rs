//! Holds calls to the functions that they name.

use regraft_tensor::DType;

use crate::text::{Mark, show_node};
use crate::{Attr, Diagnostic, Graph, Module, Node, NodeId, Port, Value, did_you_mean};

/// A function that a node runs.
struct Call<'a> {
    function: &'a str,
    mark: Mark<'a>,
    arguments: &'a [Value],
    /// Whether the node's results are the function's.
    returns: bool,
}

/// Other ops' function attributes may name ops, as `SymbolicGradient`'s does, and are passed what only those ops know.
fn calls<'a>(module: &Module, node: &'a Node) -> Vec<Call<'a>> {
    let (attrs, skipped): (&[&str], usize) = match node.op.as_str() {
        op if module.functions.contains_key(op) => {
            return vec![Call { function: op, mark: Mark::Op, arguments: &node.operands, returns: true }];
        }
        "PartitionedCall" | "StatefulPartitionedCall" => (&["f"], 0),
        "If" | "StatelessIf" => (&["then_branch", "else_branch"], 1),
        "Case" | "StatelessCase" => (&["branches"], 1),
        "While" | "StatelessWhile" => (&["cond", "body"], 0),
        _ => return Vec::new(),
    };
    let arguments = node.operands.get(skipped..).unwrap_or_default();
    let mut calls = Vec::new();
    for &name in attrs {
        let items = match node.attrs.get(name) {
            Some(Attr::List(items)) => &items[..],
            Some(one) => std::slice::from_ref(one),
            None => &[],
        };
        for item in items {
            if let Attr::Function(function) = item {
                let (function, mark) = (function.name.as_str(), Mark::Attr(name));
                calls.push(Call { function, mark, arguments, returns: name != "cond" });
            }
        }
    }
    calls
}

pub(super) fn check(module: &Module, graph: &Graph, id: NodeId) -> Option<Diagnostic> {
    calls(module, &graph[id]).into_iter().find_map(|call| {
        let fault = mismatch(module, graph, &graph[id], &call)?;
        Some(show_node(fault, graph, id, call.mark, ""))
    })
}

fn mismatch(module: &Module, graph: &Graph, node: &Node, call: &Call<'_>) -> Option<Diagnostic> {
    let name = call.function;
    let Some(function) = module.functions.get(name) else {
        let help = did_you_mean(name, module.functions.keys().map(|name| name.as_str()));
        return Some(Diagnostic::new(33, format!("there is no function named `{name}`")).maybe_help(help));
    };
    let body = &function.body;
    // The body's own faults are reported with the body.
    let dtype = |port: &Port| Some(body.get(port.value.node)?.results.get(port.value.port as usize)?.dtype);
    let dtypes = |ports: &[Port]| ports.iter().map(dtype).collect::<Option<Vec<_>>>();
    let (takes, gives) = (dtypes(&body.interface().inputs)?, dtypes(&body.interface().outputs)?);
    let passed: Vec<_> = call.arguments.iter().map(|&value| graph.ty(value).dtype).collect();
    let taken: Vec<_> = node.results.iter().map(|ty| ty.dtype).collect();
    // The lengths of a generic function's lists are up to each call.
    let is_generic = takes.iter().chain(&gives).any(|&dtype| dtype == DType::Unknown);
    let message = if is_generic {
        return None;
    } else if !agree(&takes, &passed) {
        format!("`{name}` takes ({}), but is passed ({})", listed(&takes), listed(&passed))
    } else if call.returns && !agree(&gives, &taken) && !is_prefix_of_unknowns(call, &taken, &gives) {
        format!("`{name}` gives ({}), but its call has the results ({})", listed(&gives), listed(&taken))
    } else {
        return None;
    };
    Some(Diagnostic::new(34, message))
}

/// A function that is called as an op has no signature, so its call may have only the results that are used.
fn is_prefix_of_unknowns(call: &Call<'_>, taken: &[DType], gives: &[DType]) -> bool {
    call.mark == Mark::Op && taken.len() <= gives.len() && taken.iter().all(|&dtype| dtype == DType::Unknown)
}

fn agree(expected: &[DType], found: &[DType]) -> bool {
    expected.len() == found.len() && expected.iter().zip(found).all(|(a, &b)| *a == b || b == DType::Unknown)
}

fn listed(dtypes: &[DType]) -> String {
    dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(", ")
}
