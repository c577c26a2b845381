//! Ops on sparse tensors, each of which is three operands: indices, values and a shape.

mod arithmetic;
mod canvas;
mod count;
mod cross;
mod layout;
mod number;
mod sets;

use std::borrow::Cow;

use regraft_tensor::{DType, Shape, Tensor};

pub(super) use self::canvas::{Canvas, offsets, spread, strides, take};
use super::checked::{Results, count, index_vector, integers, naturals, ranked};
use crate::lowering::ensure;
use crate::{Lowered, Lowering};

/// A sparse tensor whose parts agree in their sizes. Its indices may be out of order or out of range.
struct Sparse<'a> {
    indices: Cow<'a, [i64]>,
    values: &'a Tensor,
    dims: Vec<usize>,
}

impl<'a> Sparse<'a> {
    fn new(indices: &'a Tensor, values: &'a Tensor, shape: &Tensor) -> Lowered<Sparse<'a>> {
        let dims = naturals(&integers(ranked(shape, 1, "shape")?)?, "shape")?;
        let expected = [ranked(values, 1, "values")?.len(), dims.len()];
        ensure!(
            indices.dims() == expected,
            "the indices must have the shape {expected:?}, not {}",
            indices.shape()
        );
        Ok(Sparse { indices: integers(indices)?, values, dims })
    }

    /// From the first three operands.
    fn of(operands: &'a [Tensor]) -> Lowered<Sparse<'a>> {
        Sparse::new(&operands[0], &operands[1], &operands[2])
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn rank(&self) -> usize {
        self.dims.len()
    }

    fn index(&self, entry: usize) -> &[i64] {
        &self.indices[entry * self.rank()..][..self.rank()]
    }

    fn require_in_range(&self) -> Lowered<()> {
        for index in (0..self.len()).map(|entry| self.index(entry)) {
            let is_inside = index.iter().zip(&self.dims).all(|(&at, &size)| (0..size as i64).contains(&at));
            ensure!(is_inside, "the index {index:?} is outside the shape {:?}", self.dims);
        }
        Ok(())
    }

    fn require_ordered(&self) -> Lowered<()> {
        for (before, index) in (1..self.len()).map(|entry| (self.index(entry - 1), self.index(entry))) {
            ensure!(before != index, "the index {index:?} is repeated");
            ensure!(before < index, "the index {index:?} is out of order; `SparseReorder` sorts indices");
        }
        Ok(())
    }

    /// For each entry, the sum of its indices times `strides`.
    fn offsets(&self, strides: &[usize]) -> Lowered<Vec<usize>> {
        self.require_in_range()?;
        let offset =
            |entry| self.index(entry).iter().zip(strides).map(|(&at, stride)| at as usize * stride).sum();
        Ok((0..self.len()).map(offset).collect())
    }

    /// Where each entry lies in the dense tensor.
    fn positions(&self) -> Lowered<Vec<usize>> {
        self.offsets(&strides(&self.dims)?)
    }

    /// The entries in the order of their indices.
    fn order(&self) -> Vec<usize> {
        let mut entries: Vec<_> = (0..self.len()).collect();
        entries.sort_by_key(|&entry| self.index(entry));
        entries
    }

    fn indices_of(&self, entries: &[usize]) -> Vec<i64> {
        entries.iter().flat_map(|&entry| self.index(entry)).copied().collect()
    }
}

/// The three results that stand for a sparse tensor.
pub(super) fn parts(indices: Vec<i64>, values: Tensor, dims: &[usize]) -> Results {
    let shape = [values.len(), dims.len()];
    ensure!(count(&shape)? == indices.len(), "the indices and the values differ in number");
    Ok(vec![Tensor::new(&shape, indices), values, index_vector(DType::I64, dims.iter().copied())?])
}

/// The shapes of a sparse tensor's parts.
pub(super) fn part_shapes(rank: Option<usize>) -> [Shape; 3] {
    let rank = rank.map(Into::into);
    [Shape::new([None, rank.clone()]), Shape::of_rank(1), Shape::new([rank])]
}

/// The shape rule of an op that gives a sparse matrix.
pub(super) fn matrix_shapes(_: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(part_shapes(Some(2)).into())
}

/// The length of an operand that must be a vector.
fn length(cx: &Lowering<'_>, index: usize) -> Option<usize> {
    cx.shape(index).size(0)?.to_usize()
}

/// An operand's shape, which has this rank in any node that runs.
fn with_rank(cx: &Lowering<'_>, index: usize, rank: usize) -> Shape {
    Some(cx.shape(index)).filter(|shape| shape.rank() == Some(rank)).unwrap_or_else(|| Shape::of_rank(rank))
}

/// The rank that a shape operand of this length gives. A few bytes can declare any length.
fn listed_rank(cx: &Lowering<'_>, index: usize) -> Option<usize> {
    length(cx, index).filter(|&rank| rank <= u8::MAX.into())
}
