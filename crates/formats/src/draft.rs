//! A main graph taken apart, for the few edits that belong to a file's form and not to a pass.

use regraft_ir::{Graph, Interface, Node, NodeId, Result};

/// Its ids are those of the graph that it was made from, until it is finished.
pub(crate) struct Draft {
    nodes: Vec<Option<Node>>,
    order: Vec<NodeId>,
    pub(crate) interface: Interface,
}

impl Draft {
    pub(crate) fn of(graph: &Graph) -> Result<Draft> {
        let nodes = (0..graph.id_bound()).map(|index| graph.get(NodeId::new(index)).cloned()).collect();
        Ok(Draft { nodes, order: crate::graph::order(graph)?, interface: graph.interface().clone() })
    }

    pub(crate) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("the node is in the draft")
    }

    /// Adds a node, with a number after its name if that is taken.
    pub(crate) fn add(&mut self, mut node: Node) -> NodeId {
        let stem = node.name.clone();
        for number in 1.. {
            if self.nodes.iter().flatten().all(|other| other.name != node.name) {
                break;
            }
            node.name = format!("{stem}_{number}").into();
        }
        let id = NodeId::new(self.nodes.len());
        self.order.push(id);
        self.nodes.push(Some(node));
        id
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
