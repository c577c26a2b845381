//! Reductions by segment, and counts.

use regraft_pass::prelude::*;

use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["UnsortedSegmentMin"], least, "`UnsortedSegmentMax` in reversed order"),
    missing(&["UnsortedSegmentProd"], product, "a sort and `SegmentProd`"),
    missing(
        &[
            "SparseSegmentSumWithNumSegments",
            "SparseSegmentMeanWithNumSegments",
            "SparseSegmentSqrtNWithNumSegments",
        ],
        sparse,
        "`Gather`, `UnsortedSegmentSum`",
    ),
    missing(&["DenseBincount"], dense_bincount, "`UnsortedSegmentSum`"),
    missing(&["HistogramFixedWidth"], histogram, "`UnsortedSegmentSum`"),
];

/// The slices of an unsorted reduction whose ids are not negative, those ids, and the number of segments.
fn counted_slices(site: &mut Site<'_, '_>) -> Outcome<[Value; 3]> {
    let [data, ids, count] = site.operands()?;
    let (rank, ids) = (op!(site, Rank(ids)), site.flat(ids));
    let ([_, trailing], length) = (site.split_shape(data, rank), site.dim(ids, 0));
    let counts = op!(site, GreaterEqual(ids, 0.0));
    let kept = site.positions(counts);
    let slices = op!(site, Gather({ site.reshape(data, &[length, trailing]) }, kept));
    Ok([slices, op!(site, Gather(ids, kept)), site.size(count)])
}

fn least(site: &mut Site<'_, '_>) -> Outcome {
    let [slices, ids, count] = counted_slices(site)?;
    let most = op!(site, UnsortedSegmentMax({ site.flipped(slices) }, ids, count));
    give!(site, { site.flipped(most) })
}

/// A slice of ones for each segment keeps any from being empty.
fn product(site: &mut Site<'_, '_>) -> Outcome {
    let [slices, ids, count] = counted_slices(site)?;
    let ids = site.sizes(ids);
    let is_inside = op!(site, Less(ids, count));
    let ids =
        op!(site, [{ site.iota(count) }, { site.require(is_inside, "a segment is out of range", ids)? }]);
    let sizes = [count, site.shape_part(slices, 1, None)];
    let factors = op!(site, ConcatV2({ site.filled(&sizes, 1.0, site.dtype(slices)) }, slices, 0));
    let order = op!(site, TopKV2(Neg(ids), Size(ids))).node.result(1);
    site.rounds();
    give!(site, SegmentProd(Gather(factors, order), Gather(ids, order)))
}

fn sparse(site: &mut Site<'_, '_>) -> Outcome {
    let [data, indices, ids, count] = site.operands()?;
    let (count, dtype) = (site.size(count), site.dtype(data));
    let steps = op!(site, LessEqual(Slice([0.0, ids], [0], Shape(ids)), ids));
    let ids = site.require(steps, "the segments are not in order", ids)?;
    // Narrow floats are summed in `f32`.
    let wide = if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype };
    let picked = op!(site, Gather(data, indices));
    let mut result = op!(site, UnsortedSegmentSum({ site.cast(picked, wide) }, ids, count));
    if !site.op().contains("Sum") {
        let sizes =
            op!(site, Cast(Maximum(UnsortedSegmentSum(Fill(Shape(ids), 1), ids, count), 1); DstT = wide));
        let divisors = if site.op().contains("Mean") { sizes } else { op!(site, Sqrt(sizes)) };
        result = op!(site, RealDiv(result, Reshape(divisors, [count, Fill([Sub(Rank(data), 1)], 1)])));
    }
    site.rounds();
    give!(site, { site.cast(result, dtype) })
}

/// Each row has a spare bin for the values that are too large.
fn dense_bincount(site: &mut Site<'_, '_>) -> Outcome {
    let [input, size, weights] = site.operands()?;
    let is_natural = op!(site, GreaterEqual(input, 0.0));
    let bins = op!(site, Minimum({ site.require(is_natural, "a value is negative", input)? }, size));
    let (bins, size, dtype) = (site.cast(bins, DType::I32), site.size(size), site.dtype(weights));
    // A scalar counts as a vector.
    let (bins, leading) = (op!(site, ExpandDims(bins, 0)), site.shape_part(input, 0, Some(-1)));
    let ((bins, _), width) = (site.rows(bins), op!(site, Add(size, 1)));
    let (rows, count) = (site.dim(bins, 0), op!(site, Size(input)));
    let places = op!(site, Reshape(Add(bins, ExpandDims(Mul({ site.iota(rows) }, width), 1)), [count]));
    let (ones, is_binary) = (site.filled(&[count], 1.0, dtype), site.flag("binary_output"));
    // No weights stand for ones.
    let terms = if is_binary { ones } else { op!(site, Slice([{ site.flat(weights) }, ones], [0], [count])) };
    let sums = op!(site, Reshape(UnsortedSegmentSum(terms, places, Mul(rows, width)), [rows, width]));
    let sums = op!(site, Slice(sums, [0, 0], [rows, size]));
    let sums = if is_binary { op!(site, Minimum(sums, 1.0)) } else { sums };
    site.rounds();
    give!(site, { site.reshape(sums, &[leading, size]) })
}

fn histogram(site: &mut Site<'_, '_>) -> Outcome {
    let [values, range, count] = site.operands()?;
    let ([low, high], count) = ([0, 1].map(|at: i32| op!(site, Gather(range, at))), site.size(count));
    let (values, is_range) = (site.flat(values), op!(site, LogicalAnd(Less(low, high), Greater(count, 0))));
    let is_sound = op!(site, [is_range, Equal(values, values)]);
    let values = site.require(is_sound, "a value is NaN, or there are no bins", values)?;
    let [values, low, high, bins] = [values, low, high, count].map(|value| site.cast(value, DType::F64));
    let offsets = op!(site, Sub(Maximum(values, low), low));
    let places =
        op!(site, Minimum(RealDiv(offsets, Sub(RealDiv(high, bins), RealDiv(low, bins))), Sub(bins, 1.0)));
    let ones = op!(site, Fill(Shape(places), { site.number(1.0, site.result_dtype(0)) }));
    give!(site, UnsortedSegmentSum(ones, { site.cast(places, DType::I32) }, count))
}
