//! Turns a request into steps over numbered slots.

use std::ops::Range;

use regraft_ir::{Attr, Attrs, Graph, Interface, Module, Node, NodeId, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::action::Action;
use super::feeds::is_placeholder;
use super::frames::{self, Frame, Member, Task};
use super::library::{Library, instantiate};

/// What a caller feeds, fetches and runs.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub(super) feeds: Vec<Value>,
    pub(super) fetches: Vec<Value>,
    pub(super) targets: Vec<NodeId>,
}

impl Request {
    pub(super) fn of(interface: &Interface) -> Request {
        Request {
            feeds: interface.inputs.iter().map(|port| port.value).collect(),
            fetches: interface.outputs.iter().map(|port| port.value).collect(),
            targets: interface.targets.iter().map(|target| target.node).collect(),
        }
    }
}

/// Each node's position in a graph's topological order.
pub(super) struct Order(Vec<usize>);

impl Order {
    pub(super) fn of(graph: &Graph) -> Result<Order> {
        let mut positions = vec![0; graph.id_bound()];
        graph
            .topological_order()?
            .iter()
            .enumerate()
            .for_each(|(position, id)| positions[id.index()] = position);
        Ok(Order(positions))
    }
}

/// One node's part in a plan.
pub(super) struct Step {
    pub(super) id: NodeId,
    /// The node with its function's attributes filled in, if it refers to any.
    pub(super) instance: Option<Box<Node>>,
    pub(super) action: Action,
    pub(super) operands: SmallVec<[usize; 3]>,
    pub(super) controls: SmallVec<[usize; 2]>,
    /// The slot that says whether the node ran, then one for each result.
    pub(super) slots: Range<usize>,
    /// The slots that nothing reads after this step.
    pub(super) frees: SmallVec<[usize; 3]>,
    /// For an `Enter`, whether every iteration sees its value, and not just the first.
    pub(super) is_invariant: bool,
}

/// How to serve one [`Request`]. The feeds take the first slots.
pub(super) struct Plan {
    /// By [`Task::Node`]'s number.
    pub(super) steps: Vec<Step>,
    pub(super) frames: Vec<Frame>,
    pub(super) slot_count: usize,
    pub(super) fetches: Vec<(Value, usize)>,
}

impl Plan {
    /// `attrs` are those that a function is called with.
    pub(super) fn new(
        module: &Module,
        graph: &Graph,
        order: &Order,
        request: &Request,
        attrs: &Attrs,
        library: &mut Library,
    ) -> Result<Plan> {
        let feeds: FxHashMap<Value, usize> = request.feeds.iter().copied().zip(0..).collect();
        let producer = |value: &Value| (!feeds.contains_key(value)).then_some(value.node);
        // To wait for a fed placeholder is to wait for nothing. Any other fed node still runs when waited for.
        let awaited =
            |&id: &NodeId| (!is_placeholder(&graph[id]) || !feeds.contains_key(&id.result(0))).then_some(id);
        let sources = |id: NodeId| {
            graph[id].operands.iter().map(producer).chain(graph[id].controls.iter().map(awaited))
        };
        let roots =
            || request.fetches.iter().filter_map(producer).chain(request.targets.iter().filter_map(awaited));

        let (mut stack, mut needed): (Vec<_>, _) = (roots().collect(), FxHashSet::default());
        while let Some(id) = stack.pop() {
            if needed.insert(id) {
                stack.extend(sources(id).flatten());
            }
        }
        let mut ids: Vec<_> = needed.into_iter().collect();
        ids.sort_unstable_by_key(|id| order.0[id.index()]);

        let (mut numbers, mut slot_count) = (FxHashMap::default(), request.feeds.len());
        for (member, &id) in ids.iter().enumerate() {
            let first = slot_count;
            slot_count += 1 + graph[id].results.len();
            numbers.insert(id, (member, first..slot_count));
        }
        let slot = |value: &Value| {
            feeds
                .get(value)
                .copied()
                .unwrap_or_else(|| numbers[&value.node].1.start + 1 + value.port as usize)
        };

        let (mut steps, mut members) = (Vec::with_capacity(ids.len()), Vec::with_capacity(ids.len()));
        for id in ids {
            let instance = instantiate(&graph[id], attrs).map(Box::new);
            let node = instance.as_deref().unwrap_or(&graph[id]);
            steps.push(Step {
                id,
                action: Action::of(module, node, library)?,
                operands: node.operands.iter().map(slot).collect(),
                controls: node.controls.iter().filter_map(awaited).map(|id| numbers[&id].1.start).collect(),
                slots: numbers[&id].1.clone(),
                frees: SmallVec::new(),
                is_invariant: node.is_enter()
                    && node.attrs.get("is_constant").and_then(Attr::to) == Some(true),
                instance,
            });
            let sources = sources(id).map(|source| source.map(|id| numbers[&id].0)).collect();
            members.push(Member { node: &graph[id], sources });
        }
        // A function's effects may lie inside its loops, and then happen in each iteration.
        let outside_loops: Vec<_> = match graph.is_body() {
            true => request.fetches.iter().filter_map(producer).collect(),
            false => roots().collect(),
        };
        let frames = frames::schedule(&members, outside_loops.iter().map(|id| numbers[id].0))?;
        let fetches = request.fetches.iter().map(|value| (*value, slot(value))).collect();
        let mut plan = Plan { steps, frames, slot_count, fetches };
        plan.free_after_last_use();
        Ok(plan)
    }

    /// All the readers of a slot are in one frame, so each frame is walked backward by itself.
    fn free_after_last_use(&mut self) {
        let mut is_read_later = vec![false; self.slot_count];
        self.fetches.iter().for_each(|&(_, slot)| is_read_later[slot] = true);
        // Later iterations read these, so their loop frees them.
        let entered = self.frames.iter().flat_map(|frame| &frame.enters).map(|&member| &self.steps[member]);
        let carried = self.steps.iter().filter(|step| matches!(step.action, Action::NextIteration));
        entered.chain(carried).for_each(|step| is_read_later[step.slots.clone()].fill(true));
        for task in self.frames.iter().flat_map(|frame| frame.tasks.iter().rev()) {
            let Task::Node { member } = *task else { continue };
            let step = &mut self.steps[member];
            let touched = step.slots.clone().chain(step.operands.iter().chain(&step.controls).copied());
            step.frees = touched.filter(|&slot| !std::mem::replace(&mut is_read_later[slot], true)).collect();
        }
    }
}
