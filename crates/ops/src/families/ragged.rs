//! Ops on ragged tensors: flat values, and for each ragged axis a partition of the next level into rows.
//!
//! Those that have a sparse twin are written with it.

use std::ops::Range;

use regraft_ir::Node;
use regraft_tensor::{DType, Dim, Element, MAX_RANK, Shape, Tensor};

use super::checked::{
    Results, count, filled, index_vector, integers, natural, naturals, one_integer, ranked, reserve, room,
    setting, split_rows,
};
use super::sparse::{Canvas, offsets, part_shapes, parts, spread, take};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "RaggedTensorToTensor" => OpSpec::computed(to_dense).shapes(dense_shape);
    "RaggedTensorToSparse" => OpSpec::computed(to_sparse).shapes(|cx| {
        let ragged_rank = cx.operand_count().saturating_sub(1);
        Ok(part_shapes(cx.shape(ragged_rank).rank().map(|rank| rank + ragged_rank)).into())
    });
    "RaggedRange" => OpSpec::computed(range).shapes(|_| Ok(vec![Shape::of_rank(1); 2]));
    "RaggedGather" => OpSpec::computed(gather).shapes(gather_shapes);
}

/// The sizes of a flat value.
fn inner_dims(values: &Tensor) -> Lowered<&[usize]> {
    values.dims().get(1..).ok_or_else(|| LowerError::invalid("the flat values must not be a scalar"))
}

fn dense_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let kinds: Vec<&str> = cx.attr("row_partition_types")?;
    let outer = 1 + kinds.iter().filter(|&&kind| kind != "FIRST_DIM_SIZE").count();
    let values = cx.shape(1);
    let Some([_, inner @ ..]) = values.dims() else { return Ok(Vec::new()) };
    let asked = cx.any_rank(0).and_then(|shape| cx.partial(shape)).unwrap_or_default();
    let size = |axis: usize| -> Dim { asked.get(axis)?.clone().filter(|size| size.is_at_least(0)) };
    Ok(vec![Shape::new((0..outer).map(size).chain(inner.iter().cloned()))])
}

/// For each item of a level, its row and its place in that row.
fn places(kind: &str, partition: &Tensor) -> Lowered<Vec<(usize, usize)>> {
    let numbers = naturals(&integers(partition)?, "row_partition_tensors")?;
    let mut places = Vec::new();
    match kind {
        "VALUE_ROWIDS" => {
            ensure!(numbers.is_sorted(), "row ids must not fall");
            numbers.chunk_by(|a, b| a == b).for_each(|run| places.extend(run.iter().copied().zip(0..)));
        }
        "ROW_SPLITS" => {
            let items = numbers.last().copied().unwrap_or(0);
            reserve(&mut places, &[items])?;
            for (row, items) in split_rows(partition, items)?.into_iter().enumerate() {
                places.extend((0..items.len()).map(|at| (row, at)));
            }
        }
        _ => {
            return Err(LowerError::invalid(format!(
                "a partition must be ROW_SPLITS or VALUE_ROWIDS, not {kind}"
            )));
        }
    }
    Ok(places)
}

