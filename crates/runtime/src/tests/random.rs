//! Random problems of each kind that has a schedule or a method of its own.

use proptest::prelude::*;
use regraft_codegen::cpu::{Cpu, Isa};
use regraft_prim::{BinaryOp, Comparison, Padding, ReduceOp, Result, Type, UnaryOp, Value, WindowAxis};
use regraft_tensor::{DType, Size, Tensor};

use super::{AVX2, Batch, noise, processor, seeds};

impl Batch {
    pub(super) fn add_every_kind(&mut self) {
        self.add(5, Batch::product);
        self.add(5, Batch::convolution);
        self.add(2, Batch::pooling);
        self.add(10, Batch::chain);
        self.add(3, Batch::transposition);
        self.add(2, Batch::few_filters);
        self.add(2, Batch::deep);
        self.add(2, Batch::transposed);
        self.add(2, Batch::network);
        self.add(1, Batch::separable);
        self.add(1, Batch::attention);
        self.add(5, Batch::recurrence);
        self.add(2, Batch::running);
        self.add(2, Batch::bits);
    }

    fn window(&mut self, rank: usize) -> (Vec<WindowAxis>, Vec<Size>) {
        let axis = |_| {
            let (size, stride, dilation, low, high) =
                self.draw((1..5usize, 1..4usize, 1..3usize, 0..3i64, 0..3i64));
            let axis = WindowAxis { size, stride, dilation, low: Size::new(low), high: Size::new(high) };
            let span = axis.span().known().unwrap();
            (axis, self.size(span..=span + [30, 26, 4][rank - 1]))
        };
        (0..rank).map(axis).unzip()
    }

    fn product(&mut self) -> Result<Value> {
        let batch = vec![self.size(1..=3); self.draw(0..2usize)];
        let (m, k, n) = (self.size(0..=40), self.size(0..=20), self.size(1..=150));
        let left = self.input(&[&batch[..], &[m, k.clone()]].concat());
        let right = if self.draw(any::<bool>()) {
            self.weights(&[&batch[..], &[k, n]].concat())
        } else {
            let transposed = self.weights(&[n, k]);
            self.b.transpose(transposed, &[1, 0])?
        };
        let product = self.b.matmul(left, right)?;
        self.finished(product)
    }

    fn convolution(&mut self) -> Result<Value> {
        let (rank, depthwise) = self.draw((1..4usize, any::<bool>()));
        let (groups, channels, filters) =
            self.draw(if depthwise { (2..40usize, 1..2usize, 1..3usize) } else { (1..3, 1..6, 1..40) });
        let ((window, spatial), images) = (self.window(rank), self.size(1..=2));
        let x = self.input(&[&[images], &spatial[..], &[(groups * channels).into()]].concat());
        let taps = window.iter().map(|axis| axis.size).chain([channels, groups * filters]);
        let filter = self.weights(&taps.map(Size::from).collect::<Vec<_>>());
        let convolved = self.b.conv(x, filter, &window, groups)?;
        self.finished(convolved)
    }

    fn pooling(&mut self) -> Result<Value> {
        let (rank, op) = self.draw((1..4usize, prop::sample::select(vec![ReduceOp::Sum, ReduceOp::Max])));
        let ((window, spatial), channels) = (self.window(rank), self.size(1..=40));
        let x = self.input(&[&[Size::ONE], &spatial[..], &[channels]].concat());
        let pooled = self.b.pool(op, x, &window)?;
        self.finished(pooled)
    }

