//! Updates of parts of a tensor.

use regraft_pass::prelude::*;

use super::{Rule, Site, attr, missing};

pub(super) const RULES: &[Rule] = &[
    attr(
        &[
            "ScatterNd",
            "ScatterNdNonAliasingAdd",
            "TensorScatterUpdate",
            "TensorScatterAdd",
            "TensorScatterSub",
        ],
        &["bad_indices_policy"],
        without_bad_indices,
        "the same of the good indices",
    ),
    missing(&["TensorScatterUpdate"], update, "`DynamicStitch`"),
    missing(&["TensorScatterAdd", "TensorScatterSub"], add, "`ScatterNdNonAliasingAdd`"),
    missing(&["TensorScatterMax", "TensorScatterMin"], extreme, "`UnsortedSegmentMax`"),
    missing(&["TensorStridedSliceUpdate"], update_slice, "`DynamicStitch` at the slice's positions"),
    missing(&["InplaceUpdate", "InplaceAdd", "InplaceSub"], in_place, "a scatter into a copy")
        .unless("another node reads the tensor"),
];

/// A tensor as a matrix, with a row for each slice that an index vector can name.
pub(super) struct Rows {
    pub(super) count: Value,
    pub(super) width: Value,
    /// The sizes of a slice.
    pub(super) trailing: Value,
    /// The `i32` row of each index vector.
    pub(super) places: Value,
    pub(super) is_valid: Value,
}

impl Rows {
    pub(super) fn of(site: &mut Site<'_, '_>, shape: Value, indices: Value) -> Rows {
        let (vectors, _) = site.rows(indices);
        let depth = site.dim(vectors, 1);
        let (leading, trailing) =
            (op!(site, Slice(shape, [0], [depth])), op!(site, Slice(shape, [depth], [{ -1 }])));
        let bounds = site.cast(leading, site.dtype(indices));
        let is_valid = op!(site, All(LogicalAnd(GreaterEqual(vectors, 0.0), Less(vectors, bounds)), 1));
        let strides = op!(site, Cumprod(leading, 0; exclusive = true, reverse = true));
        let places = op!(site, Sum(Mul({ site.cast(vectors, DType::I32) }, strides), 1));
        Rows { count: site.product(&[leading]), width: site.product(&[trailing]), trailing, places, is_valid }
    }
}

/// The operands of a scatter as matrices, and the row of each update.
fn matrices(site: &mut Site<'_, '_>) -> Outcome<[Value; 3]> {
    let [x, indices, updates] = site.operands()?;
    let (shape, indices) = (site.shape(x), index_vectors(site, indices));
    let rows = Rows::of(site, shape, indices);
    let count = site.dim(rows.places, 0);
    let [table, updates] =
        [(x, rows.count), (updates, count)].map(|(all, count)| site.reshape(all, &[count, rows.width]));
    if site.word("bad_indices_policy") == "IGNORE" {
        let good = site.positions(rows.is_valid);
        return Ok([table, op!(site, Gather({ rows.places }, good)), op!(site, Gather(updates, good))]);
    }
    Ok([table, site.require(rows.is_valid, "an index is out of range", rows.places)?, updates])
}

/// A scatter reads a plain vector as indices of the first axis.
fn index_vectors(site: &mut Site<'_, '_>, indices: Value) -> Value {
    match site.rank(indices) {
        Ok(2..) => indices,
        _ => {
            let pieces = [site.shape(indices), op!(site, Fill([Maximum(Sub(2, Rank(indices)), 0)], 1))];
            site.reshape(indices, &pieces)
        }
    }
}

fn give_like_operand(site: &mut Site<'_, '_>, table: Value) -> Outcome {
    let [x] = site.operands()?;
    let shape = site.shape(x);
    give!(site, { site.reshape(table, &[shape]) })
}

