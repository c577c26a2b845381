//! The transforms around Winograd's products. A task is one tile; vectors run over the channels.

use regraft_prim::{BinaryOp, Comparison, ReduceOp};
use regraft_tensor::{DType, Size, Tensor};

use super::{Context, Effort};
use crate::filtering::Mixing;
use crate::kernel::{Collect, Spread, TileAxis, Tiles};
use crate::loops::{Builder, Expr, Lanes, Var};
use crate::schedule::evaluate::finish;
use crate::view::{Position, View};

pub(super) fn spread(b: &mut Builder, context: Context<'_>, kernel: &Spread) -> Effort {
    let Spread { input, tiles, output } = kernel;
    let (channels, [down, across]) = (&input.axes[3].size, &tiles.axes);
    for_tiles(b, context, tiles, channels, |b, tile, [image, top, left]| {
        let start = &input.offset + image * &input.axes[0].stride;
        b.for_vectors(&Size::ZERO, channels, context.is_ragged(channels), |b, channel, lanes| {
            let mut lines = Vec::new();
            for row in 0..down.filtering.points() {
                let values: Vec<_> = (0..across.filtering.points())
                    .map(|_| b.neutral(ReduceOp::Sum, DType::F32, &Lanes::Full))
                    .collect();
                if_inside(b, down, &top, row, (&down.low, &input.axes[1].size), |b, y| {
                    for (column, &value) in values.iter().enumerate() {
                        if_inside(b, across, &left, column, (&across.low, &input.axes[2].size), |b, x| {
                            let at =
                                &start + &y * &input.axes[1].stride + x * &input.axes[2].stride + &channel;
                            let place = context.place(b, input.buffer, at, &lanes);
                            b.set(value, Expr::Load(place));
                        });
                    }
                });
                lines.push(mix_inputs(b, &across.filtering.of_inputs(), &values));
            }
            for column in 0..across.filtering.points() {
                let values: Vec<_> = lines.iter().map(|line| line[column]).collect();
                for (row, value) in
                    mix_inputs(b, &down.filtering.of_inputs(), &values).into_iter().enumerate()
                {
                    let at = locate(output, tile, row * across.filtering.points() + column) + &channel;
                    let place = context.place(b, output.buffer, at, &lanes);
                    b.store(place, value);
                }
            }
        });
    })
}

pub(super) fn collect(b: &mut Builder, context: Context<'_>, kernel: &Collect) -> Effort {
    let Collect { input, tiles, finish: finishing } = kernel;
    let (channels, [down, across]) = (&input.axes[2].size, &tiles.axes);
    let sizes = [&tiles.images, &down.outputs, &across.outputs];
    for_tiles(b, context, tiles, channels, |b, tile, [image, top, left]| {
        let [zero, poison] = [(); 2].map(|()| b.neutral(ReduceOp::Sum, DType::F32, &Lanes::Full));
        b.for_vectors(&Size::ZERO, channels, context.is_ragged(channels), |b, channel, lanes| {
            let mut columns = Vec::new();
            for column in 0..across.filtering.points() {
                let load = |row: usize| {
                    let at = locate(input, tile, row * across.filtering.points() + column) + &channel;
                    let place = context.place(b, input.buffer, at, &lanes);
                    b.compute(Expr::Load(place))
                };
                let values: Vec<_> = (0..down.filtering.points()).map(load).collect();
                columns.push(mix_points(b, &down.filtering.to_outputs(), &values));
            }
            for row in 0..down.filtering.outputs {
                if_inside(b, down, &top, row, (&Size::ZERO, &down.outputs), |b, y| {
                    let values: Vec<_> = columns.iter().map(|column| column[row]).collect();
                    let sums = mix_points(b, &across.filtering.to_outputs(), &values);
                    let total =
                        sums.iter().copied().reduce(|x, y| b.compute(Expr::Binary(BinaryOp::Add, x, y)));
                    b.set(poison, Expr::MulAdd(total.expect("a tile has outputs"), zero, poison));
                    for (column, sum) in sums.into_iter().enumerate() {
                        if_inside(b, across, &left, column, (&Size::ZERO, &across.outputs), |b, x| {
                            let row = Position::new([&image, &y, &x].into_iter().zip(sizes));
                            finish(b, context.plan, finishing, (&row, &channel), &lanes, sum);
                        });
                    }
                });
            }
        });
        // An infinity or a NaN has spread over its tile, to outputs whose windows do not hold it.
        let poison = b.compute(Expr::Fold(ReduceOp::Sum, poison));
        let is_clean = b.compute(Expr::Compare(Comparison::Equal, poison, poison));
        b.fail_unless(is_clean);
    })
}

