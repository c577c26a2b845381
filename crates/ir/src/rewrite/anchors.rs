//! What an edge means besides its data.
//!
//! An operand also places its user in a branch, in a loop's frame, after any effect upstream, and after the reads that
//! a later write must not overtake. When a rewrite drops such an operand, a control edge from an *anchor* has to keep that meaning.

use regraft_tensor::DType;
use rustc_hash::FxHashSet;

use crate::{Edge, Graph, NodeId, Role, Semantics, Type, Value};

/// How many nodes to look through for nearer anchors, before settling for the operand itself.
const LOOK_THROUGH: usize = 64;

/// Something to take a control edge from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Anchor {
    Node(NodeId),
    /// A result that an `Identity` must stand for.
    Value(Value),
}

impl Anchor {
    /// A control edge from a `Switch` holds in both branches, and one from a fed node would make that node run.
    /// One from an inlined call waits only for what the function lists as its targets.
    pub(super) fn at(graph: &Graph, value: Value) -> Anchor {
        let node = &graph[value.node];
        let overridden = graph.is_fed(value) && node.predecessors().next().is_some();
        let mut calls = false;
        node.attrs.iter().for_each(|(_, attr)| attr.for_each_function(&mut |_| calls = true));
        if node.is_switch()
            || overridden
            || calls && !(node.op.starts_with("Stateless") || node.op == "PartitionedCall")
        {
            Anchor::Value(value)
        } else {
            Anchor::Node(value.node)
        }
    }
}

/// What lies upstream of a node, the node included.
#[derive(Clone, Copy, Default)]
pub(super) struct Upstream {
    /// An effect, a branch or a loop.
    pub(super) orders: bool,
    /// A read of a variable or a table.
    reads: bool,
    /// How many loops have been entered and not yet left.
    pub(super) frames: u32,
}

/// Remembers [`Upstream`] for each node. Rewrites keep orderings, so the answers outlast them.
#[derive(Default)]
pub(super) struct Anchors {
    upstream: Vec<Option<Upstream>>,
    /// By [`NodeId::index`], whether an effect waited for a node when that was first asked.
    before_effect: Option<Vec<bool>>,
}

impl Anchors {
    pub(super) fn upstream(&mut self, graph: &Graph, semantics: &dyn Semantics, of: NodeId) -> Upstream {
        self.upstream.resize(graph.id_bound(), None);
        let mut stack = vec![(of, false)];
        while let Some((id, expanded)) = stack.pop() {
            let node = &graph[id];
            let unfed = node.operands.iter().filter(|&&value| !graph.is_fed(value)).map(|value| value.node);
            let predecessors = unfed.chain(node.controls.iter().copied());
            if expanded {
                let own = Upstream {
                    orders: node.is_control_flow() || semantics.role(node) == Role::Effect,
                    reads: reads_state(graph, id),
                    frames: node.is_back_edge().into(),
                };
                let known = predecessors.filter_map(|producer| self.upstream[producer.index()]);
                let mut all = known.fold(own, |a, b| Upstream {
                    orders: a.orders | b.orders,
                    reads: a.reads | b.reads,
                    frames: a.frames.max(b.frames),
                });
                let leaves = matches!(node.op.as_str(), "Exit" | "RefExit");
                all.frames = (all.frames + u32::from(node.is_enter())).saturating_sub(leaves.into());
                self.upstream[id.index()] = Some(all);
            } else if self.upstream[id.index()].is_none() {
                // A back edge is answered without looking further, which also ends every cycle.
                self.upstream[id.index()] = Some(Upstream::default());
                stack.push((id, true));
                stack.extend(predecessors.filter(|_| !node.is_back_edge()).map(|producer| (producer, false)));
            }
        }
        self.upstream[of.index()].unwrap_or_default()
    }

