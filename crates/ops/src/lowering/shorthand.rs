//! Steps that many lowerings share.

use regraft_prim::{BinaryOp, Comparison, Dims, Value};
use regraft_tensor::{DType, Size};

use super::ensure;
use crate::{LowerError, Lowered, Lowering};

impl Lowering<'_> {
    /// `x + y`.
    pub fn add(&mut self, x: Value, y: Value) -> Lowered<Value> {
        Ok(self.binary(BinaryOp::Add, x, y)?)
    }

    /// `x - y`.
    pub fn sub(&mut self, x: Value, y: Value) -> Lowered<Value> {
        Ok(self.binary(BinaryOp::Sub, x, y)?)
    }

    /// `x * y`.
    pub fn mul(&mut self, x: Value, y: Value) -> Lowered<Value> {
        Ok(self.binary(BinaryOp::Mul, x, y)?)
    }

    /// `x / y`.
    pub fn div(&mut self, x: Value, y: Value) -> Lowered<Value> {
        Ok(self.binary(BinaryOp::Div, x, y)?)
    }

    /// A number as a scalar of the element type of `x`.
    pub fn like(&mut self, x: Value, number: f64) -> Lowered<Value> {
        let dtype = self.dtype(x);
        Ok(self.scalar(dtype, number)?)
    }

    /// `x op number`.
    pub fn by_number(&mut self, op: BinaryOp, x: Value, number: f64) -> Lowered<Value> {
        let y = self.like(x, number)?;
        Ok(self.binary(op, x, y)?)
    }

    /// Compares `x`, on the left, with a number.
    pub fn against(&mut self, comparison: Comparison, x: Value, number: f64) -> Lowered<Value> {
        let y = self.like(x, number)?;
        Ok(self.compare(comparison, x, y)?)
    }

    /// A size as a scalar of any numeric type.
    pub fn size_as(&mut self, dtype: DType, size: &Size) -> Lowered<Value> {
        let wide = self.sizes(DType::I64, &[], std::slice::from_ref(size))?;
        Ok(self.convert(wide, dtype)?)
    }

    /// Runs `compute` in `f32` if `x` is a 16-bit float, so that its steps round once and not each time.
    pub fn widened(
        &mut self,
        x: Value,
        compute: impl FnOnce(&mut Self, Value) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let dtype = self.dtype(x);
        let wide =
            self.convert(x, if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype })?;
        let result = compute(self, wide)?;
        Ok(self.convert(result, dtype)?)
    }

    /// An axis among `rank`, counted from the end if it is negative.
    pub fn axis(&self, axis: i64, rank: usize) -> Lowered<usize> {
        let position = if axis < 0 { axis + rank as i64 } else { axis };
        ensure!((0..rank as i64).contains(&position), "axis {axis} is outside the range [-{rank}, {rank})");
        Ok(position as usize)
    }

    /// The distinct axes among `rank` that an integer tensor lists.
    pub fn axes(&self, list: Value, rank: usize) -> Lowered<Vec<usize>> {
        let mut axes = Vec::new();
        for axis in self.integers(list, "the list of axes")? {
            let position = self.axis(axis, rank)?;
            ensure!(!axes.contains(&position), "axis {position} is listed twice");
            axes.push(position);
        }
        Ok(axes)
    }

    /// `x` with a new axis of size 1.
    pub fn insert_axis(&mut self, x: Value, axis: usize) -> Lowered<Value> {
        let mut dims = self.dims(x);
        dims.insert(axis, Size::ONE);
        Ok(self.reshape(x, &dims)?)
    }

    /// `x` without these axes, whose size must be 1.
    pub fn remove_axes(&mut self, x: Value, axes: &[usize]) -> Lowered<Value> {
        let mut dims = Dims::new();
        for (axis, size) in self.dims(x).into_iter().enumerate() {
            if axes.contains(&axis) {
                self.unify(&size, &Size::ONE, |b| {
                    format!("axis {axis} of {} does not have size 1", b.ty(x))
                })?;
            } else {
                dims.push(size);
            }
        }
        Ok(self.reshape(x, &dims)?)
    }

    /// A vector laid along one of `rank` axes, ready to broadcast.
    pub fn along(&mut self, vector: Value, axis: usize, rank: usize) -> Lowered<Value> {
        let mut dims = vec![Size::ONE; rank];
        dims[axis] = self.ty(vector).count();
        Ok(self.reshape(vector, &dims)?)
    }

    /// The `i64` positions up to `size`, laid along one of `rank` axes.
    pub fn positions(&mut self, size: &Size, axis: usize, rank: usize) -> Lowered<Value> {
        let positions = self.iota(DType::I64, size.clone())?;
        self.along(positions, axis, rank)
    }

    /// `x` with the order along one axis reversed.
    pub fn reverse(&mut self, x: Value, axis: usize) -> Lowered<Value> {
        let size = self.ty(x).dims[axis].clone();
        Ok(self.slice_axis(x, axis, &size - 1, size, -1)?)
    }

    /// `x` with axis `from` at position `to`.
    pub fn move_axis(&mut self, x: Value, from: usize, to: usize) -> Lowered<Value> {
        let mut order: Vec<_> = (0..self.rank(x)).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        Ok(self.transpose(x, &order)?)
    }

    /// Requires values to have one shape, and restates them so that they do not seem to broadcast.
    pub fn same_shape(&mut self, values: &mut [Value]) -> Lowered<()> {
        let first = *values.first().ok_or_else(|| LowerError::invalid("there are no operands"))?;
        let mut dims = self.dims(first);
        for &value in &values[1..] {
            let (ours, theirs) = (self.dims(first), self.dims(value));
            let message = || format!("the shapes {ours:?} and {theirs:?} must be equal");
            ensure!(theirs.len() == dims.len(), "{}", message());
            for (size, other) in dims.iter_mut().zip(&theirs) {
                *size = self.unify(size, other, |_| message())?;
            }
        }
        for value in values {
            *value = self.reshape(*value, &dims)?;
        }
        Ok(())
    }

    /// The operands at these positions, which must all have one rank.
    pub fn operand_list(&mut self, positions: std::ops::Range<usize>) -> Lowered<Vec<Value>> {
        ensure!(!positions.is_empty(), "there are no operands");
        let rank = positions.clone().find_map(|index| self.shape(index).rank());
        let rank = rank.ok_or_else(|| LowerError::NotStatic("an operand's rank".into()))?;
        positions.map(|index| self.ranked(index, rank)).collect()
    }

    /// `size / divisor`, rejecting the runs in which that leaves a remainder.
    pub fn divide_evenly(&mut self, size: &Size, divisor: impl Into<Size>, what: &str) -> Lowered<Size> {
        let divisor = divisor.into();
        self.at_least(&divisor, 1, || format!("{what} cannot be divided by {divisor}"))?;
        let message = || format!("{what} is {size}, which is not a multiple of {divisor}");
        self.unify(&size.floor_mod(&divisor), &Size::ZERO, |_| message())?;
        Ok(size.floor_div(divisor))
    }
}
