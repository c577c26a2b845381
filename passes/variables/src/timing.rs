//! What runs before what, and which tensors may show a later write because they share a variable's memory.

use regraft_pass::prelude::*;

/// Whether a node's results may be its first operands' memory. Behind a reference, writes overwrite that.
pub(crate) fn is_view(node: &Node) -> bool {
    const VIEWS: [&str; 10] = [
        "Identity",
        "IdentityN",
        "StopGradient",
        "PreventGradient",
        "PlaceholderWithDefault",
        "CheckNumerics",
        "EnsureShape",
        "Reshape",
        "Squeeze",
        "ExpandDims",
    ];
    VIEWS.contains(&node.op.as_str()) || node.is_control_flow()
}

/// The nodes that take a node's results as data, directly or through views; the views are among them.
pub(crate) fn consumers(graph: &Graph, source: NodeId) -> Vec<NodeId> {
    consumers_through(graph, source, |_| true)
}

/// Like [`consumers`], along only the values that `is_open` accepts.
pub(crate) fn consumers_through(
    graph: &Graph,
    source: NodeId,
    is_open: impl Fn(Value) -> bool,
) -> Vec<NodeId> {
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![source]);
    while let Some(id) = pending.pop() {
        for edge in graph.uses(id) {
            let is_data = graph.used_value(edge).is_some_and(|value| !graph.is_fed(value) && is_open(value));
            if is_data && seen.insert(edge.user) {
                found.push(edge.user);
                pending.extend(is_view(&graph[edge.user]).then_some(edge.user));
            }
        }
    }
    found.sort();
    found
}

/// The branch that a `Switch`'s result begins: its condition and its side. A loop's has none, as it takes both.
pub(crate) fn branch(graph: &Graph, value: Value, is_nested: &[bool]) -> Option<(Value, u32)> {
    let mut condition = *graph[value.node].operands.get(1).filter(|_| graph[value.node].is_switch())?;
    while let ("Identity", &[source], false) =
        (graph[condition.node].op.as_str(), &graph[condition.node].operands[..], graph.is_fed(condition))
    {
        condition = source;
    }
    (!is_nested[condition.node.index()] && !graph.ty(condition).is_ref).then_some((condition, value.port))
}

/// The branches that are taken whenever a node runs.
pub(crate) fn branches_of(graph: &Graph, id: NodeId, is_nested: &[bool]) -> Vec<(Value, u32)> {
    let mut awaited = FxHashSet::from_iter([id]);
    walk_back(graph, id, |it| {
        !graph[it].is_merge() && graph[it].op != "ControlTrigger" && awaited.insert(it)
    });
    awaited
        .iter()
        .flat_map(|&it| &graph[it].operands)
        .filter_map(|&it| branch(graph, it, is_nested))
        .collect()
}

/// Whether callers fetch a result of the node.
pub(crate) fn is_fetched(graph: &Graph, id: NodeId) -> bool {
    graph.is_pinned(id) && graph.interface().outputs.iter().any(|port| port.value.node == id)
}

/// Offers `visit` the nodes that wait for `start`, going on from those that it accepts.
pub(crate) fn walk_on(graph: &Graph, start: NodeId, mut visit: impl FnMut(NodeId) -> bool) {
    let mut pending = vec![start];
    while let Some(id) = pending.pop() {
        let edges =
            graph.uses(id).iter().filter(|edge| graph.used_value(edge).is_none_or(|v| !graph.is_fed(v)));
        pending.extend(edges.map(|edge| edge.user).filter(|&user| visit(user)));
    }
}

/// Offers `visit` the nodes that `start` waits for, going on from those that it accepts.
pub(crate) fn walk_back(graph: &Graph, start: NodeId, mut visit: impl FnMut(NodeId) -> bool) {
    let mut pending = vec![start];
    while let Some(id) = pending.pop() {
        let operands = graph[id].operands.iter().filter(|&&value| !graph.is_fed(value));
        let awaited = operands.map(|value| value.node).chain(graph[id].controls.iter().copied());
        pending.extend(awaited.filter(|&node| visit(node)));
    }
}

/// By [`NodeId::index`], whether a node's results lie within a `Switch` branch or an `Enter` loop.
pub(crate) fn is_nested(graph: &Graph) -> Result<Vec<bool>> {
    let mut depths = vec![0usize; graph.id_bound()];
    for id in graph.topological_order()? {
        let node = &graph[id];
        let depth = node.predecessors().map(|input| depths[input.index()]).max().unwrap_or(0);
        let is_loop_head = || node.predecessors().any(|input| graph[input].is_back_edge());
        depths[id.index()] = match node.op.as_str() {
            // It leaves the loop's own Switch, and its Enter.
            "Exit" | "RefExit" => depth.saturating_sub(2),
            _ if node.is_switch() || node.is_enter() => depth + 1,
            _ if node.is_merge() && !is_loop_head() => depth.saturating_sub(1),
            _ => depth,
        };
    }
    Ok(depths.into_iter().map(|depth| depth > 0).collect())
}
