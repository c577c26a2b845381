use regraft_tensor::Tensor;

use crate::{Diagnostic, Graph, Node, NodeId, Operand, Role, Semantics, Type, Value, View};

/// How closely a rewritten graph's results follow the original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Accuracy {
    /// The same bits.
    #[default]
    Exact,
    /// The same mathematics, rounded differently.
    Rounding,
    /// Information is lost.
    Lossy,
}

/// A staged change to one graph. It borrows nothing, and is valid until that graph next changes.
#[derive(Clone, Debug)]
pub struct Edit {
    pub(super) root: NodeId,
    /// The id that the first added node will have.
    pub(super) base: usize,
    pub(super) added: Vec<Node>,
    pub(super) updated: Vec<(NodeId, Node)>,
    /// What stands for the root's results, if the root goes.
    pub(super) replacement: Option<Vec<Value>>,
    pub(super) accuracy: Accuracy,
    pub(super) is_ordered_by_hand: bool,
    /// Building never fails on the spot, so that rewrites read straight; the first mistake waits here.
    pub(super) error: Option<Diagnostic>,
}

impl Edit {
    /// An edit around `root` that changes nothing yet.
    pub fn new(graph: &Graph, root: NodeId) -> Edit {
        Edit {
            root,
            base: graph.id_bound(),
            added: Vec::new(),
            updated: Vec::new(),
            replacement: None,
            accuracy: Accuracy::Exact,
            is_ordered_by_hand: false,
            error: None,
        }
    }

    /// Whether applying it would change nothing.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.updated.is_empty() && self.replacement.is_none() && self.error.is_none()
    }

    /// The existing nodes that it changes in place.
    pub fn updated(&self) -> impl Iterator<Item = NodeId> {
        self.updated.iter().map(|(id, _)| *id)
    }

    pub(super) fn is_added(&self, id: NodeId) -> bool {
        id.index() >= self.base
    }

    /// A node as it will be.
    pub(super) fn get<'a>(&'a self, graph: &'a Graph, id: NodeId) -> Option<&'a Node> {
        match id.index().checked_sub(self.base) {
            Some(index) => self.added.get(index),
            None => {
                self.updated.iter().find(|(other, _)| *other == id).map(|(_, node)| node).or(graph.get(id))
            }
        }
    }
}

/// Reads a graph as it will be, and stages an [`Edit`] around one *root* node. Dropping it changes nothing.
///
/// Added nodes are named after the root, and take its device, its colocation and its place in branches and loops.
pub struct Patch<'a> {
    graph: &'a Graph,
    semantics: &'a dyn Semantics,
    edit: Edit,
}

