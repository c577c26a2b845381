//! The components of elements. In a graph, a ragged or a sparse one is hidden in a variant tensor.

use std::sync::Arc;

use regraft_ir::{Diagnostic, Result};
use regraft_tensor::{DType, Tensor};

use crate::Component;
use crate::code::{self, bad_step};

/// One component of an element.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Value {
    Dense(Tensor),
    Ragged(Ragged),
    Sparse(Sparse),
}

/// A tensor whose rows differ in length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ragged {
    /// For each ragged axis, the outermost first: where each row starts, and the last one ends.
    pub splits: Vec<Tensor>,
    /// The innermost rows, one after the other.
    pub values: Tensor,
}

/// A tensor that lists only some of its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sparse {
    /// A matrix of `i64`, with a row for each value.
    pub indices: Tensor,
    /// A vector.
    pub values: Tensor,
    /// A vector of `i64`.
    pub shape: Tensor,
}

/// A variant that holds a tensor. Three of them stand for a sparse one.
pub(crate) struct Boxed(pub(crate) Tensor);

pub(crate) fn variant(object: impl std::any::Any + Send + Sync) -> Tensor {
    Tensor::from_handle(DType::Variant, Arc::new(object))
}

impl Value {
    /// The tensor that stands for it in a graph, where its type is `component`.
    pub(crate) fn encode(self, component: &Component) -> Tensor {
        match (self, component) {
            (Value::Dense(values), Component::Ragged { .. }) => {
                variant(Ragged { splits: Vec::new(), values })
            }
            (Value::Dense(tensor), _) => tensor,
            (Value::Ragged(ragged), _) => variant(ragged),
            (Value::Sparse(sparse), _) => sparse.encode(),
        }
    }

    /// What a step's tensor stands for. Rows that are batched without being ragged themselves get splits of `splits`.
    pub(crate) fn decode(tensor: Tensor, splits: DType) -> Result<Value> {
        if !tensor.dtype().is_handle() {
            return Ok(Value::Dense(tensor));
        }
        match &tensor.part(0, &[]) {
            Some(first) if first.handle::<Boxed>().is_some() => Sparse::decode(&tensor).map(Value::Sparse),
            Some(first) if let Some(ragged) = first.handle::<Ragged>() => {
                let splits = ragged.splits.first().map_or(splits, Tensor::dtype);
                let ragged = Ragged::decode(&tensor, ragged.splits.len(), ragged.values.dtype(), splits)?;
                Ok(if ragged.splits.is_empty() { Value::Dense(ragged.values) } else { Value::Ragged(ragged) })
            }
            _ => Err(Diagnostic::new(
                code::BAD_STRUCTURE,
                "an element holds a dataset or another object, not a tensor",
            )
            .help("flatten it, as in `flat_map(lambda window: window.batch(size))`")),
        }
    }
}

impl Ragged {
    /// The splits as positions, once they are known to cover the rows below them.
    pub(crate) fn positions(&self) -> Result<Vec<Vec<i64>>> {
        let all = self
            .splits
            .iter()
            .map(|splits| splits.to_i64s().map_err(bad_step))
            .collect::<Result<Vec<_>>>()?;
        let mut below =
            *self.values.dims().first().ok_or_else(|| bad_step("a ragged tensor's values are a scalar"))?;
        for splits in all.iter().rev() {
            if splits.first() != Some(&0) || splits.last() != Some(&(below as i64)) || !splits.is_sorted() {
                return Err(bad_step(format!("a ragged tensor's splits must rise from 0 to {below}")));
            }
            below = splits.len() - 1;
        }
        Ok(all)
    }

    pub(crate) fn from_positions(positions: &[Vec<i64>], dtype: DType, values: Tensor) -> Result<Ragged> {
        let splits = positions.iter().map(|splits| Tensor::from_i64s(dtype, &[splits.len()], splits));
        Ok(Ragged { splits: splits.collect::<Result<_, _>>().map_err(bad_step)?, values })
    }

    /// Its rows, each with one ragged axis fewer.
    pub(crate) fn rows(&self) -> Result<Vec<Ragged>> {
        let positions = self.positions()?;
        let Some((outer, inner)) = positions.split_first() else {
            let rows = (0..).map_while(|at| self.values.row(at));
            return Ok(rows.map(|values| Ragged { splits: Vec::new(), values }).collect());
        };
        let row = |bounds: &[i64]| {
            let (mut start, mut end, mut own) = (bounds[0] as usize, bounds[1] as usize, Vec::new());
            for splits in inner {
                own.push(splits[start..=end].iter().map(|at| at - splits[start]).collect());
                (start, end) = (splits[start] as usize, splits[end] as usize);
            }
            let rest = &self.values.dims()[1..];
            let values =
                self.values.part(start * rest.iter().product::<usize>(), &[&[end - start], rest].concat());
            Ragged::from_positions(&own, self.splits[0].dtype(), values.expect("the splits cover the values"))
        };
        outer.windows(2).map(row).collect()
    }

