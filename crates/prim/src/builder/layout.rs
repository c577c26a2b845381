//! Primitives that move elements without computing with them.

use regraft_tensor::Size;

use crate::{Builder, Condition, Dims, Error, Padding, Prim, ReduceOp, Result, SliceAxis, Type, Value};

impl Builder {
    /// The same elements in another shape.
    pub fn reshape(&mut self, x: Value, dims: &[Size]) -> Result<Value> {
        self.require_sizes(dims)?;
        let message = |b: &Builder| format!("the elements of {} do not fill the shape {dims:?}", b.ty(x));
        self.unify(&self.ty(x).count(), &dims.iter().product(), message)?;
        self.restate(x, dims)
    }

    /// Repeats `x` along its axes of size 1, and along new leading axes.
    pub fn broadcast(&mut self, x: Value, dims: &[Size]) -> Result<Value> {
        if *self.ty(x).dims == *dims {
            return Ok(x);
        }
        let message = |b: &Builder| format!("{} does not broadcast to the shape {dims:?}", b.ty(x));
        let leading = dims.len().checked_sub(self.rank(x)).ok_or_else(|| Error::invalid(message(self)))?;
        self.require_sizes(dims)?;
        let mut source: Dims = std::iter::repeat_n(Size::ONE, leading).chain(self.dims(x)).collect();
        for (from, to) in source.iter_mut().zip(dims) {
            self.require(Condition::BroadcastsTo(from.clone(), to.clone()), message)?;
            // An axis that cannot be 1 is not repeated, and one that must be is.
            if *to == 1 || from.is_at_least(2) {
                *from = to.clone();
            }
        }
        let x = self.restate(x, &source)?;
        if *source == *dims {
            Ok(x)
        } else {
            self.emit(Prim::Broadcast, &[x], Type::new(self.dtype(x), dims))
        }
    }

    /// Makes axis `permutation[i]` of `x` its axis `i`.
    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Result<Value> {
        let mut sorted = permutation.to_vec();
        sorted.sort_unstable();
        self.require_that(sorted.into_iter().eq(0..self.rank(x)), || {
            format!("{permutation:?} is not a permutation of the axes of {}", self.ty(x))
        })?;
        let old = self.dims(x);
        let ty = Type::new(self.dtype(x), permutation.iter().map(|&axis| &old[axis]));
        if permutation.iter().filter(|&&axis| old[axis] != 1).is_sorted() {
            return self.restate(x, &ty.dims);
        }
        self.emit(Prim::Transpose(permutation.to_vec()), &[x], ty)
    }

    /// Takes `dims[i]` evenly spaced elements along each axis `i`.
    pub fn slice(&mut self, x: Value, axes: &[SliceAxis], dims: &[Size]) -> Result<Value> {
        let old = self.dims(x);
        let message = |b: &Builder| {
            let starts: Vec<_> = axes.iter().map(|axis| &axis.start).collect();
            format!("a slice of shape {dims:?} from {starts:?} does not lie within {}", b.ty(x))
        };
        let well_formed =
            axes.len() == old.len() && dims.len() == old.len() && axes.iter().all(|axis| axis.step != 0);
        self.require_that(well_formed, || message(self))?;
        self.require_sizes(dims)?;
        let mut whole = true;
        for ((axis, count), size) in axes.iter().zip(dims).zip(&old) {
            if axis.start == 0 && axis.step == 1 && count == size {
                continue;
            }
            whole = false;
            // An empty slice reads nothing, wherever it starts.
            let reads = count.lesser(1);
            for end in [axis.start.clone(), &axis.start + (count - 1) * axis.step] {
                self.require(Condition::AtLeast(&end * &reads, Size::ZERO), message)?;
                self.require(Condition::AtLeast((size - 1 - end) * &reads, Size::ZERO), message)?;
            }
        }
        if whole {
            Ok(x)
        } else {
            self.emit(Prim::Slice(axes.to_vec()), &[x], Type::new(self.dtype(x), dims))
        }
    }

    /// Takes `count` elements, `step` apart, along one axis.
    pub fn slice_axis(
        &mut self,
        x: Value,
        axis: usize,
        start: Size,
        count: Size,
        step: i64,
    ) -> Result<Value> {
        self.require_axis(x, axis)?;
        let (mut axes, mut dims) =
            (vec![SliceAxis { start: Size::ZERO, step: 1 }; self.rank(x)], self.dims(x));
        (axes[axis], dims[axis]) = (SliceAxis { start, step }, count);
        self.slice(x, &axes, &dims)
    }