/// `body` gets a tile's number, then its image and its first output's row and column.
fn for_tiles(
    b: &mut Builder,
    context: Context<'_>,
    tiles: &Tiles,
    channels: &Size,
    body: impl FnOnce(&mut Builder, &Size, [Size; 3]),
) -> Effort {
    let ([down, across], (first, count)) = (&tiles.axes, context.rows_of(&tiles.count()));
    let tasks = b.for_tasks([count], |b, [tile]| {
        let tile = first + tile;
        let [image, y, x] = b.coordinates(tile.clone(), [&tiles.images, &down.count(), &across.count()]);
        let at = [image, b.index(down.start(&y)), b.index(across.start(&x))];
        body(b, &tile, at);
    });
    Effort { work: tiles.count() * tiles.points() * channels.ceil_div(context.lanes()) * 10, tasks }
}

fn locate(points: &View, tile: &Size, point: usize) -> Size {
    &points.offset + tile * &points.axes[0].stride + &points.axes[1].stride * point
}

/// Builds `body` for a place in the tile at `start`, unless that lies outside an axis of this margin and size.
fn if_inside(
    b: &mut Builder,
    axis: &TileAxis,
    start: &Size,
    place: usize,
    (low, size): (&Size, &Size),
    body: impl FnOnce(&mut Builder, Size),
) {
    let offset = Size::from(place * axis.dilation) - low;
    let at = start + &offset;
    let is_always_below = size.is_at_least(axis.start(&(axis.count() - 1)) + &offset + 1);
    let below = |b: &mut Builder| match is_always_below {
        true => body(b, at.clone()),
        false => b.if_at_least(size, &(&at + 1), |b| body(b, at.clone()), |_| {}),
    };
    b.if_at_least(&at, &Size::ZERO, below, |_| {});
}

/// A point and its negative share the sums of their even and their odd terms.
fn mix_inputs(b: &mut Builder, mixing: &Mixing, inputs: &[Var]) -> Vec<Var> {
    let terms = |point: usize| mixing[point].iter().copied().zip(inputs.iter().copied());
    let mut points = vec![weighted_sum(b, terms(0))];
    for point in (1..mixing.len() - 1).step_by(2) {
        let even = weighted_sum(b, terms(point).step_by(2));
        let scale = mixing[point][mixing.len() - 3];
        let odd = weighted_sum(b, terms(point).skip(1).step_by(2).map(|(weight, x)| (weight / scale, x)));
        points.extend([scale, -scale].map(|scale| weighted_sum(b, [(1.0, even), (scale, odd)])));
    }
    points.extend((mixing.len() > 1).then(|| weighted_sum(b, terms(mixing.len() - 1))));
    points
}

/// Even outputs take the sum of a point and its negative, and odd ones their difference.
fn mix_points(b: &mut Builder, mixing: &Mixing, points: &[Var]) -> Vec<Var> {
    let mut paired = [points.to_vec(), points.to_vec()];
    for point in (1..points.len() - 1).step_by(2) {
        for (values, op) in paired.iter_mut().zip([BinaryOp::Add, BinaryOp::Sub]) {
            values[point] = b.compute(Expr::Binary(op, points[point], points[point + 1]));
        }
    }
    let is_kept = |point: &usize| *point == 0 || point % 2 == 1;
    let output = |(output, weights): (usize, &Vec<f64>)| {
        weighted_sum(
            b,
            (0..points.len()).filter(is_kept).map(|point| (weights[point], paired[output % 2][point])),
        )
    };
    mixing.iter().enumerate().map(output).collect()
}

fn weighted_sum(b: &mut Builder, terms: impl IntoIterator<Item = (f64, Var)>) -> Var {
    let mut terms: Vec<_> = terms.into_iter().map(|(weight, x)| (weight as f32, x)).collect();
    terms.retain(|(weight, _)| *weight != 0.0);
    terms.sort_by_key(|(weight, _)| *weight != 1.0);
    let add = |sum: Option<Var>, (weight, x): (f32, Var)| {
        let mut factor = || {
            let scalar = b.compute(Expr::Literal(Tensor::scalar(weight)));
            b.widen(scalar, &Lanes::Full)
        };
        let expr = match (sum, weight) {
            (None, 1.0) => Expr::Copy(x),
            (None, _) => Expr::Binary(BinaryOp::Mul, x, factor()),
            (Some(sum), 1.0) => Expr::Binary(BinaryOp::Add, sum, x),
            (Some(sum), -1.0) => Expr::Binary(BinaryOp::Sub, sum, x),
            (Some(sum), _) => Expr::MulAdd(x, factor(), sum),
        };
        Some(b.compute(expr))
    };
    terms.into_iter().fold(None, add).expect("every row of a mixing has a weight")
}
