//! The steps that compute an element from each of their input's.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use regraft_ir::{Attr, Node, Result};
use regraft_tensor::{Bytes, Tensor};

use crate::code::bad_step;
use crate::run::ahead::{Backlog, CHUNK_ELEMENTS, CHUNK_TIME};
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site};
use crate::run::dataset::Dataset;
use crate::run::function::Call;
use crate::run::workers::Task;
use crate::value::{Ragged, Sparse, variant};

/// Calls its function itself until that has taken a chunk's time, and then has workers do chunks of calls.
/// That is so for any map whose calls may run in any order, whether or not it asks for it.
pub(super) struct Map {
    call: Call,
    site: Site,
    input: Input,
    /// How many elements have been pulled, which gives each call its own site.
    pulled: u64,
    may_share: bool,
    /// The time of some recent calls, and their number.
    cost: (Duration, usize),
    is_shared: bool,
    tasks: VecDeque<Task<(Backlog, Duration)>>,
    ready: Backlog,
}

pub(super) fn map(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    Ok(Box::new(Map::open(dataset, site, cx)?))
}

impl Map {
    pub(super) fn open(dataset: &Dataset, site: Site, cx: &mut Context) -> Result<Map> {
        let (call, input) =
            (Call::of(dataset, "f", "other_arguments", &cx.run)?, dataset.open_input(site, cx)?);
        let facts = call.function.facts;
        let may_share = input.may_run_ahead(cx)
            && !facts.is_seeded
            && !facts.shares_state
            && dataset.setting("force_synchronous") != Some(true);
        let (cost, tasks, ready) = Default::default();
        Ok(Map { call, site, input, pulled: 0, may_share, cost, is_shared: false, tasks, ready })
    }

    fn hand_out(&mut self, cx: &mut Context) {
        let (time, calls) = self.cost;
        let count = (CHUNK_TIME.as_nanos() * calls as u128 / time.as_nanos().max(1))
            .clamp(1, CHUNK_ELEMENTS as u128) as usize;
        while self.tasks.len() < 2 * cx.run.workers.count() && !self.input.has_ended() {
            let mut chunk = Backlog::pulled(&mut self.input, count, cx);
            let (call, site, first) = (self.call.clone(), self.site, self.pulled);
            self.pulled += chunk.0.iter().filter(|pull| matches!(pull.outcome, Some(Ok(_)))).count() as u64;
            let has_paused = chunk.0.back().is_some_and(|pull| pull.outcome.is_none());
            self.tasks.push_back(cx.run.workers.spawn(move || {
                let (mut caller, start) = (call.caller(), Instant::now());
                let outcomes = chunk
                    .0
                    .iter_mut()
                    .filter_map(|pull| pull.outcome.as_mut().filter(|outcome| outcome.is_ok()));
                for (outcome, turn) in outcomes.zip(first..) {
                    *outcome = std::mem::replace(outcome, Ok(Vec::new()))
                        .and_then(|element| caller.on(element, site.turn(turn)));
                }
                (chunk, start.elapsed())
            }));
            if has_paused {
                break;
            }
        }
    }

    /// Waits for the oldest task, and says whether there was one.
    fn collect(&mut self) -> bool {
        let Some((chunk, time)) = self.tasks.pop_front().map(|task| task.join(&self.tasks)) else {
            return false;
        };
        self.cost = (time, chunk.0.len());
        self.ready.append(chunk);
        true
    }
}

impl Cursor for Map {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            if let Some(next) = self.ready.deliver(cx) {
                return next;
            }
            if self.is_shared {
                cx.pause_if_late()?;
                // Tasks that are done are not held up by an input which is slow to give more.
                if self.tasks.len() <= cx.run.workers.count() || !self.tasks[0].is_done() {
                    self.hand_out(cx);
                }
            }
            if !self.collect() {
                break;
            }
        }
        let Some(element) = self.input.next(cx)? else { return Ok(None) };
        // The first call also builds the kernels.
        let start = (self.may_share && self.pulled > 0).then(Instant::now);
        let results = self.call.on(element, self.site.turn(self.pulled));
        self.pulled += 1;
        if let Some(start) = start {
            self.cost = (self.cost.0 + start.elapsed(), self.cost.1 + 1);
            self.is_shared = self.cost.0 > CHUNK_TIME;
        }
        results.map(Some)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        while self.collect() {}
        archive.keep(&mut self.pulled)?;
        archive.keep(&mut self.ready.0)?;
        self.input.keep(archive)
    }
}

