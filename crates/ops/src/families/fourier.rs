//! Fourier transforms over the last axes. They work in `f64`, and round once.

use std::sync::Arc;

use regraft_ir::Node;
use regraft_tensor::{Complex32, Complex64, DType, Shape, Size, Tensor};
use rustfft::FftDirection::{self, Forward, Inverse};
use rustfft::{Fft, FftPlannerScalar};

use super::checked::{collected, room, setting};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "FFT" | "FFT2D" | "FFT3D" | "IFFT" | "IFFT2D" | "IFFT3D" => OpSpec::computed(complex).shapes(super::same_shape);
    "RFFT" | "RFFT2D" | "RFFT3D" | "IRFFT" | "IRFFT2D" | "IRFFT3D" => OpSpec::computed(real).shapes(real_shape);
}

/// Uses no vector instructions, so that a folded constant does not depend on the processor.
pub(super) fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<f64>> {
    FftPlannerScalar::new().plan_fft(length, direction)
}

/// The direction and the number of axes that an op's name states.
fn kind(op: &str) -> (FftDirection, usize) {
    let count = [("2D", 2), ("3D", 3)].into_iter().find(|(suffix, _)| op.ends_with(suffix));
    (if op.starts_with('I') { Inverse } else { Forward }, count.map_or(1, |(_, count)| count))
}

/// The distinct frequencies of a real signal. The others are their conjugates.
fn bins(length: usize) -> usize {
    if length == 0 { 0 } else { length / 2 + 1 }
}

struct Signal {
    dims: Vec<usize>,
    values: Vec<Complex64>,
}

impl Signal {
    fn of(tensor: &Tensor) -> Lowered<Signal> {
        let dims = tensor.dims().to_vec();
        let widen = |z: &Complex32| Complex64::new(z.re.into(), z.im.into());
        let values = match tensor.dtype() {
            DType::C64 => collected(&dims, tensor.values()?.iter().map(widen)),
            DType::C128 => collected(&dims, tensor.values()?.iter().copied()),
            _ => collected(&dims, tensor.to_f64s()?.into_iter().map(Complex64::from)),
        }?;
        Ok(Signal { dims, values })
    }

    fn into_tensor(self, dtype: DType) -> Lowered<Tensor> {
        let values = self.values.iter();
        Ok(match dtype {
            DType::C64 => {
                Tensor::new(&self.dims, values.map(|z| Complex32::new(z.re as f32, z.im as f32)).collect())
            }
            DType::C128 => Tensor::new(&self.dims, self.values),
            _ => Tensor::from_f64s(dtype, &self.dims, &values.map(|z| z.re).collect::<Vec<_>>())?,
        })
    }

    /// Transforms each line along an axis. It reads the first `read` elements of `length`, of which the others are
    /// mirrored conjugates, and keeps the first `kept`. The signal must not be empty.
    fn transform(
        self,
        axis: usize,
        direction: FftDirection,
        [read, length, kept]: [usize; 3],
    ) -> Lowered<Signal> {
        let mut dims = self.dims;
        let stride: usize = dims[axis + 1..].iter().product();
        let size = std::mem::replace(&mut dims[axis], kept);
        let (mut values, mut line) =
            (collected(&dims, std::iter::repeat(Complex64::ZERO))?, room(&[length])?);
        let fft = plan(length, direction);
        let mut scratch = vec![Complex64::ZERO; fft.get_inplace_scratch_len()];
        let divisor = if direction == Inverse { length as f64 } else { 1.0 };
        for (old, new) in self.values.chunks(size * stride).zip(values.chunks_mut(kept * stride)) {
            for first in 0..stride {
                let element = |at: usize| old[first + at * stride];
                line.clear();
                line.extend(
                    (0..read).map(element).chain((read..length).map(|at| element(length - at).conj())),
                );
                fft.process_with_scratch(&mut line, &mut scratch);
                new[first..].iter_mut().step_by(stride).zip(&line).for_each(|(new, z)| *new = z / divisor);
            }
        }
        Ok(Signal { dims, values })
    }
}

/// The first of the transformed axes.
fn first_axis(x: &Tensor, count: usize) -> Lowered<usize> {
    ensure!(x.rank() >= count, "the input must have at least {count} axes");
    Ok(x.rank() - count)
}

fn complex(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (x, (direction, count)) = (&operands[0], kind(&node.op));
    let mut axes = first_axis(x, count)?..x.rank();
    if x.is_empty() {
        return Ok(vec![x.clone()]);
    }
    let along = |signal: Signal, axis| signal.transform(axis, direction, [x.dims()[axis]; 3]);
    Ok(vec![axes.try_fold(Signal::of(x)?, along)?.into_tensor(x.dtype())?])
}

/// The input is cropped to `fft_length`. To pad it is left to the graph.
fn real(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (x, (direction, count)) = (&operands[0], kind(&node.op));
    let (first, dtypes) = (first_axis(x, count)?, [setting(node, "Treal")?, setting(node, "Tcomplex")?]);
    let matched = matches!(dtypes, [DType::F32, DType::C64] | [DType::F64, DType::C128]);
    ensure!(matched, "{} and {} differ in precision", dtypes[0], dtypes[1]);
    ensure!(operands[1].dims() == [count], "`fft_length` must list {count} length(s)");
    let (mut dims, mut steps) = (x.dims().to_vec(), Vec::new());
    for (axis, length) in (first..).zip(operands[1].to_i64s()?) {
        ensure!(length >= 0, "`fft_length` must not be negative, but holds {length}");
        let (length, size) = (length as usize, dims[axis]);
        let step = match direction {
            _ if axis + 1 < x.rank() => [length; 3],
            Forward => [length, length, bins(length)],
            Inverse => [bins(length), length, length],
        };
        ensure!(
            size == 0 || size >= step[0],
            "axis {axis} must have at least {} elements, not {size}",
            step[0]
        );
        dims[axis] = step[2];
        steps.push((axis, step));
    }
    let dtype = dtypes[usize::from(direction == Forward)];
    if x.is_empty() || dims.contains(&0) {
        return Ok(vec![Tensor::zeros(dtype, &dims)?]);
    }
    // The last axis is transformed while the signal is real.
    if direction == Forward {
        steps.reverse();
    }
    let along = |signal: Signal, (axis, step)| signal.transform(axis, direction, step);
    Ok(vec![steps.into_iter().try_fold(Signal::of(x)?, along)?.into_tensor(dtype)?])
}

fn real_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let ((direction, count), input, list) = (kind(cx.op()), cx.shape(0), cx.ranked(1, 1)?);
    let Some(batch) = input.dims().and_then(|dims| dims.get(..dims.len().checked_sub(count)?)) else {
        return Ok(Vec::new());
    };
    let listed = cx.partial(list).ok().filter(|lengths| lengths.len() == count);
    let mut lengths = listed.unwrap_or_else(|| vec![None; count]);
    lengths.iter_mut().for_each(|length| *length = length.take().filter(|length| cx.is_natural(length)));
    if direction == Forward {
        let bins = |length: Size| (length.floor_div(2) + 1).lesser(length);
        lengths[count - 1] = lengths[count - 1].take().map(bins);
    }
    Ok(vec![Shape::new(batch.iter().cloned().chain(lengths))])
}
