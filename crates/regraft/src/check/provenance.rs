//! Follows a node of a transformed module back to the blockers of the original.
//!
//! A graph's own record of origins ends where a body is inlined. Names go further: a copy is named after its
//! original, and a new node after the one that it replaces. So a body's blocked nodes get marks in their names.

use regraft_ir::{Graph, Module, Node, NodeId, Result};
use regraft_legalize::{Blocker, Cause};
use regraft_pass::prelude::FxHashMap;

/// A number and a `_` follow it.
const MARK: &str = "_regraftblocker";

/// Blockers go by their positions in the original list, and a node by that of its first.
pub(super) struct Provenance<'a> {
    blockers: &'a [Blocker],
    in_main: FxHashMap<&'a str, usize>,
}

impl<'a> Provenance<'a> {
    pub(super) fn mark(module: &mut Module, blockers: &'a [Blocker]) -> Result<Provenance<'a>> {
        let (mut in_main, mut in_bodies) = (FxHashMap::default(), FxHashMap::<_, FxHashMap<_, _>>::default());
        for (index, blocker) in blockers.iter().enumerate().rev() {
            match (&blocker.function, &blocker.node) {
                (None, Some((_, name))) => in_main.insert(name.as_str(), index),
                (Some(function), Some((id, _))) => in_bodies.entry(function).or_default().insert(*id, index),
                (_, None) => None,
            };
        }
        for (name, function) in &mut module.functions {
            if let Some(marks) = in_bodies.get(name) {
                function.body = marked(&function.body, marks)?;
            }
        }
        Ok(Provenance { blockers, in_main })
    }

    /// The original blockers that are not removed if `blocker` is left in `module`.
    pub(super) fn blame(&self, module: &Module, blocker: &Blocker) -> Vec<usize> {
        let Some((id, name)) = &blocker.node else {
            return (0..self.blockers.len()).filter(|&index| self.blockers[index].node.is_none()).collect();
        };
        let graph = blocker.function.as_ref().map_or(&module.main, |name| &module.functions[name].body);
        let original = |name: &str| {
            let in_main = || self.in_main.get(name).copied().filter(|_| blocker.function.is_none());
            last_mark(name).filter(|&index| index < self.blockers.len()).or_else(in_main)
        };
        let mut nodes = Vec::from_iter(original(name));
        if nodes.is_empty() {
            nodes.extend(graph.origins(*id).into_iter().filter_map(|origin| original(origin)));
        }
        if nodes.is_empty() {
            nodes.extend(scopes(name).find_map(original));
        }
        nodes.into_iter().flat_map(|first| self.of_node(first, &blocker.cause)).collect()
    }

    /// How many blockers the original has.
    pub(super) fn len(&self) -> usize {
        self.blockers.len()
    }

    pub(super) fn cause(&self, index: usize) -> &Cause {
        &self.blockers[index].cause
    }

    /// The node's blocker of this cause. If it had none such, what became of it fails them all.
    fn of_node(&self, first: usize, cause: &Cause) -> Vec<usize> {
        let Blocker { function, node, .. } = &self.blockers[first];
        let is_same = |other: &&Blocker| other.function == *function && other.node == *node;
        let all = first..first + self.blockers[first..].iter().take_while(is_same).count();
        all.clone()
            .find(|&index| self.cause(index) == cause)
            .map_or_else(|| all.collect(), |index| vec![index])
    }
}

fn marked(body: &Graph, marks: &FxHashMap<NodeId, usize>) -> Result<Graph> {
    let node = |id: NodeId| match (body.get(id), marks.get(&id)) {
        (Some(node), Some(index)) => node.clone().named(format!("{}{MARK}{index}_", node.name)),
        (Some(node), None) => node.clone(),
        // Ids are positions, so one that was removed needs a filler.
        (None, _) => Node::new("NoOp", []).named(format!("removed{MARK}_{}", id.index())),
    };
    let mut copy = Graph::from_nodes((0..body.id_bound()).map(NodeId::new).map(node).collect())?.into_body();
    copy.set_interface(body.interface().clone());
    Ok(copy)
}

/// That of the innermost body, in an inlined node's name.
fn last_mark(name: &str) -> Option<usize> {
    name.rsplit_once(MARK)?.1.split_once('_')?.0.parse().ok()
}

/// A name or a message as it would have been without marks.
pub(super) fn unmarked(text: &str) -> String {
    let mut parts = text.split(MARK);
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.split_once('_').map_or(part, |(_, rest)| rest))).collect()
}

/// `a/b/c`, `a/b`, `a`
pub(super) fn scopes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(name.rsplit_once('/')?.0))
}
