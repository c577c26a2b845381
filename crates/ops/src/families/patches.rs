//! Ops that lay out or search the elements under each window.

use regraft_prim::{Padding, ReduceOp, Value, WindowAxis};
use regraft_tensor::{DType, Size, bf16, f16};

use super::formula::of;
use super::shape::zero_of;
use super::window::{Layout, centered, of_rank};
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ExtractImagePatches" => OpSpec::one(|cx| extract(cx, 2));
    "ExtractVolumePatches" => OpSpec::one(|cx| extract(cx, 3));
    "Dilation2D" => OpSpec::one(dilate).shapes(of_rank::<4>);
}

/// What lies under each window of `x`, padded with `fill`, as `[batch, windows.., taps, channels]`.
pub(super) fn patches(cx: &mut Lowering<'_>, x: Value, fill: Value, window: &[WindowAxis]) -> Lowered<Value> {
    let (mut dims, n) = (cx.dims(x), window.len());
    let mut padding = vec![Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }; n + 2];
    for (padding, axis) in padding[1..].iter_mut().zip(window) {
        (padding.low, padding.high) = (axis.low.clone(), axis.high.clone());
    }
    let mut x = cx.pad(x, fill, &padding)?;
    for (index, axis) in window.iter().enumerate().rev() {
        let count = axis.count(&dims[index + 1]);
        cx.at_least(&count, 0, || format!("a window that spans {} does not fit", axis.span()))?;
        let (starts, taps) = (cx.positions(&count, 0, 2)?, cx.positions(&axis.size.into(), 1, 2)?);
        let picks = (of(starts) * axis.stride as f64 + of(taps) * axis.dilation as f64).build(cx)?;
        (x, dims[index + 1]) = (cx.gather(x, picks, index + 1, 0)?, count);
    }
    let (starts, taps) = ((1..=n).map(|axis| 2 * axis - 1), (1..=n).map(|axis| 2 * axis));
    let order: Vec<_> = [0].into_iter().chain(starts).chain(taps).chain([2 * n + 1]).collect();
    let x = cx.transpose(x, &order)?;
    dims.insert(n + 1, window.iter().map(|axis| Size::from(axis.size)).product());
    Ok(cx.reshape(x, &dims)?)
}

/// The least finite value of a type.
pub(super) fn lowest(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => f16::MIN.into(),
        DType::BF16 => bf16::MIN.into(),
        DType::F32 => f32::MIN.into(),
        DType::F64 => f64::MIN,
        DType::I8 => i8::MIN.into(),
        DType::I16 => i16::MIN.into(),
        DType::I32 => i32::MIN.into(),
        DType::I64 => i64::MIN as f64,
        _ => 0.0,
    }
}

fn extract(cx: &mut Lowering<'_>, spatial_axes: usize) -> Lowered<Value> {
    let layout = Layout::of(cx, spatial_axes)?;
    let (x, sizes) = (layout.image(cx, 0)?, layout.spatial(cx.attr("ksizes")?, "ksizes")?);
    let x = if spatial_axes == 3 { centered(cx, layout, x, &sizes)? } else { x };
    let (window, zero) = (layout.windows(cx, &cx.dims(x), &sizes, cx.attr("strides")?)?, zero_of(cx, x)?);
    let patches = patches(cx, x, zero, &window)?;
    let mut dims = cx.dims(patches);
    let depth = dims.drain(spatial_axes + 1..).product();
    dims.push(depth);
    Ok(cx.reshape(patches, &dims)?)
}

/// The greatest sum of an element and its tap. Padding and NaN take no part.
fn dilate(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let layout = Layout::of(cx, 2)?;
    let (x, filter) = (layout.image(cx, 0)?, cx.ranked(1, 3)?);
    let (mut dims, taps) = (cx.dims(x), cx.dims(filter));
    dims[3] = cx.unify(&dims[3], &taps[2], |_| "the filter and the input differ in depth".into())?;
    let sizes = [cx.number(&taps[0], "the filter's size")?, cx.number(&taps[1], "the filter's size")?];
    let window = layout.windows(cx, &dims, &sizes, cx.attr("strides")?)?;
    let (x, filter) = (cx.reshape(x, &dims)?, cx.reshape(filter, &[&taps[0] * &taps[1], dims[3].clone()])?);
    let (zero, least) = (zero_of(cx, x)?, lowest(cx.dtype(x)));
    let sums = (of(patches(cx, x, zero, &window)?) + filter).build(cx)?;
    (dims[0], dims[3]) = (Size::ONE, Size::ONE);
    let (yes, no) = (cx.scalar(DType::Bool, 1.0)?, cx.scalar(DType::Bool, 0.0)?);
    let everywhere = cx.broadcast(yes, &dims)?;
    let counts = of(patches(cx, everywhere, no, &window)?) & of(least).below(sums);
    let sums = counts.select(sums, least).build(cx)?;
    let greatest = cx.reduce(ReduceOp::Max, sums, &[3])?;
    cx.remove_axes(greatest, &[3])
}
