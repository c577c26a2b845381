//! Taking tensors apart along their first axis, and putting them together. It works on handles too.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Data, MAX_DENSE_BYTES, Result, Tensor, TensorError, checked_count, wrong_length};
use crate::DType;

impl Tensor {
    /// A resource or variant tensor of any shape, from its elements as scalars.
    pub fn from_handles(dtype: DType, dims: &[usize], handles: Vec<Tensor>) -> Result<Tensor> {
        if checked_count(dims)? != handles.len() {
            return Err(wrong_length(dtype, dims, handles.len(), "handles"));
        }
        if let Some(other) = handles.iter().find(|item| !matches!(item.data, Data::Handle(_))) {
            return Err(TensorError::WrongType { expected: "handle", found: other.dtype });
        }
        let data = match &handles[..] {
            [only] => only.data.clone(),
            _ => Data::Handles(handles.into()),
        };
        Ok(Tensor { dtype, splat: false, dims: dims.into(), data })
    }

    /// The elements of a resource or variant tensor, as scalars.
    pub fn handles(&self) -> Result<Vec<Tensor>> {
        match (&self.data, self.single()) {
            (Data::Handles(handles), _) => Ok(handles.to_vec()),
            (Data::Handle(_), Some(only)) => self.repeated(&[only]),
            _ => Err(TensorError::WrongType { expected: "handle", found: self.dtype }),
        }
    }

    /// The elements from `start` on that fill `dims`, without copying their bytes. `None` if there are too few.
    pub fn part(&self, start: usize, dims: &[usize]) -> Option<Tensor> {
        let end = start.checked_add(checked_count(dims).ok()?).filter(|&end| end <= self.len())?;
        let data = match &self.data {
            Data::Handle(_) if start == end => Data::Handles(Arc::new([])),
            _ if self.splat => return self.splat(dims).ok(),
            Data::Plain(_) | Data::Small(..) => {
                let width = self.dtype.byte_size()?;
                let range = start * width..end * width;
                let shared = || self.shared().ok().map(|bytes| Data::Plain(bytes.slice(range.clone())));
                Data::small(&self.data.plain()?[range.clone()]).or_else(shared)?
            }
            Data::Strings(strings) => Data::Strings(strings[start..end].into()),
            Data::Handle(_) => self.data.clone(),
            Data::Handles(all) => return Tensor::from_handles(self.dtype, dims, all[start..end].into()).ok(),
        };
        Some(Tensor { dtype: self.dtype, splat: false, dims: dims.into(), data })
    }

    /// One position along the first axis, if there is such.
    pub fn row(&self, index: usize) -> Option<Tensor> {
        let (_, dims) = self.dims.split_first().filter(|&(&rows, _)| index < rows)?;
        self.part(index * dims.iter().product::<usize>(), dims)
    }

    /// The elements of all the `parts`, one after the other, in the shape `dims`.
    pub fn joined<'a>(
        dtype: DType,
        dims: &[usize],
        parts: impl IntoIterator<Item = &'a Tensor>,
    ) -> Result<Tensor> {
        fn room<T>(dims: &[usize], width: usize) -> Result<Vec<T>> {
            let (mut all, count) = (Vec::new(), checked_count(dims)?.saturating_mul(width));
            let fits = count.saturating_mul(size_of::<T>()) as u64 <= MAX_DENSE_BYTES;
            (fits && all.try_reserve_exact(count).is_ok())
                .then_some(all)
                .ok_or_else(|| TensorError::TooLarge(dims.into()))
        }
        let mut parts = parts.into_iter().map(|part| match part.dtype == dtype {
            true => Ok(part),
            false => Err(TensorError::WrongType { expected: dtype.name(), found: part.dtype }),
        });
        if let Some(width) = dtype.byte_size() {
            let mut bytes = room(dims, width)?;
            for part in parts {
                match part? {
                    part if part.splat => bytes.extend_from_slice(&part.bytes()?),
                    part => bytes.extend_from_slice(part.plain()?),
                }
            }
            return Tensor::from_bytes(dtype, dims, bytes.into());
        }
        if dtype == DType::String {
            let mut strings = room(dims, 1)?;
            parts.try_for_each(|part| part?.strings().map(|more| strings.extend_from_slice(&more)))?;
            return Tensor::from_strings(dims, strings);
        }
        let mut handles = room(dims, 1)?;
        parts.try_for_each(|part| part?.handles().map(|more| handles.extend(more)))?;
        Tensor::from_handles(dtype, dims, handles)
    }

    /// Tensors of one type and shape, along a new first axis. There must be at least one.
    pub fn stack<'a>(rows: impl ExactSizeIterator<Item = &'a Tensor> + Clone) -> Result<Tensor> {
        let first = rows.clone().next().ok_or_else(|| wrong_length(DType::Unknown, &[], 0, "rows"))?;
        if let Some(other) = rows.clone().find(|row| row.dims != first.dims) {
            return Err(TensorError::Uneven(first.dims.to_vec(), other.dims.to_vec()));
        }
        let dims: SmallVec<[usize; 4]> = [rows.len()].into_iter().chain(first.dims.iter().copied()).collect();
        Tensor::joined(first.dtype, &dims, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_from_their_stack() {
        let handle = |number: i32| Tensor::from_handle(DType::Variant, Arc::new(number));
        for rows in [
            vec![Tensor::vector([1i32, 2]), Tensor::scalar(7i32).splat(&[2]).unwrap()],
            vec![Tensor::string("a"), Tensor::string("")],
            vec![handle(1), handle(2), handle(3)],
            vec![handle(4)],
        ] {
            let stack = Tensor::stack(rows.iter()).unwrap();
            assert_eq!((0..).map_while(|at| stack.row(at)).collect::<Vec<_>>(), rows);
        }
        let uneven = [Tensor::vector([1i32]), Tensor::vector([1i32, 2])];
        assert_eq!(Tensor::stack(uneven.iter()), Err(TensorError::Uneven(vec![1], vec![2])));
    }
}
