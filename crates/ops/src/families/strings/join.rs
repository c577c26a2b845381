//! Joining strings.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use crate::families::checked::{
    Results, Texts, axis, count, filled, index_vector, integers, natural, naturals, ranked, reserve, setting,
    split_rows,
};
use crate::families::sparse::{offsets, strides};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "StringJoin" => OpSpec::computed(join).shapes(join_shape);
    "ReduceJoin" => OpSpec::computed(reduce_join).shapes(reduce_join_shape);
    "UnsortedSegmentJoin" => OpSpec::computed(segment_join).shapes(segment_join_shape);
    "StringNGrams" => OpSpec::computed(ngrams).shapes(|cx| Ok(vec![Shape::of_rank(1), cx.shape(1)]));
}

fn join_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let shapes: Vec<_> = (0..cx.operand_count()).map(|index| cx.shape(index)).collect();
    let decisive = shapes.iter().filter(|shape| shape.rank() != Some(0)).max_by_key(|shape| shape.rank());
    Ok(vec![decisive.cloned().unwrap_or_else(Shape::scalar)])
}

fn join(node: &Node, operands: &[Tensor]) -> Results {
    let dims = operands.iter().map(Tensor::dims).find(|dims| !dims.is_empty()).unwrap_or_default();
    let mut columns = Vec::new();
    for operand in operands {
        let own = operand.dims();
        ensure!(own.is_empty() || own == dims, "strings of the shapes {dims:?} and {own:?} cannot be joined");
        columns.push(operand.strings()?);
    }
    let (separator, mut texts) = (setting::<Bytes>(node, "separator")?, Texts::for_shape(dims)?);
    for at in 0..count(dims)? {
        texts.join(columns.iter().map(|column| &column[at % column.len()][..]), &separator)?;
    }
    Ok(vec![texts.into_tensor(dims)?])
}

fn distinct_axes(listed: &[i64], rank: usize) -> Lowered<Vec<usize>> {
    let mut axes = Vec::new();
    for &number in listed {
        let axis = axis(number, rank)?;
        ensure!(!axes.contains(&axis), "the axis {axis} is listed twice");
        axes.push(axis);
    }
    Ok(axes)
}

/// The sizes without those of `axes`, or with `stand_in` for them.
fn reduced<T: Clone>(dims: &[T], axes: &[usize], stand_in: Option<T>) -> Vec<T> {
    let kept =
        |(axis, size): (usize, &T)| if axes.contains(&axis) { stand_in.clone() } else { Some(size.clone()) };
    dims.iter().enumerate().filter_map(kept).collect()
}

fn reduce_join_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (shape, list) = (cx.shape(0), cx.any_rank(1)?);
    let Some(dims) = shape.dims() else { return Ok(Vec::new()) };
    let axes = distinct_axes(&cx.integers(list, "the axes")?, dims.len())?;
    Ok(vec![Shape::new(reduced(dims, &axes, cx.attr::<bool>("keep_dims")?.then(|| Some(1.into()))))])
}

fn reduce_join(node: &Node, operands: &[Tensor]) -> Results {
    let (input, separator) = (&operands[0], setting::<Bytes>(node, "separator")?);
    let axes = distinct_axes(&integers(&operands[1])?, input.rank())?;
    let steps: Vec<_> = input.dims().iter().copied().zip(strides(input.dims())?).collect();
    let dims = reduced(input.dims(), &axes, setting::<bool>(node, "keep_dims")?.then_some(1));
    // The axis that is listed first varies fastest.
    let inner = offsets(&axes.iter().rev().map(|&axis| steps[axis]).collect::<Vec<_>>())?;
    let (strings, mut texts) = (input.strings()?, Texts::for_shape(&dims)?);
    for start in offsets(&reduced(&steps, &axes, None))? {
        texts.join(inner.iter().map(|offset| &strings[start + offset][..]), &separator)?;
    }
    Ok(vec![texts.into_tensor(&dims)?])
}

