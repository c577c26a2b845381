//! Instructions that compute nothing: a change of view where that will do, else a copy.

use regraft_prim::{Instruction, Padding, Prim, ReduceOp, SliceAxis};
use regraft_tensor::{DType, Size};

use super::Storage;
use super::planner::Planner;
use crate::formula::{Formula, Op};
use crate::kernel::{Gather, Kernel, Rows, Scatter};
use crate::view::{Matrix, View, count};

impl Planner {
    pub(super) fn movement(&mut self, instruction: &Instruction, operands: &[View]) -> View {
        let (dtype, dims) = (instruction.ty.dtype, &instruction.ty.dims[..]);
        match &instruction.prim {
            Prim::Constant(tensor) => self.constant(tensor),
            Prim::Reshape => self.reshape(&operands[0], dims),
            Prim::Broadcast => operands[0].broadcast(dims),
            Prim::Transpose(permutation) => operands[0].transposed(permutation),
            Prim::Slice(axes) => operands[0].sliced(axes, dims),
            Prim::Pad(padding) => self.pad(&operands[0], &operands[1], padding),
            Prim::Concat(axis) => self.concat(operands, *axis, dtype, dims),
            Prim::Gather { axis, batch_dims } => {
                self.gather(&operands[0], &operands[1], *axis, *batch_dims, dims)
            }
            Prim::Scatter(op) => self.scatter(*op, &operands[0], &operands[1], &operands[2]),
            Prim::Check(_) => {
                self.emit(Kernel::Check(operands[1].clone()));
                operands[0].clone()
            }
            Prim::Sizes(sizes) => {
                let output = self.scratch(dtype, dims);
                self.emit(Kernel::Sizes(sizes.clone(), output.buffer));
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
        let adjacent = view.axes.last().is_none_or(|axis| axis.stride == 1 || axis.size == 1);
        if adjacent { view.clone() } else { self.copied(view) }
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

    pub(super) fn pad(&mut self, x: &View, fill: &View, padding: &[Padding]) -> View {
        let inner = x.dims();
        let spread = |(size, padding): (&Size, &Padding)| (size - 1).greater(0) * padding.interior + size;
        let spans: Vec<_> = inner.iter().zip(padding).map(spread).collect();
        let mut dims: Vec<_> =
            spans.iter().zip(padding).map(|(span, padding)| span + &padding.low + &padding.high).collect();
        let output = self.scratch(self.dtype(x), &dims);
        let mut fill_part = |slices: &[SliceAxis], dims: &[Size]| {
            self.copy(
                &View { offset: fill.offset.clone(), ..View::uniform(fill.buffer, dims) },
                &output.sliced(slices, dims),
            );
        };
        let mut slices = vec![SliceAxis { start: Size::ZERO, step: 1 }; dims.len()];
        if padding.iter().any(|padding| padding.interior > 0) {
            fill_part(&slices, &dims);
        } else {
            // Only the margins: on each axis, those that the axes before it have left.
            for (axis, Padding { low, high, .. }) in padding.iter().enumerate() {
                for (start, width) in [(Size::ZERO, low), (low + &inner[axis], high)] {
                    (slices[axis].start, dims[axis]) = (start, width.clone());
                    fill_part(&slices, &dims);
                }
                (slices[axis].start, dims[axis]) = (low.clone(), inner[axis].clone());
            }
        }
        let middle = padding
            .iter()
            .map(|padding| SliceAxis { start: padding.low.clone(), step: padding.interior as i64 + 1 });
        self.copy(x, &output.sliced(&middle.collect::<Vec<_>>(), &inner));
        output
    }

    fn concat(&mut self, parts: &[View], axis: usize, dtype: DType, dims: &[Size]) -> View {
        let output = self.scratch(dtype, dims);
        let mut slices = vec![SliceAxis { start: Size::ZERO, step: 1 }; dims.len()];
        for part in parts {
            self.copy(part, &output.sliced(&slices, &part.dims()));
            slices[axis].start = &slices[axis].start + &part.axes[axis].size;
        }
        output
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
        self.emit(Kernel::Gather(Gather { source, indices, output: output.buffer }));
        output
    }
}

/// A contiguous view as rows of this length.
pub(super) fn contiguous_matrix(view: &View, columns: &Size) -> Matrix {
    debug_assert!(view.is_contiguous());
    let rows = crate::view::Axis::new(count(&view.axes).floor_div(columns), columns);
    Matrix { rows: View { axes: vec![rows], ..view.clone() }, column_stride: Size::ONE }
}

/// A length of rows, as great as can be found, whose elements are evenly spaced in each of the views.
pub(super) fn common_run(views: &[&View]) -> Size {
    let runs: Vec<_> = views.iter().map(|view| view.innermost_run().size).collect();
    let last_axes = views.iter().filter_map(|view| view.dims().into_iter().rfind(|size| *size != 1));
    let divides_all = |length: &Size| runs.iter().all(|run| run == length || run.exact_div(length).is_some());
    runs.iter().cloned().chain(last_axes).find(divides_all).unwrap_or(Size::ONE)
}
