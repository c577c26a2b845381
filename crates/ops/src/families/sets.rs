//! Ops that pick elements by their values, which thus decide the results' sizes.

use regraft_ir::Node;
use regraft_prim::{Comparison, Value};
use regraft_tensor::{Bytes, DType, Shape, Size, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::eager::{eagerly, listed, numbers, tensor};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Where" => OpSpec::computed(|node, operands| eagerly(node, operands, nonzero))
        .shapes(|cx| Ok(vec![Shape::new([None, cx.shape(0).rank().map(Size::from)])]));
    "Unique" | "UniqueV2" | "UniqueWithCounts" | "UniqueWithCountsV2" =>
        OpSpec::computed(|node, operands| eagerly(node, operands, unique)).shapes(unique_shapes);
    "ListDiff" => OpSpec::computed(list_diff).shapes(|_| Ok(vec![Shape::of_rank(1); 2]));
}

fn nonzero(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let x = cx.operand(0)?;
    ensure!(cx.rank(x) > 0, "the input must have at least one axis");
    let holds = if cx.dtype(x) == DType::Bool { x } else { cx.against(Comparison::NotEqual, x, 0.0)? };
    let holds = tensor(cx, holds)?;
    let (flags, dims) = (holds.values::<bool>()?, holds.dims());
    let count = flags.iter().filter(|&&flag| flag).count();
    let mut indices = Tensor::zeros(DType::I64, &[count, dims.len()])?.to_i64s()?;
    let found = flags.iter().enumerate().filter(|(_, flag)| **flag);
    for (row, (mut position, _)) in indices.chunks_mut(dims.len()).zip(found) {
        for (index, size) in row.iter_mut().zip(dims).rev() {
            (*index, position) = ((position % size) as i64, position / size);
        }
    }
    Ok(vec![cx.constant(Tensor::new(&[count, dims.len()], indices))])
}

/// What an element is compared by.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Bits(u64),
    Text(Bytes),
    /// A NaN equals nothing, so each has a number of its own.
    Nan(usize),
}

/// The keys of a tensor's elements, whose NaNs are numbered from `first_nan`.
fn keys(cx: &mut Lowering<'_>, x: Value, first_nan: usize) -> Lowered<Vec<Key>> {
    Ok(match cx.dtype(x) {
        DType::String => tensor(cx, x)?.strings()?.iter().cloned().map(Key::Text).collect(),
        dtype if dtype.is_float() => {
            // Adding zero gives both zeros one sign.
            let key =
                |(x, at): (f64, _)| if x.is_nan() { Key::Nan(at) } else { Key::Bits((x + 0.0).to_bits()) };
            numbers(cx, x)?.into_iter().zip(first_nan..).map(key).collect()
        }
        _ => {
            let wide = cx.convert(x, DType::U64)?;
            tensor(cx, wide)?.values()?.iter().copied().map(Key::Bits).collect()
        }
    })
}

/// The axis whose slices are compared. Without one, the operand must be a vector.
fn unique_axis(cx: &mut Lowering<'_>) -> Lowered<(Value, usize)> {
    if cx.operand_count() > 1 {
        let list = cx.ranked(1, 1)?;
        let axes = cx.integers(list, "the axis")?;
        ensure!(axes.len() <= 1, "there may be only one axis");
        if let [axis] = *axes {
            let x = cx.operand(0)?;
            return Ok((x, cx.axis(axis, cx.rank(x))?));
        }
    }
    Ok((cx.ranked(0, 1)?, 0))
}

fn unique_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let vector = Shape::of_rank(1);
    let Ok((x, axis)) = unique_axis(cx) else {
        return Ok(vec![cx.shape(0).rank().map(Shape::of_rank).unwrap_or_default(), vector.clone(), vector]);
    };
    let mut dims: Vec<_> = cx.dims(x).into_iter().map(Some).collect();
    let length = dims[axis].take();
    Ok(vec![Shape::new(dims), Shape::new([length]), vector])
}

fn unique(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, axis) = unique_axis(cx)?;
    let (length, slices) = (tensor(cx, x)?.dims()[axis], cx.move_axis(x, axis, 0)?);
    let (keys, mut groups) = (keys(cx, slices, 0)?, Tensor::zeros(DType::I64, &[length])?.to_i64s()?);
    let width = keys.len() / length.max(1);
    let (mut seen, mut firsts, mut counts) = (FxHashMap::default(), Vec::new(), Vec::new());
    for (at, group) in groups.iter_mut().enumerate() {
        let found = *seen.entry(&keys[at * width..][..width]).or_insert_with(|| {
            firsts.push(at as i64);
            counts.push(0);
            counts.len() - 1
        });
        counts[found] += 1;
        *group = found as i64;
    }
    let firsts = cx.constant(Tensor::vector(firsts));
    let mut results = vec![cx.gather(x, firsts, axis, 0)?, listed(cx, "out_idx", &groups)?];
    if cx.op().contains("Counts") {
        results.push(listed(cx, "out_idx", &counts)?);
    }
    Ok(results)
}

fn list_diff(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    eagerly(node, operands, |cx| {
        let (x, removed) = (cx.ranked(0, 1)?, cx.ranked(1, 1)?);
        let all = keys(cx, x, 0)?;
        let removed: FxHashSet<_> = keys(cx, removed, all.len())?.into_iter().collect();
        let kept: Vec<_> =
            (0..).zip(&all).filter(|(_, key)| !removed.contains(*key)).map(|(at, _)| at).collect();
        let kept = listed(cx, "out_idx", &kept)?;
        Ok(vec![cx.gather(x, kept, 0, 0)?, kept])
    })
}
