//! Ops whose kernels stop at some rank. One axis at a time needs only three: all before it, itself and all after.

use regraft_pass::prelude::*;

use super::axes::Around;
use super::layout::bias_add;
use super::site::MALFORMED;
use super::table::MANY_AXES;
use super::{Rule, Site, limit};

pub(super) const RULES: &[Rule] = &[
    limit(&["ArgMax", "ArgMin"], MANY_AXES, position_of_extreme, "the same of three axes"),
    limit(&["BiasAdd"], MANY_AXES, bias_add, "`Add`"),
    limit(
        &["Pad", "PadV2", "MirrorPad", "Slice", "Tile"],
        MANY_AXES,
        axis_by_axis,
        "the same, an axis at a time",
    ),
    limit(&["StridedSlice"], MANY_AXES, strided_slice, "the same, an axis at a time"),
    limit(&["Transpose"], MANY_AXES, transpose, "the same, an axis at a time")
        .unless("the permutation is not constant"),
];

fn position_of_extreme(site: &mut Site<'_, '_>) -> Outcome {
    let [x, axis] = site.operands()?;
    let (Around { blocks, before, after, .. }, middle) = (site.around(x, axis), site.int(1));
    let positions = site.emit(site.as_op(site.op(), [blocks, middle]));
    give!(site, { site.reshape(positions, &[before, after]) })
}

fn axis_by_axis(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, _] = site.operands()?;
    // For each later operand with an entry for each axis, the entry that changes nothing.
    let neutral = match site.op() {
        "Slice" => vec![Tensor::vector([0]), Tensor::vector([-1])],
        "Tile" => vec![Tensor::vector([1])],
        _ => vec![Tensor::new(&[1, 2], vec![0, 0])],
    };
    for axis in 0..site.rank(x)? {
        let (mut node, mut is_idle) = (site.copy(), true);
        for (operand, neutral) in node.operands[1..].iter_mut().zip(&neutral) {
            let own = op!(site, Gather({ site.sizes(*operand) }, [axis]));
            is_idle &= site.constant_value(own) == Some(neutral);
            *operand = op!(site, ConcatV2({ neutral.clone() }, own, { neutral.clone() }, 0));
        }
        if !is_idle {
            x = site.along(x, axis, |site, blocks| {
                node.operands[0] = blocks;
                site.emit(node)
            });
        }
    }
    site.give(x)
}

fn strided_slice(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, begin, end, strides] = site.operands()?;
    let count = site
        .known_size(begin, 0)
        .filter(|&count| count < 63)
        .or_skip("its number of indices is not fixed")?;
    let masks = ["begin", "end", "ellipsis", "new_axis", "shrink_axis"]
        .map(|name| site.attr(&format!("{name}_mask")).unwrap_or(0i64));
    let named = (0..count).filter(|at| (masks[2] | masks[3]) >> at & 1 == 0).count();
    let skipped = site.rank(x)?.checked_sub(named).or_skip(MALFORMED)?;
    let (mut axis, mut sizes) = (0, Vec::new());
    for at in 0..count as i32 {
        let [from_start, to_end, is_ellipsis, is_new, shrinks] = masks.map(|mask| mask >> at & 1);
        if is_ellipsis == 1 {
            sizes.extend(site.dims(x, axis..axis + skipped));
            axis += skipped;
        } else if is_new == 1 {
            sizes.push(site.int(1));
        } else {
            let [begin, end, stride] =
                [begin, end, strides].map(|all| op!(site, Gather({ site.sizes(all) }, at)));
            x = site.along(x, axis, |site, blocks| {
                let (starts, ends) = (1 | from_start << 1, 1 | to_end << 1);
                let part = op!(site, StridedSlice(blocks, [0, begin], [0, end], [1, stride]; begin_mask = starts, end_mask = ends, shrink_axis_mask = shrinks << 1));
                if shrinks == 1 { op!(site, ExpandDims(part, 1)) } else { part }
            });
            sizes.extend((shrinks == 0).then(|| site.dim(x, axis as i32)));
            axis += 1;
        }
    }
    sizes.push(site.shape_part(x, axis as i32, None));
    give!(site, { site.reshape(x, &sizes) })
}

/// Moves each axis in turn to the end.
fn transpose(site: &mut Site<'_, '_>) -> Outcome {
    let [input, perm] = site.operands()?;
    let perm = site.known_ints(perm).or_skip("its permutation is not constant")?;
    let perm: Vec<_> = perm.iter().map(|axis| axis.rem_euclid(perm.len() as i64) as usize).collect();
    let (sizes, mut order, mut x) = (site.dims(input, 0..perm.len()), Vec::from_iter(0..perm.len()), input);
    let sizes_of = |axes: &[usize]| axes.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>();
    for &axis in &perm {
        let at = order.iter().position(|&other| other == axis).or_skip(MALFORMED)?;
        let three =
            [site.product(&sizes_of(&order[..at])), sizes[axis], site.product(&sizes_of(&order[at + 1..]))];
        x = op!(site, Transpose({ site.reshape(x, &three) }, [0, 2, 1]));
        order[at..].rotate_left(1);
    }
    give!(site, { site.reshape(x, &sizes_of(&perm)) })
}
