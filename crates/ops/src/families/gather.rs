//! Ops that index one tensor by another.

use regraft_prim::{Comparison, Value};
use regraft_tensor::DType;

use super::indexing::Rows;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Gather" => OpSpec::one(gather);
    "GatherV2" => OpSpec::one(gather_v2);
    "GatherNd" => OpSpec::one(gather_nd);
    "OneHot" => OpSpec::one(one_hot);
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

fn gather_nd(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [x, indices] = cx.operands()?;
    let Rows { table, offsets, .. } = Rows::new(cx, x, indices)?;
    Ok(cx.gather(table, offsets, 0, 0)?)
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
