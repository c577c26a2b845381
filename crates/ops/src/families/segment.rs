//! Reductions over groups of rows.

use regraft_ir::Node;
use regraft_prim::{BinaryOp, Comparison, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Size, Tensor, bf16, f16};

use super::eager::{eagerly, tensor};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "SegmentSum" | "SegmentMean" | "SegmentProd" | "SegmentMin" | "SegmentMax" | "SparseSegmentSum"
    | "SparseSegmentMean" | "SparseSegmentSqrtN" => OpSpec::computed(up_to_last_id).shapes(some_rows);
    "SparseSegmentSumWithNumSegments" | "SparseSegmentMeanWithNumSegments" | "SparseSegmentSqrtNWithNumSegments" =>
        OpSpec::one(|cx| segment_count(cx, 3).and_then(|count| sorted(cx, count)));
    "UnsortedSegmentSum" | "UnsortedSegmentProd" | "UnsortedSegmentMin" | "UnsortedSegmentMax" | "SegmentSumV2"
    | "SegmentProdV2" | "SegmentMinV2" | "SegmentMaxV2" => OpSpec::one(unsorted);
}

/// The shape of the data, but for its first size.
fn some_rows(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let shape = cx.shape(0);
    let row = shape.dims().and_then(|dims| dims.get(1..));
    Ok(row.map(|row| Shape::new([None].into_iter().chain(row.iter().cloned()))).into_iter().collect())
}

fn segment_count(cx: &mut Lowering<'_>, index: usize) -> Lowered<Size> {
    let count = cx.ranked(index, 0)?;
    Ok(cx.extents(count, "the number of segments")?.remove(0))
}

/// How the node's op combines rows. The means are sums at first.
fn reduction(cx: &Lowering<'_>) -> ReduceOp {
    match cx.op() {
        op if op.contains("Prod") => ReduceOp::Product,
        op if op.contains("Min") => ReduceOp::Min,
        op if op.contains("Max") => ReduceOp::Max,
        _ => ReduceOp::Sum,
    }
}

