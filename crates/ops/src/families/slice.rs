//! Slice and StridedSlice.

use regraft_prim::{Comparison, Dims, SliceAxis, Value};
use regraft_tensor::{DType, Dim, Size};

use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Slice" => OpSpec::one(slice).shapes(super::same_rank);
    "StridedSlice" => OpSpec::one(|cx| cx.operand(0).and_then(|x| strided(cx, x)));
}

fn list(cx: &mut Lowering<'_>, index: usize) -> Lowered<Vec<Dim>> {
    let value = cx.ranked(index, 1)?;
    cx.partial(value)
}

fn slice(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (begin, counts) = (cx.ranked(1, 1)?, list(cx, 2)?);
    let starts = cx.extents(begin, "the start of the slice")?;
    ensure!(starts.len() == counts.len(), "`begin` and `size` must have one length");
    let x = cx.ranked(0, starts.len())?;
    let (mut axes, mut dims) = (Vec::new(), Dims::new());
    for ((start, count), size) in starts.into_iter().zip(counts).zip(cx.dims(x)) {
        let count = match count {
            Some(count) if count == -1 => &size - &start,
            Some(count) if count.known().is_some() || cx.is_natural(&count) => count,
            _ => cx.unknown_size("the size of the slice")?,
        };
        let message = || format!("{count} elements from {start} do not lie within an axis of size {size}");
        cx.at_least(&(&size - &start), &count, message)?;
        axes.push(SliceAxis { start, step: 1 });
        dims.push(count);
    }
    Ok(cx.slice(x, &axes, &dims)?)
}

/// One item of a Python index expression.
#[derive(Clone)]
enum Index {
    Ellipsis,
    NewAxis,
    /// With its place in `begin`.
    Element(Dim, usize),
    Range {
        begin: Bound,
        end: Bound,
        step: i64,
    },
}

#[derive(Clone)]
enum Bound {
    Open,
    At(Dim),
}

const WHOLE_AXIS: Index = Index::Range { begin: Bound::Open, end: Bound::Open, step: 1 };

/// Decodes the operands and masks. Where masks overlap, an ellipsis wins, then a new axis, then an element.
fn indices(cx: &mut Lowering<'_>) -> Lowered<Vec<Index>> {
    let (begins, ends, steps) = (list(cx, 1)?, list(cx, 2)?, cx.ranked(3, 1)?);
    let steps = cx.integers(steps, "the list of strides")?;
    ensure!(
        begins.len() == steps.len() && ends.len() == steps.len() && steps.len() < 32,
        "`begin`, `end` and `strides` must have one length, below 32"
    );
    let mask = |name| cx.attr::<i64>(name);
    let (open_begin, open_end, ellipsis) = (mask("begin_mask")?, mask("end_mask")?, mask("ellipsis_mask")?);
    let (new_axis, shrink) = (mask("new_axis_mask")?, mask("shrink_axis_mask")?);
    ensure!(ellipsis.count_ones() <= 1, "there may be only one ellipsis");
    let mut indices = Vec::new();
    for (position, ((begin, end), step)) in begins.into_iter().zip(ends).zip(steps).enumerate() {
        let is_in = |mask: i64| mask >> position & 1 == 1;
        let bound = |mask, at| if is_in(mask) { Bound::Open } else { Bound::At(at) };
        indices.push(if is_in(ellipsis) {
            Index::Ellipsis
        } else if is_in(new_axis) {
            Index::NewAxis
        } else if is_in(shrink) {
            ensure!(step > 0, "the stride of a single index must be positive");
            Index::Element(begin, position)
        } else {
            ensure!(step != 0, "a stride must not be zero");
            // No axis is long enough to tell a larger stride from this one.
            let step = step.clamp(-1 << 62, 1 << 62);
            Index::Range { begin: bound(open_begin, begin), end: bound(open_end, end), step }
        });
    }
    Ok(indices)
}

