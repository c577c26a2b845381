//! Writes to parts of a variable.

use regraft_ir::{Node, Result};
use regraft_prim::{BinaryOp, ReduceOp, UnaryOp};
use regraft_tensor::Tensor;
use rustc_hash::FxHashMap;

use super::elements::split;
use super::store::Variable;
use super::variables::{compute, on_value, store};
use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::by_reference("ScatterUpdate", |_, _, operands| scatter(None, operands)),
    Kernel::new("ResourceScatterUpdate", |_, _, operands| scatter(None, operands)),
    Kernel::by_reference("ScatterAdd", |_, _, operands| scatter(Some(ReduceOp::Sum), operands)),
    Kernel::new("ResourceScatterAdd", |_, _, operands| scatter(Some(ReduceOp::Sum), operands)),
    Kernel::by_reference("ScatterSub", scatter_negated),
    Kernel::new("ResourceScatterSub", scatter_negated),
    Kernel::by_reference("ScatterMul", |_, _, operands| scatter(Some(ReduceOp::Product), operands)),
    Kernel::new("ResourceScatterMul", |_, _, operands| scatter(Some(ReduceOp::Product), operands)),
    Kernel::by_reference("ScatterMin", |_, _, operands| scatter(Some(ReduceOp::Min), operands)),
    Kernel::new("ResourceScatterMin", |_, _, operands| scatter(Some(ReduceOp::Min), operands)),
    Kernel::by_reference("ScatterMax", |_, _, operands| scatter(Some(ReduceOp::Max), operands)),
    Kernel::new("ResourceScatterMax", |_, _, operands| scatter(Some(ReduceOp::Max), operands)),
    Kernel::by_reference("ScatterDiv", divide),
    Kernel::new("ResourceScatterDiv", divide),
    Kernel::by_reference("ScatterNdUpdate", |_, node, operands| {
        scatter_nd("TensorScatterUpdate", node, operands)
    }),
    Kernel::new("ResourceScatterNdUpdate", |_, node, operands| {
        scatter_nd("TensorScatterUpdate", node, operands)
    }),
    Kernel::by_reference("ScatterNdAdd", |_, node, operands| scatter_nd("TensorScatterAdd", node, operands)),
    Kernel::new("ResourceScatterNdAdd", |_, node, operands| scatter_nd("TensorScatterAdd", node, operands)),
    Kernel::by_reference("ScatterNdSub", |_, node, operands| scatter_nd("TensorScatterSub", node, operands)),
    Kernel::new("ResourceScatterNdSub", |_, node, operands| scatter_nd("TensorScatterSub", node, operands)),
    Kernel::by_reference("ScatterNdMin", |_, node, operands| scatter_nd("TensorScatterMin", node, operands)),
    Kernel::new("ResourceScatterNdMin", |_, node, operands| scatter_nd("TensorScatterMin", node, operands)),
    Kernel::by_reference("ScatterNdMax", |_, node, operands| scatter_nd("TensorScatterMax", node, operands)),
    Kernel::new("ResourceScatterNdMax", |_, node, operands| scatter_nd("TensorScatterMax", node, operands)),
    Kernel::by_reference("StridedSliceAssign", assign_slice),
    Kernel::new("ResourceStridedSliceAssign", assign_slice),
];

/// The variable's value, a vector of indices, and a row of updates for each.
fn rows(operands: &[Tensor]) -> Result<[Tensor; 3]> {
    let (old, indices, updates) = (Variable::of(&operands[0])?.read()?, &operands[1], &operands[2]);
    let row = old.dims().get(1..).unwrap_or_default();
    let expected = [indices.dims(), row].concat();
    if updates.rank() > 0 && updates.dims() != expected {
        return Err(bad_operand(format!(
            "the updates must have the shape {expected:?}, but have {}",
            updates.shape()
        )));
    }
    let flat = [&[indices.len()], row].concat();
    let updates = if updates.rank() == 0 { updates.splat(&flat) } else { updates.reshape(&flat) };
    Ok([old, indices.reshape(&flat[..1]).map_err(bad_operand)?, updates.map_err(bad_operand)?])
}

fn scatter(op: Option<ReduceOp>, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let new = compute(rows(operands)?.each_ref(), |b, [old, indices, updates]| {
        b.scatter(op, old, indices, updates)
    })?;
    store(operands, new)
}

fn scatter_negated(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let negated = compute([&operands[2]], |b, [updates]| b.unary(UnaryOp::Neg, updates))?;
    scatter(Some(ReduceOp::Sum), &[operands[0].clone(), operands[1].clone(), negated])
}

/// Works in rounds, each of which divides a row at most once.
fn divide(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let [mut value, indices, divisors] = rows(operands)?;
    let (mut rounds, mut counts) = (Vec::<Vec<i64>>::new(), FxHashMap::<_, usize>::default());
    for (index, position) in indices.to_i64s().map_err(bad_operand)?.into_iter().zip(0..) {
        let count = counts.entry(index).or_default();
        *count += 1;
        rounds.resize(rounds.len().max(*count), Vec::new());
        rounds[*count - 1].push(position);
    }
    for round in rounds.into_iter().map(Tensor::vector) {
        value = compute([&value, &indices, &divisors, &round], |b, [value, indices, divisors, round]| {
            let (indices, divisors) = (b.gather(indices, round, 0, 0)?, b.gather(divisors, round, 0, 0)?);
            let dividends = b.gather(value, indices, 0, 0)?;
            let quotients = b.binary(BinaryOp::Div, dividends, divisors)?;
            b.scatter(None, value, indices, quotients)
        })?;
    }
    store(operands, value)
}

/// Unlike `op`, these take a vector of indices into the first axis, but TensorFlow applies only its first.
fn scatter_nd(op: &str, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut operands = operands.to_vec();
    if let [count] = *operands[1].dims() {
        let used = count.min(1);
        let first = |tensor: &Tensor| split(tensor, &[used, count - used]).map(|mut parts| parts.remove(0));
        operands[1] = first(&operands[1])?.reshape(&[used, 1]).map_err(bad_operand)?;
        operands[2] = first(&operands[2])?;
    }
    store(&operands, on_value(op, node, &operands)?)
}

fn assign_slice(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    store(operands, on_value("TensorStridedSliceUpdate", node, operands)?)
}
