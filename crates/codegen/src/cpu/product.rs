//! Matrix products and convolutions: register tiles of broadcast elements times rows of a panel.

use regraft_prim::ReduceOp;
use regraft_tensor::{DType, Size};

use super::evaluate::finish;
use super::tiling::{Tiling, is_small, typical};
use super::{Context, Effort, Packed};
use crate::kernel::{Finish, Product};
use crate::loops::{Builder, Expr, Lanes, Place, Var};
use crate::view::{Axis, Matrix, coalesced, count, distance};

const FLOATS_IN_CACHE_LINE: usize = 16;

/// Beyond this many rows, the wait for weights that are not yet in the cache no longer shows.
const MOST_ROWS_TO_PREFETCH_FOR: usize = 1024;

struct Schedule<'a> {
    context: Context<'a>,
    kernel: &'a Product,
    tiling: Tiling,
    /// The rows, as lines that no tile crosses and the rows within one.
    lines: Vec<Axis>,
    line: Vec<Axis>,
    /// The depth, as stretches and the evenly spaced elements of one.
    stretches: Vec<Axis>,
    stretch: Axis,
    columns: Size,
    /// The slot of the packed weights, and the floats in one matrix of them.
    packed: Option<(usize, usize)>,
    /// Whether the formula needs so many registers that the sums are stored first, and finished from the cache.
    finishes_later: bool,
}

/// Where a task works.
#[derive(Clone)]
struct Task {
    item: Size,
    line: Size,
    block_start: Size,
    first_row: Size,
    end_row: Size,
}

/// Some adjacent columns.
struct Panel {
    first_column: Size,
    vectors: Vec<Lanes>,
}

pub(super) fn schedule(
    b: &mut Builder,
    context: Context<'_>,
    kernel: &Product,
    packed: &mut Vec<Packed>,
) -> Effort {
    let (lanes, depth) = (context.lanes(), count(&kernel.depth));
    let columns = kernel.right.axes[kernel.right.axes.len() - 1].size.clone();
    let (mut lines, mut line) = (Vec::new(), coalesced(&kernel.rows));
    // With few weights it costs nothing to read them again for each line of an image, and addresses get simple.
    if line.len() > 1 && typical(&line[line.len() - 1].size) >= 24 && is_small(context.cpu, &depth, &columns)
    {
        lines = line.drain(..line.len() - 1).collect();
    }
    let even_rows = line.len() <= 1 && line.iter().all(|axis| axis.stride.known().is_some());
    let tiling = Tiling::choose(context.cpu, [&count(&line), &depth, &columns], even_rows);
    let packed = context.plan.constant_under(&kernel.right).map(|tensor| {
        packed.push(Packed::new(tensor, &kernel.right, tiling.vectors * lanes, lanes));
        (context.plan.buffers().len() + packed.len() - 1, packed[packed.len() - 1].matrix_floats())
    });
    let mut stretches = coalesced(&kernel.depth);
    let stretch = stretches.pop().unwrap_or(Axis::new(1, 0));
    let terms = &kernel.finish.formula.terms;
    let finishes_later =
        terms.iter().any(|term| term.op.is_costly()) && terms[terms.len() - 1].dtype == DType::F32;
    let schedule = Schedule {
        context,
        kernel,
        tiling,
        lines,
        line,
        stretches,
        stretch,
        columns,
        packed,
        finishes_later,
    };

    let (rows, block_rows, items) =
        (count(&schedule.line), tiling.rows * tiling.tiles, count(&kernel.left.axes));
    let panels = schedule.columns.ceil_div(tiling.vectors * lanes);
    let (slices, task_rows) = (tiling.tiles / tiling.task_tiles, tiling.rows * tiling.task_tiles);
    let grid = [items.clone(), count(&schedule.lines), rows.ceil_div(block_rows), panels, slices.into()];
    let tasks = b.for_tasks(grid, |b, [item, line, block, panel, slice]| {
        let block_start = block * block_rows;
        let first_row = b.index(slice * task_rows + &block_start);
        let end_row = b.index((&first_row + task_rows).lesser(&rows));
        let task = Task { item, line, block_start, first_row, end_row };
        b.if_at_least(&task.first_row, &rows, |_| {}, |b| schedule.task(b, &task, &panel));
    });
    Effort { tasks, work: items * count(&kernel.rows) * (depth + 4) * schedule.columns.ceil_div(lanes) }
}

