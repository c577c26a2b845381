//! Builds programs that are well typed by construction.

mod elements;
mod elementwise;
mod folding;
mod layout;
mod reductions;
mod regions;

use std::sync::Arc;

use regraft_tensor::{DType, Dim, MAX_RANK, Size, Symbol, Tensor, TensorError, element_count};

pub use self::elements::MAX_TRACKED_ELEMENTS;
pub use self::folding::Folding;
use crate::{
    Bindings, Condition, Dims, Error, Instruction, Origin, Prim, Program, Requirement, Result, Type, Value,
    interpret,
};

/// Work on a size takes time by its weight, which a chain of nodes could raise without end.
const MAX_SIZE_WEIGHT: usize = 1024;

/// Makes a [`Program`]. Each method checks its operands' types: what fails in every run is an error, and what
/// depends on symbols becomes a [`Requirement`].
///
/// It folds constants, and follows the elements of small integer tensors, so that a shape computed from other
/// shapes is still known as [`Size`]s.
#[derive(Clone, Debug)]
pub struct Builder {
    program: Program,
    /// By value; `None` where nothing is known, and for constants.
    elements: Vec<Option<Arc<[Dim]>>>,
    folding: Folding,
    origin: Origin,
}

impl Builder {
    /// An empty program.
    pub fn new(folding: Folding) -> Builder {
        Builder { program: Program::default(), elements: Vec::new(), folding, origin: Origin::default() }
    }

    /// Forgets everything built, and keeps the memory.
    pub fn clear(&mut self) {
        self.rewind(Mark::default());
    }

    /// Runs `build`, and takes back all that it built if it fails.
    pub fn attempt<T, E>(&mut self, build: impl FnOnce(&mut Builder) -> Result<T, E>) -> Result<T, E> {
        let Program { instructions, parameters, requirements, .. } = &self.program;
        let mark = Mark {
            instructions: instructions.len(),
            parameters: parameters.len(),
            requirements: requirements.len(),
        };
        build(self).inspect_err(|_| self.rewind(mark))
    }

    /// Says what the next instructions are made from.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    /// The program that computes `results`, without the instructions that neither they nor a check need.
    pub fn finish(self, results: &[Value]) -> Program {
        self.program.without_dead_code(results)
    }

    /// The instruction that defines a value.
    pub fn instruction(&self, value: Value) -> &Instruction {
        &self.program[value]
    }

    /// A value's type.
    pub fn ty(&self, value: Value) -> &Type {
        &self.program[value].ty
    }

    /// A value's element type.
    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    /// A copy of a value's sizes.
    pub fn dims(&self, value: Value) -> Dims {
        self.ty(value).dims.clone()
    }

    /// A value's number of axes.
    pub fn rank(&self, value: Value) -> usize {
        self.ty(value).dims.len()
    }

