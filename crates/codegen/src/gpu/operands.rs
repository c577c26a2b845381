//! Reads the operands of a product. A convolution's windows are gathered here, and never exist as a matrix.
//!
//! Beyond the depth, and in a convolution's padding, the elements are zero.

use regraft_prim::ReduceOp;
use regraft_tensor::Size;

use super::span;
use crate::Plan;
use crate::kernel::{Border, Product};
use crate::loops::{Bounds, Builder, Expr, Lanes, Place, Var};
use crate::view::{Axis, coalesced, count, distance};

/// Those of one item.
pub(super) struct Operands<'a> {
    plan: &'a Plan,
    kernel: &'a Product,
    starts: [Size; 2],
    pub(super) depth: Size,
}

/// What does not change along a row of the left operand.
pub(super) struct LeftRow {
    start: Size,
    /// By border, the input under the first tap, counted from the start of the padding.
    corner: Vec<Size>,
}

impl<'a> Operands<'a> {
    pub(super) fn new(b: &mut Builder, plan: &'a Plan, kernel: &'a Product, item: &Size) -> Operands<'a> {
        let Product { left, right, .. } = kernel;
        let batches = [(left, &left.axes[..]), (right, &right.axes[..right.axes.len() - 2])];
        let starts = batches.map(|(view, batch)| b.index(&view.offset + distance(batch, item)));
        Operands { plan, kernel, starts, depth: count(&kernel.depth) }
    }

    /// Whether neighbours along the depth are neighbours in memory, in the left operand and in the right.
    pub(super) fn run_along_depth(&self) -> [bool; 2] {
        let right = &self.kernel.right.axes;
        let rows_are_adjacent = coalesced(&self.kernel.rows).last().is_some_and(|axis| axis.stride == 1);
        [self.run().stride == 1 || !rows_are_adjacent, right[right.len() - 2].stride == 1]
    }

    pub(super) fn row(&self, b: &mut Builder, row: &Size) -> LeftRow {
        let (skipped, at) = self.locate(b, &self.kernel.rows, row);
        let corner =
            self.kernel.borders.iter().zip(at.iter().skip(1)).map(|(border, at)| at * border.window.stride);
        LeftRow { start: b.index(&self.starts[0] + skipped), corner: corner.collect() }
    }

    /// Sets `values` to a row's elements from this depth on, which is a multiple of their number.
    pub(super) fn left(&self, b: &mut Builder, row: &LeftRow, depth: &Size, values: &[Var]) {
        let run = self.run();
        let width = span::width(&run.size).min(values.len());
        for (skipped, values) in (0usize..).step_by(width).zip(values.chunks(width)) {
            let depth = depth + skipped;
            let (along, taps) = self.locate(b, &self.kernel.depth, &depth);
            let (mut index, mut bounds) = (&row.start + along, vec![(depth, self.depth.clone())]);
            for ((Border { window, input }, corner), tap) in
                self.kernel.borders.iter().zip(&row.corner).zip(taps)
            {
                index = index - &window.low * &input.stride;
                if window.low != 0 || window.high != 0 {
                    bounds.push((corner + tap * window.dilation - &window.low, input.size.clone()));
                }
            }
            let place = self.plan.place(b, self.kernel.left.buffer, index, &Lanes::Scalar);
            self.fetch(b, bounds, vec![place.strided(&run.stride)], values);
        }
    }

    /// Sets `values` to the elements at this depth from `column` on, which is a multiple of their number. Columns
    /// that do not exist repeat the last.
    pub(super) fn right(&self, b: &mut Builder, depth: &Size, column: &Size, values: &[Var]) {
        let (right, columns) = (&self.kernel.right, self.kernel.columns());
        let [down, across] = right.axes.last_chunk().expect("it is a matrix");
        let width = span::width(columns).min(values.len());
        let place = |skipped: usize| {
            let column = match width > 1 {
                true => {
                    b.index((column + skipped).floor_div(width).lesser(columns.floor_div(width) - 1)) * width
                }
                false => b.index((column + skipped).lesser(columns - 1)),
            };
            let index = &self.starts[1] + depth * &down.stride + column * &across.stride;
            self.plan.place(b, right.buffer, index, &Lanes::Scalar).strided(&across.stride)
        };
        let places = (0..values.len()).step_by(width).map(place).collect();
        self.fetch(b, vec![(depth.clone(), self.depth.clone())], places, values);
    }

    /// New variables.
    pub(super) fn zeros(&self, b: &mut Builder, count: usize) -> Vec<Var> {
        let dtype = self.plan.dtype(self.kernel.left.buffer);
        (0..count).map(|_| b.neutral(ReduceOp::Sum, dtype, &Lanes::Scalar)).collect()
    }

    /// The places share the values evenly.
    fn fetch(&self, b: &mut Builder, bounds: Bounds, places: Vec<Place>, values: &[Var]) {
        let (zero, width) = (self.zeros(b, 1)[0], values.len() / places.len());
        values.iter().for_each(|&value| b.set(value, Expr::Copy(zero)));
        b.if_within(bounds, |b| {
            let loaded: Vec<_> = places.into_iter().flat_map(|place| b.load_run(place, width)).collect();
            values.iter().zip(loaded).for_each(|(&value, loaded)| b.set(value, Expr::Flushed(loaded)));
        });
    }

    /// The stretch of the depth whose elements are evenly spaced, and all inside the input or all outside.
    fn run(&self) -> Axis {
        let mut axes = if self.kernel.borders.is_empty() {
            coalesced(&self.kernel.depth)
        } else {
            self.kernel.depth.clone()
        };
        axes.pop().unwrap_or(Axis::new(1, 0))
    }

    /// How far the element at a position lies, and its coordinates if there are borders to hold them to.
    fn locate(&self, b: &mut Builder, axes: &[Axis], position: &Size) -> (Size, Vec<Size>) {
        let axes = if self.kernel.borders.is_empty() { coalesced(axes) } else { axes.to_vec() };
        let at = b.coordinates_in(position.clone(), &Vec::from_iter(axes.iter().map(|axis| &axis.size)));
        (axes.iter().zip(&at).map(|(axis, at)| at * &axis.stride).sum(), at)
    }
}
