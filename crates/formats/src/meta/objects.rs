//! The Python objects of a TensorFlow 2 SavedModel.
//!
//! `tf.saved_model.load` never runs the main graph of such a model. It calls the library's functions by name, makes
//! the variables from the checkpoint, and takes captured constants from the main graph. So those functions and
//! constants are kept alive through passes, and the objects are written back only if they still say the same as the
//! main graph.

use std::collections::BTreeSet;

use regraft_ir::{Attrs, FunctionRef, Graph, Module, Name, Node, NodeId, Port, Target};
use regraft_proto::saved_object::Kind;
use regraft_proto::{MetaGraphDef, SavedObjectGraph};
use regraft_tensor::Tensor;

use super::{Selection, assets, find};
use crate::draft::Draft;
use crate::variables::is_variable;
use crate::variables::saver::has_object_checkpoint;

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
    inputs: u32,
    /// For each output, the call that gives it.
    #[prost(fixed32, repeated, tag = "4")]
    calls: Vec<u32>,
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
    if draft.interface.outputs.is_empty() {
        // Without signatures, the objects are all that the model is for.
        draft.interface.targets.push(Target { key: "python_objects".into(), node: anchor });
    }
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
            inputs: checksum(inputs),
            calls: calls.map(|call| crc32c::crc32c(call.as_bytes())).collect(),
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
fn constant(graph: &Graph, mut id: NodeId) -> Option<&Tensor> {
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

/// Whether [`keep_alive`] added this node.
pub(super) fn is_anchor(node: &Node) -> bool {
    node.attrs.get(FUNCTIONS).is_some()
}

/// Takes out the node that [`keep_alive`] added, and returns whether it was still kept.
pub(crate) fn release(graph: &Graph, draft: &mut Draft) -> bool {
    let anchor = graph.nodes().find(|(_, node)| is_anchor(node));
    anchor.inspect(|(id, _)| draft.remove(*id)).is_some_and(|(id, _)| graph.is_pinned(id))
}

/// Fits the objects to the module, or drops them and says why. Returns whether it dropped any.
pub(crate) fn settle(
    module: &Module,
    selection: &Selection,
    draft: &mut Draft,
    meta: &mut MetaGraphDef,
) -> bool {
    let is_kept = release(&module.main, draft);
    let Some(objects) = &mut meta.object_graph_def else { return false };
    if let Some(cause) = obstacle(objects, module, selection, is_kept) {
        tracing::warn!(
            "Python's objects are left out, since {cause}: `tf.saved_model.load` gives `.signatures`, \
             but not the model's own methods and attributes"
        );
        meta.object_graph_def = None;
        return true;
    }
    let graph = &module.main;
    for id in constants(objects).filter_map(|name| graph.find(name)).filter(|&id| graph[id].op != "Const") {
        let restored =
            constant(graph, id).map(|value| Node::constant(value.clone()).named(graph[id].name.clone()));
        restored.into_iter().for_each(|node| *draft.node_mut(id) = node);
    }
    for object in &mut objects.nodes {
        let Some(Kind::UserObject(user)) = &mut object.kind else { continue };
        if user.identifier == "signature_map" {
            object.children.retain(|child| meta.signature_def.contains_key(&child.local_name));
        }
        if !selection.is_copy {
            // Keras would build its layers anew from this, as they were.
            user.metadata.clear();
        }
    }
    false
}

/// Why Python's callers would not get what the signatures' callers do.
fn obstacle(
    objects: &SavedObjectGraph,
    module: &Module,
    selection: &Selection,
    is_kept: bool,
) -> Option<&'static str> {
    let Some(then) = &selection.objects else {
        return Some("the model was not taken whole from a SavedModel");
    };
    let (graph, now) = (&module.main, Basis::of(objects, module));
    let is_same_call = |(position, port): (usize, &Port)| {
        now.calls[position] == then.calls[position] || constant(graph, port.value.node).is_some()
    };
    let has_tensor = |(function, tensor): (&str, &str)| {
        module.functions.get(function).is_some_and(|function| find(&function.body, tensor).is_some())
    };
    if now.variables != then.variables || !has_object_checkpoint(module) {
        Some("the variables are not those of its checkpoint any more")
    } else if !is_kept || now.functions != then.functions || !captured_tensors(objects).all(has_tensor) {
        Some("its functions have been removed or take other arguments")
    } else if constants(objects).any(|name| graph.find(name).and_then(|id| constant(graph, id)).is_none()) {
        Some("the constants that they capture have been rewritten")
    } else if now.inputs != then.inputs
        || now.calls.len() != then.calls.len()
        || !graph.interface().outputs.iter().enumerate().all(is_same_call)
    {
        Some("the signatures are no longer plain calls of their functions")
    } else {
        None
    }
}
