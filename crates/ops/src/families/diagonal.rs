//! Ops that read and write the diagonals of matrices.

use regraft_prim::{BinaryOp, Comparison, Value};
use regraft_tensor::{DType, Size};

use super::shape::zero_of;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Diag" => OpSpec::one(diag);
    "DiagPart" => OpSpec::one(diag_part);
    "MatrixDiag" | "MatrixDiagV2" | "MatrixDiagV3" => OpSpec::one(matrix_diag);
    "MatrixDiagPart" | "MatrixDiagPartV2" | "MatrixDiagPartV3" => OpSpec::one(matrix_diag_part);
    "MatrixSetDiag" | "MatrixSetDiagV2" | "MatrixSetDiagV3" => OpSpec::one(matrix_set_diag).shapes(super::same_shape);
}

fn diag(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    ensure!(cx.rank(x) > 0, "the diagonal must have at least one axis");
    let (dims, count) = (cx.dims(x), cx.ty(x).count());
    let (rows, columns) = (cx.positions(&count, 0, 2)?, cx.positions(&count, 1, 2)?);
    let is_on = cx.compare(Comparison::Equal, rows, columns)?;
    let (flat, zero) = (cx.flattened(x)?, zero_of(cx, x)?);
    let matrix = cx.select(is_on, flat, zero)?;
    Ok(cx.reshape(matrix, &[&dims[..], &dims].concat())?)
}

fn diag_part(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let dims = cx.dims(x);
    let half = &dims[..dims.len() / 2];
    let (x, count) = (cx.shaped(x, &[half, half].concat(), "the input")?, half.iter().product::<Size>());
    let (stride, positions) = (cx.index(&count + 1)?, cx.iota(DType::I64, count)?);
    let (flat, positions) = (cx.flattened(x)?, cx.mul(positions, stride)?);
    let diagonal = cx.gather(flat, positions, 0, 0)?;
    Ok(cx.reshape(diagonal, half)?)
}

/// The diagonals from `low` to `high`, where 0 is the main one and 1 the next above it.
/// They are packed as rows of equal length, the highest first; a lone one is just a vector.
#[derive(Clone, Copy)]
struct Band {
    low: i64,
    high: i64,
}

impl Band {
    /// The first versions of the ops have no such operand, and mean the main diagonal.
    fn read(cx: &mut Lowering<'_>, index: usize) -> Lowered<Band> {
        if index >= cx.operand_count() {
            return Ok(Band { low: 0, high: 0 });
        }
        let k = cx.operand(index)?;
        let ends = cx.integers(k, "operand `k`")?;
        ensure!(cx.rank(k) <= 1 && (1..=2).contains(&ends.len()), "`k` must be one diagonal or two");
        let (low, high) = (ends[0], ends[ends.len() - 1]);
        ensure!(low <= high, "the diagonals {low} and {high} are out of order");
        Ok(Band { low, high })
    }

    fn count(self) -> Size {
        Size::new(self.high) - self.low + 1
    }

    fn longest(self, [rows, columns]: &[Size; 2]) -> Size {
        (rows + self.high.min(0)).lesser(columns - self.low.max(0))
    }

    fn packed_dims(self, batch: &[Size], matrix: &[Size; 2]) -> Vec<Size> {
        let count = (self.low != self.high).then(|| self.count());
        batch.iter().cloned().chain(count).chain([self.longest(matrix)]).collect()
    }

    /// The batch axes and the matrix axes of `x`, within which the band must lie.
    fn within(self, cx: &mut Lowering<'_>, x: Value) -> Lowered<(Vec<Size>, [Size; 2])> {
        let dims = cx.dims(x);
        ensure!(dims.len() >= 2, "the input must have at least two axes");
        let (batch, matrix) = dims.split_at(dims.len() - 2);
        for end in [self.low, self.high].into_iter().filter(|&end| end != 0) {
            let message = || format!("the diagonal {end} lies outside a matrix of shape {matrix:?}");
            cx.at_least(&matrix[usize::from(end > 0)], Size::new(end.saturating_abs()) + 1, message)?;
        }
        Ok((batch.to_vec(), [matrix[0].clone(), matrix[1].clone()]))
    }

    /// For each of these diagonals: its length, and where it starts in its packed row.
    fn layout(self, cx: &mut Lowering<'_>, diagonals: Value, matrix: &[Size; 2]) -> Lowered<[Value; 2]> {
        let (rows, columns, longest) =
            (cx.index(&matrix[0])?, cx.index(&matrix[1])?, cx.index(self.longest(matrix))?);
        let (below, above) =
            (cx.by_number(BinaryOp::Min, diagonals, 0.0)?, cx.by_number(BinaryOp::Max, diagonals, 0.0)?);
        let (down, across) = (cx.add(rows, below)?, cx.sub(columns, above)?);
        let lengths = cx.binary(BinaryOp::Min, down, across)?;
        let (slack, zero, align) =
            (cx.sub(longest, lengths)?, cx.index(0)?, cx.attr_or("align", "LEFT_LEFT")?);
        let [upper, lower] = [align.starts_with("RIGHT"), align.ends_with("RIGHT")]
            .map(|right| if right { slack } else { zero });
        let is_lower = cx.against(Comparison::Less, diagonals, 0.0)?;
        Ok([lengths, cx.select(is_lower, lower, upper)?])
    }

