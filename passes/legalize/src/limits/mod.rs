//! The uses of ops that a release's tables allow, and a real run rejects or gets wrong.

mod recorded;
mod usage;

use regraft_pass::prelude::Attr;

pub(crate) use recorded::limits;
pub(crate) use usage::{Usage, describe, groups};

/// A use of an op that was run on the release and failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// How it failed.
    pub failure: Failure,
    /// A node fails if it meets all of these.
    pub conditions: Vec<Condition>,
}

/// How a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// With an error.
    Rejects,
    /// The process died.
    Aborts,
    /// With a wrong result.
    Miscomputes,
}

/// Something that may hold of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The attribute has one of these values.
    AttrIn(&'static str, Vec<Attr>),
    /// The input of this name has more axes than this.
    RankAbove(&'static str, usize),
    /// The input of this name has fewer axes than this.
    RankBelow(&'static str, usize),
    /// The input of this name has elements.
    NonEmpty(&'static str),
    /// The input of this name holds a negative number.
    Negative(&'static str),
    /// A convolution's input has more channels than its filter reads.
    Grouped,
    /// A window's last position leaves two or more elements of an axis unread.
    Gaps,
    /// The input of the first name comes from an op of the second.
    From(&'static str, &'static str),
    /// The output of this name, or a later one, is in use.
    Used(&'static str),
}