impl Drop for Map {
    /// The latest pulls go first, so that epochs are given back in reverse.
    fn drop(&mut self) {
        self.input.close();
        while self.tasks.pop_back().is_some() {}
    }
}

struct Scan {
    call: Call,
    site: Site,
    input: Input,
    state: Element,
    calls: u64,
}

pub(super) fn scan(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (call, input) = (Call::of(dataset, "f", "other_arguments", &cx.run)?, dataset.open_input(site, cx)?);
    Ok(Box::new(Scan { call, site, input, state: dataset.named("initial_state").into(), calls: 0 }))
}

impl Cursor for Scan {
    fn next(&mut self, cx: &mut Context) -> Next {
        let Some(element) = self.input.next(cx)? else { return Ok(None) };
        self.calls += 1;
        let mut results = self.call.on([&self.state[..], &element].concat(), self.site.turn(self.calls))?;
        let output = results.split_off(self.state.len().min(results.len()));
        self.state = results;
        Ok(Some(output))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.calls)?;
        archive.keep(&mut self.state)?;
        self.input.keep(archive)
    }
}

/// `parse_example_dataset`, which gives the features in the order of their keys.
struct ParseExamples {
    input: Input,
    /// A `ParseExampleV2`, with its operands after the first.
    parser: Node,
    operands: Vec<Tensor>,
    /// The sparse, the dense and the ragged ones.
    keys: [Vec<Bytes>; 3],
}

pub(super) fn parse_examples(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let keys = ["sparse_keys", "dense_keys", "ragged_keys"]
        .map(|name| dataset.setting::<Vec<Bytes>>(name).unwrap_or_default());
    let mut parser = Node::new("ParseExampleV2", []).with_attr("num_sparse", keys[0].len() as i64);
    for name in ["sparse_types", "Tdense", "dense_shapes", "ragged_value_types", "ragged_split_types"] {
        parser
            .attrs
            .insert(name, dataset.step.node.attrs.get(name).cloned().unwrap_or(Attr::List(Vec::new())));
    }
    let lists = [Vec::new()]
        .into_iter()
        .chain(keys.clone())
        .map(|list| Tensor::from_strings(&[list.len()], list).map_err(bad_step));
    let operands =
        lists.chain(dataset.named("dense_defaults").iter().cloned().map(Ok)).collect::<Result<_>>()?;
    Ok(Box::new(ParseExamples { input: dataset.open_input(site, cx)?, parser, operands, keys }))
}

impl Cursor for ParseExamples {
    fn next(&mut self, cx: &mut Context) -> Next {
        let Some(records) = self.input.next(cx)? else { return Ok(None) };
        let results = regraft_ops::evaluate(&self.parser, &[&records[..], &self.operands].concat());
        let results = results.map_err(|error| bad_step(error.message()))?;
        let [sparse, dense, ragged] = self.keys.each_ref().map(Vec::len);
        let part = |at: usize| results[at].clone();
        let tensors = (0..sparse)
            .map(|at| {
                Sparse { indices: part(at), values: part(sparse + at), shape: part(2 * sparse + at) }.encode()
            })
            .chain((3 * sparse..).take(dense).map(part))
            .chain(
                (3 * sparse + dense..)
                    .take(ragged)
                    .map(|at| variant(Ragged { values: part(at), splits: vec![part(at + ragged)] })),
            );
        let mut named: Vec<_> = self.keys.iter().flatten().zip(tensors).collect();
        named.sort_by_key(|&(key, _)| key);
        Ok(Some(named.into_iter().map(|(_, tensor)| tensor).collect()))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        self.input.keep(archive)
    }
}
