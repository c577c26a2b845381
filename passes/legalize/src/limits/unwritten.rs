//! Finds reads of a `TensorArray` where nothing was written.

use regraft_pass::prelude::*;

/// Whether a read, gather or concatenation is known to meet such an element: all that uses the array is in
/// sight, and works at constant positions.
pub(super) fn reads_unwritten(graph: &Graph, read: &Node) -> Option<bool> {
    let integers = |node: &Node, at: usize| graph.constant(*node.operands.get(at)?)?.to_i64s().ok();
    let handle = *read.operands.first().filter(|handle| graph[handle.node].op == "TensorArrayV3")?;
    let mut written = FxHashSet::default();
    for user in graph.users(handle).map(|user| &graph[user]) {
        match user.op.strip_prefix("TensorArray")? {
            "WriteV3" | "ScatterV3" => written.extend(integers(user, 1)?),
            "ReadV3" | "GatherV3" | "ConcatV3" | "SizeV3" | "CloseV3" => {}
            _ => return None,
        }
    }
    if read.op != "TensorArrayConcatV3" {
        return Some(integers(read, 1)?.iter().any(|position| !written.contains(position)));
    }
    let size = *integers(&graph[handle.node], 0)?.first()?;
    let size = written.iter().fold(size, |size, position| size.max(position.saturating_add(1)));
    Some(usize::try_from(size).ok()? > written.len())
}
