//! Laws of joining tensors and taking them apart.

use std::ops::Range;

use regraft_pass::prelude::*;

use crate::law::{Law, Site, position};

const JOINS: &[&str] = &["Pack", "ConcatV2"];

/// Each step along a chain of concatenations copies the list of operands, so it may grow only this long.
const MAX_OPERANDS: usize = 64;

pub(crate) const LAWS: &[Law] = &[
    Law::new("one term", &["AddN"], one_term),
    Law::new("one piece", &["Split", "SplitV"], one_piece)
        .with_shapes_if(|site| site.node.results.len() == 1),
    Law::new("joined again", JOINS, joined_again).with_shapes_if(|site| whole(site).is_some()),
    Law::new("flat concatenation", &["ConcatV2"], flat_concatenation).with_shapes(),
    Law::new("unpacked again", &["Unpack"], unpacked_again).with_shapes_if(reads_a_join),
    Law::new("part of a join", &["StridedSlice", "Slice", "GatherV2"], part_of_a_join)
        .with_shapes_if(reads_a_join),
];

fn reads_a_join(site: Site<'_>) -> bool {
    site.node.operands.first().is_some_and(|&x| site.producer(x, JOINS).is_some())
}

fn one_term(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    if let [x] = site.node.operands[..] { patch.replace_with_value(x) } else { Ok(()) }
}

fn one_piece(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    match site.node.operands.get(usize::from(site.op() == "Split")) {
        Some(&x) if site.node.results.len() == 1 && site.has_shape_of(x) => patch.replace_with_value(x),
        _ => Ok(()),
    }
}

/// The tensor whose pieces the root joins, all and in order, with the axis of the cut and that of the join.
fn whole(site: Site<'_>) -> Option<(Value, i64, i64)> {
    let first = *site.node.operands.first()?;
    let cut = site.producer(first, &["Unpack", "Split", "SplitV"])?;
    let (pieces, found) = match (site.op(), cut.op.as_str(), &cut.operands[..]) {
        ("Pack", "Unpack", &[x]) => {
            let pack = ops::Pack::from_node(site.node)?;
            (pack.values, (x, ops::Unpack::from_node(cut)?.axis, pack.axis))
        }
        ("ConcatV2", "Split", &[axis, x]) | ("ConcatV2", "SplitV", &[x, _, axis]) => {
            let concat = ops::ConcatV2::from_node(site.node)?;
            (concat.values, (x, site.integer(axis)?, site.integer(concat.axis)?))
        }
        _ => return None,
    };
    let in_order = pieces.iter().copied().eq((0..cut.results.len()).map(|port| first.node.result(port)));
    (in_order && !pieces.iter().any(|&piece| site.graph.is_fed(piece))).then_some(found)
}

fn is_same_axis(shape: &Shape, a: i64, b: i64) -> bool {
    shape.rank().is_some_and(|rank| position(a, rank).is_some() && position(a, rank) == position(b, rank))
}

fn joined_again(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some((x, cut, joined)) = whole(site) else { return Ok(()) };
    is_same_axis(site.shape(x), cut, joined).or_skip("the pieces may be joined along another axis")?;
    (site.size(x, cut).is_some() && site.has_shape_of(x)).or_skip("the cut may fail")?;
    patch.replace_with_value(x)
}

/// Takes in the operands of inner concatenations along the same axis, and drops the empty ones.
fn flat_concatenation(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(concat) = ops::ConcatV2::from_node(site.node) else { return Ok(()) };
    let (Some(axis), shape) = (site.integer(concat.axis), site.shape(site.result())) else { return Ok(()) };
    let mut values = Vec::with_capacity(concat.values.len());
    let mut room = MAX_OPERANDS.saturating_sub(concat.values.len());
    for &value in &concat.values {
        let inner = site.private(value, &["ConcatV2"]).filter(|inner| inner.operands.len() <= room);
        let inner = inner.and_then(ops::ConcatV2::from_node).filter(|inner| {
            site.integer(inner.axis).is_some_and(|other| other == axis || is_same_axis(shape, other, axis))
        });
        match inner {
            Some(inner) => {
                room -= inner.values.len();
                values.extend(inner.values);
            }
            None if shape.rank().is_some() && site.size(value, axis) == Some(0) => {}
            None => values.push(value),
        }
    }
    match values[..] {
        [x] if site.has_shape_of(x) => patch.replace_with_value(x),
        [_, _, ..] if values != concat.values => patch.replace_with(ops::ConcatV2 { values, ..concat }),
        _ => Ok(()),
    }
}

