//! Primitives that move elements without reading them, and so are written once for each width.

use std::borrow::Cow;
use std::iter::repeat_n;

use regraft_tensor::{Bytes, Complex64, DType, Tensor};

use super::storage::{filled, lacks, reserve};
use super::strides::{Strides, Walk, strides};
use crate::{Bindings, Error, Padding, Prim, Result};

/// Stands for every element type of its width.
trait Item: Clone {
    fn read(tensor: &Tensor) -> Result<Cow<'_, [Self]>>;
    fn tensor(dims: &[usize], items: Vec<Self>) -> Result<Tensor>;
}

macro_rules! items {
    ($($item:ty),*) => {
        $(impl Item for $item {
            fn read(tensor: &Tensor) -> Result<Cow<'_, [Self]>> {
                Ok(tensor.values()?)
            }

            fn tensor(dims: &[usize], items: Vec<Self>) -> Result<Tensor> {
                Ok(Tensor::new(dims, items))
            }
        })*
    };
}

items!(u8, u16, u32, u64, Complex64);

impl Item for Bytes {
    fn read(tensor: &Tensor) -> Result<Cow<'_, [Bytes]>> {
        Ok(tensor.strings()?)
    }

    fn tensor(dims: &[usize], items: Vec<Bytes>) -> Result<Tensor> {
        Ok(Tensor::from_strings(dims, items)?)
    }
}

/// Where the result's elements come from, once sizes and indices have been read and checked.
enum Move<'a> {
    Strided(Walk),
    /// The walk follows the operand's place in the result.
    Pad(Walk),
    Concat(usize),
    Select(Cow<'a, [bool]>),
    Gather {
        axis: usize,
        batch_dims: usize,
        positions: Vec<usize>,
    },
    Scatter(Vec<usize>),
}

