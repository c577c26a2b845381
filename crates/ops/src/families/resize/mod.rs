//! Resizing, cropping and warping of images. Positions are computed in `f32`, as TensorFlow's are, since
//! their rounding decides which pixel is read.

mod filtered;
mod glimpse;
mod warp;

use regraft_prim::{ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Size, Tensor};

use super::formula::{Formula, of};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ResizeBilinear" => OpSpec::one(|cx| Resize::of(cx)?.bilinear(cx, DType::F32)).shapes(resized_shape);
    "ResizeNearestNeighbor" => OpSpec::one(|cx| Resize::of(cx)?.nearest(cx)).shapes(resized_shape);
    "ResizeBicubic" => OpSpec::one(|cx| Resize::of(cx)?.bicubic(cx)).shapes(resized_shape);
}

/// A bicubic sample's position between two pixels is rounded to so many steps.
const CUBIC_STEPS: f64 = 1024.0;

/// The shape of the first operand, with the height and width that the second lists.
fn resized_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (image, list) = (cx.ranked(0, 4)?, cx.ranked(1, 1)?);
    let mut dims: Vec<_> = cx.dims(image).into_iter().map(Some).collect();
    let listed = cx.partial(list).ok().filter(|sizes| sizes.len() == 2).unwrap_or(vec![None; 2]);
    dims.splice(1..3, listed.into_iter().map(|size| size.filter(|size| size.known().is_none_or(|n| n >= 0))));
    Ok(vec![Shape::new(dims)])
}

/// An operand that lists a height and a width.
fn target_size(cx: &mut Lowering<'_>, index: usize) -> Lowered<[Size; 2]> {
    let list = cx.ranked(index, 1)?;
    let length = cx.ty(list).count();
    cx.unify(&length, &Size::new(2), |_| format!("the new size must have 2 elements, not {length}"))?;
    let list = cx.reshape(list, &[Size::new(2)])?;
    let sizes = cx.extents(list, "the new size")?;
    for size in &sizes {
        cx.at_least(size, 1, || "the new height and width must be positive".into())?;
    }
    Ok([sizes[0].clone(), sizes[1].clone()])
}

/// Rounds halves away from zero.
fn rounded(x: Value) -> Formula {
    let half = || of(x).floor() + 0.5;
    let up = half().below(x) | half().equals(x) & of(0.0).below(x);
    up.select(of(x).floor() + 1.0, of(x).floor())
}

/// A whole position as an index, at most `last`.
fn index(position: Formula, last: Value) -> Formula {
    position.to(DType::I64).min(last).max(0.0)
}

/// A batch of images, and how to lay a new grid over them.
pub(super) struct Resize {
    image: Value,
    size: [Size; 2],
    align_corners: bool,
    half_pixel_centers: bool,
}

impl Resize {
    fn of(cx: &mut Lowering<'_>) -> Lowered<Resize> {
        Resize::new(cx, cx.attr("align_corners")?, cx.attr("half_pixel_centers")?)
    }

