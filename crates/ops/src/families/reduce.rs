//! Reductions, arg-reductions, running totals and top-k.

use regraft_prim::{BinaryOp, Extreme, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Size};

use super::complex::squared_magnitude;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Sum" => OpSpec::one(|cx| plain(cx, ReduceOp::Sum)).shapes(reduced_rank);
    "Prod" => OpSpec::one(|cx| plain(cx, ReduceOp::Product)).shapes(reduced_rank);
    "Min" | "All" => OpSpec::one(|cx| plain(cx, ReduceOp::Min)).shapes(reduced_rank);
    "Max" | "Any" => OpSpec::one(|cx| plain(cx, ReduceOp::Max)).shapes(reduced_rank);
    "Mean" => OpSpec::one(|cx| reduction(cx, mean)).shapes(reduced_rank);
    "EuclideanNorm" => OpSpec::one(|cx| reduction(cx, norm)).shapes(reduced_rank);
    "L2Loss" => OpSpec::one(l2_loss).shapes(super::scalar);
    "ArgMax" => OpSpec::one(|cx| arg_reduce(cx, Extreme::Greatest));
    "ArgMin" => OpSpec::one(|cx| arg_reduce(cx, Extreme::Least));
    "Cumsum" => OpSpec::one(|cx| running(cx, ReduceOp::Sum, 0.0)).shapes(super::same_shape);
    "Cumprod" => OpSpec::one(|cx| running(cx, ReduceOp::Product, 1.0)).shapes(super::same_shape);
    "TopKV2" => OpSpec::many(top_k);
    "ApproxTopK" => OpSpec::many(approximate_top_k);
}

