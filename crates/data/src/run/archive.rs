//! Writes the state of cursors, or reads it: each cursor lists its state once, for both.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};
use regraft_ir::{Diagnostic, Result};
use regraft_ops::random::Philox;
use regraft_tensor::{DType, Tensor};
use rustc_hash::FxHashMap;

use super::ahead::Pull;
use super::cursor::{Context, Event, Input, Site};
use super::dataset::{Dataset, require_depth};
use super::library::Unused;
use crate::code;
use crate::value::{Boxed, Ragged, variant};

pub(super) struct Archive {
    pub(super) context: Context,
    /// What is left to read; `None` when writing.
    unread: Option<Bytes>,
    pub(super) written: Vec<u8>,
    /// Those of the main graph, then the others as they are first mentioned.
    pub(super) datasets: Vec<Dataset>,
    numbers: FxHashMap<usize, usize>,
    depth: usize,
}

pub(super) trait Kept: Sized {
    fn save(&self, archive: &mut Archive) -> Result<()>;
    fn load(archive: &mut Archive) -> Result<Self>;
}

pub(super) fn damaged() -> Diagnostic {
    Diagnostic::new(code::BAD_POSITION, "the position is damaged").help("start the epoch again")
}

impl Archive {
    pub(super) fn new(context: Context, unread: Option<Bytes>) -> Archive {
        let mut archive = Archive {
            context,
            unread,
            written: Vec::new(),
            datasets: Vec::new(),
            numbers: FxHashMap::default(),
            depth: 0,
        };
        let landmarks = archive.context.run.started.landmarks.clone();
        landmarks.iter().filter_map(Tensor::handle).for_each(|dataset| archive.mention(dataset));
        archive
    }

    pub(super) fn is_loading(&self) -> bool {
        self.unread.is_some()
    }

    pub(super) fn keep<T: Kept>(&mut self, value: &mut T) -> Result<()> {
        if self.is_loading() { T::load(self).map(|loaded| *value = loaded) } else { value.save(self) }
    }

    /// Keeps an input that its step has opened on the way, and opens it again when loading.
    pub(super) fn input(&mut self, input: &mut Option<Input>) -> Result<()> {
        let mut origin = input.as_ref().map(|input| (input.dataset.clone(), input.site));
        self.keep(&mut origin)?;
        if self.is_loading() {
            *input =
                origin.map(|(dataset, site)| Input::open(&dataset, site, &mut self.context)).transpose()?;
        }
        self.nested(|archive| input.as_mut().map_or(Ok(()), |input| input.keep(archive)))
    }

    /// Keeps any number of such inputs.
    pub(super) fn inputs(&mut self, inputs: &mut VecDeque<Option<Input>>) -> Result<()> {
        let mut count = inputs.len();
        self.keep(&mut count)?;
        inputs.truncate(count);
        (0..count).try_for_each(|at| {
            inputs.resize_with(inputs.len().max(at + 1), || None);
            self.input(&mut inputs[at])
        })
    }

    fn mention(&mut self, dataset: &Dataset) {
        if !self.numbers.contains_key(&dataset.address()) {
            self.numbers.insert(dataset.address(), self.datasets.len());
            self.datasets.push(dataset.clone());
        }
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Archive) -> Result<T>) -> Result<T> {
        require_depth(self.depth)?;
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    fn get<T: Kept>(&mut self) -> Result<T> {
        T::load(self)
    }

    fn list<'a, T: Kept + 'a>(&mut self, mut items: impl ExactSizeIterator<Item = &'a T>) -> Result<()> {
        items.len().save(self)?;
        items.try_for_each(|item| item.save(self))
    }

    fn items<T: Kept, L: FromIterator<T>>(&mut self) -> Result<L> {
        (0..self.get::<usize>()?).map(|_| self.get()).collect()
    }

    fn tagged(&mut self, tag: u64, value: &impl Kept) -> Result<()> {
        tag.save(self).and_then(|()| value.save(self))
    }
}

