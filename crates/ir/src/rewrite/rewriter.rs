use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use super::anchors::{Anchor, Anchors, can_bypass, is_public};
use super::validate::broken;
use super::{Accuracy, Edit, Patch};
use crate::{Attr, Edge, Graph, Name, Node, NodeId, Result, Role, Semantics, Type, Value};

/// The attribute that lists, as `loc:@name`, the nodes that a node must share a device with.
const COLOCATION: &str = "_class";

/// Makes every edit to a graph, and keeps use lists, control edges, names, devices, colocation and
/// provenance right. The graph is whole again once the rewriter is dropped.
pub struct Rewriter<'a> {
    graph: &'a mut Graph,
    semantics: &'a dyn Semantics,
    anchors: Anchors,
    next_suffix: FxHashMap<Name, usize>,
    /// Nodes that may list a control twice.
    regrouped: FxHashSet<NodeId>,
    removed_any: bool,
}

/// What applying an [`Edit`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Change {
    /// The new nodes.
    pub added: Vec<NodeId>,
    /// Older nodes whose inputs, attributes or users changed, with repeats. Some may be gone again.
    pub touched: Vec<NodeId>,
    /// The root if it was replaced, and the nodes that only it needed.
    pub removed: Vec<NodeId>,
    /// As the edit declared it.
    pub accuracy: Accuracy,
}

