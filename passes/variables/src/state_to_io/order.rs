//! Numbers the values that one variable goes through in one graph, and tells which of them each node meets.

use regraft_pass::prelude::*;

use crate::timing::{walk_back, walk_on};

/// Version 0 is the value on entry, and version `n` is what the `n`th write leaves.
pub(super) struct Versions {
    /// In topological order.
    pub(super) writes: Vec<NodeId>,
    /// The last write that a node waits for.
    after: FxHashMap<NodeId, usize>,
    /// The first write that waits for a node.
    before: FxHashMap<NodeId, usize>,
}

impl Versions {
    pub(super) fn new(graph: &Graph, writes: Vec<NodeId>) -> Versions {
        let (mut after, mut before) = (FxHashMap::default(), FxHashMap::default());
        let claim = |marks: &mut FxHashMap<NodeId, usize>, id, index: usize| {
            !marks.contains_key(&id) && marks.insert(id, index + 1).is_none()
        };
        for (index, &write) in writes.iter().enumerate().rev() {
            walk_on(graph, write, |id| claim(&mut after, id, index));
        }
        for (index, &write) in writes.iter().enumerate() {
            walk_back(graph, write, |id| claim(&mut before, id, index));
        }
        Versions { writes, after, before }
    }

    /// The version that a node finds.
    pub(super) fn met_by(&self, id: NodeId) -> usize {
        self.after.get(&id).copied().unwrap_or(0)
    }

    /// The version that a node's results hold.
    pub(super) fn left_by(&self, id: NodeId) -> usize {
        self.met_by(id) + usize::from(self.writes.get(self.met_by(id)) == Some(&id))
    }

    /// The write that may overwrite a version before the node `id` is done with it.
    pub(super) fn rival(&self, id: NodeId, version: usize) -> Option<NodeId> {
        let next = *self.writes.get(version)?;
        (next != id && self.before.get(&id) != Some(&(version + 1))).then_some(next)
    }
}
