//! Depthwise convolution and pooling. A task is one line of the output; vectors run over the channels.

use regraft_prim::ReduceOp;
use regraft_tensor::{DType, Size};

use super::machine::FLOATS_IN_CACHE_LINE;
use super::{Context, Effort};
use crate::kernel::{Taps, Window};
use crate::loops::{Builder, Expr, Lanes, Var};
use crate::schedule::evaluate::finish;
use crate::schedule::positions::{readers, valid_taps};
use crate::view::{Position, count};

/// Wider windows are looped over rather than written out.
const MOST_UNROLLED_TAPS: usize = 9;

struct Schedule<'a> {
    context: Context<'a>,
    kernel: &'a Window,
    /// Where the image starts, and the input row under the window's first tap, which may lie in the padding.
    image: Size,
    top: Size,
    /// The window's rows that lie within the input.
    valid_rows: (Size, Size),
    /// The line's image and its row there.
    line: [Size; 2],
}

pub(super) fn schedule(b: &mut Builder, context: Context<'_>, kernel: &Window) -> Effort {
    let (input, [down, across]) = (&kernel.input, &kernel.axes);
    let ([images, height, width], channels) = (kernel.pixels(), &input.axes[3].size);
    let (first, lines) = match context.band {
        Some(band) => (band.first.floor_div(&width), band.count.floor_div(&width)),
        None => (Size::ZERO, &images * &height),
    };
    let tasks = b.for_tasks([lines], |b, [line]| {
        let [image, y] = b.coordinates(first + line, [&images, &height]);
        let schedule = Schedule {
            context,
            kernel,
            image: b.index(&input.offset + &image * &input.axes[0].stride),
            top: &y * down.stride - &down.low,
            valid_rows: valid_taps(b, down, &input.axes[1].size, &y),
            line: [image, y],
        };
        schedule.line(b, &width);
    });
    let taps = Size::from(down.size) * across.size;
    Effort { work: images * height * width * channels.ceil_div(context.lanes()) * (taps + 4) * 2, tasks }
}

