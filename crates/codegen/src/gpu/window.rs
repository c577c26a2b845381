//! Depthwise convolution and pooling. A thread takes a few channels of a few adjacent outputs, which share the inputs
//! that they have in common.

use regraft_prim::ReduceOp;
use regraft_tensor::Size;

use super::span;
use crate::Plan;
use crate::kernel::{Taps, Window};
use crate::loops::{Builder, Expr, Lanes, Var};
use crate::schedule::positions::{readers, valid_taps};
use crate::view::{Position, View};

/// Wider windows are looped over rather than written out.
const MOST_UNROLLED_TAPS: usize = 7;
/// With fewer outputs than this, each needs a thread of its own to keep the device busy.
const MANY_OUTPUTS: usize = 1 << 15;

pub(super) fn schedule(b: &mut Builder, plan: &Plan, kernel: &Window) -> Size {
    let (Window { input, axes: [down, across], taps, finish }, pixels) = (kernel, kernel.pixels());
    let (channels, is_unrolled) = (&input.axes[3].size, across.size <= MOST_UNROLLED_TAPS);
    let width = span::width(channels);
    let are_many = plan.typical(&(pixels.iter().product::<Size>() * channels)) >= MANY_OUTPUTS * width;
    let overlap = is_unrolled && across.stride < across.size && plan.typical(&pixels[2]) >= 4;
    let outputs = if overlap { 2 << usize::from(are_many) } else { 1 };
    let op = if let Taps::Reduced(op) = taps { *op } else { ReduceOp::Sum };

    let grid = [pixels[0].clone(), pixels[1].clone(), pixels[2].ceil_div(outputs), channels.floor_div(width)];
    b.for_threads(grid, |b, [image, y, x, channel]| {
        let (x, channel) = (x * outputs, channel * width);
        let load = |b: &mut Builder, view: &View, index: Size| {
            let place = plan.place(b, view.buffer, &view.offset + index + &channel, &Lanes::Scalar);
            Vec::from_iter(b.load_run(place, width).into_iter().map(|value| b.compute(Expr::Flushed(value))))
        };
        let mut neutral =
            || (0..width).map(|_| b.neutral(op, plan.dtype(input.buffer), &Lanes::Scalar)).collect();
        let sums: Vec<Vec<Var>> = (0..outputs).map(|_| neutral()).collect();
        let (top, bottom) = valid_taps(b, down, &input.axes[1].size, &y);
        b.for_range(top, bottom, 1, |b, tap_row| {
            let row = &y * down.stride + &tap_row * down.dilation - &down.low;
            let line = &image * &input.axes[0].stride + row * &input.axes[1].stride;
            let weights = |b: &mut Builder, tap: Size| match taps {
                Taps::Weighted(view) => {
                    Some(load(b, view, (&tap_row * across.size + tap) * &view.axes[0].stride))
                }
                Taps::Reduced(_) => None,
            };
            let column = |offset: Size| &x * across.stride + offset - &across.low;
            let values =
                |b: &mut Builder, column: Size| load(b, input, &line + column * &input.axes[2].stride);
            if !is_unrolled {
                let (left, right) = valid_taps(b, across, &input.axes[2].size, &x);
                return b.for_range(left, right, 1, |b, tap| {
                    let (values, weights) = (values(b, column(&tap * across.dilation)), weights(b, tap));
                    combine(b, op, &sums[0], &values, weights.as_deref());
                });
            }
            let weights: Vec<_> = (0..across.size).map(|tap| weights(b, tap.into())).collect();
            for (offset, readers) in readers(across, outputs) {
                b.if_within(vec![(column(offset.into()), input.axes[2].size.clone())], |b| {
                    let values = values(b, column(offset.into()));
                    for (output, tap) in readers {
                        combine(b, op, &sums[output], &values, weights[tap].as_deref());
                    }
                });
            }
        });
        for (output, sums) in sums.iter().enumerate() {
            let (x, is_ragged) = (&x + output, output > 0 && pixels[2].floor_mod(outputs) != 0);
            b.if_within(Vec::from_iter(is_ragged.then(|| (x.clone(), pixels[2].clone()))), |b| {
                let pixel = Position::new([&image, &y, &x].into_iter().zip(&pixels));
                span::finish(b, plan, finish, (pixel, channel.clone()), sums);
            });
        }
    })
}

fn combine(b: &mut Builder, op: ReduceOp, sums: &[Var], values: &[Var], weights: Option<&[Var]>) {
    for (channel, (&sum, &value)) in sums.iter().zip(values).enumerate() {
        match weights {
            Some(weights) => b.set(sum, Expr::MulAdd(value, weights[channel], sum)),
            None => b.accumulate(op, sum, value),
        }
    }
}
