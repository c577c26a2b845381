//! Node storage and use lists. Linking or unlinking one edge takes constant time.

mod ops;
mod wire;

use std::ops::Index;
use std::sync::OnceLock;

use regraft_tensor::Tensor;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Diagnostic, Interface, Name, Node, NodeId, Operand, Result, Type, Value};

/// A dataflow graph in SSA form. Once made, its structure changes only through a [`Rewriter`](crate::Rewriter).
#[derive(Clone, Debug, Default)]
pub struct Graph {
    slots: Vec<Slot>,
    by_name: FxHashMap<Name, NodeId>,
    op_index: ops::OpIndex,
    /// The topological order, from when it is asked for until the structure changes.
    pub(crate) order: OnceLock<Vec<NodeId>>,
    interface: Interface,
    mentioned: FxHashSet<NodeId>,
    fed: FxHashSet<Value>,
    is_body: bool,
}

#[derive(Clone, Debug, Default)]
struct Slot {
    /// Once removed, only the name is left, for provenance.
    node: Node,
    removed: bool,
    /// Whether a rewrite made the node, rather than the file.
    derived: bool,
    users: SmallVec<[Use; 2]>,
    /// Where each operand, then each control, is listed among its producer's users.
    listed_at: SmallVec<[u32; 4]>,
    /// The removed nodes whose work this one took over.
    sources: SmallVec<[NodeId; 4]>,
}

/// One edge, seen from the node that it leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The node that the edge enters.
    pub user: NodeId,
    /// Which of that node's inputs it is.
    pub edge: Edge,
}

/// A position among a node's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// An index into [`Node::operands`].
    Operand(u32),
    /// An index into [`Node::controls`].
    Control(u32),
}

impl Graph {
    /// Links nodes that refer to each other by position, in any order, into a main graph.
    /// Refuses repeated names, edges from nowhere, and cycles other than loops.
    pub fn from_nodes(nodes: Vec<Node>) -> Result<Graph> {
        let mut graph = Graph::default();
        graph.slots.reserve_exact(nodes.len());
        graph.by_name.reserve(nodes.len());
        for node in nodes {
            if graph.find(&node.name).is_some() {
                return Err(Diagnostic::new(3, format!("two nodes are named `{}`", node.name))
                    .at_node(node.name)
                    .help("rename one of them"));
            }
            graph.push(node, false);
        }
        for id in (0..graph.id_bound()).map(NodeId::new) {
            graph.check_edges(&graph[id], |producer| graph.get(producer))?;
            graph.link(id);
        }
        graph.topological_order()?;
        Ok(graph)
    }

    /// Makes this graph a function's body, whose callers know its values by position and not by name.
    pub fn into_body(self) -> Graph {
        Graph { is_body: true, ..self }
    }

    /// Whether this is a function's body.
    pub fn is_body(&self) -> bool {
        self.is_body
    }

    /// Whether a rewrite has added or removed a node.
    pub fn is_rewritten(&self) -> bool {
        self.len() < self.id_bound() || self.slots.last().is_some_and(|slot| slot.derived)
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// One more than the greatest [`NodeId::index`] so far: the length for a side table.
    pub fn id_bound(&self) -> usize {
        self.slots.len()
    }

    /// A node, unless it has been removed.
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.slots.get(id.index()).filter(|slot| !slot.removed).map(|slot| &slot.node)
    }

