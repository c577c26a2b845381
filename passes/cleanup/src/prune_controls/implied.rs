//! Finds the control edges that other paths imply, by a bounded search back from each node.

use regraft_pass::prelude::*;

use super::Plan;
use crate::carried::is_call;

/// How many edges a search may follow: for its node, and for each control input of that.
const EDGES_PER_NODE: usize = 128;
const EDGES_PER_CONTROL: usize = 64;

pub(super) fn plan(editor: &Editor<'_>, waiting: &[NodeId]) -> Result<Plan> {
    let graph = editor.graph();
    let mut search = Search::new(graph)?;
    let writes = |node: &Node| {
        node.op != Node::ARGUMENT && has_effect(node) && ops::effects(&Module::default(), node).writes
    };
    let precedes_write = graph.needed_by(graph.nodes().filter(|(_, node)| writes(node)).map(|(id, _)| id));
    let mut plan = Plan::new();
    for &id in waiting.iter().filter(|&&id| needs_all_inputs(&graph[id])) {
        search.back_from(id);
        let stays = |&control: &NodeId| {
            search.reached_from[control.index()] != Some(id)
                || precedes_write[id.index()] && !outlasts_rewrites(graph, control)
        };
        plan.push((id, graph[id].controls.iter().copied().filter(stays).collect()));
    }
    Ok(plan)
}

/// Whether a node runs after each of its inputs, and is dead with any.
fn needs_all_inputs(node: &Node) -> bool {
    !node.is_merge() && node.op != "ControlTrigger"
}

/// A rewrite that cuts a path of operands keeps the order after an effect or a branch, but not after a read.
fn outlasts_rewrites(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    has_effect(node)
        || node.is_control_flow()
        || node.operands.iter().any(|value| graph[value.node].is_switch())
}

struct Search<'g> {
    graph: &'g Graph,
    positions: Vec<usize>,
    /// By node, whether it [`is_call`], once that has been asked.
    calls: Vec<Option<bool>>,
    /// By node, the last search that found it by another way than a control edge of its start.
    reached_from: Vec<Option<NodeId>>,
    queued_from: Vec<Option<NodeId>>,
}

impl<'g> Search<'g> {
    fn new(graph: &'g Graph) -> Result<Self> {
        let mut positions = vec![0; graph.id_bound()];
        graph.topological_order()?.iter().enumerate().for_each(|(at, id)| positions[id.index()] = at);
        let unseen = vec![None; graph.id_bound()];
        let calls = vec![None; graph.id_bound()];
        Ok(Search { graph, positions, calls, reached_from: unseen.clone(), queued_from: unseen })
    }

    fn back_from(&mut self, start: NodeId) {
        let (graph, controls) = (self.graph, &self.graph[start].controls);
        let earliest = controls.iter().map(|control| self.positions[control.index()]).min().unwrap_or(0);
        let mut budget = EDGES_PER_NODE + EDGES_PER_CONTROL * controls.len() + graph[start].operands.len();
        let mut queue = std::collections::VecDeque::from([start]);
        while let Some(id) = queue.pop_front() {
            let operands = graph[id].operands.iter().map(|&value| (value.node, Some(value)));
            for (input, value) in operands.chain(graph[id].controls.iter().map(|&control| (control, None))) {
                let Some(left) = budget.checked_sub(1) else { return };
                budget = left;
                let at = input.index();
                if self.positions[at] < earliest || value.is_some_and(|value| graph.is_fed(value)) {
                    continue;
                }
                // TensorFlow copies a function in, and a result then waits only for what it is computed from.
                let is_call = *self.calls[at].get_or_insert_with(|| is_call(&graph[input]));
                if if value.is_some() { !is_call } else { id != start } {
                    self.reached_from[at] = Some(start);
                }
                if !is_call && leads_on(graph, input) && self.queued_from[at].replace(start) != Some(start) {
                    queue.push_back(input);
                }
            }
        }
    }
}

/// Whether what waits for a node thereby waits for its inputs, in the same iteration, and is dead with them.
fn leads_on(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    (node.is_switch() || node.op == "LoopCond" || !node.is_control_flow()) && !graph.is_fed(id.result(0))
}
