//! How a rule is declared: the ops and the trouble that it is for, and its line in the manual.

use regraft_pass::prelude::*;

use super::Site;
use crate::Cause;
use crate::limits::{Condition, Edge};

pub(super) type Apply = fn(&mut Site<'_, '_>) -> Outcome;

#[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads the words"))]
pub(super) struct Rule {
    pub(super) ops: &'static [&'static str],
    pub(super) trouble: Trouble,
    pub(super) apply: Apply,
    /// What the node becomes.
    pub(super) becomes: &'static str,
    /// When the rule declines.
    pub(super) unless: &'static str,
}

/// What a target has against a node.
#[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads the words"))]
pub(super) enum Trouble {
    /// It lacks the op, has retired it, or cannot run it at all.
    Missing,
    /// It lacks one of these attributes, or cannot run the value.
    Attr(&'static [&'static str]),
    /// Its kernel fails under a condition that passes this test, which the words describe.
    Limit(&'static str, fn(&Condition) -> bool),
    /// Its kernel goes wrong on such values.
    Edge(Edge),
}

pub(super) const fn missing(ops: &'static [&'static str], apply: Apply, becomes: &'static str) -> Rule {
    Rule { ops, trouble: Trouble::Missing, apply, becomes, unless: "" }
}

pub(super) const fn attr(
    ops: &'static [&'static str],
    names: &'static [&'static str],
    apply: Apply,
    becomes: &'static str,
) -> Rule {
    Rule { trouble: Trouble::Attr(names), ..missing(ops, apply, becomes) }
}

pub(super) const fn limit(
    ops: &'static [&'static str],
    trouble: Trouble,
    apply: Apply,
    becomes: &'static str,
) -> Rule {
    Rule { trouble, ..missing(ops, apply, becomes) }
}

pub(super) const fn edge(
    ops: &'static [&'static str],
    edge: Edge,
    apply: Apply,
    becomes: &'static str,
) -> Rule {
    limit(ops, Trouble::Edge(edge), apply, becomes)
}

pub(super) const BROADCASTS: Trouble =
    Trouble::Limit("operands that broadcast", |it| matches!(it, Condition::Broadcasts(_)));
pub(super) const GAPS: Trouble =
    Trouble::Limit("strides beyond the window", |it| matches!(it, Condition::Gaps));
pub(super) const GROUPS: Trouble = Trouble::Limit("groups", |it| matches!(it, Condition::Grouped));
pub(super) const MANY_AXES: Trouble =
    Trouble::Limit("many axes", |it| matches!(it, Condition::RankAbove(..)));
pub(super) const FEW_AXES: Trouble = Trouble::Limit("few axes", |it| matches!(it, Condition::RankBelow(..)));
pub(super) const NEGATIVE: Trouble =
    Trouble::Limit("negative indices", |it| matches!(it, Condition::Negative(_)));

pub(super) const MANY_RUNS: Trouble =
    Trouble::Limit("broadcasts along many axes", |it| matches!(it, Condition::BroadcastRuns(_)));
pub(super) const LONG: Trouble =
    Trouble::Limit("long index vectors", |it| matches!(it, Condition::LengthAbove(..)));
pub(super) const SHORT: Trouble =
    Trouble::Limit("only a height and a width", |it| matches!(it, Condition::LengthBelow(..)));
pub(super) const NO_AXES: Trouble =
    Trouble::Limit("nothing to reduce", |it| matches!(it, Condition::ReducesNothing));

impl Rule {
    pub(super) const fn unless(self, unless: &'static str) -> Rule {
        Rule { unless, ..self }
    }

    pub(super) fn is_for(&self, cause: &Cause) -> bool {
        match (&self.trouble, cause) {
            (trouble, Cause::Fails(_, limit)) if let Some(edge) = limit.edge() => {
                matches!(trouble, Trouble::Edge(ours) if *ours == edge)
            }
            (Trouble::Missing, Cause::UnknownOp(_) | Cause::RetiredOp(_)) => true,
            (Trouble::Missing, Cause::Fails(_, limit)) => limit.conditions.is_empty(),
            (Trouble::Missing, Cause::NoKernel(_, types)) => types.is_empty(),
            (Trouble::Attr(names), Cause::UnknownAttr(_, name) | Cause::AttrValue(_, name, _)) => {
                names.contains(&name.as_str())
            }
            (Trouble::Attr(names), Cause::Fails(_, limit)) => limit.conditions.iter().any(|it| match it {
                Condition::AttrIn(name, _) => names.contains(name),
                Condition::Dilated => names.contains(&"dilations"),
                _ => false,
            }),
            (Trouble::Limit(_, test), Cause::Fails(_, limit)) => limit.conditions.iter().any(test),
            _ => false,
        }
    }
}
