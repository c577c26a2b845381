//! Memory planning: scratch buffers that are never live together share their place.

use std::collections::BTreeMap;

use regraft_prim::Bindings;
use regraft_tensor::MAX_DENSE_BYTES;

use crate::{BufferId, Plan, Step, Storage};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Where a plan's scratch buffers lie in one block of memory, for the sizes of one run.
#[derive(Clone, Debug)]
pub struct Arena {
    offsets: Vec<(BufferId, usize)>,
    bytes: usize,
}

impl Arena {
    /// Places the buffers. `None` if they would take more memory than any machine has.
    pub fn new(plan: &Plan, bindings: &Bindings) -> Option<Arena> {
        let mut arena = Arena { offsets: Vec::new(), bytes: 0 };
        // By offset: the end, and the last step that needs it.
        let mut live: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        for Lifetime { buffer: id, first, last } in lifetimes(plan) {
            let buffer = &plan.buffers()[id.index()];
            // A buffer whose sizes make no sense belongs to a branch whose requirements will keep it from running.
            let count = bindings.dims(&buffer.ty).map_or(0, |dims| dims.iter().product::<usize>());
            let bytes = count
                .checked_mul(buffer.ty.dtype.byte_size()?)
                .filter(|&bytes| bytes as u64 <= MAX_DENSE_BYTES)?;
            let bytes = bytes.max(1).next_multiple_of(ALIGNMENT);
            live.retain(|_, &mut (_, needed_until)| needed_until >= first);
            // The lowest gap that fits keeps reusing the memory that is already in the cache.
            let mut offset = 0;
            for (&start, &(end, _)) in &live {
                if offset + bytes <= start {
                    break;
                }
                offset = end;
            }
            live.insert(offset, (offset + bytes, last));
            arena.offsets.push((id, offset));
            arena.bytes = arena.bytes.max(offset + bytes);
        }
        (arena.bytes as u64 <= MAX_DENSE_BYTES).then_some(arena)
    }

    /// The size of the block, which has to be aligned to 64 bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where each scratch buffer starts.
    pub fn offsets(&self) -> impl Iterator<Item = (BufferId, usize)> {
        self.offsets.iter().copied()
    }
}

impl Plan {
    /// For a device that cannot bind one block for reading and for writing at once: by block, the positions of the
    /// buffers that have it in turn. It has to be as large as the largest of them, and the blocks hold for every run.
    ///
    /// Each argument, each result and each constant that `is_wanted` has its own.
    pub fn blocks(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        // With each, the last step that needs it and its likely size.
        let mut shared: Vec<(Vec<usize>, usize, usize)> = Vec::new();
        for Lifetime { buffer, first, last } in lifetimes(self) {
            let size = self.typical(&self.buffers()[buffer.index()].ty.count());
            let free = shared.iter_mut().filter(|(_, until, _)| *until < first);
            match free.min_by_key(|(.., room)| (size.saturating_sub(*room), *room)) {
                Some((slots, until, room)) => {
                    slots.push(buffer.index());
                    (*until, *room) = (last, size.max(*room));
                }
                None => shared.push((vec![buffer.index()], last, size)),
            }
        }
        let has_own = |&slot: &usize| match self.buffers()[slot].storage {
            Storage::Argument(_) | Storage::Result(_) => true,
            Storage::Constant(_) => is_wanted(slot),
            Storage::Scratch | Storage::Local => false,
        };
        let own = (0..self.buffers().len()).filter(has_own).map(|slot| vec![slot]);
        own.chain(shared.into_iter().map(|(slots, ..)| slots)).collect()
    }
}

/// The first and the last step that need a scratch buffer.
pub(crate) struct Lifetime {
    pub(crate) buffer: BufferId,
    pub(crate) first: usize,
    pub(crate) last: usize,
}

/// In the order that they begin.
pub(crate) fn lifetimes(plan: &Plan) -> Vec<Lifetime> {
    let mut lifetimes = Lifetimes { plan, spans: vec![None; plan.buffers().len()], now: 0 };
    lifetimes.visit(plan.steps());
    let mut scratch: Vec<_> = (lifetimes.spans.into_iter().zip(plan.buffers()).enumerate())
        .filter(|(_, (_, buffer))| matches!(buffer.storage, Storage::Scratch))
        .filter_map(|(index, (span, _))| {
            span.map(|(first, last)| Lifetime { buffer: BufferId(index), first, last })
        })
        .collect();
    scratch.sort_by_key(|lifetime| lifetime.first);
    scratch
}

/// How many of these are ever needed at once.
pub(crate) fn most_live(lifetimes: &[Lifetime]) -> usize {
    let mut ends: Vec<usize> = Vec::new();
    let live = |lifetime: &Lifetime| {
        ends.retain(|&last| last >= lifetime.first);
        ends.push(lifetime.last);
        ends.len()
    };
    lifetimes.iter().map(live).max().unwrap_or(0)
}

/// The first and the last step that touch each buffer.
struct Lifetimes<'a> {
    plan: &'a Plan,
    spans: Vec<Option<(usize, usize)>>,
    now: usize,
}

impl Lifetimes<'_> {
    fn visit(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Kernel(index) => self.touch(&self.plan.kernels[*index].0.buffers()),
                Step::Require(_) => {}
                Step::If { condition, then, otherwise } => {
                    self.touch(&[*condition]);
                    self.visit(then);
                    self.visit(otherwise);
                }
                Step::While { test, condition, body } => {
                    let start = self.now;
                    self.visit(test);
                    self.touch(&[*condition]);
                    self.visit(body);
                    self.close_loop(start);
                }
                Step::Repeat { body, .. } => {
                    let start = self.now;
                    self.visit(body);
                    self.close_loop(start);
                }
            }
        }
    }

    /// What a loop takes from before it is needed again by the next iteration.
    fn close_loop(&mut self, start: usize) {
        for (_, last) in
            self.spans.iter_mut().flatten().filter(|(first, last)| *first <= start && *last > start)
        {
            *last = self.now;
        }
    }

    fn touch(&mut self, buffers: &[BufferId]) {
        self.now += 1;
        for buffer in buffers {
            self.spans[buffer.index()].get_or_insert((self.now, self.now)).1 = self.now;
        }
    }
}
