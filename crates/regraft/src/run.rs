//! Runs a model on tensors that are given by name.

use regraft_ir::text::{Mark, show_node};
use regraft_ir::{Diagnostic, Graph, Interface, Module, Port, Result, Value, did_you_mean};
use regraft_runtime::{Options, Session};
use regraft_tensor::{DType, Tensor};
use regraft_variables::is_training_flag;

use crate::code;
use crate::interface::{self, is_placeholder, needed_values, require_outputs};
use crate::load::require_sound;

/// Tensors with their names, as in an npz file.
pub type Named = Vec<(String, Tensor)>;

/// Runs a module's initializers and then the module, once. The results have the outputs' keys.
///
/// For many calls, use [`bind_feeds`] and keep a [`Session`].
pub fn run(mut module: Module, feeds: Named, options: Options) -> Result<Named> {
    let inputs = bind_feeds(&mut module, feeds)?;
    let keys: Vec<_> = module.main.interface().outputs.iter().map(|port| port.key.to_string()).collect();
    let source = module.source.clone();
    let _span = tracing::debug_span!("run").entered();
    let outputs = Session::new(module, options).and_then(|session| session.run(&inputs));
    Ok(keys
        .into_iter()
        .zip(outputs.map_err(|error| source.iter().fold(error, Diagnostic::in_file))?)
        .collect())
}

/// Makes the tensors that `feeds` names the module's inputs, and returns them checked and in order for
/// [`Session::run`].
///
/// A name is an input's key or any tensor's name. Every input that the outputs need must be among them, but a
/// training flag is false unless it is. `f64` is rounded for an `f32` input, and integers that fit are converted.
pub fn bind_feeds(module: &mut Module, feeds: Named) -> Result<Vec<Tensor>> {
    require_outputs(module)?;
    bind(module, feeds).map_err(|error| module.locate(error))
}

/// Checks and converts the tensor for one input, as [`bind_feeds`] does.
pub fn fit_feed(module: &Module, input: &Port, tensor: Tensor) -> Result<Tensor> {
    fitted(&module.main, input, tensor).map_err(|error| module.locate(error))
}

fn bind(module: &mut Module, feeds: Named) -> Result<Vec<Tensor>> {
    let graph = &mut module.main;
    let expected = graph.interface().inputs.clone();
    let ports = feeds.iter().map(|(key, _)| fed_port(graph, &expected, key));
    let mut inputs: Vec<Port> = ports.collect::<Result<_>>()?;
    let mut tensors: Vec<Tensor> = feeds.into_iter().map(|(_, tensor)| tensor).collect();
    interface::require_fed_once(graph, &inputs)?;
    graph.set_interface(Interface { inputs: inputs.clone(), ..graph.interface().clone() });

    let mut unfed: Vec<_> = needed_values(graph).into_iter().filter(|&value| !graph.is_fed(value)).collect();
    unfed.sort();
    for value in unfed {
        let node = &graph[value.node];
        let port = expected.iter().find(|port| port.value == value);
        if port.is_none() && is_placeholder(node) && is_training_flag(node) {
            tracing::warn!("the training flag `{}` is not fed, and is taken to be false", node.name);
            inputs.push(Port { key: node.name.clone(), value });
            tensors.push(Tensor::scalar(false));
        } else if port.is_some() || is_placeholder(node) {
            return Err(missing_feed(graph, port.map_or(&node.name, |port| &port.key), value));
        }
    }
    graph.set_interface(Interface { inputs: inputs.clone(), ..graph.interface().clone() });

    let needed = graph.needed_by_call();
    require_sound(module, |fault| {
        let id = fault.node().and_then(|name| module.main.find(name)).filter(|_| fault.function().is_none());
        id.is_some_and(|id| needed[id.index()])
    })?;
    regraft_ops::infer_types(module)?;
    inputs.iter().zip(tensors).map(|(port, tensor)| fitted(&module.main, port, tensor)).collect()
}

fn fed_port(graph: &Graph, expected: &[Port], key: &str) -> Result<Port> {
    let port = interface::port(graph, expected, key).map_err(|_| unknown_feed(expected, key))?;
    let is_expected = expected.iter().any(|input| input.value == port.value);
    if !is_expected && !graph[port.value.node].op.starts_with("Placeholder") {
        tracing::warn!("`{key}` is fed, so the model's own {} does not decide it", graph[port.value.node].op);
    }
    Ok(port)
}