    /// Surrounds `x` with the scalar `fill`.
    pub fn pad(&mut self, x: Value, fill: Value, padding: &[Padding]) -> Result<Value> {
        let dtype = self.require_same_dtype(x, fill)?;
        self.require_that(padding.len() == self.rank(x) && self.rank(fill) == 0, || {
            format!("{} cannot be padded on {} axes with {}", self.ty(x), padding.len(), self.ty(fill))
        })?;
        let mut dims = self.dims(x);
        for (size, Padding { low, high, interior }) in dims.iter_mut().zip(padding) {
            self.require_padding(low, high)?;
            *size = (&*size - 1).greater(0) * *interior + &*size + low + high;
        }
        self.require_sizes(&dims)?;
        if dims == self.ty(x).dims {
            Ok(x)
        } else {
            self.emit(Prim::Pad(padding.to_vec()), &[x, fill], Type { dtype, dims })
        }
    }

    /// Joins tensors along an axis.
    pub fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let (&first, rest) = parts.split_first().ok_or_else(|| Error::invalid("there is nothing to join"))?;
        self.require_axis(first, axis)?;
        let mut dims = self.dims(first);
        for &part in rest {
            self.require_same_dtype(first, part)?;
            let message = |b: &Builder| {
                format!("{} and {} cannot be joined along axis {axis}", b.ty(first), b.ty(part))
            };
            self.require_that(self.rank(part) == dims.len(), || message(self))?;
            for (at, (size, other)) in dims.iter_mut().zip(self.dims(part)).enumerate() {
                *size = if at == axis { &*size + other } else { self.unify(size, &other, message)? };
            }
        }
        self.require_sizes(&dims)?;
        let mut operands = Vec::new();
        for &part in parts {
            let mut own = dims.clone();
            own[axis] = self.ty(part).dims[axis].clone();
            operands.push(self.restate(part, &own)?);
        }
        match *operands {
            [only] => Ok(only),
            _ => self.emit(Prim::Concat(axis), &operands, Type { dtype: self.dtype(first), dims }),
        }
    }

    /// Takes the slices of `x` along `axis` that `indices` name: see [`Prim::Gather`].
    pub fn gather(&mut self, x: Value, indices: Value, axis: usize, batch_dims: usize) -> Result<Value> {
        self.require_axis(x, axis)?;
        let message =
            |b: &Builder| format!("{} cannot index {} in {batch_dims} batch axes", b.ty(indices), b.ty(x));
        let well_formed = self.dtype(indices).is_integer() && batch_dims <= axis.min(self.rank(indices));
        self.require_that(well_formed, || message(self))?;
        let (mut source, mut picks) = (self.dims(x), self.dims(indices));
        for (a, b) in source.iter_mut().zip(&mut picks).take(batch_dims) {
            *a = self.unify(a, b, message)?;
            *b = a.clone();
        }
        let ty =
            Type::new(self.dtype(x), [&source[..axis], &picks[batch_dims..], &source[axis + 1..]].concat());
        self.require_sizes(&ty.dims)?;
        let operands = [self.restate(x, &source)?, self.restate(indices, &picks)?];
        self.emit(Prim::Gather { axis, batch_dims }, &operands, ty)
    }

    /// Combines rows of `updates` into the rows of `x` that the vector `indices` names: see [`Prim::Scatter`].
    pub fn scatter(
        &mut self,
        op: Option<ReduceOp>,
        x: Value,
        indices: Value,
        updates: Value,
    ) -> Result<Value> {
        self.require_axis(x, 0)?;
        self.require_same_dtype(x, updates)?;
        let message =
            |b: &Builder| format!("{} at {} does not fit into {}", b.ty(updates), b.ty(indices), b.ty(x));
        let well_formed =
            self.dtype(indices).is_integer() && self.rank(indices) == 1 && self.rank(updates) == self.rank(x);
        self.require_that(well_formed, || message(self))?;
        let expected = [&self.ty(indices).dims[..], &self.ty(x).dims[1..]].concat();
        for (a, b) in expected.iter().zip(self.dims(updates)) {
            self.unify(a, &b, message)?;
        }
        let operands = [x, indices, self.restate(updates, &expected)?];
        self.emit(Prim::Scatter(op), &operands, self.ty(x).clone())
    }

    pub(super) fn require_padding(&mut self, low: &Size, high: &Size) -> Result<()> {
        [low, high].into_iter().try_for_each(|count| {
            self.require(Condition::AtLeast(count.clone(), Size::ZERO), |_| {
                format!("the padding {count} is negative")
            })
        })
    }
}