fn reduction(
    cx: &mut Lowering<'_>,
    reduce: impl FnOnce(&mut Lowering<'_>, Value, &[usize]) -> Lowered<Value>,
) -> Lowered<Value> {
    let [x, list] = cx.operands()?;
    let axes = cx.axes(list, cx.rank(x))?;
    let reduced = reduce(cx, x, &axes)?;
    if cx.attr("keep_dims")? { Ok(reduced) } else { cx.remove_axes(reduced, &axes) }
}

/// Without its axes, a reduction's rank is known only if it keeps them: older releases let them repeat.
fn reduced_rank(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    if cx.attr("keep_dims")? { super::same_rank(cx) } else { Ok(Vec::new()) }
}

fn plain(cx: &mut Lowering<'_>, op: ReduceOp) -> Lowered<Value> {
    reduction(cx, |cx, x, axes| Ok(cx.reduce(op, x, axes)?))
}

/// Integers are summed in 64 bits, and the mean of none of them is 0.
pub(super) fn mean(cx: &mut Lowering<'_>, x: Value, axes: &[usize]) -> Lowered<Value> {
    let count: Size = axes.iter().map(|&axis| &cx.ty(x).dims[axis]).product();
    let dtype = cx.dtype(x);
    let (wide, count) = match dtype {
        DType::F16 | DType::BF16 => (DType::F32, count),
        DType::U64 => (DType::U64, count.greater(1)),
        _ if dtype.is_integer() => (DType::I64, count.greater(1)),
        _ => (dtype, count),
    };
    let (x, count) = (cx.convert(x, wide)?, cx.size_as(wide, &count)?);
    let sum = cx.reduce(ReduceOp::Sum, x, axes)?;
    let mean = cx.div(sum, count)?;
    Ok(cx.convert(mean, dtype)?)
}

fn sum_of_squares(cx: &mut Lowering<'_>, x: Value, axes: &[usize]) -> Lowered<Value> {
    let squares = squared_magnitude(cx, x)?;
    Ok(cx.reduce(ReduceOp::Sum, squares, axes)?)
}

fn norm(cx: &mut Lowering<'_>, x: Value, axes: &[usize]) -> Lowered<Value> {
    let (dtype, sum) = (cx.dtype(x), sum_of_squares(cx, x, axes)?);
    if dtype == DType::I32 {
        return integer_root(cx, sum);
    }
    let sum = cx.convert(sum, if dtype.is_integer() { DType::F64 } else { dtype })?;
    let root = cx.unary(UnaryOp::Sqrt, sum)?;
    Ok(cx.convert(root, dtype)?)
}

/// The same as through `f64`, which a GPU may lack. In `f32`, a root that is just below an integer can round up to it.
fn integer_root(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let float = cx.convert(x, DType::F32)?;
    let root = cx.unary(UnaryOp::Sqrt, float)?;
    let root = cx.convert(root, DType::I32)?;
    let (square, x) = (cx.binary(BinaryOp::Mul, root, root)?, cx.by_number(BinaryOp::Max, x, 0.0)?);
    let is_too_large = cx.compare(regraft_prim::Comparison::Less, x, square)?;
    let excess = cx.convert(is_too_large, DType::I32)?;
    Ok(cx.binary(BinaryOp::Sub, root, excess)?)
}

fn l2_loss(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let axes: Vec<_> = (0..cx.rank(x)).collect();
    let sum = sum_of_squares(cx, x, &axes)?;
    let half = cx.by_number(BinaryOp::Mul, sum, 0.5)?;
    cx.remove_axes(half, &axes)
}

fn arg_reduce(cx: &mut Lowering<'_>, extreme: Extreme) -> Lowered<Value> {
    let (x, axis, dtype) = (cx.operand(0)?, cx.integer(1)?, cx.attr("output_type")?);
    let axis = cx.axis(axis, cx.rank(x))?;
    let position = cx.arg_reduce(extreme, x, axis)?;
    let position = cx.convert(position, dtype)?;
    cx.remove_axes(position, &[axis])
}

fn running(cx: &mut Lowering<'_>, op: ReduceOp, neutral: f64) -> Lowered<Value> {
    let (mut x, axis, backward) = (cx.operand(0)?, cx.integer(1)?, cx.attr("reverse")?);
    let axis = cx.axis(axis, cx.rank(x))?;
    if backward {
        x = cx.reverse(x, axis)?;
    }
    if cx.attr("exclusive")? {
        let (size, neutral) = (cx.dims(x).remove(axis), cx.like(x, neutral)?);
        let shifted = cx.pad_axis(x, neutral, axis, [Size::ONE, Size::ZERO])?;
        x = cx.slice_axis(shifted, axis, Size::ZERO, size, 1)?;
    }
    let totals = cx.scan(op, x, axis)?;
    if backward { cx.reverse(totals, axis) } else { Ok(totals) }
}

/// The results are sorted even if they need not be.
fn top_k(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, dtype) = (cx.operand(0)?, cx.attr_or("index_type", DType::I32)?);
    let k = if cx.op() == "TopKV2" { cx.ranked(1, 0)? } else { cx.index(cx.attr::<i64>("k")?)? };
    ensure!(cx.rank(x) > 0, "the input must have at least one axis");
    let k = cx.convert(k, DType::I64)?;
    let (last, k) = (cx.rank(x) - 1, cx.extents(k, "`k`")?.remove(0));
    let order = cx.arg_sort(Extreme::Greatest, x)?;
    let positions = cx.slice_axis(order, last, Size::ZERO, k, 1)?;
    Ok(vec![cx.gather(x, positions, last, last)?, cx.convert(positions, dtype)?])
}

/// TensorFlow's CPU kernel is exact, and finds only the greatest elements along the last axis.
fn approximate_top_k(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let x = cx.operand(0)?;
    let axis = cx.axis(cx.attr("reduction_dimension")?, cx.rank(x))?;
    if axis + 1 < cx.rank(x) || !cx.attr::<bool>("is_max_k")? {
        return Err(LowerError::Unsupported(
            "only the greatest along the last axis have a CPU kernel".into(),
        ));
    }
    top_k(cx)
}