impl<'a> Rewriter<'a> {
    /// Begins to edit a graph.
    pub fn new(graph: &'a mut Graph, semantics: &'a dyn Semantics) -> Rewriter<'a> {
        let (anchors, next_suffix, regrouped) = Default::default();
        Rewriter { graph, semantics, anchors, next_suffix, regrouped, removed_any: false }
    }

    /// The graph as it is now.
    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// Begins to stage an edit around `root`.
    pub fn patch(&self, root: NodeId) -> Patch<'_> {
        Patch::new(self.graph, self.semantics, Edit::new(self.graph, root))
    }

    /// Stages an edit around `root`, and applies it.
    pub fn edit(&mut self, root: NodeId, stage: impl FnOnce(&mut Patch<'_>)) -> Result<Change> {
        let mut patch = self.patch(root);
        stage(&mut patch);
        self.apply(patch.into_edit())
    }

    /// Applies an edit, or refuses it and leaves the graph as it was.
    pub fn apply(&mut self, mut edit: Edit) -> Result<Change> {
        edit.validate(self.graph, self.semantics)?;
        let mut change = Change { accuracy: edit.accuracy, ..Change::default() };
        let (root, base) = (edit.root, edit.base);
        if edit.replacement.is_some() {
            edit.updated.retain(|(id, _)| *id != root);
        }
        let mut released: Vec<_> =
            edit.updated.iter().flat_map(|(id, _)| self.graph[*id].predecessors()).collect();
        let orderings = if edit.is_ordered_by_hand { Vec::new() } else { self.orderings(&mut edit) };

        for node in edit.added {
            self.push(node, root);
        }
        (base..self.graph.id_bound()).for_each(|index| self.graph.link(NodeId::new(index)));
        for (id, node) in edit.updated {
            self.graph.update(id, |old| *old = node);
            change.touched.push(id);
            change.touched.extend(self.graph.uses(id).iter().map(|edge| edge.user));
        }
        for (id, anchor) in orderings {
            let control = self.anchor_node(anchor, root);
            self.graph.add_control(id, control);
            self.regrouped.insert(id);
        }
        if let Some(values) = edit.replacement {
            released.extend(self.graph[root].predecessors());
            let heir = self.replace(root, &values, base, &mut change);
            self.release(released, heir, &mut change);
        } else {
            self.release(released, Some(root), &mut change);
        }
        change.added.extend(
            (base..self.graph.id_bound()).map(NodeId::new).filter(|&id| self.graph.get(id).is_some()),
        );
        Ok(change)
    }

    /// Removes every node for which `keep` is false, and returns how many. Refuses if a node that stays,
    /// or the interface, needs one of them.
    pub fn retain(&mut self, mut keep: impl FnMut(NodeId) -> bool) -> Result<usize> {
        let mut doomed = vec![false; self.graph.id_bound()];
        let ids: Vec<_> = self.graph.nodes().map(|(id, _)| id).filter(|&id| !keep(id)).collect();
        ids.iter().for_each(|id| doomed[id.index()] = true);
        for &id in &ids {
            if self.graph.is_pinned(id) || self.graph.uses(id).iter().any(|edge| !doomed[edge.user.index()]) {
                return Err(broken(&self.graph[id], "removes it while it is in use"));
            }
        }
        ids.iter().for_each(|&id| self.graph.unlink(id));
        ids.iter().for_each(|&id| drop(self.graph.take(id)));
        self.removed_any |= !ids.is_empty();
        Ok(ids.len())
    }

    /// The control edges that keep the orderings of the inputs that an edit drops.
    /// Stages an `Identity` for any replacement value that needs one to hold them.
    fn orderings(&mut self, edit: &mut Edit) -> Vec<(NodeId, Anchor)> {
        let (graph, semantics, mut orderings) = (&*self.graph, self.semantics, Vec::new());
        let mut dropped = |edit: &Edit, id: NodeId, new: &[Value]| {
            let (entries, kept) = frontier(edit, new);
            // A Merge runs without its other operands, so dropping one loses no ordering.
            let old = if graph[id].is_merge() { &[][..] } else { &graph[id].operands };
            (entries, self.anchors.for_dropped(graph, semantics, old, &kept))
        };
        for (id, node) in &edit.updated {
            let (entries, anchors) = dropped(edit, *id, &node.operands);
            let holders = if entries.is_empty() { vec![*id] } else { entries };
            orderings.extend(
                holders.iter().flat_map(|&holder| anchors.iter().map(move |&anchor| (holder, anchor))),
            );
        }
        if let Some(mut values) = edit.replacement.take() {
            // Each value is reached by its own users, so each has to keep the orderings by itself.
            let mut placed = FxHashSet::default();
            for value in &mut values {
                let (mut entries, mut anchors) = (Vec::new(), Vec::new());
                if !has_same_inputs(graph, edit.root, *value) {
                    (entries, anchors) = dropped(edit, edit.root, &[*value]);
                    anchors.extend(graph[edit.root].controls.iter().copied().map(Anchor::Node));
                }
                if !(edit.is_added(value.node) || anchors.is_empty() && can_bypass(graph, edit.root, *value))
                {
                    edit.added.push(identity(*value, graph.ty(*value)));
                    *value = NodeId::new(edit.base + edit.added.len() - 1).result(0);
                    entries.push(value.node);
                }
                let entries = entries.into_iter().filter(|&entry| placed.insert(entry));
                orderings
                    .extend(entries.flat_map(|entry| anchors.iter().map(move |&anchor| (entry, anchor))));
            }
            if values.is_empty() {
                let (_, mut anchors) = dropped(edit, edit.root, &[]);
                anchors.extend(graph[edit.root].controls.iter().copied().map(Anchor::Node));
                // A node without results is replaced by the last node added, or else by a NoOp if it is waited for.
                if edit.added.is_empty() && (graph.is_pinned(edit.root) || !graph.uses(edit.root).is_empty())
                {
                    edit.added.push(Node::new("NoOp", []));
                }
                let last = edit.added.len().checked_sub(1).map(|index| NodeId::new(edit.base + index));
                orderings.extend(
                    last.into_iter().flat_map(|last| anchors.iter().map(move |&anchor| (last, anchor))),
                );
            }
            edit.replacement = Some(values);
        }
        let loose = (edit.added.iter().enumerate()).filter(|(_, node)| node.predecessors().next().is_none());
        for id in loose.map(|(index, _)| NodeId::new(edit.base + index)) {
            let framed = orderings.iter().any(|&(holder, anchor)| {
                let (Anchor::Node(source) | Anchor::Value(Value { node: source, .. })) = anchor;
                holder == id && self.anchors.upstream(graph, semantics, source).frames > 0
            });
            if !framed {
                orderings
                    .extend(self.anchors.for_frame(graph, semantics, edit.root).map(|anchor| (id, anchor)));
            }
        }
        orderings.sort();
        orderings.dedup();
        orderings
    }

    /// Moves the root's users, name and place in the interface to `values`. Returns the node that stands for it.
    fn replace(
        &mut self,
        root: NodeId,
        values: &[Value],
        base: usize,
        change: &mut Change,
    ) -> Option<NodeId> {
        let mut values = values.to_vec();
        let lined_up = |id: NodeId| values.iter().enumerate().all(|(port, &value)| value == id.result(port));
        let last_added = NodeId::new(self.graph.id_bound() - 1);
        let first = values.first().map_or(last_added, |value| value.node);
        let mut heir = Some(first).filter(|&id| id.index() >= base && lined_up(id));
        if heir.is_none() && is_public(self.graph, root) {
            heir = Some(self.gather_under_one_name(root, &mut values));
        }

        let mut waited_for: Vec<_> = heir.into_iter().collect();
        if heir.is_none() && self.graph.uses(root).iter().any(|edge| matches!(edge.edge, Edge::Control(_))) {
            waited_for
                .extend(values.iter().map(|&value| self.anchor_node(Anchor::at(self.graph, value), root)));
        }
        while let Some(&edge) = self.graph.uses(root).last() {
            match self.graph.used_value(&edge) {
                Some(old) => self.graph.repoint(edge, values[old.port as usize]),
                None => {
                    self.graph.repoint(edge, waited_for[0].result(0));
                    waited_for[1..].iter().for_each(|&control| self.graph.add_control(edge.user, control));
                    self.regrouped.insert(edge.user);
                }
            }
            change.touched.push(edge.user);
        }
        if self.graph.is_pinned(root) {
            let mut interface = self.graph.interface().clone();
            let ports = interface.inputs.iter_mut().chain(&mut interface.outputs).map(|port| &mut port.value);
            ports.filter(|value| value.node == root).for_each(|value| *value = values[value.port as usize]);
            let nodes = interface.targets.iter_mut().map(|target| &mut target.node);
            let nodes = nodes.chain(&mut interface.initializers).chain(&mut interface.kept);
            nodes.filter(|node| **node == root).for_each(|node| *node = heir.unwrap_or(first));
            self.graph.set_interface(interface);
        }

        let old = self.remove(root, change);
        for (value, old) in values.iter().zip(old.results).filter(|(value, _)| value.node.index() >= base) {
            let fed = self.graph.is_fed(*value);
            let is_literal = self.graph[value.node].literal().is_some();
            let new = &mut self.graph.results_mut(value.node)[value.port as usize];
            // The value is the same, so what inference knew of it still holds, symbols included.
            if (fed || !is_literal) && old.shape.rank().is_some() && new.shape.to_known().is_none() {
                *new = Type { dtype: new.dtype, is_ref: new.is_ref, ..old };
            }
        }
        match (heir, values.first()) {
            (Some(heir), _) => self.graph.rename(heir, old.name),
            (None, Some(value)) if value.node.index() < base => self.graph.record_source(value.node, root),
            _ => {}
        }
        heir.or(values.first().map(|value| value.node))
    }

    /// Adds the one node that can carry a public name for values from several.
    fn gather_under_one_name(&mut self, root: NodeId, values: &mut [Value]) -> NodeId {
        let interface = self.graph.interface();
        let ports = interface.inputs.iter().chain(&interface.outputs).filter(|port| port.value.node == root);
        let count = ports.map(|port| port.value.port as usize + 1).max().unwrap_or(1);
        let public = &mut values[..count];
        let node = match *public {
            [only] => identity(only, self.graph.ty(only)),
            _ => Node::new("IdentityN", public.iter().copied())
                .with_attr("T", public.iter().map(|&value| self.graph.ty(value).dtype).collect::<Vec<_>>())
                .with_results(
                    public.iter().map(|&value| Type { is_ref: false, ..self.graph.ty(value).clone() }),
                ),
        };
        let id = self.push(node, root);
        self.graph.link(id);
        public.iter_mut().enumerate().for_each(|(port, value)| *value = id.result(port));
        id
    }

    fn anchor_node(&mut self, anchor: Anchor, root: NodeId) -> NodeId {
        let value = match anchor {
            Anchor::Node(id) => return id,
            Anchor::Value(value) => value,
        };
        let graph = &*self.graph;
        let plain =
            |id: NodeId| graph[id].op == "Identity" && graph[id].controls.is_empty() && !graph.is_pinned(id);
        let existing = graph.users(value).find(|&id| id != root && plain(id));
        existing.unwrap_or_else(|| {
            let id = self.push(identity(value, self.graph.ty(value)), root);
            self.graph.link(id);
            id
        })
    }

    /// Adds an unlinked node beside `root`, under a free name.
    fn push(&mut self, mut node: Node, root: NodeId) -> NodeId {
        let beside = &self.graph[root];
        let stem =
            if node.name.is_empty() { format_smolstr!("{}/{}", beside.name, node.op) } else { node.name };
        node.name = stem.clone();
        while self.graph.find(&node.name).is_some() {
            let suffix = self.next_suffix.entry(stem.clone()).or_default();
            *suffix += 1;
            node.name = format_smolstr!("{stem}_{suffix}");
        }
        if node.device.is_empty() {
            node.device = beside.device.clone();
        }
        if let (None, Some(group)) = (node.attrs.get(COLOCATION), beside.attrs.get(COLOCATION)) {
            node.attrs.insert(COLOCATION, group.clone());
        }
        let id = self.graph.push(node, true);
        self.graph.record_source(id, root);
        id
    }

    /// Removes those of `released`, and of their producers in turn, that nothing needs any more.
    fn release(&mut self, mut released: Vec<NodeId>, heir: Option<NodeId>, change: &mut Change) {
        while let Some(id) = released.pop() {
            let Some(node) = self.graph.get(id) else { continue };
            let unused = self.graph.uses(id).is_empty() && !self.graph.is_pinned(id);
            if unused && self.semantics.role(node) == Role::Value {
                released.extend(self.remove(id, change).predecessors());
                heir.into_iter().for_each(|heir| self.graph.record_source(heir, id));
            } else {
                change.touched.push(id);
            }
        }
    }

    fn remove(&mut self, id: NodeId, change: &mut Change) -> Node {
        change.removed.push(id);
        self.removed_any = true;
        self.graph.unlink(id);
        self.graph.take(id)
    }

    fn drop_repeated_controls(&mut self) {
        let mut ids: Vec<_> = self.regrouped.drain().filter(|&id| self.graph.get(id).is_some()).collect();
        ids.sort();
        for id in ids {
            let mut seen = FxHashSet::default();
            self.graph.update(id, |node| node.controls.retain(|control| seen.insert(*control)));
        }
    }

    /// TensorFlow refuses to import a node that is colocated with one that does not exist.
    fn drop_stale_colocation(&mut self) {
        let graph = &*self.graph;
        let is_current = |item: &Attr| {
            item.to::<&str>()
                .and_then(|group| group.strip_prefix("loc:@"))
                .is_none_or(|name| graph.find(name).is_some())
        };
        let mut repaired = Vec::new();
        for (id, node) in graph.nodes() {
            if let Some(Attr::List(groups)) = node.attrs.get(COLOCATION)
                && !groups.iter().all(is_current)
            {
                repaired
                    .push((id, groups.iter().filter(|group| is_current(group)).cloned().collect::<Vec<_>>()));
            }
        }
        for (id, groups) in repaired {
            self.graph.update(id, |node| {
                node.attrs.remove(COLOCATION);
                if !groups.is_empty() {
                    node.attrs.insert(COLOCATION, groups);
                }
            });
        }
    }
}

