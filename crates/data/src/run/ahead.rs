//! Elements that are computed before they are asked for.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use regraft_ir::Result;
use regraft_tensor::Tensor;

use super::archive::Archive;
use super::cursor::{Context, Cursor, Element, Event, Input, Next, is_pause};
use super::workers::Task;

/// A chunk of work is worth a handover once it takes this long.
pub(super) const CHUNK_TIME: Duration = Duration::from_millis(1);
pub(super) const CHUNK_ELEMENTS: usize = 1024;
const CHUNK_BYTES: usize = 1 << 20;

/// What one pull came to.
pub(super) struct Pull {
    /// `None` if it paused or met the end.
    pub(super) outcome: Option<Result<Element>>,
    pub(super) events: Vec<Event>,
}

/// Pulls in their order. Dropping it gives back the epochs that they began.
#[derive(Default)]
pub(super) struct Backlog(pub(super) VecDeque<Pull>);

impl Backlog {
    /// Pulls up to `count` elements, or fewer if they are large or slow, or if there is an error.
    pub(super) fn pulled(input: &mut Input, count: usize, cx: &mut Context) -> Backlog {
        cx.speculate(|cx| {
            let (mut backlog, mut bytes, start) =
                (Backlog(VecDeque::with_capacity(count.min(64))), 0, Instant::now());
            let is_slow = |done: usize| (done < 8 || done.is_multiple_of(8)) && start.elapsed() > CHUNK_TIME;
            loop {
                let next = input.next(cx);
                let size = next
                    .as_ref()
                    .ok()
                    .and_then(Option::as_ref)
                    .map(|all| all.iter().map(Tensor::stored_bytes).sum::<usize>());
                let outcome = if is_pause(&next) { None } else { next.transpose() };
                backlog.0.push_back(Pull { outcome, events: std::mem::take(&mut cx.events) });
                bytes += size.unwrap_or(CHUNK_BYTES);
                if bytes >= CHUNK_BYTES || backlog.0.len() >= count || is_slow(backlog.0.len()) {
                    return backlog;
                }
            }
        })
    }

    /// The next element or error, after which its events count.
    pub(super) fn deliver(&mut self, cx: &mut Context) -> Option<Next> {
        loop {
            let mut pull = self.0.pop_front()?;
            cx.events.append(&mut pull.events);
            if let Some(outcome) = pull.outcome {
                return Some(outcome.map(Some));
            }
        }
    }

    pub(super) fn append(&mut self, mut later: Backlog) {
        if self.0.is_empty() { std::mem::swap(self, &mut later) } else { self.0.append(&mut later.0) }
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        for event in self.0.iter().flat_map(|pull| &pull.events).rev() {
            if let Event::Epoch(dataset, epoch) = event {
                dataset.give_back(*epoch);
            }
        }
    }
}

/// Lets a worker pull the next chunk while this one is taken.
pub(super) struct Prefetch {
    // In this order, so that the latest pulls are dropped first.
    task: Option<Task<(Input, Backlog)>>,
    /// Unless the task has it.
    input: Option<Input>,
    ready: Backlog,
}

impl Prefetch {
    pub(super) fn start(input: Input, cx: &Context) -> Prefetch {
        let mut prefetch = Prefetch { task: None, input: Some(input), ready: Backlog::default() };
        if !cx.run.is_resuming.load(Ordering::Relaxed) {
            prefetch.hand_over(cx);
        }
        prefetch
    }

    fn hand_over(&mut self, cx: &Context) {
        if let Some(mut input) = self.input.take_if(|input| !input.has_ended() && input.may_run_ahead(cx)) {
            let mut own = Context::new(cx.run.clone());
            self.task = Some(cx.run.workers.spawn(move || {
                let backlog = Backlog::pulled(&mut input, CHUNK_ELEMENTS, &mut own);
                (input, backlog)
            }));
        }
    }

    fn take_back(&mut self) -> &mut Input {
        if let Some((input, backlog)) = self.task.take().map(|task| task.join([])) {
            self.input = Some(input);
            self.ready.append(backlog);
        }
        self.input.as_mut().expect("either it or its task has the input")
    }
}

impl Cursor for Prefetch {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            if let Some(next) = self.ready.deliver(cx) {
                return next;
            }
            self.hand_over(cx);
            if self.task.is_none() {
                return self.take_back().next(cx);
            }
            cx.pause_if_late()?;
            self.take_back();
            self.hand_over(cx);
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        self.take_back().keep(archive)?;
        archive.keep(&mut self.ready.0)
    }
}
