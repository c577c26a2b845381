//! Steps that compute element by element, and reductions.

use regraft_tensor::{DType, Tensor};

use super::Step;
use super::draw::integers;
use super::precision::{Precision, least_normal};
use super::writer::{Mode, Val, Writer};

/// Those that cancel or merge, and those that only seem to.
const FLOAT_PAIRS: &str = "Neg,Neg Neg,Neg Neg,Abs Abs,Neg Abs,Abs Neg,Square Abs,Square Square,Abs Relu,Relu \
    Relu,Relu6 Relu6,Relu Relu,Abs Abs,Relu Neg,Relu Reciprocal,Reciprocal Exp,Log Log,Exp Square,Sqrt Sqrt,Square \
    Sqrt,Reciprocal Floor,Ceil Round,Round Floor,Floor Sign,Sign Neg,Cos Neg,Sign ZerosLike,Neg OnesLike,Tanh";
const SIGNED_PAIRS: &str =
    "Neg,Neg Neg,Abs Abs,Abs Abs,Relu Square,Abs Square,Relu Invert,Invert Invert,Neg Sign,Sign";

impl Writer {
    pub(super) fn unary(&mut self, x: &Val) -> Option<Val> {
        let op = self.word(match x.dtype() {
            DType::Bool => "LogicalNot LogicalNot ZerosLike OnesLike",
            DType::String => "Identity",
            DType::U8 => "Invert Relu Relu6 ZerosLike OnesLike",
            DType::I32 | DType::I64 => "Neg Abs Sign Square Invert Relu Relu6 ZerosLike OnesLike",
            _ if self.chance(60) => {
                "Neg Neg Abs Sign Square Relu Relu Relu6 LeakyRelu Floor Ceil Round IsNan IsFinite ZerosLike OnesLike"
            }
            _ => {
                "Tanh Sigmoid Softsign Softplus Elu Selu Sin Cos Erf Softmax LogSoftmax Exp Expm1 Log Log1p Sqrt Rsqrt \
                Reciprocal"
            }
        });
        self.op(op, &[x], "")
    }

    pub(super) fn unary_pair(&mut self, x: &Val) -> Option<Val> {
        let pair = self.word(match x.dtype() {
            DType::Bool => "LogicalNot,LogicalNot",
            DType::String => return None,
            DType::U8 => "Invert,Invert Relu,Relu6",
            DType::I32 | DType::I64 => SIGNED_PAIRS,
            _ => FLOAT_PAIRS,
        });
        pair.split(',').try_fold(x.clone(), |y, op| self.op(op, &[&y], ""))
    }

    /// A second operand for `x`.
    fn partner(&mut self, x: &Val) -> Option<Val> {
        let (dtype, dims) = (x.dtype(), self.broadcasting(x.dims()));
        match self.below(20) {
            0..9 => Some(self.constant(self.neutral(dtype, &dims))),
            9..11 => Some(self.constant(self.tensor(dtype, &dims))),
            11..13 => Some(x.clone()),
            13 if dtype != DType::String => {
                let other = self.like(dtype, &dims);
                self.op(self.word("ZerosLike OnesLike"), &[&other], "")
            }
            14 => {
                let other = self.like(dtype, &dims);
                let shape = self.op("Shape", &[&other], "")?;
                self.op("Fill", &[&shape, &self.neutral(dtype, &[])], "")
            }
            15 | 16 if !matches!(dtype, DType::String | DType::U8) => {
                let other = self.like(dtype, &dims);
                self.op(if dtype == DType::Bool { "LogicalNot" } else { "Neg" }, &[&other], "")
            }
            _ => Some(self.like(dtype, &dims)),
        }
    }

    fn with_partner(&mut self, op: &str, x: &Val) -> Option<Val> {
        let y = self.partner(x)?;
        if self.chance(65) { self.op(op, &[x, &y], "") } else { self.op(op, &[&y, x], "") }
    }

    pub(super) fn binary(&mut self, x: &Val) -> Option<Val> {
        let op = self.word(match x.dtype() {
            DType::Bool => "LogicalAnd LogicalOr",
            DType::String => "Equal NotEqual",
            _ if self.chance(55) => "Add AddV2 Sub Sub Mul Mul",
            DType::U8 => "Maximum Minimum FloorDiv BitwiseAnd BitwiseOr BitwiseXor",
            DType::I32 | DType::I64 => {
                "Maximum Minimum FloorDiv FloorMod TruncateDiv TruncateMod Div SquaredDifference BitwiseAnd BitwiseOr \
                BitwiseXor"
            }
            _ => "RealDiv RealDiv RealDiv Div Maximum Minimum Pow Pow SquaredDifference FloorDiv FloorMod DivNoNan MulNoNan",
        });
        let y = self.with_partner(op, x)?;
        if op == "Sub" && self.chance(20) { self.op("Square", &[&y], "") } else { Some(y) }
    }