/// What a reduction starts from. For floats, `Min` and `Max` start from a finite number.
fn start(cx: &mut Lowering<'_>, op: ReduceOp, dtype: DType) -> Lowered<Value> {
    let largest = match dtype {
        DType::F16 => f16::MAX.to_f64(),
        DType::BF16 => bf16::MAX.to_f64(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    let exactly = |end: i128| Tensor::from_i64s(dtype, &[], &[end as i64]);
    Ok(match (op, dtype.integer_range()) {
        (ReduceOp::Sum, _) => cx.scalar(dtype, 0.0)?,
        (ReduceOp::Product, _) => cx.scalar(dtype, 1.0)?,
        (ReduceOp::Min, Some((_, end))) | (ReduceOp::Max, Some((end, _))) => cx.constant(exactly(end)?),
        (ReduceOp::Min, None) => cx.scalar(dtype, largest)?,
        (ReduceOp::Max, None) => cx.scalar(dtype, -largest)?,
    })
}

/// Combines each row into the one of `count` rows that its id names, which start as the scalar `start`.
pub(super) fn combine(
    cx: &mut Lowering<'_>,
    op: ReduceOp,
    start: Value,
    [rows, ids]: [Value; 2],
    count: &Size,
) -> Lowered<Value> {
    let mut dims = cx.dims(rows);
    dims[0] = count.clone();
    let totals = cx.broadcast(start, &dims)?;
    Ok(cx.scatter(Some(op), totals, ids, rows)?)
}

/// A row with a negative id is left out.
fn unsorted(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([data, ids], count, op) = (cx.operands()?, segment_count(cx, 2)?, reduction(cx));
    let (dims, depth) = (cx.dims(data), cx.rank(ids));
    let ids = cx.shaped(ids, &dims[..depth.min(dims.len())], "the segment ids")?;
    let (rows, ids) = (cx.merge_leading(data, depth)?, cx.flattened(ids)?);
    let (ids, spare) = (cx.convert(ids, DType::I64)?, cx.index(&count)?);
    let (fits, dropped) =
        (cx.compare(Comparison::Less, ids, spare)?, cx.against(Comparison::Less, ids, 0.0)?);
    let ids = cx.check(ids, fits, &format!("a segment id is not below {count}"))?;
    let (ids, start) = (cx.select(dropped, spare, ids)?, start(cx, op, cx.dtype(data))?);
    let totals = combine(cx, op, start, [rows, ids], &(&count + 1))?;
    Ok(cx.slice_axis(totals, 0, Size::ZERO, count, 1)?)
}

fn up_to_last_id(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    eagerly(node, operands, |cx| {
        let ids = cx.ranked(operands.len() - 1, 1)?;
        let last = tensor(cx, ids)?.to_i64s()?.pop();
        Ok(vec![sorted(cx, Size::new(last.map_or(0, |last| last.saturating_add(1).max(0))))?])
    })
}

/// The rows of a sparse op are those that its indices pick.
fn sorted(cx: &mut Lowering<'_>, count: Size) -> Lowered<Value> {
    let (mut rows, is_sparse, op) = (cx.operand(0)?, cx.op().starts_with("Sparse"), reduction(cx));
    ensure!(cx.rank(rows) > 0, "the data must have at least one axis");
    if is_sparse {
        let indices = cx.ranked(1, 1)?;
        rows = cx.gather(rows, indices, 0, 0)?;
    }
    let (ids, length) = (cx.ranked(1 + usize::from(is_sparse), 1)?, cx.dims(rows).remove(0));
    let ids = cx.shaped(ids, std::slice::from_ref(&length), "the segment ids")?;
    let zero = cx.like(ids, 0.0)?;
    let previous = cx.pad_axis(ids, zero, 0, [Size::ONE, Size::ZERO])?;
    let previous = cx.slice_axis(previous, 0, Size::ZERO, length.clone(), 1)?;
    let ascends = cx.compare(Comparison::LessEqual, previous, ids)?;
    let ids = cx.check(ids, ascends, "the segment ids must be sorted, and not negative")?;

    let one = cx.like(ids, 1.0)?;
    let ones = cx.broadcast(one, &[length])?;
    let sizes = combine(cx, ReduceOp::Sum, zero, [ones, ids], &count)?;
    let sizes = cx.along(sizes, 0, cx.rank(rows))?;
    cx.widened(rows, |cx, rows| {
        let dtype = cx.dtype(rows);
        let start = match op {
            ReduceOp::Min if dtype.is_float() => cx.like(rows, f64::INFINITY)?,
            ReduceOp::Max if dtype.is_float() => cx.like(rows, f64::NEG_INFINITY)?,
            _ => start(cx, op, dtype)?,
        };
        let totals = combine(cx, op, start, [rows, ids], &count)?;
        finish(cx, totals, sizes)
    })
}

/// Takes the means, or gives zeros for the extremes of empty segments.
fn finish(cx: &mut Lowering<'_>, totals: Value, sizes: Value) -> Lowered<Value> {
    if matches!(reduction(cx), ReduceOp::Min | ReduceOp::Max) {
        let (is_empty, zero) = (cx.against(Comparison::Equal, sizes, 0.0)?, cx.like(totals, 0.0)?);
        return Ok(cx.select(is_empty, zero, totals)?);
    }
    let takes_root = cx.op().contains("SqrtN");
    if !takes_root && !cx.op().contains("Mean") {
        return Ok(totals);
    }
    let (sizes, dtype) = (cx.by_number(BinaryOp::Max, sizes, 1.0)?, cx.dtype(totals));
    let sizes = cx.convert(sizes, dtype)?;
    let divisor = if takes_root { cx.unary(UnaryOp::Sqrt, sizes)? } else { sizes };
    cx.div(totals, divisor)
}