    /// The anchors that keep the meaning of `old` operands for a node that now depends on `kept` instead.
    pub(super) fn for_dropped(
        &mut self,
        graph: &Graph,
        semantics: &dyn Semantics,
        old: &[Value],
        kept: &FxHashSet<Value>,
    ) -> Vec<Anchor> {
        let (mut anchors, mut stack, mut seen) = (Vec::new(), old.to_vec(), FxHashSet::default());
        while let Some(value) = stack.pop() {
            if kept.contains(&value)
                || graph.is_fed(value)
                || !self.matters(graph, semantics, value.node)
                || !seen.insert(value)
            {
                continue;
            }
            let node = &graph[value.node];
            let pivot =
                node.op == "Identity" && node.operands.iter().any(|operand| graph[operand.node].is_switch());
            let far = seen.len() > LOOK_THROUGH && !node.operands.is_empty();
            let is_awaited_read =
                reads_state(graph, value.node) && self.precedes_effect(graph, semantics, value.node);
            if node.is_control_flow()
                || pivot
                || far
                || is_awaited_read
                || semantics.role(node) == Role::Effect
            {
                anchors.push(Anchor::at(graph, value));
            } else {
                anchors.extend(node.controls.iter().copied().map(Anchor::Node));
                stack.extend(&node.operands);
            }
        }
        anchors
    }

    /// Whether depending on a node means anything besides its data.
    fn matters(&mut self, graph: &Graph, semantics: &dyn Semantics, id: NodeId) -> bool {
        let upstream = self.upstream(graph, semantics, id);
        upstream.orders || upstream.reads && self.precedes_effect(graph, semantics, id)
    }

    fn precedes_effect(&mut self, graph: &Graph, semantics: &dyn Semantics, id: NodeId) -> bool {
        let effects = graph.nodes().filter(|(_, node)| semantics.role(node) == Role::Effect);
        let before = self.before_effect.get_or_insert_with(|| graph.needed_by(effects.map(|(id, _)| id)));
        before.get(id.index()) != Some(&false)
    }

    /// An anchor that puts a node without operands into the loop frame that `id` runs in.
    pub(super) fn for_frame(
        &mut self,
        graph: &Graph,
        semantics: &dyn Semantics,
        id: NodeId,
    ) -> Option<Anchor> {
        let node = &graph[id];
        let operands = node.operands.iter().filter(|&&value| !graph.is_fed(value));
        let operands = operands.map(|&value| (value.node, Anchor::at(graph, value)));
        let mut inputs =
            node.controls.iter().map(|&control| (control, Anchor::Node(control))).chain(operands);
        inputs
            .find(|&(producer, _)| self.upstream(graph, semantics, producer).frames > 0)
            .map(|(_, anchor)| anchor)
    }
}

/// Whether a node takes a variable or a table, and gives data.
fn reads_state(graph: &Graph, id: NodeId) -> bool {
    let is_state = |ty: &Type| ty.is_ref || ty.dtype == DType::Resource;
    graph[id].operands.iter().any(|&value| is_state(graph.ty(value)))
        && !graph[id].results.iter().all(is_state)
}

/// Whether callers know a node by its name.
pub(super) fn is_public(graph: &Graph, id: NodeId) -> bool {
    let interface = graph.interface();
    let mut inputs = interface.inputs.iter().map(|port| port.value.node);
    graph.is_pinned(id)
        && (!graph.is_body()
            || inputs.any(|input| input == id)
            || interface.whole_nodes().any(|node| node == id))
}

/// Whether the users of `root` can take the existing `value`, the root's own controls aside.
pub(super) fn can_bypass(graph: &Graph, root: NodeId, value: Value) -> bool {
    let Some(producer) = graph.get(value.node) else { return false };
    let reads_variable = graph.ty(value).is_ref && !graph[root].results.iter().any(|ty| ty.is_ref);
    let orders_others = graph.uses(root).iter().any(|edge| matches!(edge.edge, Edge::Control(_)));
    let is_anchor = orders_others && matches!(Anchor::at(graph, value), Anchor::Value(_));
    // A Merge takes an operand from a NextIteration as its loop's back edge.
    !(is_public(graph, root) || reads_variable || is_anchor || producer.is_back_edge())
}