    /// Matrices that hold the packed diagonals, and `others` elsewhere.
    fn unpack(
        self,
        cx: &mut Lowering<'_>,
        packed: Value,
        others: Value,
        batch: &[Size],
        matrix: &[Size; 2],
    ) -> Lowered<Value> {
        let packed = cx.shaped(packed, &self.packed_dims(batch, matrix), "the diagonals")?;
        let (rows, columns) = (cx.positions(&matrix[0], 0, 2)?, cx.positions(&matrix[1], 1, 2)?);
        let (diagonals, along) = (cx.sub(columns, rows)?, cx.binary(BinaryOp::Min, rows, columns)?);
        let (high, count, longest) =
            (cx.index(self.high)?, cx.index(self.count())?, cx.index(self.longest(matrix))?);
        let (packed_rows, [_, starts]) = (cx.sub(high, diagonals)?, self.layout(cx, diagonals, matrix)?);
        let (is_in_band, within_row) = (cx.is_below(packed_rows, count)?, cx.add(starts, along)?);
        let row_starts = cx.mul(packed_rows, longest)?;
        let positions = cx.add(row_starts, within_row)?;
        pick(cx, packed, batch.len(), positions, is_in_band, others)
    }
}

/// The elements at flat `positions` of each item of a batch where `holds`, and `others` elsewhere.
fn pick(
    cx: &mut Lowering<'_>,
    x: Value,
    batch_rank: usize,
    positions: Value,
    holds: Value,
    others: Value,
) -> Lowered<Value> {
    let dims = cx.dims(x);
    let flat = cx.reshape(x, &[&dims[..batch_rank], &[dims[batch_rank..].iter().product()]].concat())?;
    let first = cx.index(0)?;
    let positions = cx.select(holds, positions, first)?;
    let flat = if cx.dims(flat)[batch_rank].is_at_least(1) { flat } else { cx.with_spare(flat, batch_rank)? };
    let picked = cx.gather(flat, positions, batch_rank, 0)?;
    Ok(cx.select(holds, picked, others)?)
}

/// The scalar operand that fills what no diagonal does, or zero for the first version of an op.
fn padding(cx: &mut Lowering<'_>, index: usize, x: Value) -> Lowered<Value> {
    if index < cx.operand_count() { cx.ranked(index, 0) } else { zero_of(cx, x) }
}

fn matrix_diag(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (packed, band) = (cx.operand(0)?, Band::read(cx, 1)?);
    let (dims, packed_rank) = (cx.dims(packed), if band.low == band.high { 1 } else { 2 });
    ensure!(dims.len() >= packed_rank, "the diagonals must have at least {packed_rank} axes");
    let longest = &dims[dims.len() - 1];
    let least = [longest - band.high.min(0), longest + band.low.max(0)];
    let given = if cx.operand_count() > 1 { [cx.integer(2)?, cx.integer(3)?] } else { [-1, -1] };
    let mut matrix =
        [0, 1].map(|axis| if given[axis] == -1 { least[axis].clone() } else { given[axis].into() });
    if given == [-1, -1] {
        matrix.fill(least[0].greater(&least[1]));
    }
    let fill = padding(cx, 4, packed)?;
    band.unpack(cx, packed, fill, &dims[..dims.len() - packed_rank], &matrix)
}

fn matrix_set_diag(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let ([x, packed], band) = (cx.operands()?, Band::read(cx, 2)?);
    let (batch, matrix) = band.within(cx, x)?;
    band.unpack(cx, packed, x, &batch, &matrix)
}

fn matrix_diag_part(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, band) = (cx.operand(0)?, Band::read(cx, 1)?);
    let ((batch, matrix), fill) = (band.within(cx, x)?, padding(cx, 2, x)?);
    let (packed_rows, places) =
        (cx.positions(&band.count(), 0, 2)?, cx.positions(&band.longest(&matrix), 1, 2)?);
    let (high, width) = (cx.index(band.high)?, cx.index(&matrix[1])?);
    let diagonals = cx.sub(high, packed_rows)?;
    let [lengths, starts] = band.layout(cx, diagonals, &matrix)?;
    let (along, below) = (cx.sub(places, starts)?, cx.by_number(BinaryOp::Min, diagonals, 0.0)?);
    let (exists, rows) = (cx.is_below(along, lengths)?, cx.sub(along, below)?);
    let (row_starts, columns) = (cx.mul(rows, width)?, cx.add(rows, diagonals)?);
    let positions = cx.add(row_starts, columns)?;
    let packed = pick(cx, x, batch.len(), positions, exists, fill)?;
    Ok(cx.reshape(packed, &band.packed_dims(&batch, &matrix))?)
}
