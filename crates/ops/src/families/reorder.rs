//! Ops that reverse or rotate along axes, and that take flat positions apart.

use regraft_prim::{BinaryOp, Comparison, ReduceOp, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Reverse" => OpSpec::one(reverse).shapes(super::same_shape);
    "ReverseSequence" => OpSpec::one(reverse_sequence).shapes(super::same_shape);
    "Roll" => OpSpec::one(roll).shapes(super::same_shape);
    "UnravelIndex" => OpSpec::one(unravel_index);
}

fn reverse(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, flags) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let flags =
        cx.constant_value(flags).ok_or_else(|| LowerError::NotStatic("which axes to reverse".into()))?;
    ensure!(flags.len() == cx.rank(x), "{} flags are given for {} axes", flags.len(), cx.rank(x));
    let flags = flags.values::<bool>()?.into_owned();
    (0..flags.len()).filter(|&axis| flags[axis]).try_fold(x, |x, axis| cx.reverse(x, axis))
}

fn reverse_sequence(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, lengths) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let (batch, time, rank) = (cx.attr::<i64>("batch_dim")?, cx.attr::<i64>("seq_dim")?, cx.rank(x));
    ensure!(batch != time && batch >= 0 && time >= 0, "the two axes must differ, and not be negative");
    let (batch, time, dims) = (cx.axis(batch, rank)?, cx.axis(time, rank)?, cx.dims(x));
    let lengths = cx.shaped(lengths, &dims[batch..=batch], "the lengths")?;
    let (lengths, limit) = (cx.convert(lengths, DType::I64)?, cx.index(&dims[time] + 1)?);
    let fits = cx.is_below(lengths, limit)?;
    let lengths = cx.check(lengths, fits, &format!("a length is not between 0 and {}", dims[time]))?;
    let (lengths, steps) = (cx.along(lengths, 0, 2)?, cx.positions(&dims[time], 1, 2)?);
    let last = cx.by_number(BinaryOp::Sub, lengths, 1.0)?;
    let (mirrored, is_within) = (cx.sub(last, steps)?, cx.compare(Comparison::Less, steps, lengths)?);
    let (sources, by_batch) = (cx.select(is_within, mirrored, steps)?, cx.move_axis(x, batch, 0)?);
    let reversed = cx.gather(by_batch, sources, time + usize::from(time < batch), 1)?;
    cx.move_axis(reversed, 0, batch)
}

fn roll(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [mut x, shifts, axes] = cx.operands()?;
    ensure!(cx.rank(x) > 0 && cx.rank(axes) <= 1, "the input must not be a scalar, nor the axes a matrix");
    let shifts = cx.shaped(shifts, &cx.dims(axes), "the shifts")?;
    let shifts = cx.flattened(shifts)?;
    let shifts = cx.convert(shifts, DType::I64)?;
    for (at, axis) in cx.integers(axes, "the list of axes")?.into_iter().enumerate() {
        let axis = cx.axis(axis, cx.rank(x))?;
        let size = cx.dims(x).remove(axis);
        let (shift, period) =
            (cx.slice_axis(shifts, 0, at.into(), Size::ONE, 1)?, cx.index(size.greater(1))?);
        let (shift, positions) = (cx.binary(BinaryOp::FloorMod, shift, period)?, cx.iota(DType::I64, size)?);
        let sources = cx.sub(positions, shift)?;
        let sources = cx.binary(BinaryOp::FloorMod, sources, period)?;
        x = cx.gather(x, sources, axis, 0)?;
    }
    Ok(x)
}

fn unravel_index(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (positions, sizes) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let (rank, count) = (cx.rank(positions) + 1, cx.ty(positions).count());
    ensure!(rank <= 2, "the indices must be a scalar or a vector");
    cx.at_least(&count, 1, || "there must be at least one index".into())?;
    let zero = cx.like(sizes, 0.0)?;
    let is_positive = cx.compare(Comparison::Less, zero, sizes)?;
    let sizes = cx.check(sizes, is_positive, "the sizes must be positive")?;
    let total = cx.reduce(ReduceOp::Product, sizes, &[0])?;
    let total = cx.reshape(total, &[])?;
    let fits = cx.compare(Comparison::Less, positions, total)?;
    let (positions, backward) =
        (cx.check(positions, fits, "an index lies outside the shape")?, cx.reverse(sizes, 0)?);
    let spans = cx.scan(ReduceOp::Product, backward, 0)?;
    let spans = cx.reverse(spans, 0)?;
    let strides = cx.div(spans, sizes)?;
    let (spans, strides) = (cx.along(spans, 0, rank)?, cx.along(strides, 0, rank)?);
    let within = cx.binary(BinaryOp::Rem, positions, spans)?;
    cx.div(within, strides)
}
