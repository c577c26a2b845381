//! `interleave` and `flat_map`. Parallel or not, the order is that of TensorFlow's deterministic one.

use std::collections::VecDeque;
use std::sync::Once;

use regraft_ir::Result;

use super::map::Map;
use super::open_within;
use crate::run::ahead::Backlog;
use crate::run::archive::{Archive, damaged};
use crate::run::cursor::{Context, Cursor, Input, Next, Opened, Site};
use crate::run::dataset::Dataset;

struct Interleave {
    /// Gives a dataset for each element of the step's input.
    datasets: Input,
    /// The datasets that are pulled early, so that workers can start on them, and the input opened for each.
    upcoming: Backlog,
    started: VecDeque<Option<Input>>,
    /// It grows up to `cycle_length`, which may be far more than there are datasets.
    cycle: VecDeque<Option<Input>>,
    cycle_length: usize,
    block_length: usize,
    turn: usize,
    in_block: usize,
    opened: u64,
    site: Site,
    is_parallel: bool,
}

pub(super) fn interleave(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (cycle_length, block_length) = match dataset.stem() {
        "FlatMap" => (1, usize::MAX),
        _ if dataset.integer("cycle_length")? == -1 => (cores(dataset), dataset.size("block_length", 1)?),
        _ => (dataset.size("cycle_length", 1)?, dataset.size("block_length", 1)?),
    };
    let traits = dataset.traits;
    let is_parallel = dataset.stem().contains("Parallel") && !traits.is_orderly && !traits.draws_in_order;
    let datasets = Input::around(dataset, site, Box::new(Map::open(dataset, site.child(0), cx)?));
    let (upcoming, started, cycle) = Default::default();
    let site = site.child(1);
    Ok(Box::new(Interleave {
        datasets,
        upcoming,
        started,
        cycle,
        cycle_length,
        block_length,
        turn: 0,
        in_block: 0,
        opened: 0,
        site,
        is_parallel,
    }))
}

/// TensorFlow settles this when it serializes a step, unless the step is within a function.
fn cores(dataset: &Dataset) -> usize {
    static NOTICE: Once = Once::new();
    let count = std::thread::available_parallelism().map_or(1, usize::from);
    NOTICE.call_once(|| {
        tracing::warn!(
            "`{}` has no `cycle_length`, so its order depends on the number of cores, {count}",
            dataset.step.node.name.escape_debug()
        );
    });
    count
}

impl Interleave {
    fn open(&mut self, element: &[regraft_tensor::Tensor], cx: &mut Context) -> Result<Input> {
        self.opened += 1;
        open_within(element, Site { is_prefetched: self.is_parallel, ..self.site.turn(self.opened) }, cx)
    }

    /// Opens the datasets that will take the next free places.
    fn start_ahead(&mut self, cx: &mut Context) {
        let wanted =
            if self.is_parallel && self.datasets.may_run_ahead(cx) { cx.run.workers.count() } else { 0 };
        while self.upcoming.0.len() < wanted && !self.datasets.has_ended() {
            let mut pulled = Backlog::pulled(&mut self.datasets, 1, cx);
            let outcome = &mut pulled.0[0].outcome;
            let is_sound = matches!(outcome, Some(Ok(_)));
            if let Some(Ok(element)) = outcome {
                match self.open(&std::mem::take(element), cx) {
                    Ok(input) => self.started.push_back(Some(input)),
                    Err(error) => *outcome = Some(Err(error)),
                }
            }
            self.upcoming.append(pulled);
            if !is_sound {
                break;
            }
        }
    }

    fn next_dataset(&mut self, cx: &mut Context) -> Result<Option<Input>> {
        let input = match self.upcoming.deliver(cx) {
            Some(next) => next.map(|_| self.started.pop_front().flatten())?,
            None => self.datasets.next(cx)?.map(|element| self.open(&element, cx)).transpose()?,
        };
        self.start_ahead(cx);
        Ok(input)
    }

    fn pass_turn(&mut self) {
        (self.turn, self.in_block) = ((self.turn + 1) % self.cycle_length, 0);
    }
}

impl Cursor for Interleave {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            if let Some(Some(input)) = self.cycle.get_mut(self.turn) {
                let next = input.next(cx)?;
                self.in_block += 1;
                if next.is_none() {
                    self.cycle[self.turn] = None;
                }
                if next.is_none() || self.in_block >= self.block_length {
                    self.pass_turn();
                }
                if next.is_some() {
                    return Ok(next);
                }
            } else if let Some(input) = self.next_dataset(cx)? {
                self.cycle.resize_with(self.cycle.len().max(self.turn + 1), || None);
                self.cycle[self.turn] = Some(input);
            } else {
                let mut turns = (self.turn..self.cycle.len()).chain(0..self.turn.min(self.cycle.len()));
                let Some(turn) = turns.find(|&turn| self.cycle[turn].is_some()) else { return Ok(None) };
                (self.turn, self.in_block) = (turn, 0);
            }
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        [&mut self.cycle_length, &mut self.turn, &mut self.in_block]
            .into_iter()
            .try_for_each(|number| archive.keep(number))?;
        archive.keep(&mut self.opened)?;
        archive.keep(&mut self.upcoming.0)?;
        archive.inputs(&mut self.started)?;
        archive.inputs(&mut self.cycle)?;
        if self.turn > self.cycle.len()
            || self.turn >= self.cycle_length
            || self.in_block >= self.block_length
        {
            return Err(damaged());
        }
        self.datasets.keep(archive)
    }
}
