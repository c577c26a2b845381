//! Sums, products and reductions of sparse tensors.

use std::cmp::Ordering;

use regraft_ir::Node;
use regraft_tensor::{DType, Shape, Tensor};

use super::canvas::broadcast_strides;
use super::number::{Number, with_number};
use super::{Canvas, Sparse, length, listed_rank, part_shapes, parts, take, with_rank};
use crate::families::checked::{Results, axis, filled, integers, ranked, setting};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "SparseAdd" => OpSpec::computed(|_, operands| with_number!(operands[1].dtype(), add(operands)))
        .shapes(|cx| Ok(part_shapes(length(cx, 2)).into()));
    "SparseTensorDenseAdd" => OpSpec::computed(add_to_dense).shapes(|cx| Ok(vec![cx.shape(3)]));
    "SparseTensorDenseMatMul" => OpSpec::computed(matmul).shapes(product_shape);
    "SparseDenseCwiseAdd" | "SparseDenseCwiseMul" | "SparseDenseCwiseDiv" =>
        OpSpec::computed(with_dense).shapes(values_shape);
    "SparseReduceSum" | "SparseReduceMax" => OpSpec::computed(reduce)
        .shapes(|cx| Ok(reduced_rank(cx).map(Shape::of_rank).into_iter().collect()));
    "SparseReduceSumSparse" | "SparseReduceMaxSparse" =>
        OpSpec::computed(reduce).shapes(|cx| Ok(part_shapes(reduced_rank(cx)).into()));
    "SparseSoftmax" => OpSpec::computed(softmax).shapes(values_shape);
}

fn values_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![with_rank(cx, 1, 1)])
}

/// Merges two lists of entries, which are taken to be in order. Only a sum is held to the threshold.
fn add<T: Number>(operands: &[Tensor]) -> Results {
    let (a, b) = (Sparse::of(operands)?, Sparse::of(&operands[3..])?);
    ensure!(a.dims == b.dims && a.rank() > 0, "the shapes {:?} and {:?} cannot be added", a.dims, b.dims);
    let (left, right) = (a.values.values::<T>()?, b.values.values::<T>()?);
    let threshold = ranked(&operands[6], 0, "thresh")?.to_f64s()?[0];
    let (mut indices, mut values, mut i, mut j) = (Vec::new(), Vec::new(), 0, 0);
    while i < a.len() || j < b.len() {
        let order = if i < a.len() && j < b.len() {
            a.index(i).cmp(b.index(j))
        } else {
            (i == a.len()).cmp(&(j == b.len()))
        };
        let (index, value) = match order {
            Ordering::Less => (a.index(i), left[i]),
            Ordering::Greater => (b.index(j), right[j]),
            Ordering::Equal => (a.index(i), left[i].plus(right[j])),
        };
        if order.is_ne() || threshold <= value.magnitude() {
            indices.extend_from_slice(index);
            values.push(value);
        }
        (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
    }
    parts(indices, Tensor::vector(values), &a.dims)
}

/// Adds each of `values` to the element of `start` at its position, or to none.
pub(super) fn accumulate(
    start: &Tensor,
    positions: &mut dyn Iterator<Item = Option<usize>>,
    values: &Tensor,
) -> Lowered<Tensor> {
    fn typed<T: Number>(
        start: &Tensor,
        positions: &mut dyn Iterator<Item = Option<usize>>,
        values: &Tensor,
    ) -> Lowered<Tensor> {
        let mut sums = start.values::<T>()?.into_owned();
        for (position, &value) in positions.zip(values.values::<T>()?.iter()) {
            if let Some(position) = position {
                sums[position] = sums[position].plus(value);
            }
        }
        Ok(Tensor::new(start.dims(), sums))
    }
    with_number!(start.dtype(), typed(start, positions, values))
}

fn add_to_dense(_: &Node, operands: &[Tensor]) -> Results {
    let (sparse, dense) = (Sparse::of(operands)?, &operands[3]);
    let fits = sparse.dims == dense.dims() && dense.rank() > 0;
    ensure!(fits, "the shapes {:?} and {} cannot be added", sparse.dims, dense.shape());
    Ok(vec![accumulate(dense, &mut sparse.positions()?.into_iter().map(Some), sparse.values)?])
}

fn product_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (row_axis, column_axis) =
        (usize::from(cx.attr::<bool>("adjoint_a")?), usize::from(!cx.attr::<bool>("adjoint_b")?));
    let sizes = cx.any_rank(2).and_then(|shape| cx.partial(shape)).unwrap_or_default();
    let rows =
        sizes.get(row_axis).cloned().flatten().filter(|rows| rows.known().is_none_or(|rows| rows >= 0));
    Ok(vec![Shape::new([rows, cx.shape(3).size(column_axis).cloned()])])
}

