//! What the kernels of lists, arrays and tables share: reading operands, and cutting and joining tensors.

use regraft_ir::{FromAttr, Node, Result};
use regraft_tensor::{Bytes, DType, MAX_DENSE_BYTES, Shape, Size, Tensor, TensorError, element_count};

use super::bad_operand;
use crate::attr;

/// The most elements that a list or an array may have. A few bytes of a file can ask for any number.
const MAX_LENGTH: usize = 1 << 24;

/// An attribute, or its default.
pub(super) fn setting<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Result<T> {
    let value = attr(node, name).and_then(|value| value.to());
    value.ok_or_else(|| bad_operand(format!("the attribute `{name}` is missing or of the wrong kind")))
}

/// The integer in a scalar.
pub(super) fn integer(tensor: &Tensor, what: &str) -> Result<i64> {
    if tensor.rank() != 0 {
        return Err(bad_operand(format!("{what} must be a scalar, not of shape {}", tensor.shape())));
    }
    Ok(tensor.to_i64s().map_err(bad_operand)?[0])
}

/// The integers in a vector, each as a [`length`].
pub(super) fn lengths(tensor: &Tensor, what: &str) -> Result<Vec<usize>> {
    if tensor.rank() != 1 {
        return Err(bad_operand(format!("{what} must be a vector, not of shape {}", tensor.shape())));
    }
    tensor.to_i64s().map_err(bad_operand)?.into_iter().map(|number| length(number, what)).collect()
}

/// A number of elements, or the position of one.
pub(super) fn length(number: i64, what: &str) -> Result<usize> {
    let length = usize::try_from(number).ok().filter(|&length| length <= MAX_LENGTH);
    length.ok_or_else(|| bad_operand(format!("{what} must be from 0 to {MAX_LENGTH}, not {number}")))
}

/// A position among `count` elements.
pub(super) fn within(index: usize, count: usize) -> Result<usize> {
    if index < count {
        Ok(index)
    } else {
        Err(bad_operand(format!("there is no element {index} among {count}")))
    }
}

pub(super) fn require_dtype(holder: &str, held: DType, found: DType) -> Result<()> {
    if held == found { Ok(()) } else { Err(bad_operand(format!("{holder} holds {held}, not {found}"))) }
}

/// All that two shapes say of the same elements.
pub(super) fn merge(a: &Shape, b: &Shape) -> Result<Shape> {
    if !a.is_compatible(b) {
        return Err(bad_operand(format!("the elements cannot have both the shape {a} and the shape {b}")));
    }
    Ok(match (a.dims(), b.dims()) {
        (Some(ours), Some(theirs)) => {
            Shape::new(ours.iter().zip(theirs).map(|(a, b)| a.clone().or(b.clone())))
        }
        (Some(_), None) => a.clone(),
        (None, _) => b.clone(),
    })
}

/// The sizes of elements that have to be made up, since none was written.
pub(super) fn known(shape: &Shape) -> Result<Vec<usize>> {
    shape.to_known().ok_or_else(|| {
        bad_operand(format!("nothing was written here, and the shape {shape} is too vague to give zeros"))
            .help("state the whole `element_shape` where the list or the array is made")
    })
}

/// The first size and the shape of a row.
pub(super) fn first_and_rest(shape: &Shape) -> Result<(Option<usize>, Shape)> {
    match shape.dims() {
        None => Ok((None, Shape::UNKNOWN)),
        Some([]) => Err(bad_operand("scalars cannot be cut or joined along their first axis")),
        Some([first, rest @ ..]) => {
            Ok((first.as_ref().and_then(Size::to_usize), Shape::new(rest.iter().cloned())))
        }
    }
}

pub(super) fn zeros(dtype: DType, dims: &[usize]) -> Result<Tensor> {
    Tensor::zeros(dtype, dims).map_err(bad_operand)
}

/// The slices of a tensor along its first axis. Numbers are shared, not copied.
pub(super) fn unstack(tensor: &Tensor) -> Result<Vec<Tensor>> {
    let (count, _) = first_and_rest(&tensor.shape())?;
    let count = length(count.unwrap_or(0) as i64, "the first size")?;
    let rows = split(tensor, &vec![1; count])?;
    rows.iter().map(|row| row.reshape(&tensor.dims()[1..]).map_err(bad_operand)).collect()
}

/// Consecutive parts of a tensor, with these first sizes.
pub(super) fn split(tensor: &Tensor, sizes: &[usize]) -> Result<Vec<Tensor>> {
    let (total, (first, _)) = (sizes.iter().sum::<usize>(), first_and_rest(&tensor.shape())?);
    if first != Some(total) {
        return Err(bad_operand(format!("parts of {total} rows in all do not make up {}", tensor.shape())));
    }
    let (dtype, row, mut end) = (tensor.dtype(), &tensor.dims()[1..], 0);
    let part = |&size: &usize| {
        let (dims, start) = ([&[size], row].concat(), end);
        end += dims.iter().product::<usize>();
        match dtype.byte_size() {
            _ if tensor.is_splat() => tensor.splat(&dims),
            Some(width) => {
                Tensor::from_bytes(dtype, &dims, tensor.bytes()?.slice(start * width..end * width))
            }
            None => Tensor::from_strings(&dims, tensor.strings()?[start..end].to_vec()),
        }
    };
    sizes.iter().map(part).collect::<Result<_, _>>().map_err(bad_operand)
}

/// The tensor of `count` rows that has the elements of `parts`, one after the other.
pub(super) fn join(
    dtype: DType,
    count: usize,
    row: &[usize],
    parts: impl Iterator<Item = Result<Tensor>>,
) -> Result<Tensor> {
    let dims = [&[count], row].concat();
    match dtype.byte_size() {
        Some(width) => {
            let mut bytes = room_for(&dims, width)?;
            for part in parts {
                bytes.extend_from_slice(&part?.bytes().map_err(bad_operand)?);
            }
            Tensor::from_bytes(dtype, &dims, bytes.into())
        }
        None if dtype == DType::String => {
            let mut strings = room_for::<Bytes>(&dims, 1)?;
            for part in parts {
                strings.extend_from_slice(&part?.strings().map_err(bad_operand)?);
            }
            Tensor::from_strings(&dims, strings)
        }
        None => return Err(bad_operand(format!("regraft cannot put several {dtype} values in one tensor"))),
    }
    .map_err(bad_operand)
}

/// An empty vector with room for `each` items for every element.
pub(super) fn room_for<T>(dims: &[usize], each: usize) -> Result<Vec<T>> {
    let count = element_count(dims).and_then(|count| count.checked_mul(each));
    let count = count.filter(|&count| count as u64 <= MAX_DENSE_BYTES / size_of::<T>() as u64);
    let mut room = Vec::new();
    match count.map(|count| room.try_reserve_exact(count)) {
        Some(Ok(())) => Ok(room),
        _ => Err(bad_operand(TensorError::TooLarge(dims.to_vec()))),
    }
}

/// The rows of `values`, each with its position from `indices`.
pub(super) fn placed(indices: &Tensor, values: &Tensor) -> Result<Vec<(usize, Tensor)>> {
    let (indices, rows) = (lengths(indices, "the indices")?, unstack(values)?);
    if indices.len() != rows.len() {
        return Err(bad_operand(format!("there are {} indices for {} rows", indices.len(), rows.len())));
    }
    Ok(indices.into_iter().zip(rows).collect())
}

/// The second result of a concatenation.
pub(super) fn size_vector(sizes: &[usize]) -> Tensor {
    Tensor::vector(sizes.iter().map(|&size| size as i64).collect::<Vec<_>>())
}
