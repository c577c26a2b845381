//! Ops that read or change a shape, pass a tensor on, or fill one.

use regraft_prim::{Builder, Condition, Dims, Value};
use regraft_tensor::{DType, Shape, Size, Tensor};

use crate::lowering::ensure;
use crate::{Effects, LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Const" => OpSpec::one(|cx| cx.attr("value").map(|tensor| cx.constant(tensor)));
    "NoOp" => OpSpec::many(|_| Ok(Vec::new()));
    "Identity" | "Snapshot" | "StopGradient" | "PreventGradient" => OpSpec::one(|cx| cx.operand(0)).forwards();
    "IdentityN" => OpSpec::many(|cx| (0..cx.operand_count()).map(|index| cx.operand(index)).collect()).forwards();
    "PlaceholderWithDefault" => OpSpec::one(|cx| cx.operand(0)).effects(Effects::READS);
    "EnsureShape" => OpSpec::one(ensure_shape).effects(Effects::CHECKS);
    "Shape" => OpSpec::one(|cx| shape_of(cx, 0)).shapes(super::vector);
    "ShapeN" => OpSpec::many(|cx| (0..cx.operand_count()).map(|index| shape_of(cx, index)).collect())
        .shapes(|cx| Ok(vec![Shape::of_rank(1); cx.operand_count()]));
    "Size" => OpSpec::one(size);
    "Rank" => OpSpec::one(rank).shapes(super::scalar);
    "Reshape" => OpSpec::one(reshape);
    "ExpandDims" => OpSpec::one(expand_dims);
    "Squeeze" => OpSpec::one(squeeze);
    "BroadcastTo" => OpSpec::one(broadcast_to).shapes(|cx| listed_shape(cx, 1));
    "BroadcastArgs" => OpSpec::one(broadcast_args).shapes(super::vector);
    "Fill" => OpSpec::one(fill);
    "ZerosLike" => OpSpec::one(zeros_like).shapes(super::same_shape);
    "OnesLike" => OpSpec::one(ones_like).shapes(super::same_shape);
}

/// An operand that lists sizes. A scalar counts as a list of one.
fn size_list(cx: &mut Lowering<'_>, index: usize) -> Lowered<Value> {
    let list = cx.any_rank(index)?;
    ensure!(cx.rank(list) <= 1, "a shape must be a vector, not {}", cx.ty(list));
    Ok(list)
}

pub(super) fn listed_dims(cx: &mut Lowering<'_>, index: usize) -> Lowered<Dims> {
    let list = size_list(cx, index)?;
    cx.extents(list, "the shape")
}

/// The shape rule of an op whose result has the shape that an operand lists.
pub(super) fn listed_shape(cx: &mut Lowering<'_>, index: usize) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::of_sizes(&listed_dims(cx, index)?)])
}

/// Sizes as a tensor of the type `out_type`, which they must fit.
fn sizes_as_output(cx: &mut Lowering<'_>, dims: &[usize], sizes: &[Size]) -> Lowered<Value> {
    let dtype = cx.attr("out_type")?;
    let too_large =
        sizes.iter().filter_map(Size::known).find(|&size| dtype == DType::I32 && size > i32::MAX.into());
    ensure!(too_large.is_none(), "the size {} does not fit in i32", too_large.unwrap_or_default());
    Ok(cx.sizes(dtype, dims, sizes)?)
}

fn shape_of(cx: &mut Lowering<'_>, index: usize) -> Lowered<Value> {
    let x = cx.operand(index)?;
    sizes_as_output(cx, &[cx.rank(x)], &cx.dims(x))
}

fn size(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.any_rank(0)?;
    sizes_as_output(cx, &[], &[cx.ty(x).count()])
}

fn rank(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    cx.size_as(DType::I32, &cx.rank(x).into())
}

fn ensure_shape(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let claim = cx.attr::<&Shape>("shape")?;
    let Some(claimed) = claim.dims() else { return cx.operand(0) };
    let x = cx.ranked(0, claimed.len())?;
    let mut dims = cx.dims(x);
    for (size, claimed) in dims.iter_mut().zip(claimed) {
        if let Some(claimed) = claimed {
            *size = cx.unify(size, claimed, |b| format!("{} does not have the shape {claim}", b.ty(x)))?;
        }
    }
    Ok(cx.reshape(x, &dims)?)
}

