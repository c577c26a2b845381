//! Order, uses and effects: one sweep each.

use regraft_ir::{Graph, Module, NodeId, Result, Value};
use regraft_ops::Effects;
use rustc_hash::FxHashMap;

use super::GraphAnalysis;

/// Every node after its operands and controls, except along a loop's back edges.
pub struct Order {
    nodes: Vec<NodeId>,
    positions: Vec<usize>,
}

impl GraphAnalysis for Order {
    fn of(graph: &Graph, _: &Module) -> Result<Order> {
        let (nodes, mut positions) = (graph.topological_order()?, vec![0; graph.id_bound()]);
        for (position, id) in nodes.iter().enumerate() {
            positions[id.index()] = position;
        }
        Ok(Order { nodes, positions })
    }
}

impl Order {
    /// The nodes, from the inputs on.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    /// Where a node stands in [`Order::nodes`].
    pub fn position(&self, id: NodeId) -> usize {
        self.positions[id.index()]
    }
}

/// Who reads each value, leaving out the nodes that nothing in the interface needs.
/// [`Graph::uses`] lists every edge, and is always current.
pub struct Uses {
    is_live: Vec<bool>,
    /// `None` stands for a caller who fetches the value.
    readers: FxHashMap<Value, Vec<Option<NodeId>>>,
}

impl GraphAnalysis for Uses {
    fn of(graph: &Graph, _: &Module) -> Result<Uses> {
        let is_live = graph.needed_by(graph.interface().nodes());
        let live = graph.nodes().filter(|(id, _)| is_live[id.index()]);
        let reads = live.flat_map(|(id, node)| node.operands.iter().map(move |&value| (value, Some(id))));
        let mut readers = FxHashMap::<_, Vec<_>>::default();
        for (value, reader) in reads.chain(graph.interface().outputs.iter().map(|port| (port.value, None))) {
            readers.entry(value).or_default().push(reader);
        }
        Ok(Uses { is_live, readers })
    }
}

impl Uses {
    /// Whether the interface names a node or needs it.
    pub fn is_live(&self, id: NodeId) -> bool {
        self.is_live[id.index()]
    }

    /// How many operands of live nodes, and outputs, a value is.
    pub fn count(&self, value: Value) -> usize {
        self.readers.get(&value).map_or(0, Vec::len)
    }

    /// The one live node that reads a value, if nobody else reads or fetches it.
    pub fn only_user(&self, value: Value) -> Option<NodeId> {
        let (first, rest) = self.readers.get(&value)?.split_first()?;
        first.filter(|_| rest.iter().all(|reader| reader == first))
    }
}

/// What each node does besides computing its results, calls included.
pub struct NodeEffects {
    own: Vec<Effects>,
    upstream: Vec<Effects>,
}

impl GraphAnalysis for NodeEffects {
    fn of(graph: &Graph, module: &Module) -> Result<NodeEffects> {
        let mut own = vec![Effects::NONE; graph.id_bound()];
        for (id, node) in
            graph.nodes().filter(|(id, _)| !graph.is_fed(id.result(0)) || graph[*id].results.len() > 1)
        {
            own[id.index()] = regraft_ops::effects(module, node);
        }
        // A node's effects can only grow, and a few times at most, so this is linear even around loops.
        let mut upstream = own.clone();
        let mut grown: Vec<_> =
            graph.nodes().map(|(id, _)| id).filter(|id| !own[id.index()].is_pure()).collect();
        while let Some(id) = grown.pop() {
            for edge in graph.uses(id) {
                let joined = upstream[edge.user.index()] | upstream[id.index()];
                let is_cut = graph.used_value(edge).is_some_and(|value| graph.is_fed(value));
                if !is_cut && std::mem::replace(&mut upstream[edge.user.index()], joined) != joined {
                    grown.push(edge.user);
                }
            }
        }
        Ok(NodeEffects { own, upstream })
    }
}

impl NodeEffects {
    /// The effects of the node itself. A node whose only result is fed does not run, and has none.
    pub fn own(&self, id: NodeId) -> Effects {
        self.own[id.index()]
    }

    /// The effects of the node and of all that has to run before it.
    pub fn upstream(&self, id: NodeId) -> Effects {
        self.upstream[id.index()]
    }
}
