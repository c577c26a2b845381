//! Ops that move blocks between space, batch and depth. Each is a reshape, a transpose and a reshape.
//! And ops that translate axes from one layout to another.

use regraft_prim::{BinaryOp, Padding, Value};
use regraft_tensor::{Size, Tensor};

use super::pad::amounts;
use super::shape::zero_of;
use super::window::Layout;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "SpaceToBatchND" | "SpaceToBatch" => OpSpec::one(space_to_batch).shapes(super::same_rank);
    "BatchToSpaceND" | "BatchToSpace" => OpSpec::one(batch_to_space).shapes(super::same_rank);
    "SpaceToDepth" => OpSpec::one(space_to_depth);
    "DepthToSpace" => OpSpec::one(depth_to_space);
    "DataFormatDimMap" => OpSpec::one(map_axes).shapes(super::same_shape);
    "DataFormatVecPermute" => OpSpec::one(permute_sizes).shapes(super::same_shape);
}

fn shuffle(
    cx: &mut Lowering<'_>,
    x: Value,
    split: &[Size],
    order: &[usize],
    merged: &[Size],
) -> Lowered<Value> {
    let x = cx.reshape(x, split)?;
    let x = cx.transpose(x, order)?;
    Ok(cx.reshape(x, merged)?)
}

fn block_size(cx: &Lowering<'_>) -> Lowered<Size> {
    let size = cx.attr::<i64>("block_size")?;
    ensure!((2..1 << 31).contains(&size), "the block size cannot be {size}");
    Ok(Size::new(size))
}

/// The input, the block's size on each spatial axis, and the paddings or crops.
fn blocked(cx: &mut Lowering<'_>) -> Lowered<(Value, Vec<Size>, Vec<Padding>)> {
    let (x, block, amounts) = if cx.op().ends_with("ND") {
        let list = cx.ranked(1, 1)?;
        let block = cx.integers(list, "the block shape")?;
        ensure!(block.iter().all(|size| (1..1 << 31).contains(size)), "the block shape cannot be {block:?}");
        (cx.operand(0)?, block.into_iter().map(Size::new).collect(), amounts(cx, 2)?)
    } else {
        (cx.ranked(0, 4)?, vec![block_size(cx)?; 2], amounts(cx, 1)?)
    };
    ensure!(block.len() < cx.rank(x), "the block shape {block:?} has too many axes");
    ensure!(amounts.len() == block.len(), "each axis of the block needs one row of paddings or crops");
    Ok((x, block, amounts))
}

fn space_to_batch(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, block, mut padding) = blocked(cx)?;
    let none = Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 };
    padding.insert(0, none.clone());
    padding.resize(cx.rank(x), none);
    let zero = zero_of(cx, x)?;
    let x = cx.pad(x, zero, &padding)?;
    let (dims, n) = (cx.dims(x), block.len());
    let (mut split, mut merged) = (vec![dims[0].clone()], vec![block.iter().product::<Size>() * &dims[0]]);
    for (size, block) in dims[1..].iter().zip(block) {
        let count = cx.divide_evenly(size, &block, "a padded size")?;
        split.extend([count.clone(), block]);
        merged.push(count);
    }
    split.extend_from_slice(&dims[n + 1..]);
    merged.extend_from_slice(&dims[n + 1..]);
    let (within, across) = ((1..=n).map(|axis| 2 * axis), (1..=n).map(|axis| 2 * axis - 1));
    let order: Vec<_> = within.chain([0]).chain(across).chain(2 * n + 1..split.len()).collect();
    shuffle(cx, x, &split, &order, &merged)
}

