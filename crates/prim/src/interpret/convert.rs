//! Changes of element type.

use num_traits::AsPrimitive;
use regraft_tensor::{Complex32, Complex64, DType, Element, Tensor, bf16, f16};

use super::storage::{lacks, map};
use crate::Result;

/// The plain integer type that a quantized one computes as; any other type itself.
pub(super) fn numeric_type(dtype: DType) -> DType {
    use DType::*;
    if matches!(dtype, QI8 | QU8 | QI16 | QU16 | QI32) { dtype.storage() } else { dtype }
}

pub(super) fn bitcast(x: &Tensor, dtype: DType, dims: &[usize]) -> Result<Tensor> {
    if x.dtype().byte_size() == dtype.byte_size() {
        return Ok(x.reinterpret(dtype)?.reshape(dims)?);
    }
    Ok(Tensor::from_bytes(dtype, dims, x.bytes()?)?)
}

/// See [`Prim::Convert`](crate::Prim::Convert). Most pairs go through the widest type of the source's kind.
pub(super) fn convert(x: &Tensor, dtype: DType) -> Result<Tensor> {
    use DType::*;
    if x.dtype() == dtype {
        return Ok(x.clone());
    }
    if let (true, Some(element)) = (x.is_splat(), x.single()) {
        return Ok(convert(&element, dtype)?.splat(x.dims())?);
    }
    let wider = match (numeric_type(x.dtype()), numeric_type(dtype)) {
        (from, to) if from == to => return Ok(x.reinterpret(dtype)?),
        (_, to) if to != dtype => convert(x, to),
        (F32, F16) => map(x, f16::from_f32),
        (F32, BF16) => map(x, bf16::from_f32),
        // TensorFlow rounds twice too.
        (_, F16 | BF16) => convert(x, F32),
        (F16, _) => map(x, f16::to_f32),
        (BF16, _) => map(x, bf16::to_f32),
        (F32, _) => map(x, |x: f32| f64::from(x)),
        (Bool, _) => widen::<bool>(x),
        (I8, _) => widen::<i8>(x),
        (I16, _) => widen::<i16>(x),
        (I32, _) => widen::<i32>(x),
        (U8, _) => widen::<u8>(x),
        (U16, _) => widen::<u16>(x),
        (U32, _) => widen::<u32>(x),
        (C64, _) => map(x, |z: Complex32| Complex64::new(z.re.into(), z.im.into())),
        (C128, C64) => map(x, |z: Complex64| Complex32::new(z.re as f32, z.im as f32)),
        (C128, _) => map(x, |z: Complex64| z.re),
        (F64, C64 | C128) => map(x, |x: f64| Complex64::from(x)),
        (F64, F32) => map(x, |x: f64| x as f32),
        (F64, Bool) => map(x, |x: f64| x != 0.0),
        (F64, I8 | I16 | I32 | U8 | U16) => map(x, |x| truncate(x, 32)),
        (F64, U32 | I64) => map(x, |x| truncate(x, 64)),
        (F64, U64) => {
            map(x, |x: f64| if (0.0..2f64.powi(64)).contains(&x) { x as u64 } else { truncate(x, 64) as u64 })
        }
        (I64, F32 | C64) => map(x, |x: i64| x as f32),
        (I64, F64 | C128) => map(x, |x: i64| x as f64),
        (U64, F32 | C64) => map(x, |x: u64| x as f32),
        (U64, F64 | C128) => map(x, |x: u64| x as f64),
        (I64, Bool) => map(x, |x: i64| x != 0),
        (I64, I8) => map(x, |x: i64| x as i8),
        (I64, I16) => map(x, |x: i64| x as i16),
        (I64, I32) => map(x, |x: i64| x as i32),
        (I64, U8) => map(x, |x: i64| x as u8),
        (I64, U16) => map(x, |x: i64| x as u16),
        (I64, U32) => map(x, |x: i64| x as u32),
        (I64, U64) => Ok(x.reinterpret(U64)?),
        (U64, _) => Ok(x.reinterpret(I64)?),
        (I64 | F64, _) => Err(lacks(dtype)),
        _ => Err(lacks(x.dtype())),
    };
    convert(&wider?, dtype)
}

fn widen<T: Element + AsPrimitive<i64>>(x: &Tensor) -> Result<Tensor> {
    map(x, T::as_)
}

/// x86's conversion to a signed integer of this many bits, which is the least one for a NaN or a number out
/// of range. TensorFlow's scalar loops use it; for types below 32 bits, its vector loops saturate instead.
fn truncate(x: f64, bits: u32) -> i64 {
    let least = i64::MIN >> (64 - bits);
    if (least as f64..-(least as f64)).contains(&x) { x as i64 } else { least }
}
