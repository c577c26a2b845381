//! Primitives that combine many elements into one: reductions, products and windows.

use regraft_tensor::{DType, Size};

use crate::{Builder, Condition, Dims, Extreme, Prim, ReduceOp, Result, Type, Value, WindowAxis};

impl Builder {
    /// Reduces over `axes`, given in any order, which keep the size 1.
    pub fn reduce(&mut self, op: ReduceOp, x: Value, axes: &[usize]) -> Result<Value> {
        axes.iter().try_for_each(|&axis| self.require_axis(x, axis))?;
        let mut ty = self.ty(x).clone();
        let axes: Vec<_> =
            (0..ty.dims.len()).filter(|axis| axes.contains(axis) && ty.dims[*axis] != 1).collect();
        axes.iter().for_each(|&axis| ty.dims[axis] = Size::ONE);
        if axes.is_empty() { Ok(x) } else { self.emit(Prim::Reduce(op, axes), &[x], ty) }
    }

    /// The `i64` position of the first extreme along `axis`, which keeps the size 1.
    pub fn arg_reduce(&mut self, extreme: Extreme, x: Value, axis: usize) -> Result<Value> {
        self.require_axis(x, axis)?;
        let mut dims = self.dims(x);
        let size = std::mem::replace(&mut dims[axis], Size::ONE);
        self.require(Condition::AtLeast(size, Size::ONE), |b| {
            format!("axis {axis} of {} is empty", b.ty(x))
        })?;
        self.emit(Prim::ArgReduce(extreme, axis), &[x], Type { dtype: DType::I64, dims })
    }

    /// The running reduction along `axis`.
    pub fn scan(&mut self, op: ReduceOp, x: Value, axis: usize) -> Result<Value> {
        self.require_axis(x, axis)?;
        self.emit(Prim::Scan(op, axis), &[x], self.ty(x).clone())
    }

    /// The `i64` positions that sort the last axis stably, `first` first.
    pub fn arg_sort(&mut self, first: Extreme, x: Value) -> Result<Value> {
        self.require_axis(x, 0)?;
        self.emit(Prim::ArgSort(first), &[x], Type { dtype: DType::I64, dims: self.dims(x) })
    }

    /// The matrix product over the last two axes. The axes before them broadcast.
    pub fn matmul(&mut self, a: Value, b: Value) -> Result<Value> {
        let dtype = self.require_same_dtype(a, b)?;
        let message =
            |this: &Builder| format!("{} and {} cannot be multiplied as matrices", this.ty(a), this.ty(b));
        let (left, right) = (self.dims(a), self.dims(b));
        let (Some((left_batch, [m, k])), Some((right_batch, [depth, n]))) =
            (left.split_last_chunk(), right.split_last_chunk())
        else {
            return Err(crate::Error::invalid(message(self)));
        };
        let k = self.unify(k, depth, message)?;
        let batch = Builder::broadcast_dims(left_batch, right_batch)?;
        let matrices =
            |batch: &[Size], rows: &Size, columns: &Size| [batch, &[rows.clone(), columns.clone()]].concat();
        let result = matrices(&batch, m, n);
        self.require_sizes(&result)?;
        if !batch.is_empty() && right_batch.iter().all(|size| *size == 1) {
            // One matrix for the whole batch makes one tall product.
            let rows = left_batch.iter().product::<Size>() * m;
            let operands = [self.restate(a, &[rows.clone(), k.clone()])?, self.restate(b, &[k, n.clone()])?];
            let product = self.emit(Prim::MatMul, &operands, Type::new(dtype, [&rows, n]))?;
            return self.restate(product, &result);
        }
        let (a, b) =
            (self.restate(a, &matrices(left_batch, m, &k))?, self.restate(b, &matrices(right_batch, &k, n))?);
        let operands =
            [self.broadcast(a, &matrices(&batch, m, &k))?, self.broadcast(b, &matrices(&batch, &k, n))?];
        self.emit(Prim::MatMul, &operands, Type::new(dtype, result))
    }

    /// A convolution with the channels last: see [`Prim::Conv`].
    pub fn conv(&mut self, x: Value, filter: Value, window: &[WindowAxis], groups: usize) -> Result<Value> {
        let dtype = self.require_same_dtype(x, filter)?;
        let message = |b: &Builder| format!("the filter {} does not fit the input {}", b.ty(filter), b.ty(x));
        self.require_that(self.rank(filter) == window.len() + 2 && groups > 0, || message(self))?;
        let mut dims = self.windowed_dims(x, window)?;
        let (mut input, mut taps) = (self.dims(x), self.dims(filter));
        for (size, axis) in taps.iter_mut().zip(window) {
            *size = self.unify(&axis.size.into(), size, message)?;
        }
        let (last, filters) = (window.len() + 1, taps[window.len() + 1].clone());
        let channels = &taps[window.len()] * groups;
        self.unify(&input[last], &channels, message)?;
        self.unify(&filters.floor_mod(groups), &Size::ZERO, message)?;
        (input[last], dims[last]) = (channels, filters);
        self.require_sizes(&dims)?;
        let operands = [self.restate(x, &input)?, self.restate(filter, &taps)?];
        self.emit(Prim::Conv { window: window.to_vec(), groups }, &operands, Type { dtype, dims })
    }

    /// Reduces over windows, with the channels last: see [`Prim::Pool`].
    pub fn pool(&mut self, op: ReduceOp, x: Value, window: &[WindowAxis]) -> Result<Value> {
        let dims = self.windowed_dims(x, window)?;
        self.require_sizes(&dims)?;
        self.emit(Prim::Pool(op, window.to_vec()), &[x], Type { dtype: self.dtype(x), dims })
    }

    fn windowed_dims(&mut self, x: Value, window: &[WindowAxis]) -> Result<Dims> {
        self.require_that(self.rank(x) == window.len() + 2, || {
            format!(
                "a window over {} axes needs an input of rank {}, not {}",
                window.len(),
                window.len() + 2,
                self.ty(x)
            )
        })?;
        let mut dims = self.dims(x);
        for (size, axis) in dims[1..].iter_mut().zip(window) {
            let in_range =
                [axis.size, axis.stride, axis.dilation].iter().all(|number| (1..1 << 31).contains(number));
            self.require_that(in_range, || "window sizes, strides and dilations must be positive".into())?;
            self.require_padding(&axis.low, &axis.high)?;
            *size = axis.count(size);
            self.require(Condition::AtLeast(size.clone(), Size::ZERO), |b| {
                format!("a window that spans {} does not fit in {}", axis.span(), b.ty(x))
            })?;
        }
        Ok(dims)
    }
}
