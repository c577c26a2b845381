//! Which nodes have which op, so that a pass about a few ops need not visit the rest.

use rustc_hash::FxHashMap;

use super::Graph;
use crate::{Name, NodeId};

const REMOVED: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub(super) struct OpIndex {
    numbers: FxHashMap<Name, u32>,
    /// Each op that the graph has had, and how many nodes have it now.
    counts: Vec<(Name, usize)>,
    /// By [`NodeId::index`], a position in `counts`.
    of_node: Vec<u32>,
}

impl OpIndex {
    /// Notes a new node's op, a changed one, or with `None` that the node is gone.
    pub(super) fn set(&mut self, id: NodeId, op: Option<&Name>) {
        let number = op.map_or(REMOVED, |op| self.number(op));
        if self.of_node.len() <= id.index() {
            self.of_node.resize(id.index() + 1, REMOVED);
        }
        let old = std::mem::replace(&mut self.of_node[id.index()], number);
        self.counts.get_mut(old as usize).into_iter().for_each(|(_, count)| *count -= 1);
        self.counts.get_mut(number as usize).into_iter().for_each(|(_, count)| *count += 1);
    }

    fn number(&mut self, op: &Name) -> u32 {
        self.numbers.get(op).copied().unwrap_or_else(|| {
            let number = self.counts.len() as u32;
            self.counts.push((op.clone(), 0));
            self.numbers.insert(op.clone(), number);
            number
        })
    }
}

impl Graph {
    /// The ops that its nodes have, each once. This does not visit the nodes.
    pub fn ops(&self) -> impl Iterator<Item = &Name> {
        self.op_index.counts.iter().filter(|(_, count)| *count > 0).map(|(op, _)| op)
    }

    /// The nodes whose op is wanted, in the order of [`Graph::nodes`]. Each op is asked about once.
    pub fn nodes_of<F: FnMut(&str) -> bool>(
        &self,
        mut is_wanted: F,
    ) -> impl Iterator<Item = NodeId> + use<'_, F> {
        let OpIndex { counts, of_node, .. } = &self.op_index;
        let wanted: Vec<_> = counts.iter().map(|(op, count)| *count > 0 && is_wanted(op)).collect();
        let numbers = if wanted.contains(&true) { &of_node[..] } else { &[] };
        let found = numbers
            .iter()
            .enumerate()
            .filter(move |&(_, &number)| wanted.get(number as usize) == Some(&true));
        found.map(|(index, _)| NodeId::new(index))
    }
}