impl<'a> Patch<'a> {
    /// Continues to stage `edit`, which was begun on `graph`.
    pub fn new(graph: &'a Graph, semantics: &'a dyn Semantics, edit: Edit) -> Patch<'a> {
        Patch { graph, semantics, edit }
    }

    /// What has been staged.
    pub fn into_edit(self) -> Edit {
        self.edit
    }

    /// The graph without the staged changes.
    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// The node that is being rewritten.
    pub fn root(&self) -> NodeId {
        self.edit.root
    }

    /// A node, with the staged changes.
    pub fn node(&self, id: NodeId) -> &Node {
        self.edit.get(self.graph, id).expect("the node is in this graph or this patch")
    }

    /// The nodes that have been added. Their ids count on from [`Graph::id_bound`].
    pub fn added(&self) -> &[Node] {
        &self.edit.added
    }

    /// What was wrong with the first node that could not be built. Applying the edit would fail with it.
    pub fn mistake(&self) -> Option<&Diagnostic> {
        self.edit.error.as_ref()
    }

    /// Drops the added nodes whose results nothing uses, and which have no effect. The others get new ids.
    pub fn drop_unused(&mut self) {
        let Edit { base, added, updated, replacement, .. } = &mut self.edit;
        let place = |id: NodeId| id.index().checked_sub(*base);
        let stays = |node: &Node| node.results.is_empty() || self.semantics.role(node) != Role::Value;
        let mut pending: Vec<_> = (0..added.len()).filter(|&at| stays(&added[at])).collect();
        pending.extend(replacement.iter().flatten().filter_map(|value| place(value.node)));
        pending.extend(updated.iter().flat_map(|(_, node)| node.predecessors()).filter_map(place));
        let mut kept = std::collections::BTreeSet::new();
        while let Some(at) = pending.pop() {
            if kept.insert(at) {
                pending.extend(added[at].predecessors().filter_map(place));
            }
        }
        let kept = Vec::from_iter(kept);
        *added = kept.iter().map(|&at| std::mem::take(&mut added[at])).collect();
        let renumber = |id: &mut NodeId| {
            *id = place(*id).map_or(*id, |old| NodeId::new(*base + kept.partition_point(|&at| at < old)));
        };
        replacement.iter_mut().flatten().for_each(|value| renumber(&mut value.node));
        for node in added.iter_mut().chain(updated.iter_mut().map(|(_, node)| node)) {
            node.operands
                .iter_mut()
                .map(|value| &mut value.node)
                .chain(&mut node.controls)
                .for_each(renumber);
        }
    }

    /// A value's type; unknown for a result of a node that could not be built.
    pub fn ty(&self, value: Value) -> &Type {
        static UNKNOWN: Type = Type::UNKNOWN;
        self.node(value.node).results.get(value.port as usize).unwrap_or(&UNKNOWN)
    }

    /// The tensor of a `Const` that is not fed.
    pub fn constant_value(&self, value: Value) -> Option<&Tensor> {
        self.node(value.node).literal().filter(|_| !self.graph.is_fed(value))
    }

    /// The node that computes a value, if it is a `V`. Nothing computes a fed value.
    pub fn producer<V: View>(&self, value: Value) -> Option<V> {
        if self.graph.is_fed(value) { None } else { V::from_node(self.node(value.node)) }
    }

    /// Adds a node. Its type attributes and result types follow from its operands; its name is a hint.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        let operand = |&value: &Value| Operand { ty: self.ty(value), constant: self.constant_value(value) };
        let operands: Vec<_> = node.operands.iter().map(operand).collect();
        if let Err(error) = self.semantics.complete(&mut node, &operands) {
            let error = error.at_node(self.graph[self.edit.root].name.clone());
            self.edit
                .error
                .get_or_insert(error.note(format!("while building a {} to rewrite this node", node.op)));
        }
        self.edit.added.push(node);
        NodeId::new(self.edit.base + self.edit.added.len() - 1)
    }

    /// Adds a node, and returns its first result.
    pub fn build(&mut self, op: impl View) -> Value {
        self.add(op.into_node()).result(0)
    }

    /// Adds a constant.
    pub fn constant(&mut self, value: Tensor) -> Value {
        self.add(Node::constant(value)).result(0)
    }

    /// A node to change in place, in any way but its name. The caller keeps its attributes and result types right.
    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        if let Some(index) = id.index().checked_sub(self.edit.base) {
            return &mut self.edit.added[index];
        }
        let updated = &mut self.edit.updated;
        let at = updated.iter().position(|(other, _)| *other == id).unwrap_or_else(|| {
            updated.push((id, self.graph[id].clone()));
            updated.len() - 1
        });
        &mut updated[at].1
    }

    /// Removes the root, and gives its users `values` for its first results. Any further results must be unused.
    ///
    /// An added node whose results line up with the root's takes the root's name. Otherwise an `Identity`
    /// stays behind wherever a name or an ordering would be lost: see [`Patch::can_bypass`].
    pub fn replace(&mut self, values: impl IntoIterator<Item = Value>) {
        self.edit.replacement = Some(values.into_iter().collect());
    }

    /// Replaces the root with a new node, result for result.
    pub fn replace_with_node(&mut self, node: Node) -> NodeId {
        let id = self.add(node);
        let count = self.node(id).results.len().min(self.graph[self.edit.root].results.len());
        self.replace((0..count).map(|port| id.result(port)));
        id
    }

    /// Whether the root's users could take an existing `value` directly, with no `Identity` left behind
    /// to hold the root's name, its control edges, its branch or its read of a variable.
    pub fn can_bypass(&self, value: Value) -> bool {
        self.graph[self.edit.root].controls.is_empty()
            && super::anchors::can_bypass(self.graph, self.edit.root, value)
    }

    /// Declares that the staged nodes have all the control edges that they need, so that the rewriter adds none.
    /// This is for edits that build branches and loops. Their replacement values must come from added nodes.
    pub fn order_by_hand(&mut self) {
        self.edit.is_ordered_by_hand = true;
    }

    /// Declares that the edit is not exact.
    pub fn declare(&mut self, accuracy: Accuracy) {
        self.edit.accuracy = self.edit.accuracy.max(accuracy);
    }
}
