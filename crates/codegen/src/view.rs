//! Strided views: how reshapes, transposes, slices, broadcasts and sliding windows cost no copy.

use regraft_prim::SliceAxis;
use regraft_tensor::Size;

use crate::BufferId;

/// One axis of a view. Strides count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub(crate) size: Size,
    pub(crate) stride: Size,
}

/// A tensor whose elements lie in a buffer at evenly spaced places along each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub(crate) buffer: BufferId,
    pub(crate) offset: Size,
    pub(crate) axes: Vec<Axis>,
}

/// A view as a matrix, whose rows start wherever `rows` puts them and whose columns are evenly spaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Matrix {
    pub(crate) rows: View,
    pub(crate) column_stride: Size,
}

/// A row-major position, as its coordinates and their sizes. A view that has such axes finds it without dividing.
#[derive(Clone, Debug)]
pub(crate) struct Position {
    at: Vec<Size>,
    sizes: Vec<Size>,
}

impl Position {
    pub(crate) fn new<'a>(axes: impl IntoIterator<Item = (&'a Size, &'a Size)>) -> Position {
        let (at, sizes) = axes.into_iter().map(|(at, size)| (at.clone(), size.clone())).unzip();
        Position { at, sizes }
    }

    pub(crate) fn flat(&self) -> Size {
        self.at.iter().zip(&self.sizes).fold(Size::ZERO, |outer, (at, size)| outer * size + at)
    }
}

impl Axis {
    pub(crate) fn new(size: impl Into<Size>, stride: impl Into<Size>) -> Axis {
        Axis { size: size.into(), stride: stride.into() }
    }
}

/// The fewest axes that visit the same places in the same order.
pub(crate) fn coalesced(axes: &[Axis]) -> Vec<Axis> {
    let mut runs: Vec<Axis> = Vec::new();
    for axis in axes.iter().filter(|axis| axis.size != 1) {
        match runs.last_mut() {
            Some(run) if run.stride == &axis.stride * &axis.size => {
                *run = Axis::new(&run.size * &axis.size, &axis.stride)
            }
            _ => runs.push(axis.clone()),
        }
    }
    runs
}

pub(crate) fn count(axes: &[Axis]) -> Size {
    axes.iter().map(|axis| &axis.size).product()
}

/// How far from the first element the one at this row-major position lies.
pub(crate) fn distance(axes: &[Axis], position: &Size) -> Size {
    let (mut total, mut rest) = (Size::ZERO, position.clone());
    for (index, axis) in coalesced(axes).iter().enumerate().rev() {
        total = total + if index == 0 { rest.clone() } else { rest.floor_mod(&axis.size) } * &axis.stride;
        rest = rest.floor_div(&axis.size);
    }
    total
}

fn row_major(dims: &[Size], mut stride: Size) -> Vec<Axis> {
    let mut axes = Vec::new();
    for size in dims.iter().rev() {
        axes.push(Axis::new(size, &stride));
        stride = stride * size;
    }
    axes.reverse();
    axes
}

impl View {
    pub(crate) fn contiguous(buffer: BufferId, dims: &[Size]) -> View {
        View { buffer, offset: Size::ZERO, axes: row_major(dims, Size::ONE) }
    }

    /// The buffer's first element, everywhere.
    pub(crate) fn uniform(buffer: BufferId, dims: &[Size]) -> View {
        View { buffer, offset: Size::ZERO, axes: row_major(dims, Size::ZERO) }
    }

    pub(crate) fn dims(&self) -> Vec<Size> {
        self.axes.iter().map(|axis| axis.size.clone()).collect()
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        match &coalesced(&self.axes)[..] {
            [] => true,
            [only] => only.stride == 1,
            _ => false,
        }
    }

    pub(crate) fn has_adjacent_columns(&self) -> bool {
        self.axes.last().is_none_or(|axis| axis.stride == 1 || axis.size == 1)
    }

    /// Where in the buffer the element at this row-major position lies.
    pub(crate) fn locate(&self, position: &Size) -> Size {
        &self.offset + distance(&self.axes, position)
    }

    /// The innermost stretch of evenly spaced elements.
    pub(crate) fn innermost_run(&self) -> Axis {
        coalesced(&self.axes).pop().unwrap_or(Axis::new(1, 0))
    }

    /// `None` if a new axis would span elements that are not evenly spaced.
    pub(crate) fn reshaped(&self, dims: &[Size]) -> Option<View> {
        let mut runs = coalesced(&self.axes);
        let mut run = runs.pop().unwrap_or(Axis::new(1, 0));
        let mut axes = Vec::new();
        for size in dims.iter().rev() {
            axes.push(Axis::new(size, &run.stride));
            run.stride = run.stride * size;
            if !runs.is_empty() {
                run.size = run.size.exact_div(size)?;
                if run.size == 1 {
                    run = runs.pop()?;
                }
            }
        }
        axes.reverse();
        Some(View { axes, ..self.clone() })
    }

    pub(crate) fn transposed(&self, permutation: &[usize]) -> View {
        View { axes: permutation.iter().map(|&axis| self.axes[axis].clone()).collect(), ..self.clone() }
    }

    pub(crate) fn sliced(&self, slices: &[SliceAxis], dims: &[Size]) -> View {
        let pairs = || self.axes.iter().zip(slices);
        let offset = &self.offset + pairs().map(|(axis, slice)| &axis.stride * &slice.start).sum::<Size>();
        let axes = pairs().zip(dims).map(|((axis, slice), size)| Axis::new(size, &axis.stride * slice.step));
        View { buffer: self.buffer, offset, axes: axes.collect() }
    }

    pub(crate) fn broadcast(&self, dims: &[Size]) -> View {
        let axes = self.axes.iter().zip(dims).map(|(axis, size)| {
            // A symbolic size may turn out to be 1 or the full size; this factor is then 0 or 1.
            let advances = if axis.size == *size { Size::ONE } else { (&axis.size - 1).lesser(1) };
            Axis::new(size, &axis.stride * advances)
        });
        View { axes: axes.collect(), ..self.clone() }
    }

    /// `None` if the elements of a row of this length are not evenly spaced.
    pub(crate) fn matrix(&self, columns: &Size) -> Option<Matrix> {
        let mut axes = coalesced(&self.axes);
        // A lone column is read once a row; an absent one must not be.
        if *columns == 1 || *columns == 0 {
            return Some(Matrix { rows: View { axes, ..self.clone() }, column_stride: Size::ONE - columns });
        }
        let run = axes.pop()?;
        // With no axis further out, the number of rows in the run is never needed.
        let rows = if axes.is_empty() { run.size.floor_div(columns) } else { run.size.exact_div(columns)? };
        axes.push(Axis::new(rows, &run.stride * columns));
        Some(Matrix { rows: View { axes, ..self.clone() }, column_stride: run.stride })
    }
}

impl Matrix {
    /// Its elements, if its rows are this long.
    pub(crate) fn view(&self, columns: &Size) -> View {
        let mut view = self.rows.clone();
        view.axes.push(Axis::new(columns, &self.column_stride));
        view
    }

    pub(crate) fn locate(&self, row: &Position, column: &Size) -> Size {
        let start = match self.rows.reshaped(&row.sizes) {
            Some(view) => {
                view.offset + view.axes.iter().zip(&row.at).map(|(axis, at)| at * &axis.stride).sum::<Size>()
            }
            None => self.rows.locate(&row.flat()),
        };
        start + &self.column_stride * column
    }
}
