//! Primitives that combine or order the elements along axes.

use std::cmp::Ordering;

use regraft_tensor::Tensor;

use super::binary::power;
use super::movement::positions;
use super::number::Number;
use super::storage::{collect, filled, require_room_for, reserve};
use super::strides::{Walk, strides};
use crate::{Extreme, ReduceOp, Result};

/// Combines each of `items` into the total beside it.
pub(super) fn accumulate<T: Number>(op: ReduceOp, totals: &mut [T::Total], items: &[T]) {
    totals.iter_mut().zip(items).for_each(|(total, item)| *total = total.combine(op, item.to_total()));
}

/// Reduces the axes where `dims` differs from the operand's shape.
pub(super) fn reduce<T: Number>(op: ReduceOp, x: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let neutral = T::Total::neutral(op)?;
    if x.is_splat() || x.is_empty() {
        let count = x.len() / dims.iter().product::<usize>();
        let element = x.single().map(|x| x.values::<T>().map(|x| x[0].to_total())).transpose()?;
        let total = power(element.unwrap_or(neutral), count as u64, neutral, |a, b| a.combine(op, b));
        return Ok(Tensor::scalar(T::from_total(total)).splat(dims)?);
    }
    let (mut totals, values) = (filled(dims, neutral)?, x.values::<T>()?);
    let mut rest = &*values;
    Walk::new(x.dims(), &strides(dims), 0).for_each(&mut |run| {
        let items;
        (items, rest) = rest.split_at(run.len);
        let totals = &mut totals[run.start..];
        match run.stride {
            0 => totals[0] = items.iter().fold(totals[0], |total, item| total.combine(op, item.to_total())),
            _ => accumulate(op, totals, items),
        }
    });
    collect(dims, totals.into_iter().map(T::from_total))
}

pub(super) fn scan<T: Number>(op: ReduceOp, x: &Tensor, axis: usize) -> Result<Tensor> {
    let (neutral, inner) = (T::Total::neutral(op)?, &x.dims()[axis + 1..]);
    let (mut totals, mut results) = (filled(inner, neutral)?, reserve(x.dims())?);
    for block in x.values::<T>()?.chunks(x.dims()[axis] * totals.len()) {
        totals.fill(neutral);
        for row in block.chunks(totals.len()) {
            accumulate(op, &mut totals, row);
            results.extend(totals.iter().map(|&total| T::from_total(total)));
        }
    }
    Ok(Tensor::new(x.dims(), results))
}

pub(super) fn scatter<T: Number>(
    op: ReduceOp,
    x: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
) -> Result<Tensor> {
    T::neutral(op)?;
    let (rows, mut results) = (x.dims()[0], reserve::<T>(x.dims())?);
    let len = x.len() / rows;
    results.extend_from_slice(&x.values()?);
    for (at, row) in positions(indices, rows)?.into_iter().zip(updates.values::<T>()?.chunks(len)) {
        results[at * len..].iter_mut().zip(row).for_each(|(old, &new)| *old = old.combine(op, new));
    }
    Ok(Tensor::new(x.dims(), results))
}

/// Appends each update to the string in its place.
pub(super) fn scatter_strings(x: &Tensor, indices: &Tensor, updates: &Tensor) -> Result<Tensor> {
    let (rows, updates) = (x.dims()[0], updates.strings()?);
    let (len, olds) = (x.len() / rows, x.strings()?);
    require_room_for(olds.iter().chain(&*updates), x.dims())?;
    let mut results: Vec<_> = olds.iter().map(|old| old.to_vec()).collect();
    for (at, row) in positions(indices, rows)?.into_iter().zip(updates.chunks(len)) {
        results[at * len..].iter_mut().zip(row).for_each(|(old, new)| old.extend_from_slice(new));
    }
    Ok(Tensor::from_strings(x.dims(), results.into_iter().map(Into::into).collect())?)
}

/// A total order with this extreme first and NaNs last.
fn order<T: Number>(first: Extreme, a: T, b: T) -> Ordering {
    let ascending = b.less(a).cmp(&a.less(b));
    a.is_nan().cmp(&b.is_nan()).then(if first == Extreme::Least { ascending } else { ascending.reverse() })
}

pub(super) fn arg_reduce<T: Number>(
    extreme: Extreme,
    x: &Tensor,
    axis: usize,
    dims: &[usize],
) -> Result<Tensor> {
    T::require_order()?;
    if x.is_splat() {
        return Ok(Tensor::scalar(0i64).splat(dims)?);
    }
    let (size, inner) = (x.dims()[axis], dims[axis..].iter().product::<usize>());
    let mut results = reserve(dims)?;
    for block in x.values::<T>()?.chunks(size * inner) {
        results.extend((0..inner).map(|column| {
            let element = |row: usize| block[row * inner + column];
            (0..size).min_by(|&a, &b| order(extreme, element(a), element(b))).unwrap_or(0) as i64
        }));
    }
    Ok(Tensor::new(dims, results))
}

pub(super) fn arg_sort<T: Number>(first: Extreme, x: &Tensor) -> Result<Tensor> {
    T::require_order()?;
    let (len, mut results) = (x.dims()[x.rank() - 1], reserve::<i64>(x.dims())?);
    for row in x.values::<T>()?.chunks(len) {
        let start = results.len();
        results.extend(0..len as i64);
        sort(&mut results[start..], &|a, b| order(first, row[a as usize], row[b as usize]));
    }
    Ok(Tensor::new(x.dims(), results))
}

/// Not generic, since a sort is a lot of code.
fn sort(positions: &mut [i64], order: &dyn Fn(i64, i64) -> Ordering) {
    positions.sort_by(|&a, &b| order(a, b));
}
