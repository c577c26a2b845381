//! Finds the loops among `Enter` and `Exit` nodes, and orders each one's work.
//!
//! A *frame* is the inside of one loop, or the graph outside all loops. Seen from the frame around it, a loop is
//! a single task, which comes after all of its `Enter` nodes and before every user of its `Exit` nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regraft_ir::{Attr, Diagnostic, Node, Result};
use regraft_tensor::Bytes;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code;

/// The frame outside all loops.
pub(super) const OUTERMOST: usize = 0;

/// A node that has to run. Members are listed in topological order, and refer to each other by position.
pub(super) struct Member<'a> {
    pub(super) node: &'a Node,
    /// Where each operand and control comes from; `None` for a feed.
    pub(super) sources: SmallVec<[Option<usize>; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Task {
    Loop { frame: usize },
    Node { member: usize },
}

#[derive(Default)]
pub(super) struct Frame {
    parent: usize,
    /// What one iteration does, in order.
    pub(super) tasks: Vec<Task>,
    /// The members that carry values in. They are among the parent's tasks.
    pub(super) enters: Vec<usize>,
}

/// The frames, each after its parent. `results` are the members that the caller waits for.
pub(super) fn schedule(members: &[Member<'_>], results: impl Iterator<Item = usize>) -> Result<Vec<Frame>> {
    let (mut frames, places) = place(members)?;
    for member in results {
        if places[member].delivers_to != OUTERMOST {
            let error =
                misplaced(members[member].node, "is inside a loop, so it cannot be fetched or run by itself");
            return Err(error.help("choose a value after one of the loop's `Exit` nodes"));
        }
    }

    let index = |task: Task| match task {
        Task::Node { member } => member,
        Task::Loop { frame } => members.len() + frame,
    };
    let mut followers = vec![SmallVec::<[Task; 2]>::new(); members.len() + frames.len()];
    let mut waiting = vec![0usize; followers.len()];
    let mut precede = |first: Task, then: Task| {
        followers[index(first)].push(then);
        waiting[index(then)] += 1;
    };
    for (member, Member { node, sources }) in members.iter().enumerate() {
        if node.is_enter() {
            precede(Task::Node { member }, Task::Loop { frame: places[member].delivers_to });
        }
        for &source in sources.iter().flatten() {
            match members[source].node {
                earlier if earlier.is_enter() || earlier.is_back_edge() => {}
                earlier if is_exit(earlier) => {
                    precede(Task::Loop { frame: places[source].runs_in }, Task::Node { member })
                }
                _ => precede(Task::Node { member: source }, Task::Node { member }),
            }
        }
    }

    let free = (0..members.len()).filter(|&member| waiting[member] == 0);
    let mut ready: BinaryHeap<_> = free.map(|member| Reverse(Task::Node { member })).collect();
    while let Some(Reverse(task)) = ready.pop() {
        let frame = match task {
            Task::Node { member } => places[member].runs_in,
            Task::Loop { frame } => frames[frame].parent,
        };
        frames[frame].tasks.push(task);
        for &next in &followers[index(task)] {
            waiting[index(next)] -= 1;
            ready.extend((waiting[index(next)] == 0).then_some(Reverse(next)));
        }
    }
    match (0..members.len()).find(|&member| waiting[member] > 0 && members[member].node.is_enter()) {
        Some(stuck) => Err(misplaced(members[stuck].node, "enters a loop whose own result it needs")
            .help("give each loop a `frame_name` of its own")),
        None => Ok(frames),
    }
}

#[derive(Clone, Copy)]
struct Place {
    runs_in: usize,
    /// Another frame only for an `Enter` or an `Exit`.
    delivers_to: usize,
}

fn place(members: &[Member<'_>]) -> Result<(Vec<Frame>, Vec<Place>)> {
    let (mut frames, mut places) = (vec![Frame::default()], Vec::<Place>::with_capacity(members.len()));
    let mut by_name = FxHashMap::default();
    let frame_of = |places: &[Place], source: &Option<usize>| match source {
        Some(source) => places.get(*source).map(|place| place.delivers_to),
        None => Some(OUTERMOST),
    };
    for (member, Member { node, sources }) in members.iter().enumerate() {
        let runs_in = sources.iter().find_map(|source| frame_of(&places, source)).unwrap_or(OUTERMOST);
        let mut delivers_to = runs_in;
        if node.is_enter() {
            let name = node.attrs.get("frame_name").and_then(Attr::to::<Bytes>);
            delivers_to = *by_name.entry((runs_in, name)).or_insert_with(|| {
                frames.push(Frame { parent: runs_in, ..Frame::default() });
                frames.len() - 1
            });
            frames[delivers_to].enters.push(member);
        } else if runs_in == OUTERMOST && (is_exit(node) || node.is_back_edge()) {
            return Err(misplaced(node, "is not inside any loop")
                .help("a loop's values must come through `Enter` nodes"));
        } else if is_exit(node) {
            delivers_to = frames[runs_in].parent;
        }
        places.push(Place { runs_in, delivers_to });
    }
    for (Member { node, sources }, place) in members.iter().zip(&places) {
        if sources.iter().any(|source| frame_of(&places, source) != Some(place.runs_in)) {
            return Err(misplaced(node, "takes inputs from both inside and outside a loop").help(
                "pass values into a loop through `Enter` and out through `Exit`; none inside it can be fed",
            ));
        }
    }
    Ok((frames, places))
}

fn is_exit(node: &Node) -> bool {
    matches!(node.op.as_str(), "Exit" | "RefExit")
}

fn misplaced(node: &Node, problem: &str) -> Diagnostic {
    Diagnostic::new(code::BAD_CONTROL_FLOW, format!("`{}` {problem}", node.name)).at_node(node.name.clone())
}