    /// Such as `(x + c) - c` and `(x * a) * b`, which may not be regrouped in floats.
    pub(super) fn there_and_back(&mut self, x: &Val) -> Option<Val> {
        let pair = self.word(match x.dtype() {
            DType::Bool | DType::String => return None,
            _ if self.chance(65) => {
                "AddV2,Sub Sub,Add AddV2,AddV2 Mul,Mul Mul,AddV2 Sub,Sub Maximum,Minimum Minimum,Maximum Maximum,Maximum"
            }
            dtype if dtype.is_float() => "Mul,RealDiv RealDiv,Mul RealDiv,RealDiv",
            _ => "Mul,FloorDiv FloorDiv,Mul FloorDiv,FloorDiv",
        });
        let (there, back) = pair.split_once(',')?;
        if there == "Maximum" && self.chance(50) {
            let bound = |number| self.filled(x.dtype(), &[], move || number);
            let (low, high) = (bound(self.pick(&[0.0, 0.0, -1.0])), bound(6.0));
            if self.chance(40) && !self.mode.is_mirrored && x.dtype() != DType::U8 {
                return self.op("ClipByValue", &[x, &low, &high], "");
            }
            let y = if self.chance(40) {
                self.op("Relu", &[x], "")?
            } else {
                self.op("Maximum", &[x, &low], "")?
            };
            return self.op("Minimum", &[&y, &high], "");
        }
        let first = self.partner(x)?;
        let y = self.op(there, &[x, &first], "")?;
        let second = if self.chance(50) { first } else { self.partner(&y)? };
        self.op(back, &[&y, &second], "")
    }

    pub(super) fn add_many(&mut self, x: &Val) -> Option<Val> {
        is_number(x).then_some(())?;
        if x.rank() > 1 && self.chance(40) {
            return self.op("BiasAdd", &[x, &self.neutral(x.dtype(), &x.dims()[x.rank() - 1..])], "");
        }
        let mut terms = vec![x.clone()];
        for _ in 0..self.below(3) {
            let (dtype, dims) = (x.dtype(), x.dims());
            terms.push(if self.chance(40) {
                self.constant(self.neutral(dtype, dims))
            } else {
                self.like(dtype, dims)
            });
        }
        self.op_on("AddN", &terms, "")
    }

    pub(super) fn compare(&mut self, x: &Val) -> Option<Val> {
        let ops = if is_number(x) {
            "Less LessEqual Greater GreaterEqual Equal NotEqual"
        } else {
            "Equal NotEqual"
        };
        let truth = self.with_partner(self.word(ops), x)?;
        if self.chance(40) { self.op("LogicalNot", &[&truth], "") } else { Some(truth) }
    }

    pub(super) fn select(&mut self, x: &Val) -> Option<Val> {
        let broadcasts = self.chance(50);
        let dims = match broadcasts {
            true => self.broadcasting(x.dims()),
            false => x.dims()[..self.pick(&[0, 1, 9, 9]).min(x.rank())].into(),
        };
        let condition = match self.below(5) {
            0 | 1 => self.constant(self.neutral(DType::Bool, &dims)),
            2 => self.compare(x)?,
            3 => {
                let truth = self.like(DType::Bool, &dims);
                self.op("LogicalNot", &[&truth], "")?
            }
            _ => self.like(DType::Bool, &dims),
        };
        let y = if broadcasts { self.partner(x)? } else { self.like(x.dtype(), x.dims()) };
        let (yes, no) = if self.chance(50) { (x, &y) } else { (&y, x) };
        self.op(if broadcasts { "SelectV2" } else { "Select" }, &[&condition, yes, no], "")
    }