    /// A chain of moves, reductions and elementwise work, in which any earlier value may be used again.
    fn chain(&mut self) -> Result<Value> {
        let dims = [self.size(1..=5), self.size(1..=21), self.size(1..=40)];
        let mut values = vec![self.input(&dims)];
        for _ in 0..self.draw(2..9) {
            let (x, other) = (values[values.len() - 1], self.draw(prop::sample::select(values.clone())));
            let (axis, dims) = (self.draw(0..5usize).min(2), self.b.dims(x));
            let next = match self.draw(0..12) {
                0 => {
                    let permutation = self.draw(Just(vec![0, 1, 2]).prop_shuffle());
                    self.b.transpose(x, &permutation)?
                }
                1 => self.b.reshape(x, &[&dims[0] * &dims[1], Size::ONE, dims[2].clone()])?,
                2 => self.b.slice_axis(x, axis, &dims[axis] - 1, dims[axis].ceil_div(2), -2)?,
                3 => self.b.concat(&[x, x], axis)?,
                4 => {
                    let paddings = [(); 3].map(|()| self.draw((0..3i64, 0..3i64)));
                    let interior = self.draw(0..2usize);
                    let paddings = paddings.map(|(low, high)| Padding {
                        low: Size::new(low),
                        high: Size::new(high),
                        interior,
                    });
                    let fill = self.input(&[]);
                    self.b.pad(x, fill, &paddings)?
                }
                5 | 6 => {
                    let op =
                        self.draw(prop::sample::select(vec![ReduceOp::Sum, ReduceOp::Max, ReduceOp::Min]));
                    let axes = [axis, self.draw(0..3usize).max(axis)];
                    self.b.reduce(op, x, &axes)?
                }
                7 => {
                    let op = self.draw(prop::sample::select(vec![
                        UnaryOp::Tanh,
                        UnaryOp::Sigmoid,
                        UnaryOp::Erfc,
                        UnaryOp::Abs,
                    ]));
                    self.b.unary(op, x)?
                }
                8 => self.softmax(x, axis)?,
                _ if self.b.dims(other).iter().zip(&dims).all(|(a, b)| a == b || *a == 1 || *b == 1) => {
                    self.b.binary(BinaryOp::Add, x, other)?
                }
                _ => x,
            };
            values.push(next);
        }
        Ok(values[values.len() - 1])
    }

    pub(super) fn softmax(&mut self, x: Value, axis: usize) -> Result<Value> {
        let most = self.b.reduce(ReduceOp::Max, x, &[axis])?;
        let shifted = self.b.binary(BinaryOp::Sub, x, most)?;
        let powers = self.b.unary(UnaryOp::Exp, shifted)?;
        let total = self.b.reduce(ReduceOp::Sum, powers, &[axis])?;
        self.b.binary(BinaryOp::Div, powers, total)
    }

    /// A convolution with a constant filter and these sizes of its window, on every other position if `stride` is 2.
    fn convolve(&mut self, x: Value, sizes: &[usize], stride: usize, filters: usize) -> Result<Value> {
        let axis = |&size: &usize| {
            let (dilation, low) = self.draw((prop::sample::select(vec![1, 1, 2]), 0..size));
            let margin = (size - 1) * dilation;
            WindowAxis { size, stride, dilation, low: low.into(), high: (margin - low).into() }
        };
        let window: Vec<_> = sizes.iter().map(axis).collect();
        let channels = self.b.dims(x)[sizes.len() + 1].to_usize().unwrap();
        let filter = noise(&[sizes, &[channels, filters]].concat(), self.draw(any::<u32>()));
        let filter = self.b.constant(filter);
        let convolved = self.b.conv(x, filter, &window, 1)?;
        self.finished(convolved)
    }

    fn image(&mut self, rank: usize, sizes: std::ops::RangeInclusive<i64>, channels: usize) -> Value {
        let mut dims = vec![self.size(1..=2)];
        (0..rank).for_each(|_| dims.push(self.size(sizes.clone())));
        self.input(&[dims, vec![channels.into()]].concat())
    }

    pub(super) fn winograd(&mut self) -> Result<Value> {
        let (channels, filters, is_long) = self.draw((32..60usize, 32..60usize, any::<bool>()));
        let shapes = vec![vec![3, 3], vec![3, 3], vec![5, 5], vec![1, 3], vec![2, 4], vec![3]];
        let sizes = self.draw(prop::sample::select(shapes));
        let x = self.image(sizes.len(), if is_long { 29..=36 } else { 7..=14 }, channels);
        self.convolve(x, &sizes, 1, filters)
    }

    /// With the tests' small cache, its panels are cut into layers.
    fn deep(&mut self) -> Result<Value> {
        let (channels, filters, size) = self.draw((30..200usize, 17..70usize, 1..3usize));
        let x = self.image(2, 7..=12, channels);
        self.convolve(x, &[size, size], 2, filters)
    }

