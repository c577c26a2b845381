use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;

use regraft_tensor::{DType, Shape, Size, Symbol, Tensor};
use smallvec::SmallVec;

use crate::{Error, Prim, Result};

/// The size of each axis.
pub type Dims = SmallVec<[Size; 4]>;

/// The result of one instruction of one [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    /// The instruction's position, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The caller's number for what an instruction was made from, such as a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(pub u32);

/// An element type and sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The element type.
    pub dtype: DType,
    /// The size of each axis.
    pub dims: Dims,
}

impl Type {
    /// A type of these sizes.
    pub fn new<S: Into<Size>>(dtype: DType, dims: impl IntoIterator<Item = S>) -> Type {
        Type { dtype, dims: dims.into_iter().map(Into::into).collect() }
    }

    /// The type of a tensor.
    pub fn of(tensor: &Tensor) -> Type {
        Type::new(tensor.dtype(), tensor.dims().iter().copied())
    }

    /// The number of elements.
    pub fn count(&self) -> Size {
        self.dims.iter().product()
    }

    /// The sizes, if each is a number.
    pub fn known_dims(&self) -> Option<Vec<usize>> {
        self.dims.iter().map(Size::to_usize).collect()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, Shape::of_sizes(&self.dims))
    }
}

/// One primitive, applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// What it computes.
    pub prim: Prim,
    /// Earlier values.
    pub operands: SmallVec<[Value; 3]>,
    /// The type of its result.
    pub ty: Type,
    /// What it was made from.
    pub origin: Origin,
}

/// A relation between sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The two are equal.
    Equal(Size, Size),
    /// The first is not below the second.
    AtLeast(Size, Size),
    /// The first is 1 or equals the second.
    BroadcastsTo(Size, Size),
}

impl Condition {
    /// Whether it holds, if that is the same in every run.
    pub fn decide(&self) -> Option<bool> {
        let equal = |a: &Size, b: &Size| (a - b).known().map(|difference| difference == 0);
        match self {
            Condition::Equal(a, b) => equal(a, b),
            Condition::AtLeast(a, b) if a.is_at_least(b) => Some(true),
            Condition::AtLeast(a, b) => a.known().and(b.known()).or((a - b).known()).map(|_| false),
            Condition::BroadcastsTo(from, to) if *from == 1 || from == to => Some(true),
            Condition::BroadcastsTo(from, to) => from.known().and(to.known()).map(|_| false),
        }
    }
}

/// A condition that was taken for granted while building, and that a run has to check first.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// What must hold.
    pub condition: Condition,
    /// What is wrong if it does not.
    pub message: String,
    /// What needed it.
    pub origin: Origin,
}

/// Instructions in the order that they run. In every run that meets the requirements, all types agree and
/// every slice and window is in range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) parameters: Vec<Value>,
    pub(crate) results: Vec<Value>,
    pub(crate) requirements: Vec<Requirement>,
}

