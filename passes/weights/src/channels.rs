//! Which axes of a weight are its channels: those that the layer that uses it does not sum over.

use std::ops::Range;

use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

/// A weight is followed to no more than so many users.
const MAX_USERS: usize = 256;

/// The axes that tell a weight's channels apart. None of them leaves one channel.
pub(crate) type Axes = Range<usize>;

/// The channels that the users of the patch's root give it, each way once. For a weight that no known layer
/// takes, that is its last axis, unless it is a vector.
pub(crate) fn of_root(patch: &Patch<'_>, dims: &[usize]) -> Outcome<Vec<Axes>> {
    let mut found = Vec::new();
    // With each value go the weight's axes in the order that it has them.
    let mut pending = vec![(patch.graph(), patch.root().result(0), Vec::from_iter(0..dims.len()))];
    let mut budget = MAX_USERS;
    while let Some((graph, value, order)) = pending.pop() {
        for edge in graph.uses(value.node).iter().take(budget) {
            budget -= 1;
            let (Edge::Operand(position), true) = (edge.edge, graph.used_value(edge) == Some(value)) else {
                continue;
            };
            let (user, position) = (&graph[edge.user], position as usize);
            match (user.op.as_str(), position) {
                ("Identity" | "StopGradient" | "Snapshot" | "Cast" | "Enter" | "Switch", 0) => {
                    let results = (0..user.results.len()).map(|port| edge.user.result(port));
                    pending.extend(results.map(|result| (graph, result, order.clone())));
                }
                ("Transpose", 0) => {
                    let order = transposed(graph, user, &order);
                    pending.extend(order.map(|order| (graph, edge.user.result(0), order)));
                }
                _ => {
                    let arguments = arguments(patch.module(), user, position);
                    pending.extend(arguments.map(|(body, argument)| (body, argument, order.clone())));
                    let axes = of_layer(graph, user, position, dims.len()).and_then(|axes| order.get(axes));
                    found.extend(axes.and_then(|axes| Some(*axes.iter().min()?..axes.iter().max()? + 1)));
                }
            }
        }
    }
    if found.is_empty() {
        (dims.iter().filter(|&&size| size > 1).count() > 1)
            .or_skip("it is a vector, such as a bias or a variance, which is small and sensitive")?;
        found.push(dims.len() - 1..dims.len());
    }
    found.sort_by_key(|axes| (axes.start, axes.end));
    found.dedup();
    Ok(found)
}

fn of_layer(graph: &Graph, layer: &Node, position: usize, rank: usize) -> Option<Axes> {
    let from_end = |distance: usize| rank.checked_sub(distance).map(|axis| axis..axis + 1);
    let is_set =
        |names: [&str; 2]| names.iter().any(|name| ops::attr(layer, name) == Some(&Attr::Bool(true)));
    let is_product = layer.op.trim_start_matches("_Fused") == "MatMul" || layer.op.starts_with("BatchMatMul");
    match (layer.op.as_str(), position) {
        (_, 0) if is_product => from_end(if is_set(["transpose_a", "adj_x"]) { 1 } else { 2 }),
        (_, 1) if is_product => from_end(if is_set(["transpose_b", "adj_y"]) { 2 } else { 1 }),
        ("Conv" | "Conv2D" | "Conv3D" | "_FusedConv2D", 1)
        | ("FusedPadConv2D", 2)
        | ("FusedResizeAndPadConv2D", 3) => from_end(1),
        ("DepthwiseConv2dNative", 1) => Some(rank.checked_sub(2)?..rank),
        // A transposed convolution gives the channels that its filter calls inputs.
        (op, 1) if op.contains("Conv") && op.contains("BackpropInput") => from_end(2),
        ("GatherV2", 0) => {
            let axis = *graph.constant(*layer.operands.get(2)?)?.to_i64s().ok()?.first()?;
            let axis = axis.checked_rem_euclid(rank as i64)? as usize;
            Some(axis..axis + 1)
        }
        (op, 0) if op.starts_with("Gather") || op.starts_with("SparseSegment") => Some(0..1),
        ("SparseTensorDenseMatMul", 3) => from_end(if is_set(["adjoint_b"; 2]) { 2 } else { 1 }),
        ("Einsum", _) => of_einsum(ops::attr(layer, "equation")?.to()?, position, rank),
        _ => None,
    }
}

/// The last axis that reaches the result.
fn of_einsum(equation: &str, position: usize, rank: usize) -> Option<Axes> {
    let (operands, result) = equation.split_once("->")?;
    let labels = operands.split(',').nth(position)?.trim();
    let distance =
        labels.chars().rev().take_while(|&label| label != '.').position(|label| result.contains(label))?;
    rank.checked_sub(distance + 1).map(|axis| axis..axis + 1)
}

fn transposed(graph: &Graph, transpose: &Node, order: &[usize]) -> Option<Vec<usize>> {
    let permutation = graph.constant(*transpose.operands.get(1)?).filter(|list| list.len() == order.len())?;
    permutation
        .to_i64s()
        .ok()?
        .into_iter()
        .map(|axis| order.get(usize::try_from(axis).ok()?).copied())
        .collect()
}

/// What an operand of a call, a conditional or a loop is called in its functions.
fn arguments<'a>(
    module: &'a Module,
    node: &'a Node,
    position: usize,
) -> impl Iterator<Item = (&'a Graph, Value)> {
    let selectors = usize::from(matches!(node.op.trim_start_matches("Stateless"), "If" | "Case"));
    let named = node.attrs.iter().flat_map(|(_, attr)| match attr {
        Attr::List(items) => items.as_slice(),
        attr => std::slice::from_ref(attr),
    });
    let names = named.filter_map(Attr::to::<&FunctionRef>).map(|function| &function.name).chain([&node.op]);
    names.filter_map(move |name| {
        let body = &module.functions.get(name)?.body;
        Some((body, body.interface().inputs.get(position.checked_sub(selectors)?)?.value))
    })
}
