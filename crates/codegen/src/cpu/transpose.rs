//! Copies whose source runs down the columns: squares are turned in registers, so both sides are read in order.

use regraft_tensor::{DType, Size};

use super::{Context, Effort};
use crate::formula::Op;
use crate::kernel::Rows;
use crate::loops::{Builder, Expr, Lanes};
use crate::view::{Matrix, Position};

const SQUARE: usize = 4;
/// The rows of a task, which read whole cache lines of the source.
const STRIP: usize = 16;

/// The source of a kernel that is such a copy, and the number of rows that lie side by side in it.
pub(super) fn source<'a>(context: Context<'_>, kernel: &'a Rows) -> Option<(&'a Matrix, Size)> {
    let [term] = &kernel.formula.terms[..] else { return None };
    let Op::Load(source) = &term.op else { return None };
    let (run, written) = (source.rows.innermost_run(), kernel.output.rows.innermost_run());
    let suits = term.dtype == DType::F32
        && context.band.is_none()
        && (run.stride == 1 && source.column_stride != 0 && kernel.output.column_stride == 1)
        && written.size.exact_div(&run.size).is_some()
        && [&run.size, &kernel.columns].iter().all(|size| context.plan.typical(size) >= SQUARE);
    suits.then_some((source, run.size))
}

pub(super) fn schedule(
    b: &mut Builder,
    context: Context<'_>,
    kernel: &Rows,
    (source, run): (&Matrix, Size),
) -> Effort {
    let Rows { rows, columns, output, .. } = kernel;
    let (runs, row_stride) = (rows.floor_div(&run), output.rows.innermost_run().stride);
    let tasks = b.for_tasks([runs.clone(), run.ceil_div(STRIP)], |b, [which, strip]| {
        let places = |b: &mut Builder, row: &Size, column: &Size| {
            let row = Position::new([(&which, &runs), (row, &run)]);
            [output, source]
                .map(|side| context.place(b, side.rows.buffer, side.locate(&row, column), &Lanes::Scalar))
        };
        let singly = |b: &mut Builder, [top, bottom]: [&Size; 2], left: &Size| {
            b.for_range(top.clone(), bottom.clone(), 1, |b, row| {
                b.for_range(left.clone(), columns.clone(), 1, |b, column| {
                    let [to, from] = places(b, &row, &column);
                    let element = b.compute(Expr::Load(from));
                    b.store(to, element);
                });
            });
        };
        let top = strip * STRIP;
        let bottom = b.index((&top + STRIP).lesser(&run));
        let even_rows = b.index(bottom.lesser(run.floor_div(SQUARE) * SQUARE));
        let even_columns = columns.floor_div(SQUARE) * SQUARE;
        b.for_range(Size::ZERO, even_columns.clone(), SQUARE, |b, column| {
            b.for_range(top.clone(), even_rows.clone(), SQUARE, |b, row| {
                let [to, from] = places(b, &row, &column);
                b.transpose_square(to.strided(&row_stride), from.strided(&source.column_stride));
            });
        });
        singly(b, [&top, &even_rows], &even_columns);
        singly(b, [&even_rows, &bottom], &Size::ZERO);
    });
    Effort { tasks, work: rows * columns }
}
