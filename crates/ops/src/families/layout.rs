//! Ops that reorder, join, split and repeat.

use regraft_prim::{BinaryOp, Comparison, Dims, Value};
use regraft_tensor::{DType, Shape, Size};

use super::shape::zero_of;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Transpose" => OpSpec::one(transpose).shapes(super::same_rank);
    "InvertPermutation" => OpSpec::one(invert_permutation).shapes(super::same_shape);
    "ReverseV2" => OpSpec::one(reverse).shapes(super::same_shape);
    "Tile" => OpSpec::one(tile).shapes(super::same_rank);
    "MatrixBandPart" => OpSpec::one(band_part).shapes(super::same_shape);
    "ConcatV2" => OpSpec::one(|cx| concat(cx, cx.operand_count().saturating_sub(1), 0))
        .shapes(super::same_rank);
    "Concat" => OpSpec::one(|cx| concat(cx, 0, 1));
    "Pack" => OpSpec::one(pack);
    "Unpack" => OpSpec::many(unpack);
    "Split" => OpSpec::many(split).shapes(|cx| parts_of(cx, 1));
    "SplitV" => OpSpec::many(split_v).shapes(|cx| parts_of(cx, 0));
}

pub(super) fn transpose(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let list = cx.ranked(1, 1)?;
    let order = cx.axes(list, cx.partial(list)?.len())?;
    let x = cx.ranked(0, order.len())?;
    Ok(cx.transpose(x, &order)?)
}

fn invert_permutation(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let list = cx.ranked(0, 1)?;
    let (dtype, order) = (cx.dtype(list), cx.integers(list, "the permutation")?);
    let mut inverse = vec![Size::new(-1); order.len()];
    for (position, &target) in order.iter().enumerate() {
        let slot = usize::try_from(target).ok().filter(|&at| inverse.get(at).is_some_and(|slot| *slot == -1));
        ensure!(slot.is_some(), "{target} is repeated or outside the range [0, {})", order.len());
        inverse[target as usize] = position.into();
    }
    Ok(cx.sizes(dtype, &[inverse.len()], &inverse)?)
}

fn reverse(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, list) = (cx.operand(0)?, cx.ranked(1, 1)?);
    cx.axes(list, cx.rank(x))?.into_iter().try_fold(x, |x, axis| cx.reverse(x, axis))
}

/// Each repeated axis gets another before it, to broadcast along.
fn tile(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let list = cx.ranked(1, 1)?;
    let multiples = cx.extents(list, "the list of multiples")?;
    let x = cx.ranked(0, multiples.len())?;
    let (mut source, mut spread, mut result) = (Dims::new(), Dims::new(), Dims::new());
    for (size, multiple) in cx.dims(x).into_iter().zip(multiples) {
        result.push(&size * &multiple);
        if multiple != 1 {
            source.push(Size::ONE);
            spread.push(multiple);
        }
        source.push(size.clone());
        spread.push(size);
    }
    let x = cx.reshape(x, &source)?;
    let x = cx.broadcast(x, &spread)?;
    Ok(cx.reshape(x, &result)?)
}

/// A negative width keeps the whole triangle.
fn band_part(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut x = cx.operand(0)?;
    let (dims, zero) = (cx.dims(x), zero_of(cx, x)?);
    ensure!(dims.len() >= 2, "the input must have at least two axes");
    let sizes = &dims[dims.len() - 2..];
    let positions = [cx.positions(&sizes[0], 0, 2)?, cx.positions(&sizes[1], 1, 2)?];
    for side in 0..2 {
        let width = cx.integer(1 + side)?;
        cx.at_least(&sizes[side], width, || format!("a band of {width} is wider than the matrix"))?;
        if width >= 0 {
            let width = cx.size_as(DType::I64, &width.into())?;
            let distance = cx.binary(BinaryOp::Sub, positions[side], positions[1 - side])?;
            let within = cx.compare(Comparison::LessEqual, distance, width)?;
            x = cx.select(within, x, zero)?;
        }
    }
    Ok(x)
}

fn concat(cx: &mut Lowering<'_>, axis_operand: usize, first_part: usize) -> Lowered<Value> {
    let axis = cx.integer(axis_operand)?;
    let parts = cx.operand_list(first_part..first_part + cx.operand_count() - 1)?;
    let axis = cx.axis(axis, cx.rank(parts[0]))?;
    Ok(cx.concat(&parts, axis)?)
}

fn pack(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let parts = cx.operand_list(0..cx.operand_count())?;
    let axis = cx.axis(cx.attr("axis")?, cx.rank(parts[0]) + 1)?;
    let parts = parts.into_iter().map(|part| cx.insert_axis(part, axis)).collect::<Lowered<Vec<_>>>()?;
    Ok(cx.concat(&parts, axis)?)
}

fn result_count(cx: &Lowering<'_>, attr: &str) -> Lowered<usize> {
    let count = cx.attr::<i64>(attr)?;
    ensure!((0..=1 << 20).contains(&count), "`{attr}` cannot be {count}");
    Ok(count as usize)
}

fn parts_of(cx: &mut Lowering<'_>, operand: usize) -> Lowered<Vec<Shape>> {
    Ok(vec![cx.shape(operand).rank().map(Shape::of_rank).unwrap_or_default(); result_count(cx, "num_split")?])
}

/// Consecutive slices of these lengths, which must use up the axis.
fn cut(cx: &mut Lowering<'_>, x: Value, axis: usize, lengths: Vec<Size>) -> Lowered<Vec<Value>> {
    let (size, total) = (cx.dims(x).remove(axis), lengths.iter().sum());
    cx.unify(&size, &total, |_| format!("the parts add up to {total}, but axis {axis} has size {size}"))?;
    let (mut start, mut parts) = (Size::ZERO, Vec::new());
    for length in lengths {
        let next = &start + &length;
        parts.push(cx.slice_axis(x, axis, std::mem::replace(&mut start, next), length, 1)?);
    }
    Ok(parts)
}

fn unpack(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let x = cx.operand(0)?;
    let axis = cx.axis(cx.attr("axis")?, cx.rank(x))?;
    let parts = cut(cx, x, axis, vec![Size::ONE; result_count(cx, "num")?])?;
    parts.into_iter().map(|part| cx.remove_axes(part, &[axis])).collect()
}

fn split(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (axis, x, count) = (cx.integer(0)?, cx.operand(1)?, result_count(cx, "num_split")?);
    let axis = cx.axis(axis, cx.rank(x))?;
    let length = cx.divide_evenly(&cx.dims(x)[axis], count, "the size of the axis")?;
    cut(cx, x, axis, vec![length; count])
}

fn split_v(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, list, axis) = (cx.operand(0)?, cx.ranked(1, 1)?, cx.integer(2)?);
    let (axis, count) = (cx.axis(axis, cx.rank(x))?, result_count(cx, "num_split")?);
    let (mut lengths, mut free) = (Vec::new(), None);
    for (position, length) in cx.partial(list)?.into_iter().enumerate() {
        lengths.push(match length {
            Some(length) if length == -1 && count > 1 => {
                ensure!(free.replace(position).is_none(), "only one size may be -1");
                Size::ZERO
            }
            Some(length) if length.known().is_some() || cx.is_natural(&length) => length,
            _ => cx.unknown_size("the size of a part")?,
        });
    }
    ensure!(lengths.len() == count, "{} sizes are given for {count} parts", lengths.len());
    if let Some(position) = free {
        lengths[position] = &cx.dims(x)[axis] - lengths.iter().sum::<Size>();
    }
    cut(cx, x, axis, lengths)
}
