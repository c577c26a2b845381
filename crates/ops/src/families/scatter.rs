//! Ops that write some elements of a tensor.

use regraft_prim::{BinaryOp, Comparison, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Size, Tensor};

use super::indexing::Rows;
use super::shape::{listed_dims, listed_shape, zero_of};
use super::slice::strided;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ScatterNd" => OpSpec::one(scatter_nd).shapes(|cx| listed_shape(cx, 2));
    "TensorScatterUpdate" => OpSpec::one(|cx| update(cx, None)).shapes(super::same_shape);
    "TensorScatterAdd" | "TensorScatterSub" | "ScatterNdNonAliasingAdd" =>
        OpSpec::one(|cx| update(cx, Some(ReduceOp::Sum))).shapes(super::same_shape);
    "TensorScatterMin" => OpSpec::one(|cx| update(cx, Some(ReduceOp::Min))).shapes(super::same_shape);
    "TensorScatterMax" => OpSpec::one(|cx| update(cx, Some(ReduceOp::Max))).shapes(super::same_shape);
    "InplaceUpdate" => OpSpec::one(|cx| update_rows(cx, None)).shapes(super::same_shape);
    "InplaceAdd" | "InplaceSub" => OpSpec::one(|cx| update_rows(cx, Some(ReduceOp::Sum))).shapes(super::same_shape);
    "TensorStridedSliceUpdate" => OpSpec::one(update_slice).shapes(super::same_shape);
    "StridedSliceGrad" => OpSpec::one(slice_gradient).shapes(|cx| listed_shape(cx, 0));
    // These two stay stateful: TensorFlow's `Inplace` ops write into their results, so no two may be merged.
    "Empty" => OpSpec::one(empty).shapes(|cx| listed_shape(cx, 0));
    "DeepCopy" => OpSpec::one(|cx| cx.operand(0));
    "ParallelConcat" => OpSpec::one(parallel_concat).shapes(|cx| Ok(vec![cx.attr::<Shape>("shape")?]));
}

/// The third operand, negated for an op that subtracts it.
fn updates(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let updates = cx.operand(2)?;
    if cx.op().ends_with("Sub") { Ok(cx.unary(UnaryOp::Neg, updates)?) } else { Ok(updates) }
}

/// An update that is NaN is neither less nor greater than what it meets, and so changes nothing.
fn update(cx: &mut Lowering<'_>, op: Option<ReduceOp>) -> Lowered<Value> {
    let ([x, indices], mut updates) = (cx.operands()?, updates(cx)?);
    if matches!(op, Some(ReduceOp::Min | ReduceOp::Max)) && cx.dtype(updates).is_float() {
        let neutral =
            cx.like(updates, if op == Some(ReduceOp::Min) { f64::INFINITY } else { f64::NEG_INFINITY })?;
        let is_number = cx.compare(Comparison::Equal, updates, updates)?;
        updates = cx.select(is_number, updates, neutral)?;
    }
    scatter(cx, op, x, indices, updates)
}

fn scatter_nd(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([indices, updates], dims) = (cx.operands()?, listed_dims(cx, 2)?);
    let zero = zero_of(cx, updates)?;
    let zeros = cx.broadcast(zero, &dims)?;
    scatter(cx, Some(ReduceOp::Sum), zeros, indices, updates)
}

fn scatter(
    cx: &mut Lowering<'_>,
    op: Option<ReduceOp>,
    x: Value,
    indices: Value,
    updates: Value,
) -> Lowered<Value> {
    if cx.rank(indices) == 1 && cx.op() == "ScatterNdNonAliasingAdd" {
        return Err(LowerError::Unsupported(
            "TensorFlow's own kernel is wrong for a vector of indices".into(),
        ));
    }
    ensure!(cx.rank(indices) >= 2, "the indices must have at least two axes");
    let (dims, Rows { table, offsets, depth }) = (cx.dims(x), Rows::new(cx, x, indices)?);
    ensure!(depth > 0, "an index must have at least one element");
    let expected = [&cx.dims(offsets)[..], &dims[depth..]].concat();
    let updates = cx.shaped(updates, &expected, "the updates")?;
    let (updates, offsets) = (cx.merge_leading(updates, cx.rank(offsets))?, cx.flattened(offsets)?);
    let written = cx.scatter(op, table, offsets, updates)?;
    let written = cx.slice_axis(written, 0, Size::ZERO, dims[..depth].iter().product(), 1)?;
    Ok(cx.reshape(written, &dims)?)
}

/// The indices wrap around.
fn update_rows(cx: &mut Lowering<'_>, op: Option<ReduceOp>) -> Lowered<Value> {
    let (x, indices, updates) = (cx.operand(0)?, cx.ranked(1, 1)?, updates(cx)?);
    ensure!(cx.rank(x) > 0, "the tensor must have at least one axis");
    let (indices, rows) = (cx.convert(indices, DType::I64)?, cx.dims(x)[0].greater(1));
    let rows = cx.index(rows)?;
    let indices = cx.binary(BinaryOp::FloorMod, indices, rows)?;
    Ok(cx.scatter(op, x, indices, updates)?)
}

/// The flat positions that the node's slice takes from a tensor of this shape.
fn sliced_positions(cx: &mut Lowering<'_>, dims: &[Size]) -> Lowered<Value> {
    let positions = cx.iota(DType::I64, dims.iter().product())?;
    let positions = cx.reshape(positions, dims)?;
    strided(cx, positions)
}

fn write_at(cx: &mut Lowering<'_>, x: Value, positions: Value, values: Value) -> Lowered<Value> {
    let (dims, flat) = (cx.dims(x), cx.flattened(x)?);
    let (positions, values) = (cx.flattened(positions)?, cx.flattened(values)?);
    let written = cx.scatter(None, flat, positions, values)?;
    Ok(cx.reshape(written, &dims)?)
}

fn update_slice(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, values) = (cx.operand(0)?, cx.operand(4)?);
    let positions = sliced_positions(cx, &cx.dims(x))?;
    let slice = cx.dims(positions);
    let values = cx.broadcast(values, &slice)?;
    write_at(cx, x, positions, values)
}

fn slice_gradient(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (dims, values) = (listed_dims(cx, 0)?, cx.operand(4)?);
    let (positions, zero) = (sliced_positions(cx, &dims)?, zero_of(cx, values)?);
    let (values, zeros) = (cx.shaped(values, &cx.dims(positions), "`dy`")?, cx.broadcast(zero, &dims)?);
    write_at(cx, zeros, positions, values)
}

/// Zeros, also where TensorFlow leaves the memory as it finds it.
fn empty(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (dims, zero) = (listed_dims(cx, 0)?, Tensor::zeros(cx.attr("dtype")?, &[])?);
    let zero = cx.constant(zero);
    Ok(cx.broadcast(zero, &dims)?)
}

fn parallel_concat(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut rows = cx.operand_list(0..cx.operand_count())?;
    cx.same_shape(&mut rows)?;
    let (joined, dims) = (cx.concat(&rows, 0)?, cx.attr::<&Shape>("shape")?.to_sizes().unwrap_or_default());
    ensure!(
        dims.first() == Some(&rows.len().into()),
        "`shape` must be known, and have a row for each operand"
    );
    cx.shaped(joined, &dims, "the joined rows")
}
