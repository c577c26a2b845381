use std::fmt::Debug;

use bytemuck::{CheckedBitPattern, NoUninit};

use crate::{Complex32, Complex64, DType, bf16, f16};

/// A Rust type that tensors of fixed-size elements can be read as.
pub trait Element: NoUninit + CheckedBitPattern + Default + PartialEq + Debug + Send + Sync {
    /// The element type that this Rust type stands for.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {
        $(impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        })*
    };
}

elements! {
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex32 => C64, Complex64 => C128
}
