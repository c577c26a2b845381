//! Which instructions have kernels.

use std::fmt;

use regraft_prim::{BinaryOp, Instruction, Origin, Prim, Program, ReduceOp, Type, UnaryOp};
use regraft_tensor::DType;

/// An instruction that has no kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// What it was made from.
    pub origin: Origin,
    /// What is missing, as a noun phrase.
    pub what: String,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no native kernel for {}", self.what)
    }
}

impl std::error::Error for Unsupported {}

/// Whether a [`Plan`](crate::Plan) can be made of an instruction with operands of these types.
pub fn check(instruction: &Instruction, operands: &[&Type]) -> Result<(), Unsupported> {
    let refuse = |what: String| Err(Unsupported { origin: instruction.origin, what });
    match &instruction.prim {
        Prim::If { then: first, otherwise: second } | Prim::While { condition: first, body: second } => {
            return check_program(first).and(check_program(second));
        }
        // A constant counts only where it is used.
        Prim::Constant(_) => return Ok(()),
        Prim::Result(_) if is_native(instruction.ty.dtype) => return Ok(()),
        _ => {}
    }
    let mut dtypes = operands.iter().map(|ty| ty.dtype).chain([instruction.ty.dtype]);
    if let Some(dtype) = dtypes.find(|&dtype| !is_native(dtype)) {
        return refuse(format!("elements of type {dtype}"));
    }
    let dtype = operands.first().map_or(instruction.ty.dtype, |ty| ty.dtype);
    match &instruction.prim {
        Prim::Unary(op) if !has_unary(*op, dtype) => refuse(format!("{op:?} of {dtype}")),
        Prim::Binary(op) if !has_binary(*op, dtype) => refuse(format!("{op:?} of {dtype}")),
        Prim::Reduce(op @ (ReduceOp::Sum | ReduceOp::Product), _)
        | Prim::Scatter(Some(op @ (ReduceOp::Sum | ReduceOp::Product)))
            if dtype == DType::Bool =>
        {
            refuse(format!("a {op:?} of bool"))
        }
        Prim::MatMul | Prim::Conv { .. } | Prim::Pool(..) if dtype != DType::F32 => {
            refuse(format!("products, convolutions and pooling of {dtype}"))
        }
        Prim::Pool(_, window) if window.len() > 2 => refuse("pooling over more than two axes".into()),
        Prim::Bitcast => refuse("bit casts".into()),
        Prim::Scan(..) => refuse("running reductions".into()),
        Prim::ArgSort(_) => refuse("sorting".into()),
        _ => Ok(()),
    }
}

pub(crate) fn check_program(program: &Program) -> Result<(), Unsupported> {
    for (_, instruction) in program.instructions() {
        check(
            instruction,
            &instruction.operands.iter().map(|&operand| &program[operand].ty).collect::<Vec<_>>(),
        )?;
    }
    let mut ends = program.results().iter().map(|&value| &program[value]);
    ends.find(|end| !is_native(end.ty.dtype)).map_or(Ok(()), |end| {
        Err(Unsupported { origin: end.origin, what: format!("elements of type {}", end.ty.dtype) })
    })
}

fn is_native(dtype: DType) -> bool {
    dtype.is_integer() || matches!(dtype, DType::F32 | DType::F64 | DType::Bool)
}

fn has_unary(op: UnaryOp, dtype: DType) -> bool {
    match op {
        UnaryOp::Not => !dtype.is_float(),
        UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sign => dtype != DType::Bool,
        _ => dtype.is_float(),
    }
}

fn has_binary(op: BinaryOp, dtype: DType) -> bool {
    match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !dtype.is_float(),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => dtype.is_integer(),
        BinaryOp::Atan2 => dtype.is_float(),
        _ => dtype != DType::Bool,
    }
}
