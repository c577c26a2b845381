//! The nodes that a loader feeds with the paths of a SavedModel's assets.

use std::collections::BTreeMap;

use regraft_ir::{Attr, Graph, Module, Node, NodeId, Result, Type};
use regraft_proto::collection_def::{AnyList, Kind};
use regraft_proto::tensor_info::Encoding;
use regraft_proto::{Any, AssetFileDef, CollectionDef, Message, MetaGraphDef};
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::find_value;
use crate::draft::Draft;

const COLLECTION: &str = "saved_model_assets";

/// Where an asset's node keeps the value that it had as a `Const`.
const UNFED_VALUE: &str = "_asset_unfed";

/// Each asset's tensor and file.
pub(crate) fn listed(meta: &MetaGraphDef) -> Vec<(String, String)> {
    let mut defs = meta.asset_file_def.clone();
    if let Some(Kind::AnyList(list)) = meta.collection_def.get(COLLECTION).and_then(|list| list.kind.as_ref())
    {
        defs.extend(list.value.iter().filter_map(|any| AssetFileDef::decode(any.value.clone()).ok()));
    }
    let named = defs.into_iter().filter_map(|def| match def.tensor_info?.encoding? {
        Encoding::Name(tensor) => Some((tensor, def.filename)),
        _ => None,
    });
    named.collect()
}

/// The nodes that stand for assets, with their files.
pub(super) fn nodes(meta: &MetaGraphDef, graph: &Graph) -> Vec<(NodeId, String)> {
    let found =
        listed(meta).into_iter().filter_map(|(tensor, file)| Some((find_value(graph, &tensor)?.node, file)));
    found.filter(|(id, _)| matches!(graph[*id].op.as_str(), "Const" | "Placeholder")).collect()
}

/// Makes a node what [`Node::asset`] knows.
pub(super) fn mark(draft: &mut Draft, id: NodeId, file: &str) {
    let node = draft.node_mut(id);
    if let Some(value) = node.attrs.remove("value") {
        node.attrs.insert(UNFED_VALUE, value);
    }
    node.op = "Placeholder".into();
    node.attrs.insert("shape", Shape::scalar());
    node.attrs.insert(Node::ASSET, Attr::from(file));
    node.results.fill(Type::new(DType::String, Shape::scalar()));
}

/// Makes assets' nodes what TensorFlow knows. `path` says what one gives when no loader feeds it, if not what it did.
pub(crate) fn unmark(graph: &Graph, draft: &mut Draft, path: impl Fn(&str) -> Option<Bytes>) {
    for (id, file) in graph.nodes().filter_map(|(id, node)| Some((id, node.asset()?))) {
        let string = |bytes| Tensor::from_strings(&[], vec![bytes]).expect("a scalar is one string");
        let node = draft.node_mut(id);
        let original = node.attrs.remove(UNFED_VALUE).and_then(|value| value.to::<Tensor>());
        let value = path(file).map(string).or(original).unwrap_or_else(|| string(file.to_owned().into()));
        node.attrs.retain(|name, _| name != "shape" && name != Node::ASSET);
        node.attrs.insert("value", value);
        node.op = "Const".into();
    }
}

/// For the forms that cannot hold assets: their nodes give the paths that the files have now.
pub(crate) fn leave_in_place(module: &Module, draft: &mut Draft) -> Result<()> {
    let mut paths = BTreeMap::new();
    let graph = &module.main;
    let used = graph.nodes().filter(|(id, _)| !graph.uses(*id).is_empty());
    for file in used.filter_map(|(_, node)| node.asset()).filter(|_| module.assets.model_folder.is_some()) {
        paths.insert(file, module.assets.path(file)?);
    }
    paths.values().for_each(|path| {
        tracing::warn!("the result reads the asset {}, which must stay there", path.display())
    });
    unmark(graph, draft, |file| Some(paths.get(file)?.as_os_str().as_encoded_bytes().to_vec().into()));
    Ok(())
}

/// Lists the assets where TensorFlow 1 does, which is the only place where its older loaders look.
pub(crate) fn list_in_collection(meta: &mut MetaGraphDef) {
    if meta.asset_file_def.is_empty() || meta.collection_def.contains_key(COLLECTION) {
        return;
    }
    let wrap = |def: AssetFileDef| Any {
        type_url: "type.googleapis.com/tensorflow.AssetFileDef".into(),
        value: def.encode_to_vec().into(),
    };
    let value = meta.asset_file_def.drain(..).map(wrap).collect();
    meta.collection_def
        .insert(COLLECTION.into(), CollectionDef { kind: Some(Kind::AnyList(AnyList { value })) });
}

/// Makes a loader feed no assets.
pub(crate) fn unlist(meta: &mut MetaGraphDef) {
    meta.asset_file_def.clear();
    meta.collection_def.remove(COLLECTION);
}