    /// The node of this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The nodes in the file's order, followed by those that rewrites made.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        let live = self.slots.iter().enumerate().filter(|(_, slot)| !slot.removed);
        live.map(|(index, slot)| (NodeId::new(index), &slot.node))
    }

    /// A value's type.
    pub fn ty(&self, value: Value) -> &Type {
        &self[value.node].results[value.port as usize]
    }

    /// A node's result types, for type inference to refine.
    pub fn results_mut(&mut self, id: NodeId) -> &mut [Type] {
        &mut self.slots[id.index()].node.results
    }

    /// The tensor of a `Const` that is not fed.
    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        self[value.node].literal().filter(|_| !self.is_fed(value))
    }

    /// What is known of a value, for [`Semantics`](crate::Semantics).
    pub fn operand(&self, value: Value) -> Operand<'_> {
        Operand { ty: self.ty(value), constant: self.constant(value) }
    }

    /// Every data and control edge that leaves a node. The interface is not among them.
    pub fn uses(&self, id: NodeId) -> &[Use] {
        &self.slots[id.index()].users
    }

    /// The nodes that take a value as an operand, once for each time that they do.
    pub fn users(&self, value: Value) -> impl Iterator<Item = NodeId> {
        self.uses(value.node)
            .iter()
            .filter(move |edge| self.used_value(edge) == Some(value))
            .map(|edge| edge.user)
    }

    /// The value that a data edge carries.
    pub fn used_value(&self, edge: &Use) -> Option<Value> {
        match edge.edge {
            Edge::Operand(index) => Some(self[edge.user].operands[index as usize]),
            Edge::Control(_) => None,
        }
    }

    /// Whether a node takes this value, or callers feed or fetch it.
    pub fn is_used(&self, value: Value) -> bool {
        self.users(value).next().is_some()
            || self.is_fed(value)
            || self.is_pinned(value.node) && self.interface.outputs.iter().any(|port| port.value == value)
    }

    /// What callers feed, fetch and run.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Sets what callers feed, fetch and run. Shapes that were inferred before may no longer hold.
    pub fn set_interface(&mut self, interface: Interface) {
        self.mentioned = interface.nodes().collect();
        self.fed = interface.inputs.iter().map(|port| port.value).collect();
        self.interface = interface;
    }

    /// Whether the interface mentions a node, which therefore must not vanish.
    pub fn is_pinned(&self, id: NodeId) -> bool {
        self.mentioned.contains(&id)
    }

    /// Whether callers supply a value.
    pub fn is_fed(&self, value: Value) -> bool {
        self.fed.contains(&value)
    }

    /// The names, sorted, of the file's nodes that a node is or took over from.
    pub fn origins(&self, id: NodeId) -> Vec<&Name> {
        let (mut names, mut stack, mut seen) = (Vec::new(), vec![id], FxHashSet::default());
        while let Some(id) = stack.pop() {
            let slot = &self.slots[id.index()];
            names.extend((!slot.derived).then_some(&slot.node.name));
            stack.extend(slot.sources.iter().filter(|&&source| seen.insert(source)));
        }
        names.sort();
        names.dedup();
        names
    }

    /// Whether a rewrite has added nodes, so that [`Graph::nodes`] is no longer in a file's order.
    pub(crate) fn has_derived_nodes(&self) -> bool {
        self.slots.iter().any(|slot| slot.derived)
    }

    pub(crate) fn check_edges<'a>(
        &self,
        node: &Node,
        get: impl Fn(NodeId) -> Option<&'a Node>,
    ) -> Result<()> {
        let error = |message: String| Err(Diagnostic::new(4, message).at_node(node.name.clone()));
        if node.predecessors().any(|producer| get(producer).is_none()) {
            return error(format!("`{}` takes an input from a node that is not in the graph", node.name));
        }
        for Value { node: producer, port } in &node.operands {
            if let Some(Node { name, op, results, .. }) = get(*producer)
                && *port as usize >= results.len()
            {
                let count = results.len();
                return error(format!(
                    "`{}` takes `{name}:{port}`, but that {op} has {count} result(s)",
                    node.name
                ));
            }
        }
        Ok(())
    }

    /// Adds a node with a free name. Its edges are not in any use list until [`Graph::link`].
    pub(crate) fn push(&mut self, node: Node, derived: bool) -> NodeId {
        let id = NodeId::new(self.slots.len());
        self.by_name.insert(node.name.clone(), id);
        self.op_index.set(id, Some(&node.op));
        self.order.take();
        self.slots.push(Slot { node, derived, ..Slot::default() });
        id
    }

    pub(crate) fn link(&mut self, user: NodeId) {
        let node = &self[user];
        let (operands, controls) = (node.operands.len() as u32, node.controls.len() as u32);
        for edge in (0..operands).map(Edge::Operand).chain((0..controls).map(Edge::Control)) {
            let position = self.list(Use { user, edge });
            self.slots[user.index()].listed_at.push(position);
        }
    }

    pub(crate) fn unlink(&mut self, user: NodeId) {
        let node = &self[user];
        let (operands, controls) = (node.operands.len() as u32, node.controls.len() as u32);
        for edge in (0..operands).map(Edge::Operand).chain((0..controls).map(Edge::Control)) {
            self.unlist(Use { user, edge });
        }
        self.slots[user.index()].listed_at.clear();
    }

    /// Makes an edge leave another node; a control edge ignores the port.
    pub(crate) fn repoint(&mut self, edge: Use, value: Value) {
        self.unlist(edge);
        let node = &mut self.slots[edge.user.index()].node;
        match edge.edge {
            Edge::Operand(index) => node.operands[index as usize] = value,
            Edge::Control(index) => node.controls[index as usize] = value.node,
        }
        *self.listed_at(edge) = self.list(edge);
    }

    pub(crate) fn add_control(&mut self, user: NodeId, control: NodeId) {
        let controls = &mut self.slots[user.index()].node.controls;
        controls.push(control);
        let edge = Edge::Control(controls.len() as u32 - 1);
        let position = self.list(Use { user, edge });
        self.slots[user.index()].listed_at.push(position);
    }

    /// Changes a node in any way but its name.
    pub(crate) fn update(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        self.unlink(id);
        let node = &mut self.slots[id.index()].node;
        change(node);
        self.op_index.set(id, Some(&node.op));
        self.order.take();
        self.link(id);
    }

    pub(crate) fn rename(&mut self, id: NodeId, name: Name) {
        let old = std::mem::replace(&mut self.slots[id.index()].node.name, name.clone());
        self.by_name.remove(&old);
        self.by_name.insert(name, id);
    }

    /// Removes an unlinked node, and returns it.
    pub(crate) fn take(&mut self, id: NodeId) -> Node {
        let slot = &mut self.slots[id.index()];
        let tombstone = Node::default().named(slot.node.name.clone());
        let node = std::mem::replace(&mut slot.node, tombstone);
        slot.removed = true;
        self.by_name.remove(&node.name);
        self.op_index.set(id, None);
        self.order.take();
        node
    }

    pub(crate) fn record_source(&mut self, id: NodeId, source: NodeId) {
        self.slots[id.index()].sources.push(source);
    }

    fn producer(&self, edge: Use) -> NodeId {
        let node = &self.slots[edge.user.index()].node;
        match edge.edge {
            Edge::Operand(index) => node.operands[index as usize].node,
            Edge::Control(index) => node.controls[index as usize],
        }
    }

    fn listed_at(&mut self, edge: Use) -> &mut u32 {
        let slot = &mut self.slots[edge.user.index()];
        match edge.edge {
            Edge::Operand(index) => &mut slot.listed_at[index as usize],
            Edge::Control(index) => &mut slot.listed_at[slot.node.operands.len() + index as usize],
        }
    }

    fn list(&mut self, edge: Use) -> u32 {
        self.order.take();
        let producer = self.producer(edge);
        let users = &mut self.slots[producer.index()].users;
        users.push(edge);
        users.len() as u32 - 1
    }

    fn unlist(&mut self, edge: Use) {
        let (producer, position) = (self.producer(edge), *self.listed_at(edge));
        let users = &mut self.slots[producer.index()].users;
        users.swap_remove(position as usize);
        if let Some(&moved) = users.get(position as usize) {
            *self.listed_at(moved) = position;
        }
    }
}

/// Panics if the node has been removed.
impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.get(id).expect("the node is in this graph")
    }
}
