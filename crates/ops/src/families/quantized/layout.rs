//! Reshaping and joining codes.

use regraft_ir::Node;
use regraft_prim::Value;
use regraft_tensor::Shape;

use super::formula::formula;
use super::scale::{Scale, codes};
use super::{lower_as, with_range};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "QuantizedReshape" => OpSpec::many(reshape).shapes(|cx| {
        let rank = cx.shape(1).to_known().and_then(|dims| dims.first().copied()).filter(|&rank| rank < 255);
        Ok(with_range(rank.map(Shape::of_rank).unwrap_or_default()))
    });
    "QuantizedConcat" => OpSpec::many(concat).shapes(|cx| {
        Ok(with_range(cx.shape(1).rank().map(Shape::of_rank).unwrap_or_default()))
    });
}

fn reshape(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (operands, [min, max]) = ([cx.any_rank(0)?, cx.any_rank(1)?], [cx.single(2)?, cx.single(3)?]);
    Ok(vec![lower_as(cx, &Node::new("Reshape", []), &operands)?, min, max])
}

/// The result's range holds zero and all the parts' ranges. For signed codes it is symmetric.
fn concat(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (axis, count) = (cx.integer(0)?, cx.operand_count() / 3);
    let mut parts = cx.operand_list(1..1 + count)?;
    ensure!((0..cx.rank(parts[0]) as i64).contains(&axis), "{} has no axis {axis}", cx.ty(parts[0]));
    let ends = (1..=count).map(|at| Ok([cx.single(at + count)?, cx.single(at + 2 * count)?]));
    let ends = ends.collect::<Lowered<Vec<_>>>()?;
    let [mut min, mut max] = ends[0];
    for &[least, most] in &ends {
        [min, max] = formula(cx, [min, max, least, most], |[min, max, least, most]| {
            [min.number(0.0).min(min).min(least), max.max(most)]
        })?;
    }
    if codes(cx.dtype(parts[0])).0 < 0.0 {
        [min, max] = formula(cx, [min, max], |[min, max]| {
            let bound = min.abs().max(max.abs());
            [-bound, bound]
        })?;
    }
    for (part, [least, most]) in parts.iter_mut().zip(ends) {
        [*part] = formula(cx, [*part, least, most, min, max], |[x, least, most, min, max]| {
            let recoded = Scale::of(x, min, max).encode(Scale::of(x, least, most).decode(x));
            [least.equals(min).select(most.equals(max).select(x, recoded), recoded)]
        })?;
    }
    Ok(vec![cx.concat(&parts, axis as usize)?, min, max])
}
