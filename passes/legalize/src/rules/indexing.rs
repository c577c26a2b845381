//! Gathers and reorderings, built from plain gathers.

use regraft_pass::prelude::*;

use super::scatter::Rows;
use super::table::{FEW_AXES, LONG, NEGATIVE};
use super::{Rule, Site, attr, limit, missing};

pub(super) const RULES: &[Rule] = &[
    attr(&["GatherV2"], &["batch_dims"], batched_gather, "`GatherNd`"),
    limit(&["GatherV2"], FEW_AXES, batched_gather, "`GatherNd`"),
    attr(
        &["GatherNd"],
        &["bad_indices_policy"],
        gather_rows,
        "`Gather`, with a row of zeros for bad indices",
    ),
    limit(&["GatherNd"], LONG, gather_rows, "`Gather`"),
    limit(&["Transpose"], NEGATIVE, positive_permutation, "positive ones"),
    missing(&["Roll"], roll, "a gather for each shift").unless("their number is not fixed"),
    missing(&["UnravelIndex"], unravel_index, "quotients and remainders"),
];

/// Pairs each index with its item's number, so that one out of range is still an error.
fn batched_gather(site: &mut Site<'_, '_>) -> Outcome {
    let [params, indices, axis] = site.operands()?;
    let batch = site.small_attr("batch_dims")?;
    (batch != 0).or_skip("it has no batch")?;
    let batch = site.int(batch);
    let (batch, axis) = (site.axis(indices, batch), site.axis(params, axis));
    let ([leading, rest], [_, picked_sizes]) =
        (site.split_shape(params, axis), site.split_shape(indices, batch));
    let (size, trailing) = (op!(site, Gather(rest, 0)), site.slice(rest, 1, None));
    let parts = [
        op!(site, Slice(leading, [0], [batch])),
        op!(site, Slice(leading, [batch], [{ -1 }])),
        picked_sizes,
        trailing,
    ];
    let [items, outer, picks, inner] = parts.map(|sizes| site.product(&[sizes]));
    let swap: &[usize] = if site.known_int(outer) == Some(1) { &[] } else { &[0, 2, 1, 3] };
    let table = match swap {
        [] => site.reshape(params, &[items, size, inner]),
        _ => site.reshape(params, &[items, outer, size, inner]),
    };
    let numbers = op!(site, Tile(ExpandDims({ site.iota(items) }, 1), [1, picks]));
    let numbers = site.cast(numbers, site.dtype(indices));
    let pairs = op!(site, Pack(numbers, { site.reshape(indices, &[items, picks]) }; axis = 2i64));
    let picked = op!(site, GatherNd({ site.transpose(table, swap) }, pairs));
    let picked = site.transpose(picked, swap);
    give!(site, { site.reshape(picked, &[leading, picked_sizes, trailing]) })
}

fn gather_rows(site: &mut Site<'_, '_>) -> Outcome {
    let [params, indices] = site.operands()?;
    let policy = site.word("bad_indices_policy");
    matches!(&*policy, "" | "DEFAULT" | "ERROR" | "IGNORE").or_skip("TensorFlow has no such policy")?;
    let shape = site.shape(params);
    let rows = Rows::of(site, shape, indices);
    let (table, more) = (site.reshape(params, &[rows.count, rows.width]), op!(site, Add({ rows.count }, 1)));
    let places = op!(site, SelectV2({ rows.is_valid }, { rows.places }, { rows.count }));
    // Without a row of zeros, a bad index is out of range.
    let table = if policy == "IGNORE" { site.pad_rows(table, more) } else { table };
    let picked = op!(site, Gather(table, places));
    let leading = site.shape_part(indices, 0, Some(-1));
    give!(site, { site.reshape(picked, &[leading, rows.trailing]) })
}

fn positive_permutation(site: &mut Site<'_, '_>) -> Outcome {
    let [x, perm] = site.operands()?;
    let perm = site.sizes(perm);
    give!(site, Transpose(x, Select(Less(perm, 0), Add(perm, Size(perm)), perm)))
}

fn roll(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, shifts, axes] = site.operands()?;
    let (shifts, axes) = (site.flat(shifts), op!(site, [{ site.sizes(axes) }]));
    let count = site.known_size(axes, 0).or(site.known_size(shifts, 0)).filter(|&count| count <= 64);
    for at in 0..count.or_skip("the number of its shifts is not fixed")? as i32 {
        let axis = op!(site, Gather(axes, at));
        let axis = site.axis(x, axis);
        let size = op!(site, Gather(Shape(x), axis));
        let period = op!(site, Maximum(size, 1));
        let shift = op!(site, FloorMod(Gather(shifts, at), { site.cast(period, site.dtype(shifts)) }));
        x = op!(
            site,
            GatherV2(x, FloorMod(Sub({ site.iota(size) }, { site.cast(shift, DType::I32) }), period), axis)
        );
    }
    site.give(x)
}

fn unravel_index(site: &mut Site<'_, '_>) -> Outcome {
    let [indices, dims] = site.operands()?;
    let is_inside = op!(site, [Less({ site.flat(indices) }, Prod(dims, 0)), Greater(dims, 0.0)]);
    let checked = site.require(is_inside, "an index is out of range", indices)?;
    let [spans, strides] = [false, true]
        .map(|less| op!(site, ExpandDims(Cumprod(dims, 0; exclusive = less, reverse = true), 1)));
    let digits = op!(site, Div(Mod({ site.flat(checked) }, spans), strides));
    give!(site, Reshape(digits, [Size(dims), Shape(indices)]))
}