pub(crate) fn unknown_feed(expected: &[Port], key: &str) -> Diagnostic {
    let keys = || expected.iter().map(|port| port.key.as_str());
    let help = did_you_mean(key.strip_suffix(":0").unwrap_or(key), keys()).unwrap_or_else(|| {
        "name each array after its input: `numpy.savez(file, **{\"name\": array})`".into()
    });
    Diagnostic::new(code::UNKNOWN_FEED, format!("the feed holds `{key}`, which is not an input"))
        .note(format!("the inputs are {}", quoted(keys())))
        .help(help)
}

fn missing_feed(graph: &Graph, key: &str, value: Value) -> Diagnostic {
    let error = Diagnostic::new(code::MISSING_FEED, format!("the input `{key}` is not fed"))
        .note(format!(
            "the feed holds {}",
            quoted(graph.interface().inputs.iter().map(|port| port.key.as_str()))
        ))
        .help(format!("feed an array named `{key}`; the command takes an npz file with --feed"));
    show_node(error, graph, value.node, Mark::Op, "the outputs need it")
}

fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// The tensor as its input's element type, if it is fit to be fed there.
pub(crate) fn fitted(graph: &Graph, Port { key, value }: &Port, tensor: Tensor) -> Result<Tensor> {
    let ty = graph.ty(*value);
    let refuse = |code, attr, label: String, help: String| {
        let (wanted, found) = (ty.shape.without_symbols(), tensor.shape());
        let message = format!("`{key}` takes {}{wanted}, but is fed {}{found}", ty.dtype, tensor.dtype());
        let mark = if graph[value.node].attrs.get(attr).is_some() { Mark::Attr(attr) } else { Mark::Results };
        Err(show_node(Diagnostic::new(code, message).help(help), graph, value.node, mark, label))
    };
    if !ty.shape.admits(tensor.dims()) {
        let help = if ty.shape.admits(&[&[1], tensor.dims()].concat()) {
            "add a batch axis: `array[None]`".into()
        } else {
            format!("feed an array of shape {}", ty.shape.without_symbols())
        };
        return refuse(code::FEED_SHAPE, "shape", format!("the feed has {}", tensor.shape()), help);
    }
    if ty.dtype == DType::Unknown || ty.dtype == tensor.dtype() {
        return Ok(tensor);
    }
    // NumPy has neither bfloat16 nor quantized types, so their bits stand for them.
    let bits = if ty.dtype == DType::BF16 { DType::U16 } else { ty.dtype.storage() };
    if let Some(tensor) = (bits == tensor.dtype()).then(|| tensor.reinterpret(ty.dtype).ok()).flatten() {
        return Ok(tensor);
    }
    match converted(&tensor, ty.dtype) {
        Ok(converted) => {
            tracing::warn!("the feed for `{key}` is converted from {} to {}", tensor.dtype(), ty.dtype);
            Ok(converted)
        }
        Err(label) => {
            let help =
                format!("if that is meant, convert it first: `array.astype(\"{}\")`", numpy_name(ty.dtype));
            refuse(code::FEED_TYPE, "dtype", label, help)
        }
    }
}

fn numpy_name(dtype: DType) -> &'static str {
    if dtype == DType::String { "S" } else { dtype.storage().python_name() }
}

/// Converts what NumPy gives by default, where no value is lost; or says why not.
fn converted(tensor: &Tensor, dtype: DType) -> Result<Tensor, String> {
    let text = |error: regraft_tensor::TensorError| error.to_string();
    let misfit = |value: &dyn std::fmt::Debug| format!("{value:?} does not fit");
    match (tensor.dtype(), dtype.integer_range()) {
        (DType::F64, _) if dtype == DType::F32 => {
            let values = tensor.to_f64s().map_err(text)?;
            match values.iter().find(|&&value| value.is_finite() && (value as f32).is_infinite()) {
                Some(value) => Err(misfit(value)),
                None => Tensor::from_f64s(dtype, tensor.dims(), &values).map_err(text),
            }
        }
        (from, Some((least, most))) if from.is_integer() => {
            let values: Vec<i128> = match tensor.values::<u64>() {
                Ok(values) => values.iter().map(|&value| value.into()).collect(),
                Err(_) => tensor.to_i64s().map_err(text)?.into_iter().map(i128::from).collect(),
            };
            if let Some(value) = values.iter().find(|value| !(least..=most).contains(value)) {
                return Err(misfit(value));
            }
            let values: Vec<_> = values.into_iter().map(|value| value as i64).collect();
            Tensor::from_i64s(dtype, tensor.dims(), &values).map_err(text)
        }
        (from, _) => Err(format!("the feed is {from}")),
    }
}
