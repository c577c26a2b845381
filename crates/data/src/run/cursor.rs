//! How steps pull elements from each other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use regraft_ir::{Diagnostic, Result};
use regraft_tensor::Tensor;

use super::Run;
use super::ahead::Prefetch;
use super::archive::Archive;
use super::dataset::{Dataset, require_depth};
use crate::code;

pub(super) type Element = Vec<Tensor>;

/// An element, or the end.
pub(super) type Next = Result<Option<Element>>;

pub(super) type Opened = Result<Box<dyn Cursor>>;

/// One pass over one step.
pub(super) trait Cursor: Send {
    /// Any pull from an [`Input`] may fail with [a pause](is_pause). The cursor then keeps what it has gathered, and
    /// goes on at the next call. It is not called again after its end.
    fn next(&mut self, cx: &mut Context) -> Next;

    /// Saves its state or, just after being opened, loads it. What it keeps is part of the positions' format.
    fn keep(&mut self, archive: &mut Archive) -> Result<()>;
}

/// What one thread pulls elements with.
pub(super) struct Context {
    pub(super) run: Arc<Run>,
    /// What has happened on the way to the next element.
    pub(super) events: Vec<Event>,
    /// After this, pulls pause.
    pub(super) deadline: Option<Instant>,
    pulls: u32,
}

/// What counts only once the element that it led to is taken, and not when that is merely computed early.
pub(super) enum Event {
    /// A seeded step has begun this epoch.
    Epoch(Dataset, u64),
    Skipped {
        bytes: u64,
    },
}

impl Context {
    pub(super) fn new(run: Arc<Run>) -> Context {
        Context { run, events: Vec::new(), deadline: None, pulls: 0 }
    }

    /// Does work that nobody waits for yet. It must not hold up the elements before it, even if it never ends.
    pub(super) fn speculate<T>(&mut self, work: impl FnOnce(&mut Context) -> T) -> T {
        const PATIENCE: Duration = Duration::from_millis(50);
        let (events, deadline) =
            (std::mem::take(&mut self.events), self.deadline.replace(Instant::now() + PATIENCE));
        let outcome = work(self);
        (self.events, self.deadline) = (events, deadline);
        outcome
    }

    pub(super) fn pause_if_late(&self) -> Result<()> {
        match self.deadline {
            Some(deadline) if Instant::now() > deadline => Err(Diagnostic::new(code::PAUSED, "")),
            _ => Ok(()),
        }
    }
}

pub(super) fn is_pause<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.code() == code::PAUSED)
}

/// Where in the tree a cursor or a call is.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// The source of its unseeded random numbers. It follows from the epoch's, so a position decides them all.
    pub(super) entropy: u64,
    /// The same for all passes and calls of one use of a step, which share the streams of seeded ops.
    pub(super) place: u64,
    pub(super) depth: usize,
    /// Whether its step is opened only once in an epoch.
    pub(super) is_once: bool,
    /// Whether a worker runs the cursor.
    pub(super) is_prefetched: bool,
}

impl Site {
    pub(super) fn top(entropy: u64) -> Site {
        Site { entropy, place: 0, depth: 0, is_once: true, is_prefetched: false }
    }

    /// The site of the input at this position.
    pub(super) fn child(self, number: u64) -> Site {
        let (entropy, place) = (mix(self.entropy, number), mix(self.place, number));
        Site { entropy, place, depth: self.depth + 1, is_prefetched: false, ..self }
    }

    /// The site of one of many calls, or of many passes over an input.
    pub(super) fn turn(self, number: u64) -> Site {
        Site { is_once: false, place: self.place, ..self.child(!number) }
    }
}

/// SplitMix64's finalizer, over both.
pub(super) fn mix(entropy: u64, number: u64) -> u64 {
    let mut bits = entropy
        .wrapping_add(number.wrapping_mul(2).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
        ^ (number >> 63);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}

/// A cursor as the step after it sees it: errors name the node, and the end stays the end.
pub(super) struct Input {
    pub(super) dataset: Dataset,
    pub(super) site: Site,
    cursor: Option<Box<dyn Cursor>>,
}

impl Input {
    pub(super) fn open(dataset: &Dataset, site: Site, cx: &mut Context) -> Result<Input> {
        let own = Site { is_prefetched: false, ..site };
        let cursor = require_depth(site.depth).and_then(|()| (dataset.step.open)(dataset, own, cx));
        let input = Input::around(dataset, own, cursor.map_err(|error| dataset.step.locate(error))?);
        Ok(if site.is_prefetched {
            Input::around(dataset, site, Box::new(Prefetch::start(input, cx)))
        } else {
            input
        })
    }

    /// For a step that is made of two cursors.
    pub(super) fn around(dataset: &Dataset, site: Site, cursor: Box<dyn Cursor>) -> Input {
        Input { dataset: dataset.clone(), site, cursor: Some(cursor) }
    }

    pub(super) fn next(&mut self, cx: &mut Context) -> Next {
        let Some(cursor) = &mut self.cursor else { return Ok(None) };
        cx.pulls = cx.pulls.wrapping_add(1);
        if cx.pulls.is_multiple_of(32) {
            cx.pause_if_late()?;
        }
        let next = cursor.next(cx).map_err(|error| self.dataset.step.locate(error))?;
        if next.is_none() {
            self.close();
        }
        Ok(next)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.cursor.is_none()
    }

    /// Ends it early.
    pub(super) fn close(&mut self) {
        self.cursor = None;
    }

    /// Whether pulling from it early changes nothing but the time.
    pub(super) fn may_run_ahead(&self, cx: &Context) -> bool {
        let traits = self.dataset.traits;
        cx.run.workers.count() > 0 && !traits.is_orderly && (self.site.is_once || !traits.draws_in_order)
    }

    pub(super) fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        let mut has_ended = self.has_ended();
        archive.keep(&mut has_ended)?;
        match &mut self.cursor {
            Some(cursor) if !has_ended => cursor.keep(archive),
            _ => {
                self.close();
                Ok(())
            }
        }
    }
}

/// A step that gives its input's elements.
impl Cursor for Input {
    fn next(&mut self, cx: &mut Context) -> Next {
        Input::next(self, cx)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        Input::keep(self, archive)
    }
}