/// Spells out the ellipsis, which is at the end if there is none.
fn expanded(mut indices: Vec<Index>, rank: usize) -> Lowered<Vec<Index>> {
    let taken =
        indices.iter().filter(|index| matches!(index, Index::Element(..) | Index::Range { .. })).count();
    ensure!(taken <= rank, "{taken} indices are too many for {rank} axes");
    let ellipsis = indices.iter().position(|index| matches!(index, Index::Ellipsis));
    let place = ellipsis.map_or(indices.len()..indices.len(), |at| at..at + 1);
    indices.splice(place, std::iter::repeat_n(WHOLE_AXIS, rank - taken));
    Ok(indices)
}

/// The position that an index stands for, if it is known which end it counts from.
fn position(cx: &Lowering<'_>, index: Dim, size: &Size) -> Dim {
    match index? {
        index if cx.is_natural(&index) => Some(index),
        index => index.upper_bound().is_some_and(|most| most < 0).then(|| size + index),
    }
}

/// The first position of a range and its length. Bounds past an end of the axis stop there.
fn extent(cx: &Lowering<'_>, begin: Bound, end: Bound, step: i64, size: &Size) -> Option<(Size, Size)> {
    let (low, high) = if step > 0 { (Size::ZERO, size.clone()) } else { (Size::new(-1), size - 1) };
    let (first, last) = if step > 0 { (&low, &high) } else { (&high, &low) };
    let resolve = |bound, open: &Size| match bound {
        Bound::Open => Some(open.clone()),
        Bound::At(index) => {
            let from_start = index.as_ref().is_some_and(|index| cx.is_natural(index));
            position(cx, index, size).map(|at| if from_start { at.lesser(&high) } else { at.greater(&low) })
        }
    };
    let (begin, end) = (resolve(begin, first)?, resolve(end, last)?);
    let span = if step > 0 { end - &begin } else { &begin - end };
    let span = if span == *size { span } else { span.greater(0) };
    Some((begin, span.ceil_div(step.abs())))
}

/// The slice of `x` that the node's second to fourth operands and its masks describe.
pub(super) fn strided(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let sizes = cx.dims(x);
    let (mut axes, mut counts, mut result) = (Vec::new(), Dims::new(), Dims::new());
    let mut picks = Vec::new();
    for index in expanded(indices(cx)?, sizes.len())? {
        let size = sizes.get(axes.len()).unwrap_or(&Size::ONE).clone();
        match index {
            Index::Ellipsis | Index::NewAxis => result.push(Size::ONE),
            Index::Element(index, place) => {
                let start = position(cx, index, &size);
                picks.extend(start.is_none().then_some((axes.len(), place)));
                counts.push(if start.is_some() { Size::ONE } else { size });
                axes.push(SliceAxis { start: start.unwrap_or(Size::ZERO), step: 1 });
            }
            Index::Range { begin, end, step } => {
                let (start, count) = match extent(cx, begin, end, step, &size) {
                    Some(extent) => extent,
                    None => {
                        (cx.unknown_size("a bound of the slice")?, cx.unknown_size("a bound of the slice")?)
                    }
                };
                axes.push(SliceAxis { start, step });
                counts.push(count.clone());
                result.push(count);
            }
        }
    }
    let mut sliced = cx.slice(x, &axes, &counts)?;
    for (axis, place) in picks {
        sliced = pick(cx, sliced, axis, place)?;
    }
    Ok(cx.reshape(sliced, &result)?)
}

/// Keeps one position along an axis, which only the run knows, as for `x[i]` in a loop.
fn pick(cx: &mut Lowering<'_>, x: Value, axis: usize, place: usize) -> Lowered<Value> {
    let (begin, size) = (cx.ranked(1, 1)?, cx.dims(x).remove(axis));
    let index = cx.slice_axis(begin, 0, place.into(), Size::ONE, 1)?;
    let index = cx.convert(index, DType::I64)?;
    let (size, is_from_end) = (cx.size_as(DType::I64, &size)?, cx.against(Comparison::Less, index, 0.0)?);
    let from_end = cx.add(index, size)?;
    let index = cx.select(is_from_end, from_end, index)?;
    Ok(cx.gather(x, index, axis, 0)?)
}