    /// A value's tensor, if it is a constant or was folded into one.
    pub fn constant_value(&self, value: Value) -> Option<&Tensor> {
        match &self.program[value].prim {
            Prim::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The next parameter. Each of its sizes that is a lone [`Symbol`] gives that symbol its value in a run.
    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.push(Prim::Parameter(self.program.parameters.len()), &[], ty);
        self.program.parameters.push(value);
        value
    }

    /// A parameter whose sizes are these numbers, or else symbols counted up from `next_symbol`.
    #[doc(hidden)]
    pub fn parameter_with_symbols(
        &mut self,
        dtype: DType,
        dims: &[Option<usize>],
        next_symbol: &mut u32,
    ) -> Value {
        let mut fresh = || {
            *next_symbol += 1;
            Size::from(Symbol(*next_symbol - 1))
        };
        let dims: Dims = dims.iter().map(|dim| dim.map_or_else(&mut fresh, Size::from)).collect();
        self.parameter(Type { dtype, dims })
    }

    /// A constant.
    pub fn constant(&mut self, tensor: Tensor) -> Value {
        let ty = Type::of(&tensor);
        self.push(Prim::Constant(tensor), &[], ty)
    }

    /// A number as a scalar of any numeric or boolean type.
    pub fn scalar(&mut self, dtype: DType, number: f64) -> Result<Value> {
        let tensor = match dtype {
            _ if dtype.is_float() => Tensor::from_f64s(dtype, &[], &[number])?,
            _ if dtype.is_integer() => Tensor::from_i64s(dtype, &[], &[number as i64])?,
            _ => {
                let wide = Tensor::scalar(number);
                interpret::apply(
                    &Prim::Convert,
                    &[&wide],
                    &Type { dtype, dims: Dims::new() },
                    &Bindings::default(),
                )?
            }
        };
        Ok(self.constant(tensor))
    }

    /// The vector 0, 1, 2, ... of this length.
    pub fn iota(&mut self, dtype: DType, length: Size) -> Result<Value> {
        self.require_sizes(std::slice::from_ref(&length))?;
        self.emit(Prim::Iota, &[], Type::new(dtype, [length]))
    }

    /// Takes a condition for granted from here on: an error now if it never holds, else checked in each run.
    pub fn require(&mut self, condition: Condition, message: impl FnOnce(&Builder) -> String) -> Result<()> {
        match condition.decide() {
            Some(true) => {}
            Some(false) => return Err(Error::invalid(message(self))),
            None if self
                .program
                .requirements
                .iter()
                .rev()
                .take(64)
                .any(|known| known.condition == condition) => {}
            None => {
                let requirement = Requirement { condition, message: message(self), origin: self.origin };
                self.program.requirements.push(requirement);
            }
        }
        Ok(())
    }

    /// Requires two sizes to be equal, and returns the simpler.
    pub fn unify(&mut self, a: &Size, b: &Size, message: impl FnOnce(&Builder) -> String) -> Result<Size> {
        self.require(Condition::Equal(a.clone(), b.clone()), message)?;
        Ok(if b.weight() < a.weight() { b.clone() } else { a.clone() })
    }

    /// Copies an instruction of another program over new operands of the same types, folding it if it can.
    pub fn copy(&mut self, instruction: &Instruction, operands: &[Value]) -> Result<Value> {
        self.origin = instruction.origin;
        let ty = instruction.ty.clone();
        let parameter = matches!(instruction.prim, Prim::Parameter(_));
        if parameter { Ok(self.parameter(ty)) } else { self.emit(instruction.prim.clone(), operands, ty) }
    }

    /// Takes for granted what another program does.
    pub(crate) fn require_all(&mut self, other: &Program) -> Result<()> {
        other.requirements.iter().try_for_each(|Requirement { condition, message, origin }| {
            self.origin = *origin;
            self.require(condition.clone(), |_| message.clone())
        })
    }

    pub(crate) fn before_reshapes(&self, value: Value) -> Value {
        self.program.before_reshapes(value)
    }

    fn require_sizes(&mut self, dims: &[Size]) -> Result<()> {
        require_rank(dims.len())?;
        for size in dims {
            self.require(Condition::AtLeast(size.clone(), Size::ZERO), |_| {
                format!("the size {size} is negative")
            })?;
        }
        let known: Vec<_> = dims.iter().filter_map(Size::to_usize).collect();
        let too_large = || Error::invalid(format!("a tensor of shape {dims:?} has too many elements"));
        element_count(&known).map(drop).ok_or_else(too_large)
    }

    fn require_same_dtype(&self, x: Value, y: Value) -> Result<DType> {
        match (self.dtype(x), self.dtype(y)) {
            (a, b) if a == b => Ok(a),
            (a, b) => Err(Error::invalid(format!("the element types {a} and {b} differ"))),
        }
    }

    fn require_axis(&self, x: Value, axis: usize) -> Result<()> {
        self.require_that(axis < self.rank(x), || format!("{} has no axis {axis}", self.ty(x)))
    }

    fn require_that(&self, holds: bool, message: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::invalid(message())) }
    }

    /// Restates a value's sizes as others that the requirements make equal, so that types agree as written.
    fn restate(&mut self, x: Value, dims: &[Size]) -> Result<Value> {
        if *self.ty(x).dims == *dims {
            return Ok(x);
        }
        let source = match self.instruction(x) {
            Instruction { prim: Prim::Reshape, operands, .. } => operands[0],
            _ => x,
        };
        if *self.ty(source).dims == *dims {
            return Ok(source);
        }
        self.emit(Prim::Reshape, &[source], Type::new(self.dtype(x), dims))
    }

    fn emit(&mut self, prim: Prim, operands: &[Value], ty: Type) -> Result<Value> {
        require_rank(ty.dims.len())?;
        if ty.dims.iter().any(|size| size.weight() > MAX_SIZE_WEIGHT) {
            return Err(Error::unsupported("one of its sizes depends on too many others"));
        }
        if let Some(tensor) = self.fold(&prim, operands, &ty)? {
            return Ok(self.constant(tensor));
        }
        let Some(elements) = self.derive_elements(&prim, operands, &ty) else {
            return Ok(self.push(prim, operands, ty));
        };
        if let (Some(sizes), Some(dims)) =
            (elements.iter().cloned().collect::<Option<Vec<_>>>(), ty.known_dims())
        {
            return self.sizes(ty.dtype, &dims, &sizes);
        }
        let value = self.push(prim, operands, ty);
        self.assume_elements(value, elements.into());
        Ok(value)
    }

    fn push(&mut self, prim: Prim, operands: &[Value], ty: Type) -> Value {
        let instruction = Instruction { prim, operands: operands.into(), ty, origin: self.origin };
        self.program.instructions.push(instruction);
        self.elements.push(None);
        Value(self.program.instructions.len() as u32 - 1)
    }

    fn rewind(&mut self, mark: Mark) {
        self.program.instructions.truncate(mark.instructions);
        self.elements.truncate(mark.instructions);
        self.program.parameters.truncate(mark.parameters);
        self.program.requirements.truncate(mark.requirements);
    }
}

#[derive(Clone, Copy, Default)]
struct Mark {
    instructions: usize,
    parameters: usize,
    requirements: usize,
}

fn require_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK { Err(Error::invalid(TensorError::TooManyAxes(rank).to_string())) } else { Ok(()) }
}
