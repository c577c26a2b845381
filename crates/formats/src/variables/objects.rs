//! A second way to a TensorFlow 2 model's keys: the model and its checkpoint number their objects alike.

use regraft_ir::{Module, Name};
use regraft_proto::{Message, MetaGraphDef, TrackableObjectGraph};

use super::is_variable;
use crate::checkpoint::{Checkpoint, OBJECT_GRAPH};

/// The variables that the main graph passes to Python's functions as captures, with their keys.
pub(super) fn captured_variables(
    module: &Module,
    meta: &MetaGraphDef,
    checkpoint: &Checkpoint,
) -> Vec<(Name, Name)> {
    let Some(objects) = &meta.object_graph_def else { return Vec::new() };
    let Some(saved) = saved_objects(checkpoint) else { return Vec::new() };
    let key = |object: i32| {
        let attributes = &saved.nodes.get(usize::try_from(object).ok()?)?.attributes;
        Some(Name::from(
            &attributes.iter().find(|attribute| attribute.name == "VARIABLE_VALUE")?.checkpoint_key,
        ))
    };
    let mut found = Vec::new();
    for (_, call) in module.main.nodes() {
        let callees = module.callees(call).into_iter();
        for function in callees.filter_map(|name| objects.concrete_functions.get(name.as_str())) {
            let captures = call.operands.iter().rev().zip(function.bound_inputs.iter().rev());
            let captures = captures.map(|(value, &object)| (&module.main[value.node], object));
            let variables = captures.filter(|(node, _)| is_variable(node));
            found.extend(variables.filter_map(|(node, object)| Some((node.name.clone(), key(object)?))));
        }
    }
    found
}

fn saved_objects(checkpoint: &Checkpoint) -> Option<TrackableObjectGraph> {
    let encoded = checkpoint.contains(OBJECT_GRAPH).then(|| checkpoint.read(OBJECT_GRAPH).ok())??;
    TrackableObjectGraph::decode(&encoded.strings().ok()?.first()?[..]).ok()
}
