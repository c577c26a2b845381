//! Tells whether a node is one of the uses that were seen to fail on a release.

use regraft_pass::prelude::ops::Signature;
use regraft_pass::prelude::*;

use super::{Condition, Failure, Limit, unwritten, windows};

/// A node, with its op as the target has it.
pub(crate) struct Usage<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) id: NodeId,
    pub(crate) signature: &'a Signature,
    /// Whether a newer release than the target made the graph. One that the target could have made gets
    /// the benefit of the doubt.
    pub(crate) is_newer: bool,
}

impl Usage<'_> {
    /// Whether the node has to be rewritten or refused, whatever its data.
    pub(crate) fn meets(&self, limit: &Limit) -> bool {
        // A graph that grew up with a kernel's mistake may rely on it, unless it was made for a GPU's kernel.
        let is_for_gpu =
            limit.conditions.iter().any(|one| matches!(one, Condition::Dilated | Condition::Grouped));
        let matters = self.is_newer || limit.failure != Failure::Miscomputes || is_for_gpu;
        let holds = |condition| self.holds(condition).unwrap_or_else(|| self.is_presumed(condition));
        matters && limit.edge().is_none() && limit.conditions.iter().all(holds)
    }

    /// Whether nothing that is known keeps the node from meeting a limit.
    pub(crate) fn may_meet(&self, limit: &Limit) -> bool {
        // Nearly every node could be given an empty batch, and an error at least is not silent.
        let is_loud = limit.failure != Failure::Miscomputes;
        let is_open = |condition: &Condition| !(is_loud && matches!(condition, Condition::Empty(_)));
        self.is_newer && limit.conditions.iter().all(|one| self.holds(one).unwrap_or_else(|| is_open(one)))
    }

    /// Whether a condition is taken to hold where that is not known: it is met every day, or is cheap to mend.
    fn is_presumed(&self, condition: &Condition) -> bool {
        let is_common = matches!(condition, Condition::RankAbove("logits", 2) | Condition::NonEmpty("mean"));
        self.is_newer && (is_common || condition.is_about_one_number())
    }

    /// `None` if too little is known.
    pub(super) fn holds(&self, condition: &Condition) -> Option<bool> {
        let (graph, node) = (self.graph, &self.graph[self.id]);
        let length = |ty: &Type| match ty.shape.rank()?.checked_sub(1) {
            Some(last) => ty.shape.size(last)?.to_usize(),
            None => Some(1),
        };
        match *condition {
            Condition::AttrIn(name, ref values) => {
                Some(self.signature.value(&node.attrs, name).is_some_and(|value| values.contains(value)))
            }
            Condition::RankAbove(name, most) => self.any(name, |ty| Some(ty.shape.rank()? > most)),
            Condition::RankBelow(name, least) => self.any(name, |ty| Some(ty.shape.rank()? < least)),
            Condition::LengthAbove(name, most) => self.any(name, |ty| Some(length(ty)? > most)),
            Condition::LengthBelow(name, least) => self.any(name, |ty| Some(length(ty)? < least)),
            Condition::NonEmpty(name) => self.any(name, |ty| is_empty(ty).map(|is_empty| !is_empty)),
            // Only a result whose every size is known can be spelt out.
            Condition::Empty(name) => self.any(name, |ty| Some(ty.shape.to_known()?.contains(&0))),
            Condition::Negative(name) => any(self.named(name).map(|value| has_negative(graph, value))),
            Condition::Grouped => windows::is_grouped(graph, node),
            Condition::Gaps => Some(windows::may_leave_gaps(graph, node)),
            Condition::BroadcastRuns(most) => self.broadcasts_in_more_runs_than(most),
            Condition::Broadcasts(last) => {
                let [x, y] = node.operands.first_chunk()?.map(|value| graph.ty(value).shape.dims());
                let [x, y] = [x?, y?].map(|dims| &dims[..dims.len().saturating_sub(last)]);
                let differ = |(a, b): (&Option<Size>, &Option<Size>)| match (a.as_ref()?, b.as_ref()?) {
                    (a, b) if a == b => Some(false),
                    (a, b) => Some(a.known()? != b.known()?),
                };
                if x.len() == y.len() { any(x.iter().zip(y).map(differ)) } else { Some(true) }
            }
            Condition::RowsBelow(name, least) => {
                self.any(name, |ty| Some(ty.shape.size(0)?.to_usize()? < least))
            }
            Condition::Dilated => {
                Some(ops::attr(node, "dilations")?.to::<Vec<i64>>()?.iter().any(|&dilation| dilation > 1))
            }
            Condition::WideStrides => Some(windows::has_wide_strides(node)),
            Condition::ReducesNothing => {
                let count = |ty: &Type| Some(ty.shape.to_known()?.iter().product::<usize>());
                Some(count(graph.ty(*node.operands.first()?))? == count(node.results.first()?)?)
            }
            Condition::Unwritten => Some(unwritten::reads_unwritten(graph, node).unwrap_or(false)),
            Condition::From(name, op) => {
                let behind_identity =
                    |value: &Value| Some(ops::Identity::from_node(&graph[value.node])?.input);
                // Only a back edge closes a cycle, so this ends.
                let source = std::iter::successors(self.named(name).next(), behind_identity).last();
                Some(source.is_some_and(|value| graph[value.node].op == op))
            }
            Condition::Used(name) => {
                let first = self.signature.result_port(&node.attrs, name, 0).unwrap_or(0);
                Some((first..node.results.len()).any(|port| graph.is_used(self.id.result(port))))
            }
            Condition::Repeated(name) => {
                let is_twin = |user: NodeId| user != self.id && graph[user].op == node.op;
                Some(self.named(name).any(|value| graph.users(value).any(is_twin)))
            }
            Condition::Meets(edge, "") => any(node.operands.iter().map(|&value| edge.is_in(graph, value))),
            Condition::Meets(edge, name) => any(self.named(name).map(|value| edge.is_in(graph, value))),
        }
    }

    fn any(&self, name: &str, test: impl Fn(&Type) -> Option<bool>) -> Option<bool> {
        any(self.named(name).map(|value| test(self.graph.ty(value))))
    }

    /// The operands of the input of this name, and the results of the output.
    fn named(&self, name: &str) -> impl Iterator<Item = Value> {
        // Limits go by today's names.
        let node = &self.graph[self.id];
        let signature = ops::signature(&node.op).unwrap_or(self.signature);
        let operands = (0..node.operands.len()).filter(move |&at| {
            signature.operand_at(&node.attrs, at).is_some_and(|(arg, _)| arg.name == name)
        });
        let results = (0..node.results.len()).filter(move |&port| {
            signature.result_at(&node.attrs, port).is_some_and(|(arg, _)| arg.name == name)
        });
        operands.map(|at| node.operands[at]).chain(results.map(|port| self.id.result(port)))
    }

    /// Kernels merge neighbouring axes along which the same operand is repeated, or neither is.
    fn broadcasts_in_more_runs_than(&self, most: usize) -> Option<bool> {
        let [x, y] = *self.graph[self.id].operands.first_chunk()?;
        let (x, y) = (&self.graph.ty(x).shape, &self.graph.ty(y).shape);
        // An operand of n axes makes at most n + 1 runs.
        if [x, y].iter().any(|shape| shape.rank().is_some_and(|rank| rank < most.min(2))) {
            return Some(false);
        }
        let rank = x.rank()?.max(y.rank()?);
        if rank <= most {
            return Some(false);
        }
        let is_one = |shape: &Shape, back: usize| match shape.rank()?.checked_sub(back + 1) {
            Some(axis) => Some(shape.size(axis)?.known()? == 1),
            None => Some(true),
        };
        let mut runs =
            (0..rank).map(|back| is_one(x, back).zip(is_one(y, back))).collect::<Option<Vec<_>>>()?;
        runs.retain(|&ones| ones != (true, true));
        runs.dedup();
        Some(runs.len() > most)
    }
}

fn any(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(false);
    for answer in answers {
        if answer == Some(true) {
            return answer;
        }
        so_far = so_far.and(answer);
    }
    so_far
}

fn is_empty(ty: &Type) -> Option<bool> {
    any(ty.shape.dims()?.iter().map(|size| Some(size.as_ref()?.known()? == 0)))
}

fn has_negative(graph: &Graph, value: Value) -> Option<bool> {
    if let Some(tensor) = graph.constant(value) {
        return Some(
            tensor.single().unwrap_or_else(|| tensor.clone()).to_f64s().ok()?.iter().any(|&x| x < 0.0),
        );
    }
    let is_negative = |size: &Size| match (size.lower_bound(), size.upper_bound()) {
        (_, Some(..0)) => Some(true),
        (Some(0..), _) => Some(false),
        _ => None,
    };
    any(graph.ty(value).elements.as_ref()?.iter().map(|element| is_negative(element.as_ref()?)))
}
