//! TensorFlow's shuffle, which can also repeat: its buffer then holds the start of the next epoch behind this one's end.

use std::collections::VecDeque;

use regraft_ir::Result;
use regraft_ops::random::Philox;

use crate::run::archive::{Archive, damaged};
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site};
use crate::run::dataset::Dataset;

/// The buffer size that stands for the whole input.
const EVERYTHING: i64 = -2;

/// The buffer is not filled further once it holds more epochs than this.
const MAX_EPOCHS: usize = 3;

struct Shuffle {
    dataset: Dataset,
    site: Site,
    /// `None` for the whole input.
    size: Option<usize>,
    /// `None` for no end.
    passes: Option<u64>,
    input: Option<Input>,
    begun: u64,
    finished: u64,
    has_given: bool,
    buffer: VecDeque<Element>,
    /// How many of the buffer's elements are of each epoch.
    epochs: VecDeque<usize>,
    stream: Philox,
}

pub(super) fn shuffle(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    repeated(dataset, if dataset.stem() == "Shuffle" { 1 } else { dataset.integer("count")? }, site, cx)
}

/// Goes `count` times through the input of the shuffle `dataset`; without end, if that is negative.
pub(super) fn repeated(dataset: &Dataset, count: i64, site: Site, cx: &mut Context) -> Opened {
    let size = (dataset.integer("buffer_size")? != EVERYTHING)
        .then(|| dataset.size("buffer_size", 1))
        .transpose()?;
    let (passes, stream) =
        (count.try_into().ok(), dataset.stream(dataset.draws_anew(), site.child(1).turn(0), cx)?);
    let (dataset, buffer, epochs) = (dataset.clone(), VecDeque::new(), VecDeque::new());
    Ok(Box::new(Shuffle {
        dataset,
        site,
        size,
        passes,
        input: None,
        begun: 0,
        finished: 0,
        has_given: false,
        buffer,
        epochs,
        stream,
    }))
}

impl Shuffle {
    fn wants_more(&self) -> bool {
        let is_spent = self.input.is_none() && self.passes.is_some_and(|passes| self.begun >= passes);
        let has_room =
            self.size.map_or(self.input.is_some() || self.buffer.is_empty(), |size| self.buffer.len() < size);
        !is_spent && has_room && (self.epochs.len() <= MAX_EPOCHS || self.buffer.is_empty())
    }

    fn fill(&mut self, cx: &mut Context) -> Result<()> {
        while self.wants_more() {
            let Some(input) = &mut self.input else {
                let site = if self.passes == Some(1) {
                    self.site.child(0)
                } else {
                    self.site.child(0).turn(self.begun)
                };
                self.begun += 1;
                self.input = Some(Input::open(&self.dataset.input()?, site, cx)?);
                self.epochs.push_back(0);
                continue;
            };
            match input.next(cx)? {
                Some(element) => {
                    self.buffer.push_back(element);
                    *self.epochs.back_mut().ok_or_else(damaged)? += 1;
                    self.has_given = true;
                }
                None => {
                    self.input = None;
                    if !self.has_given && self.passes.is_none() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Cursor for Shuffle {
    fn next(&mut self, cx: &mut Context) -> Next {
        self.fill(cx)?;
        if self.buffer.is_empty() {
            return Ok(None);
        }
        while self.epochs.pop_front_if(|left| *left == 0).is_some() {
            self.finished += 1;
            self.stream =
                self.dataset.stream(self.dataset.draws_anew(), self.site.child(1).turn(self.finished), cx)?;
        }
        let chosen = self.stream.word() as usize % self.epochs[0];
        self.epochs[0] -= 1;
        Ok(self.buffer.swap_remove_front(chosen))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        [&mut self.begun, &mut self.finished].into_iter().try_for_each(|count| archive.keep(count))?;
        archive.keep(&mut self.has_given)?;
        archive.keep(&mut self.stream)?;
        archive.keep(&mut self.epochs)?;
        archive.keep(&mut self.buffer)?;
        if self.epochs.iter().try_fold(self.buffer.len(), |left, &count| left.checked_sub(count)) != Some(0) {
            return Err(damaged());
        }
        archive.input(&mut self.input)
    }
}
