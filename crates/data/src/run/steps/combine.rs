//! The steps that go through several inputs, or through one several times.

use std::collections::VecDeque;

use regraft_ir::{Diagnostic, Result};
use regraft_tensor::Tensor;

use super::shuffle;
use crate::code::bad_step;
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site, is_pause};
use crate::run::dataset::Dataset;
use crate::run::function::one_scalar;

fn open_all(datasets: &[Tensor], site: Site, cx: &mut Context) -> Result<Vec<Input>> {
    datasets
        .iter()
        .zip(0..)
        .map(|(dataset, at)| Input::open(&Dataset::of(dataset)?, site.child(at), cx))
        .collect()
}

struct Repeat {
    repeated: Dataset,
    site: Site,
    /// `None` for no end.
    passes: Option<u64>,
    finished: u64,
    /// Whether this pass has given anything.
    has_given: bool,
    input: Option<Input>,
}

pub(super) fn repeat(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (count, run) = (dataset.integer("count")?, cx.run.clone());
    let (rewrites, module) = (run.library().rewrites, run.library().pipeline.module());
    if rewrites.past_idle_steps(module, dataset.clone())?.address() != dataset.address() {
        return Ok(Box::new(dataset.open_input(site, cx)?));
    }
    let before = rewrites.past_idle_steps(module, dataset.input()?)?;
    if rewrites.fuses_shuffle_and_repeat && before.stem() == "Shuffle" && count != 0 {
        return shuffle::repeated(&before, count, site, cx);
    }
    let repeated = dataset.input()?;
    let input = (count != 0).then(|| Input::open(&repeated, site.turn(0), cx)).transpose()?;
    Ok(Box::new(Repeat {
        repeated,
        site,
        passes: count.try_into().ok(),
        finished: 0,
        has_given: false,
        input,
    }))
}

impl Cursor for Repeat {
    fn next(&mut self, cx: &mut Context) -> Next {
        while let Some(input) =
            self.input.as_mut().filter(|_| self.passes.is_none_or(|passes| self.finished < passes))
        {
            if let Some(element) = input.next(cx)? {
                self.has_given = true;
                return Ok(Some(element));
            }
            (self.input, self.finished) = (None, self.finished + 1);
            // Even after the last pass, TensorFlow opens another.
            if std::mem::take(&mut self.has_given) || self.passes.is_some() {
                self.input = Some(Input::open(&self.repeated, self.site.turn(self.finished), cx)?);
            }
        }
        Ok(None)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.finished)?;
        archive.keep(&mut self.has_given)?;
        archive.input(&mut self.input)
    }
}

struct Concatenate {
    datasets: VecDeque<Dataset>,
    site: Site,
    turn: usize,
    input: Option<Input>,
}

pub(super) fn concatenate(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let datasets = dataset.operands.iter().map(Dataset::of).collect::<Result<_>>()?;
    Ok(Box::new(Concatenate { datasets, site, turn: 0, input: Some(dataset.open_input(site, cx)?) }))
}

impl Cursor for Concatenate {
    fn next(&mut self, cx: &mut Context) -> Next {
        while let Some(input) = &mut self.input {
            if let Some(element) = input.next(cx)? {
                return Ok(Some(element));
            }
            (self.input, self.turn) = (None, self.turn.saturating_add(1));
            self.input = self
                .datasets
                .get(self.turn)
                .map(|next| Input::open(next, self.site.child(self.turn as u64), cx))
                .transpose()?;
        }
        Ok(None)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.turn)?;
        archive.input(&mut self.input)
    }
}

struct Zip {
    inputs: Vec<Input>,
    /// What the first inputs have given for the next element. After an error the others are still pulled, to stay in step.
    gathered: Vec<Result<Element>>,
}

pub(super) fn zip(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    match open_all(&dataset.operands, site, cx)? {
        inputs if inputs.is_empty() => Err(bad_step("it has no inputs")),
        inputs => Ok(Box::new(Zip { inputs, gathered: Vec::new() })),
    }
}

impl Cursor for Zip {
    fn next(&mut self, cx: &mut Context) -> Next {
        while let Some(input) = self.inputs.get_mut(self.gathered.len()) {
            match input.next(cx) {
                paused if is_pause(&paused) => return paused,
                Ok(None) => return self.end(cx),
                next => self.gathered.extend(next.transpose()),
            }
        }
        let mut element = Vec::new();
        self.gathered.drain(..).try_for_each(|part| part.map(|part| element.extend(part)))?;
        Ok(Some(element))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.gathered)?;
        self.inputs.iter_mut().try_for_each(|input| input.keep(archive))
    }
}

impl Zip {
    /// TensorFlow pulls each of the later inputs once more, so that a cache of the same length is completed.
    fn end(&mut self, cx: &mut Context) -> Next {
        for input in &mut self.inputs[self.gathered.len() + 1..] {
            match input.next(cx) {
                paused if is_pause(&paused) => return paused,
                _ => input.close(),
            }
        }
        let error: Option<Diagnostic> = self.gathered.drain(..).find_map(Result::err);
        self.inputs.iter_mut().for_each(Input::close);
        error.map_or(Ok(None), Err)
    }
}

/// `sample_from_datasets` and `choose_from_datasets`.
struct Directed {
    /// The selector, then the datasets that it chooses from.
    inputs: Vec<Input>,
    stops_early: bool,
    chosen: Option<i64>,
}

pub(super) fn directed(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (inputs, stops_early) =
        (open_all(&dataset.operands, site, cx)?, dataset.setting("stop_on_empty_dataset") == Some(true));
    Ok(Box::new(Directed { inputs, stops_early, chosen: None }))
}

impl Cursor for Directed {
    fn next(&mut self, cx: &mut Context) -> Next {
        let Some((selector, inputs)) = self.inputs.split_first_mut() else { return Ok(None) };
        loop {
            let chosen = match self.chosen.take() {
                Some(chosen) => chosen,
                None if let Some(choice) = selector.next(cx)? => one_scalar(&choice)?,
                None => return Ok(None),
            };
            let count = inputs.len();
            let input = usize::try_from(chosen).ok().and_then(|at| inputs.get_mut(at));
            let next = input
                .ok_or_else(|| bad_step(format!("there is no dataset {chosen} among {count}")))?
                .next(cx);
            self.chosen = is_pause(&next).then_some(chosen);
            if !matches!(next, Ok(None)) || self.stops_early || inputs.iter().all(Input::has_ended) {
                return next;
            }
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.chosen)?;
        self.inputs.iter_mut().try_for_each(|input| input.keep(archive))
    }
}
