//! Shows that a replacement has the shape of what it replaces, in every run.

use std::collections::BTreeSet;

use regraft_ir::{Node, NodeId, Type, Value};
use regraft_tensor::{Dim, Size};

use super::matcher::Match;
use crate::{Outcome, Patch, skip};

/// The ops whose result has the shape that their operands broadcast to, and whose elements are independent.
const ELEMENTWISE: &str = "Abs Acos Acosh Add AddV2 Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor \
    Cast Ceil Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Elu Equal Erf Erfc Exp Expm1 Floor FloorDiv \
    FloorMod Greater GreaterEqual Identity Imag Inv Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less \
    LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Neg NotEqual \
    OnesLike Pow Real RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Selu Sigmoid Sign Sin \
    Sinh Snapshot Softplus Softsign Sqrt Square SquaredDifference StopGradient Sub Tan Tanh TruncateDiv \
    TruncateMod Xdivy Xlog1py Xlogy ZerosLike";

pub(super) fn is_elementwise(node: &Node) -> bool {
    // With this, a comparison of shapes that do not broadcast gives a scalar.
    let is_lenient = node.attrs.get("incompatible_shape_error").and_then(|attr| attr.to()) == Some(false);
    !is_lenient && ELEMENTWISE.split(' ').any(|op| node.op == op)
}

pub(super) fn is_same_shape(a: &Type, b: &Type) -> bool {
    a.shape == b.shape && a.shape.to_sizes().is_some()
}

/// Skips unless `new`, made of the nodes `built`, is sure to have the shape of `old`.
pub(super) fn require_same(
    patch: &Patch<'_>,
    found: &Match<'_>,
    built: &[NodeId],
    old: Value,
    new: Value,
) -> Outcome {
    let (before, after) = (patch.ty(old), patch.ty(new));
    if !before.shape.is_compatible(&after.shape) {
        return skip(format!("the replacement would be {after}, not {before}"));
    }
    // An op that does not broadcast fails on sizes that the matched ops would have stretched.
    if let Some(strict) =
        built.iter().map(|&id| patch.node(id)).find(|node| node.operands.len() > 1 && !is_elementwise(node))
        && let Some(node) =
            found.nodes.iter().map(|&id| patch.node(id)).find(|node| may_broadcast(patch, node))
    {
        return skip(format!(
            "only a run can tell whether `{}` broadcasts, and `{}` may not",
            node.name, strict.op
        ));
    }
    if is_same_shape(before, after) || sources(patch, old, &found.nodes) == sources(patch, new, built) {
        return Ok(());
    }
    skip(format!("the replacement, {after}, is not sure to have the shape of {before}"))
}

/// The values that `value` is the broadcast of, looking through the elementwise ops among `nodes`.
fn sources(patch: &Patch<'_>, value: Value, nodes: &[NodeId]) -> BTreeSet<Value> {
    let (mut seen, mut stack) = (BTreeSet::new(), vec![value]);
    let is_clear = |value: &Value| nodes.contains(&value.node) && is_elementwise(patch.node(value.node));
    while let Some(value) = stack.pop() {
        if seen.insert(value) && is_clear(&value) {
            stack.extend(&patch.node(value.node).operands);
        }
    }
    seen.retain(|value| !is_clear(value) && patch.ty(*value).shape.rank() != Some(0));
    seen
}

/// Whether the types leave open which axes an elementwise op stretches.
fn may_broadcast(patch: &Patch<'_>, node: &Node) -> bool {
    let number = |dim: &Dim| dim.as_ref().and_then(Size::known);
    let is_decided = |(a, b): (&Dim, &Dim)| match (number(a), number(b)) {
        (Some(_), Some(_)) | (Some(1), _) | (_, Some(1)) => true,
        _ => a == b && a.is_some(),
    };
    let is_open = |a: Value, b: Value| match (patch.ty(a).shape.dims(), patch.ty(b).shape.dims()) {
        (Some([]), _) | (_, Some([])) => false,
        (Some(a), Some(b)) => !a.iter().rev().zip(b.iter().rev()).all(is_decided),
        _ => true,
    };
    is_elementwise(node)
        && node.operands.iter().any(|&a| node.operands.iter().any(|&b| a < b && is_open(a, b)))
}
