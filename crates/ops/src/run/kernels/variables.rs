//! Reference and resource variables. The two kinds of op share their kernels.

use regraft_ir::{Attr, Node, Result, Type};
use regraft_prim::{self as prim, BinaryOp, Builder, Folding};
use regraft_tensor::{DType, Shape, Tensor};

use super::elements::{integer, setting};
use super::store::Variable;
use super::{Kernel, State, bad_operand};
use crate::attr;

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("Variable", define),
    Kernel::new("VariableV2", define),
    Kernel::new("VarHandleOp", define),
    Kernel::new("TemporaryVariable", temporary),
    Kernel::new("DestroyTemporaryVariable", |_, _, operands| Ok(operands.to_vec())),
    Kernel::new("DestroyResourceOp", |_, _, operands| {
        Variable::of(&operands[0]).map(Variable::clear).map(|()| Vec::new())
    }),
    Kernel::new("DisableCopyOnRead", |_, _, _| Ok(Vec::new())),
    Kernel::by_reference("IsVariableInitialized", is_initialized),
    Kernel::new("VarIsInitializedOp", is_initialized),
    Kernel::new("ReadVariableOp", read),
    Kernel::new("_ReadVariablesOp", read),
    Kernel::new("VariableShape", shape),
    Kernel::new("ResourceGather", gather),
    Kernel::new("ResourceGatherNd", |_, node, operands| {
        read_as(&operands[0], setting(node, "dtype")?)?;
        Ok(vec![on_value("GatherNd", node, operands)?])
    }),
    Kernel::by_reference("Assign", assign),
    Kernel::new("AssignVariableOp", assign),
    Kernel::by_reference("AssignAdd", |_, _, operands| update(BinaryOp::Add, operands)),
    Kernel::new("AssignAddVariableOp", |_, _, operands| update(BinaryOp::Add, operands)),
    Kernel::by_reference("AssignSub", |_, _, operands| update(BinaryOp::Sub, operands)),
    Kernel::new("AssignSubVariableOp", |_, _, operands| update(BinaryOp::Sub, operands)),
    Kernel::by_reference("CountUpTo", count_up_to),
    Kernel::new("ResourceCountUpTo", count_up_to),
];

fn define(state: &mut State, node: &Node, _: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![state.variables.handle(node)])
}

/// TensorFlow's starts out with whatever was in its memory; this one, with zeros.
fn temporary(state: &mut State, node: &Node, _: &[Tensor]) -> Result<Vec<Tensor>> {
    let reference = state.variables.handle(node);
    let variable = Variable::of(&reference)?;
    if let Some(dims) = variable.shape.to_known() {
        variable.write(Tensor::zeros(variable.dtype, &dims).map_err(bad_operand)?)?;
    }
    Ok(vec![reference])
}

fn is_initialized(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![Tensor::scalar(Variable::of(&operands[0])?.peek()?.is_some())])
}

fn read(_: &mut State, node: &Node, handles: &[Tensor]) -> Result<Vec<Tensor>> {
    handles.iter().zip(&node.results).map(|(handle, result)| read_as(handle, result.dtype)).collect()
}

fn read_as(handle: &Tensor, dtype: DType) -> Result<Tensor> {
    let variable = Variable::of(handle)?;
    match variable.read()? {
        value if [DType::Unknown, value.dtype()].contains(&dtype) => Ok(value),
        value => {
            Err(bad_operand(format!("the variable `{}` holds {}, not {dtype}", variable.name, value.dtype())))
        }
    }
}

fn shape(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let dtype = attr(node, "out_type").and_then(Attr::to).unwrap_or(DType::I32);
    let shape = Node::new("Shape", []).with_attr("out_type", dtype).with_results(node.results.clone());
    let value = Variable::of(&operands[0])?.read()?;
    crate::evaluate(&shape.with_attr("T", value.dtype()), &[value])
}

fn gather(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = read_as(&operands[0], attr(node, "dtype").and_then(Attr::to).unwrap_or(DType::Unknown))?;
    let batch_dims = attr(node, "batch_dims").and_then(Attr::to::<i64>).unwrap_or(0);
    let axis = usize::try_from(batch_dims).map_err(|_| bad_operand("`batch_dims` must not be negative"))?;
    Ok(vec![compute([&table, &operands[1]], |b, [table, indices]| b.gather(table, indices, axis, axis))?])
}

fn assign(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (variable, value) = (Variable::of(&operands[0])?, &operands[1]);
    if attr(node, "validate_shape").and_then(Attr::to) == Some(true) {
        require_shape(
            variable,
            &variable.peek()?.map_or_else(|| variable.shape.clone(), |old| old.shape()),
            value,
        )?;
    }
    store(operands, value.clone())
}

fn update(op: BinaryOp, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let variable = Variable::of(&operands[0])?;
    let old = variable.read()?;
    require_shape(variable, &old.shape(), &operands[1])?;
    store(operands, compute([&old, &operands[1]], |b, [old, change]| b.binary(op, old, change))?)
}

/// Gives the count from before.
fn count_up_to(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (variable, limit) = (Variable::of(&operands[0])?, setting::<i64>(node, "limit")?);
    let old = variable.read()?;
    let count = integer(&old, "a counter")?;
    if count >= limit {
        return Err(bad_operand(format!("the counter `{}` has reached its limit, {limit}", variable.name)));
    }
    variable.write(Tensor::from_i64s(old.dtype(), &[], &[count + 1]).map_err(bad_operand)?)?;
    Ok(vec![old])
}

/// What an op without state makes of this node's attributes, with the variable's value in place of the variable.
pub(super) fn on_value(op: &str, node: &Node, operands: &[Tensor]) -> Result<Tensor> {
    let operands = [&[Variable::of(&operands[0])?.read()?], &operands[1..]].concat();
    let plain = Node { op: op.into(), results: [Type::of(operands[0].dtype())].into(), ..node.clone() };
    Ok(crate::evaluate(&plain, &operands)?.remove(0))
}

/// Writes the variable that is the first operand. An op on a reference gives the reference back.
pub(super) fn store(operands: &[Tensor], value: Tensor) -> Result<Vec<Tensor>> {
    let variable = Variable::of(&operands[0])?;
    variable.write(value)?;
    Ok(if variable.is_resource { Vec::new() } else { operands[..1].to_vec() })
}

fn require_shape(variable: &Variable, shape: &Shape, value: &Tensor) -> Result<()> {
    if shape.admits(value.dims()) {
        return Ok(());
    }
    Err(bad_operand(format!("the variable `{}` has the shape {shape}, not {}", variable.name, value.shape())))
}

pub(super) fn compute<const N: usize>(
    operands: [&Tensor; N],
    build: impl FnOnce(&mut Builder, [prim::Value; N]) -> prim::Result<prim::Value>,
) -> Result<Tensor> {
    let mut builder = Builder::new(Folding::All);
    let operands = operands.map(|tensor| builder.constant(tensor.clone()));
    let result = build(&mut builder, operands).map_err(bad_operand)?;
    Ok(builder.constant_value(result).expect("this builder folds everything").clone())
}
