//! Ops that find elements by their rank, or their place in a sorted list.

use regraft_prim::{BinaryOp, Comparison, Extreme, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Size, Tensor};

use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "LowerBound" => OpSpec::one(|cx| bound(cx, Side::Before)).shapes(|cx| Ok(vec![cx.shape(1)]));
    "UpperBound" => OpSpec::one(|cx| bound(cx, Side::After)).shapes(|cx| Ok(vec![cx.shape(1)]));
    "Bucketize" => OpSpec::one(bucketize).shapes(super::same_shape);
    "NthElement" => OpSpec::one(nth_element);
    "InTopK" | "InTopKV2" => OpSpec::one(in_top_k).shapes(super::vector);
}

/// Where a value goes among those that equal it.
#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// The place of each value along the last axis of `sorted`, found one bit at a time from the highest.
fn insertion_points(cx: &mut Lowering<'_>, sorted: Value, values: Value, side: Side) -> Lowered<Value> {
    let axis = cx.rank(sorted) - 1;
    let length = cx.number(&cx.dims(sorted)[axis], "the length of the sorted list")?;
    let (zero, end, dims) = (cx.index(0)?, cx.index(length)?, cx.dims(values));
    let mut places = cx.broadcast(zero, &dims)?;
    for bit in (0..usize::BITS - length.leading_zeros()).rev() {
        let step = cx.index(1usize << bit)?;
        let further = cx.add(places, step)?;
        let further = cx.binary(BinaryOp::Min, further, end)?;
        let passed = cx.by_number(BinaryOp::Sub, further, 1.0)?;
        let passed = cx.gather(sorted, passed, axis, axis)?;
        let (holds, if_so, if_not) = match side {
            Side::Before => (cx.compare(Comparison::Less, passed, values)?, further, places),
            Side::After => (cx.compare(Comparison::Less, values, passed)?, places, further),
        };
        places = cx.select(holds, if_so, if_not)?;
    }
    Ok(places)
}

fn bound(cx: &mut Lowering<'_>, side: Side) -> Lowered<Value> {
    let (sorted, values, dtype) = (cx.ranked(0, 2)?, cx.ranked(1, 2)?, cx.attr("out_type")?);
    let dims = [cx.dims(sorted).remove(0), cx.dims(values).remove(1)];
    let values = cx.shaped(values, &dims, "the values")?;
    let places = insertion_points(cx, sorted, values, side)?;
    Ok(cx.convert(places, dtype)?)
}

/// Integers are compared as `f32`.
fn bucketize(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, boundaries) = (cx.operand(0)?, cx.attr::<Vec<f32>>("boundaries")?);
    ensure!(!boundaries.windows(2).any(|pair| pair[1] < pair[0]), "the boundaries must be sorted");
    let dtype = if cx.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    let boundaries = cx.constant(Tensor::vector(boundaries));
    let (boundaries, x) = (cx.convert(boundaries, dtype)?, cx.convert(x, dtype)?);
    let places = insertion_points(cx, boundaries, x, Side::After)?;
    Ok(cx.convert(places, DType::I32)?)
}

fn nth_element(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, n) = (cx.operand(0)?, cx.ranked(1, 0)?);
    ensure!(cx.rank(x) > 0, "the input must have at least one axis");
    let (last, first) =
        (cx.rank(x) - 1, if cx.attr("reverse")? { Extreme::Greatest } else { Extreme::Least });
    let order = cx.arg_sort(first, x)?;
    let positions = cx.gather(order, n, last, 0)?;
    Ok(cx.gather(x, positions, last, last)?)
}

/// False for a target that is no class, and for a row with a score that is not finite.
fn in_top_k(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (scores, targets) = (cx.ranked(0, 2)?, cx.ranked(1, 1)?);
    let k = if cx.op() == "InTopK" { cx.index(cx.attr::<i64>("k")?)? } else { cx.ranked(2, 0)? };
    let dims = cx.dims(scores);
    let targets = cx.shaped(targets, &dims[..1], "the targets")?;
    let targets = cx.reshape(targets, &[dims[0].clone(), Size::ONE])?;
    let (targets, classes) = (cx.convert(targets, DType::I64)?, cx.index(&dims[1])?);
    let (is_class, padded) = (cx.is_below(targets, classes)?, cx.with_spare(scores, 1)?);
    let targets = cx.select(is_class, targets, classes)?;
    let own = cx.gather(padded, targets, 1, 1)?;
    let beats = cx.compare(Comparison::Less, own, scores)?;
    let (beats, k) = (cx.convert(beats, DType::I64)?, cx.convert(k, DType::I64)?);
    let ahead = cx.reduce(ReduceOp::Sum, beats, &[1])?;
    let magnitudes = cx.unary(UnaryOp::Abs, scores)?;
    let is_finite = cx.against(Comparison::Less, magnitudes, f64::INFINITY)?;
    let conditions = [cx.reduce(ReduceOp::Min, is_finite, &[1])?, cx.compare(Comparison::Less, ahead, k)?];
    let all = conditions.into_iter().try_fold(is_class, |all, one| cx.binary(BinaryOp::And, all, one))?;
    cx.remove_axes(all, &[1])
}
