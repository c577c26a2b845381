//! Ops that index one tensor by another.

use regraft_prim::{BinaryOp, Comparison, ReduceOp, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Gather" => OpSpec::one(gather).any_type();
    "GatherV2" => OpSpec::one(gather_v2).any_type();
    "GatherNd" => OpSpec::one(gather_nd).any_type();
    "OneHot" => OpSpec::one(one_hot).any_type();
}

fn gather(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [x, indices] = cx.operands()?;
    Ok(cx.gather(x, indices, 0, 0)?)
}

fn gather_v2(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([x, indices], axis) = (cx.operands()?, cx.ranked(2, 0)?);
    let axis = cx.axis(cx.integers(axis, "the axis")?[0], cx.rank(x))?;
    let batch_dims = match cx.attr::<i64>("batch_dims")? {
        count @ 0.. => count as usize,
        from_end => cx.axis(from_end, cx.rank(indices))?,
    };
    Ok(cx.gather(x, indices, axis, batch_dims)?)
}

/// The indexed axes are merged into one, and each row of indices becomes an offset into it.
fn gather_nd(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [x, indices] = cx.operands()?;
    ensure!(cx.rank(indices) > 0, "the indices must have at least one axis");
    let (dims, last) = (cx.dims(x), cx.rank(indices) - 1);
    let depth = cx.number(&cx.dims(indices)[last], "the number of indexed axes")?;
    ensure!(depth <= dims.len(), "{depth} indices are too many for {} axes", dims.len());
    let (indexed, rest) = dims.split_at(depth);
    let strides: Vec<Size> = (1..=depth).map(|axis| indexed[axis..].iter().product()).collect();
    let (limits, strides) =
        (cx.sizes(DType::I64, &[depth], indexed)?, cx.sizes(DType::I64, &[depth], &strides)?);
    let (indices, zero) = (cx.convert(indices, DType::I64)?, cx.scalar(DType::I64, 0.0)?);
    let above = cx.compare(Comparison::LessEqual, zero, indices)?;
    let below = cx.compare(Comparison::Less, indices, limits)?;
    let within = cx.binary(BinaryOp::And, above, below)?;
    let indices = cx.check(indices, within, &format!("an index lies outside the shape {dims:?}"))?;
    let steps = cx.mul(indices, strides)?;
    let offsets = cx.reduce(ReduceOp::Sum, steps, &[last])?;
    let offsets = cx.remove_axes(offsets, &[last])?;
    let rows = cx.reshape(x, &[&[indexed.iter().product()], rest].concat())?;
    Ok(cx.gather(rows, offsets, 0, 0)?)
}

fn one_hot(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (indices, depth, on, off) = (cx.operand(0)?, cx.ranked(1, 0)?, cx.ranked(2, 0)?, cx.ranked(3, 0)?);
    let (rank, axis) = (cx.rank(indices) + 1, cx.attr::<i64>("axis")?);
    ensure!(axis >= -1, "the axis must be -1 or more, not {axis}");
    let (axis, depth) = (cx.axis(axis, rank)?, cx.extents(depth, "the depth")?.remove(0));
    let indices = cx.convert(indices, DType::I64)?;
    let (indices, classes) = (cx.insert_axis(indices, axis)?, cx.positions(&depth, axis, rank)?);
    let is_hot = cx.compare(Comparison::Equal, indices, classes)?;
    Ok(cx.select(is_hot, on, off)?)
}