fn reshape(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, list) = (cx.any_rank(0)?, size_list(cx, 1)?);
    let (mut dims, mut free) = (Dims::new(), None);
    for (axis, size) in cx.partial(list)?.into_iter().enumerate() {
        dims.push(match size {
            Some(size) if size == -1 => {
                ensure!(free.replace(axis).is_none(), "only one size may be -1");
                Size::ONE
            }
            Some(size) if size.known().is_some() || cx.is_natural(&size) => size,
            _ => cx.unknown_size("the new shape")?,
        });
    }
    if let Some(axis) = free {
        dims[axis] = remaining_size(cx, &cx.dims(x), &dims)?;
    }
    Ok(cx.reshape(x, &dims)?)
}

/// What a -1 stands for beside the sizes `others`. If one of those is 0, zeros are left out on both sides.
fn remaining_size(cx: &mut Lowering<'_>, old: &[Size], others: &[Size]) -> Lowered<Size> {
    let (count, taken): (Size, Size) = (old.iter().product(), others.iter().product());
    if taken == 0 && old.iter().chain(others).all(|size| size.known().is_some()) {
        let nonzero = |dims: &[Size]| dims.iter().map(|size| size.greater(1)).product::<Size>();
        return Ok(nonzero(old).floor_div(nonzero(others)));
    }
    match count.exact_div(&taken) {
        Some(size) if count != 0 || taken.known().is_some() => Ok(size),
        _ if taken.is_at_least(1) || taken.known().is_some_and(|taken| taken < 0) => {
            Ok(count.floor_div(taken))
        }
        _ => cx.unknown_size("the size that -1 stands for"),
    }
}

fn expand_dims(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, axis) = (cx.operand(0)?, cx.integer(1)?);
    cx.insert_axis(x, cx.axis(axis, cx.rank(x) + 1)?)
}

fn squeeze(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, listed) = (cx.operand(0)?, cx.attr::<Vec<i64>>("squeeze_dims")?);
    let dims = cx.dims(x);
    let mut axes = listed.iter().map(|&axis| cx.axis(axis, dims.len())).collect::<Lowered<Vec<_>>>()?;
    if listed.is_empty() {
        if !dims.iter().all(|size| size.known().is_some() || size.is_at_least(2)) {
            return Err(LowerError::NotStatic("which axes have size 1".into()));
        }
        axes.extend((0..dims.len()).filter(|&axis| dims[axis] == 1));
    }
    cx.remove_axes(x, &axes)
}

fn broadcast_to(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, dims) = (cx.operand(0)?, listed_dims(cx, 1)?);
    Ok(cx.broadcast(x, &dims)?)
}

fn broadcast_args(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (list, shapes) = (cx.operand(0)?, [listed_dims(cx, 0)?, listed_dims(cx, 1)?]);
    let (dtype, dims) = (cx.dtype(list), Builder::broadcast_dims(&shapes[0], &shapes[1])?);
    for (from, to) in shapes.iter().flat_map(|shape| shape.iter().rev().zip(dims.iter().rev())) {
        let message =
            |_: &Builder| format!("the shapes {:?} and {:?} do not broadcast", shapes[0], shapes[1]);
        cx.require(Condition::BroadcastsTo(from.clone(), to.clone()), message)?;
    }
    Ok(cx.sizes(dtype, &[dims.len()], &dims)?)
}

fn fill(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (dims, value) = (listed_dims(cx, 0)?, cx.single(1)?);
    Ok(cx.broadcast(value, &dims)?)
}

/// Zero, `false` or the empty string, as a scalar of the element type of `x`.
pub(super) fn zero_of(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let dtype = cx.dtype(x);
    let zero =
        Tensor::zeros(dtype, &[]).map_err(|_| LowerError::Unsupported(format!("{dtype} has no zero")))?;
    Ok(cx.constant(zero))
}

fn zeros_like(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let (zero, dims) = (zero_of(cx, x)?, cx.dims(x));
    Ok(cx.broadcast(zero, &dims)?)
}

fn ones_like(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let (one, dims) = (cx.like(x, 1.0)?, cx.dims(x));
    Ok(cx.broadcast(one, &dims)?)
}
