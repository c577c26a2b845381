//! Where a tensor array's element was never written, later releases read zeros and early ones fail.

use regraft_pass::prelude::*;

use super::{graph_of, is_newer, reachable};
use crate::Target;
use crate::listing::listed;

/// The GraphDef version of the oldest recorded release that reads zeros.
const ZEROS_SINCE: i32 = 26;

/// Refuses a read that is known to fail on the target, and tells of those that might.
pub(super) fn check_unwritten_reads(cx: &Context<'_>, target: Target) -> Result<()> {
    let module = cx.module();
    if target.release().graph_version() >= ZEROS_SINCE || !is_newer(module, target) {
        return Ok(());
    }
    let mut doubtful = Vec::new();
    for function in reachable(module) {
        let graph = graph_of(module, function.as_ref());
        for (id, array) in graph.nodes().filter(|(_, node)| node.op == "TensorArrayV3") {
            match unwritten_read(graph, id) {
                Some(Some((reader, index))) => {
                    let message = format!("nothing writes element {index} of the array `{}`", array.name);
                    let error = Diagnostic::new(241, message)
                        .at_node(graph[reader].name.clone())
                        .note(format!("later releases read zeros there, but {target} fails"))
                        .help("write every element that is read, or take a later target");
                    return Err(function.into_iter().fold(error, Diagnostic::in_function));
                }
                Some(None) => {}
                None => doubtful.push(format!("`{}`", array.name)),
            }
        }
    }
    if !doubtful.is_empty() {
        let arrays = listed(&doubtful);
        cx.notice(format!("{target} fails on an element that was never written, should {arrays} have one"));
    }
    Ok(())
}

/// A node that reads an index which no node writes. The outer `None` says that the indices are not all constant.
fn unwritten_read(graph: &Graph, array: NodeId) -> Option<Option<(NodeId, i64)>> {
    let numbers = |node: &Node, position: usize| {
        graph.constant(*node.operands.get(position)?).filter(|it| it.len() <= 1 << 16)?.to_i64s().ok()
    };
    let (mut written, mut read, mut joins) = (FxHashSet::default(), Vec::new(), Vec::new());
    for id in graph.users(array.result(0)) {
        let node = &graph[id];
        match node.op.strip_prefix("TensorArray")?.strip_suffix("V3")? {
            "Write" | "Scatter" => written.extend(numbers(node, 1)?),
            "Split" => written.extend(0..numbers(node, 2)?.len() as i64),
            "Read" | "Gather" => read.extend(numbers(node, 1)?.into_iter().map(|index| (id, index))),
            "Concat" => joins.push(id),
            "Size" | "Close" => {}
            _ => return None,
        }
    }
    if let Some(&join) = joins.first() {
        let size =
            written.iter().map(|index| index.saturating_add(1)).chain(numbers(&graph[array], 0)?).max()?;
        read.extend((0..size).find(|index| !written.contains(index)).map(|index| (join, index)));
    }
    Some(read.into_iter().find(|(_, index)| !written.contains(index)))
}
