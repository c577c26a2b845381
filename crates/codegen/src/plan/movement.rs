//! Instructions that compute nothing: a change of view where that will do, else a copy.

use regraft_prim::{Padding, Prim, ReduceOp, SliceAxis, Value};
use regraft_tensor::{DType, Size};

use super::Storage;
use super::homes::{inside, part};
use super::planner::{Planner, Scope};
use crate::formula::{Formula, Op};
use crate::kernel::{Gather, Kernel, Lines, Rows, Scatter};
use crate::view::{Axis, Matrix, View, coalesced, count};

impl Planner {
    pub(super) fn movement(&mut self, scope: &mut Scope<'_>, value: Value) -> View {
        let instruction = &scope.program[value];
        let operands = &scope.operands(instruction);
        let (dtype, dims) = (instruction.ty.dtype, &instruction.ty.dims[..]);
        match &instruction.prim {
            Prim::Constant(tensor) => self.constant(tensor),
            Prim::Reshape => self.reshape(&operands[0], dims),
            Prim::Broadcast => operands[0].broadcast(dims),
            Prim::Transpose(permutation) => operands[0].transposed(permutation),
            Prim::Slice(axes) => operands[0].sliced(axes, dims),
            Prim::Pad(padding) => {
                let site = self.site(scope, value, dims);
                self.pad(&operands[0], &operands[1], padding, site)
            }
            Prim::Concat(axis) => {
                let site = self.site(scope, value, dims);
                self.concat(operands, *axis, site)
            }
            Prim::Gather { axis, batch_dims } => {
                self.gather(&operands[0], &operands[1], *axis, *batch_dims, dims)
            }
            Prim::Scatter(op) => self.scatter(*op, &operands[0], &operands[1], &operands[2]),
            Prim::Scan(op, axis) => self.along(&operands[0], *axis, dtype, |lines| Kernel::Scan(*op, lines)),
            Prim::ArgSort(first) => {
                self.along(&operands[0], dims.len() - 1, dtype, |lines| Kernel::Sort(*first, lines))
            }
            Prim::Check(_) => {
                self.emit(Kernel::Check(operands[1].clone()));
                operands[0].clone()
            }
            Prim::Sizes(sizes) => {
                let output = self.scratch(dtype, dims);
                self.emit(Kernel::Sizes(sizes.clone(), output.clone()));
                output
            }
            Prim::Iota => {
                let output = self.scratch(dtype, dims);
                self.map(dims[0].clone(), Formula::of(Op::Position, dtype), &output);
                output
            }
            other => unreachable!("{other:?} is fused, or was refused"),
        }
    }

    pub(super) fn copy(&mut self, from: &View, to: &View) {
        if (from.buffer, &from.offset, coalesced(&from.axes)) == (to.buffer, &to.offset, coalesced(&to.axes))
        {
            return;
        }
        let columns = common_run(&[from, to]);
        let formula = Formula::of(self.load(from, &columns), self.dtype(from));
        self.map(columns, formula, to);
    }

    /// The same elements in row-major order, in a buffer of their own.
    pub(super) fn copied(&mut self, view: &View) -> View {
        let copy = self.scratch(self.dtype(view), &view.dims());
        self.copy(view, &copy);
        copy
    }

    pub(super) fn reshape(&mut self, view: &View, dims: &[Size]) -> View {
        view.reshaped(dims).unwrap_or_else(|| View::contiguous(self.copied(view).buffer, dims))
    }

    /// The same elements, with those along the last axis adjacent.
    pub(super) fn with_adjacent_columns(&mut self, view: &View) -> View {
        if view.has_adjacent_columns() { view.clone() } else { self.copied(view) }
    }

    /// The formula's term that reads a view as rows of this length.
    pub(super) fn load(&mut self, view: &View, columns: &Size) -> Op {
        if let Storage::Constant(tensor) = &self.plan.buffers[view.buffer.0].storage
            && let Some(element) = tensor.single()
        {
            return Op::Literal(element);
        }
        Op::Load(view.matrix(columns).unwrap_or_else(|| contiguous_matrix(&self.copied(view), columns)))
    }

    /// Fills `output`, which has to be a matrix with rows of this length.
    pub(super) fn map(&mut self, columns: Size, formula: Formula, output: &View) {
        let rows = count(&output.axes).floor_div(&columns);
        let output = output.matrix(&columns).unwrap_or_else(|| contiguous_matrix(output, &columns));
        if rows != 0 {
            self.emit(Kernel::Rows(Rows { rows, columns, formula, reduces: false, output }));
        }
    }

