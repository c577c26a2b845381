//! Tells whether a node is one of the uses that were seen to fail on a release.

use regraft_pass::prelude::ops::{Conv2D, DataFormat, Signature};
use regraft_pass::prelude::*;

use super::{Condition, Failure, Limit};
use crate::blockers::show;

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
    pub(crate) fn meets(&self, limit: &Limit) -> bool {
        // A graph that grew up with a kernel's mistake may rely on it.
        let matters = self.is_newer || limit.failure != Failure::Miscomputes;
        matters && limit.conditions.iter().all(|condition| self.holds(condition))
    }

    /// Whether unknown shapes are all that keeps the node from meeting a limit that new graphs often do.
    pub(crate) fn may_meet(&self, limit: &Limit) -> bool {
        let is_open = |condition: &Condition| match *condition {
            Condition::RankBelow(name, _) => self.operand(name).is_some_and(|ty| ty.shape.rank().is_none()),
            Condition::Grouped => self.groups().is_none(),
            _ => self.holds(condition),
        };
        self.is_newer && limit.conditions.iter().all(is_open)
    }

    fn groups(&self) -> Option<i64> {
        groups(self.graph, &Conv2D::from_node(&self.graph[self.id])?)
    }

    fn holds(&self, condition: &Condition) -> bool {
        let (graph, node) = (self.graph, &self.graph[self.id]);
        let rank = |name| self.operand(name)?.shape.rank();
        match *condition {
            Condition::AttrIn(name, ref values) => {
                self.attr(name).is_some_and(|value| values.contains(value))
            }
            // Newer releases' users go beyond matrices every day, and seldom beyond the higher limits.
            Condition::RankAbove(name, most) => {
                rank(name).map_or(most <= 2 && self.is_newer, |rank| rank > most)
            }
            Condition::RankBelow(name, least) => rank(name).is_some_and(|rank| rank < least),
            Condition::NonEmpty(name) => {
                let dims = self.operand(name).and_then(|ty| ty.shape.to_known());
                dims.map_or(self.is_newer, |dims| !dims.contains(&0))
            }
            Condition::Negative(name) => {
                let elements = self.operand(name).and_then(|ty| ty.elements.as_deref()).unwrap_or_default();
                elements.iter().flatten().any(|element| element.upper_bound().is_some_and(|bound| bound < 0))
            }
            Condition::Grouped => self.groups() > Some(1),
            Condition::From(name, op) => {
                let behind_identity =
                    |value: &Value| Some(ops::Identity::from_node(&graph[value.node])?.input);
                // Only a back edge closes a cycle, so this ends.
                let source = std::iter::successors(self.operand_value(name), behind_identity).last();
                source.is_some_and(|value| graph[value.node].op == op)
            }
            Condition::Gaps => self.may_leave_gaps(),
            Condition::Used(name) => {
                let first = self.signature.result_port(&node.attrs, name, 0).unwrap_or(0);
                (first..node.results.len()).any(|port| graph.is_used(self.id.result(port)))
            }
        }
    }

    fn attr(&self, name: &str) -> Option<&Attr> {
        self.signature.value(&self.graph[self.id].attrs, name)
    }

    fn operand(&self, name: &str) -> Option<&Type> {
        self.operand_value(name).map(|value| self.graph.ty(value))
    }

    fn operand_value(&self, name: &str) -> Option<Value> {
        let node = &self.graph[self.id];
        let is_named =
            |&at: &usize| self.signature.operand_at(&node.attrs, at).is_some_and(|(arg, _)| arg.name == name);
        (0..node.operands.len()).find(is_named).map(|at| node.operands[at])
    }

    /// Sizes that are not known are taken at their worst.
    fn may_leave_gaps(&self) -> bool {
        let list = |name| self.attr(name).and_then(Attr::to::<Vec<i64>>);
        let size = |operand: usize, axis| {
            self.graph.ty(*self.graph[self.id].operands.get(operand)?).shape.size(axis)?.known()
        };
        let is_channels_first =
            matches!(self.attr("data_format").and_then(Attr::to), Some(DataFormat::Nchw | DataFormat::Ncdhw));
        let first_spatial = if is_channels_first { 2 } else { 1 };
        let (strides, ksize) = (list("strides").unwrap_or_default(), list("ksize"));
        strides.iter().enumerate().skip(first_spatial).filter(|&(_, &stride)| stride > 0).any(
            |(axis, &stride)| {
                let window = ksize
                    .as_ref()
                    .map_or_else(|| size(1, axis - first_spatial), |ksize| ksize.get(axis).copied());
                let from_last_position = size(0, axis).map_or(stride, |size| (size - 1) % stride + 1);
                from_last_position.saturating_sub(window.unwrap_or(1)) >= 2
            },
        )
    }
}

/// How many groups a convolution's channels fall into, if the shapes tell.
pub(crate) fn groups(graph: &Graph, conv: &Conv2D) -> Option<i64> {
    let size = |value, axis| graph.ty(value).shape.size(axis)?.known();
    let channels = size(conv.input, if conv.data_format == DataFormat::Nhwc { 3 } else { 1 })?;
    channels.checked_div(size(conv.filter, 2)?)
}

/// Words that follow "with".
pub(crate) fn describe(condition: &Condition) -> String {
    match condition {
        Condition::AttrIn(name, values) => {
            format!("{name} = {}", values.iter().map(show).collect::<Vec<_>>().join(" or "))
        }
        Condition::RankAbove(name, most) => format!("more than {most} axes in `{name}`"),
        Condition::RankBelow(name, least) => format!("fewer than {least} axes in `{name}`"),
        Condition::NonEmpty(name) => format!("elements in `{name}`"),
        Condition::Negative(name) => format!("a negative `{name}`"),
        Condition::Grouped => "groups of channels".into(),
        Condition::From(name, op) => format!("a `{name}` from `{op}`"),
        Condition::Gaps => "strides well beyond its window".into(),
        Condition::Used(name) => format!("results from `{name}` on in use"),
    }
}
