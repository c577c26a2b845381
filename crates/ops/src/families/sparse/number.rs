//! Arithmetic that is written once for every type of number.

use regraft_tensor::{Complex32, Complex64, Element, bf16, f16};

/// Integers wrap around.
pub(super) trait Number: Element {
    fn plus(self, other: Self) -> Self;

    fn times(self, other: Self) -> Self;

    /// `None` for a division by zero, even of floats.
    fn over(self, other: Self) -> Option<Self>;

    /// A NaN wins. Complex numbers have no order, and no op asks for it.
    fn larger(self, _: Self) -> Self {
        self
    }

    fn conjugate(self) -> Self {
        self
    }

    fn magnitude(self) -> f64;
}

macro_rules! integers {
    ($($rust:ty),*) => {$(
        impl Number for $rust {
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn over(self, other: Self) -> Option<Self> {
                (other != 0).then(|| self.wrapping_div(other))
            }

            fn larger(self, other: Self) -> Self {
                self.max(other)
            }

            fn magnitude(self) -> f64 {
                (self as f64).abs()
            }
        }
    )*};
}

macro_rules! fields {
    ($($rust:ty),* => $methods:tt) => {$(fields!(@one $rust $methods);)*};
    (@one $rust:ty { $($methods:tt)* }) => {
        impl Number for $rust {
            fn plus(self, other: Self) -> Self {
                self + other
            }

            fn times(self, other: Self) -> Self {
                self * other
            }

            fn over(self, other: Self) -> Option<Self> {
                (other != Self::default()).then(|| self / other)
            }

            $($methods)*
        }
    };
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);

fields!(f16, bf16, f32, f64 => {
    fn larger(self, other: Self) -> Self {
        if other > self || other.is_nan() { other } else { self }
    }

    #[allow(clippy::useless_conversion, reason = "it is for the other types")]
    fn magnitude(self) -> f64 {
        f64::from(self).abs()
    }
});

fields!(Complex32, Complex64 => {
    fn conjugate(self) -> Self {
        self.conj()
    }

    #[allow(clippy::useless_conversion, reason = "it is for the other type")]
    fn magnitude(self) -> f64 {
        self.norm().into()
    }
});

/// Calls a function that is generic over [`Number`], for an element type.
macro_rules! with_number {
    ($dtype:expr, $function:ident $arguments:tt) => {
        with_number!(@for $dtype, $function $arguments, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 regraft_tensor::f16, BF16 regraft_tensor::bf16, F32 f32, F64 f64,
            C64 regraft_tensor::Complex32, C128 regraft_tensor::Complex64)
    };
    (@for $dtype:expr, $function:ident $arguments:tt, $($variant:ident $rust:ty),*) => {
        match $dtype {
            $(regraft_tensor::DType::$variant => $function::<$rust> $arguments,)*
            dtype => Err($crate::LowerError::Unsupported(format!("it is not implemented for {dtype}"))),
        }
    };
}
pub(super) use with_number;