    /// Of the first operand, to the size that the second lists.
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        align_corners: bool,
        half_pixel_centers: bool,
    ) -> Lowered<Resize> {
        ensure!(!(align_corners && half_pixel_centers), "`align_corners` excludes `half_pixel_centers`");
        let (image, size) = (cx.ranked(0, 4)?, target_size(cx, 1)?);
        for size in &cx.dims(image)[1..] {
            cx.at_least(size, 1, || "an image must have pixels and channels".into())?;
        }
        Ok(Resize { image, size, align_corners, half_pixel_centers })
    }

    /// Where each new pixel lies along axis 1 or 2, and the index of the last old one.
    fn positions(&self, cx: &mut Lowering<'_>, axis: usize) -> Lowered<(Value, Value)> {
        let (old, new) = (cx.dims(self.image).remove(axis), &self.size[axis - 1]);
        let ends = if self.align_corners { (new - 1).lesser(1) } else { Size::ZERO };
        let scale = of(cx.size_as(DType::F32, &(&old - &ends))?) / cx.size_as(DType::F32, &(new - &ends))?;
        let steps = of(cx.iota(DType::I64, new.clone())?).to(DType::F32);
        let steps = if self.half_pixel_centers { steps + 0.5 } else { steps };
        Ok(((steps * scale).build(cx)?, cx.size_as(DType::I64, &(old - 1))?))
    }

    /// The same, with whole numbers at the centers of the old pixels.
    fn centers(&self, cx: &mut Lowering<'_>, axis: usize) -> Lowered<(Value, Value)> {
        let (at, last) = self.positions(cx, axis)?;
        Ok((if self.half_pixel_centers { (of(at) - 0.5).build(cx)? } else { at }, last))
    }

    fn nearest(&self, cx: &mut Lowering<'_>) -> Lowered<Value> {
        [2, 1].into_iter().try_fold(self.image, |image, axis| {
            let (at, last) = self.positions(cx, axis)?;
            let picks =
                index(if self.align_corners { rounded(at) } else { of(at).floor() }, last).build(cx)?;
            Ok(cx.gather(image, picks, axis, 0)?)
        })
    }

    pub(super) fn bilinear(&self, cx: &mut Lowering<'_>, dtype: DType) -> Lowered<Value> {
        // An image that keeps its size is copied, so its infinities do not turn into NaN.
        let old = cx.dims(self.image);
        let changes = [&old[1] - &self.size[0], &old[2] - &self.size[1]];
        if changes.iter().all(|change| *change == 0) {
            return of(self.image).to(dtype).build(cx);
        }
        let is_copy = if changes.iter().any(|change| change.known().is_some_and(|change| change != 0)) {
            None
        } else {
            let (rows, columns) =
                (cx.size_as(DType::I64, &changes[0])?, cx.size_as(DType::I64, &changes[1])?);
            Some((of(rows).equals(0.0) & of(columns).equals(0.0)).build(cx)?)
        };
        [2, 1].into_iter().try_fold(self.image, |image, axis| {
            let (at, last) = self.centers(cx, axis)?;
            let [low, high] = [UnaryOp::Floor, UnaryOp::Ceil].map(|round| {
                let picks = index(of(at).unary(round), last).build(cx)?;
                of(cx.gather(image, picks, axis, 0)?).to(dtype).build(cx)
            });
            let (low, share) = (low?, (of(at) - of(at).floor()).to(dtype).build(cx)?);
            let mixed = of(low) + (of(high?) - low) * cx.along(share, axis, 4)?;
            if let Some(is_copy) = is_copy { of(is_copy).select(low, mixed) } else { mixed }.build(cx)
        })
    }

    /// With half-pixel centers, the kernel is Keys's and taps beyond the edge are dropped; else they repeat it.
    fn bicubic(&self, cx: &mut Lowering<'_>) -> Lowered<Value> {
        let a = if self.half_pixel_centers { -0.5 } else { -0.75 };
        let offsets = cx.constant(Tensor::vector([-1f32, 0.0, 1.0, 2.0]));
        let image = cx.convert(self.image, DType::F32)?;
        [1, 2].into_iter().try_fold(image, |image, axis| {
            let (at, last) = self.centers(cx, axis)?;
            let at = cx.insert_axis(at, 1)?;
            let share = ((of(at) - of(at).floor()) * CUBIC_STEPS).unary(UnaryOp::Round) / CUBIC_STEPS;
            let x = (share - offsets).unary(UnaryOp::Abs).to(DType::F64).build(cx)?;
            let near = (of(x) * (a + 2.0) - (a + 3.0)) * x * x + 1.0;
            let far = ((of(x) * a - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a;
            let mut weights = of(x).at_most(1.0).select(near, far).to(DType::F32).build(cx)?;
            let taps = (of(at).floor() + offsets).build(cx)?;
            let picks = index(of(taps), last).build(cx)?;
            if self.half_pixel_centers {
                weights = of(taps).to(DType::I64).equals(picks).select(weights, 0.0).build(cx)?;
                weights = (of(weights) / cx.reduce(ReduceOp::Sum, weights, &[1])?).build(cx)?;
            }
            let mut dims = cx.dims(weights);
            dims.resize(5 - axis, Size::ONE);
            let terms = (of(cx.gather(image, picks, axis, 0)?) * cx.reshape(weights, &dims)?).build(cx)?;
            let sums = cx.reduce(ReduceOp::Sum, terms, &[axis + 1])?;
            cx.remove_axes(sums, &[axis + 1])
        })
    }
}
