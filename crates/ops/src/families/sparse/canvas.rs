//! Moving elements of any type.

use std::borrow::Cow;

use regraft_tensor::{Bytes, DType, Tensor};

use crate::families::checked::{count, filled, reserve, room};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

/// A flat tensor that is being written.
pub(in crate::families) struct Canvas {
    dtype: DType,
    bytes: Vec<u8>,
    strings: Vec<Bytes>,
}

impl Canvas {
    /// The elements of these tensors, one after the other.
    pub(in crate::families) fn joining<'a>(
        dtype: DType,
        parts: impl IntoIterator<Item = &'a Tensor>,
    ) -> Lowered<Canvas> {
        if dtype.is_handle() {
            return Err(LowerError::Unsupported(format!("it is not implemented for {dtype}")));
        }
        let mut canvas = Canvas { dtype, bytes: Vec::new(), strings: Vec::new() };
        parts.into_iter().try_for_each(|part| canvas.repeat(part, 1)).map(|()| canvas)
    }

    /// As many elements as `dims` has, which repeat those of `pattern`.
    pub(in crate::families) fn tiled(pattern: &Tensor, dims: &[usize]) -> Lowered<Canvas> {
        let mut canvas = Canvas::joining(pattern.dtype(), [])?;
        canvas.repeat(pattern, count(dims)? / pattern.len().max(1)).map(|()| canvas)
    }

    fn repeat(&mut self, part: &Tensor, times: usize) -> Lowered<()> {
        fn append<T: Clone>(all: &mut Vec<T>, part: &[T], times: usize) -> Lowered<()> {
            reserve(all, &[times, part.len()])?;
            let (start, total) = (all.len(), times * part.len());
            all.extend_from_slice(&part[..part.len().min(total)]);
            while all.len() - start < total {
                let done = all.len() - start;
                all.extend_from_within(start..start + done.min(total - done));
            }
            Ok(())
        }
        self.require_type(part)?;
        match self.dtype {
            DType::String => append(&mut self.strings, &part.strings()?, times),
            _ => append(&mut self.bytes, &part.bytes()?, times),
        }
    }

    fn require_type(&self, tensor: &Tensor) -> Lowered<()> {
        ensure!(
            tensor.dtype() == self.dtype,
            "expected elements of type {}, found {}",
            self.dtype,
            tensor.dtype()
        );
        Ok(())
    }

    /// Copies rows of `width` elements: each move is the row to write and the row of `source`.
    pub(in crate::families) fn place(
        mut self,
        source: &Tensor,
        width: usize,
        moves: impl IntoIterator<Item = (usize, usize)>,
    ) -> Lowered<Canvas> {
        fn copy<T: Clone>(
            all: &mut [T],
            source: &[T],
            width: usize,
            moves: impl Iterator<Item = (usize, usize)>,
        ) {
            moves.for_each(|(to, from)| {
                all[to * width..][..width].clone_from_slice(&source[from * width..][..width])
            });
        }
        self.require_type(source)?;
        match self.dtype.byte_size() {
            Some(size) => {
                copy(&mut self.bytes, &source.bytes()?, width.saturating_mul(size), moves.into_iter())
            }
            None => copy(&mut self.strings, &source.strings()?, width, moves.into_iter()),
        }
        Ok(self)
    }

    pub(in crate::families) fn into_tensor(self, dims: &[usize]) -> Lowered<Tensor> {
        Ok(match self.dtype {
            DType::String => Tensor::from_strings(dims, self.strings),
            dtype => Tensor::from_bytes(dtype, dims, self.bytes.into()),
        }?)
    }
}

/// These rows of a tensor that is not a scalar.
pub(in crate::families) fn take(source: &Tensor, rows: &[usize]) -> Lowered<Tensor> {
    let dims = [&[rows.len()], &source.dims()[1..]].concat();
    let blank = Canvas::tiled(&Tensor::zeros(source.dtype(), &[])?, &dims)?;
    blank.place(source, count(&dims[1..])?, rows.iter().copied().enumerate())?.into_tensor(&dims)
}

/// How far apart the neighbours along each axis are.
pub(in crate::families) fn strides(dims: &[usize]) -> Lowered<Vec<usize>> {
    count(dims)?;
    let mut strides = vec![1; dims.len()];
    (1..dims.len()).rev().for_each(|axis| strides[axis - 1] = strides[axis] * dims[axis]);
    Ok(strides)
}

/// The offset of every element of a view, given the size and the stride of each axis.
pub(in crate::families) fn offsets(axes: &[(usize, usize)]) -> Lowered<Vec<usize>> {
    let mut offsets = filled(&[usize::from(axes.iter().all(|&(size, _)| size > 0))], 0)?;
    for &(size, stride) in axes {
        let mut finer = room(&[offsets.len(), size])?;
        finer.extend(offsets.iter().flat_map(|start| (0..size).map(move |at| start + at * stride)));
        offsets = finer;
    }
    Ok(offsets)
}

/// The strides with which a tensor of the sizes `from` reads as one of the sizes `to`.
pub(super) fn broadcast_strides(from: &[usize], to: &[usize]) -> Lowered<Vec<usize>> {
    let fits =
        from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(&a, &b)| a == b || a == 1);
    ensure!(fits, "the shape {from:?} cannot be broadcast to {to:?}");
    let own = strides(from)?.into_iter().zip(from).map(|(stride, &size)| if size == 1 { 0 } else { stride });
    Ok(std::iter::repeat_n(0, to.len() - from.len()).chain(own).collect())
}

/// A tensor broadcast to `dims`.
pub(in crate::families) fn spread<'a>(tensor: &'a Tensor, dims: &[usize]) -> Lowered<Cow<'a, Tensor>> {
    if tensor.dims() == dims {
        return Ok(Cow::Borrowed(tensor));
    }
    let axes: Vec<_> = dims.iter().copied().zip(broadcast_strides(tensor.dims(), dims)?).collect();
    Ok(Cow::Owned(match tensor.single() {
        Some(element) => element.splat(dims)?,
        None => take(&tensor.reshape(&[tensor.len()])?, &offsets(&axes)?)?.reshape(dims)?,
    }))
}
