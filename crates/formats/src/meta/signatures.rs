//! Signatures, to a module's interface.

use regraft_ir::{Diagnostic, Graph, Module, Port, Result, Target, Type, Value, did_you_mean};
use regraft_proto::tensor_info::Encoding;
use regraft_proto::{MetaGraphDef, SignatureDef, TensorInfo};
use regraft_tensor::{DType, Shape, Size};
use rustc_hash::FxHashSet;

use super::{Selection, carried, find_value};
use crate::{Extent, ReadOptions, code};

pub(crate) const DEFAULT: &str = "serving_default";

/// These two name an op for the loader, and are not for calling.
pub(crate) const INIT_OP: &str = "__saved_model_init_op";
pub(crate) const TRAIN_OP: &str = "__saved_model_train_op";

/// One way to call a SavedModel or a MetaGraph, as its file states it.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Its name, such as `serving_default`.
    pub key: String,
    /// What a serving system does with it, such as `tensorflow/serving/predict`.
    pub method: String,
    /// Each input's key and type. A sparse or ragged tensor is listed part by part.
    pub inputs: Vec<(String, Type)>,
    /// Likewise the outputs.
    pub outputs: Vec<(String, Type)>,
}

/// The signatures that a module's file states, sorted by key.
pub fn signatures(module: &Module) -> Result<Vec<Signature>> {
    let typed = |side| {
        let typed = parts(side).into_iter().map(|part| {
            let found = find_value(&module.main, part.tensor).map(|value| module.main.ty(value).clone());
            (part.key, part.info.map(stated_type).or(found).unwrap_or(Type::UNKNOWN))
        });
        typed.collect()
    };
    let meta = carried(module)?;
    let listed = callable(&meta).map(|(key, def)| Signature {
        key: key.clone(),
        method: def.method_name.clone(),
        inputs: typed(&def.inputs),
        outputs: typed(&def.outputs),
    });
    Ok(listed.collect())
}

/// Refuses a module whose interface covers several signatures, where one call is wanted.
pub fn require_one_signature(module: &Module) -> Result<()> {
    let keys = Selection::of(module)?.signatures;
    let [first, _, ..] = &keys[..] else { return Ok(()) };
    Err(Diagnostic::new(
        code::NO_SIGNATURE,
        format!("the model has {} signatures, and no `{DEFAULT}`", keys.len()),
    )
    .note(format!("they are {}", quoted(&keys)))
    .help(format!("name one, as in --signature {first}")))
}

pub(crate) fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

pub(crate) fn callable(meta: &MetaGraphDef) -> impl Iterator<Item = (&String, &SignatureDef)> {
    meta.signature_def.iter().filter(|(key, _)| ![INIT_OP, TRAIN_OP].contains(&key.as_str()))
}

pub(crate) fn default_key(meta: &MetaGraphDef) -> Option<&String> {
    let keys: Vec<_> = callable(meta).map(|(key, _)| key).collect();
    keys.iter().copied().find(|key| *key == DEFAULT || keys.len() == 1)
}

/// The inputs or the outputs of a signature.
pub(crate) type Side = std::collections::BTreeMap<String, TensorInfo>;

/// One dense tensor of a signature.
pub(crate) struct Part<'a> {
    /// As `tf.saved_model.load` names the arguments.
    pub(crate) key: String,
    pub(crate) tensor: &'a str,
    /// A sparse tensor's parts have no description of their own.
    info: Option<&'a TensorInfo>,
}

pub(crate) fn parts(side: &Side) -> Vec<Part<'_>> {
    side.iter().flat_map(|(key, info)| parts_of(key, info)).collect()
}

pub(crate) fn parts_of<'a>(key: &str, info: &'a TensorInfo) -> Vec<Part<'a>> {
    match &info.encoding {
        None => Vec::new(),
        Some(Encoding::Name(tensor)) => vec![Part { key: key.into(), tensor, info: Some(info) }],
        Some(Encoding::CooSparse(sparse)) => [
            ("indices", &sparse.indices_tensor_name),
            ("values", &sparse.values_tensor_name),
            ("dense_shape", &sparse.dense_shape_tensor_name),
        ]
        .map(|(part, tensor)| Part { key: format!("{key}_{part}"), tensor, info: None })
        .into(),
        Some(Encoding::CompositeTensor(composite)) => (composite.components.iter().enumerate())
            .flat_map(|(index, component)| parts_of(&format!("{key}_component_{index}"), component))
            .collect(),
    }
}

pub(crate) fn stated_type(info: &TensorInfo) -> Type {
    let dims = info.tensor_shape.as_ref().filter(|shape| !shape.unknown_rank).map(|shape| &shape.dim);
    let shape =
        dims.map(|dims| Shape::new(dims.iter().map(|dim| (dim.size >= 0).then(|| Size::new(dim.size)))));
    // A reference type's number is a hundred more than its element's.
    let dtype = DType::from_number(info.dtype % 100).unwrap_or(DType::Unknown);
    Type::new(dtype, shape.unwrap_or(Shape::UNKNOWN))
}

