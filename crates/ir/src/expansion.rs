//! How large a module is with functions' bodies in place of their calls. A small file can stand for any size.

use rustc_hash::FxHashMap;

use crate::{Graph, Module, Name, Node};

/// The measure of a graph, or of a node's functions, with all that they call. Recursion counts once.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Expansion {
    /// How many nodes there are, or `usize::MAX`.
    pub nodes: usize,
    /// The longest chain of calls.
    pub depth: usize,
}

/// The [`Expansion`] of each function of a module.
pub struct Expansions(FxHashMap<Name, Expansion>);

impl Expansions {
    /// Follows the functions of the nodes for which `counts` holds.
    pub fn new(module: &Module, counts: impl Fn(&Node) -> bool) -> Expansions {
        let mut known = Expansions(FxHashMap::default());
        let mut pending = Vec::from_iter(module.functions.keys().map(|name| (name, false)));
        while let Some((name, has_callees_done)) = pending.pop() {
            let body = &module.functions[name].body;
            let calls = || body.nodes().map(|(_, node)| node).filter(|node| counts(node));
            if has_callees_done {
                let own = known.sum(body.len(), calls().flat_map(|node| module.callees(node)));
                known.0.insert(name.clone(), own);
            } else if !known.0.contains_key(name) {
                known.0.insert(name.clone(), Expansion::default());
                pending.push((name, true));
                pending.extend(calls().flat_map(|node| module.callees(node)).map(|callee| (callee, false)));
            }
        }
        known
    }

    /// That of the functions which a node calls.
    pub fn of_node(&self, module: &Module, node: &Node) -> Expansion {
        self.sum(0, module.callees(node).into_iter())
    }

    /// That of a graph.
    pub fn of_graph(&self, module: &Module, graph: &Graph) -> Expansion {
        self.sum(graph.len(), graph.nodes().flat_map(|(_, node)| module.callees(node)))
    }

    /// The function with the longest chain of calls below it, and that chain's length.
    pub fn deepest(&self) -> Option<(&Name, usize)> {
        self.0.iter().map(|(name, found)| (name, found.depth)).max_by_key(|&(name, depth)| (depth, name))
    }

    fn sum<'a>(&self, nodes: usize, callees: impl Iterator<Item = &'a Name>) -> Expansion {
        callees.filter_map(|name| self.0.get(name)).fold(Expansion { nodes, depth: 0 }, |sum, callee| {
            Expansion {
                nodes: sum.nodes.saturating_add(callee.nodes),
                depth: sum.depth.max(callee.depth + 1),
            }
        })
    }
}
