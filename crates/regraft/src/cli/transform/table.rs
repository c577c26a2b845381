//! Each transform as passes, in the form that `opt --passes` takes.

use regraft_ir::{Diagnostic, Graph, Result, did_you_mean};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::script::Call;
use crate::code;

/// Gives a transform's passes. The graph is the one that the script began with.
pub(super) type Translation = fn(&Arguments<'_>, &Graph) -> Result<String>;

const TRANSFORMS: &[(&str, Translation)] = &[
    // The attributes of the last release that had the tool.
    ("add_default_attributes", |_, _| Ok("add-default-attributes(target=tf-1.15)".into())),
    ("backport_concatv2", |_, _| Ok("backport-concat".into())),
    ("backport_tensor_array_v3", |_, _| Ok("backport-tensor-arrays".into())),
    ("flatten_atrous_conv", |_, _| Ok("inflate-filters, merge-dilations, inflate-filters".into())),
    ("fold_batch_norms", |_, _| Ok("fold-batch-norms".into())),
    ("fold_constants", fold_constants),
    ("fold_old_batch_norms", |_, _| Ok("fold-batch-norms".into())),
    ("freeze_requantization_ranges", freeze_requantization_ranges),
    ("fuse_convolutions", |_, _| Ok("fuse-convolutions".into())),
    ("fuse_pad_and_conv", |_, _| Ok("fuse-convolutions(only=pad)".into())),
    ("fuse_resize_and_conv", |_, _| Ok("fuse-convolutions(only=resize)".into())),
    ("fuse_resize_pad_and_conv", |_, _| Ok("fuse-convolutions(only=resize-and-pad)".into())),
    ("inline_partitionedcall", |_, _| Ok("inline-calls(force)".into())),
    ("insert_logging", insert_logging),
    ("merge_duplicate_nodes", |_, _| Ok("cse".into())),
    ("obfuscate_names", |_, _| Ok("obfuscate-names".into())),
    // The tool's first releases spelt it so.
    ("obsfucate_names", |_, _| Ok("obfuscate-names".into())),
    ("quantize_nodes", quantize_nodes),
    ("quantize_weights", |given, _| {
        let least: u64 = given.number("minimum_size")?.unwrap_or(1024);
        Ok(pass("quantize-weights", [("dequantize", json!(true)), ("min-elements", json!(least))]))
    }),
    ("remove_attribute", |given, _| {
        let name = given.required("attribute_name")?;
        Ok(pass("remove-attribute", [("name", json!(name)), ("op", op_name(given)?)]))
    }),
    ("remove_control_dependencies", |_, _| Ok("strip-controls".into())),
    ("remove_device", |_, _| Ok("strip-devices".into())),
    ("remove_nodes", remove_nodes),
    ("rename_attribute", |given, _| {
        let (old, new) = (given.required("old_attribute_name")?, given.required("new_attribute_name")?);
        Ok(pass("rename-attribute", [("from", json!(old)), ("to", json!(new)), ("op", op_name(given)?)]))
    }),
    ("rename_node", |given, _| {
        let (old, new) = (given.required("old_node_name")?, given.required("new_node_name")?);
        Ok(pass("rename-node", [("from", json!(old)), ("to", json!(new))]))
    }),
    ("rename_op", |given, _| {
        let (old, new) = (given.required("old_op_name")?, given.required("new_op_name")?);
        Ok(pass("rename-op", [("from", json!(old)), ("to", json!(new))]))
    }),
    ("round_weights", |given, _| {
        let levels: u32 = given.number("num_steps")?.unwrap_or(256);
        Ok(pass(
            "round-weights",
            [("buckets", json!(true)), ("levels", json!(levels)), ("min-elements", json!(16))],
        ))
    }),
    ("set_device", |given, _| {
        let (device, only_unset) = (given.required("device")?, given.flag("if_default", false)?);
        Ok(pass("set-device", [("device", json!(device)), ("only-unset", json!(only_unset))]))
    }),
    ("sort_by_execution_order", |_, _| Ok("sort-nodes".into())),
    ("strip_unused_nodes", strip_unused_nodes),
];

const NO_HEXAGON: &str =
    "regraft builds nothing for Hexagon; `opt --passes extract` cuts a part out of a model";

/// The tool's other transforms, each with the nearest thing.
const LACKING: &[(&str, &str)] = &[
    (
        "sparsify_gather",
        "to shrink a table that `Gather` reads, use `quantize_weights`, or `round_weights` and zip",
    ),
    (
        "fake_quantize_training",
        "regraft does not prepare graphs for training; `quantize_nodes` quantizes a trained one",
    ),
    ("remove_ema", "`opt --pipeline inference` freezes moving averages, and drops what updates them"),
    ("fuse_remote_graph", NO_HEXAGON),
    ("place_remote_graph_arguments", NO_HEXAGON),
    ("rewrite_quantized_stripped_model_for_hexagon", NO_HEXAGON),
];

pub(super) fn find(call: &Call<'_>, script: &str) -> Result<Translation> {
    let name = call.name;
    if let Some(&(_, translation)) = TRANSFORMS.iter().find(|(known, _)| *known == name) {
        return Ok(translation);
    }
    let (message, help) = match LACKING.iter().find(|(known, _)| *known == name) {
        Some(&(_, nearest)) => (format!("regraft does not have the transform `{name}`"), nearest.into()),
        None => {
            let names = TRANSFORMS.iter().map(|&(name, _)| name).filter(|name| !name.starts_with("obsf"));
            let all = || format!("the transforms are {}", Vec::from_iter(names.clone()).join(", "));
            (
                format!("there is no transform named `{name}`"),
                did_you_mean(name, names.clone()).unwrap_or_else(all),
            )
        }
    };
    Err(Diagnostic::new(code::NO_SUCH_TRANSFORM, message).showing(script, call.span.clone(), "").help(help))
}

/// Whether a transform removes what the outputs do not need, so that a wrong name would ruin the model.
pub(super) fn prunes(call: &Call<'_>) -> bool {
    matches!(call.name, "strip_unused_nodes" | "fold_constants")
}

/// `name(a, b="x")`, without the options that are null or false.
fn pass<const N: usize>(name: &str, options: [(&str, Value); N]) -> String {
    let options = options.iter().filter_map(|(key, value)| match value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some(key.to_string()),
        value => Some(format!("{key}={value}")),
    });
    let options = Vec::from_iter(options).join(", ");
    if options.is_empty() { name.into() } else { format!("{name}({options})") }
}