fn batch_to_space(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, block, crops) = blocked(cx)?;
    let (mut dims, n) = (cx.dims(x), block.len());
    dims[0] = cx.divide_evenly(&dims[0], block.iter().product::<Size>(), "the batch size")?;
    let split = [&block[..], &dims].concat();
    let interleaved = (0..n).flat_map(|axis| [n + 1 + axis, axis]);
    let order: Vec<_> = [n].into_iter().chain(interleaved).chain(2 * n + 1..split.len()).collect();
    dims[1..].iter_mut().zip(block).for_each(|(size, block)| *size = &*size * block);
    let mut x = shuffle(cx, x, &split, &order, &dims)?;
    for (axis, Padding { low, high, .. }) in (1..).zip(crops) {
        let kept = &dims[axis] - &low - high;
        x = cx.slice_axis(x, axis, low, kept, 1)?;
    }
    Ok(x)
}

/// Swaps the rows within a block with the columns of blocks.
const SWAP: [usize; 6] = [0, 1, 3, 2, 4, 5];

fn space_to_depth(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (layout, b) = (Layout::of(cx, 2)?, block_size(cx)?);
    let x = layout.image(cx, 0)?;
    let dims = cx.dims(x);
    let (h, w) =
        (cx.divide_evenly(&dims[1], &b, "the height")?, cx.divide_evenly(&dims[2], &b, "the width")?);
    let split = [&dims[0], &h, &b, &w, &b, &dims[3]].map(Size::from);
    let result = shuffle(cx, x, &split, &SWAP, &[dims[0].clone(), h, w, &dims[3] * &b * &b])?;
    layout.restore(cx, result)
}

fn depth_to_space(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (layout, b) = (Layout::of(cx, 2)?, block_size(cx)?);
    let x = layout.image(cx, 0)?;
    let dims = cx.dims(x);
    let depth = cx.divide_evenly(&dims[3], &b * &b, "the depth")?;
    let split = [&dims[0], &dims[1], &dims[2], &b, &b, &depth].map(Size::from);
    let result = shuffle(cx, x, &split, &SWAP, &[dims[0].clone(), &dims[1] * &b, &dims[2] * &b, depth])?;
    layout.restore(cx, result)
}

/// The letters of `src_format` and `dst_format`.
fn formats(cx: &Lowering<'_>) -> Lowered<[Vec<u8>; 2]> {
    let (source, target) = (cx.attr::<&str>("src_format")?, cx.attr::<&str>("dst_format")?);
    let formats = [source, target].map(|format| format.as_bytes().to_vec());
    let mut sorted = formats.clone();
    sorted.iter_mut().for_each(|letters| letters.sort_unstable());
    let agree = sorted[0] == sorted[1] && matches!(source.len(), 4 | 5);
    ensure!(agree, "{source} and {target} must be the same 4 or 5 letters");
    Ok(formats)
}

/// Where each of these letters is among the others.
fn places(letters: &[u8], among: &[u8]) -> Vec<i64> {
    letters
        .iter()
        .filter_map(|letter| among.iter().position(|other| other == letter))
        .map(|at| at as i64)
        .collect()
}

fn map_axes(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([source, target], axes) = (formats(cx)?, cx.operand(0)?);
    let table = Tensor::from_i64s(cx.dtype(axes), &[source.len()], &places(&source, &target))?;
    let (table, axes) = (cx.constant(table), cx.by_number(BinaryOp::FloorMod, axes, source.len() as f64)?);
    Ok(cx.gather(table, axes, 0, 0)?)
}

/// A list that is two items short has only the spatial axes.
fn permute_sizes(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (mut formats, x) = (formats(cx)?, cx.operand(0)?);
    let dims = cx.dims(x);
    ensure!(matches!(dims.len(), 1 | 2), "the input must be a vector, or a matrix of two columns");
    if let Some(width) = dims.get(1) {
        cx.unify(width, &Size::new(2), |_| format!("the input must have two columns, not {width}"))?;
    }
    let (length, rank) = (cx.number(&dims[0], "the input's length")?, formats[0].len());
    if length + 2 == rank {
        formats.iter_mut().for_each(|letters| letters.retain(|letter| b"DHW".contains(letter)));
    }
    ensure!(length == formats[0].len(), "the input must have {rank} or {} rows, not {length}", rank - 2);
    let order = cx.constant(Tensor::vector(places(&formats[1], &formats[0])));
    Ok(cx.gather(x, order, 0, 0)?)
}
