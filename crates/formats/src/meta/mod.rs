//! MetaGraph: a GraphDef with its saver, collections and signatures, all of which refer to nodes by name.

pub(crate) mod assets;
pub(crate) mod objects;
mod repair;
mod restate;
mod selection;
pub(crate) mod signatures;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Graph, Module, NodeId, Result, Value};
use regraft_proto::MetaGraphDef;
use regraft_proto::collection_def::{Kind, NodeList};
use regraft_proto::wire::{self, Rope};

use self::objects::Basis;
pub(crate) use self::repair::fit_to;
pub(crate) use self::restate::restate;
pub(crate) use self::selection::Selection;
use crate::draft::Draft;
use crate::{Extent, ReadOptions, code, graph};

/// Where a module carries the MetaGraphDef without its graph.
pub(crate) const CARRIED: &str = "meta_graph_def";

/// The number of `MetaGraphDef.graph_def`.
const GRAPH_FIELD: u32 = 2;

const TABLE_INITIALIZERS: &str = "table_initializer";

pub(crate) const MAIN_OP: &str = "saved_model_main_op";
pub(crate) const LEGACY_INIT_OP: &str = "legacy_init_op";

/// The collections of nodes that a loader runs after it has restored the variables.
const INIT_COLLECTIONS: [&str; 3] = [TABLE_INITIALIZERS, LEGACY_INIT_OP, MAIN_OP];

pub(crate) fn import(binary: &Bytes, options: &ReadOptions, mut selection: Selection) -> Result<Module> {
    let (mut meta, graphs) = wire::split::<MetaGraphDef>(binary, GRAPH_FIELD).map_err(graph::damaged)?;
    let mut module = match &graphs[..] {
        [] => {
            let message = "the file holds no graph: it is cut short, or is not a TensorFlow model";
            return Err(Diagnostic::new(code::DAMAGED, message).help("copy or download it again"));
        }
        [graph] => graph::import(graph)?,
        // Protobuf merges the repeats of a field.
        parts => graph::import(&parts.concat().into())?,
    };
    state_upkeep(&meta, &mut module.main, selection.is_saved_model);
    signatures::select(&mut meta, &mut module.main, options, &mut selection)?;
    if selection.is_saved_model {
        let objects = meta.object_graph_def.as_ref().filter(|_| options.extent > Extent::Signature);
        let assets = assets::nodes(&meta, &module.main);
        if objects.is_some() || !assets.is_empty() {
            let mut draft = Draft::of(&module.main)?;
            assets.iter().for_each(|(id, file)| assets::mark(&mut draft, *id, file));
            objects.inspect(|objects| objects::keep_alive(&meta, objects, &module, &mut draft));
            module.main = draft.finish()?;
        }
        if let Some(objects) = objects {
            objects::keep_captured_tensors(objects, &mut module);
            selection.objects = Some(Basis::of(objects, &module));
        }
    }
    selection.attach_to(&mut module);
    module.carried.extend(graph::carry(&meta).map(|bytes| (CARRIED.into(), bytes)));
    Ok(module)
}

/// Puts the nodes that a loader runs into the interface.
fn state_upkeep(meta: &MetaGraphDef, graph: &mut Graph, is_saved_model: bool) {
    let mut interface = graph.interface().clone();
    let init_op = init_op(meta).filter(|_| is_saved_model).and_then(|name| find(graph, name));
    let listed = init_op.map_or_else(|| listed_initializers(meta, graph), |id| vec![id]);
    if !listed.is_empty() {
        interface.initializers = listed;
    }
    if let Some(saver) = &meta.saver_def {
        let names = [&saver.filename_tensor_name, &saver.save_tensor_name, &saver.restore_op_name];
        interface.kept = names.into_iter().filter_map(|name| find(graph, name)).collect();
    }
    interface.kept.extend(op_of_signature(meta, signatures::TRAIN_OP).and_then(|name| find(graph, name)));
    graph.set_interface(interface);
}

/// The one node that a SavedModel's loader runs after it has restored the variables.
pub(crate) fn init_op(meta: &MetaGraphDef) -> Option<&str> {
    let listed = |key| match &meta.collection_def.get(key)?.kind {
        Some(Kind::NodeList(list)) => list.value.first().map(String::as_str),
        _ => None,
    };
    op_of_signature(meta, signatures::INIT_OP).or_else(|| listed(MAIN_OP)).or_else(|| listed(LEGACY_INIT_OP))
}

fn op_of_signature<'a>(meta: &'a MetaGraphDef, key: &str) -> Option<&'a str> {
    Some(signatures::parts(&meta.signature_def.get(key)?.outputs).first()?.tensor)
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
    fit_to(module, &mut meta);
    list_initializers(&mut meta, &module.main);
    encode(module, meta)
}

pub(crate) fn encode(module: &Module, mut meta: MetaGraphDef) -> Result<Rope> {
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
pub(crate) fn find_value(graph: &Graph, name: &str) -> Option<Value> {
    let (name, port) = graph::split_input(name);
    let (id, port) = (graph.find(name)?, port?);
    (port < graph[id].results.len()).then(|| id.result(port))
}