fn matmul(node: &Node, operands: &[Tensor]) -> Results {
    fn typed<T: Number>(a: &Sparse<'_>, b: &Tensor, [flips_a, flips_b]: [bool; 2]) -> Lowered<Tensor> {
        let (row_axis, column_axis) = (usize::from(flips_a), usize::from(!flips_b));
        let (rows, depth, columns) = (a.dims[row_axis], a.dims[1 - row_axis], b.dims()[column_axis]);
        ensure!(depth == b.dims()[1 - column_axis], "{:?} cannot be multiplied by {}", a.dims, b.shape());
        let (mut product, factors) = (filled(&[rows, columns], T::default())?, b.values::<T>()?);
        if product.is_empty() || b.is_empty() {
            return Ok(Tensor::new(&[rows, columns], product));
        }
        a.require_in_range()?;
        for (index, &value) in a.indices.chunks_exact(2).zip(a.values.values::<T>()?.iter()) {
            let (row, inner) = (index[row_axis] as usize, index[1 - row_axis] as usize);
            let (sums, value) = (
                product[row * columns..][..columns].iter_mut(),
                if flips_a { value.conjugate() } else { value },
            );
            let add = |(sum, factor): (&mut T, T)| *sum = sum.plus(value.times(factor));
            match flips_b {
                true => sums
                    .zip(factors[inner..].iter().step_by(depth).map(|factor| factor.conjugate()))
                    .for_each(add),
                false => sums.zip(factors[inner * columns..].iter().copied()).for_each(add),
            }
        }
        Ok(Tensor::new(&[rows, columns], product))
    }
    let (a, b) = (Sparse::of(operands)?, ranked(&operands[3], 2, "b")?);
    ensure!(a.rank() == 2, "`a` must be a matrix, not of the shape {:?}", a.dims);
    let flips = [setting(node, "adjoint_a")?, setting(node, "adjoint_b")?];
    if !matches!(b.dtype(), DType::F16 | DType::BF16) {
        return Ok(vec![with_number!(b.dtype(), typed(&a, b, flips))?]);
    }
    let cast = |tensor: &Tensor, dtype| Tensor::from_f64s(dtype, tensor.dims(), &tensor.to_f64s()?);
    let values = cast(a.values, DType::F32)?;
    let product = typed::<f32>(&Sparse { values: &values, ..a }, &cast(b, DType::F32)?, flips)?;
    Ok(vec![cast(&product, b.dtype())?])
}

fn with_dense(node: &Node, operands: &[Tensor]) -> Results {
    fn typed<T: Number>(op: &str, left: &Tensor, right: &Tensor) -> Results {
        let apply: fn(T, T) -> Option<T> = match op {
            "SparseDenseCwiseAdd" => |x, y| Some(x.plus(y)),
            "SparseDenseCwiseMul" => |x, y| Some(x.times(y)),
            _ => T::over,
        };
        let (left, right) = (left.values::<T>()?, right.values::<T>()?);
        let results: Option<Vec<_>> = left.iter().zip(right.iter()).map(|(&x, &y)| apply(x, y)).collect();
        Ok(vec![Tensor::vector(results.ok_or_else(|| LowerError::invalid("an entry is divided by zero"))?)])
    }
    let (sparse, dense) = (Sparse::of(operands)?, &operands[3]);
    ensure!(sparse.rank() > 0, "the sparse operand must not be a scalar");
    let offsets = sparse.offsets(&broadcast_strides(dense.dims(), &sparse.dims)?)?;
    let met = take(&dense.reshape(&[dense.len()])?, &offsets)?;
    with_number!(met.dtype(), typed(&node.op, sparse.values, &met))
}

