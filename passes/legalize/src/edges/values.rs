//! Rewrites that give today's results where an old kernel meets an unusual value.

use regraft_pass::prelude::*;

use super::settle;
use crate::blockers::takes_types;
use crate::limits::limits;
use crate::{Condition, Edge, Target};

/// Whether the operands' ranges rule the edge out.
pub(super) fn is_out_of_reach(patch: &Patch<'_>, edge: Edge) -> bool {
    let node = patch.root_node();
    let all_within = |least: i128, most: i128| {
        node.operands
            .iter()
            .all(|&value| patch.range(value).is_some_and(|range| Interval::new(least, most).contains(range)))
    };
    let Some(whole) = node.results.first().and_then(|ty| Interval::of_type(ty.dtype)) else { return false };
    // What overflowed was the sum of two operands' sizes, and only if their signs differed.
    edge == Edge::Extreme
        && matches!(node.op.as_str(), "FloorDiv" | "FloorMod" | "Range")
        && (all_within(0, whole.max) || all_within(whole.min / 2 + 1, whole.max / 2))
}

/// Stages nothing if no rewrite is known.
pub(super) fn mend(patch: &mut Patch<'_>, edge: Edge, target: Target) -> Option<()> {
    let node = patch.root_node();
    node.results.first().filter(|ty| edge != Edge::Nan || ty.dtype.is_float())?;
    let value = match (node.op.as_str(), edge, &node.operands[..]) {
        ("Maximum" | "Minimum", Edge::Nan, &[x, y]) => extreme_of_two(patch, x, y)?,
        ("Max" | "Min", Edge::Nan, &[x, axes]) => {
            let keep_dims = ops::attr(node, "keep_dims")?.to()?;
            let marks = nan_or_zero(patch, x)?;
            let marks = patch.build(ops::Sum { keep_dims, ..ops::Sum::new(marks, axes) });
            less_marks(patch, marks)
        }
        ("Sign" | "Tanh", Edge::Nan, &[x]) => {
            let marks = nan_or_zero(patch, x)?;
            less_marks(patch, marks)
        }
        ("FloorDiv", Edge::Extreme, &[x, y]) => {
            let quotient = patch.build(ops::Div { x, y });
            let whole = patch.build(ops::Mul { x: quotient, y });
            let rest = patch.build(ops::Sub { x, y: whole });
            let is_above = has_other_sign(patch, rest, y)?;
            let excess = patch.build(ops::Cast::new(is_above, node.results[0].dtype));
            patch.build(ops::Sub { x: quotient, y: excess })
        }
        ("FloorMod", Edge::Infinity | Edge::Extreme, &[x, y]) => {
            let rest = patch.add(Node::new("Mod", [x, y])).result(0);
            let condition = has_other_sign(patch, rest, y)?;
            let wrapped = patch.build(ops::Add { x: rest, y });
            patch.build(ops::Select { condition, t: wrapped, e: rest })
        }
        ("Digamma", Edge::Some, &[x]) => digamma(patch, x)?,
        _ => widened(patch, target)?,
    };
    patch.replace([value]);
    Some(())
}

/// Old kernels give their first operand whenever either is NaN.
fn extreme_of_two(patch: &mut Patch<'_>, x: Value, y: Value) -> Option<Value> {
    let is_number = |tensor: &Tensor| tensor.to_f64s().is_ok_and(|all| !all.iter().any(|x| x.is_nan()));
    if patch.constant_value(x).and_then(Tensor::single).is_some_and(|x| is_number(&x)) {
        // Which of two zeros wins may change.
        patch.declare(Accuracy::Rounding);
        let swapped = Node::new(patch.root_node().op.clone(), [y, x]);
        return Some(patch.add(swapped).result(0));
    }
    let marks = nan_or_zero(patch, y)?;
    let x = patch.build(ops::Sub { x, y: marks });
    Some(settled_copy(patch, &[x, y], Edge::Nan))
}

