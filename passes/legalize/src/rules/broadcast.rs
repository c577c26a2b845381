//! Ops that broadcast, for targets whose versions of them do not.

use regraft_pass::prelude::*;

use super::table::{MANY_AXES, MANY_RUNS};
use super::{Rule, Site, attr, limit, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["BroadcastTo"], broadcast_to, "`Tile`, or `Fill` for a scalar"),
    limit(&["BroadcastTo"], MANY_AXES, broadcast_to, "`Tile`"),
    limit(&["SelectV2"], MANY_RUNS, select_v2, "`Select` of broadcast operands"),
    limit(
        &[
            "Add",
            "AddV2",
            "Atan2",
            "Div",
            "DivNoNan",
            "Equal",
            "FloorDiv",
            "FloorMod",
            "Greater",
            "GreaterEqual",
            "Less",
            "LessEqual",
            "Maximum",
            "Minimum",
            "Mul",
            "MulNoNan",
            "NotEqual",
            "Pow",
            "RealDiv",
            "SquaredDifference",
            "Sub",
        ],
        MANY_RUNS,
        broadcast_first,
        "the same of broadcast operands",
    ),
    missing(&["BroadcastArgs"], broadcast_args, "a selection among the aligned sizes"),
    missing(&["SelectV2"], select_v2, "`Select` of broadcast operands"),
    missing(&["BatchMatMulV3"], batch_mat_mul_v3, "`V2` of cast operands"),
    missing(&["BatchMatMulV2"], batch_mat_mul_v2, "`BatchMatMul` of broadcast operands"),
    attr(
        &["Equal", "NotEqual"],
        &["incompatible_shape_error"],
        lenient_comparison,
        "a comparison of the shapes, then of the elements",
    ),
];

/// `shape` with ones in front, up to `rank` sizes.
pub(super) fn aligned(site: &mut Site<'_, '_>, shape: Value, rank: Value) -> Value {
    op!(site, [Fill([Sub(rank, Size(shape))], { site.number(1.0, site.dtype(shape)) }), shape])
}

fn both_aligned(site: &mut Site<'_, '_>, shapes: [Value; 2]) -> [Value; 2] {
    let rank = op!(site, Maximum(Size({ shapes[0] }), Size({ shapes[1] })));
    shapes.map(|shape| aligned(site, shape, rank))
}

fn fit(site: &mut Site<'_, '_>, [a, b]: [Value; 2]) -> Value {
    op!(site, LogicalOr(Equal(a, b), LogicalOr(Equal(a, 1.0), Equal(b, 1.0))))
}

/// Tiling copies bits, so it serves every type and keeps signed zeros, as adding zeros would not.
fn broadcast_to(site: &mut Site<'_, '_>) -> Outcome {
    let [input, mut shape] = site.operands()?;
    // Otherwise it keeps its type: whether it has to be narrowed, and can be, is for `legalize-types` to say.
    if site.known_ints(shape).is_some_and(|sizes| super::site::small(&sizes).is_some()) {
        shape = site.sizes(shape);
    }
    if site.rank(input).is_ok_and(|rank| rank == 0) {
        return give!(site, Fill(shape, input));
    }
    let (own, rank) = (site.shape(input), op!(site, Size(shape)));
    let from = aligned(site, own, rank);
    let counts = op!(site, Select(Equal(from, 1), shape, OnesLike(shape)));
    let tiled = op!(site, Tile({ site.reshape(input, &[from]) }, counts));
    // Fails, as the original would, if the sizes do not broadcast.
    give!(site, { site.reshape(tiled, &[shape]) })
}

fn broadcast_args(site: &mut Site<'_, '_>) -> Outcome {
    let [a, b] = both_aligned(site, site.operands()?);
    let (fits, common) = (fit(site, [a, b]), op!(site, Select(Equal(a, 1.0), b, a)));
    give!(site, { site.require(fits, "the shapes do not broadcast", common)? })
}