/// Implements [`Kept`] from two short bodies.
macro_rules! kept {
    ($([$($generics:tt)*] $ty:ty: |$value:pat_param, $archive:ident| $save:expr, $load:expr;)*) => {$(
        impl<$($generics)*> Kept for $ty {
            fn save(&self, $archive: &mut Archive) -> Result<()> {
                let $value = self;
                $save
            }

            fn load($archive: &mut Archive) -> Result<Self> {
                $load
            }
        }
    )*};
}

kept! {
    [] u64: |number, archive| {
        encode_varint(*number, &mut archive.written);
        Ok(())
    }, archive.unread.as_mut().and_then(|unread| decode_varint(unread).ok()).ok_or_else(damaged);
    [] usize: |number, archive| (*number as u64).save(archive), archive.get::<u64>()?.try_into().map_err(|_| damaged());
    [] i64: |number, archive| number.cast_unsigned().save(archive), archive.get().map(u64::cast_signed);
    [] bool: |flag, archive| u64::from(*flag).save(archive), Ok(archive.get::<u64>()? != 0);
    [] Bytes: |bytes, archive| bytes.len().save(archive).map(|()| archive.written.extend_from_slice(bytes)), {
        let length: usize = archive.get()?;
        let unread = archive.unread.as_mut().filter(|unread| unread.len() >= length).ok_or_else(damaged)?;
        // A copy, since one element must not keep the whole position in memory.
        Ok(Bytes::copy_from_slice(&unread.split_to(length)))
    };
    [T: Kept] Vec<T>: |items, archive| archive.list(items.iter()), archive.items();
    [T: Kept] VecDeque<T>: |items, archive| archive.list(items.iter()), archive.items();
    [T: Kept] Option<T>: |item, archive| archive.list(item.iter()), Ok(archive.get::<Vec<T>>()?.pop());
    [T: Kept] Arc<T>: |item, archive| T::save(item, archive), archive.get().map(Arc::new);
    [A: Kept, B: Kept] (A, B): |(a, b), archive| a.save(archive).and_then(|()| b.save(archive)), Ok((archive.get()?, archive.get()?));
    [K: Kept + Ord, V: Kept] BTreeMap<K, V>: |map, archive| {
        map.len().save(archive)?;
        map.iter().try_for_each(|(key, value)| key.save(archive).and_then(|()| value.save(archive)))
    }, archive.items::<(K, V), _>();
    [] Philox: |stream, archive| archive.list(stream.state().iter()),
        archive.get::<Vec<u64>>()?.try_into().map(Philox::resume).map_err(|_| damaged());
    [] Site: |site, archive| {
        (((site.entropy, site.place), site.depth), (site.is_once, site.is_prefetched)).save(archive)
    }, {
        let (((entropy, place), depth), (is_once, is_prefetched)) = archive.get()?;
        Ok(Site { entropy, place, depth, is_once, is_prefetched })
    };
    [] Event: |event, archive| match event {
        Event::Epoch(dataset, epoch) => archive.tagged(*epoch, &Some(dataset.clone())),
        Event::Skipped { bytes } => archive.tagged(*bytes, &None::<Dataset>),
    }, Ok(match archive.get()? {
        (epoch, Some(dataset)) => Event::Epoch(dataset, epoch),
        (bytes, None) => Event::Skipped { bytes },
    });
    [T: Kept] Result<T>: |outcome, archive| match outcome {
        Ok(value) => archive.tagged(0, value),
        Err(error) => archive.tagged(u64::from(error.code()) + 1, &Bytes::from(one_line(error))),
    }, Ok(match archive.get::<u64>()? {
        0 => Ok(archive.get()?),
        code => Err(Diagnostic::new((code - 1) as u16, String::from_utf8_lossy(&archive.get::<Bytes>()?))),
    });
    [] Pull: |pull, archive| pull.outcome.save(archive).and_then(|()| pull.events.save(archive)),
        Ok(Pull { outcome: archive.get()?, events: archive.get()? });
}

