//! A module's interface, back to signatures.

use regraft_ir::{Attr, Graph, Node, Port, Type, Value};
use regraft_proto::tensor_info::Encoding;
use regraft_proto::{MetaGraphDef, SignatureDef, TensorInfo};
use regraft_tensor::{DType, Shape, Tensor};
use rustc_hash::FxHashSet;

use super::objects::is_anchor;
use super::signatures::{self, DEFAULT, INIT_OP, Side, TRAIN_OP, parts, parts_of, port_key};
use super::{Selection, find_value};
use crate::draft::Draft;
use crate::graph;

const PREDICT: &str = "tensorflow/serving/predict";

/// Makes the signatures say what the interface says. Those that it does not cover go, as passes have not kept them.
pub(crate) fn restate(graph: &Graph, selection: &Selection, draft: &mut Draft, meta: &mut MetaGraphDef) {
    let interface = graph.interface();
    let covered = match &selection.signatures[..] {
        [] => signatures::default_key(meta).into_iter().cloned().collect(),
        keys => keys.to_vec(),
    };
    let mut matcher = Matcher { graph, count: covered.len(), claimed: FxHashSet::default() };
    let mut dropped = Vec::new();
    meta.signature_def.retain(|key, def| {
        let keep = [INIT_OP, TRAIN_OP].contains(&key.as_str())
            || covered.contains(key) && {
                matcher.fit(key, &mut def.inputs, &interface.inputs);
                let has_all_outputs = matcher.fit(key, &mut def.outputs, &interface.outputs);
                def.defaults.retain(|key, _| def.inputs.contains_key(key));
                if !has_all_outputs {
                    def.method_name = PREDICT.into();
                }
                has_all_outputs || covered.len() == 1
            };
        dropped.extend((!keep).then(|| key.clone()));
        keep
    });
    if !dropped.is_empty() {
        tracing::warn!("the signatures {} are left out", signatures::quoted(&dropped));
    }
    let targets = || interface.targets.iter().filter(|target| !is_anchor(&graph[target.node]));
    let is_callable = !interface.outputs.is_empty() || targets().next().is_some();
    if is_callable && signatures::callable(meta).next().is_none() {
        matcher = Matcher { graph, count: 1, claimed: FxHashSet::default() };
        meta.signature_def
            .insert(DEFAULT.into(), SignatureDef { method_name: PREDICT.into(), ..<_>::default() });
    }
    let defs = meta.signature_def.iter_mut().filter(|(key, _)| ![INIT_OP, TRAIN_OP].contains(&key.as_str()));
    for (_, def) in defs {
        matcher.add_new_ports(def, !selection.is_copy);
        // A signature cannot run a node, so it fetches a flag that waits for it.
        for target in targets().filter(|_| matcher.count <= 1) {
            let mut flag =
                Node::constant(Tensor::scalar(true)).named(format!("{}/done", graph[target.node].name));
            flag.controls.push(target.node);
            let (ty, id) = (flag.results[0].clone(), draft.add(flag));
            insert(&mut def.outputs, &target.key, dense(format!("{}:0", draft.node_mut(id).name), &ty));
        }
    }
}

/// Pairs signatures' tensors with the interface's ports.
struct Matcher<'a> {
    graph: &'a Graph,
    /// How many signatures the interface covers.
    count: usize,
    claimed: FxHashSet<(&'a str, Value)>,
}

impl<'a> Matcher<'a> {
    /// Removes the entries that have no port, and returns whether there were none.
    fn fit(&mut self, signature: &str, side: &mut Side, ports: &'a [Port]) -> bool {
        let (graph, before) = (self.graph, side.len());
        side.retain(|key, info| {
            let is_dense = matches!(info.encoding, Some(Encoding::Name(_)));
            let found = parts_of(key, info).into_iter().map(|part| {
                let (key, value) =
                    (port_key(signature, &part.key, self.count), find_value(graph, part.tensor));
                let by_key =
                    ports.iter().find(|port| port.key == key && (is_dense || Some(port.value) == value));
                let port = by_key.or_else(|| ports.iter().find(|port| Some(port.value) == value))?;
                Some((port, Some(port.value) != value))
            });
            let Some(found) = found.collect::<Option<Vec<_>>>() else { return false };
            self.claimed.extend(found.iter().map(|(port, _)| (port.key.as_str(), port.value)));
            if let (true, &[(port, has_moved)]) = (is_dense, &found[..])
                && (has_moved || is_outdated(info, graph, port.value))
            {
                *info = describe(graph, port.value);
            }
            true
        });
        side.len() == before
    }