fn unpacked_again(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(unpack) = ops::Unpack::from_node(site.node) else { return Ok(()) };
    let Some(pack) = patch.producer::<ops::Pack>(unpack.value) else { return Ok(()) };
    is_same_axis(site.shape(unpack.value), pack.axis, unpack.axis)
        .or_skip("it may be packed along another axis")?;
    (!site.graph.is_pinned(site.id)).or_skip("callers fetch its results under one name")?;
    if pack.values.len() == site.node.results.len() {
        patch.replace(pack.values);
    }
    Ok(())
}

/// What a slice takes along the first axis, when it takes all of the others.
enum Part {
    /// The axis is dropped.
    One(usize),
    Run(Range<usize>),
}

fn part(site: Site<'_>, length: usize) -> Option<Part> {
    let clamped = |index: i64| position(index, length).unwrap_or(if index < 0 { 0 } else { length });
    match (site.op(), &site.node.operands[..]) {
        ("Slice", &[_, begin, size]) => {
            let start = usize::try_from(site.integer(begin)?).ok()?;
            let end =
                usize::try_from(site.integer(size)?).map_or(Some(length), |size| start.checked_add(size))?;
            Some(Part::Run(start..end))
        }
        ("GatherV2", &[_, index, axis]) => {
            let is_plain = site.integer(axis)? == 0 && ops::GatherV2::from_node(site.node)?.batch_dims == 0;
            let index = site.scalar(index).and_then(|_| usize::try_from(site.integer(index)?).ok())?;
            is_plain.then_some(Part::One(index))
        }
        _ => {
            let slice = ops::StridedSlice::from_node(site.node)?;
            (site.integer(slice.strides)? == 1 && slice.ellipsis_mask | slice.new_axis_mask == 0)
                .then_some(())?;
            let (begin, end) = (site.integer(slice.begin)?, site.integer(slice.end)?);
            match (slice.shrink_axis_mask, slice.begin_mask, slice.end_mask) {
                (1, 0, 0) => position(begin, length).map(Part::One),
                (0, from_start @ (0 | 1), to_end @ (0 | 1)) => {
                    let start = if from_start == 1 { 0 } else { clamped(begin) };
                    Some(Part::Run(start..if to_end == 1 { length } else { clamped(end) }))
                }
                _ => None,
            }
        }
    }
}

/// A part of a `Pack` or a `ConcatV2` along the first axis comes straight from its operands, as sizes often do.
fn part_of_a_join(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let joined = site.node.operands[0];
    let Some(join) = site.producer(joined, JOINS).filter(|join| join.operands.len() <= MAX_OPERANDS) else {
        return Ok(());
    };
    let part = site.size(joined, 0).and_then(|length| part(site, length));
    let Some(part) = part.filter(|_| site.shape(site.result()).rank().is_some()) else { return Ok(()) };
    let is_first = |axis: i64| is_same_axis(site.shape(joined), axis, 0);
    if let Some(pack) = ops::Pack::from_node(join).filter(|pack| is_first(pack.axis)) {
        return match part {
            Part::One(index) => pack.values.get(index).map_or(Ok(()), |&x| patch.replace_with_value(x)),
            Part::Run(run) => match pack.values.get(run) {
                Some(values @ [_, ..]) => patch.replace_with(ops::Pack::new(values.to_vec())),
                _ => Ok(()),
            },
        };
    }
    let concat =
        ops::ConcatV2::from_node(join).filter(|concat| site.integer(concat.axis).is_some_and(is_first));
    let mut start = 0usize;
    for value in concat.into_iter().flat_map(|concat| concat.values) {
        let Some(end) = site.size(value, 0).and_then(|size| start.checked_add(size)) else { break };
        match &part {
            Part::Run(run) if *run == (start..end) => return patch.replace_with_value(value),
            Part::One(index) if (start..end).contains(index) && site.private(joined, JOINS).is_some() => {
                return element(site, value, index - start, patch);
            }
            _ => start = end,
        }
    }
    Ok(())
}

/// Replaces the root with `x[index]`.
fn element(site: Site<'_>, x: Value, index: usize, patch: &mut Patch<'_>) -> Outcome {
    let index =
        i32::try_from(index).ok().filter(|&index| index < i32::MAX).or_skip("the index is too large")?;
    if site.op() == "GatherV2" {
        let index = patch.constant(Tensor::scalar(index));
        return patch.replace_with(ops::GatherV2::new(x, index, site.node.operands[2]));
    }
    let [begin, end, strides] = [index, index + 1, 1].map(|number| patch.constant(Tensor::vector([number])));
    patch.replace_with(ops::StridedSlice {
        shrink_axis_mask: 1,
        ..ops::StridedSlice::new(x, begin, end, strides)
    })
}
