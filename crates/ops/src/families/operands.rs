//! What the computations of image ops share: checked operands, and results of bounded size.

use regraft_ir::{FromAttr, Node};
use regraft_tensor::{MAX_DENSE_BYTES, Tensor, element_count};

use crate::lowering::ensure;
use crate::{LowerError, Lowered};

/// An attribute, or its default.
pub(super) fn attr<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Lowered<T> {
    let value = crate::attr(node, name).and_then(|value| value.to());
    value
        .ok_or_else(|| LowerError::invalid(format!("the attribute `{name}` is missing or of the wrong kind")))
}

/// The sizes of an operand that must have `N` axes.
pub(super) fn dims<const N: usize>(tensor: &Tensor, what: &str) -> Lowered<[usize; N]> {
    let wrong = |_| LowerError::invalid(format!("{what} must have rank {N}, not {}", tensor.rank()));
    tensor.dims().try_into().map_err(wrong)
}

/// The elements of any real type, as `f32`.
pub(super) fn floats(tensor: &Tensor) -> Lowered<Vec<f32>> {
    match tensor.values::<f32>() {
        Ok(values) => Ok(values.into_owned()),
        Err(_) => Ok(tensor.to_f64s()?.into_iter().map(|value| value as f32).collect()),
    }
}

/// The elements of an integer vector that must have `N`.
pub(super) fn integers<const N: usize>(tensor: &Tensor, what: &str) -> Lowered<[i64; N]> {
    ensure!(tensor.dims() == [N], "{what} must have the shape [{N}], not {}", tensor.shape());
    let values = tensor.to_i64s()?;
    Ok(std::array::from_fn(|at| values[at]))
}

/// Zeros to fill a result of this shape, or an error if it cannot be held.
pub(super) fn zeroed<T: Clone + Default>(dims: &[usize]) -> Lowered<Vec<T>> {
    let too_large = || LowerError::invalid(format!("a result of shape {dims:?} does not fit in memory"));
    let count = element_count(dims).filter(|&count| count as u64 <= MAX_DENSE_BYTES / size_of::<T>() as u64);
    let (count, mut values) = (count.ok_or_else(too_large)?, Vec::new());
    values.try_reserve_exact(count).map_err(|_| too_large())?;
    values.resize(count, T::default());
    Ok(values)
}
