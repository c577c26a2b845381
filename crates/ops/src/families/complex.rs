//! The parts of complex numbers, each of which is stored as a pair of floats.

use regraft_prim::{BinaryOp, Builder, Type, UnaryOp, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Complex" => OpSpec::one(|cx| cx.operands().and_then(|parts| join(cx, parts)));
    "Real" => OpSpec::one(|cx| Ok(parts_of_operand(cx)?[0])).shapes(super::same_shape);
    "Imag" => OpSpec::one(|cx| Ok(parts_of_operand(cx)?[1])).shapes(super::same_shape);
    "Angle" => OpSpec::one(angle).shapes(super::same_shape);
    "Conj" => OpSpec::one(conj).shapes(super::same_shape);
    "ComplexAbs" => OpSpec::one(|cx| super::unary::unary(cx, UnaryOp::Abs)).shapes(super::same_shape);
    "ConjugateTranspose" => OpSpec::one(|cx| super::layout::transpose(cx).and_then(|x| conjugate(cx, x)))
        .shapes(super::same_rank);
}

fn parts_of_operand(cx: &mut Lowering<'_>) -> Lowered<[Value; 2]> {
    let z = cx.operand(0)?;
    parts(cx, z)
}

/// The real and the imaginary part.
pub(super) fn parts(cx: &mut Lowering<'_>, z: Value) -> Lowered<[Value; 2]> {
    ensure!(cx.dtype(z).is_complex(), "{} is not complex", cx.ty(z));
    let (dtype, last) = (if cx.dtype(z) == DType::C64 { DType::F32 } else { DType::F64 }, cx.rank(z));
    let mut dims = cx.dims(z);
    dims.push(Size::new(2));
    let pairs = cx.bitcast(z, Type { dtype, dims })?;
    let imaginary = cx.slice_axis(pairs, last, Size::ONE, Size::ONE, 1)?;
    Ok([cx.convert(z, dtype)?, cx.remove_axes(imaginary, &[last])?])
}

/// The complex numbers with this real and imaginary part, which broadcast.
pub(super) fn join(cx: &mut Lowering<'_>, mut parts: [Value; 2]) -> Lowered<Value> {
    let dtype = if cx.dtype(parts[0]) == DType::F32 { DType::C64 } else { DType::C128 };
    let dims = Builder::broadcast_dims(&cx.dims(parts[0]), &cx.dims(parts[1]))?;
    for part in &mut parts {
        let spread = cx.broadcast(*part, &dims)?;
        *part = cx.insert_axis(spread, dims.len())?;
    }
    let pairs = cx.concat(&parts, dims.len())?;
    Ok(cx.bitcast(pairs, Type { dtype, dims })?)
}

/// The conjugate of a complex tensor; any other tensor itself.
pub(super) fn conjugate(cx: &mut Lowering<'_>, z: Value) -> Lowered<Value> {
    if !cx.dtype(z).is_complex() {
        return Ok(z);
    }
    let [real, imaginary] = parts(cx, z)?;
    let negated = cx.unary(UnaryOp::Neg, imaginary)?;
    join(cx, [real, negated])
}

/// `|z|²`, in the type of `z`.
pub(super) fn squared_magnitude(cx: &mut Lowering<'_>, z: Value) -> Lowered<Value> {
    let mirrored = conjugate(cx, z)?;
    cx.mul(mirrored, z)
}

fn conj(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let z = cx.operand(0)?;
    if cx.dtype(z).is_handle() {
        return Err(crate::LowerError::Unsupported("it is not implemented for variants".into()));
    }
    conjugate(cx, z)
}

fn angle(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [real, imaginary] = parts_of_operand(cx)?;
    Ok(cx.binary(BinaryOp::Atan2, imaginary, real)?)
}