    /// One tensor of the variants in `encoded`, which have `rank` ragged axes and gain one for each of its axes.
    pub(crate) fn decode(encoded: &Tensor, rank: usize, dtype: DType, splits: DType) -> Result<Ragged> {
        let handles = encoded.handles().map_err(bad_step)?;
        let fits = |part: &&Ragged| part.splits.len() == rank && part.values.dtype() == dtype;
        let parts: Option<Vec<&Ragged>> = handles.iter().map(|handle| handle.handle().filter(fits)).collect();
        let parts =
            parts.ok_or_else(|| bad_step(format!("expected tensors of {dtype} with {rank} ragged axes")))?;
        let Some((&outermost, inner)) = encoded.dims().split_first() else { return Ok(parts[0].clone()) };

        let (mut positions, mut rows) = (Vec::new(), outermost);
        for &size in inner {
            positions.push((0..=rows).map(|row| (row * size) as i64).collect());
            rows *= size;
        }
        let mut joined = vec![vec![0]; rank + 1];
        for part in &parts {
            let own = part.positions()?;
            let count = own.first().map_or(part.values.dims()[0], |splits| splits.len() - 1);
            for (all, more) in joined.iter_mut().zip([vec![0, count as i64]].iter().chain(&own)) {
                let end = all[all.len() - 1];
                all.extend(more[1..].iter().map(|at| at + end));
            }
        }
        // A part without values may not know their shape.
        let typical = parts.iter().find(|part| part.values.dims()[0] > 0).or(parts.first());
        let rest = typical.map_or(&[][..], |part| &part.values.dims()[1..]);
        if parts.iter().any(|part| part.values.dims()[0] > 0 && part.values.dims()[1..] != *rest) {
            return Err(bad_step("ragged tensors whose values differ in shape cannot be batched"));
        }
        let dims = [&[parts.iter().map(|part| part.values.dims()[0]).sum()], rest].concat();
        let values = Tensor::joined(dtype, &dims, parts.iter().map(|part| &part.values)).map_err(bad_step)?;
        Ragged::from_positions(&[positions, joined].concat(), splits, values)
    }
}

impl Sparse {
    /// Its indices and its shape, once they are known to fit its values.
    fn numbers(&self) -> Result<[Vec<i64>; 2]> {
        if self.values.rank() != 1 || self.indices.dims() != [self.values.len(), self.shape.len()] {
            return Err(bad_step("a sparse tensor needs an index of its rank for each value"));
        }
        Ok([self.indices.to_i64s().map_err(bad_step)?, self.shape.to_i64s().map_err(bad_step)?])
    }

    /// The three variants that stand for it.
    pub(crate) fn encode(self) -> Tensor {
        let parts = [self.indices, self.values, self.shape].map(|part| variant(Boxed(part)));
        Tensor::from_handles(DType::Variant, &[3], parts.into()).expect("they are three handles")
    }

    /// Its rows, each with one axis fewer.
    pub(crate) fn rows(&self) -> Result<Vec<Sparse>> {
        let [indices, shape] = self.numbers()?;
        let count = shape.first().filter(|_| shape.len() > 1).and_then(|&count| u32::try_from(count).ok());
        let mut members = vec![
            Vec::new();
            count.ok_or_else(|| bad_step(format!("the shape {shape:?} has no rows")))?
                as usize
        ];
        for (entry, index) in indices.chunks(shape.len()).enumerate() {
            let row = usize::try_from(index[0]).ok().and_then(|row| members.get_mut(row));
            row.ok_or_else(|| bad_step(format!("the index {index:?} is outside the shape {shape:?}")))?
                .push(entry);
        }
        let row = |entries: Vec<usize>| {
            let own = entries.iter().flat_map(|entry| &indices[entry * shape.len()..][1..shape.len()]);
            let values: Vec<_> = entries.iter().filter_map(|&entry| self.values.row(entry)).collect();
            Ok(Sparse {
                indices: Tensor::new(&[entries.len(), shape.len() - 1], own.copied().collect()),
                values: Tensor::joined(self.values.dtype(), &[values.len()], &values).map_err(bad_step)?,
                shape: Tensor::vector(&shape[1..]),
            })
        };
        members.into_iter().map(row).collect()
    }

    /// One tensor of the triples of variants in `encoded`, large enough for each.
    pub(crate) fn decode(encoded: &Tensor) -> Result<Sparse> {
        let handles = encoded.handles().map_err(bad_step)?;
        let tensors: Option<Vec<_>> =
            handles.iter().map(|handle| Some(handle.handle::<Boxed>()?.0.clone())).collect();
        let (Some(tensors), Some((3, batch)), false) =
            (tensors, encoded.dims().split_last(), handles.is_empty())
        else {
            return Err(bad_step("expected sparse tensors"));
        };
        let (mut indices, mut largest) = (Vec::new(), vec![0; tensors[2].len()]);
        for (at, [own, values, shape]) in tensors.as_chunks().0.iter().cloned().enumerate() {
            let count = values.len();
            let [own, shape] = Sparse { indices: own, values, shape }.numbers()?;
            if shape.len() != largest.len() {
                return Err(bad_step("sparse tensors of different ranks cannot be batched"));
            }
            largest.iter_mut().zip(&shape).for_each(|(most, &size)| *most = size.max(*most));
            let place = |axis: usize| (at / batch[axis + 1..].iter().product::<usize>() % batch[axis]) as i64;
            for entry in 0..count {
                indices.extend(
                    (0..batch.len())
                        .map(place)
                        .chain(own[entry * shape.len()..][..shape.len()].iter().copied()),
                );
            }
        }
        let all = || tensors.iter().skip(1).step_by(3);
        let (count, shape) = (
            all().map(Tensor::len).sum(),
            Vec::from_iter(batch.iter().map(|&size| size as i64).chain(largest)),
        );
        Ok(Sparse {
            indices: Tensor::new(&[count, shape.len()], indices),
            values: Tensor::joined(tensors[1].dtype(), &[count], all()).map_err(bad_step)?,
            shape: Tensor::vector(shape),
        })
    }
}