fn reduced_rank(cx: &mut Lowering<'_>) -> Option<usize> {
    let rank = listed_rank(cx, 2)?;
    if cx.attr("keep_dims").ok()? {
        return Some(rank);
    }
    let list = cx.any_rank(3).ok()?;
    Some(kept_axes(&cx.integers(list, "the axes").ok()?, rank).ok()?.len())
}

fn kept_axes(reduced: &[i64], rank: usize) -> Lowered<Vec<usize>> {
    let reduced = reduced.iter().map(|&listed| axis(listed, rank)).collect::<Lowered<Vec<_>>>()?;
    Ok((0..rank).filter(|axis| !reduced.contains(axis)).collect())
}

/// The zeros that are not listed take no part, so a maximum may be negative.
fn reduce(node: &Node, operands: &[Tensor]) -> Results {
    fn typed<T: Number>(values: &Tensor, groups: &[&[usize]], is_sum: bool) -> Lowered<Tensor> {
        let (values, combine) = (values.values::<T>()?, if is_sum { T::plus } else { T::larger });
        let results =
            groups.iter().filter_map(|group| group.iter().map(|&entry| values[entry]).reduce(combine));
        Ok(Tensor::vector(results.collect::<Vec<_>>()))
    }
    let sparse = Sparse::of(operands)?;
    ensure!(operands[3].rank() <= 1, "`reduction_axes` must be a scalar or a vector");
    let kept = kept_axes(&integers(&operands[3])?, sparse.rank())?;
    let key = |entry: usize| {
        let index = sparse.index(entry);
        kept.iter().map(move |&axis| index[axis])
    };
    let mut order = sparse.order();
    order.sort_by(|&a, &b| key(a).cmp(key(b)));
    let groups: Vec<_> = order.chunk_by(|&a, &b| key(a).eq(key(b))).collect();
    let values = with_number!(sparse.values.dtype(), typed(sparse.values, &groups, node.op.contains("Sum")))?;

    // The axis of the operand that each axis of the result is, if it is not reduced.
    let axes: Vec<_> = match setting(node, "keep_dims")? {
        true => (0..sparse.rank()).map(|axis| kept.contains(&axis).then_some(axis)).collect(),
        false => kept.iter().copied().map(Some).collect(),
    };
    let dims: Vec<_> = axes.iter().map(|axis| axis.map_or(1, |axis| sparse.dims[axis])).collect();
    let firsts = groups.iter().map(|group| sparse.index(group[0]));
    let indices: Vec<_> =
        firsts.flat_map(|index| axes.iter().map(|axis| axis.map_or(0, |axis| index[axis]))).collect();
    if node.op.ends_with("Sparse") {
        return parts(indices, values, &dims);
    }
    let zeros = Canvas::tiled(&Tensor::zeros(values.dtype(), &[])?, &dims)?;
    let result = Sparse { indices: indices.into(), values: &values, dims };
    let moves = result.positions()?.into_iter().zip(0..);
    Ok(vec![zeros.place(&values, 1, moves)?.into_tensor(&result.dims)?])
}

/// The results are in the order of the sorted indices, whatever that of the operand.
fn softmax(_: &Node, operands: &[Tensor]) -> Results {
    let sparse = Sparse::of(operands)?;
    ensure!(sparse.rank() >= 2, "the operand must have at least rank 2");
    let (logits, mut results) = (sparse.values.to_f64s()?, Vec::new());
    let row = |entry: usize| &sparse.index(entry)[..sparse.rank() - 1];
    for group in sparse.order().chunk_by(|&a, &b| row(a) == row(b)) {
        let largest = group.iter().map(|&entry| logits[entry]).fold(f64::NEG_INFINITY, f64::max);
        let powers = group.iter().map(|&entry| (logits[entry] - largest).exp());
        let sum: f64 = powers.clone().sum();
        results.extend(powers.map(|power| power / sum));
    }
    Ok(vec![Tensor::from_f64s(sparse.values.dtype(), &[sparse.len()], &results)?])
}
