//! Matrix products and convolutions: register tiles of broadcast elements times rows of a panel.

use regraft_prim::ReduceOp;
use regraft_tensor::{DType, Size};

use super::machine::FLOATS_IN_CACHE_LINE;
use super::tiling::{Tiling, is_small};
use super::{Context, Effort, Packed};
use crate::kernel::{Finish, Product};
use crate::loops::{Builder, Expr, Lanes, Place, Var};
use crate::schedule::Part;
use crate::schedule::evaluate::finish;
use crate::view::{Axis, Matrix, Position, coalesced, count, distance};

/// Beyond this many rows, the wait for weights that are not yet in the cache no longer shows.
const MOST_ROWS_TO_PREFETCH_FOR: usize = 1024;

/// Tiles are chosen for at least so many rows where their number is open.
const LEAST_OPEN_ROWS: usize = 48;

/// To fetch a vector of weights takes as long as to multiply so many rows by it.
const ROWS_FOR_A_LOAD: usize = 4;

/// So many independent sums keep the multipliers busy.
const BUSY_SUMS: usize = 8;

struct Schedule<'a> {
    context: Context<'a>,
    kernel: &'a Product,
    tiling: Tiling,
    /// Its rows are those of one line, and tasks count theirs from its first.
    part: Part,
    /// The rows, as lines that no tile crosses and the rows within one.
    lines: Vec<Axis>,
    line: Vec<Axis>,
    /// The depth, as stretches and the evenly spaced elements of one.
    stretches: Vec<Axis>,
    stretch: Axis,
    /// If a panel would crowd the cache: how many stretches all the tiles of a task take before any takes the next.
    /// Their sums wait in the output meanwhile.
    layer: Option<usize>,
    columns: Size,
    /// The floats in one matrix of the packed weights, and their slot.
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
    /// The stretches to add.
    stretches: [Size; 2],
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
    let (lanes, depth, columns) = (context.lanes(), count(&kernel.depth), kernel.columns().clone());
    let typical = |size: &Size| context.plan.typical(size);
    let (mut lines, mut line, mut part) = (Vec::new(), coalesced(&kernel.rows), context.part_of(kernel));
    // With few weights it costs nothing to read them again for each line of an image, and addresses get simple.
    if line.len() > 1
        && context.band.is_none()
        && typical(&line[line.len() - 1].size) >= 24
        && is_small(context.device, typical(&depth), typical(&columns))
    {
        lines = line.drain(..line.len() - 1).collect();
        part.rows = count(&line);
    }
    let even_rows = line.len() <= 1 && line.iter().all(|axis| axis.stride.known().is_some());
    let usual_rows = match (context.band, part.rows.known()) {
        (Some(band), _) => band.chain.band_rows,
        (None, Some(_)) => typical(&part.rows),
        (None, None) => typical(&part.rows).max(LEAST_OPEN_ROWS),
    };
    // Windows overlap, so a row brings fewer new elements than its depth.
    let input = typical(&context.plan.buffers()[kernel.left.buffer.index()].ty.count());
    let row_floats = input.div_ceil(typical(&count(&kernel.rows))).min(typical(&depth));
    let mut tiling = Tiling::choose(
        context.device,
        [usual_rows, typical(&depth), typical(&columns)],
        row_floats,
        even_rows,
    );
    if context.band.is_some() {
        tiling.tiles = usual_rows.div_ceil(tiling.rows);
        tiling.task_tiles = tiling.tiles;
    }
    let packed = context.plan.constant_under(&kernel.right).map(|tensor| {
        let own = Packed::new(tensor, kernel, tiling.vectors * lanes, lanes);
        (own.matrix_floats(), own.add_to(packed, context.plan))
    });
    let mut stretches = coalesced(&kernel.depth);
    let mut stretch = stretches.pop().unwrap_or(Axis::new(1, 0));
    let terms = &kernel.finish.formula.terms;
    let holds_sums = terms[terms.len() - 1].dtype == DType::F32;
    let layer = (tiling.layer)
        .filter(|_| holds_sums && packed.is_some())
        .and_then(|most| cut_layers(&mut stretches, &mut stretch, most));
    let finishes_later = holds_sums && (layer.is_some() || terms.iter().any(|term| term.op.is_costly()));

    let (block_rows, panels) = (tiling.rows * tiling.tiles, columns.ceil_div(tiling.vectors * lanes));
    let (slices, task_rows) = (tiling.tiles / tiling.task_tiles, tiling.rows * tiling.task_tiles);
    let blocks = if context.band.is_some() { Size::ONE } else { part.rows.ceil_div(block_rows) };
    let grid = [part.items.clone(), count(&lines), blocks, panels, slices.into()];
    let work = count(&kernel.left.axes)
        * count(&kernel.rows).greater(ROWS_FOR_A_LOAD)
        * (depth + 4)
        * columns.ceil_div(lanes);
    let schedule = Schedule {
        context,
        kernel,
        tiling,
        part,
        lines,
        line,
        stretches,
        stretch,
        layer,
        columns,
        packed,
        finishes_later,
    };
    let tasks = b.for_tasks(grid, |b, [item, line, block, panel, slice]| {
        let (block_start, Part { first_item, rows, .. }) = (block * block_rows, &schedule.part);
        let first_row = b.index(slice * task_rows + &block_start);
        let end_row = b.index((&first_row + task_rows).lesser(rows));
        let task = Task {
            item: first_item + item,
            line,
            block_start,
            first_row,
            end_row,
            stretches: [Size::ZERO, count(&schedule.stretches)],
        };
        b.if_at_least(&task.first_row, rows, |_| {}, |b| schedule.task(b, &task, &panel));
    });
    Effort { tasks, work }
}

