//! Matrix products and convolutions. A workgroup stages a step of both operands in its memory, and each thread
//! multiplies them into a small tile of registers while it fetches the next step.

use regraft_prim::ReduceOp;
use regraft_tensor::{DType, Size};

use super::operands::{LeftRow, Operands};
use super::{Context, TILE_SLOT, Tiling, span};
use crate::kernel::Product;
use crate::loops::{Bounds, Builder, Expr, Lanes, Place, QUAD, THREADS, Var};
use crate::schedule::Part;
use crate::view::{Position, count};

/// One workgroup's work.
struct Tile<'a> {
    context: Context<'a>,
    kernel: &'a Product,
    tiling: Tiling,
    operands: Operands<'a>,
    part: &'a Part,
    item: Size,
    /// Within the part.
    first_row: Size,
    first_column: Size,
    /// The thread's slice, and its place in that.
    seat: [Size; 3],
    /// By row, and then quad after quad of columns. A thread's rows and quads alternate with the other threads'.
    sums: Vec<Vec<Var>>,
}

/// A quad that a thread stages in each step.
struct Share {
    source: Source,
    /// Within the step.
    depth: Size,
    staged_at: Size,
    /// Unless every thread has such a quad, the thread and how many do.
    bounds: Bounds,
    values: Vec<Var>,
}

enum Source {
    Row(LeftRow),
    Columns(Size),
}

pub(super) fn tilings(context: Context<'_>, kernel: &Product) -> Vec<Tiling> {
    if !context.device.is_tiled || context.plan.dtype(kernel.left.buffer) != DType::F32 {
        return Vec::new();
    }
    let typical = |size: &Size| context.plan.typical(size);
    let [items, rows] = [&kernel.left.axes, &kernel.rows].map(|axes| typical(&count(axes)));
    let (depth, columns) = (typical(&count(&kernel.depth)), typical(kernel.columns()));
    match context.band {
        Some(band) => Tiling::candidates(
            &super::Gpu { units: 1, ..*context.device },
            1,
            [band.chain.band_rows, depth, columns],
        ),
        None => Tiling::candidates(context.device, items, [rows, depth, columns]),
    }
}

pub(super) fn schedule(
    b: &mut Builder,
    context: Context<'_>,
    kernel: &Product,
    tiling: Option<Tiling>,
) -> Size {
    let Some(tiling) = tiling.or_else(|| tilings(context, kernel).first().copied()) else {
        return untiled(b, context, kernel);
    };
    if tiling.shared_floats() > 0 {
        b.share(TILE_SLOT, DType::F32, tiling.shared_floats());
    }
    let part = &context.part_of(kernel);
    let grid =
        [part.items.clone(), part.rows.ceil_div(tiling.height()), kernel.columns().ceil_div(tiling.width())];
    b.for_groups(grid, |b, [item, down, across]| {
        let item = &part.first_item + item;
        let operands = Operands::new(b, context.plan, kernel, &item);
        let seats = [tiling.slices(), tiling.threads[0], tiling.threads[1]].map(Size::from);
        let tile = Tile {
            context,
            kernel,
            tiling,
            part,
            item,
            first_row: down * tiling.height(),
            first_column: across * tiling.width(),
            seat: b.coordinates(b.thread(), seats.each_ref()),
            sums: (0..tiling.each[0]).map(|_| operands.zeros(b, tiling.each[1])).collect(),
            operands,
        };
        if tiling.is_staged() {
            tile.multiply_staged(b)
        } else {
            tile.multiply_directly(b)
        }
        tile.finish(b);
    })
}

/// A thread for each element.
fn untiled(b: &mut Builder, context: Context<'_>, kernel: &Product) -> Size {
    let grid = [count(&kernel.left.axes), count(&kernel.rows), kernel.columns().clone()];
    b.for_threads(grid, |b, [item, row, column]| {
        let operands = Operands::new(b, context.plan, kernel, &item);
        let (left_row, values) = (operands.row(b, &row), operands.zeros(b, 3));
        let (left, right, sum) = (values[0], values[1], values[2]);
        b.for_range(Size::ZERO, operands.depth.clone(), 1, |b, depth| {
            operands.left(b, &left_row, &depth, &[left]);
            operands.right(b, &depth, &column, &[right]);
            b.set(sum, Expr::MulAdd(left, right, sum));
        });
        span::finish(
            b,
            context.plan,
            &kernel.finish,
            (output_row(kernel, &item, &row), column.clone()),
            &[sum],
        );
    })
}

