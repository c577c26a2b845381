//! Bands of diagonals, as gathers from flattened matrices.

use regraft_pass::prelude::*;

use super::site::small;
use super::{Rule, Site, missing};

const VARIABLE: &str = "`k` is not constant";

pub(super) const RULES: &[Rule] = &[
    missing(&["MatrixDiagV2", "MatrixDiagV3"], make, "`MatrixDiag`, or a gather").unless(VARIABLE),
    missing(&["MatrixDiagPartV2", "MatrixDiagPartV3"], take, "`MatrixDiagPart`, or a gather")
        .unless(VARIABLE),
    missing(&["MatrixSetDiagV2", "MatrixSetDiagV3"], set, "`MatrixSetDiag`, or a gather").unless(VARIABLE),
];

/// The diagonals `low..=high` of a matrix, which are stored from the highest down, each as long as the longest.
struct Band {
    low: i32,
    high: i32,
    rows: Value,
    columns: Value,
}

fn bounds(site: &Site<'_, '_>, k: Value) -> Outcome<(i32, i32)> {
    match site.known_ints(k).as_deref().and_then(small).or_skip("its `k` is not constant")?[..] {
        [only] => Ok((only, only)),
        [low, high] if low <= high && high.checked_sub(low).is_some_and(|more| more < i32::MAX) => {
            Ok((low, high))
        }
        _ => skip("its `k` is no range"),
    }
}

impl Band {
    fn of(site: &mut Site<'_, '_>, matrices: Value, (low, high): (i32, i32)) -> Band {
        Band { low, high, rows: site.dim(matrices, -2), columns: site.dim(matrices, -1) }
    }

    fn longest(&self, site: &mut Site<'_, '_>) -> Value {
        op!(
            site,
            Minimum(Add({ self.rows }, { self.high.min(0) }), Sub({ self.columns }, { self.low.max(0) }))
        )
    }

    /// The sizes of one matrix's stored diagonals.
    fn stored(&self, site: &mut Site<'_, '_>) -> Value {
        let longest = self.longest(site);
        if self.low == self.high {
            op!(site, [longest])
        } else {
            op!(site, [{ self.high - self.low + 1 }, longest])
        }
    }

    /// The lengths of these diagonals, and the padding that is stored before each.
    fn extents(&self, site: &mut Site<'_, '_>, diagonals: Value) -> [Value; 2] {
        let lengths = op!(
            site,
            Minimum(Add({ self.rows }, Minimum(diagonals, 0)), Sub({ self.columns }, Maximum(diagonals, 0)))
        );
        let (spare, align) = (op!(site, Sub({ self.longest(site) }, lengths)), site.word("align"));
        let [above, below] = [align.starts_with("RIGHT"), align.ends_with("RIGHT")].map(i32::from);
        [lengths, op!(site, Select(Greater(diagonals, 0), Mul(spare, above), Mul(spare, below)))]
    }

    /// Matrices of `diagonals`, and elsewhere of `others`: whole matrices, or one element for all.
    fn spread(
        &self,
        site: &mut Site<'_, '_>,
        diagonals: Value,
        batch: Value,
        others: Value,
        is_whole: bool,
    ) -> Outcome {
        let (row, column) = (op!(site, ExpandDims({ site.iota(self.rows) }, 1)), site.iota(self.columns));
        let diagonal = op!(site, Sub(column, row));
        let ([_, padding], stored) = (self.extents(site, diagonal), self.stored(site));
        let (items, count) = (site.product(&[batch]), site.product(&[stored]));
        let inside = op!(
            site,
            Add(
                Mul(Sub({ self.high }, diagonal), { self.longest(site) }),
                Add(Minimum(row, column), padding)
            )
        );
        let outside =
            op!(site, Add(Mul(Add(Mul(row, { self.columns }), column), { i32::from(is_whole) }), count));
        let is_inside =
            op!(site, LogicalAnd(GreaterEqual(diagonal, { self.low }), LessEqual(diagonal, { self.high })));
        let others = match is_whole {
            true => op!(site, Reshape(others, [items, Mul({ self.rows }, { self.columns })])),
            false => op!(site, Fill([items, 1], others)),
        };
        let source = op!(site, ConcatV2({ site.reshape(diagonals, &[items, count]) }, others, 1));
        let picked = op!(site, GatherV2(source, Select(is_inside, inside, outside), 1));
        give!(site, { site.reshape(picked, &[batch, self.rows, self.columns]) })
    }
}

fn make(site: &mut Site<'_, '_>) -> Outcome {
    let [diagonals, k, rows, columns, padding] = site.operands()?;
    let ((low, high), rows, columns) = (bounds(site, k)?, site.size(rows), site.size(columns));
    let is_zero = site
        .constant_value(padding)
        .is_some_and(|it| Tensor::zeros(it.dtype(), &[]).is_ok_and(|zero| zero == *it));
    if (low, high) == (0, 0)
        && is_zero
        && [rows, columns].iter().all(|&size| site.known_int(size) == Some(-1))
    {
        return give!(site, MatrixDiag(diagonals));
    }
    let length = site.dim(diagonals, -1);
    let least = [op!(site, Sub(length, { high.min(0) })), op!(site, Add(length, { low.max(0) }))];
    let is_square = op!(site, LogicalAnd(Equal(rows, { -1 }), Equal(columns, { -1 })));
    let side = op!(site, Maximum({ least[0] }, { least[1] }));
    let [rows, columns] = [(rows, least[0]), (columns, least[1])]
        .map(|(given, least)| op!(site, Select(is_square, side, Select(Equal(given, { -1 }), least, given))));
    let batch = site.shape_part(diagonals, 0, Some(if low == high { -1 } else { -2 }));
    Band { low, high, rows, columns }.spread(site, diagonals, batch, padding, false)
}

fn set(site: &mut Site<'_, '_>) -> Outcome {
    let [matrices, diagonals, k] = site.operands()?;
    match bounds(site, k)? {
        (0, 0) => give!(site, MatrixSetDiag(matrices, diagonals)),
        bounds => {
            let batch = site.shape_part(matrices, 0, Some(-2));
            Band::of(site, matrices, bounds).spread(site, diagonals, batch, matrices, true)
        }
    }
}

fn take(site: &mut Site<'_, '_>) -> Outcome {
    let [matrices, k, filler] = site.operands()?;
    let band = match bounds(site, k)? {
        (0, 0) => return give!(site, MatrixDiagPart(matrices)),
        bounds => Band::of(site, matrices, bounds),
    };
    let diagonal = op!(site, ExpandDims(Sub({ band.high }, Range(0, { band.high - band.low + 1 }, 1)), 1));
    let [lengths, padding] = band.extents(site, diagonal);
    let step = op!(site, Sub(Range(0, { band.longest(site) }, 1), padding));
    let place = op!(
        site,
        Add(Mul(Sub(step, Minimum(diagonal, 0)), { band.columns }), Add(step, Maximum(diagonal, 0)))
    );
    let is_inside = op!(site, LogicalAnd(GreaterEqual(step, 0), Less(step, lengths)));
    let batch = site.shape_part(matrices, 0, Some(-2));
    let (items, count) = (site.product(&[batch]), op!(site, Mul({ band.rows }, { band.columns })));
    let source =
        op!(site, ConcatV2({ site.reshape(matrices, &[items, count]) }, Fill([items, 1], filler), 1));
    let picked = op!(site, GatherV2(source, Select(is_inside, place, Fill(Shape(place), count)), 1));
    let stored = band.stored(site);
    give!(site, { site.reshape(picked, &[batch, stored]) })
}
