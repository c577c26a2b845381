//! Ops that sample images at positions that the data gives.

use regraft_prim::{BinaryOp, Condition, Padding, UnaryOp, Value};
use regraft_tensor::{DType, Size};

use super::{index, rounded, target_size};
use crate::families::formula::{Formula, of};
use crate::families::window::of_rank;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "CropAndResize" => OpSpec::one(crop_and_resize).shapes(of_rank::<4>);
    "ImageProjectiveTransformV2" | "ImageProjectiveTransformV3" =>
        OpSpec::one(project).shapes(of_rank::<4>);
}

/// A batch of images to read pixels from. Positions broadcast to `[samples, height, width, 1]`.
struct Sampler {
    pixels: Value,
    /// Which image each sample is from.
    images: Value,
    /// The indices of the last row and column.
    last: [Value; 2],
}

impl Sampler {
    fn new(cx: &mut Lowering<'_>, image: Value, images: Value) -> Lowered<Sampler> {
        let dims = cx.dims(image);
        let pixels = cx.reshape(image, &[dims[..3].iter().product(), dims[3].clone()])?;
        let last = [cx.size_as(DType::I64, &(&dims[1] - 1))?, cx.size_as(DType::I64, &(&dims[2] - 1))?];
        Ok(Sampler { pixels, images: cx.along(images, 0, 4)?, last })
    }

    fn contains(&self, [y, x]: [Value; 2]) -> Formula {
        let within = |at, last| of(0.0).at_most(at) & of(at).at_most(of(last).to(DType::F32));
        within(y, self.last[0]) & within(x, self.last[1])
    }

    /// The pixels at whole positions. Any pixel stands for one outside.
    fn read(&self, cx: &mut Lowering<'_>, [y, x]: [Value; 2]) -> Lowered<Value> {
        let [rows, columns] = self.last;
        let row = of(self.images) * (of(rows) + 1.0) + index(of(y), rows);
        let picks = (row * (of(columns) + 1.0) + index(of(x), columns)).build(cx)?;
        let picks = cx.remove_axes(picks, &[3])?;
        Ok(cx.gather(self.pixels, picks, 0, 0)?)
    }
}

/// A matrix's `N` columns, each laid along the first of four axes.
fn columns<const N: usize>(cx: &mut Lowering<'_>, matrix: Value, what: &str) -> Lowered<[Value; N]> {
    let width = cx.dims(matrix).remove(1);
    cx.unify(&width, &N.into(), |_| format!("{what} must have {N} columns, not {width}"))?;
    let mut columns = [matrix; N];
    for (at, column) in columns.iter_mut().enumerate() {
        let slice = cx.slice_axis(matrix, 1, at.into(), Size::ONE, 1)?;
        *column = cx.along(slice, 0, 4)?;
    }
    Ok(columns)
}

fn both(cx: &mut Lowering<'_>, [y, x]: [Formula; 2]) -> Lowered<[Value; 2]> {
    Ok([y.build(cx)?, x.build(cx)?])
}

/// The boxes, which must be finite, and the image of each, which must be in the batch.
fn boxes(cx: &mut Lowering<'_>, batch: &Size) -> Lowered<(Value, Value)> {
    let (boxes, images) = (cx.ranked(1, 2)?, cx.ranked(2, 1)?);
    let (count, given) = (cx.dims(boxes).remove(0), cx.ty(images).count());
    let count = cx.unify(&count, &given, |_| format!("there are {given} indices for {count} boxes"))?;
    let (boxes, images) = {
        let width = cx.dims(boxes).remove(1);
        (cx.reshape(boxes, &[count.clone(), width])?, cx.reshape(images, &[count])?)
    };
    let (images, batch) = (cx.convert(images, DType::I64)?, cx.size_as(DType::I64, batch)?);
    let known = (of(0.0).at_most(images) & of(images).below(batch)).build(cx)?;
    let finite = of(boxes).unary(UnaryOp::Abs).below(f64::INFINITY).build(cx)?;
    let boxes = cx.check(boxes, finite, "a box is not finite")?;
    Ok((boxes, cx.check(images, known, "a box's index lies outside the batch")?))
}

fn crop_and_resize(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (image, size) = (cx.ranked(0, 4)?, target_size(cx, 3)?);
    let dims = cx.dims(image);
    cx.at_least(&dims[1].lesser(&dims[2]), 1, || "an image must have pixels".into())?;
    let (boxes, images) = boxes(cx, &dims[0])?;
    let (sampler, corners) = (Sampler::new(cx, image, images)?, columns::<4>(cx, boxes, "the boxes")?);
    let [y, x] = [0, 1].map(|axis| -> Lowered<Formula> {
        let (from, to, last) = (corners[axis], corners[axis + 2], || of(sampler.last[axis]).to(DType::F32));
        let gaps = cx.size_as(DType::F32, &(&size[axis] - 1))?;
        let steps = of(cx.positions(&size[axis], axis + 1, 4)?).to(DType::F32);
        let spread = of(from) * last() + steps * ((of(to) - from) * last() / gaps);
        Ok(of(gaps).equals(0.0).select((of(from) + to) * 0.5 * last(), spread))
    });
    let (at, is_nearest) = (both(cx, [y?, x?])?, cx.attr::<&str>("method")? == "nearest");
    let mut read = |at| {
        let at = both(cx, at)?;
        of(sampler.read(cx, at)?).to(DType::F32).build(cx)
    };
    let mut mixed = || -> Lowered<Formula> {
        let share = |axis: usize| of(at[axis]) - of(at[axis]).floor();
        let mut corner = |down, across| read([of(at[0]).unary(down), of(at[1]).unary(across)]);
        let [top, bottom] = [UnaryOp::Floor, UnaryOp::Ceil].map(|down| {
            corner(down, UnaryOp::Floor).and_then(|left| Ok([left, corner(down, UnaryOp::Ceil)?]))
        });
        let row = |[left, right]: [Value; 2]| of(left) + (of(right) - left) * share(1);
        let (top, bottom) = (top?, bottom?);
        Ok(row(top) + (row(bottom) - row(top)) * share(0))
    };
    let sampled = if is_nearest { of(read(at.map(rounded))?) } else { mixed()? };
    let outside = f64::from(cx.attr::<f32>("extrapolation_value")?);
    sampler.contains(at).select(sampled, outside).build(cx)
}