/// An error that lies ahead, with its place and its notes but without its code.
fn one_line(error: &Diagnostic) -> String {
    let text = error.to_string();
    Vec::from_iter(text.split_once(": ").map_or("", |(_, rest)| rest).lines().map(str::trim)).join(" ")
}

/// A dataset that is mentioned for the first time is written as its step and its operands.
impl Kept for Dataset {
    fn save(&self, archive: &mut Archive) -> Result<()> {
        let known = archive.numbers.get(&self.address()).copied();
        known.save(archive)?;
        if known.is_none() {
            (self.step.number, self.entropy.load(Relaxed)).save(archive)?;
            self.operands.save(archive)?;
            archive.mention(self);
        }
        Ok(())
    }

    fn load(archive: &mut Archive) -> Result<Dataset> {
        if let Some(known) = archive.get::<Option<usize>>()? {
            return archive.datasets.get(known).cloned().ok_or_else(damaged);
        }
        let (number, entropy): (usize, u64) = archive.get()?;
        let step = archive.context.run.library().steps.get(&number).cloned().ok_or_else(damaged)?;
        let dataset = Dataset::new(step, archive.get()?, entropy)?;
        archive.mention(&dataset);
        Ok(dataset)
    }
}

impl Kept for Tensor {
    fn save(&self, archive: &mut Archive) -> Result<()> {
        archive.tagged(self.dtype().number() as u64, &self.dims().to_vec())?;
        if self.dtype().is_handle() {
            return self
                .handles()
                .map_err(code::bad_step)?
                .iter()
                .try_for_each(|handle| save_handle(handle, archive));
        }
        match self.dtype() {
            DType::String => archive.list(self.strings().map_err(code::bad_step)?.iter()),
            _ => self.bytes().map_err(code::bad_step)?.save(archive),
        }
    }

    fn load(archive: &mut Archive) -> Result<Tensor> {
        let (number, dims): (u64, Vec<usize>) = archive.get()?;
        match DType::from_number(number as i32).ok_or_else(damaged)? {
            DType::String => Tensor::from_strings(&dims, archive.get()?),
            dtype if dtype.is_handle() => {
                let count = regraft_tensor::element_count(&dims).ok_or_else(damaged)?;
                Tensor::from_handles(
                    dtype,
                    &dims,
                    (0..count).map(|_| archive.nested(load_handle)).collect::<Result<_>>()?,
                )
            }
            dtype => Tensor::from_bytes(dtype, &dims, archive.get()?),
        }
        .map_err(|_| damaged())
    }
}

fn save_handle(handle: &Tensor, archive: &mut Archive) -> Result<()> {
    match () {
        () if let Some(dataset) = handle.handle::<Dataset>() => archive.tagged(0, dataset),
        () if let Some(Ragged { splits, values }) = handle.handle() => {
            archive.tagged(1, splits).and_then(|()| values.save(archive))
        }
        () if let Some(Boxed(tensor)) = handle.handle() => archive.tagged(2, tensor),
        () if handle.handle::<Unused>().is_some() => 3u64.save(archive),
        () if let Some(at) =
            archive.context.run.started.landmarks.iter().position(|known| known == handle) =>
        {
            archive.tagged(4, &at)
        }
        () => Err(Diagnostic::new(
            code::BAD_POSITION,
            "cannot save the position: a buffered element holds a list, an optional or a table",
        )
        .help("map the elements to dense, ragged or sparse tensors")),
    }
}

fn load_handle(archive: &mut Archive) -> Result<Tensor> {
    match archive.get::<u64>()? {
        0 => archive.get().map(Dataset::into_tensor),
        1 => Ok(variant(Ragged { splits: archive.get()?, values: archive.get()? })),
        2 => Ok(variant(Boxed(archive.get()?))),
        3 => Ok(Tensor::from_handle(DType::Resource, Arc::new(Unused))),
        4 => archive
            .get()
            .and_then(|at: usize| archive.context.run.started.landmarks.get(at).cloned().ok_or_else(damaged)),
        _ => Err(damaged()),
    }
}
