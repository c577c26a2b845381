//! TensorFlow's kernels, and ours, run in a mode where arithmetic reads and writes subnormal numbers as zeros.
//! Rust may not change that mode, so the interpreter flushes around each primitive.

use regraft_tensor::{DType, Tensor};

use super::storage::reserve;
use crate::{Prim, Result, UnaryOp};

/// Whether a primitive does arithmetic on floats of this type, and does not just move or mask their bits.
pub(super) fn flushes(prim: &Prim, from: DType, to: DType) -> bool {
    use DType::*;
    match prim {
        Prim::Unary(UnaryOp::Neg) => false,
        Prim::Unary(UnaryOp::Abs) => from.is_complex(),
        Prim::Convert => {
            !matches!((from, to), (F32 | C64 | BF16, F32 | C64 | BF16) | (F64 | C128, F64 | C128))
        }
        _ => true,
    }
}

/// `x` with a zero of the same sign for each subnormal number. Those of `f16` are normal in `f32`, and stay.
pub fn flush_subnormals(x: &Tensor) -> Result<Tensor> {
    if let (true, Some(element)) = (x.is_splat(), x.single()) {
        return Ok(flush_subnormals(&element)?.splat(x.dims())?);
    }
    macro_rules! flush {
        ($bits:ty, $least_normal:expr) => {{
            const MAGNITUDE: $bits = <$bits>::MAX >> 1;
            const LEAST_NORMAL: $bits = $least_normal;
            let bytes = x.bytes()?;
            let (numbers, _) = bytes.as_chunks();
            let mut found = false;
            for &number in numbers {
                found |= (<$bits>::from_le_bytes(number) & MAGNITUDE).wrapping_sub(1) < LEAST_NORMAL - 1;
            }
            if !found {
                return Ok(x.clone());
            }
            let mut flushed = reserve::<u8>(&[bytes.len()])?;
            flushed.extend(numbers.iter().flat_map(|&number| {
                let bits = <$bits>::from_le_bytes(number);
                if bits & MAGNITUDE < LEAST_NORMAL { bits & !MAGNITUDE } else { bits }.to_le_bytes()
            }));
            Ok(Tensor::from_bytes(x.dtype(), x.dims(), flushed.into())?)
        }};
    }
    match x.dtype() {
        DType::BF16 => flush!(u16, 1 << 7),
        DType::F32 | DType::C64 => flush!(u32, 1 << 23),
        DType::F64 | DType::C128 => flush!(u64, 1 << 52),
        _ => Ok(x.clone()),
    }
}
