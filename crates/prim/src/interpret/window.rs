//! Convolution and pooling, over any number of spatial axes.

use regraft_tensor::Tensor;

use super::number::Number;
use super::product::Matrices;
use super::reduce::accumulate;
use super::storage::{filled, reserve};
use crate::{Bindings, ReduceOp, Result, WindowAxis};

/// About how many elements of a convolution's patches are laid out at a time.
const PATCH_BLOCK: usize = 1 << 20;

struct Axis {
    taps: usize,
    stride: usize,
    dilation: usize,
    low: usize,
    input: usize,
    output: usize,
}

/// One tap of a window that lies on the input rather than its padding. Both numbers are row-major.
#[derive(Clone, Copy)]
struct Tap {
    /// Which of the window's taps it is.
    index: usize,
    /// Which pixel of the input it reads, counting through the batch.
    pixel: usize,
}

/// Finds what each pixel of the result reads.
pub(super) struct Windows {
    axes: Vec<Axis>,
    taps: Vec<Tap>,
    spare: Vec<Tap>,
}

impl Windows {
    pub(super) fn new(
        window: &[WindowAxis],
        input: &[usize],
        output: &[usize],
        bindings: &Bindings,
    ) -> Result<Windows> {
        let axes = window.iter().zip(&input[1..]).zip(&output[1..]).map(|((axis, &input), &output)| {
            let low = bindings.size(&axis.low)? as usize;
            Ok(Axis { taps: axis.size, stride: axis.stride, dilation: axis.dilation, low, input, output })
        });
        Ok(Windows { axes: axes.collect::<Result<_>>()?, taps: Vec::new(), spare: Vec::new() })
    }

    /// Whether each pixel of the result reads just the same pixel of the input.
    fn is_pointwise(&self) -> bool {
        self.axes.iter().all(|axis| (axis.taps, axis.stride, axis.low, axis.input) == (1, 1, 0, axis.output))
    }

    fn taps(&mut self, pixel: usize) -> &[Tap] {
        let mut inner: usize = self.axes.iter().map(|axis| axis.output).product();
        self.taps.clear();
        self.taps.push(Tap { index: 0, pixel: pixel / inner });
        for axis in &self.axes {
            inner /= axis.output;
            let origin = pixel / inner % axis.output * axis.stride;
            let first_from = |at: usize| at.saturating_sub(origin).div_ceil(axis.dilation).min(axis.taps);
            let inside = first_from(axis.low)..first_from(axis.low + axis.input);
            std::mem::swap(&mut self.taps, &mut self.spare);
            self.taps.clear();
            for outer in &self.spare {
                self.taps.extend(inside.clone().map(|tap| Tap {
                    // Only a pool's window can be large enough to wrap, and a pool reads no index.
                    index: outer.index.wrapping_mul(axis.taps).wrapping_add(tap),
                    pixel: outer.pixel * axis.input + (origin + tap * axis.dilation - axis.low),
                }));
            }
        }
        &self.taps
    }
}

pub(super) fn pool<T: Number>(
    op: ReduceOp,
    x: &Tensor,
    mut windows: Windows,
    dims: &[usize],
) -> Result<Tensor> {
    let (neutral, channels) = (T::Total::neutral(op)?, dims[dims.len() - 1]);
    let (mut totals, mut results) = (filled(&[channels], neutral)?, reserve(dims)?);
    let x = x.values::<T>()?;
    for pixel in 0..dims[..dims.len() - 1].iter().product() {
        totals.fill(neutral);
        windows.taps(pixel).iter().for_each(|tap| accumulate(op, &mut totals, &x[tap.pixel * channels..]));
        results.extend(totals.iter().map(|&total| T::from_total(total)));
    }
    Ok(Tensor::new(dims, results))
}

pub(super) fn conv<T: Number>(
    x: &Tensor,
    filter: &Tensor,
    mut windows: Windows,
    groups: usize,
    dims: &[usize],
) -> Result<Tensor> {
    if x.is_empty() {
        return Ok(Tensor::zeros(T::DTYPE, dims)?);
    }
    let (channels, filters) = (x.dims()[x.rank() - 1], dims[dims.len() - 1]);
    let mut results = filled(dims, T::default())?;
    let (x, weights) = (x.values::<T>()?, filter.values::<T>()?);
    let (group_channels, n, k) = (channels / groups, filters / groups, filter.len() / filters);
    // Each row of `patches` holds one pixel's inputs, by group, then tap, then channel.
    let multiply = |patches: &[T], results: &mut [T]| {
        let m = results.len() / filters;
        for group in 0..groups {
            let (a, b, c) = (&patches[group * k..], &weights[group * n..], &mut results[group * n..]);
            T::multiply(Matrices { m, k, n, a, b, c, a_stride: groups * k, stride: filters });
        }
    };
    if groups > 1 && group_channels == 1 {
        for (pixel, sums) in results.chunks_mut(filters).enumerate() {
            for tap in windows.taps(pixel) {
                depthwise(sums, &x[tap.pixel * channels..][..channels], &weights[tap.index * filters..]);
            }
        }
    } else if windows.is_pointwise() {
        multiply(&x, &mut results);
    } else {
        let rows = (PATCH_BLOCK / (groups * k)).clamp(1, results.len() / filters);
        let mut patches = filled(&[rows, groups, k], T::default())?;
        for (block, results) in results.chunks_mut(rows * filters).enumerate() {
            for (row, patch) in patches.chunks_mut(groups * k).take(results.len() / filters).enumerate() {
                let taps = windows.taps(block * rows + row);
                if taps.len() * group_channels < k {
                    patch.fill(T::default());
                }
                for tap in taps {
                    let inputs = x[tap.pixel * channels..].chunks(group_channels);
                    for (patch, inputs) in patch.chunks_mut(k).zip(inputs) {
                        patch[tap.index * group_channels..][..group_channels].copy_from_slice(inputs);
                    }
                }
            }
            multiply(&patches, results);
        }
    }
    Ok(Tensor::new(dims, results))
}

/// Adds one tap to one pixel's sums, of which each input makes equally many.
fn depthwise<T: Number>(sums: &mut [T], inputs: &[T], weights: &[T]) {
    let multiplier = sums.len() / inputs.len();
    let terms = sums.iter_mut().zip(weights);
    let add = |((sum, &weight), &input): ((&mut T, &T), &T)| *sum = sum.plus(input.times(weight));
    match multiplier {
        1 => terms.zip(inputs).for_each(add),
        _ => terms.zip(inputs.iter().flat_map(|input| std::iter::repeat_n(input, multiplier))).for_each(add),
    }
}
