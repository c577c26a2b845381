//! Variables that are only read, as constants.

use regraft_ir::Node;
use regraft_ops::Interpreter;
use regraft_prim::Builder;
use regraft_tensor::{DType, Tensor};

use super::item::{Item, setting};
use super::refusal::{Attempt, refuse};

pub(super) const OPS: &[&str] = &[
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarHandleOp",
    "VarIsInitializedOp",
    "Variable",
    "VariableShape",
    "VariableV2",
];

pub(super) fn lower(
    b: &mut Builder,
    state: &mut Interpreter,
    node: &Node,
    operands: &[Item],
) -> Attempt<Item> {
    let value = match operands.first() {
        None if node.op == "VarHandleOp" => return Ok(Item::Variable(state.variable(node)?)),
        None => return Ok(Item::Tensor(b.constant(state.variable(node)?))),
        Some(Item::Variable(tensor)) => b.constant(tensor.clone()),
        Some(Item::Refused(refusal)) => return Err(refusal.clone()),
        Some(_) => return refuse("the run decides which variable it reads"),
    };
    if setting::<DType>(node, "dtype").is_ok_and(|dtype| dtype != b.dtype(value)) {
        return refuse(format!("the variable holds another type, {}", b.dtype(value)));
    }
    let as_op = |op: &str| Node { op: op.into(), ..node.clone() };
    Ok(Item::Tensor(match node.op.as_str() {
        "VarIsInitializedOp" => b.constant(Tensor::scalar(true)),
        "VariableShape" => regraft_ops::lower(&as_op("Shape"), &[value], b)?[0],
        "ResourceGatherNd" => regraft_ops::lower(&as_op("GatherNd"), &[value, operands[1].tensor()?], b)?[0],
        "ResourceGather" => match usize::try_from(setting::<i64>(node, "batch_dims")?) {
            Ok(axis) => b.gather(value, operands[1].tensor()?, axis, axis)?,
            Err(_) => return refuse("`batch_dims` is negative"),
        },
        _ => value,
    }))
}
