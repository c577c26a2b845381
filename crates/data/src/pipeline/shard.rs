//! Splits a pipeline between workers, before the steps that cost the most.

use regraft_ir::{Graph, Module, Node, Result, Value};
use regraft_ops::datasets::{element_types, operands_named, return_node, stem};
use regraft_tensor::{DType, Shape, Tensor};

use super::builder::Builder;
use crate::code::bad_step;

/// How many of its input's elements go into each of a step's, if nothing else decides that one.
fn inputs_per_element(module: &Module, node: &Node) -> Option<i64> {
    let functions_only_compute = || {
        let bodies = module.callees(node).into_iter().map(|name| &module.functions[name].body);
        let nodes = bodies.flat_map(Graph::nodes).filter(|(_, node)| node.op != Node::ARGUMENT);
        let mut all = nodes.map(|(_, node)| regraft_ops::effects(module, node));
        all.all(|effects| !effects.writes && !effects.random)
    };
    match stem(&node.op) {
        "Prefetch" | "Options" => Some(1),
        "Map" | "ParallelMap" => functions_only_compute().then_some(1),
        "Batch" | "ParallelBatch" | "PaddedBatch" => {
            let size = module.main.constant(node.operands[operands_named(node, "batch_size").next()?])?;
            size.to_i64s().ok()?.first().copied().filter(|&size| size > 0)
        }
        _ => None,
    }
}

/// The same elements as `Dataset.shard` after the last step would give.
pub(super) fn shard(module: &Module, count: u32, index: u32) -> Result<Module> {
    if index >= count {
        return Err(bad_step(format!("there is no shard {index} among {count}")).help("shards count from 0"));
    }
    let graph = &module.main;
    let types_of = |dataset: Value| {
        element_types(&graph[dataset.node])
            .map(|all| Vec::from_iter(all.into_iter().map(|ty| (ty.dtype, ty.shape))))
    };
    let (mut user, mut run) = (return_node(graph).expect("a pipeline has been checked for it"), 1i64);
    let mut earliest = None;
    while let Some(&dataset) = graph[user].operands.first() {
        let (step, types) = (&graph[dataset.node], types_of(dataset));
        // A run of elements is kept together by stacking it.
        let stacks = |(dtype, shape): &(DType, Shape)| !dtype.is_handle() && shape.to_known().is_some();
        if let Some(types) = types.filter(|types| run == 1 || types.iter().all(stacks)) {
            earliest = Some((user, run, types));
        }
        let each = if step.op == "Identity" { Some(1) } else { inputs_per_element(module, step) };
        match each.and_then(|each| run.checked_mul(each)).filter(|_| graph.users(dataset).count() == 1) {
            Some(longer) => (user, run) = (dataset.node, longer),
            None => break,
        }
    }
    let (user, run, types) = earliest.ok_or_else(|| bad_step("the last step does not state its types"))?;

    let (mut builder, input) = (Builder::after(graph, "shard/"), graph[user].operands[0]);
    let [count, index] = builder.integers([count.into(), index.into()]);
    let chosen = if run == 1 {
        builder.step("ShardDataset", &[input, count, index], Vec::new(), &types)?
    } else {
        let stacked = |(dtype, shape): &(DType, Shape)| {
            (*dtype, Shape::new([None].into_iter().chain(shape.dims().unwrap_or_default().iter().cloned())))
        };
        let stacked = Vec::from_iter(types.iter().map(stacked));
        let ([size], drops) = (builder.integers([run]), builder.constant(Tensor::scalar(false)));
        let runs = builder.step("BatchDatasetV2", &[input, size, drops], Vec::new(), &stacked)?;
        let runs = builder.step("ShardDataset", &[runs, count, index], Vec::new(), &stacked)?;
        builder.step("UnbatchDataset", &[runs], Vec::new(), &types)?
    };
    let mut nodes = builder.into_nodes();
    nodes[user.index()].operands[0] = chosen;
    Ok(module.with_main(super::with_nodes(graph, nodes)?))
}