impl Program {
    /// Each instruction with the value that it defines.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = (Value, &Instruction)> + ExactSizeIterator {
        self.instructions.iter().enumerate().map(|(index, instruction)| (Value(index as u32), instruction))
    }

    /// The values that a caller supplies.
    pub fn parameters(&self) -> &[Value] {
        &self.parameters
    }

    /// The values that a caller gets.
    pub fn results(&self) -> &[Value] {
        &self.results
    }

    /// What the sizes must satisfy.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// Reads the symbols' values off the arguments' sizes, and checks the types and the requirements.
    pub fn bind(&self, arguments: &[Tensor]) -> Result<Bindings> {
        if arguments.len() != self.parameters.len() {
            let (expected, found) = (self.parameters.len(), arguments.len());
            return Err(Error::invalid(format!("expected {expected} arguments, found {found}")));
        }
        let mut bindings = Bindings::default();
        let pairs = || self.parameters.iter().map(|&parameter| &self[parameter]).zip(arguments);
        for (size, &actual) in
            pairs().flat_map(|(parameter, tensor)| parameter.ty.dims.iter().zip(tensor.dims()))
        {
            if let Some(symbol) = size.as_symbol() {
                bindings.0.entry(symbol).or_insert(actual as i64);
            }
        }
        for (Instruction { ty, origin, .. }, tensor) in pairs() {
            if ty.dtype != tensor.dtype() || bindings.dims(ty).ok().as_deref() != Some(tensor.dims()) {
                let message = format!("expected a tensor of type {ty}, found {}", Type::of(tensor));
                return Err(Error::invalid(message).at_origin(*origin));
            }
        }
        bindings.check(self)?;
        Ok(bindings)
    }

    /// The value whose elements these are, in whatever shape.
    pub(crate) fn before_reshapes(&self, mut value: Value) -> Value {
        while self[value].prim == Prim::Reshape {
            value = self[value].operands[0];
        }
        value
    }

    /// The program that computes `results`, with the checks and the parameters that it has.
    pub(crate) fn without_dead_code(self, results: &[Value]) -> Program {
        let Program { instructions, parameters, requirements, .. } = self;
        let mut live = vec![false; instructions.len()];
        results.iter().chain(&parameters).for_each(|value| live[value.index()] = true);
        for (index, instruction) in instructions.iter().enumerate().rev() {
            live[index] |= instruction.prim.checks();
            if live[index] {
                instruction.operands.iter().for_each(|operand| live[operand.index()] = true);
            }
        }
        let (mut kept, mut renumbered) = (Vec::new(), Vec::new());
        for (mut instruction, live) in instructions.into_iter().zip(live) {
            renumbered.push(Value(kept.len() as u32));
            if live {
                instruction.operands.iter_mut().for_each(|operand| *operand = renumbered[operand.index()]);
                kept.push(instruction);
            }
        }
        let renumber = |values: &[Value]| values.iter().map(|value| renumbered[value.index()]).collect();
        Program {
            instructions: kept,
            parameters: renumber(&parameters),
            results: renumber(results),
            requirements,
        }
    }
}

impl Index<Value> for Program {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.instructions[value.index()]
    }
}

/// One line an instruction, for tests and debugging.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &[Value]| {
            values.iter().map(|value| format!("%{}", value.0)).collect::<Vec<_>>().join(", ")
        };
        for (value, Instruction { prim, operands, ty, .. }) in self.instructions() {
            writeln!(f, "%{} = {prim:?} [{}] : {ty}", value.0, list(operands))?;
        }
        write!(f, "return {}", list(&self.results))
    }
}

/// The symbols' values in one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bindings(BTreeMap<Symbol, i64>);

impl Bindings {
    /// A size's value.
    pub fn size(&self, size: &Size) -> Result<i64> {
        let value = size.evaluate(&|symbol| self.0.get(&symbol).copied());
        value.ok_or_else(|| Error::unsupported(format!("no argument decides the size {size}")))
    }

    /// A type's sizes, whose product is checked not to overflow.
    pub fn dims(&self, ty: &Type) -> Result<Vec<usize>> {
        let sizes = ty.dims.iter().map(|size| self.size(size)).collect::<Result<Vec<_>>>()?;
        let dims: Option<Vec<usize>> = sizes.iter().map(|&size| size.try_into().ok()).collect();
        dims.filter(|dims| regraft_tensor::element_count(dims).is_some())
            .ok_or_else(|| Error::invalid(format!("no tensor can have the shape {sizes:?}")))
    }

    /// Checks a program's own requirements; those of a branch or a loop's body apply only if it runs.
    pub fn check(&self, program: &Program) -> Result<()> {
        for Requirement { condition, message, origin } in &program.requirements {
            let holds = match condition {
                Condition::Equal(a, b) => self.size(a)? == self.size(b)?,
                Condition::AtLeast(a, b) => self.size(a)? >= self.size(b)?,
                Condition::BroadcastsTo(from, to) => [1, self.size(to)?].contains(&self.size(from)?),
            };
            if !holds {
                let sizes: Vec<_> =
                    self.0.iter().map(|(symbol, value)| format!("{symbol} = {value}")).collect();
                return Err(
                    Error::invalid(format!("{message}, where {}", sizes.join(", "))).at_origin(*origin)
                );
            }
        }
        Ok(())
    }
}
