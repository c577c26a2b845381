//! What a pipeline's functions do besides computing, which decides what may run early or at once.

use regraft_datasets::seeds;
use regraft_ir::{Module, Name, Node};
use regraft_ops::datasets::makes_dataset;
use regraft_ops::effects;
use regraft_tensor::DType;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// Two calls may draw different numbers.
    pub(super) is_random: bool,
    /// It has a seeded random op, whose numbers depend on the calls before.
    pub(super) is_seeded: bool,
    /// It uses a variable or a table, in a pipeline that changes some.
    pub(super) shares_state: bool,
}

impl Facts {
    /// Of these functions, and all that they call.
    pub(super) fn of<'a>(module: &'a Module, functions: Vec<&'a Name>, changes_state: bool) -> Facts {
        let mut facts = Facts::default();
        for name in reachable(module, functions) {
            let body = &module.functions[name].body;
            for (_, node) in body.nodes() {
                if let Some(pair) = seeds(body, node) {
                    let is_seeded = pair.is_some_and(|pair| pair != [0, 0]);
                    // A step that is built within a call starts afresh with each.
                    facts.is_random |= !(is_seeded && makes_dataset(node));
                    facts.is_seeded |= is_seeded && !makes_dataset(node);
                }
                facts.shares_state |=
                    changes_state && node.results.iter().any(|ty| ty.dtype == DType::Resource);
            }
        }
        facts
    }
}

/// The functions, and all that they call.
pub(super) fn reachable<'a>(module: &'a Module, mut pending: Vec<&'a Name>) -> FxHashSet<&'a Name> {
    let mut seen = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            pending.extend(module.functions[name].body.nodes().flat_map(|(_, node)| module.callees(node)));
        }
    }
    seen
}

/// Whether a node changes a variable or a table. Lists, arrays and stacks last only for their call.
pub(super) fn changes_state(node: &Node) -> bool {
    let own = effects(&Module::default(), node);
    own.writes && !own.unknown && !node.op.starts_with("TensorArray") && !node.op.starts_with("Stack")
}
