//! The primitives and their meaning. Sizes that the result's type gives are not repeated in them.

use std::sync::Arc;

use regraft_tensor::{Size, Tensor};

use crate::Program;

/// One primitive operation. Elementwise ones take operands of one shape: broadcasting is explicit.
///
/// Integer arithmetic wraps. `f16` and `bf16` are computed in `f32` and rounded after each primitive.
/// Arithmetic reads and writes subnormal numbers as zeros; what only moves bits or changes a sign keeps them.
#[derive(Clone, Debug, PartialEq)]
pub enum Prim {
    /// The program's parameter at this position.
    Parameter(usize),
    /// A tensor.
    Constant(Tensor),
    /// An integer tensor of these sizes, in row-major order.
    Sizes(Arc<[Size]>),
    /// The vector 0, 1, 2, ...
    Iota,

    /// `(x)`, elementwise.
    Unary(UnaryOp),
    /// `(x, y)`, elementwise, of one type.
    Binary(BinaryOp),
    /// `(x, y)`, elementwise, to booleans. With a NaN, only `NotEqual` holds.
    Compare(Comparison),
    /// `(condition, if_true, if_false)`, elementwise.
    Select,
    /// `(x)` as the result's element type. Integers wrap; floats round to nearest, or truncate toward zero on
    /// their way to integers; anything but zero is `true`; a complex number loses its imaginary part.
    Convert,
    /// The bytes of `(x)` as the result's type and shape.
    Bitcast,

    /// The elements of `(x)` in the result's shape.
    Reshape,
    /// `(x)` of the result's rank, repeated along each axis whose size is 1.
    Broadcast,
    /// `(x)`, where axis `i` of the result is axis `permutation[i]` of `x`.
    Transpose(Vec<usize>),
    /// Evenly spaced elements of `(x)`.
    Slice(Vec<SliceAxis>),
    /// `(x, scalar)`: `x` surrounded by the scalar.
    Pad(Vec<Padding>),
    /// `(parts...)`, joined along an axis.
    Concat(usize),
    /// `(x, indices)`: `result[b, o, i, r] = x[b, o, indices[b, i], r]`, where `b` spans the first `batch_dims`
    /// axes and `b, o` those before `axis`. An index outside the axis is an error.
    #[allow(missing_docs)]
    Gather { axis: usize, batch_dims: usize },
    /// `(x, indices, updates)`: `x`, with row `updates[i]` combined into row `x[indices[i]]` for each `i` in
    /// order, or replacing it. An index outside the first axis is an error.
    Scatter(Option<ReduceOp>),

    /// `(x)` reduced over these ascending axes, which keep the size 1.
    Reduce(ReduceOp, Vec<usize>),
    /// The `i64` position of the first extreme of `(x)` along an axis, which keeps the size 1.
    /// A NaN is never chosen over a number.
    ArgReduce(Extreme, usize),
    /// The running reduction of `(x)` along an axis, each element included.
    Scan(ReduceOp, usize),
    /// The `i64` positions that sort `(x)` stably along its last axis, this extreme first.
    ArgSort(Extreme),

    /// `(a[batch.., m, k], b[batch.., k, n])` to `[batch.., m, n]`.
    MatMul,
    /// `(x[n, spatial.., groups * c], filter[window.., c, groups * f])` to `[n, spatial.., groups * f]`.
    /// Padding is zero. Group `g` makes the filters from `g * f` out of the channels from `g * c`.
    #[allow(missing_docs)]
    Conv { window: Vec<WindowAxis>, groups: usize },
    /// `(x[n, spatial.., c])` reduced over each window. Padding takes no part.
    Pool(ReduceOp, Vec<WindowAxis>),

    /// `(x, condition)`: `x`, or an error with this message unless every element of the condition holds.
    Check(Arc<str>),
    /// `(condition, arguments...)`: runs one of two programs, which see the enclosing program's symbols.
    #[allow(missing_docs)]
    If { then: Arc<Program>, otherwise: Arc<Program> },
    /// `(state...)`: applies `body` to the state while `condition` holds of it. The state keeps its types.
    #[allow(missing_docs)]
    While { condition: Arc<Program>, body: Arc<Program> },
    /// One result of `(an If or While)`, which has no other users.
    Result(usize),
}

impl Prim {
    /// The programs that are nested in it.
    pub fn regions(&self) -> Vec<&Program> {
        match self {
            Prim::If { then: first, otherwise: second } | Prim::While { condition: first, body: second } => {
                vec![first, second]
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is or holds a [`Prim::Check`], and so has to run even if nothing uses its result.
    pub(crate) fn checks(&self) -> bool {
        let mut nested = self.regions().into_iter().flat_map(Program::instructions);
        matches!(self, Prim::Check(_)) || nested.any(|(_, inner)| inner.prim.checks())
    }
}

/// An elementwise function of one operand. The result has the operand's type unless noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum UnaryOp {
    Neg,
    /// Of a complex number, a real one.
    Abs,
    /// -1, 0 or 1; NaN for NaN.
    Sign,
    /// Logical for booleans, bitwise for integers.
    Not,
    Floor,
    Ceil,
    /// To nearest, with ties to even.
    Round,
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Sigmoid,
    Erf,
    Erfc,
}

/// An elementwise function of two operands. Integer division by zero is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BinaryOp {
    /// Joins strings.
    Add,
    Sub,
    Mul,
    /// Integers round toward zero.
    Div,
    /// Has the sign of the dividend, as in C.
    Rem,
    /// Rounds toward minus infinity.
    FloorDiv,
    /// Has the sign of the divisor, as in Python.
    FloorMod,
    /// A negative integer power is an error.
    Pow,
    /// NaN if either operand is.
    Min,
    /// NaN if either operand is.
    Max,
    Atan2,
    /// Logical for booleans, bitwise for integers; so are `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// The count is clamped to the type's width less one; so is `ShiftRight`'s.
    ShiftLeft,
    ShiftRight,
}

/// An elementwise comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
}

/// How many elements become one. Floats may be combined in any order. No elements give the neutral one:
/// for `Min` and `Max`, an infinity or the end of the integer range. On booleans, those two are "all" and "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ReduceOp {
    Sum,
    Product,
    Min,
    Max,
}

/// One end of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Extreme {
    Least,
    Greatest,
}

/// Along one axis, element `i` of a slice is element `start + i * step` of its operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SliceAxis {
    /// The first position taken.
    pub start: Size,
    /// Never zero; negative to go backward.
    pub step: i64,
}

/// How many elements are added along one axis. None of the counts is negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Padding {
    /// Before the first element.
    pub low: Size,
    /// After the last.
    pub high: Size,
    /// Between each two.
    pub interior: usize,
}

/// Along one spatial axis, tap `t` of output `o` reads position `o * stride + t * dilation - low`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    /// The number of taps.
    pub size: usize,
    /// The distance between windows.
    pub stride: usize,
    /// The distance between taps.
    pub dilation: usize,
    /// Padding before the first element.
    pub low: Size,
    /// Padding after the last.
    pub high: Size,
}

impl WindowAxis {
    /// The distance from the first tap to just past the last.
    pub fn span(&self) -> Size {
        (Size::from(self.size) - 1) * self.dilation + 1
    }

    /// How many windows fit on an axis of this size; negative if it is far too short.
    pub fn count(&self, input: &Size) -> Size {
        (input + &self.low + &self.high - self.span()).floor_div(self.stride) + 1
    }
}
