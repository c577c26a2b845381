//! Ops that move a sparse tensor's entries, whatever their type.

use regraft_ir::Node;
use regraft_tensor::{DType, Shape, Tensor};

use super::{Canvas, Sparse, length, part_shapes, parts, strides, take, with_rank};
use crate::families::checked::{
    Results, axis, count, filled, index_vector, integers, natural, naturals, one_integer, ranked, room,
    setting,
};
use crate::families::shape::listed_shape;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "SparseToDense" => OpSpec::computed(to_dense).shapes(|cx| listed_shape(cx, 1));
    "SparseReshape" => OpSpec::computed(reshape).shapes(|cx| {
        let indices = Shape::new([0, 2].map(|operand| cx.shape(operand).size(0).cloned()));
        Ok(vec![indices, with_rank(cx, 2, 1)])
    });
    "SparseReorder" => OpSpec::computed(reorder).shapes(|cx| Ok(vec![with_rank(cx, 0, 2), with_rank(cx, 1, 1)]));
    "SparseFillEmptyRows" | "RaggedFillEmptyRows" => OpSpec::computed(fill_empty_rows).shapes(filled_shapes);
    "SparseConcat" => OpSpec::computed(concat)
        .shapes(|cx| Ok(part_shapes(length(cx, cx.operand_count().saturating_sub(1))).into()));
    "SparseSlice" => OpSpec::computed(slice).shapes(|cx| Ok(part_shapes(length(cx, 2)).into()));
    "SparseSplit" => OpSpec::computed(split).shapes(split_shapes);
}

/// More pieces than this are not given shapes.
const MAX_PIECES: usize = 1 << 16;

fn to_dense(node: &Node, operands: &[Tensor]) -> Results {
    let (indices, default) = (&operands[0], ranked(&operands[3], 0, "default_value")?);
    ensure!(indices.rank() <= 2, "`sparse_indices` must have at most rank 2");
    let [entries, rank] = [0, 1].map(|axis| indices.dims().get(axis).copied().unwrap_or(1));
    let indices = indices.reshape(&[entries, rank])?;
    let values = if operands[2].rank() == 0 { operands[2].splat(&[entries])? } else { operands[2].clone() };
    let sparse = Sparse::new(&indices, &values, &operands[1])?;
    if setting(node, "validate_indices")? {
        sparse.require_ordered()?;
    }
    let moves = sparse.positions()?.into_iter().zip(0..);
    Ok(vec![Canvas::tiled(default, &sparse.dims)?.place(&values, 1, moves)?.into_tensor(&sparse.dims)?])
}

fn reshape(_: &Node, operands: &[Tensor]) -> Results {
    let unused = Tensor::zeros(DType::Bool, &ranked(&operands[0], 2, "input_indices")?.dims()[..1])?;
    let sparse = Sparse::new(&operands[0], &unused, &operands[1])?;
    let (wanted, total) = (integers(ranked(&operands[2], 1, "new_shape")?)?, count(&sparse.dims)?);
    let open = wanted.iter().position(|&size| size == -1);
    let stated = wanted.iter().enumerate().map(|(axis, &size)| if Some(axis) == open { 1 } else { size });
    let mut dims = naturals(&stated.collect::<Vec<_>>(), "new_shape")?;
    if let Some(axis) = open {
        let rest = total.checked_div(count(&dims)?);
        dims[axis] =
            rest.ok_or_else(|| LowerError::invalid("a size cannot be inferred beside a size of 0"))?;
    }
    ensure!(count(&dims)? == total, "the shape {:?} cannot become {wanted:?}", sparse.dims);
    let shape = index_vector(DType::I64, dims.iter().copied())?;
    if dims == sparse.dims {
        return Ok(vec![operands[0].clone(), shape]);
    }
    ensure!(total > 0 || sparse.len() == 0, "an empty tensor has entries");
    let (from, to) = (strides(&sparse.dims)?, strides(&dims)?);
    let mut indices = room(&[sparse.len(), dims.len()])?;
    // TensorFlow lets an index out of range through.
    for index in (0..sparse.len()).map(|entry| sparse.index(entry)) {
        let terms = index.iter().zip(&from).map(|(at, &stride)| at.wrapping_mul(stride as i64));
        let mut rest = terms.fold(0, i64::wrapping_add);
        for &stride in &to {
            indices.push(rest / stride as i64);
            rest %= stride as i64;
        }
    }
    Ok(vec![Tensor::new(&[sparse.len(), dims.len()], indices), shape])
}