fn op_name(given: &Arguments<'_>) -> Result<Value> {
    Ok(json!(given.optional("op_name")?.filter(|op| *op != "*")))
}

fn fold_constants(given: &Arguments<'_>, graph: &Graph) -> Result<String> {
    // Compressed weights are never expanded, which is what scripts exclude this op for.
    let mut excluded = given.all("exclude_op").into_iter().filter(|op| *op != "Dequantize");
    if let Some(op) = excluded.find(|op| graph.ops().any(|present| present == op)) {
        let error = given.refusal(&format!("cannot leave out the op `{op}`"));
        return Err(error.help("in a pipeline file, the step's `except` keeps nodes from being folded"));
    }
    let growth = given.number::<u64>("max_constant_size_in_bytes")?.filter(|&limit| limit < 1024);
    let clear =
        if given.flag("clear_output_shapes", true)? { "remove-attribute(name=_output_shapes), " } else { "" };
    Ok(format!("{clear}{}, dce", pass("fold-constants", [("max-growth", json!(growth))])))
}

fn freeze_requantization_ranges(given: &Arguments<'_>, _: &Graph) -> Result<String> {
    let options = [
        ("log", json!(given.required("min_max_log_file")?)),
        ("min-percentile", json!(given.number::<f64>("min_percentile")?)),
        ("max-percentile", json!(given.number::<f64>("max_percentile")?)),
    ];
    Ok(pass("freeze-ranges", options))
}