    /// Fills `output` with `x` and the padding around it.
    pub(super) fn pad(&mut self, x: &View, fill: &View, padding: &[Padding], output: View) -> View {
        let (inner, mut dims) = (x.dims(), output.dims());
        let mut fill_part = |part: View| {
            self.copy(
                &View { offset: fill.offset.clone(), ..View::uniform(fill.buffer, &part.dims()) },
                &part,
            );
        };
        // Only what is not `x`, which may be there already: on each axis, what the axes before it have left.
        let mut slices = vec![SliceAxis { start: Size::ZERO, step: 1 }; dims.len()];
        for (axis, Padding { low, high, interior }) in padding.iter().enumerate() {
            for (start, width) in [(Size::ZERO, low), (&dims[axis] - high, high)] {
                (slices[axis].start, dims[axis]) = (start, width.clone());
                fill_part(output.sliced(&slices, &dims));
            }
            (slices[axis], dims[axis]) =
                (SliceAxis { start: low.clone(), step: *interior as i64 + 1 }, inner[axis].clone());
            if *interior > 0 {
                let mut gaps = output.sliced(&slices, &dims);
                let stride = &output.axes[axis].stride;
                (gaps.offset, gaps.axes[axis].size) = (&gaps.offset + stride, (&inner[axis] - 1).greater(0));
                gaps.axes.insert(axis + 1, Axis::new(*interior, stride));
                fill_part(gaps);
            }
        }
        self.copy(x, &inside(&output, padding, &inner));
        output
    }

    fn concat(&mut self, parts: &[View], axis: usize, output: View) -> View {
        let mut start = Size::ZERO;
        for view in parts {
            self.copy(view, &part(&output, axis, start.clone(), &view.dims()));
            start = start + &view.axes[axis].size;
        }
        output
    }

    /// A kernel that works on each line along an axis, and gives as many elements of this type.
    fn along(&mut self, x: &View, axis: usize, dtype: DType, kernel: impl FnOnce(Lines) -> Kernel) -> View {
        let dims = [&x.axes[..axis], &x.axes[axis..=axis], &x.axes[axis + 1..]].map(count);
        let (input, result) = (self.reshape(x, &dims), self.scratch(dtype, &x.dims()));
        self.emit(kernel(Lines { input, output: View::contiguous(result.buffer, &dims) }));
        result
    }

    fn scatter(&mut self, op: Option<ReduceOp>, x: &View, indices: &View, updates: &View) -> View {
        let result = self.copied(x);
        let inner = count(&x.axes[1..]);
        let updates = self.reshape(updates, &[indices.axes[0].size.clone(), inner.clone()]);
        let updates = self.with_adjacent_columns(&updates);
        let output = View::contiguous(result.buffer, &[x.axes[0].size.clone(), inner]);
        self.emit(Kernel::Scatter(Scatter { op, indices: indices.clone(), updates, output }));
        result
    }

    fn gather(&mut self, x: &View, indices: &View, axis: usize, batch_dims: usize, dims: &[Size]) -> View {
        let (from, picks) = (x.dims(), indices.dims());
        let product = |dims: &[Size]| dims.iter().product::<Size>();
        let grouped = [&from[..batch_dims], &from[batch_dims..axis], &from[axis..=axis], &from[axis + 1..]]
            .map(product);
        let source = self.reshape(x, &grouped);
        let source = self.with_adjacent_columns(&source);
        let indices = self.reshape(indices, &[&picks[..batch_dims], &picks[batch_dims..]].map(product));
        let output = self.scratch(self.dtype(x), dims);
        self.emit(Kernel::Gather(Gather { source, indices, output: output.clone() }));
        output
    }
}

/// A contiguous view as rows of this length.
pub(super) fn contiguous_matrix(view: &View, columns: &Size) -> Matrix {
    debug_assert!(view.is_contiguous());
    let rows = Axis::new(count(&view.axes).floor_div(columns), columns);
    Matrix { rows: View { axes: vec![rows], ..view.clone() }, column_stride: Size::ONE }
}

/// A length of rows, as great as can be found, whose elements are evenly spaced in each of the views.
pub(super) fn common_run(views: &[&View]) -> Size {
    let runs: Vec<_> = views.iter().map(|view| view.innermost_run().size).collect();
    let last_axes = views.iter().filter_map(|view| view.dims().into_iter().rfind(|size| *size != 1));
    let divides_all = |length: &Size| runs.iter().all(|run| run == length || run.exact_div(length).is_some());
    runs.iter().cloned().chain(last_axes).find(divides_all).unwrap_or(Size::ONE)
}
