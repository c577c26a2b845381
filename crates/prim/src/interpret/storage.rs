//! Makes results. A few bytes of a file can ask for any size, so no allocation here may abort.

use regraft_tensor::{Bytes, DType, Element, MAX_DENSE_BYTES, Tensor, TensorError, element_count};

use crate::{Error, Result};

/// How many elements an elementwise kernel takes at a time beside a splat.
const BLOCK: usize = 1024;

/// The error for an element type that a primitive has no meaning for.
pub(super) fn lacks(dtype: DType) -> Error {
    Error::unsupported(format!("this computation is not available for elements of type {dtype}"))
}

/// An empty vector with room for a tensor of this shape.
pub(super) fn reserve<T>(dims: &[usize]) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let fits = |count: &usize| {
        count.checked_mul(size_of::<T>()).is_some_and(|bytes| bytes as u64 <= MAX_DENSE_BYTES)
    };
    match element_count(dims).filter(fits) {
        Some(count) if values.try_reserve_exact(count).is_ok() => Ok(values),
        _ => Err(TensorError::TooLarge(dims.to_vec()).into()),
    }
}

/// Fails unless copies of these strings fit into one tensor, which has this shape.
pub(super) fn require_room_for<'a>(strings: impl Iterator<Item = &'a Bytes>, dims: &[usize]) -> Result<()> {
    let fits = strings.map(|text| text.len() as u64).sum::<u64>() <= MAX_DENSE_BYTES;
    if fits { Ok(()) } else { Err(TensorError::TooLarge(dims.to_vec()).into()) }
}

/// The elements of a tensor of this shape, all the same.
pub(super) fn filled<T: Clone>(dims: &[usize], value: T) -> Result<Vec<T>> {
    let mut values = reserve(dims)?;
    values.resize(dims.iter().product(), value);
    Ok(values)
}

/// A tensor of these elements, which fill the shape.
pub(super) fn collect<T: Element>(dims: &[usize], elements: impl Iterator<Item = T>) -> Result<Tensor> {
    let mut values = reserve(dims)?;
    values.extend(elements);
    Ok(Tensor::new(dims, values))
}

/// Applies a function to each element.
pub(super) fn map<T: Element, U: Element>(x: &Tensor, function: impl Fn(T) -> U) -> Result<Tensor> {
    collect(x.dims(), x.values::<T>()?.iter().map(|&x| function(x)))
}

/// Applies a function to each pair of elements, without writing out a splat.
pub(super) fn zip<T: Element, U: Element>(
    x: &Tensor,
    y: &Tensor,
    function: impl Fn(T, T) -> U,
) -> Result<Tensor> {
    zip_blocks(x, y, &|xs: &[T], ys, results| {
        results.extend(xs.iter().zip(ys).map(|(&x, &y)| function(x, y)))
    })
}

/// Appends a result for each pair, up to the end of the shorter operand.
type Kernel<'a, T, U> = &'a dyn Fn(&[T], &[T], &mut Vec<U>);

fn zip_blocks<T: Element, U: Element>(x: &Tensor, y: &Tensor, kernel: Kernel<'_, T, U>) -> Result<Tensor> {
    let mut results = reserve(x.dims())?;
    if x.is_splat() {
        let block = x.splat(&[BLOCK.min(x.len())])?;
        let xs = block.values()?;
        y.values()?.chunks(BLOCK).for_each(|ys| kernel(&xs, ys, &mut results));
    } else if y.is_splat() {
        let block = y.splat(&[BLOCK.min(y.len())])?;
        let ys = block.values()?;
        x.values()?.chunks(BLOCK).for_each(|xs| kernel(xs, &ys, &mut results));
    } else {
        kernel(&x.values()?, &y.values()?, &mut results);
    }
    Ok(Tensor::new(x.dims(), results))
}

/// Whether any element passes a test, without writing out a splat.
pub(super) fn any<T: Element>(x: &Tensor, test: impl Fn(T) -> bool) -> Result<bool> {
    Ok(x.single().as_ref().unwrap_or(x).values::<T>()?.iter().any(|&x| test(x)))
}
