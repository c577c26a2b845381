//! The uses of ops that a release's tables allow, and a real run rejects or gets wrong.

mod edge;
mod recorded;
mod syntax;
mod unwritten;
mod usage;
mod windows;

use std::fmt;

use regraft_pass::prelude::*;

pub use edge::Edge;
pub(crate) use recorded::limits;
pub(crate) use usage::Usage;

use crate::blockers::show;

/// A use of an op that was run on a release and failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// How it failed.
    pub failure: Failure,
    /// A node fails if it meets all of these.
    pub conditions: Vec<Condition>,
}

/// How a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// Python's importer does not know the op.
    Unimported,
    /// With an error.
    Rejects,
    /// The process died.
    Aborts,
    /// With a result that is not today's.
    Miscomputes,
}

/// Something that may hold of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// The attribute has one of these values.
    AttrIn(&'static str, Vec<Attr>),
    /// The input of this name has more axes than this.
    RankAbove(&'static str, usize),
    /// The input of this name has fewer axes than this.
    RankBelow(&'static str, usize),
    /// The last axis of the input of this name is longer than this.
    LengthAbove(&'static str, usize),
    /// The last axis of the input of this name is shorter than this.
    LengthBelow(&'static str, usize),
    /// The input of this name has elements.
    NonEmpty(&'static str),
    /// The input or output of this name has no elements.
    Empty(&'static str),
    /// The input of this name holds a negative number.
    Negative(&'static str),
    /// A convolution's input has more channels than its filter reads.
    Grouped,
    /// A window's last position leaves two or more elements of an axis unread.
    Gaps,
    /// Two operands broadcast in more runs of axes than this.
    BroadcastRuns(usize),
    /// The first two operands differ in shape, apart from this many last axes.
    Broadcasts(usize),
    /// The first axis of the input of this name is shorter than this.
    RowsBelow(&'static str, usize),
    /// A convolution is dilated.
    Dilated,
    /// A pool's stride exceeds its window.
    WideStrides,
    /// The result has as many elements as the first operand.
    ReducesNothing,
    /// An array is read where nothing was written.
    Unwritten,
    /// The input of the first name comes from an op of the second.
    From(&'static str, &'static str),
    /// The output of this name, or a later one, is in use.
    Used(&'static str),
    /// Another node of the same op has the same input of this name.
    Repeated(&'static str),
    /// The input of this name, or any if the name is empty, holds such a value. Only a run can rule that out.
    Meets(Edge, &'static str),
}

impl Limit {
    /// The values that a run must meet for the limit to bite, if it depends on any.
    pub(crate) fn edge(&self) -> Option<Edge> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Meets(edge, _) => Some(*edge),
            _ => None,
        })
    }
}

impl Condition {
    /// Whether it tells a scalar from a vector of one element, where today's kernels take either.
    pub(crate) fn is_about_one_number(&self) -> bool {
        matches!(
            self,
            Condition::RankBelow("shape" | "dims", 1)
                | Condition::RankAbove("axis" | "value" | "concat_dim", 0)
        )
    }
}

/// Words that follow "with".
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Condition::AttrIn(name, values) => {
                write!(f, "{name} = {}", values.iter().map(show).collect::<Vec<_>>().join(" or "))
            }
            Condition::RankAbove(name, most) => write!(f, "more than {most} axes in `{name}`"),
            Condition::RankBelow(name, least) => write!(f, "fewer than {least} axes in `{name}`"),
            Condition::LengthAbove(name, most) => write!(f, "more than {most} numbers to a row of `{name}`"),
            Condition::LengthBelow(name, least) => {
                write!(f, "fewer than {least} numbers to a row of `{name}`")
            }
            Condition::NonEmpty(name) => write!(f, "elements in `{name}`"),
            Condition::Empty(name) => write!(f, "an empty `{name}`"),
            Condition::Negative(name) => write!(f, "a negative `{name}`"),
            Condition::Grouped => write!(f, "groups of channels"),
            Condition::Gaps => write!(f, "strides well beyond its window"),
            Condition::BroadcastRuns(most) => write!(f, "broadcasting over more than {most} runs of axes"),
            Condition::Broadcasts(_) => write!(f, "operands that broadcast"),
            Condition::RowsBelow(name, least) => write!(f, "fewer than {least} rows in `{name}`"),
            Condition::Dilated => write!(f, "dilations"),
            Condition::WideStrides => write!(f, "strides beyond its window"),
            Condition::ReducesNothing => write!(f, "nothing to reduce"),
            Condition::Unwritten => write!(f, "an element that was never written"),
            Condition::From(name, op) => write!(f, "a `{name}` from `{op}`"),
            Condition::Used(name) => write!(f, "results from `{name}` on in use"),
            Condition::Repeated(name) => write!(f, "a `{name}` that it is given twice"),
            Condition::Meets(edge, "") => write!(f, "{edge}"),
            Condition::Meets(edge, name) => write!(f, "{edge} in `{name}`"),
        }
    }
}

/// Conditions as the record spells them, for the program that records it.
#[doc(hidden)]
pub struct Suspect(Vec<Condition>);

impl Suspect {
    /// `None` if the text is malformed.
    pub fn parse(text: &'static str) -> Option<Suspect> {
        syntax::conditions(text).map(Suspect)
    }

    /// Whether the conditions are known to hold of a node.
    pub fn fits(&self, graph: &Graph, id: NodeId) -> bool {
        let Some(signature) = ops::signature(&graph[id].op) else { return false };
        let usage = Usage { graph, id, signature, is_newer: true };
        self.0.iter().all(|condition| usage.holds(condition) == Some(true))
    }
}