/// A port's key: where the interface covers several signatures, it says whose it is.
pub(crate) fn port_key(signature: &str, key: &str, count: usize) -> String {
    if count == 1 { key.into() } else { format!("{signature}/{key}") }
}

/// Makes the signatures that `options` ask for the graph's interface, and notes them in `selection`.
pub(super) fn select(
    meta: &mut MetaGraphDef,
    graph: &mut Graph,
    options: &ReadOptions,
    selection: &mut Selection,
) -> Result<()> {
    if let Some(key) = &options.signature {
        if callable(meta).all(|(known, _)| known != key) {
            return Err(no_signature(meta, key));
        }
        meta.signature_def.retain(|known, _| known == key || known == INIT_OP);
    }
    let is_plain = !selection.is_saved_model && options.extent == Extent::Signature;
    let mut keys: Vec<&String> = match default_key(meta).filter(|_| options.extent == Extent::Signature) {
        None if !is_plain => callable(meta).map(|(key, _)| key).collect(),
        default => default.into_iter().collect(),
    };
    let must_be_whole = options.signature.is_some() || selection.is_saved_model && keys.len() == 1;
    for (key, def) in callable(meta) {
        let mut all = parts(&def.inputs).into_iter().chain(parts(&def.outputs));
        let Some(lost) = all.find(|part| find_value(graph, part.tensor).is_none()) else { continue };
        if must_be_whole && keys.contains(&key) {
            let message =
                format!("the signature `{key}` names the tensor `{}`, which the graph lacks", lost.tensor);
            return Err(Diagnostic::new(code::NO_SIGNATURE, message).help("export the model again"));
        }
        keys.retain(|kept| *kept != key);
    }

    let mut interface = graph.interface().clone();
    let mut fed = FxHashSet::default();
    for &signature in &keys {
        let def = &meta.signature_def[signature];
        let mut ports = |side| -> Vec<Port> {
            let ports = parts(side).into_iter().filter_map(|part| {
                let value = find_value(graph, part.tensor)?;
                let ty = &mut graph.results_mut(value.node)[value.port as usize];
                if let (DType::Unknown, Some(info)) = (ty.dtype, part.info) {
                    ty.dtype = stated_type(info).dtype;
                }
                let key = match selection.is_saved_model {
                    true => port_key(signature, &part.key, keys.len()),
                    false => graph.value_name(value),
                };
                Some(Port { key: key.into(), value })
            });
            ports.collect()
        };
        interface.inputs.extend(ports(&def.inputs).into_iter().filter(|port| fed.insert(port.value)));
        for port in ports(&def.outputs) {
            if !interface.outputs.contains(&port) {
                interface.outputs.push(port);
            }
        }
    }
    // What one signature feeds, another may compute. As a target, it keeps what computes it.
    for &signature in keys.iter().filter(|_| keys.len() > 1) {
        let def = &meta.signature_def[signature];
        let values = |side| parts(side).into_iter().filter_map(|part| find_value(graph, part.tensor));
        let computed = computed(graph, values(&def.outputs).collect(), &values(&def.inputs).collect());
        for node in
            interface.inputs.iter().map(|port| port.value).filter(|v| computed.contains(v)).map(|v| v.node)
        {
            if graph[node].op != "Placeholder" && interface.targets.iter().all(|target| target.node != node) {
                interface.targets.push(Target { key: graph[node].name.clone(), node });
            }
        }
    }
    graph.set_interface(interface);
    if !is_plain {
        selection.signatures = keys.into_iter().cloned().collect();
    }
    Ok(())
}

/// The values that a call computes if it is fed only `fed`. A node that is only waited for counts by its first.
pub(crate) fn computed(graph: &Graph, mut wanted: Vec<Value>, fed: &FxHashSet<Value>) -> FxHashSet<Value> {
    let mut computed = FxHashSet::default();
    while let Some(value) = wanted.pop() {
        if !fed.contains(&value) && computed.insert(value) {
            let node = &graph[value.node];
            wanted.extend(node.operands.iter().copied().chain(node.controls.iter().map(|id| id.result(0))));
        }
    }
    computed
}

pub(crate) fn no_signature(meta: &MetaGraphDef, key: &str) -> Diagnostic {
    let keys: Vec<_> = callable(meta).map(|(key, _)| key).collect();
    let error = Diagnostic::new(code::NO_SIGNATURE, format!("the model has no signature `{key}`"));
    match keys.is_empty() {
        true => error.help("it has none at all: name its tensors with --inputs and --outputs"),
        false => (error.note(format!("its signatures are {}", quoted(keys.iter().copied()))))
            .maybe_help(did_you_mean(key, keys.iter().map(|key| key.as_str()))),
    }
}