fn sorted(sparse: &Sparse<'_>) -> Results {
    let order = sparse.order();
    parts(sparse.indices_of(&order), take(sparse.values, &order)?, &sparse.dims)
}

fn reorder(_: &Node, operands: &[Tensor]) -> Results {
    Ok(sorted(&Sparse::of(operands)?)?.into_iter().take(2).collect())
}

fn filled_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let rows =
        cx.any_rank(2).and_then(|shape| cx.partial(shape)).ok().and_then(|sizes| sizes.first()?.clone());
    let indices = match cx.op() {
        "RaggedFillEmptyRows" => Shape::of_rank(1),
        _ => Shape::new([None, cx.shape(0).size(1).cloned()]),
    };
    let rows = rows.filter(|rows| rows.known().is_none_or(|rows| rows >= 0));
    Ok(vec![indices, Shape::of_rank(1), Shape::new([rows]), with_rank(cx, 1, 1)])
}

/// A ragged tensor's row ids are the indices of a sparse vector.
fn fill_empty_rows(node: &Node, operands: &[Tensor]) -> Results {
    let (is_ragged, values) = (node.op == "RaggedFillEmptyRows", ranked(&operands[1], 1, "values")?);
    let indices = ranked(&operands[0], if is_ragged { 1 } else { 2 }, "indices")?;
    let shape = integers(ranked(&operands[2], usize::from(!is_ragged), "dense_shape")?)?;
    let (entries, rank) = (indices.dims()[0], indices.dims().get(1).copied().unwrap_or(1));
    ensure!(entries == values.len(), "there are {entries} indices for {} values", values.len());
    ensure!(rank > 0 && !shape.is_empty(), "a scalar has no rows");
    let (rows, indices) = (natural(shape[0], "dense_shape")?, integers(indices)?);

    let mut next = filled(&[rows], 0usize)?;
    for &row in indices.iter().step_by(rank) {
        ensure!((0..rows as i64).contains(&row), "the row {row} is not among the {rows} that there are");
        next[row as usize] += 1;
    }
    let is_empty: Vec<_> = next.iter().map(|&entries| entries == 0).collect();
    let total = entries + is_empty.iter().filter(|&&is_empty| is_empty).count();
    let (mut written, mut start) = (filled(&[total, rank], 0)?, 0);
    for (row, next) in next.iter_mut().enumerate() {
        written[start * rank] = row as i64;
        start += std::mem::replace(next, start).max(1);
    }
    let mut places = Vec::with_capacity(entries);
    for index in indices.chunks_exact(rank) {
        let place = &mut next[index[0] as usize];
        written[*place * rank..][..rank].copy_from_slice(index);
        places.push(*place);
        *place += 1;
    }
    let defaults = Canvas::tiled(ranked(&operands[3], 0, "default_value")?, &[total])?;
    Ok(vec![
        Tensor::new(&[total, rank][..operands[0].rank()], written),
        defaults.place(values, 1, places.iter().copied().zip(0..))?.into_tensor(&[total])?,
        Tensor::vector(is_empty),
        index_vector(DType::I64, places)?,
    ])
}