    fn few_filters(&mut self) -> Result<Value> {
        let (channels, filters, size) = self.draw((5..60usize, 1..4usize, 1..4usize));
        let x = self.image(2, 1..=9, channels);
        self.convolve(x, &[size, size], 2, filters)
    }

    fn transposed(&mut self) -> Result<Value> {
        let (rank, channels, filters) = self.draw((1..3usize, 1..10usize, 1..20usize));
        let x = self.image(rank, 2..=7, channels);
        let mut padding = vec![Padding { low: Size::ZERO, high: Size::ZERO, interior: 0 }; rank + 2];
        let mut window = Vec::new();
        for padding in &mut padding[1..=rank] {
            let (size, interior, low, high) = self.draw((1..5usize, 0..3usize, 0..4usize, 4..6usize));
            *padding = Padding { low: low.into(), high: high.into(), interior };
            window.push(WindowAxis { size, stride: 1, dilation: 1, low: Size::ZERO, high: Size::ZERO });
        }
        let zero = self.b.scalar(DType::F32, 0.0)?;
        let spread = self.b.pad(x, zero, &padding)?;
        let (skipped, length) = (self.draw(0..3usize), self.b.dims(spread).remove(1));
        let spread = self.b.slice_axis(spread, 1, skipped.into(), length - skipped, 1)?;
        let taps = window.iter().map(|axis| axis.size).chain([channels, filters]);
        let filter = self.weights(&taps.map(Size::from).collect::<Vec<_>>());
        let convolved = self.b.conv(spread, filter, &window, 1)?;
        self.finished(convolved)
    }

    /// Layers that write into each other's padding and into a concatenation, of which only a part may be read.
    fn network(&mut self) -> Result<Value> {
        let (channels, filters, stride, size) = self.draw((1..6usize, 1..20usize, 1..4usize, 1..3usize));
        let x = self.image(2, 1..=12, channels);
        let first = self.convolve(x, &[size, 3], 1, filters)?;
        let second = self.convolve(first, &[2, size], 1, filters)?;
        let joined = match self.draw(0..3) {
            0 => self.b.binary(BinaryOp::Add, first, second)?,
            1 => self.b.concat(&[second, x, first, second], 3)?,
            _ => self.b.concat(&[first, second], 1)?,
        };
        self.convolve(joined, &[size, size], stride, 5)
    }

    fn transposition(&mut self) -> Result<Value> {
        let dims = [self.size(1..=3), self.size(1..=40), self.size(1..=40)];
        let (x, order) =
            (self.input(&dims), self.draw(prop::sample::select(vec![[0, 2, 1], [2, 0, 1], [2, 1, 0]])));
        self.b.transpose(x, &order)
    }

    fn running(&mut self) -> Result<Value> {
        let dims = [self.size(1..=4), self.size(0..=30), self.size(1..=9)];
        let (x, axis) = (self.input(&dims), self.draw(0..3usize));
        self.b.scan(ReduceOp::Sum, x, axis)
    }

    /// Floats as narrower or wider integers, and back after those are reversed.
    fn bits(&mut self) -> Result<Value> {
        let (rows, dtype) =
            (self.size(1..=9), self.draw(prop::sample::select(vec![DType::U8, DType::I16, DType::I64])));
        let (x, parts) = (self.input(&[rows.clone(), Size::new(2)]), 8 / dtype.byte_size().unwrap());
        let integers = self.b.bitcast(x, Type::new(dtype, [rows.clone(), parts.into()]))?;
        let reversed = self.b.slice_axis(integers, 0, &rows - 1, rows.clone(), -1)?;
        self.b.bitcast(reversed, Type::new(DType::F32, [rows, Size::new(2)]))
    }

    fn separable(&mut self) -> Result<Value> {
        let (channels, filters, stride) = self.draw((8..40usize, 1..30usize, 1..3usize));
        let dims = [self.size(1..=2), self.size(40..=50), self.draw(20..30i64).into(), channels.into()];
        let (x, filter) = (self.input(&dims), self.weights(&[3, 3, 1, channels].map(Size::from)));
        let axis = WindowAxis { size: 3, stride, dilation: 1, low: Size::ONE, high: Size::ONE };
        let filtered = self.b.conv(x, filter, &[axis.clone(), axis], channels)?;
        let filtered = self.finished(filtered)?;
        self.convolve(filtered, &[1, 1], 1, filters)
    }

