//! What changes along with the arguments and the results of functions.

use regraft_pass::prelude::*;

/// How much of a `While`'s state is the user's. Python sets it, and its gradient reads it.
pub(crate) const ORIGINAL_STATE: &str = "_num_original_outputs";

/// The attribute of a function that has an item for each argument.
pub(crate) const ARGUMENT_SHAPES: &str = "_input_shapes";

/// The attributes of a call that have an item for each result, unless they are empty.
pub(crate) const RESULT_SHAPES: [&str; 2] = ["output_shapes", "_output_shapes"];

/// Drops the hints that go by position, all of which TensorFlow can do without.
pub(crate) fn forget_positions(call: &mut Node) {
    call.attrs.retain(|name, _| {
        !(name == "_read_only_resource_inputs" || name.starts_with("_handle_") || name.ends_with("_hostmem"))
    });
    call.carried = None;
}

/// Changes a list that has `length` items. One of another length is a hint that says nothing.
pub(crate) fn edit_list(attrs: &mut Attrs, name: &str, length: usize, edit: impl FnOnce(&mut Vec<Attr>)) {
    if let Some(Attr::List(mut items)) = attrs.remove(name) {
        if items.len() == length {
            edit(&mut items);
        } else {
            items.clear();
        }
        attrs.insert(name, Attr::List(items));
    }
}

/// The uses of the `moved` values, as the nodes that have them and whether a function's results are among them.
fn uses_of(graph: &Graph, moved: &FxHashMap<Value, Value>) -> (Vec<NodeId>, bool) {
    let sources: FxHashSet<_> = moved.keys().map(|value| value.node).collect();
    let edges = sources.into_iter().flat_map(|source| graph.uses(source));
    let edges = edges.filter(|edge| graph.used_value(edge).is_some_and(|value| moved.contains_key(&value)));
    let mut users: Vec<_> = edges.map(|edge| edge.user).collect();
    users.sort();
    users.dedup();
    (users, graph.is_body() && graph.interface().outputs.iter().any(|port| moved.contains_key(&port.value)))
}

/// Whether [`redirect`] would change anything.
pub(crate) fn is_any_used(graph: &Graph, moved: &FxHashMap<Value, Value>) -> bool {
    let (users, is_returned) = uses_of(graph, moved);
    is_returned || !users.is_empty()
}

/// Gives the users of each key its value instead, with no control edge added. The main graph's outputs stay.
pub(crate) fn redirect(graph: &mut Graph, moved: &FxHashMap<Value, Value>) -> Result<()> {
    let follow = |value: &mut Value| *value = moved.get(value).copied().unwrap_or(*value);
    let (users, is_returned) = uses_of(graph, moved);
    if is_returned {
        let mut interface = graph.interface().clone();
        interface.outputs.iter_mut().for_each(|port| follow(&mut port.value));
        graph.set_interface(interface);
    }
    let mut rewriter = ir::Rewriter::new(graph, &ops::TensorFlow);
    users
        .into_iter()
        .try_for_each(|id| update(&mut rewriter, id, |node| node.operands.iter_mut().for_each(follow)))
}

/// Changes a node in place, unless it is gone, and adds no control edge.
pub(crate) fn update(
    rewriter: &mut ir::Rewriter<'_>,
    id: NodeId,
    change: impl FnOnce(&mut Node),
) -> Result<()> {
    if rewriter.graph().get(id).is_some() {
        rewriter.edit(id, |patch| {
            patch.order_by_hand();
            change(patch.node_mut(id));
        })?;
    }
    Ok(())
}