/// NaN where `x` is, and elsewhere +0, which can be subtracted from anything without changing it.
fn nan_or_zero(patch: &mut Patch<'_>, x: Value) -> Option<Value> {
    let y = number(patch, 0.0, x)?;
    let x = patch.build(ops::Abs { x });
    Some(patch.build(ops::Minimum { x, y }))
}

fn less_marks(patch: &mut Patch<'_>, marks: Value) -> Value {
    let x = settled_copy(patch, &patch.root_node().operands, Edge::Nan);
    patch.build(ops::Sub { x, y: marks })
}

/// Whether a remainder is not zero, and has the sign that the divisor lacks.
fn has_other_sign(patch: &mut Patch<'_>, rest: Value, divisor: Value) -> Option<Value> {
    let y = number(patch, 0.0, rest)?;
    let [x, other] = [rest, divisor].map(|x| patch.build(ops::Less { x, y }));
    let differs = patch.build(ops::NotEqual::new(x, other));
    let is_left = patch.build(ops::NotEqual::new(rest, y));
    Some(patch.build(ops::LogicalAnd { x: differs, y: is_left }))
}

/// The poles were once infinite, and are now NaN.
fn digamma(patch: &mut Patch<'_>, x: Value) -> Option<Value> {
    let (zero, nan) = (number(patch, 0.0, x)?, number(patch, f64::NAN, x)?);
    let whole = patch.build(ops::Floor { x });
    let nearest_pole = patch.build(ops::Minimum { x: whole, y: zero });
    let condition = patch.build(ops::Equal::new(x, nearest_pole));
    let t = patch.build(ops::Mul { x, y: nan });
    let e = settled_copy(patch, &[x], Edge::Some);
    Some(patch.build(ops::Select { condition, t, e }))
}

/// The node in a wider type, in which the target has a kernel that is not known to go wrong.
fn widened(patch: &mut Patch<'_>, target: Target) -> Option<Value> {
    let node = patch.root_node();
    let (signature, [result]) = (ops::signature(&node.op)?, &node.results[..]) else { return None };
    let attr = signature.results.first()?.type_attr()?;
    let wide = match result.dtype {
        DType::F16 | DType::BF16 | DType::F32 => DType::F64,
        DType::C64 => DType::C128,
        narrow if narrow.is_integer() && narrow.byte_size() < Some(8) => DType::I64,
        _ => return None,
    };
    let mut copy = Node { attrs: node.attrs.clone(), ..Node::new(node.op.clone(), []) }.with_attr(attr, wide);
    let spares_wide = |condition: &Condition| matches!(condition, Condition::AttrIn(name, types) if *name == attr && !types.contains(&wide.into()));
    let is_sound = limits(target, &node.op)
        .all(|limit| limit.edge().is_none() || limit.conditions.iter().any(spares_wide));
    (is_sound && target.release().has_type(wide) && takes_types(target, &node.op, &copy.attrs))
        .then_some(())?;
    for (&value, (dtype, _)) in node.operands.iter().zip(signature.operand_types(&copy.attrs).ok()?) {
        copy.operands.push(if patch.ty(value).dtype == dtype {
            value
        } else {
            patch.build(ops::Cast::new(value, dtype))
        });
    }
    if !result.dtype.is_integer() {
        patch.declare(Accuracy::Rounding);
    }
    let computed = patch.add(copy).result(0);
    Some(patch.build(ops::Cast::new(computed, result.dtype)))
}

/// The root on other operands, marked so that it is not rewritten again.
fn settled_copy(patch: &mut Patch<'_>, operands: &[Value], edge: Edge) -> Value {
    let node = patch.root_node();
    let mut copy = Node { attrs: node.attrs.clone(), ..Node::new(node.op.clone(), operands.iter().copied()) };
    settle(&mut copy, edge);
    patch.add(copy).result(0)
}

fn number(patch: &mut Patch<'_>, number: f64, like: Value) -> Option<Value> {
    let dtype = patch.ty(like).dtype;
    let tensor =
        if number == 0.0 { Tensor::zeros(dtype, &[]) } else { Tensor::from_f64s(dtype, &[], &[number]) };
    Some(patch.constant(tensor.ok()?))
}
