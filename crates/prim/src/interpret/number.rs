//! The types that arithmetic is done in.

use regraft_tensor::{Complex64, Element, Tensor};

use super::product::{self, Matrices};
use super::storage::{lacks, map};
use super::{binary, complex, unary};
use crate::{BinaryOp, ReduceOp, Result, UnaryOp};

/// An element type with arithmetic. `f16`, `bf16` and `c64` are computed in wider ones.
pub(super) trait Number: Element {
    /// What long sums and products are kept in.
    type Total: Number;

    /// Whether comparing these, other than for equality, means anything.
    const ORDERED: bool = true;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;

    fn to_total(self) -> Self::Total;
    fn from_total(total: Self::Total) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// False if either is a NaN.
    fn less(self, other: Self) -> bool;
    fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor>;
    fn binary(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor>;

    fn is_nan(self) -> bool {
        false
    }

    fn lesser(self, other: Self) -> Self {
        if other.less(self) || other.is_nan() { other } else { self }
    }

    fn greater(self, other: Self) -> Self {
        if self.less(other) || other.is_nan() { other } else { self }
    }

    /// Adds the product of two matrices to a third.
    fn multiply(matrices: Matrices<'_, Self>) {
        product::by_rows(matrices);
    }

    /// What no elements reduce to, or an error if the reduction needs an order that the type lacks.
    fn neutral(op: ReduceOp) -> Result<Self> {
        match op {
            ReduceOp::Sum => Ok(Self::default()),
            ReduceOp::Product => Ok(Self::ONE),
            ReduceOp::Min => Self::require_order().map(|()| Self::GREATEST),
            ReduceOp::Max => Self::require_order().map(|()| Self::LEAST),
        }
    }

    #[inline]
    fn combine(self, op: ReduceOp, other: Self) -> Self {
        match op {
            ReduceOp::Sum => self.plus(other),
            ReduceOp::Product => self.times(other),
            ReduceOp::Min => self.lesser(other),
            ReduceOp::Max => self.greater(other),
        }
    }

    fn require_order() -> Result<()> {
        if Self::ORDERED { Ok(()) } else { Err(lacks(Self::DTYPE)) }
    }
}

macro_rules! own_total {
    () => {
        type Total = Self;

        fn to_total(self) -> Self {
            self
        }

        fn from_total(total: Self) -> Self {
            total
        }
    };
}

macro_rules! integers {
    ($($integer:ty),*) => {
        $(impl Number for $integer {
            own_total!();

            const ONE: Self = 1;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn less(self, other: Self) -> bool {
                self < other
            }

            fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
                unary::integer::<Self>(op, x)
            }

            fn binary(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
                binary::integer::<Self>(op, x, y)
            }
        })*
    };
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($float:ty => $gemm:path),*) => {
        $(impl Number for $float {
            type Total = f64;

            const ONE: Self = 1.0;
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            fn to_total(self) -> f64 {
                self.into()
            }

            fn from_total(total: f64) -> Self {
                total as Self
            }

            fn plus(self, other: Self) -> Self {
                self + other
            }

            fn times(self, other: Self) -> Self {
                self * other
            }

            fn less(self, other: Self) -> bool {
                self < other
            }

            fn is_nan(self) -> bool {
                <$float>::is_nan(self)
            }

            fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
                unary::float::<Self>(op, x)
            }

            fn binary(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
                binary::float::<Self>(op, x, y)
            }

            fn multiply(matrices: Matrices<'_, Self>) {
                product::by_gemm(matrices, $gemm);
            }
        })*
    };
}

floats!(f32 => matrixmultiply::sgemm, f64 => matrixmultiply::dgemm);

impl Number for bool {
    own_total!();

    const ONE: bool = true;
    const LEAST: bool = false;
    const GREATEST: bool = true;

    fn plus(self, other: bool) -> bool {
        self | other
    }

    fn times(self, other: bool) -> bool {
        self & other
    }

    fn less(self, other: bool) -> bool {
        !self & other
    }

    fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
        if op == UnaryOp::Not { map(x, |x: bool| !x) } else { Err(lacks(Self::DTYPE)) }
    }

    fn binary(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
        binary::boolean(op, x, y)
    }
}

impl Number for Complex64 {
    own_total!();

    const ORDERED: bool = false;
    const ONE: Self = Complex64::new(1.0, 0.0);
    const LEAST: Self = Complex64::new(f64::NAN, f64::NAN);
    const GREATEST: Self = Self::LEAST;

    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn less(self, _: Self) -> bool {
        false
    }

    fn unary(op: UnaryOp, x: &Tensor) -> Result<Tensor> {
        complex::unary(op, x)
    }

    fn binary(op: BinaryOp, x: &Tensor, y: &Tensor) -> Result<Tensor> {
        binary::complex(op, x, y)
    }
}
