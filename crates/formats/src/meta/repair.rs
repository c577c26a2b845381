//! Fits a MetaGraph to what passes left of its graph. One stale name stops TensorFlow from importing it.

use bytes::Bytes;
use regraft_ir::{Graph, Module};
use regraft_proto::collection_def::Kind;
use regraft_proto::control_flow_context_def::Ctxt;
use regraft_proto::tensor_info::Encoding;
use regraft_proto::{
    Any, AssetFileDef, CondContextDef, ControlFlowContextDef, Message, MetaGraphDef, QueueRunnerDef,
    SaverDef, TensorInfo, ValuesDef, VariableDef, WhileContextDef,
};
use rustc_hash::FxHashSet;

use super::find;
use crate::variables::{VARIABLE_COLLECTIONS, is_variable};

/// Leaves `meta` exactly as it is if all that it names is still there.
pub(crate) fn fit_to(module: &Module, meta: &mut MetaGraphDef) {
    let graph = &module.main;
    meta.saver_def.take_if(|saver| !saver.repair(graph));
    meta.asset_file_def.retain_mut(|asset| asset.repair(graph));
    meta.collection_def.retain(|key, collection| {
        collection.kind.as_mut().is_none_or(|kind| repair_collection(key, kind, graph))
    });
    meta.signature_def.retain(|key, signature| {
        let mut tensors = signature.inputs.values_mut().chain(signature.outputs.values_mut());
        let whole = tensors.all(|tensor| tensor.repair(graph));
        if !whole {
            tracing::warn!("the signature `{key}` is left out, since its tensors are no longer in the graph");
        }
        whole
    });
    if module.graphs().any(|(_, graph)| graph.is_rewritten()) {
        // Python's objects would go on calling the functions as they were.
        meta.object_graph_def = None;
        if let Some(list) = meta.meta_info_def.as_mut().and_then(|info| info.stripped_op_list.as_mut()) {
            let nodes = module.graphs().flat_map(|(_, graph)| graph.nodes());
            let used: FxHashSet<_> = nodes.map(|(_, node)| node.op.as_str()).collect();
            list.op.retain(|op| used.contains(op.name.as_str()));
        }
    }
}

/// False if the collection lost its last entry.
fn repair_collection(key: &str, kind: &mut Kind, graph: &Graph) -> bool {
    fn retain<T>(entries: &mut Vec<T>, keep: impl FnMut(&mut T) -> bool) -> bool {
        let was_empty = entries.is_empty();
        entries.retain_mut(keep);
        was_empty || !entries.is_empty()
    }
    match kind {
        Kind::NodeList(list) => retain(&mut list.value, |name| find(graph, name).is_some()),
        Kind::AnyList(list) => retain(&mut list.value, |Any { type_url, value }| {
            !type_url.ends_with("/tensorflow.AssetFileDef") || repair_encoded::<AssetFileDef>(value, graph)
        }),
        Kind::BytesList(list) => retain(&mut list.value, |entry| match key {
            "cond_context" => repair_encoded::<CondContextDef>(entry, graph),
            "while_context" => repair_encoded::<WhileContextDef>(entry, graph),
            "queue_runners" => repair_encoded::<QueueRunnerDef>(entry, graph),
            "savers" => repair_encoded::<SaverDef>(entry, graph),
            _ => !VARIABLE_COLLECTIONS.contains(&key) || repair_encoded::<VariableDef>(entry, graph),
        }),
        Kind::Int64List(_) | Kind::FloatList(_) => true,
    }
}

fn repair_encoded<M: Repair + Message + Default + Clone + PartialEq>(
    entry: &mut Bytes,
    graph: &Graph,
) -> bool {
    let Ok(original) = M::decode(entry.clone()) else { return true };
    let mut repaired = original.clone();
    let keep = repaired.repair(graph);
    if repaired != original {
        *entry = repaired.encode_to_vec().into();
    }
    keep
}

/// A message that names nodes.
trait Repair {
    /// Removes or replaces stale names. False if the message makes no sense without them.
    fn repair(&mut self, graph: &Graph) -> bool;
}

/// An empty name is one that was never set.
fn all_exist<'a>(graph: &Graph, names: impl IntoIterator<Item = &'a String>) -> bool {
    names.into_iter().all(|name| name.is_empty() || find(graph, name).is_some())
}

impl Repair for SaverDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        all_exist(graph, [&self.filename_tensor_name, &self.save_tensor_name, &self.restore_op_name])
    }
}

impl Repair for QueueRunnerDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        all_exist(graph, [&self.queue_name, &self.close_op_name, &self.cancel_op_name])
            && all_exist(graph, &self.enqueue_op_name)
    }
}

impl Repair for AssetFileDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        self.tensor_info.as_mut().is_none_or(|tensor| tensor.repair(graph))
    }
}

impl Repair for TensorInfo {
    fn repair(&mut self, graph: &Graph) -> bool {
        match &mut self.encoding {
            None => true,
            Some(Encoding::Name(name)) => all_exist(graph, [&*name]),
            Some(Encoding::CooSparse(sparse)) => all_exist(
                graph,
                [&sparse.values_tensor_name, &sparse.indices_tensor_name, &sparse.dense_shape_tensor_name],
            ),
            Some(Encoding::CompositeTensor(parts)) => {
                parts.components.iter_mut().all(|part| part.repair(graph))
            }
        }
    }
}

/// A variable that has lost its initializer or snapshot can still be saved and restored.
impl Repair for VariableDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        let variable = find(graph, &self.variable_name).filter(|&id| is_variable(&graph[id]));
        let Some(variable) = variable else { return false };
        self.is_resource = graph[variable].op == "VarHandleOp";
        if !all_exist(graph, [&self.initial_value_name]) {
            self.initial_value_name.clear();
        }
        if !all_exist(graph, [&self.initializer_name]) {
            self.initializer_name = graph[variable].name.to_string();
        }
        if !all_exist(graph, [&self.snapshot_name]) {
            let read = graph.users(variable.result(0)).filter(|&id| graph[id].op == "ReadVariableOp").min();
            let Some(snapshot) = (if self.is_resource { read } else { Some(variable) }) else { return false };
            self.snapshot_name = format!("{}:0", graph[snapshot].name);
        }
        true
    }
}

impl Repair for CondContextDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        repair_members(&mut self.values_def, &mut self.nested_contexts, graph);
        all_exist(graph, [&self.pred_name, &self.pivot_name])
    }
}

impl Repair for WhileContextDef {
    fn repair(&mut self, graph: &Graph) -> bool {
        repair_members(&mut self.values_def, &mut self.nested_contexts, graph);
        self.loop_enter_names.retain(|name| find(graph, name).is_some());
        self.loop_exit_names.retain(|name| find(graph, name).is_some());
        if !all_exist(graph, [&self.maximum_iterations_name]) {
            self.maximum_iterations_name.clear();
        }
        all_exist(graph, [&self.pivot_name, &self.pivot_for_pred_name, &self.pivot_for_body_name])
    }
}

fn repair_members(values: &mut Option<ValuesDef>, nested: &mut Vec<ControlFlowContextDef>, graph: &Graph) {
    if let Some(values) = values {
        values.values.retain(|name| find(graph, name).is_some());
        values.external_values.retain(|outside, inside| all_exist(graph, [outside, &*inside]));
    }
    nested.retain_mut(|context| match &mut context.ctxt {
        Some(Ctxt::CondCtxt(context)) => context.repair(graph),
        Some(Ctxt::WhileCtxt(context)) => context.repair(graph),
        None => true,
    });
}