    /// Up to three in a row, which often end where they began.
    pub(super) fn casts(&mut self, x: &Val) -> Option<Val> {
        (x.dtype() != DType::String).then_some(())?;
        let (usual, known) = ("f32 f32 f64 f16 i32 i32 i64 u8 bool", self.scope.values.len());
        let mut path: Vec<_> = (0..self.pick(&[1, 1, 2])).map(|_| self.word(usual)).collect();
        path.extend(self.chance(50).then(|| x.dtype().name()));
        let is_rare = path.len() > 1 && self.chance(25);
        if is_rare {
            path[0] = self.word("bf16 i8 i16 u16");
        }
        let y = path
            .into_iter()
            .try_fold(x.clone(), |y, dtype| self.op("Cast", &[&y], &format!("DstT = {dtype}")));
        // Other steps do not know the rare types.
        if is_rare {
            self.scope.values.truncate(known);
        }
        y
    }

    /// Fetches a little arithmetic on subnormal numbers, which TensorFlow's kernels flush and its copies do not.
    /// Nothing else builds on it, since some kernels do neither.
    pub(super) fn subnormal(&mut self, x: &Val) -> Option<Val> {
        (self.scope.depth == 0 && x.dtype().is_float()).then_some(())?;
        let (least, known) = (least_normal(x.dtype()), self.scope.values.len());
        let tiny = self.filled(x.dtype(), x.dims(), || least * self.pick(&[0.25, -0.5, 1.0, -1.5]));
        let mut y = if self.chance(70) { self.input(tiny) } else { self.constant(tiny) };
        let steps: [Step; _] = [
            Writer::binary,
            Writer::binary,
            Writer::binary,
            Writer::there_and_back,
            Writer::unary,
            Writer::unary_pair,
            Writer::casts,
            Writer::compare,
            Writer::add_many,
            Writer::reduce,
            Writer::pad,
        ];
        for _ in 0..1 + self.below(2) {
            let step = self.pick(&steps);
            y = self.in_mode(Mode { has_subnormals: true, ..self.mode }, |writer| step(writer, &y))?;
            self.scope.values.truncate(known);
        }
        self.sample.outputs.push((y.name, Precision::Own));
        Some(x.clone())
    }

    /// `x`, or a function of it that keeps or reverses its order, though perhaps not strictly.
    fn monotonic(&mut self, x: &Val) -> Option<Val> {
        match x.dtype() {
            _ if self.chance(50) => Some(x.clone()),
            DType::I32 | DType::I64 => self.op(self.word("Relu Relu6 Neg Sign"), &[x], ""),
            dtype if dtype.is_float() => self.op(self.word("Relu Relu Relu6 Neg Floor Sign Tanh"), &[x], ""),
            _ => Some(x.clone()),
        }
    }

    pub(super) fn reduce(&mut self, x: &Val) -> Option<Val> {
        let op = self.word(match x.dtype() {
            DType::String => return None,
            DType::Bool => "All Any",
            _ => "Sum Sum Mean Max Min Prod",
        });
        let (x, only_ones) = (self.monotonic(x)?, self.chance(25));
        let is_reduced = |&axis: &usize| if only_ones { x.dims()[axis] == 1 } else { self.chance(50) };
        let axes = self.permutation(x.rank()).into_iter().filter(is_reduced);
        let axes: Vec<_> = axes.map(|axis| self.either_end(axis, x.rank())).collect();
        let axes = match axes[..] {
            [axis] if self.chance(50) => self.index(axis),
            _ => self.indices(&axes),
        };
        self.op(op, &[&x, &axes], &format!("keep_dims = {}", self.chance(40)))
    }

    pub(super) fn search(&mut self, x: &Val) -> Option<Val> {
        (is_number(x) && x.rank() > 0).then_some(())?;
        let x = self.monotonic(x)?;
        if self.chance(20) {
            let count = Tensor::scalar(self.below(x.dims()[x.rank() - 1] + 1) as i32);
            let results = self.results("TopKV2", &[&x, &count], "")?;
            return Some(self.pick(&results));
        }
        let axis = integers(DType::I32, &[], &[self.either_end(self.below(x.rank()), x.rank())]);
        self.op(self.word("ArgMax ArgMin"), &[&x, &axis], self.pick(&["", "output_type = i32"]))
    }

    pub(super) fn accumulate(&mut self, x: &Val) -> Option<Val> {
        (is_number(x) && x.rank() > 0).then_some(())?;
        let axis = self.index(self.either_end(self.below(x.rank()), x.rank()));
        let attrs = format!("exclusive = {}, reverse = {}", self.chance(30), self.chance(30));
        self.op(self.word("Cumsum Cumsum Cumprod"), &[x, &axis], &attrs)
    }
}

pub(super) fn is_number(tensor: &Tensor) -> bool {
    tensor.dtype().is_float() || tensor.dtype().is_integer()
}
