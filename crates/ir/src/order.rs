//! Orders and reachability. Nothing here recurses, so a chain of any length is fine.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::{Diagnostic, Graph, NodeId, Result};

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    Open,
    Done,
}

impl Graph {
    /// Every node after its operands and controls, except along a loop's `NextIteration → Merge` edges.
    /// A graph that is in such an order already keeps it.
    pub fn topological_order(&self) -> Result<Vec<NodeId>> {
        if let Some(order) = self.order.get() {
            return Ok(order.clone());
        }
        let order = self.sorted()?;
        Ok(self.order.get_or_init(|| order).clone())
    }

    fn sorted(&self) -> Result<Vec<NodeId>> {
        let mut order = Vec::with_capacity(self.len());
        let mut marks = vec![Mark::Unseen; self.id_bound()];
        let mut stack = Vec::new();
        for (root, _) in self.nodes() {
            if marks[root.index()] == Mark::Unseen {
                marks[root.index()] = Mark::Open;
                stack.push((root, self.forward_predecessors(root)));
            }
            while let Some((id, predecessors)) = stack.last_mut() {
                let id = *id;
                match predecessors.find(|next| marks[next.index()] != Mark::Done) {
                    Some(next) if marks[next.index()] == Mark::Open => return Err(self.cycle_through(next)),
                    Some(next) => {
                        marks[next.index()] = Mark::Open;
                        stack.push((next, self.forward_predecessors(next)));
                    }
                    None => {
                        marks[id.index()] = Mark::Done;
                        order.push(id);
                        stack.pop();
                    }
                }
            }
        }
        Ok(order)
    }

    /// By [`NodeId::index`], whether a node has to run for `roots` to. A fed value needs nothing.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.id_bound()];
        let mut stack: Vec<_> = roots.into_iter().collect();
        while let Some(id) = stack.pop() {
            if !std::mem::replace(&mut needed[id.index()], true) {
                let node = &self[id];
                stack.extend(
                    node.operands.iter().filter(|&&value| !self.is_fed(value)).map(|value| value.node),
                );
                stack.extend(&node.controls);
            }
        }
        needed
    }

    /// By [`NodeId::index`], whether a node runs in a call that fetches the outputs and runs the targets.
    pub fn needed_by_call(&self) -> Vec<bool> {
        let interface = self.interface();
        let fetched =
            interface.outputs.iter().filter(|port| !self.is_fed(port.value)).map(|port| port.value.node);
        self.needed_by(fetched.chain(interface.targets.iter().map(|target| target.node)))
    }

    fn forward_predecessors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let is_merge = self[id].is_merge();
        self[id].predecessors().filter(move |&producer| !(is_merge && self[producer].is_back_edge()))
    }

    fn cycle_through(&self, member: NodeId) -> Diagnostic {
        let edges = self.nodes().flat_map(|(id, _)| {
            self.forward_predecessors(id).map(move |producer| (producer.index() as u32, id.index() as u32))
        });
        let components = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges));
        let mut knot = components.into_iter().find(|nodes| nodes.contains(&NodeIndex::new(member.index())));
        let knot = knot.get_or_insert_default();
        knot.sort();
        let name = |node: &NodeIndex| format!("`{}`", self[NodeId::new(node.index())].name);
        let mut names: Vec<_> = knot.iter().take(8).map(name).collect();
        names.extend((knot.len() > 8).then(|| format!("and {} more", knot.len() - 8)));
        Diagnostic::new(5, format!("`{}` depends on itself", self[member].name))
            .at_node(self[member].name.clone())
            .note(format!("the cycle runs through {}", names.join(", ")))
            .help("remove one of its edges; only an edge from a NextIteration to a Merge may close a cycle")
    }
}