    fn attention(&mut self) -> Result<Value> {
        let (heads, depth) = (self.draw(6..9i64).into(), self.draw(1..20i64).into());
        let dims = [self.size(1..=2), self.size(25..=70), heads, depth];
        self.attention_over(dims)
    }

    /// For a batch, a length, heads and a depth.
    pub(super) fn attention_over(&mut self, dims: [Size; 4]) -> Result<Value> {
        let [queries, keys, values] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(|order| {
            let x = self.input(&dims);
            self.b.transpose(x, &order).unwrap()
        });
        let scores = self.b.matmul(queries, keys)?;
        let shares = self.softmax(scores, 3)?;
        let mixed = self.b.matmul(shares, values)?;
        let mixed = self.b.transpose(mixed, &[0, 2, 1, 3])?;
        self.b.reshape(mixed, &[dims[0].clone(), dims[1].clone(), &dims[2] * &dims[3]])
    }

    /// A loop whose states are updated in place, swapped, read after they are written, and so on.
    fn recurrence(&mut self) -> Result<Value> {
        let (steps, dims) = (self.draw(0..5i32), [Size::new(4), self.size(1..=20)]);
        let mut state = vec![self.b.constant(Tensor::scalar(0i32))];
        (0..3).for_each(|_| state.push(self.input(&dims)));
        let recipe = self.draw(prop::collection::vec((0..5, any::<[prop::sample::Index; 2]>()), 5));
        let picks = self.draw(any::<[prop::sample::Index; 3]>());
        let condition = self.b.region(&state, |b, state| {
            let end = b.constant(Tensor::scalar(steps));
            b.compare(Comparison::Less, state[0], end).map(|holds| vec![holds])
        })?;
        let body = self.b.region(&state, |b, state| -> Result<_> {
            let (mut values, at) = (state[1..].to_vec(), b.reshape(state[0], &[Size::ONE])?);
            for (kind, operands) in recipe {
                let [x, y] = operands.map(|index| *index.get(&values));
                let row = b.slice_axis(y, 0, Size::ONE, Size::ONE, 1)?;
                values.push(match kind {
                    0 => b.scatter(None, x, at, row)?,
                    1 => b.scatter(Some(ReduceOp::Sum), x, at, row)?,
                    2 => b.binary(BinaryOp::Sub, x, y)?,
                    3 => b.binary(BinaryOp::Add, x, row)?,
                    _ => b.slice_axis(x, 0, 3.into(), 4.into(), -1)?,
                });
            }
            let one = b.constant(Tensor::scalar(1i32));
            let next = b.binary(BinaryOp::Add, state[0], one)?;
            Ok([next].into_iter().chain(picks.map(|index| *index.get(&values))).collect())
        })?;
        let results = self.b.repeat_while(&state, condition, body)?;
        self.b.concat(&results[1..], 0)
    }
}

/// Set `REGRAFT_SEEDS` to try more.
fn random_problems(isa: Isa) {
    let mut kinds = Vec::new();
    for seed in seeds() {
        let mut batch = Batch::new(4 * seed + isa as u64);
        batch.add_every_kind();
        kinds.extend(batch.check(&processor(Cpu { isa, ..AVX2 })));

        // Tiles go in bands only if the weights fit in the cache.
        let mut batch = Batch::new(4 * seed + isa as u64);
        batch.add(4, Batch::winograd);
        kinds.extend(batch.check(&processor(Cpu { isa, l2_bytes: 256 << 10 })));
    }
    for kind in ["product", "window", "winograd", "chain", "scatter"] {
        assert!(kinds.contains(&kind), "no problem needed a {kind} kernel");
    }
}

#[test]
fn the_avx512_schedule_agrees_with_the_interpreter() {
    random_problems(Isa::Avx512);
}

#[test]
fn the_avx2_schedule_agrees_with_the_interpreter() {
    random_problems(Isa::Avx2);
}

#[test]
fn the_neon_schedule_agrees_with_the_interpreter() {
    random_problems(Isa::Neon);
}
