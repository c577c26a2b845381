//! What a dataset op gives: its node and its operands, with the little that lasts from one epoch to the next.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use regraft_ir::{Diagnostic, FromAttr, Name, Node, Result};
use regraft_ops::datasets::{operands_named, stem};
use regraft_ops::random::Philox;
use regraft_tensor::{Bytes, DType, Tensor};

use super::cursor::{Context, Element, Event, Input, Opened, Site};
use super::facts::Facts;
use crate::code::bad_step;
use crate::value::variant;

/// How many steps may follow each other, since they call each other on the stack.
const MAX_DEPTH: usize = 512;

pub(super) type Open = fn(&Dataset, Site, &mut Context) -> Opened;

/// A dataset op of the graph.
pub(super) struct Step {
    /// The same in every process.
    pub(super) number: usize,
    pub(super) node: Node,
    pub(super) function: Option<Name>,
    pub(super) open: Open,
    /// Of the functions that it calls.
    pub(super) facts: Facts,
    /// Whether its dataset has several users.
    pub(super) is_shared: bool,
    operands: Vec<(&'static str, Range<usize>)>,
}

impl Step {
    pub(super) fn new(number: usize, node: Node, open: Open) -> Step {
        let args = regraft_ops::signature(&node.op).into_iter().flat_map(|signature| &signature.operands);
        let operands = args.map(|arg| (arg.name, operands_named(&node, arg.name))).collect();
        Step { number, node, function: None, open, facts: Facts::default(), is_shared: false, operands }
    }

    pub(super) fn locate(&self, error: Diagnostic) -> Diagnostic {
        if error.node().is_some() || self.node.name.is_empty() {
            return error;
        }
        self.function.iter().cloned().fold(error.at_node(self.node.name.clone()), Diagnostic::in_function)
    }
}

/// What holds for a dataset with all that it pulls from.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    /// Two passes may give different elements.
    pub(super) varies: bool,
    /// It has a seeded step that counts its epochs.
    counts_epochs: bool,
    /// It calls a seeded random op, whose stream goes on from one pass to the next.
    pub(super) draws_in_order: bool,
    /// Others can tell how far it has been pulled.
    pub(super) is_orderly: bool,
}

#[derive(Clone)]
pub(super) struct Dataset(Arc<Parts>);

pub(super) struct Parts {
    pub(super) step: Arc<Step>,
    pub(super) operands: Vec<Tensor>,
    pub(super) traits: Traits,
    depth: usize,
    /// For an unseeded step that is the same in each epoch.
    pub(super) entropy: AtomicU64,
    /// How many epochs a seeded step has begun.
    pub(super) epochs: AtomicU64,
    /// A cache's elements, once it has them all.
    pub(super) cached: Mutex<Option<Arc<Vec<Element>>>>,
}

impl Deref for Dataset {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

pub(super) fn require_depth(depth: usize) -> Result<()> {
    match depth {
        ..=MAX_DEPTH => Ok(()),
        _ => Err(bad_step(format!("steps nest more than {MAX_DEPTH} deep"))
            .help("join many datasets with `flat_map`, not with `concatenate` in a loop")),
    }
}

impl Dataset {
    pub(super) fn new(step: Arc<Step>, operands: Vec<Tensor>, entropy: u64) -> Result<Dataset> {
        let (entropy, epochs, cached) = (entropy.into(), 0.into(), Mutex::default());
        let mut parts =
            Parts { step, operands, traits: Traits::default(), depth: 0, entropy, epochs, cached };
        (parts.traits, parts.depth) = parts.survey();
        require_depth(parts.depth).map(|()| Dataset(Arc::new(parts)))
    }

    pub(super) fn of(tensor: &Tensor) -> Result<Dataset> {
        let found = || bad_step(format!("expected a dataset, found {}{}", tensor.dtype(), tensor.shape()));
        tensor.handle().cloned().ok_or_else(found)
    }

    /// The dataset that is an element's or a call's only tensor.
    pub(super) fn within(tensors: &[Tensor]) -> Result<Dataset> {
        match tensors {
            [only] => Dataset::of(only),
            _ => Err(bad_step(format!("expected a dataset, found {} tensors", tensors.len()))),
        }
    }

