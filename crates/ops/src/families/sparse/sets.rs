//! Ops that take the entries along the last axis for a set, or for a sequence.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regraft_ir::Node;
use regraft_tensor::{Bytes, Complex32, Complex64, DType, Element, Shape, Tensor};

use super::{Sparse, length, listed_rank, part_shapes, parts, strides};
use crate::families::checked::{Results, filled, integers, setting};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "DenseToDenseSetOperation" | "DenseToSparseSetOperation" =>
        OpSpec::computed(combine).shapes(|cx| Ok(part_shapes(cx.shape(0).rank()).into()));
    "SparseToSparseSetOperation" => OpSpec::computed(combine).shapes(|cx| Ok(part_shapes(length(cx, 2)).into()));
    "SetSize" => OpSpec::computed(size).shapes(one_for_each_row);
    "EditDistance" => OpSpec::computed(edit_distance).shapes(one_for_each_row);
}

fn one_for_each_row(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(listed_rank(cx, 2).and_then(|rank| rank.checked_sub(1)).map(Shape::of_rank).into_iter().collect())
}

/// A tensor cut along its last axis.
struct Rows<'a> {
    values: &'a Tensor,
    /// The sizes of the other axes.
    dims: Vec<usize>,
    /// The values of each row that has any, by its position among `dims`.
    filled: BTreeMap<usize, Range<usize>>,
}

fn outer_dims(dims: &[usize]) -> Lowered<Vec<usize>> {
    ensure!(dims.len() >= 2, "an operand must have at least rank 2, not the shape {dims:?}");
    Ok(dims[..dims.len() - 1].to_vec())
}

