//! Hoists out of loops that are made of `Enter`, `Merge`, `Switch` and `NextIteration`.

use regraft_cleanup::follows_reference;
use regraft_pass::prelude::*;

use super::safety;
use crate::frames::{heads_loop, is_body_pivot, is_constant_enter};

/// How many `Identity` nodes an operand is followed through.
const MAX_COPIES: usize = 16;

pub(super) fn hoist(cx: &mut Context<'_>) -> Result<()> {
    let has_loop = |graph: &Graph| graph.ops().any(|op| op == "LoopCond");
    let has_work =
        |graph: &Graph| graph.nodes_of(safety::is_movable).any(|id| Invariant::of(graph, id).is_some());
    if !cx.module().graphs().any(|(_, graph)| has_loop(graph) && has_work(graph)) {
        return Ok(());
    }
    cx.infer_types()?;
    cx.edit_all(|editor| match has_loop(editor.graph()) {
        true => editor.settle(&[&Hoist { is_timed: follows_reference(editor.graph()) }]),
        false => Ok(()),
    })
}

/// A node whose operands are the same in every iteration.
struct Invariant {
    /// For each operand, a constant `Enter` or a `Const`.
    sources: Vec<NodeId>,
    /// One of the former.
    enter: NodeId,
    /// The control inputs on the way, which say in which iterations the node runs.
    gates: Vec<NodeId>,
}

impl Invariant {
    fn of(graph: &Graph, id: NodeId) -> Option<Invariant> {
        let (mut sources, mut gates) = (Vec::new(), graph[id].controls.to_vec());
        for &(mut value) in &graph[id].operands {
            for _ in 0..MAX_COPIES {
                let Some(ops::Identity { input }) = ops::Identity::from_node(&graph[value.node]) else {
                    break;
                };
                gates.extend(graph[value.node].controls.iter().copied());
                value = input;
            }
            if graph.constant(value).is_some() {
                gates.extend(graph[value.node].controls.iter().copied());
            } else if !is_constant_enter(&graph[value.node]) {
                return None;
            }
            sources.push(value.node);
        }
        let enter = sources.iter().copied().find(|&source| graph[source].is_enter())?;
        gates.sort();
        gates.dedup();
        Some(Invariant { sources, enter, gates })
    }
}

struct Hoist {
    /// Says nothing of the nodes that the pass adds, none of which follows a reference.
    is_timed: Vec<bool>,
}

impl Rule for Hoist {
    fn name(&self) -> &str {
        "hoist-invariants"
    }

    fn needs_shapes(&self) -> bool {
        true
    }

    fn is_for(&self, op: &str) -> bool {
        safety::is_movable(op)
    }

    fn attempt(&self, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        let Some(Invariant { sources, enter, gates }) = Invariant::of(graph, root) else { return Ok(()) };
        (self.is_timed.get(root.index()) != Some(&true)).or_skip("it may see a variable change")?;
        (is_pure(graph, root) && !graph.is_pinned(root)).or_skip("it does more than compute")?;
        let paces =
            |&id: &NodeId| heads_loop(graph, id) || is_body_pivot(graph, id) || is_constant_enter(&graph[id]);
        gates.iter().all(paces).or_skip("it is under a branch, or waits for something")?;
        let outside = |id: NodeId| if graph[id].is_enter() { graph[id].operands[0] } else { id.result(0) };
        safety::check(node, &sources.iter().map(|&id| graph.operand(outside(id))).collect::<Vec<_>>())?;

        patch.order_by_hand();
        let (mut copy, mut entering) = (safety::detached(node).named(""), Vec::new());
        for &source in &sources {
            if graph[source].is_enter() {
                copy.operands.push(outside(source));
                entering.extend(graph[source].controls.iter().copied());
            } else {
                let controls = beside(patch, outside(enter)).into_iter().collect();
                copy.operands
                    .push(patch.add(Node { controls, ..safety::detached(&graph[source]) }).result(0));
            }
        }
        entering.sort();
        entering.dedup();
        let copy = patch.add(copy);
        let mut results = Vec::new();
        for port in 0..node.results.len() {
            let mut entry = Node { controls: entering[..].into(), ..Node::new("Enter", [copy.result(port)]) };
            for name in ["frame_name", "is_constant", "parallel_iterations"] {
                if let Some(value) = graph[enter].attrs.get(name) {
                    entry.attrs.insert(name, value.clone());
                }
            }
            // An Enter is live even in the round that ends the loop, when the node was not.
            let entered = patch.add(entry).result(0);
            results.push(
                patch.add(Node { controls: gates[..].into(), ..Node::new("Identity", [entered]) }).result(0),
            );
        }
        patch.replace(results);
        Ok(())
    }
}

/// What a constant must wait for to be in the frame of a value.
fn beside(patch: &mut Patch<'_>, input: Value) -> Option<NodeId> {
    let (graph, source) = (patch.graph(), &patch.graph()[input.node]);
    if graph.is_fed(input) || source.predecessors().next().is_none() {
        return None;
    }
    Some(if source.is_switch() { patch.build(ops::Identity { input }).node } else { input.node })
}
