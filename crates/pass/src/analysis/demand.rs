//! Facts that flow from operands to results, worked out only for the values that are asked about.

use std::cell::RefCell;

use regraft_ir::{Graph, Value};
use rustc_hash::FxHashMap;

/// How many values a local rewrite's question may look at.
pub(super) const NEARBY: usize = 256;

/// One kind of fact.
pub(super) trait Fact: Clone {
    /// The operands whose facts [`Fact::derive`] could use.
    fn sources(graph: &Graph, value: Value) -> &[Value];

    /// The fact for a value that is not fed. Any operand's may be unknown.
    fn derive(graph: &Graph, value: Value, known: &dyn Fn(Value) -> Option<Self>) -> Option<Self>;
}

/// The answers so far.
pub(super) struct Memo<F>(RefCell<FxHashMap<Value, Option<F>>>);

impl<F> Default for Memo<F> {
    fn default() -> Self {
        Memo(RefCell::default())
    }
}

impl<F: Fact> Memo<F> {
    pub(super) fn assume(&self, value: Value, fact: F) {
        self.0.borrow_mut().insert(value, Some(fact));
    }

    /// Looks at no more than `budget` values, and takes the rest as unknown. It does not recurse.
    pub(super) fn solve(&self, graph: &Graph, wanted: Value, mut budget: usize) -> Option<F> {
        let facts = &mut *self.0.borrow_mut();
        let mut stack = vec![(wanted, false)];
        while let Some((value, is_ready)) = stack.pop() {
            if is_ready {
                let fact = F::derive(graph, value, &|source| facts.get(&source).cloned().flatten());
                facts.insert(value, fact);
            } else if budget > 0 && !facts.contains_key(&value) {
                budget -= 1;
                // A loop that comes back here finds the value unknown, which is always true.
                facts.insert(value, None);
                let ty = graph.get(value.node).and_then(|node| node.results.get(value.port as usize));
                if ty.is_some_and(|ty| !ty.is_ref) && !graph.is_fed(value) {
                    stack.push((value, true));
                    stack.extend(F::sources(graph, value).iter().map(|&source| (source, false)));
                }
            }
        }
        facts.get(&wanted).cloned().flatten()
    }
}

/// Whether each result of an op is its first operand, whenever that result is computed at all.
pub(super) fn forwards(op: &str) -> bool {
    matches!(op, "Identity" | "Snapshot" | "StopGradient" | "Switch" | "Enter" | "Exit" | "NextIteration")
}
