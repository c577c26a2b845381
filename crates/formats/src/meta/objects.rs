//! The Python objects of a TensorFlow 2 SavedModel.
//!
//! `tf.saved_model.load` never runs the main graph of such a model. It calls the library's functions by name, makes
//! the variables from the checkpoint, and takes captured constants from the main graph. So those functions and
//! constants are kept alive through passes, and the objects are written back only if they still say the same as the
//! main graph.

use std::collections::BTreeSet;

use regraft_ir::{Attrs, FunctionRef, Graph, Module, Name, Node, Port};
use regraft_proto::saved_object::Kind;
use regraft_proto::{MetaGraphDef, SavedObjectGraph};

use super::{assets, find};
use crate::draft::Draft;
use crate::variables::is_variable;

/// The attribute by which a kept node of the main graph refers to Python's functions, so that they count as used.
const FUNCTIONS: &str = "_python_functions";

/// Checksums of what the objects take for granted.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Basis {
    #[prost(fixed32, tag = "1")]
    variables: u32,
    #[prost(fixed32, tag = "2")]
    functions: u32,
    #[prost(fixed32, tag = "3")]
    signatures: u32,
}

/// Makes passes keep the functions, constants and assets that the objects use.
pub(super) fn keep_alive(
    meta: &MetaGraphDef,
    objects: &SavedObjectGraph,
    module: &Module,
    draft: &mut Draft,
) {
    let graph = &module.main;
    draft.interface.kept.extend(constants(objects).filter_map(|name| graph.find(name)));
    draft.interface.kept.extend(assets::nodes(meta, graph).into_iter().map(|(id, _)| id));
    // A function that nothing calls may be a registered gradient, or another's version for a GPU.
    let nodes = module.graphs().flat_map(|(_, graph)| graph.nodes());
    let called: BTreeSet<&Name> = nodes.flat_map(|(_, node)| module.callees(node)).collect();
    let forward: BTreeSet<&str> = captured_tensors(objects).map(|(function, _)| function).collect();
    let used = module.functions.keys().filter(|name| {
        objects.concrete_functions.contains_key(name.as_str())
            || forward.contains(name.as_str())
            || !called.contains(name)
    });
    let used: Vec<_> = used.map(|name| FunctionRef { name: name.clone(), attrs: Attrs::new() }).collect();
    let anchor = draft.add(Node::new("NoOp", []).named("python_objects").with_attr(FUNCTIONS, used));
    draft.interface.kept.push(anchor);
}

/// Makes passes keep the tensors within functions that custom gradients capture.
pub(super) fn keep_captured_tensors(objects: &SavedObjectGraph, module: &mut Module) {
    for (function, tensor) in captured_tensors(objects) {
        let Some(body) = module.functions.get_mut(function).map(|function| &mut function.body) else {
            continue;
        };
        let mut interface = body.interface().clone();
        interface.kept.extend(find(body, tensor));
        body.set_interface(interface);
    }
}

impl Basis {
    pub(super) fn of(objects: &SavedObjectGraph, module: &Module) -> Basis {
        let graph = &module.main;
        let variables = graph.nodes().filter(|(_, node)| is_variable(node)).map(|(_, node)| {
            let attr = |name| node.attrs.get(name).map(regraft_ir::text::print_attr).unwrap_or_default();
            format!("{} {} {} {}", node.name, node.op, attr("dtype"), attr("shape"))
        });
        let functions = objects.concrete_functions.keys().map(|name| {
            let Some(body) = module.functions.get(name.as_str()).map(|function| &function.body) else {
                return String::new();
            };
            let types = |ports: &[Port]| {
                ports.iter().map(|port| body.ty(port.value).dtype.number()).collect::<Vec<_>>()
            };
            format!("{name} {:?} {:?}", types(&body.interface().inputs), types(&body.interface().outputs))
        });
        let captured: Vec<_> =
            constants(objects).filter_map(|name| constant(graph, graph.find(name)?)).collect();
        let inputs = graph.interface().inputs.iter().map(|port| graph.value_name(port.value));
        let calls = graph.interface().outputs.iter().map(|port| {
            let call = &graph[port.value.node];
            let operands = call.operands.iter().map(|&value| match constant(graph, value.node) {
                Some(tensor) if captured.contains(&tensor) => String::new(),
                _ => graph.value_name(value),
            });
            let (callees, operands) = (module.callees(call), operands.collect::<Vec<_>>());
            format!("{} {callees:?} {operands:?}", graph.value_name(port.value))
        });
        Basis {
            variables: checksum(variables),
            functions: checksum(functions),
            signatures: checksum(inputs.chain(calls)),
        }
    }
}

fn checksum(lines: impl Iterator<Item = String>) -> u32 {
    let sorted: BTreeSet<_> = lines.collect();
    sorted
        .iter()
        .fold(0, |sum, line| crc32c::crc32c_append(crc32c::crc32c_append(sum, line.as_bytes()), b"\n"))
}

/// The tensor of a `Const`, or of a copy of one, which is what is left of one of two equal constants.
fn constant(graph: &Graph, mut id: regraft_ir::NodeId) -> Option<&regraft_tensor::Tensor> {
    while let ("Identity", [source]) = (graph[id].op.as_str(), &graph[id].operands[..]) {
        id = source.node;
    }
    graph[id].literal()
}

fn constants(objects: &SavedObjectGraph) -> impl Iterator<Item = &str> {
    objects.nodes.iter().filter_map(|object| match &object.kind {
        Some(Kind::Constant(constant)) => Some(constant.operation.as_str()),
        _ => None,
    })
}

/// Each one's function and name.
fn captured_tensors(objects: &SavedObjectGraph) -> impl Iterator<Item = (&str, &str)> {
    objects.nodes.iter().filter_map(|object| match &object.kind {
        Some(Kind::CapturedTensor(tensor)) => Some((tensor.concrete_function.as_str(), tensor.name.as_str())),
        _ => None,
    })
}
