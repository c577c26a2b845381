//! Nested expressions of ops. What can be worked out is a constant, so one rule serves fixed and run-time sizes.

use regraft_pass::prelude::*;

use super::Site;

/// The most elements that a worked-out constant may have.
const MAX_FOLDED: usize = 1 << 12;

/// Stages an expression such as `op!(site, Sum(Mul(x, 0.5), [0, axis]; keep_dims = true))`.
///
/// An integer is an `i32`, and a float takes the type of the last operand beside it. Square brackets join
/// scalars and vectors into a vector, and braces hold Rust.
macro_rules! op {
    ($site:ident, $op:ident($($head:tt $(($($rest:tt)*))?),+ $(; $($name:ident = $value:expr),+)?)) => {{
        let args = [$($crate::rules::expression::Arg::from(op!($site, $head $(($($rest)*))?))),+];
        let node = Node::new(stringify!($op), $site.values(args));
        $site.emit(node $($(.with_attr(stringify!($name), $value))+)?)
    }};
    ($site:ident, [$($head:tt $(($($rest:tt)*))?),+]) => {{
        let args = [$($crate::rules::expression::Arg::from(op!($site, $head $(($($rest)*))?))),+];
        let pieces = $site.values(args);
        $site.join(&pieces)
    }};
    ($site:ident, { $rust:expr }) => { $rust };
    ($site:ident, $atom:tt) => { $atom };
}

/// Replaces the node with an [`op!`] expression.
macro_rules! give {
    ($site:ident, $($expression:tt)+) => {{
        let value = op!($site, $($expression)+);
        $site.give(value)
    }};
}

/// An operand in an [`op!`] expression.
pub(super) enum Arg {
    Value(Value),
    Number(f64),
    Tensor(Tensor),
    Pieces(Vec<Value>),
}

macro_rules! args {
    ($($from:ty: |$it:ident| $arg:expr;)*) => {$(
        impl From<$from> for Arg {
            fn from($it: $from) -> Arg {
                $arg
            }
        }
    )*};
}

args! {
    Value: |it| Arg::Value(it);
    f64: |it| Arg::Number(it);
    Tensor: |it| Arg::Tensor(it);
    i32: |it| Arg::Tensor(Tensor::scalar(it));
    usize: |it| Arg::Tensor(Tensor::scalar(it as i32));
    Vec<i32>: |it| Arg::Tensor(Tensor::vector(it));
    &[Value]: |it| Arg::Pieces(it.to_vec());
}

impl Site<'_, '_> {
    pub(super) fn values<const N: usize>(&mut self, args: [Arg; N]) -> [Value; N] {
        let typed =
            args.iter().rev().find_map(|arg| if let Arg::Value(value) = arg { Some(*value) } else { None });
        let dtype = typed.map_or(DType::F32, |value| self.dtype(value));
        args.map(|arg| match arg {
            Arg::Value(value) => value,
            Arg::Number(number) => self.number(number, dtype),
            Arg::Tensor(tensor) => self.emit(Node::constant(tensor)),
            Arg::Pieces(pieces) => self.join(&pieces),
        })
    }

    pub(super) fn int(&mut self, number: i32) -> Value {
        self.emit(Node::constant(Tensor::scalar(number)))
    }

    pub(super) fn number(&mut self, number: f64, dtype: DType) -> Value {
        let direct = match dtype {
            _ if dtype.is_float() => Tensor::from_f64s(dtype, &[], &[number]).ok(),
            _ if dtype.is_integer() => Tensor::from_i64s(dtype, &[], &[number as i64]).ok(),
            _ if number == 0.0 => Tensor::zeros(dtype, &[]).ok(),
            _ => None,
        };
        let value = self.emit(Node::constant(direct.unwrap_or_else(|| Tensor::scalar(number))));
        self.cast(value, dtype)
    }

    /// Adds a node without effects, unless its first result is known or has been staged before.
    pub(super) fn emit(&mut self, node: Node) -> Value {
        let is_constant = node.literal().is_some();
        let id = self.add(node);
        if !is_constant && let Some(tensor) = self.folded(id) {
            return self.emit(Node::constant(tensor));
        }
        let new = self.node(id);
        let is_same = |old: &Node| old.operands == new.operands && old.op == new.op && old.attrs == new.attrs;
        let first = self.added().iter().position(|old| old.controls.is_empty() && is_same(old));
        first.map_or(id, |at| NodeId::new(self.graph().id_bound() + at)).result(0)
    }

    fn folded(&self, id: NodeId) -> Option<Tensor> {
        let (node, ty) = (self.node(id), self.ty(id.result(0)));
        let dims = ty.shape.to_known().filter(|_| node.results.len() == 1 && self.mistake().is_none())?;
        tensor::element_count(&dims).filter(|&count| count <= MAX_FOLDED)?;
        if let Some(ints) = self.known_ints(id.result(0)).filter(|_| ty.dtype == DType::I32) {
            return Tensor::from_i64s(ty.dtype, &dims, &ints).ok();
        }
        // The model's own constants are for `fold-constants`.
        let own = |&value: &Value| {
            self.constant_value(value).filter(|_| value.node.index() >= self.graph().id_bound()).cloned()
        };
        ops::evaluate(node, &node.operands.iter().map(own).collect::<Option<Vec<_>>>()?).ok()?.pop()
    }

    /// One vector of scalars and vectors.
    pub(super) fn join(&mut self, pieces: &[Value]) -> Value {
        let ranked: Vec<_> = pieces.iter().map(|&piece| (piece, self.ty(piece).shape.rank())).collect();
        let mut vectors = Vec::new();
        for run in ranked.chunk_by(|a, b| a.1 == Some(0) && b.1 == Some(0)) {
            let vector = match run[0] {
                (_, Some(0)) => self.emit(Node::new("Pack", run.iter().map(|&(scalar, _)| scalar))),
                (vector, Some(1)) => vector,
                (other, _) => self.flat(other),
            };
            vectors.extend(Some(vector).filter(|&vector| self.known_size(vector, 0) != Some(0)));
        }
        match pieces.first() {
            _ if !vectors.is_empty() => self.concat(&vectors, 0),
            Some(&empty) => empty,
            None => self.emit(Node::constant(Tensor::vector([0i32; 0]))),
        }
    }

    pub(super) fn concat(&mut self, values: &[Value], axis: i32) -> Value {
        if let [only] = values {
            return *only;
        }
        let axis = self.int(axis);
        self.emit(Node::new("ConcatV2", values.iter().copied().chain([axis])))
    }

    pub(super) fn cast(&mut self, value: Value, dtype: DType) -> Value {
        if self.dtype(value) == dtype { value } else { op!(self, Cast(value; DstT = dtype)) }
    }
}