/// The stretches in a layer of at most this depth. A longer stretch is cut into equal ones, if it can be.
fn cut_layers(stretches: &mut Vec<Axis>, stretch: &mut Axis, most: usize) -> Option<usize> {
    let length = stretch.size.to_usize().filter(|&length| length > 0)?;
    let part = if length <= most { length } else { (most / 4..=most).rfind(|part| length % part == 0)? };
    stretches.push(Axis::new(length / part, &stretch.stride * part));
    stretch.size = part.into();
    Some(most / part)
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
        match self.layer {
            None => self.tiles(b, task, panel),
            Some(layer) => b.for_range(Size::ZERO, task.stretches[1].clone(), layer, |b, first| {
                let end = b.index((&first + layer).lesser(&task.stretches[1]));
                self.tiles(b, &Task { stretches: [first, end], ..task.clone() }, panel);
            }),
        }
        if self.finishes_later {
            b.for_range(task.first_row.clone(), task.end_row.clone(), 1, |b, row| {
                for (column, used) in self.columns_of(panel) {
                    let at = (&self.output_row(task, &row), &column);
                    let place = self.place(b, &self.kernel.finish.output, at, used);
                    let sum = b.compute(Expr::Load(place));
                    finish(b, self.context.plan, &self.kernel.finish, at, used, sum);
                }
            });
        }
    }

    fn tiles(&self, b: &mut Builder, task: &Task, panel: &Panel) {
        let (height, rows) = (self.tiling.rows, &self.part.rows);
        b.for_range(task.first_row.clone(), &task.end_row - (height - 1), height, |b, first| {
            self.tile(b, task, &first, height, panel);
        });
        let rest = rows.floor_mod(height);
        // Bands of whole tiles leave only the last band's rest.
        let only_rest = match self.context.band {
            Some(band) if band.chain.band_rows % height == 0 => band.chain.rows.floor_mod(height).to_usize(),
            _ => rest.to_usize(),
        };
        let last_tiles = |b: &mut Builder| match only_rest {
            Some(0) => {}
            Some(count) => b.if_at_least(
                &rest,
                &Size::ONE,
                |b| self.tile(b, task, &(rows - count), count, panel),
                |_| {},
            ),
            // One tile for each binary digit of the rest.
            None => {
                let rest = b.index(rest.clone());
                for count in (0..usize::BITS - (height - 1).leading_zeros()).rev().map(|digit| 1 << digit) {
                    let left = b.index(rest.floor_mod(2 * count));
                    b.if_at_least(
                        &left,
                        &count.into(),
                        |b| self.tile(b, task, &(rows - &left), count, panel),
                        |_| {},
                    );
                }
            }
        };
        b.if_at_least(&task.end_row, rows, last_tiles, |_| {});
    }

    /// By row and vector, the sums over the whole depth.
    fn sums(&self, b: &mut Builder, task: &Task, rows: &[Size], panel: &Panel) -> Vec<Vec<Var>> {
        let left = &self.kernel.left;
        let base = left.locate(&task.item) + distance(&self.lines, &task.line);
        let distance_to = |row: &Size| distance(&self.line, &(&self.part.first_row + row));
        let starts: Vec<_> = match self.line.len() {
            0 | 1 => {
                let first = distance_to(&rows[0]);
                let start = b.index(&base + &first);
                rows.iter().map(|row| &start + distance_to(row) - &first).collect()
            }
            _ => rows.iter().map(|row| b.index(&base + distance_to(row))).collect(),
        };
        // A small tile would wait for its own last multiply-adds, so several take turns along the depth.
        let length = &self.stretch.size;
        let turns = (BUSY_SUMS / (rows.len() * panel.vectors.len()))
            .min(self.context.plan.typical(length) / 8)
            .clamp(1, 4);
        b.free_registers();
        let mut zeros =
            || panel.vectors.iter().map(|_| b.neutral(ReduceOp::Sum, DType::F32, &Lanes::Full)).collect();
        let mut sums: Vec<Vec<Vec<Var>>> =
            (0..turns).map(|_| rows.iter().map(|_| zeros()).collect()).collect();
        let [first, end] = task.stretches.clone();
        let resume = |b: &mut Builder| {
            for (row, sums) in rows.iter().zip(&sums[0]) {
                for ((column, used), &sum) in self.columns_of(panel).zip(sums) {
                    let at = (&self.output_row(task, row), &column);
                    let place = self.place(b, &self.kernel.finish.output, at, used);
                    b.set(sum, Expr::Load(place));
                }
            }
        };
        b.if_at_least(&first, &Size::ONE, resume, |_| {});
        b.for_range(first, end, 1, |b, stretch| {
            let skipped = b.index(distance(&self.stretches, &stretch));
            let add = |b: &mut Builder, along: Size, sums: &[Vec<Var>]| {
                let step = &stretch * length + &along;
                let mut weights = self.weights(b, task, panel, &step);
                if rows.len() > 1 {
                    weights.iter_mut().for_each(|weight| *weight = b.compute(Expr::Held(*weight)));
                }
                if rows.len() == self.tiling.rows {
                    self.prefetch_weights(b, task, panel, &rows[0], &step);
                }
                for (start, sums) in starts.iter().zip(sums) {
                    let at = start + &skipped + &along * &self.stretch.stride;
                    let place = self.context.place(b, left.buffer, at, &Lanes::Scalar);
                    let element = b.compute(Expr::Load(place));
                    let element = b.widen(element, &Lanes::Full);
                    sums.iter()
                        .zip(&weights)
                        .for_each(|(&sum, &weight)| b.set(sum, Expr::MulAdd(element, weight, sum)));
                }
            };
            let even = length.floor_div(turns) * turns;
            b.for_range(Size::ZERO, even.clone(), turns, |b, along| {
                sums.iter().enumerate().for_each(|(turn, sums)| add(b, &along + turn, sums));
            });
            b.for_range(even, length.clone(), 1, |b, along| add(b, along, &sums[0]));
        });
        for other in sums.split_off(1) {
            let pairs = sums[0].iter().flatten().zip(other.iter().flatten());
            pairs.for_each(|(&total, &sum)| b.accumulate(ReduceOp::Sum, total, sum));
        }
        sums.remove(0)
    }

    fn tile(&self, b: &mut Builder, task: &Task, first: &Size, height: usize, panel: &Panel) {
        let rows: Vec<_> = (0..height).map(|row| first + row).collect();
        self.prefetch_finish(b, task, &rows, panel);
        let sums = self.sums(b, task, &rows, panel);
        // Column by column, so that a bias is loaded once and needs one register.
        for (vector, (column, used)) in self.columns_of(panel).enumerate() {
            for (row, sums) in rows.iter().zip(&sums) {
                let at = (&self.output_row(task, row), &column);
                if self.finishes_later {
                    let place = self.place(b, &self.kernel.finish.output, at, used);
                    b.store(place, sums[vector]);
                } else {
                    finish(b, self.context.plan, &self.kernel.finish, at, used, sums[vector]);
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

    fn place(
        &self,
        b: &mut Builder,
        matrix: &Matrix,
        (row, column): (&Position, &Size),
        lanes: &Lanes,
    ) -> Place {
        self.context.place(b, matrix.rows.buffer, matrix.locate(row, column), lanes)
    }

    /// Fetches a tile's part of a residual and of the output while its sums are computed. The hardware does not
    /// foresee such short stretches.
    fn prefetch_finish(&self, b: &mut Builder, task: &Task, rows: &[Size], panel: &Panel) {
        let Finish { formula, output } = &self.kernel.finish;
        if 4 * self.context.plan.typical(&(count(&self.kernel.rows) * &self.columns))
            <= self.context.device.l2_bytes / 2
        {
            return;
        }
        let has_rows = |matrix: &&Matrix| {
            !self.context.is_local(matrix.rows.buffer)
                && matrix.column_stride == 1
                && matrix.rows.axes.iter().any(|axis| axis.stride != 0 && axis.size != 1)
        };
        for matrix in formula.loads().chain([output]).filter(has_rows) {
            for row in rows {
                for (column, _) in self.columns_of(panel).step_by(FLOATS_IN_CACHE_LINE / self.context.lanes())
                {
                    let place = self.place(b, matrix, (&self.output_row(task, row), &column), &Lanes::Scalar);
                    b.prefetch(place);
                }
            }
        }
    }

    fn output_row(&self, task: &Task, row: &Size) -> Position {
        let sizes = [&self.kernel.left.axes, &self.lines, &self.line].map(|axes| count(axes));
        let row = &self.part.first_row + row;
        let mut axes: Vec<_> = [&task.item, &task.line, &row].into_iter().zip(&sizes).collect();
        axes.rotate_left(usize::from(self.kernel.batch_is_inner));
        Position::new(axes)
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
        let (floats, slot) = self.packed?;
        Some((slot, &task.item * floats + &panel.first_column * count(&self.kernel.depth)))
    }

    /// Each tile of a block fetches its share of the next layer or panel, which else would stall the first tile to use it.
    /// After the last panel come the next layer's weights.
    fn prefetch_weights(&self, b: &mut Builder, task: &Task, panel: &Panel, row: &Size, step: &Size) {
        let Some((slot, start)) = self.packed_panel(task, panel) else { return };
        let (tiles, first_row) = match self.layer {
            Some(_) => (self.tiling.task_tiles, &task.first_row),
            None => (self.tiling.tiles, &task.block_start),
        };
        if tiles < 2 || self.context.plan.typical(&count(&self.kernel.rows)) > MOST_ROWS_TO_PREFETCH_FOR {
            return;
        }
        let depth = self.layer.map_or_else(|| count(&self.kernel.depth), |layer| &self.stretch.size * layer);
        let (done, width) =
            (&task.stretches[0] * &self.stretch.size, panel.vectors.len() * self.context.lanes());
        let share = width.div_ceil(tiles - 1);
        let tile = (row - first_row).greater(0).floor_div(self.tiling.rows);
        for line in (0..share).step_by(FLOATS_IN_CACHE_LINE) {
            let place = b.place(
                slot,
                DType::F32,
                &start + (&done + &depth) * width + (&tile * &depth + step - &done) * share + line,
                &Lanes::Scalar,
            );
            b.prefetch(place);
        }
    }
}