/// Brings positions back onto an axis whose last index is `last`, as `fill_mode` says.
fn fold(cx: &mut Lowering<'_>, at: Value, last: Value) -> Lowered<Value> {
    let last = cx.convert(last, DType::F32)?;
    let length = || of(last) + 1.0;
    let folded = match cx.attr("fill_mode")? {
        "CONSTANT" => return Ok(at),
        "NEAREST" => of(at),
        "REFLECT" => {
            let turn = of(at).binary(BinaryOp::Rem, length() * 2.0).build(cx)?;
            let before = of(turn).below(of(0.0) - length()).select(length() * 2.0 + turn, of(-1.0) - turn);
            let after = of(turn).below(length()).select(turn, length() * 2.0 - turn - 1.0);
            of(at).below(0.0).select(before, after)
        }
        // As in SciPy, laps are counted in units of one less than the length.
        "WRAP" => {
            let laps = || (of(at).unary(UnaryOp::Abs) / of(last).max(1.0)).floor();
            let after = of(last).below(at).select(of(at) - length() * laps(), at);
            of(at).below(0.0).select(of(at) + length() * (laps() + 1.0), after)
        }
        other => return Err(LowerError::invalid(format!("there is no fill mode called {other}"))),
    };
    folded.max(0.0).min(last).build(cx)
}

fn project(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (mut image, transforms, size) = (cx.ranked(0, 4)?, cx.ranked(1, 2)?, target_size(cx, 2)?);
    let fill = if cx.op().ends_with('3') { cx.ranked(3, 0)? } else { cx.scalar(DType::F32, 0.0)? };
    let (dtype, mut dims, count) = (cx.dtype(image), cx.dims(image), cx.dims(transforms).remove(0));
    let fill = cx.convert(fill, dtype)?;
    cx.require(Condition::BroadcastsTo(count, dims[0].clone()), |_| {
        "there must be one transform, or one for each image".into()
    })?;
    // An image without pixels gets one of the fill value to read.
    let lacking =
        |axis: usize| if matches!(axis, 1 | 2) { (Size::ONE - &dims[axis]).greater(0) } else { Size::ZERO };
    let padding = [0, 1, 2, 3].map(|axis| Padding { low: Size::ZERO, high: lacking(axis), interior: 0 });
    image = cx.pad(image, fill, &padding)?;
    let transforms = {
        let width = cx.dims(transforms).remove(1);
        cx.broadcast(transforms, &[dims[0].clone(), width])?
    };
    let (t, images) =
        (columns::<8>(cx, transforms, "the transforms")?, cx.iota(DType::I64, dims[0].clone())?);
    let sampler = Sampler::new(cx, image, images)?;
    let grid = [cx.positions(&size[0], 1, 4)?, cx.positions(&size[1], 2, 4)?];
    let [row, column] = both(cx, grid.map(|steps| of(steps).to(DType::F32)))?;
    let linear = |first: usize| of(t[first]) * column + of(t[first + 1]) * row;
    let depth = (linear(6) + 1.0).build(cx)?;
    let [y, x] = both(cx, [(linear(3) + t[5]) / depth, (linear(0) + t[2]) / depth])?;
    let (y, x) = (fold(cx, y, sampler.last[0])?, fold(cx, x, sampler.last[1])?);
    let interpolation = cx.attr("interpolation")?;
    let mut read = |at| -> Lowered<Formula> {
        let at = both(cx, at)?;
        Ok(sampler.contains(at).select(sampler.read(cx, at)?, fill))
    };
    let sampled = match interpolation {
        "NEAREST" => read([y, x].map(rounded))?,
        "BILINEAR" => {
            let mix = |at: Value, low: Formula, high: Formula| {
                (of(at).floor() + 1.0 - at) * low + (of(at) - of(at).floor()) * high
            };
            let [top, bottom] = [0.0, 1.0].map(|down| -> Lowered<Formula> {
                let [left, right] =
                    [0.0, 1.0].map(|across| read([of(y).floor() + down, of(x).floor() + across]));
                Ok(mix(x, left?.to(DType::F32), right?.to(DType::F32)))
            });
            mix(y, top?, bottom?).to(dtype)
        }
        other => return Err(LowerError::invalid(format!("there is no interpolation called {other}"))),
    };
    let result = of(depth).equals(0.0).select(fill, sampled).build(cx)?;
    dims[1..3].clone_from_slice(&size);
    Ok(cx.reshape(result, &dims)?)
}