type Carry = fn(&Move<'_>, &[Tensor], &[usize]) -> Result<Tensor>;

/// Computes a result that is not empty.
pub(super) fn apply(
    prim: &Prim,
    operands: &[&Tensor],
    dtype: DType,
    dims: &[usize],
    bindings: &Bindings,
) -> Result<Tensor> {
    let x = operands[0];
    let (plan, sources): (_, &[&Tensor]) = match prim {
        Prim::Select => match x.single() {
            Some(condition) => return Ok(operands[if condition.values()?[0] { 1 } else { 2 }].clone()),
            None => (Move::Select(x.values()?), &operands[1..]),
        },
        Prim::Pad(padding) => (Move::Pad(pad_walk(x.dims(), padding, dims, bindings)?), operands),
        Prim::Concat(axis) => (Move::Concat(*axis), operands),
        &Prim::Gather { axis, batch_dims } => {
            (Move::Gather { axis, batch_dims, positions: positions(operands[1], x.dims()[axis])? }, &[x])
        }
        Prim::Scatter(_) => (Move::Scatter(positions(operands[1], dims[0])?), &[x, operands[2]]),
        _ => (Move::Strided(source_walk(prim, x.dims(), dims, bindings)?), operands),
    };
    if let Some(element) = common_element(sources) {
        return Ok(element.splat(dims)?);
    }
    if let (Move::Strided(walk), Some(width)) = (&plan, dtype.byte_size())
        && let Some(range) = walk.contiguous()
    {
        return Ok(Tensor::from_bytes(
            dtype,
            dims,
            x.bytes()?.slice(range.start * width..range.end * width),
        )?);
    }
    let (carrier, carry): (DType, Carry) = match dtype.byte_size() {
        Some(1) => (DType::U8, carry::<u8>),
        Some(2) => (DType::U16, carry::<u16>),
        Some(4) => (DType::U32, carry::<u32>),
        Some(8) => (DType::U64, carry::<u64>),
        Some(16) => (DType::C128, carry::<Complex64>),
        None if dtype == DType::String => (dtype, carry::<Bytes>),
        _ => return Err(lacks(dtype)),
    };
    let retype = |x: &Tensor, to| if x.dtype() == to { Ok(x.clone()) } else { x.reinterpret(to) };
    let sources = sources.iter().map(|source| retype(source, carrier)).collect::<Result<Vec<_>, _>>()?;
    Ok(retype(&carry(&plan, &sources, dims)?, dtype)?)
}

/// Indices into an axis of this size.
pub(super) fn positions(indices: &Tensor, size: usize) -> Result<Vec<usize>> {
    let position = |(at, index): (usize, i64)| {
        usize::try_from(index).ok().filter(|&index| index < size).ok_or_else(|| {
            Error::invalid(format!(
                "the index {index}, at position {at} of the indices, is not in [0, {size})"
            ))
        })
    };
    let mut positions = reserve(indices.dims())?;
    for index in indices.to_i64s()?.into_iter().enumerate() {
        positions.push(position(index)?);
    }
    Ok(positions)
}

/// The one element that all of these tensors repeat.
fn common_element(tensors: &[&Tensor]) -> Option<Tensor> {
    let mut singles = tensors.iter().filter(|tensor| !tensor.is_empty()).map(|tensor| tensor.single());
    let first = singles.next()??;
    singles.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

fn source_walk(prim: &Prim, source: &[usize], dims: &[usize], bindings: &Bindings) -> Result<Walk> {
    let (mut steps, mut start) = (strides(source), 0);
    match prim {
        Prim::Transpose(permutation) => steps = permutation.iter().map(|&axis| steps[axis]).collect(),
        Prim::Slice(axes) => {
            for ((step, axis), &count) in steps.iter_mut().zip(axes).zip(dims) {
                start += bindings.size(&axis.start)? as usize * *step as usize;
                // A step that is never taken may be of any length.
                *step *= if count > 1 { axis.step as isize } else { 0 };
            }
        }
        _ => {}
    }
    Ok(Walk::new(dims, &steps, start))
}

fn pad_walk(source: &[usize], padding: &[Padding], dims: &[usize], bindings: &Bindings) -> Result<Walk> {
    let (mut steps, mut start): (Strides, usize) = (strides(dims), 0);
    if !source.contains(&0) {
        for ((step, padding), &count) in steps.iter_mut().zip(padding).zip(source) {
            start += bindings.size(&padding.low)? as usize * *step as usize;
            *step *= if count > 1 { padding.interior as isize + 1 } else { 0 };
        }
    }
    Ok(Walk::new(source, &steps, start))
}

fn carry<T: Item>(plan: &Move<'_>, sources: &[Tensor], dims: &[usize]) -> Result<Tensor> {
    let count = |dims: &[usize]| dims.iter().product::<usize>();
    let mut result = match plan {
        Move::Pad(_) => filled(dims, T::read(&sources[1])?[0].clone())?,
        _ => reserve(dims)?,
    };
    let parts = sources.iter().map(T::read).collect::<Result<Vec<_>>>()?;
    let x = &*parts[0];
    match plan {
        Move::Strided(walk) => walk.for_each(&mut |run| match run.stride {
            0 => result.extend(repeat_n(x[run.start].clone(), run.len)),
            1 => result.extend_from_slice(&x[run.start..][..run.len]),
            _ => result.extend(run.positions().map(|at| x[at].clone())),
        }),
        Move::Pad(walk) => {
            let mut rest = x;
            walk.for_each(&mut |run| {
                let items;
                (items, rest) = rest.split_at(run.len);
                match run.stride {
                    1 => result[run.start..][..run.len].clone_from_slice(items),
                    _ => run.positions().zip(items).for_each(|(at, item)| result[at] = item.clone()),
                }
            });
        }
        Move::Concat(axis) => {
            let rows = count(&dims[..*axis]);
            for row in 0..rows {
                for part in &parts {
                    let len = part.len() / rows;
                    result.extend_from_slice(&part[row * len..][..len]);
                }
            }
        }
        Move::Select(conditions) => {
            let choices = conditions.iter().zip(x.iter().zip(&*parts[1]));
            result.extend(choices.map(|(&holds, (a, b))| if holds { a.clone() } else { b.clone() }));
        }
        Move::Gather { axis, batch_dims, positions } => {
            let source = sources[0].dims();
            let (batches, len) = (count(&source[..*batch_dims]), count(&source[axis + 1..]));
            for (batch, positions) in
                x.chunks(x.len() / batches).zip(positions.chunks(positions.len() / batches))
            {
                for table in batch.chunks(source[*axis] * len) {
                    positions.iter().for_each(|at| result.extend_from_slice(&table[at * len..][..len]));
                }
            }
        }
        Move::Scatter(positions) => {
            let len = count(&dims[1..]);
            result.extend_from_slice(x);
            for (at, row) in positions.iter().zip(parts[1].chunks(len)) {
                result[at * len..][..len].clone_from_slice(row);
            }
        }
    }
    T::tensor(dims, result)
}