impl<'a> Rows<'a> {
    fn dense(values: &'a Tensor) -> Lowered<Rows<'a>> {
        let (dims, width) = (outer_dims(values.dims())?, values.dims()[values.rank() - 1]);
        let filled = (0..values.len() / width.max(1)).map(|row| (row, row * width..(row + 1) * width));
        Ok(Rows { values, dims, filled: filled.collect() })
    }

    fn sparse(node: &Node, operands: &'a [Tensor]) -> Lowered<Rows<'a>> {
        let sparse = Sparse::of(operands)?;
        if setting(node, "validate_indices")? {
            sparse.require_ordered()?;
        }
        Rows::among(&sparse, outer_dims(&sparse.dims)?)
    }

    fn among(sparse: &Sparse<'a>, dims: Vec<usize>) -> Lowered<Rows<'a>> {
        let (rows, mut filled, mut end) = (sparse.offsets(&strides(&dims)?)?, BTreeMap::new(), 0);
        ensure!(rows.is_sorted(), "the rows are out of order; `SparseReorder` sorts indices");
        for run in rows.chunk_by(|a, b| a == b) {
            filled.insert(run[0], end..end + run.len());
            end += run.len();
        }
        Ok(Rows { values: sparse.values, dims, filled })
    }

    fn row(&self, position: usize) -> Range<usize> {
        self.filled.get(&position).cloned().unwrap_or_default()
    }

    fn filled_in_either(&self, other: &Rows<'_>) -> BTreeSet<usize> {
        self.filled.keys().chain(other.filled.keys()).copied().collect()
    }
}

/// A number or a string, which sorts as it does. The other half is empty.
type Member = (i64, Bytes);

fn members(values: &Tensor) -> Lowered<Vec<Member>> {
    Ok(match values.dtype() {
        DType::String => values.strings()?.iter().map(|text| (0, text.clone())).collect(),
        _ => integers(values)?.iter().map(|&number| (number, Bytes::new())).collect(),
    })
}

fn combine(node: &Node, operands: &[Tensor]) -> Results {
    let (a, b) = match operands {
        [a, b] => (Rows::dense(a)?, Rows::dense(b)?),
        [a, _, _, _] => (Rows::dense(a)?, Rows::sparse(node, &operands[1..])?),
        _ => (Rows::sparse(node, operands)?, Rows::sparse(node, &operands[3..])?),
    };
    ensure!(a.dims == b.dims, "the sets are laid out as {:?} and as {:?}", a.dims, b.dims);
    let keeps: fn(bool, bool) -> bool = match &*setting::<&str>(node, "set_operation")?.to_ascii_lowercase() {
        "a-b" => |_, in_b| !in_b,
        "b-a" => |in_a, _| !in_a,
        "intersection" => |in_a, in_b| in_a && in_b,
        "union" => |_, _| true,
        _ => return Err(LowerError::invalid("`set_operation` must be a-b, b-a, intersection or union")),
    };
    let (left, right, strides) = (members(a.values)?, members(b.values)?, strides(&a.dims)?);
    let (mut indices, mut kept, mut widest) = (Vec::new(), Vec::new(), 0);
    for row in a.filled_in_either(&b) {
        let (left, right) = (BTreeSet::from_iter(&left[a.row(row)]), BTreeSet::from_iter(&right[b.row(row)]));
        let result =
            left.union(&right).filter(|&member| keeps(left.contains(member), right.contains(member)));
        for (at, &member) in result.enumerate() {
            let outer = strides.iter().zip(&a.dims).map(|(stride, size)| row / stride % size);
            indices.extend(outer.chain([at]).map(|at| at as i64));
            kept.push(member.clone());
            widest = widest.max(at + 1);
        }
    }
    let (numbers, strings): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    let values = match a.values.dtype() {
        DType::String => Tensor::from_strings(&[strings.len()], strings),
        dtype => Tensor::from_i64s(dtype, &[numbers.len()], &numbers),
    };
    parts(indices, values?, &[&a.dims[..], &[widest]].concat())
}

fn size(node: &Node, operands: &[Tensor]) -> Results {
    let sets = Rows::sparse(node, operands)?;
    let (members, mut sizes) = (members(sets.values)?, filled(&sets.dims, 0)?);
    for (row, range) in sets.filled {
        sizes[row] = BTreeSet::from_iter(&members[range]).len() as i32;
    }
    Ok(vec![Tensor::new(&sets.dims, sizes)])
}

type Equality<'a> = Box<dyn Fn(usize, usize) -> bool + 'a>;

/// Whether an element of `a` equals one of `b`.
fn equality<'a>(a: &'a Tensor, b: &'a Tensor) -> Lowered<Equality<'a>> {
    fn of<'a, T: PartialEq + 'a>(a: Vec<T>, b: Vec<T>) -> Equality<'a> {
        Box::new(move |i, j| a[i] == b[j])
    }
    fn typed<'a, T: Element>(a: &Tensor, b: &Tensor) -> Lowered<Equality<'a>> {
        Ok(of::<T>(a.values()?.into(), b.values()?.into()))
    }
    match a.dtype() {
        DType::U64 => typed::<u64>(a, b),
        DType::C64 => typed::<Complex32>(a, b),
        DType::C128 => typed::<Complex64>(a, b),
        dtype if dtype.is_float() || dtype == DType::Bool => Ok(of(a.to_f64s()?, b.to_f64s()?)),
        _ => Ok(of(members(a)?, members(b)?)),
    }
}

fn levenshtein(a: Range<usize>, b: Range<usize>, equal: &Equality<'_>) -> usize {
    let mut costs: Vec<_> = (0..=b.len()).collect();
    for i in a {
        let mut diagonal = costs[0];
        costs[0] += 1;
        for (at, j) in b.clone().enumerate() {
            let best = (diagonal + usize::from(!equal(i, j))).min(costs[at].min(costs[at + 1]) + 1);
            diagonal = std::mem::replace(&mut costs[at + 1], best);
        }
    }
    costs[b.len()]
}

fn edit_distance(node: &Node, operands: &[Tensor]) -> Results {
    let (guess, truth) = (Sparse::of(operands)?, Sparse::of(&operands[3..])?);
    ensure!(guess.rank() == truth.rank(), "the hypothesis and the truth differ in rank");
    let dims: Vec<_> = outer_dims(&guess.dims)?.iter().zip(&truth.dims).map(|(&a, &b)| a.max(b)).collect();
    let (guess, truth) = (Rows::among(&guess, dims.clone())?, Rows::among(&truth, dims.clone())?);
    let (equal, normalizes) = (equality(guess.values, truth.values)?, setting::<bool>(node, "normalize")?);
    let mut distances = filled(&dims, 0f32)?;
    for row in guess.filled_in_either(&truth) {
        let edits = levenshtein(guess.row(row), truth.row(row), &equal) as f32;
        distances[row] = if normalizes { edits / truth.row(row).len() as f32 } else { edits };
    }
    Ok(vec![Tensor::new(&dims, distances)])
}
