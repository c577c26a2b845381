//! The ops that have no lowering, since they have state or work on strings, containers or sizes that the data decides.
//!
//! Each family of them is a module with a table of kernels, and keeps what it must in the [`State`].

mod arrays;
mod changes;
mod elements;
mod files;
mod lists;
mod optionals;
mod partitions;
mod random;
mod scatters;
mod stacks;
mod store;
mod tables;
mod variables;

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regraft_ir::{Diagnostic, Module, Node, Result};
use regraft_tensor::Tensor;

pub use self::random::{draw_from, seed_random_ops};
pub(super) use self::store::{alias, dereference};
use super::code;

const FAMILIES: &[&[Kernel]] = &[
    arrays::KERNELS,
    files::KERNELS,
    lists::KERNELS,
    optionals::KERNELS,
    partitions::KERNELS,
    random::KERNELS,
    scatters::KERNELS,
    stacks::KERNELS,
    tables::KERNELS,
    variables::KERNELS,
];

pub use self::changes::Changes;

/// What outlives a call.
pub(super) struct State {
    module: Arc<Module>,
    variables: store::Store,
    tables: tables::Tables,
    streams: random::Streams,
    /// A hash of the calls that lead to the function being run. In TensorFlow each has its own copy of the function.
    pub(super) call_path: u64,
}

impl State {
    pub(super) fn new(module: Arc<Module>) -> State {
        State {
            streams: random::Streams::default(),
            call_path: 0,
            tables: tables::Tables::default(),
            variables: store::Store::new(module.clone()),
            module,
        }
    }

    pub(super) fn variable(&mut self, definition: &Node) -> Result<Tensor> {
        store::Variable::of(&self.variables.handle(definition))?.read()
    }
}

/// Computes a node's results. It is given as many operands as the op's signature has.
type Run = fn(&mut State, &Node, &[Tensor]) -> Result<Vec<Tensor>>;

pub(super) struct Kernel {
    op: &'static str,
    pub(super) run: Run,
    /// Whether the first operand stays a reference to a variable, and is not read first.
    pub(super) takes_reference: bool,
}

impl Kernel {
    const fn new(op: &'static str, run: Run) -> Kernel {
        Kernel { op, run, takes_reference: false }
    }

    const fn by_reference(op: &'static str, run: Run) -> Kernel {
        Kernel { op, run, takes_reference: true }
    }
}

pub(super) fn find(op: &str) -> Option<&'static Kernel> {
    FAMILIES.iter().copied().flatten().find(|kernel| kernel.op == op)
}

/// The ops that the interpreter runs with a kernel of its own, sorted. Calls and control flow are not among them.
pub fn interpreted_ops() -> Vec<&'static str> {
    let mut ops: Vec<_> = FAMILIES.iter().copied().flatten().map(|kernel| kernel.op).collect();
    ops.sort_unstable();
    ops
}

pub(super) fn bad_operand(problem: impl Display) -> Diagnostic {
    Diagnostic::new(code::BAD_OPERAND, problem.to_string())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