fn concat(node: &Node, operands: &[Tensor]) -> Results {
    let pieces = operands.len() / 3;
    ensure!(pieces > 0, "there is nothing to join");
    let piece = |at: usize| Sparse::new(&operands[at], &operands[pieces + at], &operands[2 * pieces + at]);
    let (mut dims, mut indices, mut entries) = (piece(0)?.dims, Vec::new(), 0);
    let axis = axis(setting(node, "concat_dim")?, dims.len())?;
    dims[axis] = 0;
    for piece in (0..pieces).map(piece) {
        let piece = piece?;
        let agrees =
            piece.rank() == dims.len() && (0..dims.len()).all(|at| at == axis || piece.dims[at] == dims[at]);
        ensure!(
            agrees,
            "the shapes may differ only along the axis {axis}, and {:?} does not fit",
            piece.dims
        );
        let shift = |(at, &index): (usize, &i64)| match at % dims.len() == axis {
            true => index.wrapping_add(dims[axis] as i64),
            false => index,
        };
        indices.extend(piece.indices.iter().enumerate().map(shift));
        entries += piece.len();
        dims[axis] = count(&[dims[axis] + piece.dims[axis]])?;
    }
    let values =
        Canvas::joining(operands[pieces].dtype(), &operands[pieces..2 * pieces])?.into_tensor(&[entries])?;
    sorted(&Sparse { indices: indices.into(), values: &values, dims })
}

/// The entries of a box, with indices that count from its corner.
fn window(sparse: &Sparse<'_>, start: &[usize], sizes: &[usize], dims: &[usize]) -> Results {
    let bounds = || start.iter().zip(sizes).map(|(&start, &size)| start..start + size);
    let is_inside = |&entry: &usize| {
        sparse
            .index(entry)
            .iter()
            .zip(bounds())
            .all(|(&at, bounds)| at >= 0 && bounds.contains(&(at as usize)))
    };
    let entries: Vec<_> = (0..sparse.len()).filter(is_inside).collect();
    let indices = sparse.indices_of(&entries).into_iter().zip(start.iter().cycle());
    parts(indices.map(|(at, &start)| at - start as i64).collect(), take(sparse.values, &entries)?, dims)
}

fn slice(_: &Node, operands: &[Tensor]) -> Results {
    let sparse = Sparse::of(operands)?;
    let list = |at: usize, name| {
        ensure!(operands[at].dims() == [sparse.rank()], "`{name}` must have a number for each axis");
        naturals(&integers(&operands[at])?, name)
    };
    let (start, sizes) = (list(3, "start")?, list(4, "size")?);
    let dims = (0..sparse.rank()).map(|axis| sparse.dims[axis].saturating_sub(start[axis]).min(sizes[axis]));
    window(&sparse, &start, &sizes, &dims.collect::<Vec<_>>())
}

fn split_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let pieces = natural(cx.attr("num_split")?, "num_split")?;
    ensure!(pieces <= MAX_PIECES, "there are too many pieces");
    Ok(part_shapes(length(cx, 3)).into_iter().flat_map(|shape| vec![shape; pieces]).collect())
}

fn split(node: &Node, operands: &[Tensor]) -> Results {
    let (sparse, pieces) = (Sparse::of(&operands[1..])?, natural(setting(node, "num_split")?, "num_split")?);
    let axis = axis(one_integer(&operands[0], "split_dim")?, sparse.rank())?;
    let size = sparse.dims[axis];
    ensure!((1..=size).contains(&pieces), "a size of {size} cannot be split into {pieces}");
    sparse.require_in_range()?;
    let (mut start, mut dims, mut all) = (vec![0; sparse.rank()], sparse.dims.clone(), room(&[pieces])?);
    for piece in 0..pieces {
        dims[axis] = size / pieces + usize::from(piece < size % pieces);
        all.push(window(&sparse, &start, &dims, &dims)?);
        start[axis] += dims[axis];
    }
    Ok((0..3).flat_map(|part| all.iter().map(move |piece| piece[part].clone())).collect())
}
