//! Padding with a constant or a mirror image.

use regraft_prim::{Padding, Value};
use regraft_tensor::Size;

use super::shape::zero_of;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Pad" | "PadV2" => OpSpec::one(pad).shapes(super::same_rank);
    "MirrorPad" => OpSpec::one(mirror_pad).shapes(super::same_rank);
}

/// An operand with a row for each axis: the amount before it, and the amount after.
pub(super) fn amounts(cx: &mut Lowering<'_>, index: usize) -> Lowered<Vec<Padding>> {
    let table = cx.ranked(index, 2)?;
    let columns = cx.dims(table).remove(1);
    cx.unify(&columns, &Size::new(2), |b| {
        format!("paddings and crops need two columns, not {}", b.ty(table))
    })?;
    let amounts = cx.extents(table, "a table of paddings or crops")?;
    Ok(amounts
        .chunks(2)
        .map(|row| Padding { low: row[0].clone(), high: row[1].clone(), interior: 0 })
        .collect())
}

fn pad(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let padding = amounts(cx, 1)?;
    let x = cx.ranked(0, padding.len())?;
    let fill = if cx.op() == "PadV2" { cx.ranked(2, 0)? } else { zero_of(cx, x)? };
    Ok(cx.pad(x, fill, &padding)?)
}

fn mirror_pad(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let padding = amounts(cx, 1)?;
    let mut x = cx.ranked(0, padding.len())?;
    // A reflection does not repeat the element at the edge.
    let skipped = i64::from(cx.attr::<&str>("mode")? == "REFLECT");
    for (axis, Padding { low, high, .. }) in padding.into_iter().enumerate() {
        if low == 0 && high == 0 {
            continue;
        }
        let size = cx.dims(x).remove(axis);
        let widest = low.greater(&high);
        cx.at_least(&size, &widest + skipped, || {
            format!("axis {axis} is too short to mirror {widest} elements")
        })?;
        let before = cx.slice_axis(x, axis, &low - 1 + skipped, low, -1)?;
        let after = cx.slice_axis(x, axis, size - 1 - skipped, high, -1)?;
        x = cx.concat(&[before, x, after], axis)?;
    }
    Ok(x)
}
