//! Products with so few columns that most lanes would idle: vectors run along the depth instead.

use regraft_prim::ReduceOp;
use regraft_tensor::{DType, Size};

use super::{Context, Effort, Packed};
use crate::kernel::Product;
use crate::loops::{Builder, Expr, Lanes, Var};
use crate::schedule::evaluate::finish;
use crate::view::{Position, coalesced, count, distance};

/// Enough to hide the latency of a multiply-add.
const SUMS: usize = 8;
/// What adding up a vector's lanes takes, in multiply-adds.
const FOLD_COST: usize = 5;

/// Whether this schedule can do a product, and sooner than the usual one.
pub(super) fn suits(context: Context<'_>, kernel: &Product) -> bool {
    let mut stretches = coalesced(&kernel.depth);
    let (Some(stretch), Some(columns)) = (stretches.pop(), kernel.columns().to_usize()) else { return false };
    let is_readable = context.plan.constant_under(&kernel.right).is_some()
        || kernel.right.axes[kernel.right.axes.len() - 2].stride == 1;
    let [stretches, length] = [&count(&stretches), &stretch.size].map(|size| context.plan.typical(size));
    stretch.stride == 1
        && is_readable
        && kernel.filtering.is_none()
        && (1..context.lanes()).contains(&columns)
        && columns * (stretches * length.div_ceil(context.lanes()) + FOLD_COST) < stretches * length
}

pub(super) fn schedule(
    b: &mut Builder,
    context: Context<'_>,
    kernel: &Product,
    packed: &mut Vec<Packed>,
) -> Effort {
    let (items, rows, depth) = (count(&kernel.left.axes), count(&kernel.rows), count(&kernel.depth));
    let columns = context.plan.typical(kernel.columns());
    let slot = context
        .plan
        .constant_under(&kernel.right)
        .map(|tensor| Packed::new(tensor, kernel, 1, 1).add_to(packed, context.plan));
    let (part, height) = (context.part_of(kernel), (SUMS / columns).max(1));
    let tasks = b.for_tasks([part.items.clone(), part.rows.ceil_div(height)], |b, [item, tile]| {
        // The rows that do not exist repeat the last one.
        let row = |row| b.index(&part.first_row + (&tile * height + row).lesser(&part.rows - 1));
        let tile: Vec<_> = (0..height.min(part.rows.to_usize().unwrap_or(height))).map(row).collect();
        let item = &part.first_item + item;
        for (row, sums) in tile.iter().zip(sums(b, context, kernel, slot, (&item, &tile))) {
            let mut row = [(&item, &items), (row, &rows)];
            row.rotate_left(usize::from(kernel.batch_is_inner));
            for (column, sum) in sums.into_iter().enumerate() {
                let sum = b.compute(Expr::Fold(ReduceOp::Sum, sum));
                finish(
                    b,
                    context.plan,
                    &kernel.finish,
                    (&Position::new(row), &column.into()),
                    &Lanes::Scalar,
                    sum,
                );
            }
        }
    });
    Effort { tasks, work: items * rows * columns * (depth.ceil_div(context.lanes()) + FOLD_COST) }
}

/// By row and column, a vector whose lanes add up to the product.
fn sums(
    b: &mut Builder,
    context: Context<'_>,
    kernel: &Product,
    packed: Option<usize>,
    (item, rows): (&Size, &[Size]),
) -> Vec<Vec<Var>> {
    let (Product { left, right, .. }, mut stretches) = (kernel, coalesced(&kernel.depth));
    let (length, columns) = (stretches.pop().expect("it suits").size, context.plan.typical(kernel.columns()));
    let (batch, matrix) = right.axes.split_at(right.axes.len() - 2);
    let starts: Vec<_> =
        rows.iter().map(|row| b.index(left.locate(item) + distance(&kernel.rows, row))).collect();
    let mut zeros = || (0..columns).map(|_| b.neutral(ReduceOp::Sum, DType::F32, &Lanes::Full)).collect();
    let sums: Vec<Vec<Var>> = rows.iter().map(|_| zeros()).collect();
    b.for_range(Size::ZERO, count(&stretches), 1, |b, stretch| {
        b.for_vectors(&Size::ZERO, &length, context.is_ragged(&length), |b, along, lanes| {
            for column in 0..columns {
                let step = &stretch * &length + &along;
                let place = match packed {
                    Some(slot) => {
                        b.place(slot, DType::F32, (item * columns + column) * &matrix[0].size + step, &lanes)
                    }
                    None => {
                        let start = &right.offset + distance(batch, item) + &matrix[1].stride * column;
                        context.place(b, right.buffer, start + step, &lanes)
                    }
                };
                let weights = b.compute(Expr::Load(place));
                for (start, sums) in starts.iter().zip(&sums) {
                    let place = context.place(
                        b,
                        left.buffer,
                        start + distance(&stretches, &stretch) + &along,
                        &lanes,
                    );
                    let values = b.compute(Expr::Load(place));
                    b.set(sums[column], Expr::MulAdd(values, weights, sums[column]));
                }
            }
        });
    });
    sums
}
