//! Local rewrites, and how they decline.

use std::borrow::Cow;

use regraft_ir::{Diagnostic, Node, View};

use crate::Patch;

/// A change around one node, which is tried all over the main graph and the functions until none is left.
pub trait Rewrite {
    /// The nodes to try: a view such as `ops::Mul`, or [`AnyNode`].
    type Root: Root;

    /// Narrows a root that matches several ops, such as [`AnyNode`], to these. Other nodes then cost nothing.
    const OPS: &'static [&'static str] = &[];

    /// Whether shapes are inferred before the rewrite is tried, if any node has its op. Element types are always known.
    const NEEDS_SHAPES: bool = false;

    /// Stages the change in `patch`. Returning `Ok(())` with nothing staged passes the node over in silence.
    fn rewrite(&self, root: Self::Root, patch: &mut Patch<'_>) -> Outcome;
}

/// What a [`Rewrite`] starts from. Implement it to match several ops as one.
pub trait Root: Sized {
    /// `None` if the node is of no interest.
    fn matching(node: &Node) -> Option<Self>;

    /// Whether any node of an op could match.
    fn may_match(_op: &str) -> bool {
        true
    }
}

impl<V: View> Root for V {
    fn matching(node: &Node) -> Option<V> {
        V::from_node(node)
    }

    fn may_match(op: &str) -> bool {
        op == V::OP
    }
}

/// The [`Root`] that matches every node. [`Patch::root_node`] is the node.
#[derive(Clone, Copy, Debug)]
pub struct AnyNode;

impl Root for AnyNode {
    fn matching(_: &Node) -> Option<AnyNode> {
        Some(AnyNode)
    }
}

/// The object-safe form of [`Rewrite`], for lists of rules and for rules that are made at run time.
pub trait Rule {
    /// What to call it if it never settles.
    fn name(&self) -> &str;

    /// See [`Rewrite::NEEDS_SHAPES`].
    fn needs_shapes(&self) -> bool;

    /// Whether it may apply to a node of this op. It is not tried on others.
    fn is_for(&self, _op: &str) -> bool {
        true
    }

    /// Tries the rule on the patch's root, which may be any node.
    fn attempt(&self, patch: &mut Patch<'_>) -> Outcome;
}

impl<R: Rewrite> Rule for R {
    fn name(&self) -> &str {
        let path = std::any::type_name::<R>();
        let path = path.split('<').next().unwrap_or(path);
        path.rsplit("::").next().unwrap_or(path)
    }

    fn needs_shapes(&self) -> bool {
        R::NEEDS_SHAPES
    }

    fn is_for(&self, op: &str) -> bool {
        R::Root::may_match(op) && (R::OPS.is_empty() || R::OPS.contains(&op))
    }

    fn attempt(&self, patch: &mut Patch<'_>) -> Outcome {
        R::Root::matching(patch.root_node()).map_or(Ok(()), |root| self.rewrite(root, patch))
    }
}

/// How a rewrite ends. Unless it is `Ok`, what was staged is dropped.
pub type Outcome<T = ()> = Result<T, Declined>;

/// Why a rewrite made no change.
#[derive(Clone, Debug)]
pub enum Declined {
    /// It does not apply here, for this reason, and the pass goes on.
    Skipped(Cow<'static, str>),
    /// The model is refused. `?` on a [`Diagnostic`] gives this.
    Failed(Diagnostic),
}

impl From<Diagnostic> for Declined {
    fn from(error: Diagnostic) -> Declined {
        Declined::Failed(error)
    }
}

/// Leaves the node as it is, and says why.
pub fn skip<T>(reason: impl Into<Cow<'static, str>>) -> Outcome<T> {
    Err(Declined::Skipped(reason.into()))
}

/// Turns `None`, `false` or an error into a [`skip`].
pub trait OrSkip {
    /// What is left otherwise.
    type Output;

    /// Skips for `reason` unless this is `Some`, `true` or `Ok`.
    fn or_skip(self, reason: impl Into<Cow<'static, str>>) -> Outcome<Self::Output>;
}

impl<T> OrSkip for Option<T> {
    type Output = T;

    fn or_skip(self, reason: impl Into<Cow<'static, str>>) -> Outcome<T> {
        self.map_or_else(|| skip(reason), Ok)
    }
}

impl OrSkip for bool {
    type Output = ();

    fn or_skip(self, reason: impl Into<Cow<'static, str>>) -> Outcome {
        self.then_some(()).or_skip(reason)
    }
}

impl<T, E> OrSkip for Result<T, E> {
    type Output = T;

    fn or_skip(self, reason: impl Into<Cow<'static, str>>) -> Outcome<T> {
        self.ok().or_skip(reason)
    }
}
