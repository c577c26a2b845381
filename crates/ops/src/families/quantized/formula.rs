//! Lowerings written as arithmetic, for ops whose every rounding step has to be TensorFlow's.

use std::cell::{OnceCell, RefCell};
use std::ops::{Add, Div, Mul, Neg, Shr, Sub};

use regraft_prim::{self as prim, BinaryOp, Builder, Comparison, Folding, ReduceOp, UnaryOp, Value};
use regraft_tensor::DType;

use crate::Lowered;

/// The builder while a formula has it, and the first step that failed.
struct Sheet {
    builder: RefCell<Builder>,
    failure: OnceCell<prim::Error>,
}

/// A value in a formula. Each operator is one primitive, and a number takes the element type of the other side.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    sheet: &'a Sheet,
    value: Value,
}

/// Builds what `write` makes of the operands.
pub(super) fn formula<const N: usize, const M: usize>(
    builder: &mut Builder,
    operands: [Value; N],
    write: impl for<'a> FnOnce([Term<'a>; N]) -> [Term<'a>; M],
) -> Lowered<[Value; M]> {
    let lent = std::mem::replace(builder, Builder::new(Folding::All));
    let sheet = Sheet { builder: RefCell::new(lent), failure: OnceCell::new() };
    let results = write(operands.map(|value| Term { sheet: &sheet, value })).map(|term| term.value);
    *builder = sheet.builder.into_inner();
    sheet.failure.into_inner().map_or(Ok(results), |error| Err(error.into()))
}

/// A term or a number.
pub(super) trait Side<'a>: Copy {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Side<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Side<'a> for f64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.step(|b, x| b.scalar(b.dtype(x), self))
    }
}

impl<'a> Term<'a> {
    /// Any other primitive. After a failure, steps do nothing.
    pub(super) fn step(self, build: impl FnOnce(&mut Builder, Value) -> prim::Result<Value>) -> Term<'a> {
        if self.sheet.failure.get().is_some() {
            return self;
        }
        let built = build(&mut self.sheet.builder.borrow_mut(), self.value);
        built.map(|value| Term { value, ..self }).unwrap_or_else(|error| {
            self.sheet.failure.get_or_init(|| error);
            self
        })
    }

    pub(super) fn dtype(self) -> DType {
        self.sheet.builder.borrow().dtype(self.value)
    }

    /// A scalar of this term's element type.
    pub(super) fn number(self, number: f64) -> Term<'a> {
        number.beside(self)
    }

    pub(super) fn cast(self, dtype: DType) -> Term<'a> {
        self.step(|b, x| b.convert(x, dtype))
    }

    pub(super) fn unary(self, op: UnaryOp) -> Term<'a> {
        self.step(|b, x| b.unary(op, x))
    }

    pub(super) fn binary(self, op: BinaryOp, other: impl Side<'a>) -> Term<'a> {
        let y = other.beside(self).value;
        self.step(|b, x| b.binary(op, x, y))
    }

    pub(super) fn abs(self) -> Term<'a> {
        self.unary(UnaryOp::Abs)
    }

    pub(super) fn floor(self) -> Term<'a> {
        self.unary(UnaryOp::Floor)
    }

    /// To nearest, with ties away from zero.
    pub(super) fn round(self) -> Term<'a> {
        // To add a whole half would carry the number just below it up to 1.
        let half = if self.dtype() == DType::F64 { 0.5f64.next_down() } else { 0.5f32.next_down().into() };
        let magnitude = (self.abs() + half).floor();
        self.below(0.0).select(-magnitude, magnitude)
    }

    fn compare(self, comparison: Comparison, other: impl Side<'a>) -> Term<'a> {
        let y = other.beside(self).value;
        self.step(|b, x| b.compare(comparison, x, y))
    }

    pub(super) fn below(self, other: impl Side<'a>) -> Term<'a> {
        self.compare(Comparison::Less, other)
    }

    pub(super) fn above(self, other: impl Side<'a>) -> Term<'a> {
        other.beside(self).below(self)
    }

    pub(super) fn at_most(self, other: impl Side<'a>) -> Term<'a> {
        self.compare(Comparison::LessEqual, other)
    }

    pub(super) fn equals(self, other: impl Side<'a>) -> Term<'a> {
        self.compare(Comparison::Equal, other)
    }

    /// Of a condition.
    pub(super) fn select(self, if_true: impl Side<'a>, if_false: Term<'a>) -> Term<'a> {
        let if_true = if_true.beside(if_false).value;
        self.step(|b, condition| b.select(condition, if_true, if_false.value))
    }

    /// As in C++, this term wins against its equal, and whenever there is a NaN.
    pub(super) fn min(self, other: impl Side<'a>) -> Term<'a> {
        match self.dtype().is_float() {
            true => self.above(other).select(other, self),
            false => self.binary(BinaryOp::Min, other),
        }
    }

    /// See [`Term::min`].
    pub(super) fn max(self, other: impl Side<'a>) -> Term<'a> {
        match self.dtype().is_float() {
            true => self.below(other).select(other, self),
            false => self.binary(BinaryOp::Max, other),
        }
    }

    /// If the bounds are inverted, the lower one wins.
    pub(super) fn clamp(self, least: impl Side<'a>, most: impl Side<'a>) -> Term<'a> {
        self.min(most).max(least)
    }

    /// The axes keep the size 1.
    pub(super) fn reduce(self, op: ReduceOp, axes: &[usize]) -> Term<'a> {
        self.step(|b, x| b.reduce(op, x, axes))
    }

    /// The least and the greatest element, as scalars.
    pub(super) fn extremes(self) -> [Term<'a>; 2] {
        [ReduceOp::Min, ReduceOp::Max].map(|op| {
            self.step(|b, x| {
                let extreme = b.reduce(op, x, &Vec::from_iter(0..b.rank(x)))?;
                b.reshape(extreme, &[])
            })
        })
    }

    pub(super) fn gather(self, indices: Term<'a>, axis: usize) -> Term<'a> {
        self.step(|b, x| b.gather(x, indices.value, axis, 0))
    }

    /// This term, in the runs where the condition holds.
    pub(super) fn provided(self, condition: Term<'a>, message: &str) -> Term<'a> {
        self.step(|b, x| b.check(x, condition.value, message))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'a, Right: Side<'a>> $name<Right> for Term<'a> {
            type Output = Term<'a>;

            fn $method(self, right: Right) -> Term<'a> {
                self.binary(BinaryOp::$op, right)
            }
        }

        impl<'a> $name<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, right: Term<'a>) -> Term<'a> {
                self.beside(right).binary(BinaryOp::$op, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Shr shr ShiftRight);

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Neg)
    }
}
