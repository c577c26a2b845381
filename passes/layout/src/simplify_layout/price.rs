//! Counts what a change of layout would add and remove at a region's border, before anything is changed.

use regraft_pass::prelude::*;

use super::chains::stated_sizes;
use super::change::Change;
use super::members::Role;
use super::region::Region;
use crate::moves::{compose, inverse, is_move, is_private, permutation, same_shape, source, unit_axis};

/// A larger constant that has other users is not copied into a second layout.
const MAX_COPIED_BYTES: usize = 1 << 14;

/// How a member gets an operand from outside in the inner layout.
pub(super) enum Entry {
    /// It skips the move that made the outer layout.
    Skips(Value),
    /// One `Transpose` of this value replaces another.
    Permutes(Value, Vec<usize>),
    /// The constant is laid out anew.
    Constant,
    /// A new move is needed.
    Moves,
}

impl Entry {
    pub(super) fn of(graph: &Graph, value: Value, change: &Change) -> Entry {
        if let Some(tensor) = graph.constant(value) {
            let is_vector = tensor.dims().iter().filter(|&&size| size != 1).count() <= 1;
            let is_cheap =
                is_vector || tensor.stored_bytes() <= MAX_COPIED_BYTES || is_private(graph, value.node);
            let is_broadcast = matches!(change, Change::Axes(axes) if tensor.rank() < axes.places.len());
            if is_cheap || is_broadcast {
                return Entry::Constant;
            }
        }
        match (source(graph, value), permutation(graph, &graph[value.node]), change.permutation()) {
            (Some(from), ..) if change.is_behind(graph, value) => Entry::Skips(from),
            (Some(from), Some(first), Some(places)) if first.len() == places.len() => {
                Entry::Permutes(from, compose(&first, &inverse(places)))
            }
            _ => Entry::Moves,
        }
    }
}

/// How a node outside can read a member's result in the inner layout.
pub(super) enum Exit {
    /// It made the inner layout, and goes.
    Cancels,
    /// It becomes this `Transpose`.
    Permutes(Vec<usize>),
    /// It is a `Reshape`, which takes either layout.
    Reshapes,
    /// It is a `Shape`, whose answer the `Reshape` that led in was given.
    Measures,
}

/// A change of layout for some of a region's members.
pub(super) struct Plan {
    pub(super) members: Vec<NodeId>,
    pub(super) exits: Vec<(NodeId, Exit)>,
    /// By how many the moves grow.
    pub(super) moves: isize,
    /// By how many the nodes grow, at most.
    pub(super) nodes: isize,
    /// Whether control edges are involved. The rewriter hands those on to new nodes, which then cannot be shared.
    pub(super) is_ordered: bool,
}

/// A plan in the making.
struct Bill<'a> {
    editor: &'a Editor<'a>,
    region: &'a Region,
    chosen: FxHashSet<NodeId>,
    plan: Plan,
    /// How many of their users the moves and constants at the border lose.
    released: FxHashMap<NodeId, usize>,
    /// The type in which every move that leads in states its sizes, if they all do.
    sizes: Option<DType>,
}

impl Plan {
    /// `None` if these members cannot change their layout by themselves.
    pub(super) fn new(
        editor: &Editor<'_>,
        region: &Region,
        members: Vec<NodeId>,
        has_loops: bool,
    ) -> Option<Plan> {
        let graph = editor.graph();
        let waits = |id: NodeId| !graph[id].controls.is_empty();
        let operands = |id: NodeId| graph[id].operands.iter().map(|value| value.node);
        let operand_waits =
            |id: NodeId| waits(id) || is_move(&graph[id].op) && operands(id).skip(1).any(waits);
        let is_ordered = has_loops || members.iter().any(|&id| waits(id) || operands(id).any(operand_waits));
        let plan = Plan { members: Vec::new(), exits: Vec::new(), moves: 0, nodes: 0, is_ordered };
        let chosen = members.iter().copied().collect();
        let mut bill = Bill { editor, region, chosen, plan, released: FxHashMap::default(), sizes: None };
        bill.entries(&members, has_loops)?;
        members.iter().filter(|id| !region.members[id].is_last).for_each(|&id| bill.exits(id));
        bill.count_the_freed();
        Some(Plan { members, ..bill.plan })
    }

    pub(super) fn pays(&self) -> bool {
        self.moves < 0 && self.nodes <= 0
    }
}

