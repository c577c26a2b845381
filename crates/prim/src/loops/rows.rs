//! Computes for all iterations at once what each computes from its own row of a tensor.

use regraft_tensor::Size;

use super::hoist::Placed;
use crate::{Builder, Dims, Instruction, Prim, Result, SliceAxis, Type, Value};

/// A value in the loop that is one row of a value before it.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) value: Value,
    /// Before the loop, with one more axis in front.
    pub(super) table: Value,
    /// In the loop, an integer tensor of one element.
    pub(super) index: Value,
    /// Whether a product went into the table. Anything less is as quick in the loop, where it stays in the cache.
    pub(super) saves_work: bool,
}

/// `value`, of type `ty`, is taken from `x` along an axis.
pub(super) fn of_gather(
    outer: &mut Builder,
    x: Value,
    axis: usize,
    ty: &Type,
    index: Value,
    value: Value,
) -> Result<Row> {
    let order: Vec<_> = [axis].into_iter().chain((0..outer.rank(x)).filter(|&other| other != axis)).collect();
    let (dims, moved) = (stacked(&outer.ty(x).dims[axis], &ty.dims), outer.transpose(x, &order)?);
    Ok(Row { value, table: outer.reshape(moved, &dims)?, index, saves_work: false })
}

/// The row that an instruction's `value` is, if its operands are invariants and rows at one index.
pub(super) fn lift(
    outer: &mut Builder,
    instruction: &Instruction,
    operands: &[Placed],
    value: Value,
) -> Result<Option<Row>> {
    let rows = || {
        operands.iter().filter_map(|operand| if let Placed::Row(row) = operand { Some(row) } else { None })
    };
    let Some(&first) = rows().next() else { return Ok(None) };
    let length = outer.ty(first.table).dims[0].clone();
    let fits = |operand: &Placed| match operand {
        Placed::Row(row) => row.index == first.index && outer.ty(row.table).dims[0] == length,
        other => matches!(other, Placed::Invariant(_)),
    };
    if !operands.iter().all(fits) {
        return Ok(None);
    }
    let dims = stacked(&length, &instruction.ty.dims);
    let with = |prim: Prim, dims: &[Size]| Instruction {
        prim,
        ty: Type::new(instruction.ty.dtype, dims),
        ..instruction.clone()
    };
    let (table, saves_work) = match (&instruction.prim, operands) {
        (Prim::Reshape, _) => (outer.reshape(first.table, &dims)?, first.saves_work),
        (Prim::MatMul, &[Placed::Row(_), Placed::Invariant(weights)]) if outer.rank(weights) == 2 => {
            (outer.matmul(first.table, weights)?, true)
        }
        (Prim::Conv { .. }, &[Placed::Row(_), Placed::Invariant(filter)]) => {
            let images = outer.reshape(first.table, &as_one_batch(&outer.dims(first.table)))?;
            let all = outer.copy(&with(instruction.prim.clone(), &as_one_batch(&dims)), &[images, filter])?;
            (outer.reshape(all, &dims)?, true)
        }
        (prim, _) => {
            let Some(prim) = with_leading_axis(prim) else { return Ok(None) };
            let saves_work = prim != Prim::Broadcast && rows().any(|row| row.saves_work);
            let table = |operand: &Placed| match *operand {
                Placed::Invariant(x) => outer.broadcast(x, &stacked(&length, &outer.dims(x))),
                Placed::Row(Row { table, .. }) => Ok(table),
                Placed::Counted(_) | Placed::Varying(_) => unreachable!("the operands fit"),
            };
            let tables = operands.iter().map(table).collect::<Result<Vec<_>>>()?;
            (outer.copy(&with(prim, &dims), &tables)?, saves_work)
        }
    };
    Ok(Some(Row { value, table, index: first.index, saves_work }))
}

/// The primitive that does the same to each row of its operands.
fn with_leading_axis(prim: &Prim) -> Option<Prim> {
    let shifted = |axes: &[usize]| Vec::from_iter(axes.iter().map(|axis| axis + 1));
    Some(match prim {
        Prim::Unary(_)
        | Prim::Binary(_)
        | Prim::Compare(_)
        | Prim::Select
        | Prim::Convert
        | Prim::Broadcast => prim.clone(),
        Prim::Transpose(order) => Prim::Transpose([vec![0], shifted(order)].concat()),
        Prim::Slice(axes) => Prim::Slice([&[SliceAxis { start: Size::ZERO, step: 1 }], &axes[..]].concat()),
        Prim::Concat(axis) => Prim::Concat(axis + 1),
        Prim::Reduce(op, axes) => Prim::Reduce(*op, shifted(axes)),
        _ => return None,
    })
}

fn stacked(length: &Size, dims: &[Size]) -> Dims {
    [length].into_iter().chain(dims).cloned().collect()
}

fn as_one_batch(dims: &[Size]) -> Dims {
    stacked(&(&dims[0] * &dims[1]), &dims[2..])
}