    pub(super) fn into_tensor(self) -> Tensor {
        variant(self)
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Opens the one dataset that it pulls from.
    pub(super) fn open_input(&self, site: Site, cx: &mut Context) -> Result<Input> {
        Input::open(&self.input()?, site.child(0), cx)
    }

    /// The random numbers of its next pass. With `anew`, each pass has its own.
    pub(super) fn stream(&self, anew: bool, site: Site, cx: &mut Context) -> Result<Philox> {
        let of_pair = |first: u64, second: u64| Philox::at(first, u128::from(second) << 64);
        Ok(match self.seeds()? {
            [0, 0] => Philox::at(if anew { site.entropy } else { self.entropy.load(Relaxed) }, 0),
            [first, second] if !anew => of_pair(first, second),
            [first, second] => {
                let epoch = self.epochs.fetch_add(1, Relaxed);
                cx.events.push(Event::Epoch(self.clone(), epoch));
                let mut pairs = of_pair(first, second).skipping((epoch / 2).into());
                let pair = (0..=epoch % 2).fold(0, |_, _| pairs.long());
                of_pair(pair & 0xFFFF_FFFF, pair >> 32)
            }
        })
    }

    /// Undoes the start of an epoch, unless a later one has begun.
    pub(super) fn give_back(&self, epoch: u64) {
        _ = self.epochs.compare_exchange(epoch.wrapping_add(1), epoch, Relaxed, Relaxed);
    }
}

impl Parts {
    pub(super) fn stem(&self) -> &str {
        stem(&self.step.node.op)
    }

    /// The operands of this name in the op's signature.
    pub(super) fn named(&self, name: &str) -> &[Tensor] {
        let range = self.step.operands.iter().find(|(own, _)| *own == name);
        range.and_then(|(_, range)| self.operands.get(range.clone())).unwrap_or_default()
    }

    pub(super) fn operand(&self, name: &str) -> Result<&Tensor> {
        self.named(name).first().ok_or_else(|| bad_step(format!("it lacks the operand `{name}`")))
    }

    pub(super) fn input(&self) -> Result<Dataset> {
        Dataset::within(self.named("input_dataset"))
    }

    fn scalar(&self, name: &str) -> Result<&Tensor> {
        let tensor = self.operand(name)?;
        if tensor.rank() == 0 {
            Ok(tensor)
        } else {
            Err(bad_step(format!("`{name}` must be a scalar, not {tensor:?}")))
        }
    }

    pub(super) fn integer(&self, name: &str) -> Result<i64> {
        Ok(self.scalar(name)?.to_i64s().map_err(bad_step)?[0])
    }

    /// An integer that must be `least` or more.
    pub(super) fn size(&self, name: &str, least: usize) -> Result<usize> {
        let number = self.integer(name)?;
        let size = usize::try_from(number).ok().filter(|&size| size >= least);
        size.ok_or_else(|| bad_step(format!("`{name}` must be at least {least}, not {number}")))
    }

    /// False for an older op that lacks the operand.
    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        Ok(!self.named(name).is_empty() && self.scalar(name)?.values::<bool>().map_err(bad_step)?[0])
    }

    /// Empty for an older op that lacks the operand.
    pub(super) fn string(&self, name: &str) -> Result<Bytes> {
        if self.named(name).is_empty() {
            Ok(Bytes::new())
        } else {
            Ok(self.scalar(name)?.strings().map_err(bad_step)?[0].clone())
        }
    }

    pub(super) fn setting<'a, T: FromAttr<'a>>(&'a self, name: &str) -> Option<T> {
        regraft_ops::attr(&self.step.node, name)?.to()
    }

    fn seeds(&self) -> Result<[u64; 2]> {
        Ok([self.integer("seed")? as u64, self.integer("seed2")? as u64])
    }

    /// Whether each pass draws other random numbers.
    pub(super) fn draws_anew(&self) -> bool {
        ["reshuffle_each_iteration", "rerandomize_each_iteration"]
            .iter()
            .any(|name| self.setting(name) == Some(true))
    }

    fn survey(&self) -> (Traits, usize) {
        let (facts, anew) = (self.step.facts, self.draws_anew());
        let mut traits = Traits {
            varies: anew || facts.is_random || facts.shares_state,
            counts_epochs: anew && self.seeds() != Ok([0, 0]),
            draws_in_order: facts.is_seeded,
            is_orderly: facts.shares_state,
        };
        let is_input = |at: usize| {
            self.step.operands.iter().any(|(name, range)| name.contains("dataset") && range.contains(&at))
        };
        let mut depth = 0;
        for (at, operand) in
            self.operands.iter().enumerate().filter(|(_, operand)| operand.dtype() == DType::Variant)
        {
            for inner in operand.handles().unwrap_or_default().iter().filter_map(Tensor::handle::<Dataset>) {
                let theirs = inner.traits;
                traits.varies |= theirs.varies;
                traits.counts_epochs |= theirs.counts_epochs;
                traits.draws_in_order |= theirs.draws_in_order;
                // A dataset that is captured, or is an element, may be opened any number of times at once.
                traits.is_orderly |=
                    theirs.is_orderly || !is_input(at) && (theirs.counts_epochs || theirs.draws_in_order);
                depth = depth.max(inner.depth + 1);
            }
        }
        traits.is_orderly |= self.step.is_shared && (traits.counts_epochs || traits.draws_in_order);
        // Whether such a cache is complete decides the next epoch.
        traits.is_orderly |= self.stem() == "Cache" && traits.varies;
        (traits, depth)
    }
}
