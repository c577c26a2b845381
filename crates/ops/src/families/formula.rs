//! Elementwise arithmetic written with operators, for the lowerings that are long formulas.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

use regraft_prim::{BinaryOp, Comparison, UnaryOp, Value};
use regraft_tensor::DType;

use crate::{Lowered, Lowering};

/// Primitives that are yet to be added. A number takes the element type of what it is combined with.
pub(super) enum Formula {
    Value(Value),
    Number(f64),
    Unary(UnaryOp, Box<Formula>),
    Convert(DType, Box<Formula>),
    Binary(BinaryOp, Box<[Formula; 2]>),
    Compare(Comparison, Box<[Formula; 2]>),
    Select(Box<(Formula, [Formula; 2])>),
}

/// Starts a formula.
pub(super) fn of(x: impl Into<Formula>) -> Formula {
    x.into()
}

impl From<Value> for Formula {
    fn from(value: Value) -> Formula {
        Formula::Value(value)
    }
}

impl From<f64> for Formula {
    fn from(number: f64) -> Formula {
        Formula::Number(number)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<T: Into<Formula>> $trait<T> for Formula {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators! { Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, }

impl Formula {
    pub(super) fn unary(self, op: UnaryOp) -> Formula {
        Formula::Unary(op, Box::new(self))
    }

    pub(super) fn binary(self, op: BinaryOp, other: impl Into<Formula>) -> Formula {
        Formula::Binary(op, Box::new([self, other.into()]))
    }

    pub(super) fn to(self, dtype: DType) -> Formula {
        Formula::Convert(dtype, Box::new(self))
    }

    pub(super) fn floor(self) -> Formula {
        self.unary(UnaryOp::Floor)
    }

    pub(super) fn min(self, other: impl Into<Formula>) -> Formula {
        self.binary(BinaryOp::Min, other)
    }

    pub(super) fn max(self, other: impl Into<Formula>) -> Formula {
        self.binary(BinaryOp::Max, other)
    }

    pub(super) fn below(self, other: impl Into<Formula>) -> Formula {
        Formula::Compare(Comparison::Less, Box::new([self, other.into()]))
    }

    pub(super) fn at_most(self, other: impl Into<Formula>) -> Formula {
        Formula::Compare(Comparison::LessEqual, Box::new([self, other.into()]))
    }

    pub(super) fn equals(self, other: impl Into<Formula>) -> Formula {
        Formula::Compare(Comparison::Equal, Box::new([self, other.into()]))
    }

    /// Takes this for a condition.
    pub(super) fn select(self, if_true: impl Into<Formula>, if_false: impl Into<Formula>) -> Formula {
        Formula::Select(Box::new((self, [if_true.into(), if_false.into()])))
    }

    /// Adds the primitives.
    pub(super) fn build(self, cx: &mut Lowering<'_>) -> Lowered<Value> {
        Ok(match self {
            Formula::Value(value) => value,
            Formula::Number(number) => cx.scalar(DType::F32, number)?,
            Formula::Unary(op, x) => x.build(cx).and_then(|x| Ok(cx.unary(op, x)?))?,
            Formula::Convert(dtype, x) => x.build(cx).and_then(|x| Ok(cx.convert(x, dtype)?))?,
            Formula::Binary(op, sides) => pair(cx, *sides).and_then(|[x, y]| Ok(cx.binary(op, x, y)?))?,
            Formula::Compare(how, sides) => pair(cx, *sides).and_then(|[x, y]| Ok(cx.compare(how, x, y)?))?,
            Formula::Select(parts) => {
                let (condition, [x, y]) = (parts.0.build(cx)?, pair(cx, parts.1)?);
                cx.select(condition, x, y)?
            }
        })
    }
}

fn pair(cx: &mut Lowering<'_>, sides: [Formula; 2]) -> Lowered<[Value; 2]> {
    match sides {
        [x, Formula::Number(y)] => x.build(cx).and_then(|x| Ok([x, cx.like(x, y)?])),
        [Formula::Number(x), y] => y.build(cx).and_then(|y| Ok([cx.like(y, x)?, y])),
        [x, y] => Ok([x.build(cx)?, y.build(cx)?]),
    }
}
