//! Ops that count how many values fall into each bin.

use regraft_prim::{BinaryOp, Comparison, ReduceOp, Value};
use regraft_tensor::{DType, Shape, Size};

use super::segment::combine;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Bincount" | "DenseBincount" => OpSpec::one(bincount).shapes(bins);
    "HistogramFixedWidth" => OpSpec::one(fixed_width).shapes(super::vector);
}

fn bin_count(cx: &mut Lowering<'_>, index: usize) -> Lowered<Size> {
    let count = cx.ranked(index, 0)?;
    Ok(cx.extents(count, "the number of bins")?.remove(0))
}

fn bins(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let count = Some(bin_count(cx, 1)?);
    Ok(match (cx.op(), cx.shape(0).dims()) {
        ("Bincount", _) | (_, Some([_])) => vec![Shape::new([count])],
        (_, Some([rows, _])) => vec![Shape::new([rows.clone(), count])],
        _ => Vec::new(),
    })
}

/// Values past the last bin are left out. The dense op counts each row of a matrix apart.
fn bincount(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (values, count, weights) = (cx.operand(0)?, bin_count(cx, 1)?, cx.operand(2)?);
    let (dims, is_dense) = (cx.dims(values), cx.op() == "DenseBincount");
    ensure!(!is_dense || dims.len() <= 2, "the values must have at most two axes");
    let (zero, one, given) = (cx.like(weights, 0.0)?, cx.like(weights, 1.0)?, cx.ty(weights).count());
    let is_binary = cx.attr_or("binary_output", false)?;
    let weights = match given.known() {
        Some(1..) if !is_binary => cx.shaped(weights, &dims, "the weights")?,
        None if !is_binary => return Err(LowerError::NotStatic("whether there are weights".into())),
        _ => cx.broadcast(one, &dims)?,
    };
    let (values, least, spare) = (cx.convert(values, DType::I64)?, cx.index(0)?, cx.index(&count)?);
    let is_natural = cx.compare(Comparison::LessEqual, least, values)?;
    let values = cx.check(values, is_natural, "the values must not be negative")?;
    let (mut ids, mut shape) = (cx.binary(BinaryOp::Min, values, spare)?, vec![&count + 1]);
    if is_dense && dims.len() == 2 {
        let (rows, width) = (cx.positions(&dims[0], 0, 2)?, cx.index(&shape[0])?);
        let starts = cx.mul(rows, width)?;
        ids = cx.add(ids, starts)?;
        shape.insert(0, dims[0].clone());
    }
    let (op, flat) =
        (if is_binary { ReduceOp::Max } else { ReduceOp::Sum }, [cx.flattened(weights)?, cx.flattened(ids)?]);
    let totals = combine(cx, op, zero, flat, &shape.iter().product())?;
    let totals = cx.reshape(totals, &shape)?;
    Ok(cx.slice_axis(totals, shape.len() - 1, Size::ZERO, count, 1)?)
}

/// Values outside the range count toward the bin at that end.
fn fixed_width(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (values, range, count) = (cx.any_rank(0)?, cx.ranked(1, 1)?, bin_count(cx, 2)?);
    cx.at_least(&count, 1, || "there must be at least one bin".into())?;
    let (values, range) = (cx.flattened(values)?, cx.shaped(range, &[Size::new(2)], "the range")?);
    let (values, range) = (cx.convert(values, DType::F64)?, cx.convert(range, DType::F64)?);
    let low = cx.slice_axis(range, 0, Size::ZERO, Size::ONE, 1)?;
    let high = cx.slice_axis(range, 0, Size::ONE, Size::ONE, 1)?;
    let (ascends, is_number) =
        (cx.compare(Comparison::Less, low, high)?, cx.compare(Comparison::Equal, values, values)?);
    let values = cx.check(values, is_number, "the values must not hold a NaN")?;
    let (bins, last) = (cx.size_as(DType::F64, &count)?, cx.size_as(DType::F64, &(&count - 1))?);
    let shares = [cx.div(high, bins)?, cx.div(low, bins)?];
    let (width, raised) = (cx.sub(shares[0], shares[1])?, cx.binary(BinaryOp::Max, values, low)?);
    let offsets = cx.sub(raised, low)?;
    let places = cx.div(offsets, width)?;
    let places = cx.binary(BinaryOp::Min, places, last)?;
    let (ids, dtype, dims) = (cx.convert(places, DType::I64)?, cx.attr("dtype")?, cx.dims(values));
    let ids = cx.check(ids, ascends, "the range must end above its start")?;
    let (zero, one) = (cx.scalar(dtype, 0.0)?, cx.scalar(dtype, 1.0)?);
    let ones = cx.broadcast(one, &dims)?;
    combine(cx, ReduceOp::Sum, zero, [ones, ids], &count)
}
