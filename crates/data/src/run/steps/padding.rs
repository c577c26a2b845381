//! Stacks tensors of different sizes.

use regraft_ir::Result;
use regraft_tensor::{DType, MAX_DENSE_BYTES, Tensor, TensorError, element_count};

use crate::code::bad_step;

pub(super) struct Padding {
    /// `None` for an axis that is as long as in the longest row.
    sizes: Vec<Option<usize>>,
    value: Tensor,
}

impl Padding {
    pub(super) fn new(shape: &Tensor, value: &Tensor) -> Result<Padding> {
        let value = value
            .single()
            .ok_or_else(|| bad_step(format!("the padding must be one value, not {value:?}")))?;
        Ok(Padding {
            sizes: shape.to_i64s().map_err(bad_step)?.into_iter().map(|size| size.try_into().ok()).collect(),
            value,
        })
    }

    pub(super) fn stack<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = &'a Tensor> + Clone,
    ) -> Result<Tensor> {
        let mut dims =
            Vec::from_iter([rows.len()].into_iter().chain(self.sizes.iter().map(|size| size.unwrap_or(0))));
        for row in rows.clone() {
            let fits = |(&own, most): (&usize, &Option<usize>)| most.is_none_or(|most| own <= most);
            if row.dtype() != self.value.dtype()
                || row.rank() != self.sizes.len()
                || !row.dims().iter().zip(&self.sizes).all(fits)
            {
                let padded = regraft_tensor::Shape::new(self.sizes.iter().map(|size| size.map(Into::into)));
                return Err(bad_step(format!(
                    "{}{} cannot be padded to {}{padded}",
                    row.dtype(),
                    row.shape(),
                    self.value.dtype()
                )));
            }
            dims[1..].iter_mut().zip(row.dims()).for_each(|(most, &own)| *most = own.max(*most));
        }
        let padded = || match self.value.dtype() {
            DType::String => {
                let mut all = filled(&dims, &self.value.strings()?)?;
                let width = all.len() / dims[0];
                rows.zip(all.chunks_mut(width.max(1))).try_for_each(|(row, room)| {
                    row.strings().map(|own| place(&own, row.dims(), room, &dims[1..]))
                })?;
                Tensor::from_strings(&dims, all)
            }
            dtype => {
                let mut all = filled(&dims, &self.value.bytes()?)?;
                let width = all.len() / dims[0];
                rows.zip(all.chunks_mut(width.max(1))).try_for_each(|(row, room)| {
                    row.bytes().map(|own| place(&own, row.dims(), room, &dims[1..]))
                })?;
                Tensor::from_bytes(dtype, &dims, all.into())
            }
        };
        padded().map_err(bad_step)
    }
}

fn filled<T: Clone>(dims: &[usize], element: &[T]) -> Result<Vec<T>, TensorError> {
    let length = element_count(dims).and_then(|count| count.checked_mul(element.len()));
    let mut all = Vec::new();
    let length = length.filter(|&length| {
        length.saturating_mul(size_of::<T>()) as u64 <= MAX_DENSE_BYTES
            && all.try_reserve_exact(length).is_ok()
    });
    let length = length.ok_or_else(|| TensorError::TooLarge(dims.into()))?;
    all.extend_from_slice(&element[..element.len().min(length)]);
    while all.len() < length {
        all.extend_from_within(..all.len().min(length - all.len()));
    }
    Ok(all)
}

/// Copies a tensor into the corner of a larger one.
fn place<T: Clone>(items: &[T], dims: &[usize], room: &mut [T], room_dims: &[usize]) {
    if dims.len() <= 1 || items.is_empty() {
        return room[..items.len()].clone_from_slice(items);
    }
    let (own, theirs) = (items.len() / dims[0], room.len() / room_dims[0]);
    items
        .chunks(own)
        .zip(room.chunks_mut(theirs))
        .for_each(|(items, room)| place(items, &dims[1..], room, &room_dims[1..]));
}
