//! A main graph taken apart, for the few edits that belong to a file's form and not to a pass.

use regraft_ir::{Attr, Graph, Interface, Name, Node, NodeId, Result};
use rustc_hash::FxHashMap;

use crate::variables::is_variable;

/// Its ids are those of the graph that it was made from, until it is finished.
pub(crate) struct Draft {
    nodes: Vec<Option<Node>>,
    order: Vec<NodeId>,
    names: FxHashMap<Name, NodeId>,
    pub(crate) interface: Interface,
}

impl Draft {
    pub(crate) fn of(graph: &Graph) -> Result<Draft> {
        let nodes = (0..graph.id_bound()).map(|index| graph.get(NodeId::new(index)).cloned()).collect();
        let names = graph.nodes().map(|(id, node)| (node.name.clone(), id)).collect();
        Ok(Draft { nodes, names, order: crate::graph::order(graph)?, interface: graph.interface().clone() })
    }

    pub(crate) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("the node is in the draft")
    }

    /// Adds a node, with a number after its name if that is taken.
    pub(crate) fn add(&mut self, mut node: Node) -> NodeId {
        let id = NodeId::new(self.nodes.len());
        node.name = self.claim(&node.name, id);
        self.order.push(id);
        self.nodes.push(Some(node));
        id
    }

    fn claim(&mut self, stem: &Name, id: NodeId) -> Name {
        let numbered = (1..).map(|number| Name::from(format!("{stem}_{number}")));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        let name = names.find(|name| !self.names.contains_key(name)).expect("the numbers do not end");
        self.names.insert(name.clone(), id);
        name
    }

    /// Removes a node that no other uses.
    pub(crate) fn remove(&mut self, id: NodeId) {
        self.nodes[id.index()] = None;
        self.interface.kept.retain(|&kept| kept != id);
        self.interface.targets.retain(|target| target.node != id);
    }

    /// Gives nodes these names, which all differ. Other nodes that have them get a number.
    pub(crate) fn rename(&mut self, wanted: &[(NodeId, Name)]) {
        let displaced = wanted.iter().filter_map(|(id, name)| self.names.insert(name.clone(), *id));
        let displaced: Vec<_> = displaced.filter(|old| wanted.iter().all(|(id, _)| id != old)).collect();
        let mut renames = wanted.to_vec();
        for id in displaced {
            let Some(node) = &mut self.nodes[id.index()] else { continue };
            let old = node.name.clone();
            // State without a shared name goes by its node's.
            if is_variable(node)
                && node.attrs.get("shared_name").and_then(Attr::to::<&str>).is_none_or(str::is_empty)
            {
                node.attrs.insert("shared_name", old.as_str());
            }
            renames.push((id, self.claim(&old, id)));
        }
        let mut colocations = FxHashMap::default();
        for (id, name) in renames {
            let old = std::mem::replace(&mut self.node_mut(id).name, name.clone());
            colocations.insert(Attr::from(format!("loc:@{old}")), Attr::from(format!("loc:@{name}")));
        }
        for node in self.nodes.iter_mut().flatten() {
            let Some(Attr::List(groups)) = node.attrs.get("_class") else { continue };
            let groups = groups.iter().map(|group| colocations.get(group).unwrap_or(group).clone()).collect();
            node.attrs.insert("_class", Attr::List(groups));
        }
    }

    pub(crate) fn finish(mut self) -> Result<Graph> {
        self.order.retain(|id| self.nodes[id.index()].is_some());
        let mut places = vec![NodeId::new(self.order.len()); self.nodes.len()];
        self.order.iter().enumerate().for_each(|(place, id)| places[id.index()] = NodeId::new(place));
        let renumber = |id: &mut NodeId| *id = places[id.index()];
        let mut nodes: Vec<Node> = self.order.iter().filter_map(|id| self.nodes[id.index()].take()).collect();
        for node in &mut nodes {
            node.operands
                .iter_mut()
                .map(|value| &mut value.node)
                .chain(&mut node.controls)
                .for_each(renumber);
        }
        let Interface { inputs, outputs, targets, initializers, kept } = &mut self.interface;
        inputs.iter_mut().chain(outputs).for_each(|port| renumber(&mut port.value.node));
        targets.iter_mut().map(|target| &mut target.node).chain(initializers).chain(kept).for_each(renumber);
        let mut graph = Graph::from_nodes(nodes)?;
        graph.set_interface(self.interface);
        Ok(graph)
    }
}
