//! The nodes that a loader feeds with the paths of a SavedModel's assets.

use regraft_ir::{Attr, Node, NodeId, Type};
use regraft_proto::collection_def::Kind;
use regraft_proto::tensor_info::Encoding;
use regraft_proto::{AssetFileDef, Message, MetaGraphDef};
use regraft_tensor::{DType, Shape};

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
pub(super) fn nodes(meta: &MetaGraphDef, graph: &regraft_ir::Graph) -> Vec<(NodeId, String)> {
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