impl Schedule<'_> {
    fn line(&self, b: &mut Builder, width: &Size) {
        let (axis, input_width) = (&self.kernel.axes[1], &self.kernel.input.axes[2].size);
        let singly = |b: &mut Builder, from: &Size, to: &Size| {
            b.for_range(from.clone(), to.clone(), 1, |b, x| self.single(b, &x))
        };
        if axis.size > MOST_UNROLLED_TAPS {
            return singly(b, &Size::ZERO, width);
        }
        let most = if self.context.device.isa.registers() >= 32 { 8 } else { 6 };
        // The outputs whose windows lie wholly within the input.
        let inside = axis.low.ceil_div(axis.stride).lesser(width);
        let outside = ((input_width + &axis.low - axis.span()).floor_div(axis.stride) + 1)
            .greater(&inside)
            .lesser(width);
        match [width, &inside, &outside].map(Size::to_usize) {
            // Known sizes let the tiles at the ends leave out their padded taps.
            [Some(width), Some(inside), Some(outside)]
                if width > 0
                    && inside + (width - outside) <= 2 * most
                    && input_width.known().and(axis.low.known()).is_some() =>
            {
                let step = width.div_ceil(width.div_ceil(most));
                let start = inside.next_multiple_of(step).min(width);
                let end = (outside - outside % step).max(start);
                let edges = |b: &mut Builder, range: std::ops::Range<usize>| {
                    range.step_by(step).for_each(|x| self.tile(b, &x.into(), step.min(width - x)));
                };
                edges(b, 0..start);
                b.for_range(start.into(), end.into(), step, |b, x| self.tile(b, &x, step));
                edges(b, end..width);
            }
            _ => {
                let start = b.index(inside);
                let end = b.index(&start + (outside - &start).floor_div(most) * most);
                singly(b, &Size::ZERO, &start);
                b.for_range(start, end.clone(), most, |b, x| self.tile(b, &x, most));
                singly(b, &end, width);
            }
        }
    }

    /// Adjacent outputs, which share the inputs that they have in common.
    fn tile(&self, b: &mut Builder, x: &Size, outputs: usize) {
        let (axis, input_width) = (&self.kernel.axes[1], &self.kernel.input.axes[2].size);
        let readers = readers(axis, outputs);
        self.prefetch_next_line(b, x, outputs);
        self.outputs(b, x, outputs, |b, at, sums| {
            let weights: Vec<_> = (0..axis.size).map(|tap| self.weight(b, at, &tap.into())).collect();
            for (&offset, readers) in &readers {
                let column = x * axis.stride - &axis.low + offset;
                if column
                    .known()
                    .is_some_and(|column| column < 0 || Size::new(column).is_at_least(input_width))
                {
                    continue;
                }
                let value = self.input(b, at, &column);
                readers.iter().for_each(|&(output, tap)| self.combine(b, sums[output], value, weights[tap]));
            }
        });
    }

    /// Fetches the rows that the next line adds under these outputs. A tile reads its pixels a vector at a time,
    /// which the hardware does not foresee.
    fn prefetch_next_line(&self, b: &mut Builder, x: &Size, outputs: usize) {
        let (Window { input, axes: [down, across], .. }, context) = (self.kernel, self.context);
        if 4 * context.plan.typical(&count(&input.axes)) <= context.device.l2_bytes || down.size == 1 {
            return;
        }
        let pixel = &input.axes[2].stride;
        let start =
            &self.image + (&self.top + down.span()) * &input.axes[1].stride + x * across.stride * pixel;
        b.for_range(Size::ZERO, pixel * (outputs * across.stride), FLOATS_IN_CACHE_LINE, |b, along| {
            for row in 0..down.stride.min(down.size) {
                let at = &start + &input.axes[1].stride * row + &along;
                let place = context.place(b, input.buffer, at, &Lanes::Scalar);
                b.prefetch(place);
            }
        });
    }

    /// One output anywhere on the line.
    fn single(&self, b: &mut Builder, x: &Size) {
        let axis = &self.kernel.axes[1];
        let (first, end) = valid_taps(b, axis, &self.kernel.input.axes[2].size, x);
        self.outputs(b, x, 1, |b, at, sums| {
            b.for_range(first.clone(), end.clone(), 1, |b, tap| {
                let value = self.input(b, at, &(x * axis.stride + &tap * axis.dilation - &axis.low));
                let weight = self.weight(b, at, &tap);
                self.combine(b, sums[0], value, weight);
            });
        });
    }

    /// For each vector of channels: lets `row` add each of the window's rows to the sums, then finishes them.
    fn outputs(&self, b: &mut Builder, x: &Size, count: usize, row: impl Fn(&mut Builder, &At, &[Var])) {
        let channels = &self.kernel.input.axes[3].size;
        let op = if let Taps::Reduced(op) = self.kernel.taps { op } else { ReduceOp::Sum };
        b.for_vectors(&Size::ZERO, channels, self.context.is_ragged(channels), |b, channel, lanes| {
            let sums: Vec<_> = (0..count).map(|_| b.neutral(op, DType::F32, &Lanes::Full)).collect();
            b.for_range(self.valid_rows.0.clone(), self.valid_rows.1.clone(), 1, |b, tap_row| {
                row(b, &At { tap_row, channel: channel.clone(), lanes: lanes.clone() }, &sums);
            });
            for (output, &sum) in sums.iter().enumerate() {
                let pixel = Position::new(self.line.iter().chain([&(x + output)]).zip(&self.kernel.pixels()));
                finish(b, self.context.plan, &self.kernel.finish, (&pixel, &channel), &lanes, sum);
            }
        });
    }

    fn input(&self, b: &mut Builder, at: &At, column: &Size) -> Var {
        let input = &self.kernel.input;
        let row = &self.top + &at.tap_row * self.kernel.axes[0].dilation;
        let index = &self.image + row * &input.axes[1].stride + column * &input.axes[2].stride + &at.channel;
        let place = self.context.place(b, input.buffer, index, &at.lanes);
        let value = b.compute(Expr::Load(place));
        b.compute(Expr::Held(value))
    }

    fn weight(&self, b: &mut Builder, at: &At, tap: &Size) -> Option<Var> {
        let Taps::Weighted(weights) = &self.kernel.taps else { return None };
        let tap = &at.tap_row * self.kernel.axes[1].size + tap;
        let place = self.context.place(
            b,
            weights.buffer,
            &weights.offset + tap * &weights.axes[0].stride + &at.channel,
            &at.lanes,
        );
        Some(b.compute(Expr::Load(place)))
    }

    fn combine(&self, b: &mut Builder, sum: Var, value: Var, weight: Option<Var>) {
        if let Some(weight) = weight {
            b.set(sum, Expr::MulAdd(value, weight, sum));
        } else if let Taps::Reduced(op) = self.kernel.taps {
            b.accumulate(op, sum, value);
        }
    }
}

/// One row of the window, on one vector of channels.
struct At {
    tap_row: Size,
    channel: Size,
    lanes: Lanes,
}
