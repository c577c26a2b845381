//! Gathers, scatters, and the small kernels that write sizes and check conditions.

use regraft_tensor::{DType, Size};

use super::{Context, Effort};
use crate::BufferId;
use crate::kernel::{Gather, Scatter};
use crate::loops::{Builder, Expr, Lanes};
use crate::schedule::positions::with_index;
use crate::view::{View, count};

pub(super) fn gather(b: &mut Builder, context: Context<'_>, kernel: &Gather) -> Effort {
    let Gather { source, indices, output } = kernel;
    let ([batch, outer, axis, inner], [per_batch, picks]) = (&source.axes[..], &indices.axes[..]) else {
        unreachable!("a gather's views have fixed ranks")
    };
    let tasks =
        b.for_tasks([batch.size.clone(), outer.size.clone(), picks.size.clone()], |b, [item, slab, pick]| {
            let at = &indices.offset + &item * &per_batch.stride + &pick * &picks.stride;
            with_index(b, context.plan, (indices.buffer, at), &axis.size, |b, index| {
                let from =
                    &source.offset + &item * &batch.stride + &slab * &outer.stride + index * &axis.stride;
                let to = &output.offset + ((item * &outer.size + slab) * &picks.size + pick) * &inner.size;
                let copy = |b: &mut Builder, at: Size, lanes: Lanes| {
                    let place = context.place(b, source.buffer, &from + &at, &lanes);
                    let (value, place) =
                        (b.compute(Expr::Load(place)), context.place(b, output.buffer, &to + at, &lanes));
                    b.store(place, value);
                };
                for_elements(b, context, output.buffer, &inner.size, copy);
            });
        });
    Effort { work: &tasks * (inner.size.ceil_div(context.lanes()) + 1) * 4, tasks }
}

/// One task, since two updates may meet in a row and their order decides the result.
pub(super) fn scatter(b: &mut Builder, context: Context<'_>, kernel: &Scatter) -> Effort {
    let Scatter { op, indices, updates, output } = kernel;
    let (picks, inner) = (&indices.axes[0], &output.axes[1].size);
    b.for_range(Size::ZERO, picks.size.clone(), 1, |b, pick| {
        let at = &indices.offset + &pick * &picks.stride;
        with_index(b, context.plan, (indices.buffer, at), &output.axes[0].size, |b, row| {
            let (from, to) = (&updates.offset + pick * &updates.axes[0].stride, &output.offset + row * inner);
            for_elements(b, context, output.buffer, inner, |b, at, lanes| {
                let place = context.place(b, updates.buffer, &from + &at, &lanes);
                let mut value = b.compute(Expr::Load(place));
                let place = context.place(b, output.buffer, &to + at, &lanes);
                if let Some(op) = op {
                    let total = b.compute(Expr::Load(place.clone()));
                    b.accumulate(*op, total, value);
                    value = total;
                }
                b.store(place, value);
            });
        });
    });
    Effort { tasks: Size::ONE, work: Size::ZERO }
}

/// Covers adjacent elements of a buffer, with vectors if they are floats.
fn for_elements(
    b: &mut Builder,
    context: Context<'_>,
    buffer: BufferId,
    count: &Size,
    mut body: impl FnMut(&mut Builder, Size, Lanes),
) {
    if context.plan.buffers()[buffer.index()].ty.dtype == DType::F32 && *count != 1 {
        b.for_vectors(&Size::ZERO, count, context.is_ragged(count), body);
    } else {
        b.for_range(Size::ZERO, count.clone(), 1, |b, at| body(b, at, Lanes::Scalar));
    }
}

pub(super) fn sizes(b: &mut Builder, context: Context<'_>, sizes: &[Size], output: &View) -> Effort {
    for (at, size) in sizes.iter().enumerate() {
        let (value, place) = (
            b.compute(Expr::Index(size.clone())),
            context.place(b, output.buffer, &output.offset + at, &Lanes::Scalar),
        );
        b.store(place, value);
    }
    Effort { tasks: Size::ONE, work: Size::ZERO }
}

pub(super) fn check(b: &mut Builder, context: Context<'_>, condition: &View) -> Effort {
    let tasks = b.for_tasks([count(&condition.axes)], |b, [at]| {
        let place = context.place(b, condition.buffer, condition.locate(&at), &Lanes::Scalar);
        let holds = b.compute(Expr::Load(place));
        b.fail_unless(holds);
    });
    Effort { work: tasks.clone(), tasks }
}