impl Schedule<'_> {
    fn task(&self, b: &mut Builder, task: &Task, panel: &Size) {
        let (lanes, columns) = (self.context.lanes(), &self.columns);
        let width = self.tiling.vectors * lanes;
        let whole = |b: &mut Builder| {
            self.block(
                b,
                task,
                &Panel { first_column: panel * width, vectors: vec![Lanes::Full; self.tiling.vectors] },
            );
        };
        let rest = columns.floor_mod(width);
        let last = |b: &mut Builder| match rest.to_usize() {
            Some(rest) => {
                let mut vectors = vec![Lanes::Full; rest / lanes];
                vectors.extend((rest % lanes > 0).then(|| Lanes::First((rest % lanes).into())));
                self.block(b, task, &Panel { first_column: columns - rest, vectors });
            }
            None => b.for_range(panel * width, columns.clone(), lanes, |b, first_column| {
                let vectors = vec![Lanes::First(b.index((columns - &first_column).lesser(lanes)))];
                self.block(b, task, &Panel { first_column, vectors });
            }),
        };
        if rest == 0 { whole(b) } else { b.if_at_least(&columns.floor_div(width), &(panel + 1), whole, last) }
    }

    fn block(&self, b: &mut Builder, task: &Task, panel: &Panel) {
        self.tiles(b, task, panel);
        if self.finishes_later {
            b.for_range(task.first_row.clone(), task.end_row.clone(), 1, |b, row| {
                for (column, used) in self.columns_of(panel) {
                    let at = [&self.output_row(task, &row), &column];
                    let place = self.place(b, &self.kernel.finish.output, at, used);
                    let sum = b.compute(Expr::Load(place));
                    finish(b, self.context, &self.kernel.finish, at, used, sum);
                }
            });
        }
    }

    fn tiles(&self, b: &mut Builder, task: &Task, panel: &Panel) {
        let (height, rows) = (self.tiling.rows, count(&self.line));
        let from = |first: &Size, count: usize| (0..count).map(|row| first + row).collect::<Vec<_>>();
        b.for_range(task.first_row.clone(), &task.end_row - (height - 1), height, |b, first| {
            self.tile(b, task, &from(&first, height), panel);
        });
        let rest = rows.floor_mod(height);
        if rest == 0 {
            return;
        }
        let last_tile = |b: &mut Builder| match rest.to_usize() {
            Some(rest) => self.tile(b, task, &from(&(&rows - rest), rest), panel),
            // The rows that do not exist repeat the last one. A lone row is common enough to have its own tile.
            None => {
                let (first, last) = (b.index(&rows - &rest), b.index(&rows - 1));
                let several = |b: &mut Builder| {
                    let rows: Vec<_> =
                        from(&first, height - 1).iter().map(|row| b.index(row.lesser(&last))).collect();
                    self.tile(b, task, &rows, panel);
                };
                let one = |b: &mut Builder| self.tile(b, task, std::slice::from_ref(&last), panel);
                b.if_at_least(&rest, &2.into(), several, |b| b.if_at_least(&rest, &Size::ONE, one, |_| {}));
            }
        };
        b.if_at_least(&task.end_row, &rows, last_tile, |_| {});
    }

    fn tile(&self, b: &mut Builder, task: &Task, rows: &[Size], panel: &Panel) {
        let left = &self.kernel.left;
        let base = left.locate(&task.item) + distance(&self.lines, &task.line);
        let starts: Vec<_> = match self.line.len() {
            0 | 1 => {
                let first = distance(&self.line, &rows[0]);
                let start = b.index(&base + &first);
                rows.iter().map(|row| &start + distance(&self.line, row) - &first).collect()
            }
            _ => rows.iter().map(|row| b.index(&base + distance(&self.line, row))).collect(),
        };
        self.prefetch_finish(b, task, rows, panel);
        b.free_registers();
        let mut zeros =
            || panel.vectors.iter().map(|_| b.neutral(ReduceOp::Sum, DType::F32, &Lanes::Full)).collect();
        let sums: Vec<Vec<Var>> = rows.iter().map(|_| zeros()).collect();
        b.for_range(Size::ZERO, count(&self.stretches), 1, |b, stretch| {
            let skipped = b.index(distance(&self.stretches, &stretch));
            b.for_range(Size::ZERO, self.stretch.size.clone(), 1, |b, along| {
                let step = &stretch * &self.stretch.size + &along;
                let mut weights = self.weights(b, task, panel, &step);
                if rows.len() > 1 {
                    weights.iter_mut().for_each(|weight| *weight = b.compute(Expr::Held(*weight)));
                }
                if rows.len() == self.tiling.rows {
                    self.prefetch_weights(b, task, panel, &rows[0], &step);
                }
                for (start, sums) in starts.iter().zip(&sums) {
                    let at = start + &skipped + &along * &self.stretch.stride;
                    let place = self.context.place(b, left.buffer, at, &Lanes::Scalar);
                    let element = b.compute(Expr::Load(place));
                    let element = b.widen(element, &Lanes::Full);
                    sums.iter()
                        .zip(&weights)
                        .for_each(|(&sum, &weight)| b.set(sum, Expr::MulAdd(element, weight, sum)));
                }
            });
        });
        // Column by column, so that a bias is loaded once and needs one register.
        for (vector, (column, used)) in self.columns_of(panel).enumerate() {
            for (row, sums) in rows.iter().zip(&sums) {
                let at = [&self.output_row(task, row), &column];
                if self.finishes_later {
                    let place = self.place(b, &self.kernel.finish.output, at, used);
                    b.store(place, sums[vector]);
                } else {
                    finish(b, self.context, &self.kernel.finish, at, used, sums[vector]);
                }
            }
        }
    }

    /// The first column of each of a panel's vectors.
    fn columns_of<'a>(&self, panel: &'a Panel) -> impl Iterator<Item = (Size, &'a Lanes)> {
        (0usize..)
            .step_by(self.context.lanes())
            .map(|offset| &panel.first_column + offset)
            .zip(&panel.vectors)
    }

    fn place(&self, b: &mut Builder, matrix: &Matrix, [row, column]: [&Size; 2], lanes: &Lanes) -> Place {
        self.context.place(b, matrix.rows.buffer, matrix.locate(row, column), lanes)
    }

    /// Fetches a tile's part of a residual and of the output while its sums are computed. The hardware does not
    /// foresee such short stretches.
    fn prefetch_finish(&self, b: &mut Builder, task: &Task, rows: &[Size], panel: &Panel) {
        let Finish { formula, output } = &self.kernel.finish;
        if 4 * typical(&(count(&self.kernel.rows) * &self.columns)) <= self.context.cpu.l2_bytes / 2 {
            return;
        }
        let has_rows = |matrix: &&Matrix| {
            matrix.column_stride == 1 && matrix.rows.axes.iter().any(|axis| axis.stride != 0)
        };
        for matrix in formula.loads().chain([output]).filter(has_rows) {
            for row in rows {
                for (column, _) in self.columns_of(panel).step_by(FLOATS_IN_CACHE_LINE / self.context.lanes())
                {
                    let place = self.place(b, matrix, [&self.output_row(task, row), &column], &Lanes::Scalar);
                    b.prefetch(place);
                }
            }
        }
    }

    fn output_row(&self, task: &Task, row: &Size) -> Size {
        let row = &task.line * count(&self.line) + row;
        match self.kernel.batch_is_inner {
            true => row * count(&self.kernel.left.axes) + &task.item,
            false => &task.item * count(&self.kernel.rows) + row,
        }
    }

    /// One row of a panel.
    fn weights(&self, b: &mut Builder, task: &Task, panel: &Panel, step: &Size) -> Vec<Var> {
        let (right, lanes) = (&self.kernel.right, self.context.lanes());
        let (batch, matrix) = right.axes.split_at(right.axes.len() - 2);
        let load = |(vector, used): (usize, &Lanes)| {
            let place = match self.packed_panel(task, panel) {
                Some((slot, start)) => b.place(
                    slot,
                    DType::F32,
                    start + (step * panel.vectors.len() + vector) * lanes,
                    &Lanes::Full,
                ),
                None => {
                    let row = &right.offset + distance(batch, &task.item) + step * &matrix[0].stride;
                    self.context.place(b, right.buffer, row + &panel.first_column + vector * lanes, used)
                }
            };
            b.compute(Expr::Load(place))
        };
        panel.vectors.iter().enumerate().map(load).collect()
    }

    fn packed_panel(&self, task: &Task, panel: &Panel) -> Option<(usize, Size)> {
        let (slot, floats) = self.packed?;
        Some((slot, &task.item * floats + &panel.first_column * count(&self.kernel.depth)))
    }

    /// Each tile of a block fetches its share of the next panel, which else would stall the first tile to use it.
    /// After the last panel come the next layer's weights.
    fn prefetch_weights(&self, b: &mut Builder, task: &Task, panel: &Panel, row: &Size, step: &Size) {
        let Some((slot, start)) = self.packed_panel(task, panel) else { return };
        if self.tiling.tiles < 2 || typical(&count(&self.kernel.rows)) > MOST_ROWS_TO_PREFETCH_FOR {
            return;
        }
        let (depth, width) = (count(&self.kernel.depth), panel.vectors.len() * self.context.lanes());
        let share = width.div_ceil(self.tiling.tiles - 1);
        let tile = (row - &task.block_start).greater(0).floor_div(self.tiling.rows);
        for line in (0..share).step_by(FLOATS_IN_CACHE_LINE) {
            let place = b.place(
                slot,
                DType::F32,
                &start + &depth * width + (&tile * &depth + step) * share + line,
                &Lanes::Scalar,
            );
            b.prefetch(place);
        }
    }
}
