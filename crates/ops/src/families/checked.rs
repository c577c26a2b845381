//! What ops that are computed without a lowering read their operands and make their results with.
//!
//! A few bytes of an operand can declare any size, so memory for such a size comes only from [`room`].

use std::borrow::Cow;
use std::ops::Range;

use regraft_ir::{FromAttr, Node};
use regraft_tensor::{Bytes, DType, MAX_DENSE_BYTES, Tensor, TensorError, element_count};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, attr};

pub(super) type Results = Lowered<Vec<Tensor>>;

/// An attribute, or its default.
pub(crate) fn setting<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Lowered<T> {
    let value = attr(node, name).and_then(|value| value.to());
    value
        .ok_or_else(|| LowerError::invalid(format!("the attribute `{name}` is missing or of the wrong kind")))
}

pub(super) fn ranked<'a>(tensor: &'a Tensor, rank: usize, name: &str) -> Lowered<&'a Tensor> {
    ensure!(tensor.rank() == rank, "`{name}` must have rank {rank}, not the shape {}", tensor.shape());
    Ok(tensor)
}

/// The sizes of a tensor that must have `N` axes.
pub(crate) fn sizes<const N: usize>(tensor: &Tensor, name: &str) -> Lowered<[usize; N]> {
    ranked(tensor, N, name).map(|tensor| std::array::from_fn(|axis| tensor.dims()[axis]))
}

pub(super) fn one_string(tensor: &Tensor, name: &str) -> Lowered<Bytes> {
    Ok(ranked(tensor, 0, name)?.strings()?[0].clone())
}

pub(crate) fn one_integer(tensor: &Tensor, name: &str) -> Lowered<i64> {
    Ok(ranked(tensor, 0, name)?.to_i64s()?[0])
}

/// The elements of an integer tensor, borrowed if they are `i64`.
pub(super) fn integers(tensor: &Tensor) -> Lowered<Cow<'_, [i64]>> {
    Ok(if tensor.dtype() == DType::I64 { tensor.values()? } else { tensor.to_i64s()?.into() })
}

/// The elements of any real type, as `f32`.
pub(super) fn floats(tensor: &Tensor) -> Lowered<Vec<f32>> {
    match tensor.values::<f32>() {
        Ok(values) => Ok(values.into_owned()),
        Err(_) => Ok(tensor.to_f64s()?.into_iter().map(|value| value as f32).collect()),
    }
}

/// The elements of an integer vector that must have `N`.
pub(super) fn integer_array<const N: usize>(tensor: &Tensor, what: &str) -> Lowered<[i64; N]> {
    ensure!(tensor.dims() == [N], "{what} must have the shape [{N}], not {}", tensor.shape());
    let values = tensor.to_i64s()?;
    Ok(std::array::from_fn(|at| values[at]))
}

pub(super) fn natural(number: i64, name: &str) -> Lowered<usize> {
    usize::try_from(number)
        .map_err(|_| LowerError::invalid(format!("`{name}` must not be negative: {number}")))
}

pub(super) fn naturals(numbers: &[i64], name: &str) -> Lowered<Vec<usize>> {
    numbers.iter().map(|&number| natural(number, name)).collect()
}

/// A negative axis counts from the end.
pub(super) fn axis(axis: i64, rank: usize) -> Lowered<usize> {
    ensure!((-(rank as i64)..rank as i64).contains(&axis), "there is no axis {axis} at rank {rank}");
    Ok(axis.rem_euclid(rank as i64) as usize)
}

/// A vector of positions or sizes.
pub(super) fn index_vector(dtype: DType, numbers: impl IntoIterator<Item = usize>) -> Lowered<Tensor> {
    let numbers = numbers.into_iter();
    if dtype == DType::I64 {
        return Ok(Tensor::vector(numbers.map(|number| number as i64).collect::<Vec<_>>()));
    }
    let narrowed: Result<Vec<_>, _> = numbers.map(i32::try_from).collect();
    Ok(Tensor::vector(narrowed.map_err(|_| LowerError::invalid("a position does not fit in i32"))?))
}

/// The rows that `splits` cuts `count` values into. It must rise from 0 to `count`.
pub(super) fn split_rows(splits: &Tensor, count: usize) -> Lowered<Vec<Range<usize>>> {
    let splits = integers(splits)?;
    let covers = splits.first() == Some(&0) && splits.last() == Some(&(count as i64)) && splits.is_sorted();
    ensure!(covers, "row splits must rise from 0 to the number of values, {count}");
    Ok(splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect())
}

pub(super) fn count(dims: &[usize]) -> Lowered<usize> {
    Ok(element_count(dims).ok_or_else(|| TensorError::TooLarge(dims.to_vec()))?)
}

/// Makes room for as many more elements as `dims` has.
pub(super) fn reserve<T>(vector: &mut Vec<T>, dims: &[usize]) -> Lowered<()> {
    let more = count(dims)?;
    let bytes = more.saturating_add(vector.len()).saturating_mul(size_of::<T>());
    if bytes as u64 > MAX_DENSE_BYTES || vector.try_reserve(more).is_err() {
        return Err(TensorError::TooLarge(dims.to_vec()).into());
    }
    Ok(())
}

/// An empty vector with room for the elements of `dims`.
pub(crate) fn room<T>(dims: &[usize]) -> Lowered<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, dims).map(|()| vector)
}

pub(super) fn filled<T: Clone>(dims: &[usize], value: T) -> Lowered<Vec<T>> {
    let mut vector = room(dims)?;
    vector.resize(dims.iter().product(), value);
    Ok(vector)
}

pub(super) fn zeroed<T: Clone + Default>(dims: &[usize]) -> Lowered<Vec<T>> {
    filled(dims, T::default())
}

/// As many of the first items as fill this shape.
pub(crate) fn collected<T>(dims: &[usize], items: impl IntoIterator<Item = T>) -> Lowered<Vec<T>> {
    let mut vector = room(dims)?;
    vector.extend(items.into_iter().take(dims.iter().product()));
    Ok(vector)
}

/// The start of a string, for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("\"{}{more}\"", text[..text.len().min(SHOWN)].escape_ascii())
}

/// Strings written one after the other, which then share one allocation.
#[derive(Default)]
pub(super) struct Texts {
    /// The finished strings, and then the one that is being written.
    pub(super) bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    pub(super) fn for_shape(dims: &[usize]) -> Lowered<Texts> {
        Ok(Texts { bytes: Vec::new(), ends: room(dims)? })
    }

    /// Finishes a string.
    pub(super) fn end(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Writes a whole string.
    pub(super) fn join<'a>(
        &mut self,
        parts: impl IntoIterator<Item = &'a [u8]>,
        separator: &[u8],
    ) -> Lowered<()> {
        for (at, part) in parts.into_iter().enumerate() {
            let separator = if at == 0 { &[] } else { separator };
            reserve(&mut self.bytes, &[separator.len() + part.len()])?;
            self.bytes.extend_from_slice(separator);
            self.bytes.extend_from_slice(part);
        }
        self.end();
        Ok(())
    }

    pub(super) fn into_tensor(self, dims: &[usize]) -> Lowered<Tensor> {
        let (bytes, mut start) = (Bytes::from(self.bytes), 0);
        let strings = self.ends.iter().map(|&end| bytes.slice(std::mem::replace(&mut start, end)..end));
        Ok(Tensor::from_strings(dims, strings.collect())?)
    }
}
