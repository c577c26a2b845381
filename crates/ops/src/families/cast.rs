//! Changes of element type.

use regraft_prim::{BinaryOp, Comparison, Type, Value};
use regraft_tensor::{DType, Size, Tensor};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Cast" => OpSpec::one(cast).shapes(super::same_shape);
    "Bitcast" => OpSpec::one(bitcast);
}

/// The bits that a float type stores after the point.
fn fraction_bits(dtype: DType) -> Option<u32> {
    match dtype {
        DType::BF16 => Some(7),
        DType::F16 => Some(10),
        DType::F32 => Some(23),
        DType::F64 => Some(52),
        _ => None,
    }
}

fn cast(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (mut x, to) = (cx.operand(0)?, cx.attr("DstT")?);
    let from = cx.dtype(x);
    if cx.attr("Truncate")? && from != to && [from, to].into_iter().any(DType::is_complex) {
        return Err(LowerError::Unsupported(
            "TensorFlow's own kernel truncates complex numbers wrongly".into(),
        ));
    }
    let bits = match from {
        DType::F32 => Some(DType::I32),
        DType::F64 => Some(DType::I64),
        _ => None,
    };
    let lost = fraction_bits(from).zip(fraction_bits(to)).and_then(|(from, to)| from.checked_sub(to));
    if let (true, Some(bits), Some(lost @ 1..)) = (cx.attr("Truncate")?, bits, lost) {
        // Clearing the bits that will be lost leaves nothing to round. It could turn a NaN into an infinity.
        let dims = cx.dims(x);
        let (raw, mask) =
            (cx.bitcast(x, Type::new(bits, &dims))?, Tensor::from_i64s(bits, &[], &[-1 << lost])?);
        let mask = cx.constant(mask);
        let cleared = cx.binary(BinaryOp::And, raw, mask)?;
        let cleared = cx.bitcast(cleared, Type::new(from, &dims))?;
        let is_nan = cx.compare(Comparison::NotEqual, x, x)?;
        x = cx.select(is_nan, x, cleared)?;
    }
    Ok(cx.convert(x, to)?)
}

/// A wider element takes up the last axis; a narrower one adds an axis.
fn bitcast(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, dtype) = (cx.operand(0)?, cx.attr::<DType>("type")?);
    let widths = cx.dtype(x).byte_size().zip(dtype.byte_size());
    let (from, to) = widths.ok_or_else(|| LowerError::invalid("only elements of a fixed size have bits"))?;
    let mut dims = cx.dims(x);
    if from > to {
        dims.push(Size::from(from / to));
    } else if from < to {
        ensure!(!dims.is_empty(), "a scalar is too narrow for {dtype}");
        let last = dims.remove(dims.len() - 1);
        cx.unify(&last, &(to / from).into(), |_| format!("{last} elements do not make one {dtype}"))?;
    }
    Ok(cx.bitcast(x, Type { dtype, dims })?)
}