fn to_dense(node: &Node, operands: &[Tensor]) -> Results {
    let (shape, values, default, partitions) = (&operands[0], &operands[1], &operands[2], &operands[3..]);
    let kinds: Vec<&str> = setting(node, "row_partition_types")?;
    ensure!(kinds.len() == partitions.len(), "each partition must have a type");
    let (rows, skipped) = match kinds.first() {
        Some(&"FIRST_DIM_SIZE") => {
            (natural(one_integer(&partitions[0], "the number of rows")?, "the number of rows")?, 1)
        }
        Some(&"ROW_SPLITS") => (partitions[0].len().saturating_sub(1), 0),
        _ => return Err(LowerError::invalid("the first partition must be FIRST_DIM_SIZE or ROW_SPLITS")),
    };
    let levels = kinds.iter().zip(partitions).skip(skipped).map(|(kind, partition)| places(kind, partition));
    let (levels, inner) = (levels.collect::<Lowered<Vec<_>>>()?, inner_dims(values)?);
    let widths = levels.iter().map(|places| places.iter().map(|&(_, at)| at + 1).max().unwrap_or(0));
    let mut dims: Vec<_> = [rows].into_iter().chain(widths).chain(inner.iter().copied()).collect();

    // The scalar -1 stands for an unknown rank, and -1 in a list for the size that holds all.
    let asked = integers(shape)?;
    if shape.rank() > 0 || asked[0] != -1 {
        ensure!(shape.dims() == [dims.len()], "`shape` must be -1 or list {} sizes", dims.len());
        for (size, &asked) in dims.iter_mut().zip(asked.iter()).filter(|&(_, &asked)| asked != -1) {
            *size = natural(asked, "shape")?;
        }
        ensure!(dims.ends_with(inner), "`shape` must end with the sizes of a value, {inner:?}");
    }
    let canvas = Canvas::tiled(&*spread(default, inner)?, &dims)?;
    if count(&dims)? == 0 {
        return Ok(vec![canvas.into_tensor(&dims)?]);
    }
    // Where each item of a level goes, unless it is cut off.
    let mut targets = room(&[rows])?;
    targets.extend((0..rows).map(|row| (row < dims[0]).then_some(row)));
    for (places, &width) in levels.iter().zip(&dims[1..]) {
        let target = |&(row, at): &(usize, usize)| {
            ensure!(row < targets.len(), "the row {row} is not among the {} that there are", targets.len());
            Ok(targets[row].filter(|_| at < width).map(|start: usize| start * width + at))
        };
        targets = places.iter().map(target).collect::<Lowered<_>>()?;
    }
    ensure!(targets.len() <= values.dims()[0], "the partitions have more items than there are values");
    let moves = targets.into_iter().zip(0..).filter_map(|(target, item)| Some((target?, item)));
    Ok(vec![canvas.place(values, count(inner)?, moves)?.into_tensor(&dims)?])
}

fn to_sparse(_: &Node, operands: &[Tensor]) -> Results {
    let [splits @ .., values] = operands else { return Err(LowerError::invalid("the values are missing")) };
    let inner = inner_dims(values)?;
    let mut dims = vec![splits.first().map_or(0, |splits| splits.len().saturating_sub(1))];
    // The index of each item of the level that is reached.
    let mut indices = offsets(&[(dims[0], 1)])?;
    let mut descend = |dims: &mut Vec<usize>, widths: Vec<usize>, width: usize| {
        let mut deeper = Vec::new();
        for (index, width) in indices.chunks_exact(dims.len()).zip(widths) {
            reserve(&mut deeper, &[width, dims.len() + 1])?;
            deeper.extend((0..width).flat_map(|at| index.iter().copied().chain([at])));
        }
        indices = deeper;
        dims.push(width);
        Lowered::Ok(())
    };
    for (level, partition) in splits.iter().enumerate() {
        let items = splits.get(level + 1).map_or(values.dims()[0], |next| next.len().saturating_sub(1));
        let widths: Vec<_> = split_rows(partition, items)?.iter().map(Range::len).collect();
        let widest = widths.iter().copied().max().unwrap_or(0);
        descend(&mut dims, widths, widest)?;
    }
    for (axis, &size) in inner.iter().enumerate() {
        descend(&mut dims, filled(&values.dims()[..=axis], size)?, size)?;
    }
    parts(indices.into_iter().map(|at| at as i64).collect(), values.reshape(&[values.len()])?, &dims)
}

/// A type that ranges are counted in.
trait Step: Element + PartialOrd {
    /// How many steps stay short of the limit, which does not lie behind the start.
    fn steps(start: Self, limit: Self, delta: Self) -> Option<usize>;

    fn next(self, delta: Self) -> Self;
}

macro_rules! steps {
    ($($integer:ty, $float:ty);*) => {$(
        impl Step for $integer {
            fn steps(start: Self, limit: Self, delta: Self) -> Option<usize> {
                limit.abs_diff(start).div_ceil(delta.unsigned_abs()).try_into().ok()
            }

            fn next(self, delta: Self) -> Self {
                self.wrapping_add(delta)
            }
        }

        impl Step for $float {
            fn steps(start: Self, limit: Self, delta: Self) -> Option<usize> {
                Some(((limit - start) / delta).abs().ceil()).filter(|steps| steps.is_finite()).map(|steps| steps as usize)
            }

            fn next(self, delta: Self) -> Self {
                self + delta
            }
        }
    )*};
}

steps!(i32, f32; i64, f64);