fn without_bad_indices(site: &mut Site<'_, '_>) -> Outcome {
    (site.word("bad_indices_policy") == "IGNORE").or_skip("TensorFlow has no such policy")?;
    let ([first, _, last], mut node) = (site.operands()?, site.copy());
    let (at, shape) = if site.op() == "ScatterNd" { (0, site.sizes(last)) } else { (1, site.shape(first)) };
    let indices = index_vectors(site, node.operands[at]);
    let (rows, (vectors, _)) = (Rows::of(site, shape, indices), site.rows(indices));
    let (good, count) = (site.positions(rows.is_valid), site.dim(vectors, 0));
    node.operands[at] = op!(site, Gather(vectors, good));
    node.operands[at + 1] =
        op!(site, Gather({ site.reshape(node.operands[at + 1], &[count, rows.trailing]) }, good));
    node.attrs.remove("bad_indices_policy");
    site.give_node(node)
}

/// Of several values for one row, `DynamicStitch` keeps the last.
fn stitch(site: &mut Site<'_, '_>, [table, places, updates]: [Value; 3]) -> Outcome {
    let count = site.dim(table, 0);
    let stitched = op!(site, DynamicStitch({ site.iota(count) }, places, table, updates));
    give_like_operand(site, stitched)
}

fn update(site: &mut Site<'_, '_>) -> Outcome {
    let matrices = matrices(site)?;
    stitch(site, matrices)
}

fn add(site: &mut Site<'_, '_>) -> Outcome {
    let [table, places, mut updates] = matrices(site)?;
    if site.op() == "TensorScatterSub" {
        updates = if site.dtype(updates).is_integer() {
            op!(site, Sub(0.0, updates))
        } else {
            op!(site, Neg(updates))
        };
    }
    let sums = op!(site, ScatterNdNonAliasingAdd(table, ExpandDims(places, 1), updates));
    give_like_operand(site, sums)
}

fn extreme(site: &mut Site<'_, '_>) -> Outcome {
    let [table, places, updates] = matrices(site)?;
    let is_least = site.op() == "TensorScatterMin";
    let orient = |site: &mut Site<'_, '_>, x| if is_least { site.flipped(x) } else { x };
    let (table, updates, count) = (orient(site, table), orient(site, updates), site.dim(table, 0));
    let best = op!(site, UnsortedSegmentMax(updates, places, count));
    let mut is_better = op!(site, Greater(best, table));
    if site.dtype(table).is_float() {
        // Where nothing exceeds -inf, the maximum is the lowest finite number.
        let counts = op!(site, Cast(Greater(updates, { f64::NEG_INFINITY }); DstT = DType::I32));
        is_better = op!(site, LogicalAnd(is_better, Greater(UnsortedSegmentSum(counts, places, count), 0)));
    }
    let result = op!(site, Select(is_better, best, table));
    let result = orient(site, result);
    give_like_operand(site, result)
}

fn update_slice(site: &mut Site<'_, '_>) -> Outcome {
    let [x, begin, end, strides, value] = site.operands()?;
    let all = op!(site, Reshape(Range(0, Size(x), 1), Shape(x)));
    let places = site.emit(site.as_op("StridedSlice", [all, begin, end, strides]));
    let updates =
        if site.same_shape(value, places) { value } else { op!(site, BroadcastTo(value, Shape(places))) };
    let vectors = [x, places, updates].map(|value| site.flat(value));
    stitch(site, vectors)
}

fn in_place(site: &mut Site<'_, '_>) -> Outcome {
    let [x, rows, updates] = site.operands()?;
    let readers = site.graph().uses(x.node).iter().filter(|edge| edge.user != site.root()).count();
    (readers == 0).or_skip("another node may see the change that it makes in place")?;
    let rows = op!(site, ExpandDims(FloorMod(rows, Maximum({ site.dim(x, 0) }, 1)), 1));
    site.give_node(Node::new(site.op().replace("Inplace", "TensorScatter"), [x, rows, updates]))
}
