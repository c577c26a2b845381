//! Cuts a serialized pipeline's ties to the process that wrote it.

use regraft_ir::{Attr, Diagnostic, Graph, Module, Node, NodeId, Result, Target, Value};
use regraft_ops::datasets::{makes_dataset, operands_named, return_node};
use regraft_tensor::DType;
use rustc_hash::FxHashMap;

use super::outline::Outline;
use crate::code;

/// The operands by which a step names an object of that process, and the op that makes TensorFlow create a new one.
const RESOURCES: [(&str, &str); 2] =
    [("seed_generator", "DummySeedGenerator"), ("cache", "DummyMemoryCache")];

pub(super) fn detach(module: &mut Module) -> Result<()> {
    let mut interface = module.main.interface().clone();
    interface.outputs.clear();
    interface.targets = Vec::from_iter(
        return_node(&module.main).map(|node| Target { key: module.main[node].name.clone(), node }),
    );
    module.main.set_interface(interface);
    for (_, graph) in module.graphs_mut() {
        *graph = detached(graph)?;
    }
    refuse_callbacks(module)
}

/// TensorFlow writes a dataset once for each use. Steps that name one object were one step, and become one again:
/// the two sides of `zip(shuffled, shuffled)` then differ, as they did.
fn detached(graph: &Graph) -> Result<Graph> {
    let (mut firsts, mut merged, mut dummies) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    for id in graph.topological_order()?.into_iter().filter(|&id| makes_dataset(&graph[id])) {
        for (name, dummy) in RESOURCES {
            let Some(source) = operands_named(&graph[id], name).next().map(|at| graph[id].operands[at].node)
            else {
                continue;
            };
            if let ("Const", Some(Attr::Opaque(handle))) =
                (graph[source].op.as_str(), graph[source].attrs.get("value"))
            {
                dummies.insert(source, dummy);
                merged.insert(id, *firsts.entry((&graph[id].op, handle)).or_insert(id));
            }
        }
    }
    let position: FxHashMap<_, _> = graph.nodes().map(|(id, _)| id).zip((0..).map(NodeId::new)).collect();
    let new_id = |id: NodeId| position[merged.get(&id).unwrap_or(&id)];
    let new_value = |value: &mut Value| value.node = new_id(value.node);
    let copy = |(id, node): (NodeId, &Node)| {
        let mut node = node.clone();
        if let Some(&dummy) = dummies.get(&id) {
            (node.op, node.attrs) = (dummy.into(), Default::default());
            node.results.iter_mut().for_each(|ty| ty.dtype = DType::Resource);
        }
        node.operands.iter_mut().for_each(new_value);
        node.controls.iter_mut().for_each(|id| *id = new_id(*id));
        node
    };
    let mut interface = graph.interface().clone();
    interface.inputs.iter_mut().chain(&mut interface.outputs).for_each(|port| new_value(&mut port.value));
    let targets = interface.targets.iter_mut().map(|target| &mut target.node);
    targets.chain(&mut interface.initializers).chain(&mut interface.kept).for_each(|id| *id = new_id(*id));
    super::rebuilt(graph, graph.nodes().map(copy).collect(), interface)
}

fn refuse_callbacks(module: &Module) -> Result<()> {
    let outline = Outline::of(module);
    let is_callback = |node: &Node| matches!(node.op.as_str(), "PyFunc" | "PyFuncStateless" | "EagerPyFunc");
    let Some((function, _, node)) = outline.nodes(module).find(|(_, _, node)| is_callback(node)) else {
        return Ok(());
    };
    let from_generator = outline.nodes(module).any(|(_, _, node)| node.op == "GeneratorDataset");
    let (maker, instead) = match node.op.as_str() {
        _ if from_generator => ("Dataset.from_generator", "read the data from files"),
        "EagerPyFunc" => ("tf.py_function", "write the function with TensorFlow's ops"),
        _ => ("tf.numpy_function", "write the function with TensorFlow's ops"),
    };
    let token = node.attrs.get("token").and_then(Attr::to::<&str>).unwrap_or_default();
    let error = Diagnostic::new(
        code::CALLBACK,
        format!("the pipeline calls back into Python, through `{maker}`"),
    )
    .at_node(node.name.clone())
    .note(format!(
        "its `{}` holds only the token `{token}`; in another process that fails, or calls another function",
        node.op
    ))
    .help(format!("{instead}, or save the elements instead of the steps with `regraft.data.save_datasets`"));
    Err(function.into_iter().cloned().fold(error, Diagnostic::in_function))
}
