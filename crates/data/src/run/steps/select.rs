//! The steps that let some of their input's elements through.

use regraft_ir::Result;
use regraft_tensor::{Bytes, Tensor};
use rustc_hash::FxHashSet;

use crate::code::bad_step;
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Element, Input, Next, Opened, Site, is_pause};
use crate::run::dataset::Dataset;
use crate::run::function::Call;

enum Verdict {
    Give,
    Drop,
    End,
}

/// Judges each element, by itself and by its number. It pulls no more than `most`.
struct Sieve<F> {
    /// `None` for a step that is known to be empty, and so never opens its input.
    input: Option<Input>,
    judge: F,
    pulled: u64,
    most: u64,
}

fn sieve(
    input: Option<Input>,
    most: u64,
    judge: impl FnMut(&Element, u64) -> Result<Verdict> + Send + 'static,
) -> Opened {
    Ok(Box::new(Sieve { input, judge, pulled: 0, most }))
}

fn given_if(holds: bool) -> Result<Verdict> {
    Ok(if holds { Verdict::Give } else { Verdict::Drop })
}

impl<F: FnMut(&Element, u64) -> Result<Verdict> + Send> Cursor for Sieve<F> {
    fn next(&mut self, cx: &mut Context) -> Next {
        while let Some(input) = self.input.as_mut().filter(|_| self.pulled < self.most) {
            let Some(element) = input.next(cx)? else { break };
            self.pulled += 1;
            match (self.judge)(&element, self.pulled - 1)? {
                Verdict::Give => return Ok(Some(element)),
                Verdict::Drop => {}
                Verdict::End => break,
            }
        }
        Ok(None)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.pulled)?;
        self.input.as_mut().map_or(Ok(()), |input| input.keep(archive))
    }
}

pub(super) fn filter(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (call, ends) =
        (Call::of(dataset, "predicate", "other_arguments", &cx.run)?, dataset.stem() == "TakeWhile");
    sieve(Some(dataset.open_input(site, cx)?), u64::MAX, move |element, turn| {
        match call.scalar(element.clone(), site.turn(turn))? {
            false if ends => Ok(Verdict::End),
            holds => given_if(holds),
        }
    })
}

pub(super) fn take(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let count = dataset.integer("count")?.try_into().unwrap_or(u64::MAX);
    sieve((count > 0).then(|| dataset.open_input(site, cx)).transpose()?, count, |_, _| Ok(Verdict::Give))
}

pub(super) fn skip(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let count = u64::try_from(dataset.integer("count")?).ok();
    sieve(count.map(|_| dataset.open_input(site, cx)).transpose()?, u64::MAX, move |_, number| {
        given_if(Some(number) >= count)
    })
}

pub(super) fn shard(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (count, index) = (dataset.size("num_shards", 1)? as u64, dataset.size("index", 0)? as u64);
    if index >= count {
        return Err(bad_step(format!("there is no shard {index} of {count}")));
    }
    sieve(Some(dataset.open_input(site, cx)?), u64::MAX, move |_, number| given_if(number % count == index))
}

struct Unique {
    input: Input,
    seen: FxHashSet<Bytes>,
}

pub(super) fn unique(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    Ok(Box::new(Unique { input: dataset.open_input(site, cx)?, seen: FxHashSet::default() }))
}

impl Cursor for Unique {
    fn next(&mut self, cx: &mut Context) -> Next {
        let key = |tensor: &Tensor| {
            tensor.bytes().or_else(|_| tensor.strings().map(|all| all[0].clone())).map_err(bad_step)
        };
        while let Some(element) = self.input.next(cx)? {
            match &element[..] {
                [only] if only.len() == 1 && self.seen.insert(key(only)?) => return Ok(Some(element)),
                [only] if only.len() == 1 => {}
                _ => return Err(bad_step("each element must be one number or string")),
            }
        }
        Ok(None)
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        let mut seen = Vec::from_iter(self.seen.iter().cloned());
        archive.keep(&mut seen)?;
        self.seen.extend(seen);
        self.input.keep(archive)
    }
}

struct IgnoreErrors(Input);

pub(super) fn ignore_errors(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    Ok(Box::new(IgnoreErrors(dataset.open_input(site, cx)?)))
}

impl Cursor for IgnoreErrors {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            match self.0.next(cx) {
                next if is_pause(&next) => return next,
                // What regraft cannot do is no fault of the element, and TensorFlow would not drop it.
                Err(error) if !is_ours(error.code()) => tracing::info!("ignored: {}", error.message()),
                next => return next,
            }
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        self.0.keep(archive)
    }
}

/// Whether an error says that an op, a type or a backend is lacking.
fn is_ours(code: u16) -> bool {
    matches!(code, 302 | 303 | 600..700 | crate::code::CANNOT_RUN | regraft_ops::Interpreter::CANNOT_RUN)
}

struct AssertCardinality {
    input: Input,
    /// `None` if it must never end.
    expected: Option<u64>,
    count: u64,
}

pub(super) fn assert_cardinality(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let expected = dataset.integer("cardinality")?.try_into().ok();
    Ok(Box::new(AssertCardinality { input: dataset.open_input(site, cx)?, expected, count: 0 }))
}

impl Cursor for AssertCardinality {
    fn next(&mut self, cx: &mut Context) -> Next {
        if self.input.has_ended() {
            return Ok(None);
        }
        let next = self.input.next(cx)?;
        self.count += u64::from(next.is_some());
        let problem = match (&next, self.expected) {
            (Some(_), Some(expected)) if self.count > expected => {
                format!("there are more than the {expected} elements that are stated")
            }
            (None, expected) if expected != Some(self.count) && !cx.run.started.skip_damaged => {
                let stated = expected.map_or("endless".into(), |count| count.to_string());
                format!("there are only {} elements, not the {stated} that are stated", self.count)
            }
            _ => return Ok(next),
        };
        let (error, source) =
            (bad_step(problem).help("see that every file was copied in full"), &self.input.dataset);
        match source.string("filenames").ok().filter(|name| !name.is_empty()) {
            Some(name) => Err(error.in_file(cx.run.library().disk.path(&name)?)),
            None => Err(error),
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.keep(&mut self.count)?;
        self.input.keep(archive)
    }
}
