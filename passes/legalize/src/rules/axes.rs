//! Sizes and axes as `i32` values: constants where the types show them, and otherwise computed in the run.

use regraft_pass::prelude::*;

use super::Site;
use super::site::small;

/// A tensor seen as three axes: all before one axis, that axis, and all after it.
pub(super) struct Around {
    pub(super) blocks: Value,
    /// The sizes before the axis.
    pub(super) before: Value,
    pub(super) size: Value,
    /// The sizes after the axis.
    pub(super) after: Value,
}

impl Site<'_, '_> {
    /// An operand that holds sizes or axes.
    pub(super) fn sizes(&mut self, value: Value) -> Value {
        match (self.known_ints(value).as_deref().and_then(small), self.ty(value).shape.to_known()) {
            (Some(ints), Some(dims)) => self.emit(Node::constant(Tensor::new(&dims, ints))),
            _ if self.dtype(value) == DType::I32 => value,
            // Beyond the range, a size must fail and not wrap.
            _ => {
                op!(self, Cast(Maximum(Minimum(value, { f64::from(i32::MAX) }), { f64::from(i32::MIN) }); DstT = DType::I32))
            }
        }
    }

    /// An operand that holds one size or axis, as a scalar.
    pub(super) fn size(&mut self, value: Value) -> Value {
        let value = self.sizes(value);
        self.reshape(value, &[])
    }

    pub(super) fn shape(&mut self, x: Value) -> Value {
        op!(self, Shape(x))
    }

    /// The size of an axis, which may count from the end.
    pub(super) fn dim(&mut self, x: Value, axis: i32) -> Value {
        let axis = self.int(axis);
        let axis = self.axis(x, axis);
        match self.known_int(axis).and_then(|axis| self.known_size(x, axis as usize)).map(i32::try_from) {
            Some(Ok(size)) => self.int(size),
            _ => op!(self, Gather(Shape(x), axis)),
        }
    }

    pub(super) fn dims(&mut self, x: Value, axes: impl IntoIterator<Item = usize>) -> Vec<Value> {
        axes.into_iter().map(|axis| self.dim(x, axis as i32)).collect()
    }

    /// An axis of `x`, counted from the front.
    pub(super) fn axis(&mut self, x: Value, axis: Value) -> Value {
        let axis = self.size(axis);
        match self.known_int(axis) {
            Some(0..) => axis,
            Some(_) => op!(self, Add(axis, Rank(x))),
            None => op!(self, Select(Less(axis, 0), Add(axis, Rank(x)), axis)),
        }
    }

    /// `vector[begin..end]`, where negative bounds count from the end.
    pub(super) fn slice(&mut self, vector: Value, begin: i32, end: Option<i32>) -> Value {
        let to_end = i64::from(end.is_none());
        op!(self, StridedSlice(vector, [begin], [{ end.unwrap_or(0) }], [1]; end_mask = to_end))
    }

    /// `shape(x)[begin..end]`
    pub(super) fn shape_part(&mut self, x: Value, begin: i32, end: Option<i32>) -> Value {
        let shape = self.shape(x);
        self.slice(shape, begin, end)
    }

    /// The product of sizes, given as scalars and vectors.
    pub(super) fn product(&mut self, pieces: &[Value]) -> Value {
        match pieces {
            [only] if self.ty(*only).shape.rank() == Some(0) => *only,
            _ => op!(self, Prod(pieces, 0)),
        }
    }

    pub(super) fn iota(&mut self, count: Value) -> Value {
        op!(self, Range(0, count, 1))
    }

    pub(super) fn filled(&mut self, pieces: &[Value], number: f64, dtype: DType) -> Value {
        op!(self, Fill(pieces, { self.number(number, dtype) }))
    }

    /// Gives `x` the sizes of these scalars and vectors. Old kernels cannot work out a -1 beside a 0.
    pub(super) fn reshape(&mut self, x: Value, pieces: &[Value]) -> Value {
        let shape = self.join(pieces);
        let reshaped = op!(self, Reshape(x, shape));
        if self.same_shape(x, reshaped) {
            return x;
        }
        // Later rules, and the final check, need at least the rank.
        if let (Err(_), Some(rank @ 0..)) = (self.rank(reshaped), self.known_size(shape, 0))
            && rank as usize <= tensor::MAX_RANK
            && let Some(ty) = self.node_mut(reshaped.node).results.first_mut()
        {
            ty.shape = Shape::of_rank(rank as usize);
        }
        reshaped
    }

    pub(super) fn flat(&mut self, x: Value) -> Value {
        if self.ty(x).shape.rank() == Some(1) { x } else { op!(self, Reshape(x, { vec![-1] })) }
    }

    /// `x` as a matrix whose rows lie along its last axis, and the sizes before that axis.
    pub(super) fn rows(&mut self, x: Value) -> (Value, Value) {
        let leading = self.shape_part(x, 0, Some(-1));
        let sizes = [self.product(&[leading]), self.dim(x, -1)];
        (self.reshape(x, &sizes), leading)
    }

    /// The sizes of `x` before an axis, and those from it on.
    pub(super) fn split_shape(&mut self, x: Value, axis: Value) -> [Value; 2] {
        [op!(self, Slice(Shape(x), [0], [axis])), op!(self, Slice(Shape(x), [axis], [{ -1 }]))]
    }

    pub(super) fn around(&mut self, x: Value, axis: Value) -> Around {
        let axis = self.axis(x, axis);
        let [before, rest] = self.split_shape(x, axis);
        let (size, after) = (op!(self, Gather(rest, 0)), self.slice(rest, 1, None));
        let sizes = [self.product(&[before]), size, self.product(&[after])];
        Around { blocks: self.reshape(x, &sizes), before, size, after }
    }

    /// Changes one axis of `x`, which `change` sees as the middle one of three.
    pub(super) fn along(
        &mut self,
        x: Value,
        axis: usize,
        change: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let axis = self.int(axis as i32);
        let Around { blocks, before, after, .. } = self.around(x, axis);
        let changed = change(self, blocks);
        let size = self.dim(changed, 1);
        self.reshape(changed, &[before, size, after])
    }

    pub(super) fn transpose(&mut self, x: Value, axes: &[usize]) -> Value {
        let perm: Vec<_> = axes.iter().map(|&axis| axis as i32).collect();
        if axes.is_sorted() { x } else { op!(self, Transpose(x, perm)) }
    }

    /// The `i32` positions at which a vector is true.
    pub(super) fn positions(&mut self, mask: Value) -> Value {
        op!(self, Cast(Reshape(Where(mask), [{ -1 }]); DstT = DType::I32))
    }

    /// `x` with zeros after its rows, up to `count` of them.
    pub(super) fn pad_rows(&mut self, x: Value, count: Value) -> Value {
        let sizes = [op!(self, Sub(count, { self.dim(x, 0) })), self.shape_part(x, 1, None)];
        op!(self, ConcatV2(x, { self.filled(&sizes, 0.0, self.dtype(x)) }, 0))
    }

    /// Reverses the order of numbers, and is its own inverse.
    pub(super) fn flipped(&mut self, x: Value) -> Value {
        if self.dtype(x).is_integer() { op!(self, Invert(x)) } else { op!(self, Neg(x)) }
    }
}