fn insert_logging(given: &Arguments<'_>, _: &Graph) -> Result<String> {
    let (ops, prefixes) = (given.all("op"), given.all("prefix"));
    let prefixes = if ops.is_empty() && prefixes.is_empty() { vec![""] } else { prefixes };
    let listed = |items: Vec<&str>| json!((!items.is_empty()).then_some(items));
    let options = [
        ("ops", listed(ops)),
        ("prefixes", listed(prefixes)),
        ("message", json!(given.optional("message")?)),
        ("show-op", json!(given.flag("show_op", false)?)),
        ("show-name", json!(given.flag("show_name", false)?)),
        ("first-n", json!(given.number::<i32>("first_n")?)),
        ("summarize", json!(given.number::<i32>("summarize")?)),
    ];
    Ok(pass("insert-prints", options))
}

fn quantize_nodes(given: &Arguments<'_>, _: &Graph) -> Result<String> {
    if ["input_min", "input_max"].iter().any(|key| !given.all(key).is_empty()) {
        let error = given.refusal("cannot make the inputs eight-bit");
        return Err(error.help("leave out `input_min` and `input_max`, and feed floats"));
    }
    let range = match (given.number::<f64>("fallback_min")?, given.number::<f64>("fallback_max")?) {
        (Some(least), Some(most)) => json!([least, most]),
        (None, None) => Value::Null,
        _ => return Err(given.refusal("takes `fallback_min` and `fallback_max` only together")),
    };
    let ignored = given.all("ignore_op");
    let ops = [
        "Add", "AddV2", "AvgPool", "BiasAdd", "Conv2D", "MatMul", "MaxPool", "Mul", "Relu", "Relu6",
        "Reshape",
    ];
    let ops = match ignored[..] {
        [] => vec!["all"],
        _ => ops.into_iter().filter(|op| !ignored.contains(op)).collect(),
    };
    Ok(pass("quantize-ops", [("ops", json!(ops)), ("range", range)]) + ", cse")
}

fn remove_nodes(given: &Arguments<'_>, _: &Graph) -> Result<String> {
    let ops = given.all("op");
    if ops.is_empty() {
        return Err(given.refusal("needs the argument `op`"));
    }
    Ok(pass("remove-ops", [("ops", json!(ops)), ("max-operands", json!(given.number::<u32>("max_inputs")?))]))
}

fn strip_unused_nodes(given: &Arguments<'_>, graph: &Graph) -> Result<String> {
    let (names, types, shapes) = (given.all("name"), given.all("type_for_name"), given.all("shape_for_name"));
    if [&types, &shapes].iter().any(|list| !list.is_empty() && list.len() != names.len()) {
        return Err(given.refusal("needs a `type_for_name` and a `shape_for_name` for each `name`"));
    }
    let (usual_type, usual_shape) = (given.optional("type")?, given.optional("shape")?);
    let sizes = |text: &str| {
        let sizes = text.split(',').map(str::trim).filter(|size| !size.is_empty()).map(str::parse::<i64>);
        sizes
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| given.refusal(&format!("cannot take `{text}` for a shape")))
    };
    let mut passes = Vec::new();
    for value in graph.interface().inputs.iter().map(|port| port.value) {
        let node = &graph[value.node];
        let own = names.iter().rposition(|name| node.name == name.trim_end_matches(":0"));
        let dtype = own.and_then(|at| types.get(at).copied()).or(usual_type);
        let shape = own.and_then(|at| shapes.get(at).copied()).or(usual_shape).map(sizes).transpose()?;
        if node.op != "Placeholder" {
            let options =
                [("input", json!(graph.value_name(value))), ("type", json!(dtype)), ("shape", json!(shape))];
            passes.push(pass("make-placeholder", options));
        }
    }
    passes.push("dce".into());
    Ok(passes.join(", "))
}
