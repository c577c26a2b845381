//! Steers clear of overflow and of poor approximations, by ranges or by a wider type.

use regraft_pass::prelude::*;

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

/// The node in a wider type, in which the target has a kernel that is not known to go wrong.
pub(super) fn widened(patch: &mut Patch<'_>, edge: Edge, target: Target) -> Option<Value> {
    let node = patch.root_node();
    let (signature, [result]) = (ops::signature(&node.op)?, &node.results[..]) else { return None };
    matches!(edge, Edge::Infinity | Edge::Large | Edge::Extreme).then_some(())?;
    let attr = signature.results.first()?.type_attr()?;
    let wide = match result.dtype {
        DType::F16 | DType::BF16 | DType::F32 => DType::F64,
        DType::C64 => DType::C128,
        narrow if narrow.is_integer() && narrow.byte_size() < Some(8) => DType::I64,
        _ => return None,
    };
    signature.operands.iter().any(|arg| arg.type_attr() == Some(attr)).then_some(())?;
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