fn segment_join_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (input, segments) = (cx.shape(0), cx.integer(2).ok().filter(|&segments| segments >= 0));
    let row = input.dims().zip(cx.shape(1).rank()).and_then(|(dims, rank)| dims.get(rank..));
    Ok(Vec::from_iter(row.map(|row| Shape::new([segments.map(Into::into)].into_iter().chain(row.to_vec())))))
}

fn segment_join(node: &Node, operands: &[Tensor]) -> Results {
    let (input, ids, separator) = (&operands[0], &operands[1], setting::<Bytes>(node, "separator")?);
    let segments = natural(ranked(&operands[2], 0, "num_segments")?.to_i64s()?[0], "num_segments")?;
    ensure!(
        input.dims().starts_with(ids.dims()),
        "the shape of `inputs` must start with that of `segment_ids`"
    );
    let dims = [&[segments], &input.dims()[ids.rank()..]].concat();
    let (width, strings, mut joined) = (count(&dims[1..])?, input.strings()?, filled(&dims, Vec::new())?);
    for (row, id) in naturals(&integers(ids)?, "segment_ids")?.into_iter().enumerate() {
        ensure!(id < segments, "the segment {id} is not below `num_segments`, {segments}");
        for (out, text) in joined[id * width..][..width].iter_mut().zip(&strings[row * width..]) {
            if !out.is_empty() {
                out.extend_from_slice(&separator);
            }
            out.extend_from_slice(text);
        }
    }
    Ok(vec![Tensor::from_strings(&dims, joined.into_iter().map(Bytes::from).collect())?])
}

fn ngrams(node: &Node, operands: &[Tensor]) -> Results {
    let (words, splits) =
        (ranked(&operands[0], 1, "data")?.strings()?, ranked(&operands[1], 1, "data_splits")?);
    let rows = if splits.is_empty() { Vec::new() } else { split_rows(splits, words.len())? };
    if words.is_empty() || splits.is_empty() {
        return Ok(vec![
            Tensor::zeros(DType::String, &[words.len()])?,
            Tensor::zeros(splits.dtype(), splits.dims())?,
        ]);
    }
    let [separator, left, right] =
        ["separator", "left_pad", "right_pad"].map(|name| setting::<Bytes>(node, name));
    let (separator, left, right) = (separator?, left?, right?);
    let widths = naturals(&setting::<Vec<i64>>(node, "ngram_widths")?, "ngram_widths")?;
    let (pad, keeps_short) =
        (setting::<i64>(node, "pad_width")?, setting::<bool>(node, "preserve_short_sequences")?);
    let fits = |number: i64| i32::try_from(number).is_ok();
    ensure!(
        fits(pad) && widths.iter().all(|&width| width > 0 && fits(width as i64)),
        "a width is out of range"
    );

    // Writes every window of a padded row.
    let write = |texts: &mut Texts, row: &[Bytes], width: usize, pad: usize| {
        let windows = (row.len() + 2 * pad + 1).saturating_sub(width);
        reserve(&mut texts.bytes, &[windows, width, separator.len().max(1)])?;
        let word = |at: usize| &at.checked_sub(pad).map_or(&left, |at| row.get(at).unwrap_or(&right))[..];
        (0..windows).try_for_each(|start| texts.join((start..start + width).map(word), &separator))
    };
    let (mut texts, mut ends) = (Texts::default(), vec![0]);
    for row in rows {
        let (row, before) = (&words[row], texts.len());
        for &width in &widths {
            write(&mut texts, row, width, usize::try_from(pad).unwrap_or(width).min(width - 1))?;
        }
        if keeps_short && texts.len() == before && !row.is_empty() {
            let pad = natural(pad, "pad_width")?;
            write(&mut texts, row, row.len() + 2 * pad, pad)?;
        }
        ends.push(texts.len());
    }
    let total = texts.len();
    Ok(vec![texts.into_tensor(&[total])?, index_vector(splits.dtype(), ends)?])
}
