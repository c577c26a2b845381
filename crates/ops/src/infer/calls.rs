//! The results of calls, branches and loops: their functions are inferred afresh over each caller's operands.

use regraft_ir::{FunctionRef, Node, Operand, Type};

use super::node::{Types, blank, inherit, join};
use super::{HOPEFUL_SWEEPS, Inference, Invariant};

/// Deeper calls, and so recursive ones, have results of unknown shape.
const MAX_DEPTH: usize = 16;

impl Inference<'_> {
    /// `None` if the node calls nothing.
    pub(super) fn call(&mut self, node: &Node, operands: &[Operand<'_>]) -> Option<Types> {
        let arguments =
            |skipped: usize| operands.iter().skip(skipped).map(|o| o.ty.clone()).collect::<Vec<_>>();
        let function = |attr: &str| node.attrs.get(attr).and_then(|attr| attr.to::<&FunctionRef>());
        let returned = match node.op.as_str() {
            "PartitionedCall" | "StatefulPartitionedCall" => self.branches(&[function("f")], &arguments(0)),
            "If" | "StatelessIf" => {
                self.branches(&[function("then_branch"), function("else_branch")], &arguments(1))
            }
            "Case" | "StatelessCase" => {
                let branches = node.attrs.get("branches").and_then(|attr| attr.to::<Vec<&FunctionRef>>());
                self.branches(&branches.into_iter().flatten().map(Some).collect::<Vec<_>>(), &arguments(1))
            }
            "While" | "StatelessWhile" => {
                function("body").and_then(|body| self.repeated(&body.name, &arguments(0)))
            }
            name if self.functions.contains_key(name) => self.applied(name, &arguments(0)),
            _ => return None,
        };
        let mut results = blank(node);
        results.iter_mut().zip(returned.iter().flatten()).for_each(|(result, ty)| inherit(result, ty));
        Some(results)
    }

    fn applied(&mut self, function: &str, arguments: &[Type]) -> Option<Vec<Type>> {
        let body = &self.functions.get(function).filter(|_| self.depth < MAX_DEPTH)?.body;
        self.call_budget = self.call_budget.checked_sub(body.len() + 1)?;
        let mut body = body.clone();
        self.depth += 1;
        let outcome = self.graph(&mut body, Some(arguments));
        self.depth -= 1;
        outcome.ok()?;
        Some(body.interface().outputs.iter().map(|port| body.ty(port.value).clone()).collect())
    }

    fn branches(&mut self, branches: &[Option<&FunctionRef>], arguments: &[Type]) -> Option<Vec<Type>> {
        let each = branches.iter().map(|&branch| self.applied(&branch?.name, arguments));
        let each = each.collect::<Option<Vec<_>>>()?;
        each.into_iter().reduce(|ours, theirs| ours.iter().zip(&theirs).map(|(a, b)| join(a, b)).collect())
    }

    fn repeated(&mut self, body: &str, entering: &[Type]) -> Option<Vec<Type>> {
        let mut invariants = vec![Invariant::ALL; entering.len()];
        for _ in 0..HOPEFUL_SWEEPS {
            let mut state: Vec<_> =
                invariants.iter().zip(entering).map(|(invariant, ty)| invariant.apply(ty)).collect();
            state.iter_mut().for_each(|ty| self.name_sizes(ty));
            let next = self.applied(body, &state).filter(|next| next.len() == state.len())?;
            let mut disproved = false;
            for ((invariant, assumed), next) in invariants.iter_mut().zip(&state).zip(&next) {
                disproved |= invariant.weaken(assumed, next);
            }
            if !disproved {
                return Some(state);
            }
        }
        None
    }
}
