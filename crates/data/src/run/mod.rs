//! Runs a pipeline.
//!
//! The interpreter runs the main graph once, and there each dataset op gives a [`Dataset`]: its operands, as yet
//! unread. Opening one gives a tree of [`Cursor`](cursor::Cursor)s, which pull elements from each other. Threads only
//! do early what one thread would do later, so the elements never depend on their number or timing.

mod ahead;
mod archive;
mod cardinality;
mod composite;
mod cursor;
mod dataset;
mod disk;
mod facts;
mod function;
mod library;
mod position;
mod rewrites;
mod steps;
mod workers;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use regraft_ir::{Diagnostic, Result};
use regraft_ops::random::Philox;
use regraft_tensor::{DType, Tensor};

pub use self::cardinality::Cardinality;
pub(crate) use self::cardinality::stated_cardinality;
use self::cursor::{Context, Event, Input, Site};
use self::dataset::Dataset;
use self::library::Library;
use self::workers::Workers;
pub use self::workers::WorkersHeld;
use crate::{Component, Pipeline, Structure, Value, code};

/// How to run a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// What runs its functions. `threads` is for the whole pipeline; each call has one.
    pub execution: regraft_runtime::Options,
    /// Whether a damaged TFRecord is passed over and [counted](Elements::skipped), instead of being an error.
    pub skip_damaged: bool,
}

/// A pipeline with its tables filled. As with a dataset in TensorFlow, each pass over it is a new epoch.
#[derive(Clone)]
pub struct Epochs(Arc<Started>);

struct Started {
    library: Library,
    /// The datasets and resources of the main graph, which a position mentions by number. The first is the last step.
    landmarks: Vec<Tensor>,
    skip_damaged: bool,
}

/// What the cursors of one epoch share.
struct Run {
    started: Arc<Started>,
    workers: Workers,
    /// By [place](Site::place), the streams of seeded random ops.
    streams: Mutex<BTreeMap<u64, Philox>>,
    /// Whether cursors are opened only to be given a saved state, and so must not start.
    is_resuming: AtomicBool,
}

/// The elements of one epoch. After an error it goes on with the next element, as TensorFlow does.
pub struct Elements {
    input: Input,
    context: Context,
    /// By component, the type of its row splits if it is ragged.
    splits: Vec<DType>,
    count: u64,
    skipped: Skipped,
}

/// The damage that has been passed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Damaged stretches. Each is one record, unless a length is damaged: then it may hide more.
    pub records: u64,
    /// Their size.
    pub bytes: u64,
}

impl Epochs {
    pub(crate) fn new(pipeline: &Pipeline, options: &RunOptions) -> Result<Epochs> {
        let library = Library::new(&pipeline.with_separate_streams()?, &options.execution)?;
        let landmarks = library.evaluate_main()?;
        Ok(Epochs(Arc::new(Started { library, landmarks, skip_damaged: options.skip_damaged })))
    }

    /// The steps that it runs.
    pub fn pipeline(&self) -> &Pipeline {
        &self.0.library.pipeline
    }

    /// Starts the next epoch.
    pub fn elements(&self) -> Result<Elements> {
        self.open(Site::top(fresh_entropy()), false).map_err(|error| self.pipeline().module().locate(error))
    }

    /// Goes on from an [`Elements::position`], which may come from another process. Later epochs follow from it too.
    pub fn resume(&self, position: &[u8]) -> Result<Elements> {
        position::load(self, position)
    }

    fn open(&self, site: Site, is_resuming: bool) -> Result<Elements> {
        let threads = self.0.library.threads();
        let run = Run {
            started: self.0.clone(),
            workers: Workers::new(threads),
            streams: Mutex::default(),
            is_resuming: is_resuming.into(),
        };
        let mut context = Context::new(Arc::new(run));
        let input = Input::open(&Dataset::of(&self.0.landmarks[0])?, site, &mut context)?;
        let splits =
            self.pipeline().structure().components().into_iter().map(|(_, component)| match component {
                Component::Ragged { splits, .. } => *splits,
                _ => DType::I64,
            });
        Ok(Elements { input, context, splits: splits.collect(), count: 0, skipped: Skipped::default() })
    }
}

impl Elements {
    /// How the components of each element nest.
    pub fn structure(&self) -> &Structure {
        self.context.run.library().pipeline.structure()
    }

    /// Like `next`, but gives up after about this long. No work is lost, and it can be called again.
    pub fn poll(&mut self, patience: Duration) -> Poll<Option<Result<Vec<Value>>>> {
        match self.advance(Instant::now().checked_add(patience)) {
            Some(Err(error)) if error.code() == code::PAUSED => Poll::Pending,
            next => Poll::Ready(next),
        }
    }

    /// All that [`Epochs::resume`] needs to give the elements that are still to come, buffered ones included.
    pub fn position(&mut self) -> Result<Vec<u8>> {
        position::save(self)
    }

    /// Ends the epoch early, as dropping it does. Do either before the next starts, or a seeded step that has been
    /// read ahead into its own next epoch keeps that for this one.
    pub fn close(&mut self) {
        self.input.close();
    }

    /// How many elements this epoch has given, also before it was resumed.
    pub fn given(&self) -> u64 {
        self.count
    }

    /// The damage that lay before the elements given so far.
    pub fn skipped(&self) -> Skipped {
        self.skipped
    }

    fn advance(&mut self, deadline: Option<Instant>) -> Option<Result<Vec<Value>>> {
        self.context.deadline = deadline;
        let next = self.input.next(&mut self.context);
        for event in self.context.events.drain(..) {
            if let Event::Skipped { bytes } = event {
                self.skipped =
                    Skipped { records: self.skipped.records + 1, bytes: self.skipped.bytes + bytes };
            }
        }
        let values = next.transpose()?.and_then(|element| {
            if element.len() != self.splits.len() {
                let (found, stated) = (element.len(), self.splits.len());
                return Err(Diagnostic::new(
                    code::BAD_STRUCTURE,
                    format!("an element has {found} component(s), not {stated}"),
                ));
            }
            element
                .into_iter()
                .zip(&self.splits)
                .map(|(tensor, &splits)| Value::decode(tensor, splits))
                .collect()
        });
        self.count += u64::from(values.is_ok());
        Some(values.map_err(|error| self.context.run.library().pipeline.module().locate(error)))
    }
}

impl Iterator for Elements {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(None)
    }
}

impl Run {
    fn library(&self) -> &Library {
        &self.started.library
    }
}

fn fresh_entropy() -> u64 {
    Philox::seeded(0, 0).long()
}

/// Takes the lock even if a thread has panicked with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
