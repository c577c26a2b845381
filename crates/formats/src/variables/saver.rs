//! Gives a SavedModel's loader what it needs to restore the variables: a saver and its checkpoint.

use std::any::Any;

use regraft_ir::{Attr, Diagnostic, Graph, Module, Name, Node, NodeId, Result, Type};
use regraft_proto::saver_def::CheckpointFormatVersion;
use regraft_proto::{MetaGraphDef, SaverDef};
use regraft_tensor::{Bytes, DType, Tensor};

use super::{Bound, is_variable};
use crate::checkpoint::{Checkpoint, OBJECT_GRAPH};
use crate::draft::Draft;
use crate::{code, meta};

/// Where the checkpoint of a SavedModel that is being written comes from.
pub(crate) enum Values<'a> {
    /// There is nothing to restore.
    None,
    /// The model's own saver restores from the checkpoint that it was read with.
    Copied(&'a Checkpoint),
    /// These variables are saved under their names.
    Fresh(Vec<&'a Node>),
}

fn bound(module: &Module) -> Option<(&Bound, &Checkpoint)> {
    let bound = (module.saved.as_deref()? as &dyn Any).downcast_ref::<Bound>()?;
    Some((bound, bound.checkpoint.as_ref().ok()?))
}

/// Whether the values are still those of a checkpoint from which Python can restore objects.
pub(crate) fn has_object_checkpoint(module: &Module) -> bool {
    bound(module).is_some_and(|(_, checkpoint)| checkpoint.contains(OBJECT_GRAPH))
}

/// Keeps the model's saver if that restores all that is saved, and else adds one.
pub(crate) fn provide<'a>(
    module: &'a Module,
    draft: &mut Draft,
    meta: &mut MetaGraphDef,
) -> Result<Values<'a>> {
    let graph = &module.main;
    let variables = || graph.nodes().filter(|(_, node)| is_variable(node));
    // A saver that passes were not told to keep may be half gone.
    let restore_op = meta.saver_def.as_ref().and_then(|saver| meta::find(graph, &saver.restore_op_name));
    let restore_op = restore_op.filter(|&id| graph.is_pinned(id));
    let restoring = graph.needed_by(restore_op);
    if let Some((bound, checkpoint)) = bound(module) {
        let is_right = |(id, node): (NodeId, &Node)| match bound.keys.stated(&node.name) {
            Some(source) => checkpoint.contains(&source.key) && restoring[id.index()],
            None => !bound.keys.is_saved(&node.name, checkpoint),
        };
        if meta.object_graph_def.is_some() || restore_op.is_some() && variables().all(is_right) {
            bound.require_restorable(module, checkpoint)?;
            return Ok(Values::Copied(checkpoint));
        }
    }

    let (in_call, at_start) =
        (graph.needed_by_call(), graph.needed_by(graph.interface().initializers.clone()));
    let is_saved_table = |(id, node): &(NodeId, &Node)| {
        node.op.contains("Table") && node.operands.is_empty() && restoring[id.index()] && in_call[id.index()]
    };
    if let Some((_, table)) = graph.nodes().find(is_saved_table) {
        let message = format!("the contents of the table `{}` cannot be saved anew", table.name);
        return Err(Diagnostic::new(code::NO_VALUE, message)
            .at_node(table.name.clone())
            .help("give its checkpoint, and leave out the passes that change variables"));
    }
    super::tables::require_none_saved(module)?;
    let mut saved = Vec::new();
    for (id, node) in variables() {
        match module.saved.as_ref().map(|values| values.value(node)).transpose()?.flatten() {
            Some(value) => saved.push((id, value.dtype())),
            None if in_call[id.index()] && !at_start[id.index()] => {
                let message =
                    format!("a SavedModel holds its variables' values, and `{}` has none", node.name);
                return Err(Diagnostic::new(code::NO_VALUE, message)
                    .at_node(node.name.clone())
                    .help("give the checkpoint that holds it, with --checkpoint"));
            }
            None => {}
        }
    }
    meta.collection_def.remove("savers");
    if saved.is_empty() {
        // From these, a loader would make a saver of its own.
        meta.collection_def.retain(|key, _| key != "variables" && key != "saveable_objects");
        meta.saver_def = None;
        return Ok(Values::None);
    }
    meta.saver_def = Some(add_saver(graph, &saved, draft));
    super::added::list(module, meta);
    Ok(Values::Fresh(saved.into_iter().map(|(id, _)| &graph[id]).collect()))
}

/// Uses only ops that every TensorFlow since 1.0 has.
fn add_saver(graph: &Graph, variables: &[(NodeId, DType)], draft: &mut Draft) -> SaverDef {
    let mut add = |name: &str, node: Node| draft.add(node.named(format!("save/{name}")));
    let strings = |dims: &[usize], strings: Vec<Name>| {
        let strings = strings.iter().map(|string| Bytes::copy_from_slice(string.as_bytes())).collect();
        Node::constant(Tensor::from_strings(dims, strings).expect("there is a string for each element"))
    };
    let count = variables.len();
    let keys = variables.iter().map(|&(id, _)| graph[id].name.clone()).collect();
    let filename = add("filename", strings(&[], vec!["model".into()]));
    let keys = add("tensor_names", strings(&[count], keys));
    let slices = add("shape_and_slices", strings(&[count], vec![Name::default(); count]));
    let common = [filename, keys, slices].map(|id| id.result(0));
    let dtypes = Attr::from(variables.iter().map(|&(_, dtype)| dtype).collect::<Vec<_>>());
    let types = variables.iter().map(|&(_, dtype)| Type::of(dtype));
    let restore = add(
        "RestoreV2",
        Node::new("RestoreV2", common).with_attr("dtypes", dtypes.clone()).with_results(types),
    );

    let (mut save, mut restore_all) =
        (Node::new("SaveV2", common).with_attr("dtypes", dtypes), Node::new("NoOp", []));
    for (position, &(id, dtype)) in variables.iter().enumerate() {
        let (name, operands) = (&graph[id].name, [id.result(0), restore.result(position)]);
        let assign = if graph[id].op == "VarHandleOp" {
            let read = Node::new("ReadVariableOp", [id.result(0)]).with_attr("dtype", dtype);
            save.operands.push(add(&format!("{name}/Read"), read.with_results([Type::of(dtype)])).result(0));
            Node::new("AssignVariableOp", operands).with_attr("dtype", dtype)
        } else {
            save.operands.push(id.result(0));
            Node::new("Assign", operands).with_attr("T", dtype).with_attr("validate_shape", false)
        };
        restore_all.controls.push(add(&format!("{name}/Assign"), assign));
    }
    let mut saved = Node::new("Identity", [filename.result(0)]).with_attr("T", DType::String);
    saved.controls.push(add("SaveV2", save));
    let (saved, restore_all) = (
        add("control_dependency", saved.with_results([Type::of(DType::String)])),
        add("restore_all", restore_all),
    );
    SaverDef {
        filename_tensor_name: format!("{}:0", draft.node_mut(filename).name),
        save_tensor_name: format!("{}:0", draft.node_mut(saved).name),
        restore_op_name: draft.node_mut(restore_all).name.to_string(),
        max_to_keep: 5,
        version: CheckpointFormatVersion::V2.into(),
        ..SaverDef::default()
    }
}
