//! Attributes that a target does not know, or cannot do without.

use regraft_pass::prelude::*;

use super::Site;
use crate::Cause;

/// Drops the unknown attributes that cannot change the result, and writes out defaults that the target lacks.
/// Returns whether there were any.
pub(super) fn adjust(site: &mut Site<'_, '_>) -> bool {
    if site.causes.is_empty() {
        return false;
    }
    let (old, root) = (site.root_node(), site.root());
    let mut attrs = old.attrs.clone();
    for cause in site.causes {
        match cause {
            Cause::UnknownAttr(_, name) if is_old_behaviour(old, name) || has_no_effect(site, name) => {
                attrs.remove(name);
            }
            Cause::MissingAttr(_, name) if let Some(default) = ops::attr(old, name) => {
                attrs.insert(name.clone(), default.clone());
            }
            _ => {}
        }
    }
    if attrs == old.attrs {
        return false;
    }
    site.node_mut(root).attrs = attrs;
    true
}

/// TensorFlow gives a new attribute the default that keeps an op as it was, with one exception.
fn is_old_behaviour(node: &Node, name: &str) -> bool {
    // This op rounded halves up before it had the attribute, and rounds them to even by default.
    let changed = node.op == "QuantizeAndDequantizeV2" && name == "round_mode";
    !changed && ops::signature(&node.op).and_then(|signature| signature.default(name)) == node.attrs.get(name)
}

fn has_no_effect(site: &Site<'_, '_>, name: &str) -> bool {
    let node = site.root_node();
    let is_inexact = |dtype: DType| !dtype.is_integer() && dtype != DType::Bool;
    match (node.op.as_str(), name, &node.operands[..]) {
        // Hints for gradients, shape inference and messages.
        ("MatMul", "grad_a" | "grad_b", _)
        | ("BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3", "grad_x" | "grad_y", _)
        | ("TensorArrayV3", "identical_element_shapes", _)
        | ("VarHandleOp", "debug_name", _)
        | ("If" | "StatelessIf" | "While" | "StatelessWhile", "output_shapes", _) => true,
        (_, "bad_indices_policy", _) => matches!(&*site.word(name), "DEFAULT" | "ERROR"),
        (_, "dilations", _) => {
            site.attr::<Vec<i64>>(name).is_ok_and(|rates| rates.iter().all(|&rate| rate == 1))
        }
        ("Dequantize" | "QuantizeV2", "narrow_range", _) => site.word("mode") != "SCALED",
        ("QuantizeAndDequantizeV2" | "QuantizeAndDequantizeV3", "narrow_range", _) => {
            !site.flag("signed_input")
        }
        (op, "sparse_gradient", _) => op.starts_with("SparseSegment"),
        (op, "exponential_avg_factor", _) => {
            op.starts_with("FusedBatchNorm") && ops::attr(node, "is_training") == Some(&false.into())
        }
        ("Cast", "Truncate", &[x]) => {
            !(is_inexact(site.ty(x).dtype) && node.results.iter().all(|ty| is_inexact(ty.dtype)))
        }
        ("Equal" | "NotEqual", "incompatible_shape_error", &[x, y]) => always_broadcast(site, x, y),
        _ => false,
    }
}

fn always_broadcast(site: &Site<'_, '_>, x: Value, y: Value) -> bool {
    let one = Some(Size::from(1usize));
    match [x, y].map(|value| site.ty(value).shape.dims()) {
        [Some([]), _] | [_, Some([])] => true,
        [Some(ours), Some(theirs)] if x != y => ours
            .iter()
            .rev()
            .zip(theirs.iter().rev())
            .all(|(a, b)| *a == one || *b == one || a.is_some() && a == b),
        _ => x == y,
    }
}
