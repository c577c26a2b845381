//! Runs whole programs.

use regraft_tensor::Tensor;
use smallvec::SmallVec;

use super::apply;
use crate::{Bindings, Instruction, Prim, Program, Result, Value};

impl Program {
    /// Computes the results from the arguments. An error has the [`Origin`](crate::Origin) of what failed.
    pub fn run(&self, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        Runner::new(self).run(arguments, &self.bind(arguments)?)
    }
}

/// A program, with when each of its values can be freed.
struct Runner<'a> {
    program: &'a Program,
    /// By value, its last user; `None` for a result of the program.
    last_users: Vec<Option<Value>>,
}

/// What an instruction made: one tensor, a region's several, or none once they are freed.
type Slot = SmallVec<[Tensor; 1]>;

impl<'a> Runner<'a> {
    fn new(program: &'a Program) -> Runner<'a> {
        let mut last_users = vec![None; program.instructions().len()];
        for (value, instruction) in program.instructions() {
            instruction.operands.iter().for_each(|operand| last_users[operand.index()] = Some(value));
        }
        program.results().iter().for_each(|result| last_users[result.index()] = None);
        Runner { program, last_users }
    }

    fn run(&self, arguments: &[Tensor], bindings: &Bindings) -> Result<Vec<Tensor>> {
        let mut slots: Vec<Slot> = Vec::with_capacity(self.last_users.len());
        for (value, instruction) in self.program.instructions() {
            let slot = step(instruction, &slots, arguments, bindings);
            slots.push(slot.map_err(|error| error.at_origin(instruction.origin))?);
            for operand in &instruction.operands {
                if self.last_users[operand.index()] == Some(value) {
                    slots[operand.index()].clear();
                }
            }
        }
        Ok(self.program.results().iter().map(|result| slots[result.index()][0].clone()).collect())
    }
}

fn step(
    instruction: &Instruction,
    slots: &[Slot],
    arguments: &[Tensor],
    bindings: &Bindings,
) -> Result<Slot> {
    let Instruction { prim, operands, ty, .. } = instruction;
    let operands_from = |first: usize| operands[first..].iter().map(|operand| &slots[operand.index()][0]);
    let holds = |condition: &Tensor| condition.values::<bool>().map(|values| values[0]);
    let tensor = match prim {
        Prim::Parameter(index) => arguments[*index].clone(),
        Prim::Result(index) => slots[operands[0].index()][*index].clone(),
        Prim::If { then, otherwise } => {
            let branch = if holds(&slots[operands[0].index()][0])? { then } else { otherwise };
            bindings.check(branch)?;
            let arguments: Vec<_> = operands_from(1).cloned().collect();
            return Ok(Runner::new(branch).run(&arguments, bindings)?.into());
        }
        Prim::While { condition, body } => {
            bindings.check(condition)?;
            let body_check = bindings.check(body);
            let (condition, body) = (Runner::new(condition), Runner::new(body));
            let mut state: Vec<_> = operands_from(0).cloned().collect();
            while holds(&condition.run(&state, bindings)?[0])? {
                body_check.clone()?;
                state = body.run(&state, bindings)?;
            }
            return Ok(state.into());
        }
        _ => apply(prim, &operands_from(0).collect::<SmallVec<[_; 3]>>(), ty, bindings)?,
    };
    Ok([tensor].into())
}
