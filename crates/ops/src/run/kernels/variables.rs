//! Reference and resource variables. The two kinds of op share their kernels.

use regraft_ir::{Attr, Node, Result};
use regraft_prim::{self as prim, BinaryOp, Builder, Folding, ReduceOp, UnaryOp};
use regraft_tensor::{DType, Shape, Size, Tensor};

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
    Kernel::by_reference("Assign", assign),
    Kernel::new("AssignVariableOp", assign),
    Kernel::by_reference("AssignAdd", |_, _, operands| update(BinaryOp::Add, operands)),
    Kernel::new("AssignAddVariableOp", |_, _, operands| update(BinaryOp::Add, operands)),
    Kernel::by_reference("AssignSub", |_, _, operands| update(BinaryOp::Sub, operands)),
    Kernel::new("AssignSubVariableOp", |_, _, operands| update(BinaryOp::Sub, operands)),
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

fn scatter(op: Option<ReduceOp>, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (old, indices, updates) = (Variable::of(&operands[0])?.read()?, &operands[1], &operands[2]);
    let row = old.dims().get(1..).unwrap_or_default();
    let expected = [indices.dims(), row].concat();
    if updates.rank() > 0 && updates.dims() != expected {
        return Err(bad_operand(format!(
            "the updates must have the shape {expected:?}, but have {}",
            updates.shape()
        )));
    }
    let sizes = |dims: &[usize]| dims.iter().map(|&size| Size::from(size)).collect::<Vec<_>>();
    let flat = sizes(&[&[indices.len()], row].concat());
    let new = compute([&old, indices, updates], |b, [old, indices, updates]| {
        let updates = b.broadcast(updates, &sizes(&expected))?;
        let (indices, updates) = (b.reshape(indices, &flat[..1])?, b.reshape(updates, &flat)?);
        b.scatter(op, old, indices, updates)
    })?;
    store(operands, new)
}

fn scatter_negated(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let negated = compute([&operands[2]], |b, [updates]| b.unary(UnaryOp::Neg, updates))?;
    scatter(Some(ReduceOp::Sum), &[operands[0].clone(), operands[1].clone(), negated])
}

/// Writes the variable that is the first operand. An op on a reference gives the reference back.
fn store(operands: &[Tensor], value: Tensor) -> Result<Vec<Tensor>> {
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

fn compute<const N: usize>(
    operands: [&Tensor; N],
    build: impl FnOnce(&mut Builder, [prim::Value; N]) -> prim::Result<prim::Value>,
) -> Result<Tensor> {
    let mut builder = Builder::new(Folding::All);
    let operands = operands.map(|tensor| builder.constant(tensor.clone()));
    let result = build(&mut builder, operands).map_err(bad_operand)?;
    Ok(builder.constant_value(result).expect("this builder folds everything").clone())
}
