//! What [computations](crate::Computation) on signals and random numbers share.

use regraft_ir::{FromAttr, Node};
use regraft_tensor::{MAX_DENSE_BYTES, Tensor, TensorError, element_count};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, attr};

/// An attribute, or its default.
pub(crate) fn setting<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Lowered<T> {
    let value = attr(node, name).and_then(|value| value.to());
    value
        .ok_or_else(|| LowerError::invalid(format!("the attribute `{name}` is missing or of the wrong kind")))
}

/// The sizes of a tensor that must have `N` axes.
pub(crate) fn sizes<const N: usize>(tensor: &Tensor, what: &str) -> Lowered<[usize; N]> {
    let sizes = tensor.dims().try_into();
    sizes.map_err(|_| LowerError::invalid(format!("{what} must have rank {N}, not {}", tensor.shape())))
}

/// The integer in a scalar.
pub(crate) fn integer(tensor: &Tensor, what: &str) -> Lowered<i64> {
    ensure!(tensor.rank() == 0, "{what} must be a scalar, not of shape {}", tensor.shape());
    Ok(tensor.to_i64s()?[0])
}

/// An empty vector with room for a tensor of this shape. A few bytes of a file can ask for any size.
pub(crate) fn room_for<T>(dims: &[usize]) -> Lowered<Vec<T>> {
    let count = element_count(dims).filter(|&count| count as u64 <= MAX_DENSE_BYTES / size_of::<T>() as u64);
    let mut room = Vec::new();
    match count.map(|count| room.try_reserve_exact(count)) {
        Some(Ok(())) => Ok(room),
        _ => Err(TensorError::TooLarge(dims.to_vec()).into()),
    }
}

/// As many of the first items as fill this shape.
pub(crate) fn filled<T>(dims: &[usize], items: impl IntoIterator<Item = T>) -> Lowered<Vec<T>> {
    let mut all = room_for(dims)?;
    all.extend(items.into_iter().take(dims.iter().product()));
    Ok(all)
}
