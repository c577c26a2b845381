//! Steps that the ops which take indices share.

use regraft_prim::{BinaryOp, Comparison, Padding, ReduceOp, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{Lowered, Lowering};

impl Lowering<'_> {
    /// A size as an `i64` scalar.
    pub(super) fn index(&mut self, size: impl Into<Size>) -> Lowered<Value> {
        self.size_as(DType::I64, &size.into())
    }

    /// Whether `0 <= x < limit`.
    pub(super) fn is_below(&mut self, x: Value, limit: Value) -> Lowered<Value> {
        let zero = self.like(x, 0.0)?;
        let above = self.compare(Comparison::LessEqual, zero, x)?;
        let below = self.compare(Comparison::Less, x, limit)?;
        Ok(self.binary(BinaryOp::And, above, below)?)
    }

    /// `x` with its first `count` axes merged into one.
    pub(super) fn merge_leading(&mut self, x: Value, count: usize) -> Lowered<Value> {
        let dims = self.dims(x);
        Ok(self.reshape(x, &[&[dims[..count].iter().product()], &dims[count..]].concat())?)
    }

    /// The elements of `x` as a vector.
    pub(super) fn flattened(&mut self, x: Value) -> Lowered<Value> {
        self.merge_leading(x, self.rank(x))
    }

    /// `x` with this many slices of the scalar `fill` before and after it, along one axis.
    pub(super) fn pad_axis(&mut self, x: Value, fill: Value, axis: usize, ends: [Size; 2]) -> Lowered<Value> {
        let mut padding = vec![Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }; self.rank(x)];
        [padding[axis].low, padding[axis].high] = ends;
        Ok(self.pad(x, fill, &padding)?)
    }

    /// `x` with one more slice along an axis, where indices that are to have no effect can point.
    pub(super) fn with_spare(&mut self, x: Value, axis: usize) -> Lowered<Value> {
        let zero = super::shape::zero_of(self, x)?;
        self.pad_axis(x, zero, axis, [Size::ZERO, Size::ONE])
    }

    /// Requires `x` to have this shape, and restates it so.
    pub(super) fn shaped(&mut self, x: Value, dims: &[Size], what: &str) -> Lowered<Value> {
        let own = self.dims(x);
        let message = || format!("{what} must have the shape {dims:?}, not {own:?}");
        ensure!(own.len() == dims.len(), "{}", message());
        for (size, wanted) in own.iter().zip(dims) {
            self.unify(size, wanted, |_| message())?;
        }
        Ok(self.reshape(x, dims)?)
    }
}

/// Rows of indices into the leading axes of a tensor, as offsets into those axes merged.
pub(super) struct Rows {
    /// The tensor with its indexed axes merged, and with a spare row if bad indices are ignored.
    pub(super) table: Value,
    /// One for each row of indices.
    pub(super) offsets: Value,
    /// The number of indexed axes.
    pub(super) depth: usize,
}

impl Rows {
    pub(super) fn new(cx: &mut Lowering<'_>, x: Value, indices: Value) -> Lowered<Rows> {
        ensure!(cx.rank(indices) > 0, "the indices must have at least one axis");
        let (dims, last) = (cx.dims(x), cx.rank(indices) - 1);
        let depth = cx.number(&cx.dims(indices)[last], "the number of indexed axes")?;
        ensure!(depth <= dims.len(), "{depth} indices are too many for {} axes", dims.len());
        let indexed = &dims[..depth];
        let strides: Vec<Size> = (1..=depth).map(|axis| indexed[axis..].iter().product()).collect();
        let (limits, strides) =
            (cx.sizes(DType::I64, &[depth], indexed)?, cx.sizes(DType::I64, &[depth], &strides)?);
        let mut indices = cx.convert(indices, DType::I64)?;
        let within = cx.is_below(indices, limits)?;
        let ignores = cx.attr::<&str>("bad_indices_policy")? == "IGNORE";
        if !ignores {
            indices = cx.check(indices, within, &format!("an index lies outside the shape {dims:?}"))?;
        }
        let steps = cx.mul(indices, strides)?;
        let (mut offsets, mut table) =
            (cx.reduce(ReduceOp::Sum, steps, &[last])?, cx.merge_leading(x, depth)?);
        if ignores {
            let (good, spare) = (cx.reduce(ReduceOp::Min, within, &[last])?, cx.dims(table).remove(0));
            let spare = cx.index(spare)?;
            (offsets, table) = (cx.select(good, offsets, spare)?, cx.with_spare(table, 0)?);
        }
        Ok(Rows { table, offsets: cx.remove_axes(offsets, &[last])?, depth })
    }
}
