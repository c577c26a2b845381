//! Evenly spaced numbers.

use regraft_prim::{BinaryOp, Comparison, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Range" => OpSpec::one(range).shapes(super::vector);
    "LinSpace" => OpSpec::one(lin_space).shapes(super::vector);
}

/// `start + i * step` for each `i` below `count`.
fn progression(cx: &mut Lowering<'_>, start: Value, step: Value, count: Size) -> Lowered<Value> {
    let dtype = cx.dtype(start);
    let positions = cx.iota(if dtype == DType::I32 { dtype } else { DType::I64 }, count)?;
    let positions = cx.convert(positions, dtype)?;
    let offsets = cx.mul(positions, step)?;
    cx.add(offsets, start)
}

fn range(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ends = [cx.single(0)?, cx.single(1)?, cx.single(2)?];
    let count =
        if cx.dtype(ends[0]).is_integer() { integer_count(cx, ends)? } else { float_count(cx, ends)? };
    progression(cx, ends[0], ends[2], count)
}

fn integer_count(cx: &mut Lowering<'_>, [start, limit, step]: [Value; 3]) -> Lowered<Size> {
    let step = cx.integers(step, "the step")?[0];
    ensure!(step != 0, "the step must not be zero");
    let (Some(start), Some(limit)) = (cx.partial(start)?.remove(0), cx.partial(limit)?.remove(0)) else {
        return cx.unknown_size("where the range starts and ends");
    };
    let (low, high) = if step > 0 { (&start, &limit) } else { (&limit, &start) };
    cx.at_least(high, low, || format!("steps of {step} do not lead from {start} to {limit}"))?;
    Ok(match low.known().zip(high.known()) {
        Some((low, high)) => Size::from(high.abs_diff(low).div_ceil(step.unsigned_abs()) as usize),
        None => (high - low).ceil_div(step.saturating_abs()),
    })
}

/// The count is rounded as TensorFlow rounds it, since it decides whether the limit itself slips in.
fn float_count(cx: &mut Lowering<'_>, ends: [Value; 3]) -> Lowered<Size> {
    let number = |cx: &Lowering<'_>, value| match cx.constant_value(value) {
        Some(tensor) => Ok(tensor.to_f64s()?[0]),
        None => Err(LowerError::NotStatic("where the range starts and ends".into())),
    };
    let [start, limit, step] = [number(cx, ends[0])?, number(cx, ends[1])?, number(cx, ends[2])?];
    let leads_there = step > 0.0 && start <= limit || step < 0.0 && start >= limit;
    ensure!(leads_there, "steps of {step} do not lead from {start} to {limit}");
    let span = cx.sub(ends[1], ends[0])?;
    let steps = cx.div(span, ends[2])?;
    let count = number(cx, steps)?.abs().ceil();
    ensure!(
        count.is_finite() && count < i64::MAX as f64,
        "the range from {start} to {limit} has too many steps of {step}"
    );
    Ok(Size::new(count as i64))
}

/// The last element is exactly `stop`, unless it is also the first.
fn lin_space(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (start, stop, count) = (cx.ranked(0, 0)?, cx.ranked(1, 0)?, cx.ranked(2, 0)?);
    let count = cx.extents(count, "the number of points")?.remove(0);
    cx.at_least(&count, 1, || "there must be at least one point".into())?;
    let gaps = cx.size_as(DType::I64, &(&count - 1))?;
    let (dtype, gaps) = (cx.dtype(start), cx.by_number(BinaryOp::Max, gaps, 1.0)?);
    let (span, divisor) = (cx.sub(stop, start)?, cx.convert(gaps, dtype)?);
    let step = cx.div(span, divisor)?;
    let (points, positions) = (progression(cx, start, step, count.clone())?, cx.iota(DType::I64, count)?);
    let is_last = cx.compare(Comparison::Equal, positions, gaps)?;
    Ok(cx.select(is_last, stop, points)?)
}
