//! Gathers, scatters, sorts, and the small kernels that write sizes and check conditions.

use regraft_prim::{BinaryOp, Extreme, ReduceOp};
use regraft_tensor::{DType, Size, Tensor};

use super::rows::{precedes, word};
use super::span;
use crate::Plan;
use crate::kernel::{Gather, Lines, Scatter};
use crate::loops::{Builder, Expr, Lanes};
use crate::schedule::lines::element;
use crate::schedule::positions::with_index;
use crate::view::{View, count};

pub(super) fn gather(b: &mut Builder, plan: &Plan, kernel: &Gather) -> Size {
    let Gather { source, indices, output } = kernel;
    let ([batch, outer, axis, inner], [per_batch, picks]) = (&source.axes[..], &indices.axes[..]) else {
        unreachable!("a gather's views have fixed ranks")
    };
    let (width, spans) = spans(&inner.size);
    b.for_threads(
        [batch.size.clone(), outer.size.clone(), picks.size.clone(), spans],
        |b, [item, slab, pick, span]| {
            let (at, column) =
                (&indices.offset + &item * &per_batch.stride + &pick * &picks.stride, span * width);
            with_index(b, plan, (indices.buffer, at), &axis.size, |b, index| {
                let from =
                    &source.offset + &item * &batch.stride + &slab * &outer.stride + index * &axis.stride;
                let to = &output.offset + ((item * &outer.size + slab) * &picks.size + pick) * &inner.size;
                unless_empty(b, &inner.size, |b| {
                    let place = plan.place(b, source.buffer, from + &column, &Lanes::Scalar);
                    let values = b.load_run(place, width);
                    let place = plan.place(b, output.buffer, to + &column, &Lanes::Scalar);
                    b.store_run(place, &values);
                });
            });
        },
    )
}

/// A thread takes a few columns through all the updates, since two may meet in a row and their order decides the result.
pub(super) fn scatter(b: &mut Builder, plan: &Plan, kernel: &Scatter) -> Size {
    let Scatter { op, indices, updates, output } = kernel;
    let (picks, inner) = (&indices.axes[0], &output.axes[1].size);
    let (width, spans) = spans(inner);
    b.for_threads([spans], |b, [span]| {
        b.for_range(Size::ZERO, picks.size.clone(), 1, |b, pick| {
            let (at, column) = (&indices.offset + &pick * &picks.stride, span * width);
            with_index(b, plan, (indices.buffer, at), &output.axes[0].size, |b, row| {
                unless_empty(b, inner, |b| {
                    let from = &updates.offset + pick * &updates.axes[0].stride + &column;
                    let place = plan.place(b, updates.buffer, from, &Lanes::Scalar);
                    let mut values = b.load_run(place, width);
                    let place =
                        plan.place(b, output.buffer, &output.offset + row * inner + column, &Lanes::Scalar);
                    if let Some(op) = op {
                        let totals = b.load_run(place.clone(), width);
                        totals.iter().zip(values).for_each(|(&total, value)| b.accumulate(*op, total, value));
                        values = totals;
                    }
                    b.store_run(place, &values);
                });
            });
        });
    })
}

/// The width of a span, and their number. Empty rows have one too, since their indices are still checked.
fn spans(columns: &Size) -> (usize, Size) {
    let width = span::width(columns);
    (width, columns.floor_div(width).greater(1))
}

fn unless_empty(b: &mut Builder, columns: &Size, body: impl FnOnce(&mut Builder)) {
    b.if_at_least(columns, &Size::ONE, body, |_| {});
}

/// Each thread counts the elements that come before its own.
pub(super) fn sort(b: &mut Builder, plan: &Plan, first: Extreme, lines: &Lines) -> Size {
    let (Lines { input, output }, [rows, _]) = (lines, lines.grid());
    b.for_threads([rows, lines.length().clone()], |b, [row, own]| {
        let line = [row, Size::ZERO];
        let entry = |b: &mut Builder, at: &Size| {
            [plan.load(b, input.buffer, element(input, &line, at)), word(b, at.clone())]
        };
        let (mine, rank) = (entry(b, &own), word(b, Size::ZERO));
        b.for_range(Size::ZERO, lines.length().clone(), 1, |b, other| {
            let other = entry(b, &other);
            let is_before = precedes(b, first, other, mine);
            let one = b.compute(Expr::Convert(is_before, DType::I32));
            b.accumulate(ReduceOp::Sum, rank, one);
        });
        let (rank, position) = (b.index_from(rank), b.compute(Expr::Index(own)));
        plan.store(b, output.buffer, element(output, &line, &rank), position);
    })
}

/// A size may need more than the 32 bits of an index, so it comes in two parts.
pub(super) fn sizes(b: &mut Builder, plan: &Plan, sizes: &[Size], output: &View) -> Size {
    const HIGH: i64 = 1 << 32;
    b.for_threads([Size::ONE], |b, _| {
        for (at, size) in sizes.iter().enumerate() {
            let high = (size + HIGH / 2).floor_div(HIGH);
            let [low, high] = [size - &high * HIGH, high].map(|part| b.compute(Expr::Index(part)));
            let factor = b.compute(Expr::Literal(Tensor::scalar(HIGH)));
            let high = b.compute(Expr::Binary(BinaryOp::Mul, high, factor));
            let whole = b.compute(Expr::Binary(BinaryOp::Add, high, low));
            let value = b.compute(Expr::Convert(whole, plan.dtype(output.buffer)));
            plan.store(b, output.buffer, &output.offset + at, value);
        }
    })
}

pub(super) fn check(b: &mut Builder, plan: &Plan, condition: &View) -> Size {
    b.for_threads([count(&condition.axes)], |b, [at]| {
        let holds = plan.load(b, condition.buffer, condition.locate(&at));
        b.fail_unless(holds);
    })
}