impl Drop for Rewriter<'_> {
    fn drop(&mut self) {
        self.drop_repeated_controls();
        if self.removed_any {
            self.drop_stale_colocation();
        }
    }
}

/// Whether an existing node computes `value` from the root's own inputs, and so has its orderings already.
fn has_same_inputs(graph: &Graph, root: NodeId, value: Value) -> bool {
    let controls = |node: &Node| node.controls.iter().copied().collect::<FxHashSet<_>>();
    graph.get(value.node).is_some_and(|twin| {
        let root = &graph[root];
        twin.operands == root.operands
            && !(twin.is_control_flow() || graph.is_fed(value))
            && controls(twin) == controls(root)
    })
}

/// Walks from `values` through the added nodes: the ones where that ends, and the existing values that it meets.
fn frontier(edit: &Edit, values: &[Value]) -> (Vec<NodeId>, FxHashSet<Value>) {
    let (mut entries, mut kept, mut seen) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    let mut stack = values.to_vec();
    while let Some(value) = stack.pop() {
        if !edit.is_added(value.node) {
            kept.insert(value);
        } else if seen.insert(value.node) {
            let operands = &edit.added[value.node.index() - edit.base].operands;
            if !operands.iter().any(|operand| edit.is_added(operand.node)) {
                entries.push(value.node);
            }
            stack.extend(operands);
        }
    }
    (entries, kept)
}

fn identity(value: Value, ty: &Type) -> Node {
    Node::new("Identity", [value])
        .with_attr("T", ty.dtype)
        .with_results([Type { is_ref: false, ..ty.clone() }])
}
