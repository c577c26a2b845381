//! Finds the connected nodes that could all run in another layout.

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use super::Freedom;
use super::change::Change;
use super::members::{Member, may_join};
use crate::moves::is_move;

/// How many regions may consider one node in a round, which keeps a round linear.
const MAX_VISITS: u8 = 8;

/// What the searches of one round have seen.
#[derive(Default)]
pub(super) struct Search {
    visits: FxHashMap<NodeId, u8>,
    /// The moves that some region has started from.
    entries: FxHashSet<NodeId>,
}

pub(super) struct Region {
    pub(super) change: Change,
    pub(super) members: BTreeMap<NodeId, Member>,
    /// The members, each after those that it reads.
    order: Vec<NodeId>,
}

impl Search {
    /// The region that a move leads into, unless it has been found from another.
    pub(super) fn region(&mut self, editor: &Editor<'_>, entry: NodeId, freedom: Freedom) -> Option<Region> {
        let graph = editor.graph();
        (graph.get(entry).is_some() && self.entries.insert(entry)).then_some(())?;
        let change = Change::behind(graph, entry.result(0))?;
        let readers =
            |id| graph.uses(id).iter().filter(|edge| graph.used_value(edge).is_some()).map(|edge| edge.user);
        let (mut members, mut seen) = (BTreeMap::new(), FxHashSet::default());
        let mut pending: Vec<_> = readers(entry).collect();
        while let Some(id) = pending.pop() {
            if !may_join(&graph[id].op, &change) || !seen.insert(id) || !editor.is_in_scope(id) {
                continue;
            }
            let visits = self.visits.entry(id).or_default();
            *visits = visits.saturating_add(1);
            let Some(member) =
                (*visits <= MAX_VISITS).then(|| Member::of(graph, id, &change, freedom)).flatten()
            else {
                continue;
            };
            for value in member.data() {
                if !change.is_behind(graph, value) {
                    pending.push(value.node);
                } else if self.entries.insert(value.node) {
                    pending.extend(readers(value.node));
                }
            }
            if !member.is_last {
                pending.extend(readers(id));
            }
            members.insert(id, member);
        }
        (!members.is_empty()).then(|| Region { change, order: in_order(&members), members })
    }
}

fn in_order(members: &BTreeMap<NodeId, Member>) -> Vec<NodeId> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<_> = members.keys().rev().map(|&id| (id, false)).collect();
    while let Some((id, is_ready)) = stack.pop() {
        if is_ready {
            order.push(id);
        } else if let Some(member) = members.get(&id).filter(|_| seen.insert(id)) {
            stack.push((id, true));
            stack.extend(member.data().map(|value| (value.node, false)));
        }
    }
    order
}

impl Region {
    /// The parts that are worth pricing, each in order: what lies between moves, what follows the moves that lead
    /// in, and the whole. A minimum cut would sometimes do better, but not in linear time.
    pub(super) fn parts(&self, graph: &Graph) -> Vec<Vec<NodeId>> {
        let mut after = FxHashSet::default();
        for &id in &self.order {
            if self.members[&id]
                .data()
                .any(|value| after.contains(&value.node) || self.change.is_behind(graph, value))
            {
                after.insert(id);
            }
        }
        let mut between = FxHashSet::default();
        for &id in self.order.iter().rev().filter(|id| after.contains(id)) {
            let mut users = graph.uses(id).iter().map(|edge| edge.user);
            if self.members[&id].is_last
                || users.any(|user| between.contains(&user) || is_move(&graph[user].op))
            {
                between.insert(id);
            }
        }
        let among =
            |set: FxHashSet<NodeId>| self.order.iter().copied().filter(|id| set.contains(id)).collect();
        let mut parts = vec![among(between), among(after), self.order.clone()];
        parts.dedup();
        parts
    }
}