    /// Adds the ports that the user or a pass has made. Among several signatures, an output goes to those that have
    /// the inputs for it, and an input to those that need it.
    fn add_new_ports(&self, def: &mut SignatureDef, with_unlisted: bool) {
        let (graph, interface) = (self.graph, self.graph.interface());
        let is_new = |port: &&Port| !self.claimed.contains(&(port.key.as_str(), port.value));
        let values = |side: &Side| -> Vec<Value> {
            parts(side).into_iter().filter_map(|part| find_value(graph, part.tensor)).collect()
        };
        let fed: FxHashSet<_> = values(&def.inputs).into_iter().collect();
        let lacking = |outputs: Vec<Value>| {
            let mut lacking = Vec::from_iter(signatures::computed(graph, outputs, &fed));
            lacking
                .retain(|value| graph[value.node].op == "Placeholder" && graph[value.node].asset().is_none());
            lacking.sort();
            lacking
        };
        let input = |value: Value| interface.inputs.iter().find(|port| port.value == value);
        let used = signatures::computed(graph, values(&def.outputs), &FxHashSet::default());
        for port in interface.outputs.iter().filter(is_new) {
            let is_in_reach =
                || lacking(vec![port.value]).into_iter().all(|value| input(value).iter().all(is_new));
            // A state's next value is not for a signature that has nothing to do with that state.
            let is_related = || {
                let sources = signatures::computed(graph, vec![port.value], &FxHashSet::default());
                let inputs: Vec<_> =
                    interface.inputs.iter().filter(|it| sources.contains(&it.value)).collect();
                inputs.is_empty()
                    || inputs.iter().any(|it| used.contains(&it.value) || fed.contains(&it.value))
            };
            if self.count <= 1 || is_in_reach() && is_related() {
                insert(&mut def.outputs, &port.key, describe(graph, port.value));
            }
        }
        for port in interface.inputs.iter().filter(|port| is_new(port) && self.count <= 1) {
            insert(&mut def.inputs, &port.key, describe(graph, port.value));
        }
        // Python refuses a whole model if one signature lacks a placeholder, such as a training flag.
        let fed = values(&def.inputs).into_iter().collect();
        let mut needed = Vec::from_iter(signatures::computed(graph, values(&def.outputs), &fed));
        needed.sort();
        for value in needed.into_iter().filter(|_| with_unlisted) {
            let node = &graph[value.node];
            let added = input(value).filter(is_new);
            if added.is_some() || node.op == "Placeholder" && node.asset().is_none() {
                let key = added.map_or(&node.name, |port| &port.key);
                insert(&mut def.inputs, key, describe(graph, value));
            }
        }
    }
}

/// Whether a pass has changed the element type, or pinned a placeholder's shape.
fn is_outdated(info: &TensorInfo, graph: &Graph, value: Value) -> bool {
    let (stated, node) = (signatures::stated_type(info), &graph[value.node]);
    let known = |shape: &Shape| shape.dims().map(|dims| dims.iter().flatten().count());
    let declared = node.attrs.get("shape").and_then(Attr::to::<&Shape>).filter(|_| node.op == "Placeholder");
    ![DType::Unknown, stated.dtype].contains(&graph.ty(value).dtype)
        || declared.is_some_and(|shape| shape.rank() != Some(0) && known(shape) > known(&stated.shape))
}

fn insert(side: &mut Side, key: &str, info: TensorInfo) {
    let mut key = key.strip_suffix(":0").unwrap_or(key).to_owned();
    while side.contains_key(&key) {
        key.push('_');
    }
    side.insert(key, info);
}

fn describe(graph: &Graph, value: Value) -> TensorInfo {
    dense(format!("{}:{}", graph[value.node].name, value.port), graph.ty(value))
}

fn dense(name: String, ty: &Type) -> TensorInfo {
    TensorInfo {
        encoding: Some(Encoding::Name(name)),
        dtype: ty.dtype.number(),
        tensor_shape: Some(graph::export_shape(&ty.shape.without_symbols())),
    }
}