impl Bill<'_> {
    fn add(&mut self, moves: isize, nodes: isize) {
        self.plan.moves += moves;
        self.plan.nodes += nodes;
    }

    fn release(&mut self, value: Value) {
        *self.released.entry(value.node).or_default() += 1;
    }

    fn is_inner(&self, value: Value) -> bool {
        self.chosen.contains(&value.node) && !self.region.members[&value.node].is_last
    }

    fn entries(&mut self, members: &[NodeId], has_loops: bool) -> Option<()> {
        let (graph, region) = (self.editor.graph(), self.region);
        let (mut moved, mut size_types) = (FxHashSet::default(), FxHashSet::default());
        for member in members.iter().map(|id| &region.members[id]) {
            // The move that follows a member of a reshaped region is a copy of one that comes before it.
            let is_led_into = member.data().any(|value| graph.constant(value).is_none());
            (is_led_into || matches!(region.change, Change::Axes(_))).then_some(())?;
            for (&value, role) in member.node.operands.iter().zip(&member.roles) {
                let entry = match role {
                    Role::Data if !self.is_inner(value) => Entry::of(graph, value, &region.change),
                    Role::Becomes(_) => Entry::Constant,
                    _ => continue,
                };
                // A move that both leaves the region and leads into it would be counted twice.
                source(graph, value).is_none_or(|from| !self.is_inner(from)).then_some(())?;
                match entry {
                    Entry::Skips(_) => {
                        size_types.insert(stated_sizes(graph, value).map(|sizes| graph.ty(sizes).dtype));
                    }
                    Entry::Constant => self.add(0, 1),
                    Entry::Permutes(..) | Entry::Moves => {
                        // In a loop, the constant of a new `ExpandDims` would keep the `Squeeze` as its anchor.
                        matches!(&region.change, Change::Axes(axes) if axes.unit.is_none() || !has_loops)
                            .then_some(())?;
                        if moved.insert(value) || self.plan.is_ordered {
                            self.add(1, 2);
                        }
                    }
                }
                if !matches!(entry, Entry::Moves) {
                    self.release(value);
                }
            }
        }
        self.sizes = size_types.iter().next().copied().flatten().filter(|_| size_types.len() == 1);
        Some(())
    }

    fn exits(&mut self, id: NodeId) {
        let graph = self.editor.graph();
        // The results that are still needed in the outer layout.
        let mut needed: FxHashSet<_> = graph.is_pinned(id).then_some(0).into_iter().collect();
        for edge in graph.uses(id) {
            let (Edge::Operand(index), Some(value)) = (edge.edge, graph.used_value(edge)) else {
                needed.insert(0);
                continue;
            };
            let role = || &self.region.members[&edge.user].roles[index as usize];
            if self.chosen.contains(&edge.user) && *role() == Role::Data {
                continue;
            }
            match self.exit(edge.user, value).filter(|_| index == 0) {
                Some(exit) => self.leave(edge.user, exit),
                None => drop(needed.insert(value.port)),
            }
        }
        let each = if self.region.change.permutation().is_some() { 2 } else { 1 };
        self.add(needed.len() as isize, each * needed.len() as isize);
    }

    fn exit(&self, id: NodeId, value: Value) -> Option<Exit> {
        let (graph, change) = (self.editor.graph(), &self.region.change);
        let node = &graph[id];
        self.editor.is_in_scope(id).then_some(())?;
        if node.op == "Shape" {
            return (Some(node.results.first()?.dtype) == self.sizes && !graph.is_pinned(id))
                .then_some(Exit::Measures);
        }
        source(graph, id.result(0))?;
        match (change.permutation(), permutation(graph, node)) {
            (Some(first), Some(second)) if first.len() == second.len() => {
                let whole = compose(first, &second);
                Some(if whole.is_sorted() { Exit::Cancels } else { Exit::Permutes(whole) })
            }
            (None, None) => {
                let restores = matches!(change, Change::Axes(axes) if node.op == "ExpandDims" && unit_axis(graph, node) == axes.unit);
                if restores
                    || same_shape(&change.inner_shape(&graph.ty(value).shape), &node.results.first()?.shape)
                {
                    return Some(Exit::Cancels);
                }
                (node.op == "Reshape").then_some(Exit::Reshapes)
            }
            _ => None,
        }
    }

    fn leave(&mut self, id: NodeId, exit: Exit) {
        let graph = self.editor.graph();
        let node = &graph[id];
        let lists = node.operands[1..].iter().copied().filter(|&list| graph.constant(list).is_some());
        let waits =
            !node.controls.is_empty() || lists.clone().any(|list| !graph[list.node].controls.is_empty());
        match exit {
            // An `Identity` stays to hold a name or a control edge.
            Exit::Cancels => {
                self.add(-1, if waits || self.plan.is_ordered || graph.is_pinned(id) { 0 } else { -1 })
            }
            Exit::Permutes(_) => self.add(0, 1),
            Exit::Reshapes | Exit::Measures => {}
        }
        if matches!(exit, Exit::Cancels | Exit::Permutes(_)) {
            lists.for_each(|list| self.release(list));
        }
        self.plan.exits.push((id, exit));
    }

    /// Takes off the moves and constants that lose all their users.
    fn count_the_freed(&mut self) {
        let graph = self.editor.graph();
        let freed = |released: &FxHashMap<NodeId, usize>| {
            let goes = |id: &NodeId| released[id] == graph.uses(*id).len() && !graph.is_pinned(*id);
            released.keys().copied().filter(goes).collect::<Vec<_>>()
        };
        for id in freed(&self.released).into_iter().filter(|&id| is_move(&graph[id].op)) {
            self.add(-1, 0);
            // The moves that are left of a reshape share its list of sizes.
            if self.region.change.permutation().is_some() {
                self.release(graph[id].operands[1]);
            }
        }
        self.add(0, -(freed(&self.released).len() as isize));
    }
}
