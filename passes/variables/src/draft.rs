//! A graph taken apart, for changes of type that run through many nodes and signatures at once.

use ir::Semantics;
use regraft_pass::prelude::*;

/// Annotations of a node's results, which go stale when their types change.
const RESULT_ATTRS: [&str; 4] = ["_output_shapes", "_handle_data", "_handle_dtypes", "_handle_shapes"];

/// Its ids are those of the graph that it was made from, until it is finished.
pub(crate) struct Draft {
    nodes: Vec<Option<Node>>,
    names: FxHashSet<Name>,
    is_body: bool,
    pub(crate) interface: ir::Interface,
}

impl Draft {
    pub(crate) fn of(graph: &Graph) -> Draft {
        Draft {
            nodes: (0..graph.id_bound()).map(|index| graph.get(NodeId::new(index)).cloned()).collect(),
            names: graph.nodes().map(|(_, node)| node.name.clone()).collect(),
            is_body: graph.is_body(),
            interface: graph.interface().clone(),
        }
    }

    /// `stem`, with a number after it if a node has that name.
    pub(crate) fn free_name(&self, stem: &str) -> Name {
        first_free(stem, |name| self.names.contains(name))
    }

    /// Adds a node under a free name. Its type attributes and results follow from its operands.
    pub(crate) fn add(&mut self, stem: &str, mut node: Node) -> Result<NodeId> {
        node.name = self.free_name(stem);
        self.complete(&mut node)?;
        self.names.insert(node.name.clone());
        self.nodes.push(Some(node));
        Ok(NodeId::new(self.nodes.len() - 1))
    }

    /// Adds a node that helps `owner`: named after it, on its device, and waiting for what it waits for.
    pub(crate) fn add_for(&mut self, owner: NodeId, mut node: Node) -> Result<Value> {
        let owner = &self[owner];
        node.device = owner.device.clone();
        node.controls.extend(owner.controls.iter().copied());
        Ok(self.add(&format!("{}/{}", owner.name, node.op), node)?.result(0))
    }

    /// Adds a constant that lives in the branch or the loop of the value `beside`.
    pub(crate) fn constant_for(&mut self, owner: NodeId, beside: Value, value: Tensor) -> Result<Value> {
        let mut node = Node::constant(value);
        node.controls.push(self.anchor(beside)?);
        self.add_for(owner, node)
    }

    /// A node to wait for in order to wait for a value.
    pub(crate) fn anchor(&mut self, value: Value) -> Result<NodeId> {
        let source = &self[value.node];
        match source.is_switch() {
            true => self.add(&format!("{}/taken", source.name), Node::new("Identity", [value])),
            false => Ok(value.node),
        }
    }

    /// Puts another op in a node's place, with its name, device and control edges.
    pub(crate) fn replace(&mut self, id: NodeId, mut node: Node) -> Result<()> {
        let old = &self[id];
        (node.name, node.device) = (old.name.clone(), old.device.clone());
        node.controls.extend(old.controls.iter().copied());
        self.complete(&mut node)?;
        self[id] = node;
        Ok(())
    }

    /// Gives a node a free name, and frees its old one.
    pub(crate) fn rename(&mut self, id: NodeId, name: Name) {
        let old = std::mem::replace(&mut self[id].name, name.clone());
        self.names.remove(&old);
        self.names.insert(name);
    }

    pub(crate) fn wait_for(&mut self, id: NodeId, control: NodeId) {
        if !self[id].controls.contains(&control) {
            self[id].controls.push(control);
        }
    }

    /// Changes the type of a result, and forgets what was noted of the old one.
    pub(crate) fn retype(&mut self, value: Value, ty: Type) {
        let node = &mut self[value.node];
        match node.results.get_mut(value.port as usize) {
            Some(old) => *old = ty,
            None => node.results.push(ty),
        }
        node.attrs.retain(|name, _| !RESULT_ATTRS.contains(&name.as_str()));
        node.carried = None;
    }

    pub(crate) fn ty(&self, value: Value) -> &Type {
        &self[value.node].results[value.port as usize]
    }

    /// Nothing that stays may use the node.
    pub(crate) fn remove(&mut self, id: NodeId) {
        if let Some(node) = self.nodes[id.index()].take() {
            self.names.remove(&node.name);
        }
    }

    pub(crate) fn finish(mut self) -> Result<Graph> {
        let mut places = Vec::with_capacity(self.nodes.len());
        let mut nodes = Vec::new();
        for node in self.nodes {
            places.push(NodeId::new(if node.is_some() { nodes.len() } else { u32::MAX as usize }));
            nodes.extend(node);
        }
        let renumber = |id: &mut NodeId| *id = places[id.index()];
        for node in &mut nodes {
            let operands = node.operands.iter_mut().map(|value| &mut value.node);
            operands.chain(&mut node.controls).for_each(renumber);
            let mut seen = FxHashSet::default();
            node.controls.retain(|control| seen.insert(*control));
            if !self.is_body {
                drop_stale_colocation(node, &self.names);
            }
        }
        let ir::Interface { inputs, outputs, targets, initializers, kept } = &mut self.interface;
        inputs.iter_mut().chain(outputs).for_each(|port| renumber(&mut port.value.node));
        targets.iter_mut().map(|target| &mut target.node).chain(initializers).chain(kept).for_each(renumber);
        let mut graph = Graph::from_nodes(nodes)?;
        graph.set_interface(self.interface);
        Ok(if self.is_body { graph.into_body() } else { graph })
    }

    fn complete(&self, node: &mut Node) -> Result<()> {
        let operand = |&value: &Value| ir::Operand { ty: self.ty(value), constant: None };
        let operands: Vec<_> = node.operands.iter().map(operand).collect();
        ops::TensorFlow.complete(node, &operands).map_err(|error| error.at_node(node.name.clone()))
    }
}

impl std::ops::Index<NodeId> for Draft {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.nodes[id.index()].as_ref().expect("the node is in the draft")
    }
}

impl std::ops::IndexMut<NodeId> for Draft {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("the node is in the draft")
    }
}

/// `stem`, or else the first of `stem_1`, `stem_2` and so on that is not taken.
pub(crate) fn first_free(stem: &str, is_taken: impl Fn(&str) -> bool) -> Name {
    let (mut name, mut number) = (stem.to_owned(), 0);
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name.into()
}

/// Another op on a node's operands, with those of its attributes that the op has too.
pub(crate) fn with_op(node: &Node, op: &str) -> Node {
    let mut attrs = node.attrs.clone();
    let signature = ops::signature(op);
    attrs.retain(|name, _| name == "_class" || signature.is_some_and(|it| it.attr_def(name).is_some()));
    Node { attrs, ..Node::new(op, node.operands.iter().copied()) }
}

fn drop_stale_colocation(node: &mut Node, names: &FxHashSet<Name>) {
    node.attrs.retain(|name, attr| match attr {
        Attr::List(groups) if name == "_class" => {
            groups.retain(|group| {
                let other = group.to::<&str>().and_then(|group| group.strip_prefix("loc:@"));
                other.is_none_or(|other| names.contains(other))
            });
            !groups.is_empty()
        }
        _ => true,
    });
}
