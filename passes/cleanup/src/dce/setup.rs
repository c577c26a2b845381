//! No output depends on the nodes that fill a variable or a table, yet the graph is useless without them.

use regraft_pass::prelude::*;

/// The nodes that initialize or restore the state among the `needed` nodes, and the `NoOp`s that group them.
pub(super) fn of_state_in_use(graph: &Graph, needed: &[bool]) -> Vec<NodeId> {
    let mut kept = table_fillers(graph, needed);
    // One variable's initial value may read another, so they are kept or dropped together.
    if graph.nodes().any(|(id, node)| needed[id.index()] && is_variable(node)) {
        kept.extend(graph.nodes().filter(|(_, node)| assigns_variable(graph, node)).map(|(id, _)| id));
    }
    let mut kept_controls = FxHashMap::<NodeId, usize>::default();
    let mut next = 0;
    while let Some(&id) = kept.get(next) {
        next += 1;
        for user in graph.uses(id).iter().map(|edge| edge.user).filter(|&user| graph[user].op == "NoOp") {
            let count = kept_controls.entry(user).or_default();
            *count += 1;
            if *count == graph[user].controls.len() {
                kept.push(user);
            }
        }
    }
    kept
}

/// The one node that fills each read-only table in use, where nothing runs it yet.
pub fn unlisted_table_initializers(graph: &Graph) -> Vec<NodeId> {
    if !graph.nodes().any(|(_, node)| is_read_only_table(node)) {
        return Vec::new();
    }
    let running = graph.needed_by(graph.interface().nodes());
    let mut fillers = std::collections::BTreeMap::<_, Vec<_>>::new();
    for id in table_fillers(graph, &running) {
        let table = filled_table(graph, &graph[id]).filter(|table| is_read_only_table(table));
        fillers.entry(table.map(state_name)).or_default().push(id);
    }
    fillers.remove(&None);
    let unlisted = fillers.into_values().filter(|ids| ids.len() == 1 && !running[ids[0].index()]);
    unlisted.flatten().collect()
}

fn table_fillers(graph: &Graph, needed: &[bool]) -> Vec<NodeId> {
    let tables = graph.nodes().filter(|(id, node)| needed[id.index()] && is_table(node));
    let in_use: FxHashSet<_> = tables.map(|(_, table)| state_name(table)).collect();
    if in_use.is_empty() {
        return Vec::new();
    }
    let fills =
        |node: &Node| filled_table(graph, node).is_some_and(|table| in_use.contains(&state_name(table)));
    graph.nodes().filter(|(_, node)| fills(node)).map(|(id, _)| id).collect()
}

fn filled_table<'a>(graph: &'a Graph, node: &Node) -> Option<&'a Node> {
    let fills = node.op.starts_with("InitializeTable") || node.op.starts_with("LookupTableImport");
    Some(&graph[node.operands.first().filter(|_| fills)?.node]).filter(|table| is_table(table))
}

fn assigns_variable(graph: &Graph, node: &Node) -> bool {
    matches!(node.op.as_str(), "Assign" | "AssignVariableOp")
        && node.operands.first().is_some_and(|target| is_variable(&graph[target.node]))
}

fn is_table(node: &Node) -> bool {
    node.op.contains("HashTable")
}

fn is_read_only_table(node: &Node) -> bool {
    matches!(node.op.as_str(), "HashTable" | "HashTableV2")
}
