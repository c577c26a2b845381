//! What code is generated for, and which instructions have kernels there.

use std::fmt;

use regraft_prim::{BinaryOp, Instruction, Origin, Prim, Program, ReduceOp, Type, UnaryOp};
use regraft_tensor::DType;

use crate::Plan;
use crate::cpu::Cpu;
use crate::gpu::{Gpu, Language};

/// A sort compares each element with every other, which beyond this many takes longer than the CPU would.
const LONGEST_SORTED_ROW: i64 = 1 << 14;

/// A device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Target {
    Cpu(Cpu),
    Gpu(Gpu),
}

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

impl Target {
    /// Fuses a program, if every instruction passes [`check`](Target::check).
    pub fn plan(self, program: &Program) -> Result<Plan, Unsupported> {
        self.check_program(program)?;
        Plan::new(program, self)
    }

    /// Whether a [`Plan`] can be made of an instruction with operands of these types.
    pub fn check(self, instruction: &Instruction, operands: &[&Type]) -> Result<(), Unsupported> {
        match &instruction.prim {
            Prim::If { then: first, otherwise: second } | Prim::While { condition: first, body: second } => {
                return self.check_program(first).and(self.check_program(second));
            }
            // A constant counts only where it is used.
            Prim::Constant(_) => return Ok(()),
            _ => {}
        }
        let operands = if matches!(instruction.prim, Prim::Result(_)) { &[] } else { operands };
        let mut types = operands.iter().copied().chain([&instruction.ty]);
        let missing = types.find_map(|ty| self.lacks_type(ty)).or_else(|| self.lacks(instruction, operands));
        missing.map_or(Ok(()), |what| Err(Unsupported { origin: instruction.origin, what }))
    }

    fn check_program(self, program: &Program) -> Result<(), Unsupported> {
        for (_, instruction) in program.instructions() {
            let operands: Vec<_> = instruction.operands.iter().map(|&operand| &program[operand].ty).collect();
            self.check(instruction, &operands)?;
        }
        let mut ends = program.results().iter().map(|&value| &program[value]);
        let missing =
            ends.find_map(|end| Some(Unsupported { origin: end.origin, what: self.lacks_type(&end.ty)? }));
        missing.map_or(Ok(()), Err)
    }

    pub(crate) fn gpu(self) -> Option<Gpu> {
        if let Target::Gpu(gpu) = self { Some(gpu) } else { None }
    }

    fn lacks_type(self, ty: &Type) -> Option<String> {
        let (dtype, gpu) = (ty.dtype, self.gpu());
        if !dtype.is_integer() && !matches!(dtype, DType::F32 | DType::F64 | DType::Bool) {
            return Some(format!("elements of type {dtype}"));
        }
        if dtype == DType::F64 && gpu?.language == Language::Wgsl {
            return Some("elements of type f64, which WGSL lacks".into());
        }
        let most = gpu?.most_elements(dtype);
        let count = ty.known_dims()?.into_iter().fold(1usize, usize::saturating_mul);
        (count > most)
            .then(|| format!("a tensor of type {ty}, since one buffer of this GPU holds {most} elements"))
    }

    fn lacks(self, instruction: &Instruction, operands: &[&Type]) -> Option<String> {
        let dtype = operands.first().map_or(instruction.ty.dtype, |ty| ty.dtype);
        Some(match &instruction.prim {
            Prim::Unary(op) if !has_unary(*op, dtype) => format!("{op:?} of {dtype}"),
            Prim::Binary(op) if !has_binary(*op, dtype) => format!("{op:?} of {dtype}"),
            Prim::Reduce(op @ (ReduceOp::Sum | ReduceOp::Product), _)
            | Prim::Scan(op @ (ReduceOp::Sum | ReduceOp::Product), _)
            | Prim::Scatter(Some(op @ (ReduceOp::Sum | ReduceOp::Product)))
                if dtype == DType::Bool =>
            {
                format!("a {op:?} of bool")
            }
            Prim::MatMul | Prim::Conv { .. } | Prim::Pool(..)
                if dtype == DType::Bool || dtype != DType::F32 && self.gpu().is_none() =>
            {
                format!("products, convolutions and pooling of {dtype}")
            }
            Prim::Bitcast if [dtype, instruction.ty.dtype].contains(&DType::Bool) => {
                "bit casts of bool".into()
            }
            Prim::ArgSort(_) if self.gpu().is_none() => "sorting".into(),
            Prim::ArgSort(_) if instruction.ty.dims.last()?.known()? > LONGEST_SORTED_ROW => {
                format!("sorting more than {LONGEST_SORTED_ROW} elements")
            }
            _ => return None,
        })
    }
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