/// The old `Select` takes a vector condition for rows, so everything is brought to one shape first.
fn select_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [condition, t, e] = site.operands()?;
    let mut operands = [t, e, condition];
    let count = if site.rank(condition).is_ok_and(|rank| rank == 0) { 2 } else { 3 };
    let (spread, result) = (&mut operands[..count], site.root().result(0));
    let mut shaped = spread.to_vec();
    shaped.retain(|&value| !site.rank(value).is_ok_and(|rank| rank == 0));
    let full = shaped.iter().copied().find(|&value| {
        site.same_shape(value, result) || shaped.iter().all(|&other| site.same_shape(value, other))
    });
    let shapes: Vec<_> =
        full.map_or(shaped, |full| vec![full]).into_iter().map(|value| site.shape(value)).collect();
    if let Some(shape) = shapes.into_iter().reduce(|a, b| op!(site, BroadcastArgs(a, b))) {
        for value in spread {
            if !site.same_shape(*value, full.unwrap_or(result)) {
                *value = op!(site, BroadcastTo({ *value }, shape));
            }
        }
    }
    let [t, e, condition] = operands;
    give!(site, Select(condition, t, e))
}

fn broadcast_first(site: &mut Site<'_, '_>) -> Outcome {
    let [x, y] = site.operands()?;
    let shape = op!(site, BroadcastArgs(Shape(x), Shape(y)));
    let spread = [x, y].map(|value| op!(site, BroadcastTo(value, shape)));
    site.give_node(site.as_op(site.op(), spread))
}

fn batch_mat_mul_v3(site: &mut Site<'_, '_>) -> Outcome {
    let operands = site.operands::<2>()?.map(|value| site.cast(value, site.result_dtype(0)));
    site.give_node(site.as_op("BatchMatMulV2", operands))
}

fn batch_mat_mul_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, mut y] = site.operands()?;
    let batch_of = |value| -> Option<Vec<Size>> {
        let dims = site.ty(value).shape.dims()?;
        dims[..dims.len().checked_sub(2)?].iter().cloned().collect()
    };
    let [x_batch, y_batch, batch] = [x, y, site.root().result(0)].map(batch_of);
    site.rounds();
    if let (Ok(3..) | Err(_), Ok(2), false) = (site.rank(x), site.rank(y), site.flag("adj_x")) {
        // One matrix for the whole batch: folding the batch into the rows spares a copy of it for each item.
        let (rows, leading) = site.rows(x);
        let product = site.emit(site.as_op("BatchMatMul", [rows, y]));
        let columns = site.dim(y, i32::from(!site.flag("adj_y")));
        return give!(site, { site.reshape(product, &[leading, columns]) });
    }
    if x_batch.is_none() || x_batch != y_batch {
        let [ours, theirs] = [x, y].map(|value| site.shape_part(value, 0, Some(-2)));
        let common = op!(site, BroadcastArgs(ours, theirs));
        for (value, own) in [(&mut x, x_batch), (&mut y, y_batch)] {
            if own.is_none() || own != batch {
                *value = op!(site, BroadcastTo({ *value }, [common, { site.shape_part(*value, -2, None) }]));
            }
        }
    }
    site.give_node(site.as_op("BatchMatMul", [x, y]))
}

/// Shapes that do not broadcast give a scalar, so each operand is cut down to one element in that case.
fn lenient_comparison(site: &mut Site<'_, '_>) -> Outcome {
    let operands = site.operands::<2>()?;
    let shapes = operands.map(|value| site.shape(value));
    let sizes = both_aligned(site, shapes);
    let fits = op!(site, All({ fit(site, sizes) }, 0));
    let [x, y] = operands.map(|x| {
        let padded = op!(site, [{ site.flat(x) }, { site.number(0.0, site.dtype(x)) }]);
        let kept = op!(site, Slice(padded, [0], [Select(fits, Size(x), 1)]));
        op!(site, Reshape(kept, Slice(Shape(x), [0], [Select(fits, Rank(x), 0)])))
    });
    match site.op() {
        "Equal" => give!(site, LogicalAnd(Equal(x, y), fits)),
        _ => give!(site, LogicalOr(NotEqual(x, y), LogicalNot(fits))),
    }
}