fn output_row(kernel: &Product, item: &Size, row: &Size) -> Position {
    let sizes = [&kernel.left.axes, &kernel.rows].map(|axes| count(axes));
    let mut axes = [(item, &sizes[0]), (row, &sizes[1])];
    axes.rotate_left(usize::from(kernel.batch_is_inner));
    Position::new(axes)
}

fn staged(b: &mut Builder, index: Size) -> Place {
    b.place(TILE_SLOT, DType::F32, index, &Lanes::Scalar)
}

impl Tile<'_> {
    /// The thread's rows within the tile.
    fn rows(&self) -> impl Iterator<Item = Size> {
        (0..self.tiling.each[0]).map(|row| &self.seat[1] + row * self.tiling.threads[0])
    }

    /// The first column of each of its quads.
    fn columns(&self) -> impl Iterator<Item = Size> {
        (0..self.tiling.each[1] / QUAD).map(|quad| (&self.seat[2] + quad * self.tiling.threads[1]) * QUAD)
    }

    /// Rows that do not exist repeat the last.
    fn left_row(&self, b: &mut Builder, row: &Size) -> LeftRow {
        let mut row = &self.first_row + row;
        if self.part.rows.floor_mod(self.tiling.height()) != 0 {
            row = b.index(row.lesser(&self.part.rows - 1));
        }
        self.operands.row(b, &(&self.part.first_row + row))
    }

    /// Adds a quad of the depth, given each row's elements and a way to get the columns' at each depth.
    fn multiply(
        &self,
        b: &mut Builder,
        left: &[Vec<Var>],
        right: impl Fn(&mut Builder, usize, Size) -> Vec<Var>,
    ) {
        for along in 0..QUAD {
            let right: Vec<_> = self.columns().flat_map(|column| right(b, along, column)).collect();
            for (left, sums) in left.iter().zip(&self.sums) {
                sums.iter()
                    .zip(&right)
                    .for_each(|(&sum, &right)| b.set(sum, Expr::MulAdd(left[along], right, sum)));
            }
        }
    }

    fn multiply_directly(&self, b: &mut Builder) {
        let (operands, rows) =
            (&self.operands, Vec::from_iter(self.rows().map(|row| self.left_row(b, &row))));
        b.for_range(self.seat[0].clone(), operands.depth.ceil_div(QUAD), self.tiling.slices(), |b, quad| {
            let depth = quad * QUAD;
            let left: Vec<_> = rows.iter().map(|_| operands.zeros(b, QUAD)).collect();
            rows.iter().zip(&left).for_each(|(row, values)| operands.left(b, row, &depth, values));
            self.multiply(b, &left, |b, along, column| {
                let values = operands.zeros(b, QUAD);
                operands.right(b, &(&depth + along), &(&self.first_column + column), &values);
                values
            });
        });
    }

    fn multiply_staged(&self, b: &mut Builder) {
        let (tiling, shares) = (self.tiling, self.shares(b));
        let fetch = |b: &mut Builder, first: Size| {
            for Share { source, depth, bounds, values, .. } in &shares {
                b.if_within(bounds.clone(), |b| match source {
                    Source::Row(row) => self.operands.left(b, row, &(&first + depth), values),
                    Source::Columns(column) => self.operands.right(b, &(&first + depth), column, values),
                });
            }
        };
        fetch(b, Size::ZERO);
        b.for_range(Size::ZERO, self.operands.depth.ceil_div(tiling.step()), 1, |b, step| {
            for share in &shares {
                let place = staged(b, share.staged_at.clone());
                b.if_within(share.bounds.clone(), |b| b.store_run(place, &share.values));
            }
            b.barrier();
            fetch(b, (step + 1) * tiling.step());
            let quads = tiling.step() / QUAD / tiling.slices();
            b.for_range(Size::ZERO, quads.into(), 1, |b, quad| {
                let depth = (&self.seat[0] * quads + quad) * QUAD;
                let load = |b: &mut Builder, index: Size| {
                    let place = staged(b, index);
                    b.load_run(place, QUAD)
                };
                let left: Vec<_> =
                    self.rows().map(|row| load(b, row * tiling.left_stride() + &depth)).collect();
                self.multiply(b, &left, |b, along, column| {
                    load(b, self.right_at(&(&depth + along), &column))
                });
            });
            b.barrier();
        });
    }

    fn right_at(&self, depth: &Size, column: &Size) -> Size {
        depth * self.tiling.width() + column + self.tiling.height() * self.tiling.left_stride()
    }

    /// Adjacent threads take what is adjacent in memory.
    fn shares(&self, b: &mut Builder) -> Vec<Share> {
        let (tiling, mut shares) = (self.tiling, Vec::new());
        let grids = [[tiling.height(), tiling.step() / QUAD], [tiling.width() / QUAD, tiling.step()]];
        for (side, (grid, depth_is_inner)) in
            grids.into_iter().zip(self.operands.run_along_depth()).enumerate()
        {
            let (quads, mut grid) = (grid[0] * grid[1], grid.map(Size::from));
            grid.rotate_left(usize::from(!depth_is_inner));
            for skipped in (0..quads).step_by(THREADS) {
                let mut at = b.coordinates(b.thread() + skipped, grid.each_ref());
                at.rotate_left(usize::from(!depth_is_inner));
                let [line, depth] = at;
                let (source, staged_at, depth) = if side == 0 {
                    let depth = depth * QUAD;
                    (Source::Row(self.left_row(b, &line)), line * tiling.left_stride() + &depth, depth)
                } else {
                    let column = line * QUAD;
                    (Source::Columns(&self.first_column + &column), self.right_at(&depth, &column), depth)
                };
                let bounds = Vec::from_iter((quads < THREADS).then(|| (b.thread(), quads.into())));
                shares.push(Share { source, depth, staged_at, bounds, values: self.operands.zeros(b, QUAD) });
            }
        }
        shares
    }

    fn finish(&self, b: &mut Builder) {
        let (height, width, slices) = (self.tiling.height(), self.tiling.width(), self.tiling.slices());
        for (row, sums) in self.rows().zip(&self.sums) {
            for (column, sums) in self.columns().zip(sums.chunks(QUAD)) {
                if slices == 1 {
                    self.write(b, &row, &column, sums);
                } else {
                    let place = staged(b, (&self.seat[0] * height + &row) * width + column);
                    b.store_run(place, sums);
                }
            }
        }
        if slices == 1 {
            return;
        }
        b.barrier();
        b.for_range(b.thread(), (height * width / QUAD).into(), THREADS, |b, quad| {
            let totals = self.operands.zeros(b, QUAD);
            b.for_range(Size::ZERO, slices.into(), 1, |b, slice| {
                let place = staged(b, slice * (height * width) + &quad * QUAD);
                let sums = b.load_run(place, QUAD);
                totals.iter().zip(sums).for_each(|(&total, sum)| b.accumulate(ReduceOp::Sum, total, sum));
            });
            let [row, quad] = b.coordinates(quad, [&height.into(), &(width / QUAD).into()]);
            self.write(b, &row, &(quad * QUAD), &totals);
        });
    }

    /// Finishes a quad at this place in the tile, as far as it exists.
    fn write(&self, b: &mut Builder, row: &Size, column: &Size, sums: &[Var]) {
        let (row, columns) = (&self.first_row + row, self.kernel.columns());
        let width = span::width(columns);
        for (skipped, sums) in (0usize..).step_by(width).zip(sums.chunks(width)) {
            let column = &self.first_column + column + skipped;
            let edges =
                [(&row, &self.part.rows, self.tiling.height()), (&column, columns, self.tiling.width())];
            let ragged = edges.into_iter().filter(|(_, end, tile)| end.floor_mod(*tile) != 0);
            b.if_within(ragged.map(|(at, end, _)| (at.clone(), end.clone())).collect(), |b| {
                let row = output_row(self.kernel, &self.item, &(&self.part.first_row + &row));
                span::finish(b, self.context.plan, &self.kernel.finish, (row, column.clone()), sums);
            });
        }
    }
}
