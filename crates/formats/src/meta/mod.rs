//! MetaGraph: a GraphDef with its saver, collections and signatures, all of which refer to nodes by name.

mod repair;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Graph, Module, NodeId, Port, Result, Value};
use regraft_proto::collection_def::{Kind, NodeList};
use regraft_proto::tensor_info::Encoding;
use regraft_proto::wire::{self, Rope};
use regraft_proto::{MetaGraphDef, TensorInfo};

use crate::{code, graph};

/// Where a module carries the MetaGraphDef without its graph.
const CARRIED: &str = "meta_graph_def";

/// The number of `MetaGraphDef.graph_def`.
const GRAPH_FIELD: u32 = 2;

const TABLE_INITIALIZERS: &str = "table_initializer";

/// The collections of nodes that a loader runs after it has restored the variables.
const INIT_COLLECTIONS: [&str; 3] = [TABLE_INITIALIZERS, "legacy_init_op", "saved_model_main_op"];

pub(crate) fn import(binary: &Bytes) -> Result<Module> {
    let (meta, graphs) = wire::split::<MetaGraphDef>(binary, GRAPH_FIELD).map_err(graph::damaged)?;
    let mut module = match &graphs[..] {
        [] => {
            let message = "the file holds no graph: it is cut short, or is not a TensorFlow model";
            return Err(Diagnostic::new(code::DAMAGED, message).help("copy or download it again"));
        }
        [graph] => graph::import(graph)?,
        // Protobuf merges the repeats of a field.
        parts => graph::import(&parts.concat().into())?,
    };
    state_interface(&meta, &mut module.main);
    module.carried.extend(graph::carry(&meta).map(|bytes| (CARRIED.into(), bytes)));
    Ok(module)
}

fn state_interface(meta: &MetaGraphDef, graph: &mut Graph) {
    let mut interface = graph.interface().clone();
    let listed = listed_initializers(meta, graph);
    if !listed.is_empty() {
        interface.initializers = listed;
    }
    if let Some(saver) = &meta.saver_def {
        let names = [&saver.filename_tensor_name, &saver.save_tensor_name, &saver.restore_op_name];
        interface.kept = names.into_iter().filter_map(|name| find(graph, name)).collect();
    }
    let only = meta.signature_def.values().next().filter(|_| meta.signature_def.len() == 1);
    if let Some(signature) = meta.signature_def.get("serving_default").or(only)
        && let Some(inputs) = ports(signature.inputs.values(), graph)
        && let Some(outputs) = ports(signature.outputs.values(), graph)
    {
        (interface.inputs, interface.outputs) = (inputs, outputs);
    }
    graph.set_interface(interface);
}

/// `None` unless each is one dense tensor of the graph.
fn ports<'a>(infos: impl Iterator<Item = &'a TensorInfo>, graph: &Graph) -> Option<Vec<Port>> {
    let mut ports = Vec::<Port>::new();
    for info in infos {
        let Some(Encoding::Name(name)) = &info.encoding else { return None };
        let value = find_value(graph, name)?;
        if ports.iter().all(|port| port.value != value) {
            ports.push(Port { key: graph.value_name(value).into(), value });
        }
    }
    Some(ports)
}

fn listed_initializers(meta: &MetaGraphDef, graph: &Graph) -> Vec<NodeId> {
    let lists = INIT_COLLECTIONS.iter().filter_map(|key| match &meta.collection_def.get(*key)?.kind {
        Some(Kind::NodeList(list)) => Some(&list.value),
        _ => None,
    });
    let mut seen = rustc_hash::FxHashSet::default();
    lists.flatten().filter_map(|name| find(graph, name)).filter(|&id| seen.insert(id)).collect()
}

/// The MetaGraph that a module was read from, without its graph; an empty one if it came from elsewhere.
pub(crate) fn carried(module: &Module) -> Result<MetaGraphDef> {
    graph::uncarry(module.carried.get(CARRIED))
}

pub(crate) fn export(module: &Module) -> Result<Rope> {
    let mut meta = carried(module)?;
    repair::fit_to(module, &mut meta);
    list_initializers(&mut meta, &module.main);

    // Without nodes, only the meta info tells a reader that this is not a GraphDef.
    let meta_info_def = meta.meta_info_def.take().or_else(|| module.main.is_empty().then(Default::default));
    let mut rope = Rope::default();
    rope.push_fields(&MetaGraphDef { meta_info_def, ..MetaGraphDef::default() });
    rope.push_rope(GRAPH_FIELD, graph::export(module, &[])?);
    rope.push_fields(&meta);
    Ok(rope)
}

/// Makes `tf.tables_initializer()` run the initializers that no collection leads to.
fn list_initializers(meta: &mut MetaGraphDef, graph: &Graph) {
    let covered = graph.needed_by(listed_initializers(meta, graph));
    for &id in graph.interface().initializers.iter().filter(|id| !covered[id.index()]) {
        let collection = meta.collection_def.entry(TABLE_INITIALIZERS.into()).or_default();
        if let Kind::NodeList(list) = collection.kind.get_or_insert(Kind::NodeList(NodeList::default())) {
            list.value.push(graph[id].name.to_string());
        }
    }
}

/// The node that an op's name or a tensor's name refers to.
pub(crate) fn find(graph: &Graph, name: &str) -> Option<NodeId> {
    let unknown_op = |id: &NodeId| regraft_ops::signature(&graph[*id].op).is_none();
    (graph.find(name).or_else(|| find_value(graph, name).map(|value| value.node)))
        // An unknown op may have more results than the graph uses.
        .or_else(|| graph.find(graph::split_input(name).0).filter(unknown_op))
}

/// Unlike [`Graph::resolve`], this spends no time on suggestions when there is no such tensor.
fn find_value(graph: &Graph, name: &str) -> Option<Value> {
    let (name, port) = graph::split_input(name);
    let (id, port) = (graph.find(name)?, port?);
    (port < graph[id].results.len()).then(|| id.result(port))
}
