//! Finds the nodes that only pass control edges on, and are not worth their place.

use regraft_pass::prelude::*;

use super::Plan;
use crate::carried::{Carriers, awaited};

pub(super) fn plan(editor: &Editor<'_>, waiting: &[NodeId]) -> Result<Plan> {
    let graph = editor.graph();
    let may_change: FxHashSet<_> = waiting.iter().copied().collect();
    let sources: FxHashSet<_> = waiting.iter().flat_map(|&id| graph[id].controls.iter().copied()).collect();
    let only_relays = |&id: &NodeId| {
        let is_control = |edge: &ir::Use| graph.used_value(edge).is_none() && may_change.contains(&edge.user);
        !graph.is_pinned(id) && graph.uses(id).iter().all(is_control)
    };
    let candidates: FxHashSet<_> = sources.into_iter().filter(only_relays).collect();
    if candidates.is_empty() {
        return Ok(Plan::new());
    }
    let carriers = Carriers::of(graph, editor.module(), candidates.iter().copied())?;
    let inputs = |id: NodeId| awaited(graph, id).filter_map(|input| carriers.of_node(input));

    // For each node that goes, how many edges each of its users gets.
    let mut widths = FxHashMap::<NodeId, usize>::default();
    for id in graph.topological_order()? {
        if candidates.contains(&id) && carriers.is_plain(id) {
            let width: usize = inputs(id).map(|input| widths.get(&input).copied().unwrap_or(1)).sum();
            let users = graph.uses(id).len();
            if width * users <= width + users {
                widths.insert(id, width);
            }
        }
    }
    let expanded = |id: NodeId| {
        let (mut controls, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<_> = graph[id].controls.iter().rev().copied().collect();
        while let Some(control) = pending.pop() {
            if !widths.contains_key(&control) {
                controls.push(control);
            } else if seen.insert(control) {
                pending.extend(inputs(control).collect::<Vec<_>>().into_iter().rev());
            }
        }
        controls
    };
    Ok(waiting.iter().filter(|id| !widths.contains_key(id)).map(|&id| (id, expanded(id))).collect())
}