fn range(node: &Node, operands: &[Tensor]) -> Results {
    fn typed<T: Step>(operands: &[Tensor], rows: usize, splits_type: DType) -> Results {
        let (starts, limits, deltas) =
            (operands[0].values::<T>()?, operands[1].values::<T>()?, operands[2].values::<T>()?);
        let (mut values, mut splits, zero) = (Vec::new(), vec![0], T::default());
        for row in 0..rows {
            let [start, limit, delta] = [&starts, &limits, &deltas].map(|all| all[row % all.len()]);
            ensure!(delta != zero, "a delta is 0");
            let is_empty = (delta > zero && limit < start) || (delta < zero && limit > start);
            let steps = if is_empty { Some(0) } else { T::steps(start, limit, delta) };
            let steps = steps.filter(|&steps| splits_type == DType::I64 || i32::try_from(steps).is_ok());
            let steps = steps.ok_or_else(|| LowerError::invalid("a range has too many elements"))?;
            reserve(&mut values, &[steps])?;
            values.extend(std::iter::successors(Some(start), |value| Some(value.next(delta))).take(steps));
            splits.push(values.len());
        }
        Ok(vec![index_vector(splits_type, splits)?, Tensor::vector(values)])
    }
    let rows = operands.iter().find(|operand| operand.rank() > 0).map_or(1, Tensor::len);
    let agree = operands.iter().all(|operand| operand.rank() == 0 || operand.dims() == [rows]);
    ensure!(agree, "the operands must be scalars, or vectors of one length");
    let splits_type = setting(node, "Tsplits")?;
    match operands[0].dtype() {
        DType::I32 => typed::<i32>(operands, rows, splits_type),
        DType::I64 => typed::<i64>(operands, rows, splits_type),
        DType::F32 => typed::<f32>(operands, rows, splits_type),
        DType::F64 => typed::<f64>(operands, rows, splits_type),
        dtype => Err(LowerError::Unsupported(format!("it is not implemented for {dtype}"))),
    }
}

fn gather_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let levels = natural(cx.attr("OUTPUT_RAGGED_RANK")?, "OUTPUT_RAGGED_RANK")?;
    ensure!(levels <= MAX_RANK, "the rank is too high");
    let mut shapes = vec![Shape::of_rank(1); levels];
    if let Some([_, inner @ ..]) = cx.shape(cx.operand_count().saturating_sub(2)).dims() {
        shapes.push(Shape::new([None].iter().chain(inner).cloned()));
    }
    Ok(shapes)
}

fn gather(node: &Node, operands: &[Tensor]) -> Results {
    let [nested @ .., values, indices] = operands else {
        return Err(LowerError::invalid("an operand is missing"));
    };
    inner_dims(values)?;
    let (dtype, mut results) = (setting(node, "Tsplits")?, Vec::new());
    for axis in 1..indices.rank() {
        let splits = offsets(&[(count(&indices.dims()[..axis])? + 1, indices.dims()[axis])])?;
        results.push(index_vector(dtype, splits)?);
    }
    // The items of the level that is reached.
    let mut items = naturals(&integers(indices)?, "indices")?;
    for (level, splits) in nested.iter().enumerate() {
        let splits =
            naturals(&integers(ranked(splits, 1, "params_nested_splits")?)?, "params_nested_splits")?;
        let below = nested.get(level + 1).map_or(values.dims()[0], |next| next.len().saturating_sub(1));
        let fits = splits.is_sorted() && splits.last().is_some_and(|&last| last <= below);
        ensure!(fits, "row splits must rise to at most the number of values, {below}");
        let (mut deeper, mut ends) = (Vec::new(), vec![0]);
        for item in items {
            ensure!(
                item < splits.len() - 1,
                "the row {item} is not among the {} that there are",
                splits.len() - 1
            );
            reserve(&mut deeper, &[splits[item + 1] - splits[item]])?;
            deeper.extend(splits[item]..splits[item + 1]);
            ends.push(deeper.len());
        }
        // A scalar index takes one row, which needs no splits.
        if level > 0 || indices.rank() > 0 {
            results.push(index_vector(dtype, ends)?);
        }
        items = deeper;
    }
    let levels = setting::<i64>(node, "OUTPUT_RAGGED_RANK")?;
    ensure!(
        !nested.is_empty() && levels == results.len() as i64,
        "`OUTPUT_RAGGED_RANK` must be {}",
        results.len()
    );
    results.push(take(values, &items)?);
    Ok(results)
}
