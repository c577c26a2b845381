//! Ops that every release has, for the runtimes and importers that do not.

use regraft_pass::prelude::*;

use super::layout::bias_add;
use super::site::MALFORMED;
use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["Square", "SquaredDifference"], square, "`Mul`"),
    missing(&["Rsqrt", "Reciprocal"], reciprocal, "`RealDiv`").unless("it is on integers, or a complex root"),
    missing(&["BiasAdd", "BiasAddV1"], bias_add, "`Add`"),
    missing(&["AddN", "AccumulateNV2"], add_n, "`Add`"),
    missing(&["Mean"], mean, "`Sum`, divided").unless("it is not on real floats"),
    missing(&["L2Loss"], l2_loss, "`Sum`"),
    missing(&["ZerosLike", "OnesLike"], filled_like, "`Fill`").unless("it is on handles"),
    missing(&["Pack"], pack, "`ConcatV2`"),
    missing(&["Unpack"], unpack, "`GatherV2`").unless("callers name a later result"),
    missing(&["ExpandDims"], expand_dims, "`Reshape`"),
    missing(&["Squeeze"], squeeze, "`Reshape`").unless("the shape does not show which axes go"),
    missing(
        &["Gather"],
        |site| give!(site, GatherV2({ site.operands::<2>()?[0] }, { site.operands::<2>()?[1] }, 0)),
        "`GatherV2`",
    ),
    missing(&["Pad", "PadV2"], pad, "`ConcatV2`").unless("the rank is not known"),
];

fn square(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x] = site.operands()?;
    let Ok([_, y]) = site.operands() else { return give!(site, Mul(x, x)) };
    x = op!(site, Sub(x, y));
    site.rounds();
    if site.dtype(x).is_complex() { give!(site, Mul(Conj(x), x)) } else { give!(site, Mul(x, x)) }
}

fn reciprocal(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    (!site.dtype(x).is_integer()).or_skip("it is on integers")?;
    // The two roots take different sides of the cut along the negative numbers.
    (site.op() != "Rsqrt" || !site.dtype(x).is_complex()).or_skip("it is complex")?;
    site.rounds();
    if site.op() == "Rsqrt" { give!(site, RealDiv(1.0, Sqrt(x))) } else { give!(site, RealDiv(1.0, x)) }
}

fn add_n(site: &mut Site<'_, '_>) -> Outcome {
    let sum = site.root_node().operands.iter().copied().reduce(|sum, term| op!(site, Add(sum, term)));
    site.rounds();
    site.give(sum.or_skip(MALFORMED)?)
}

fn mean(site: &mut Site<'_, '_>) -> Outcome {
    let (x, [_, axes]) = (site.float_operand()?, site.operands()?);
    let wide = if site.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    let sum = op!(site, Sum({ site.cast(x, wide) }, axes; keep_dims = site.flag("keep_dims")));
    let mean = op!(site, RealDiv(sum, Cast(FloorDiv(Size(x), Maximum(Size(sum), 1)); DstT = wide)));
    site.rounds();
    give!(site, { site.cast(mean, site.dtype(x)) })
}

fn l2_loss(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    site.rounds();
    give!(site, Sum(Mul(Square({ site.flat(x) }), 0.5), 0))
}

fn filled_like(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    (!site.dtype(x).is_handle()).or_skip("it is on handles")?;
    give!(site, Fill(Shape(x), { site.number(f64::from(site.op() == "OnesLike"), site.dtype(x)) }))
}

fn pack(site: &mut Site<'_, '_>) -> Outcome {
    let axis = site.small_attr("axis")?;
    let slices: Vec<_> = site.root_node().operands.iter().map(|&x| op!(site, ExpandDims(x, axis))).collect();
    give!(site, { site.concat(&slices, axis) })
}

fn unpack(site: &mut Site<'_, '_>) -> Outcome {
    let ([x], axis, count) = (site.operands()?, site.small_attr("axis")?, site.root_node().results.len());
    let fits = op!(site, Equal({ site.dim(x, axis) }, count));
    let x = site.require(fits, "the axis has another size", x)?;
    let slices: Vec<_> = (0..count).map(|at| op!(site, GatherV2(x, at, axis))).collect();
    site.give_all(&slices)
}

/// Without `Pack`, which becomes this op.
fn expand_dims(site: &mut Site<'_, '_>) -> Outcome {
    let [x, axis] = site.operands()?;
    let axis = site.size(axis);
    let count = op!(site, Reshape(Select(Less(axis, 0), Add(axis, Add(Rank(x), 1)), axis), [1]));
    let sizes = op!(site, [Slice(Shape(x), [0], count), [1], Slice(Shape(x), count, [{ -1 }])]);
    give!(site, Reshape(x, sizes))
}

fn squeeze(site: &mut Site<'_, '_>) -> Outcome {
    let ([x], named) = (site.operands()?, site.attr::<Vec<i64>>("squeeze_dims")?);
    let rank = site.rank(x)?;
    let goes = |axis: usize| match named[..] {
        [] => site.known_size(x, axis).map(|size| size == 1),
        _ => Some(named.contains(&(axis as i64)) || named.contains(&(axis as i64 - rank as i64))),
    };
    let goes: Vec<_> = (0..rank).map(goes).collect::<Option<_>>().or_skip("its sizes are not known")?;
    let sizes = site.dims(x, (0..rank).filter(|&axis| !goes[axis]));
    give!(site, { site.reshape(x, &sizes) })
}

fn pad(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, paddings] = site.operands()?;
    let filler =
        site.operands().map(|[_, _, filler]| filler).unwrap_or_else(|_| site.number(0.0, site.dtype(x)));
    let (amounts, rank) = (op!(site, [{ site.sizes(paddings) }]), site.rank(x)?);
    for axis in 0..rank {
        let mut parts = vec![x];
        for side in [1, 0] {
            let mut sizes = site.dims(x, 0..rank);
            sizes[axis] = op!(site, Gather(amounts, { 2 * axis + side }));
            if site.known_int(sizes[axis]) != Some(0) {
                parts.insert(side, op!(site, Fill({ &sizes[..] }, filler)));
            }
        }
        x = site.concat(&parts, axis as i32);
    }
    site.give(x)
}
