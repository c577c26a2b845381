//! Bilinear resizing of codes, in fixed point.

use regraft_prim::{UnaryOp, Value};
use regraft_tensor::DType::{F32, I64, QI32, QU8};
use regraft_tensor::Size;

use super::formula::formula;
use super::{on_images, range, require_kernel};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, register_ops};

register_ops! {
    "QuantizedResizeBilinear" => on_images(resize);
}

fn resize(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, list, [min, max]) = (cx.ranked(0, 4)?, cx.ranked(1, 1)?, range(cx, 2)?);
    let (dtype, dims, sizes) = (cx.dtype(x), cx.dims(x), cx.extents(list, "the new size")?);
    require_kernel(cx, matches!(dtype, F32 | QU8 | QI32))?;
    ensure!(sizes.len() == 2, "the new size must be a height and a width");
    for size in dims.iter().chain(&sizes) {
        cx.at_least(size, 1, || "the images must not be empty, before or after".into())?;
    }
    if dims[1..3] == sizes[..] {
        return Ok(vec![x, min, max]);
    }
    if dims[1..3].iter().chain(&sizes).any(|size| size.known().is_none()) {
        cx.only_for_shapes("whether the size changes")?;
    }
    let [above, below, down] = neighbours(cx, &dims[1], &sizes[0], 1)?;
    let [left, right, across] = neighbours(cx, &dims[2], &sizes[1], 2)?;
    let operands = [x, above, below, down, left, right, across];
    let [resized] = formula(cx, operands, |[x, above, below, down, left, right, across]| {
        // The kernel reads even a 32-bit code as an `f32`.
        let x = x.cast(F32).cast(if dtype == F32 { F32 } else { I64 });
        let rows = [above, below].map(|row| [left, right].map(|column| x.gather(row, 1).gather(column, 2)));
        if dtype == F32 {
            let [top, bottom] = rows.map(|[left, right]| left + (right - left) * across);
            return [top + (bottom - top) * down];
        }
        let one = f64::from(if dtype == QU8 { 1 << 7 } else { 1 << 30 });
        let [down, across] = [down, across].map(|weight| (weight * one).cast(I64));
        let [top, bottom] = rows.map(|[left, right]| left * one + (right - left) * across);
        [((top + (bottom - top) / one * down + one / 2.0) / one).cast(dtype)]
    })?;
    Ok(vec![resized, min, max])
}

/// For each new position along an axis, the old ones before and after it, and the weight of the latter.
fn neighbours(cx: &mut Lowering<'_>, old: &Size, new: &Size, axis: usize) -> Lowered<[Value; 3]> {
    let corner = i64::from(cx.attr::<bool>("align_corners")? && *new != 1);
    let center = if cx.attr("half_pixel_centers")? { 0.5 } else { 0.0 };
    let (spans, last) = ([cx.size_as(F32, &(old - corner))?, cx.size_as(F32, &(new - corner))?], old - 1);
    let operands = [cx.iota(I64, new.clone())?, spans[0], spans[1], cx.size_as(I64, &last)?];
    let [before, after, weight] = formula(cx, operands, |[position, old, new, last]| {
        let source = (position.cast(F32) + center) * (old / new) - center;
        let after = source.unary(UnaryOp::Ceil).cast(I64).min(last);
        [source.floor().cast(I64).max(0.0).min(after), after, source - source.floor()]
    })?;
    Ok([before, after, cx.along(weight, axis, 4)?])
}
