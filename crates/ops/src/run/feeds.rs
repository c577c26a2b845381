//! Holds fed tensors to what the graph declares.

use regraft_ir::{Attr, Diagnostic, Module, Node, Result, Value};
use regraft_tensor::{DType, Shape, Tensor};

use super::code;
use crate::infer::SCALAR_PLACEHOLDERS_SINCE;

/// Whether a node has no value unless it is fed one.
pub(super) fn is_placeholder(node: &Node) -> bool {
    matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2" | Node::ARGUMENT)
}

pub(super) fn check_all(module: &Module, inputs: &[Tensor]) -> Result<()> {
    let ports = &module.main.interface().inputs;
    if ports.len() != inputs.len() {
        let message = format!("the model takes {} input(s), but {} were given", ports.len(), inputs.len());
        let keys: Vec<_> = ports.iter().map(|port| format!("`{}`", port.key)).collect();
        let order = (!keys.is_empty()).then(|| format!("give {}, in that order", keys.join(", ")));
        return Err(Diagnostic::new(code::BAD_FEED, message).maybe_help(order));
    }
    ports.iter().zip(inputs).try_for_each(|(port, tensor)| check(module, port.value, tensor))
}

pub(super) fn check(module: &Module, value: Value, tensor: &Tensor) -> Result<()> {
    let (graph, node, ty) = (&module.main, &module.main[value.node], module.main.ty(value));
    let refuse = |what: String, help: String| {
        let port = graph.interface().inputs.iter().find(|port| port.value == value);
        let key = port.map_or_else(|| graph.value_name(value), |port| port.key.to_string());
        Err(Diagnostic::new(code::BAD_FEED, format!("the input `{key}` {what}"))
            .at_node(node.name.clone())
            .help(help))
    };
    if ![DType::Unknown, tensor.dtype()].contains(&ty.dtype) {
        let (expected, found) = (ty.dtype.python_name(), tensor.dtype().python_name());
        return refuse(format!("must be {expected}, but is {found}"), format!("convert it to {expected}"));
    }
    let mut shapes = declared_shape(module, node).into_iter().chain([&ty.shape]);
    let Some(shape) = shapes.find(|shape| !shape.admits(tensor.dims())) else { return Ok(()) };
    let (shape, batched) = (shape.without_symbols(), [&[1], tensor.dims()].concat());
    let help = match shape.admits(&batched) {
        true => format!("add a leading batch axis, which makes it {batched:?}"),
        false => format!("feed a tensor of the shape {shape}"),
    };
    refuse(format!("must have the shape {shape}, but has {}", tensor.shape()), help)
}

fn declared_shape<'a>(module: &Module, node: &'a Node) -> Option<&'a Shape> {
    let shape = node.attrs.get("shape").and_then(Attr::to::<&Shape>)?;
    match node.op.as_str() {
        "Placeholder" if shape.rank() == Some(0) && module.producer() < SCALAR_PLACEHOLDERS_SINCE => None,
        "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault" => Some(shape),
        _ => None,
    }
}
