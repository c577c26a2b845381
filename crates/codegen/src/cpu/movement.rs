//! Gathers, and the small kernels that write sizes and check conditions.

use regraft_prim::Comparison;
use regraft_tensor::{DType, Size};

use super::{Context, Effort};
use crate::BufferId;
use crate::kernel::Gather;
use crate::loops::{Builder, Expr, Lanes};
use crate::view::{View, count};

pub(super) fn gather(b: &mut Builder, context: Context<'_>, kernel: &Gather) -> Effort {
    let Gather { source, indices, output } = kernel;
    let ([batch, outer, axis, inner], [per_batch, picks]) = (&source.axes[..], &indices.axes[..]) else {
        unreachable!("a gather's views have fixed ranks")
    };
    let tasks =
        b.for_tasks([batch.size.clone(), outer.size.clone(), picks.size.clone()], |b, [item, slab, pick]| {
            let at = &indices.offset + &item * &per_batch.stride + &pick * &picks.stride;
            let place = context.place(b, indices.buffer, at, &Lanes::Scalar);
            let index = b.compute(Expr::Load(place));
            // As unsigned, a negative index is too large.
            let [unsigned, size] = [index, b.compute(Expr::Index(axis.size.clone()))]
                .map(|x| b.compute(Expr::Convert(x, DType::U64)));
            let in_range = b.compute(Expr::Compare(Comparison::Less, unsigned, size));
            b.fail_unless(in_range);
            let from = &source.offset
                + &item * &batch.stride
                + &slab * &outer.stride
                + b.index_from(index) * &axis.stride;
            let to = ((item * &outer.size + slab) * &picks.size + pick) * &inner.size;
            let copy = |b: &mut Builder, at: Size, lanes: Lanes| {
                let place = context.place(b, source.buffer, &from + &at, &lanes);
                let (value, place) =
                    (b.compute(Expr::Load(place)), context.place(b, *output, &to + at, &lanes));
                b.store(place, value);
            };
            if context.plan.buffers()[output.index()].ty.dtype == DType::F32 && inner.size != 1 {
                b.for_vectors(&Size::ZERO, &inner.size, context.is_ragged(&inner.size), copy);
            } else {
                b.for_range(Size::ZERO, inner.size.clone(), 1, |b, at| copy(b, at, Lanes::Scalar));
            }
        });
    Effort { work: &tasks * (inner.size.ceil_div(context.lanes()) + 1) * 4, tasks }
}

pub(super) fn sizes(b: &mut Builder, context: Context<'_>, sizes: &[Size], output: BufferId) -> Effort {
    for (at, size) in sizes.iter().enumerate() {
        let (value, place) =
            (b.compute(Expr::Index(size.clone())), context.place(b, output, at.into(), &Lanes::Scalar));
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
