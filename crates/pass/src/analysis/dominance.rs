use std::ops::Range;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use regraft_ir::{Graph, Module, NodeId, Result};

use super::GraphAnalysis;

/// Which nodes lie on every path to a node from the graph's sources, along operands and control edges.
/// The sources are the nodes that wait for nothing, constants among them, and the fed nodes.
pub struct Dominators(Tree);

/// Which nodes lie on every path from a node to the graph's ends: the nodes that the interface fetches or
/// runs, and those that nothing uses. All that a node post-dominates is there for that node alone.
pub struct PostDominators(Tree);

impl GraphAnalysis for Dominators {
    fn of(graph: &Graph, _: &Module) -> Result<Dominators> {
        let sources =
            graph.nodes().filter(|(_, node)| node.predecessors().next().is_none()).map(|(id, _)| id);
        let fed = graph.interface().inputs.iter().map(|port| port.value.node);
        Ok(Dominators(Tree::new(graph, sources.chain(fed), edges(graph))))
    }
}

impl GraphAnalysis for PostDominators {
    fn of(graph: &Graph, _: &Module) -> Result<PostDominators> {
        let interface = graph.interface();
        let ends = (graph.nodes().map(|(id, _)| id).filter(|&id| graph.uses(id).is_empty()))
            .chain(interface.outputs.iter().map(|port| port.value.node))
            .chain(interface.targets.iter().map(|target| target.node))
            .chain(interface.initializers.iter().chain(&interface.kept).copied());
        Ok(PostDominators(Tree::new(graph, ends, edges(graph).map(|(from, to)| (to, from)))))
    }
}

impl Dominators {
    /// Whether every path to `b` crosses `a`. A node dominates itself.
    pub fn dominates(&self, a: NodeId, b: NodeId) -> bool {
        self.0.is_above(a, b)
    }

    /// The last other node that every path to this one crosses.
    pub fn immediate(&self, id: NodeId) -> Option<NodeId> {
        self.0.parents[id.index()]
    }
}

impl PostDominators {
    /// Whether every path from `b` crosses `a`. A node post-dominates itself.
    pub fn post_dominates(&self, a: NodeId, b: NodeId) -> bool {
        self.0.is_above(a, b)
    }

    /// The first other node that every path from this one crosses.
    pub fn immediate(&self, id: NodeId) -> Option<NodeId> {
        self.0.parents[id.index()]
    }
}

fn edges(graph: &Graph) -> impl Iterator<Item = (NodeId, NodeId)> {
    graph.nodes().flat_map(|(id, node)| node.predecessors().map(move |producer| (producer, id)))
}

struct Tree {
    parents: Vec<Option<NodeId>>,
    /// The positions of each node's subtree in a walk from the top, so that a question takes constant time.
    spans: Vec<Range<usize>>,
}

impl Tree {
    fn new(
        graph: &Graph,
        roots: impl Iterator<Item = NodeId>,
        edges: impl Iterator<Item = (NodeId, NodeId)>,
    ) -> Tree {
        let top = graph.id_bound();
        let edges =
            edges.map(|(from, to)| (from.index(), to.index())).chain(roots.map(|id| (top, id.index())));
        let edges = edges.chain([(top, top)]).map(|(from, to)| (from as u32, to as u32));
        // This walks with a stack of its own, as does the rest.
        let found = simple_fast(&DiGraph::<(), ()>::from_edges(edges), NodeIndex::new(top));
        let parent = |index| found.immediate_dominator(NodeIndex::new(index)).map_or(top, NodeIndex::index);

        let mut children = vec![Vec::new(); top + 1];
        (0..top).for_each(|index| children[parent(index)].push(index));
        let (mut spans, mut stack, mut position) = (vec![0..0; top + 1], vec![top], 0);
        while let Some(&index) = stack.last() {
            if let Some(child) = children[index].pop() {
                position += 1;
                spans[child].start = position;
                stack.push(child);
            } else {
                spans[index].end = position + 1;
                stack.pop();
            }
        }
        let parents = (0..top).map(parent).map(|index| (index != top).then(|| NodeId::new(index)));
        Tree { parents: parents.collect(), spans }
    }

    fn is_above(&self, a: NodeId, b: NodeId) -> bool {
        self.spans[a.index()].contains(&self.spans[b.index()].start)
    }
}
