//! Takes out of loops the work that need not be done one iteration at a time.

mod counters;
mod finals;
mod hoist;
mod prune;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Builder, Folding, Instruction, Prim, Program, Result, Value};

/// Pruning takes time that is exponential in the depth of loops.
const DEEPEST_NESTING: usize = 8;

impl Program {
    /// The same computation with less in its loops.
    ///
    /// - What is the same in every iteration is computed once, unless it can fail.
    /// - A product of row `i` of a tensor with fixed weights becomes row `i` of one large product. If the row is
    ///   joined to something else first, the product is split, which regroups its sums.
    /// - State goes if nothing needs it, or if its last value follows from the counter.
    ///
    /// Once work has left a body, the body's requirements hold even for a run without iterations.
    pub fn optimize_loops(self) -> Result<Program> {
        if !(1..=DEEPEST_NESTING).contains(&nesting(&self)) {
            return Ok(self);
        }
        let hoisted = hoist_all(&self)?;
        Ok(prune::for_results(&hoisted, &vec![true; hoisted.results.len()]))
    }
}

fn nesting(program: &Program) -> usize {
    let regions = program.instructions.iter().flat_map(|instruction| instruction.prim.regions());
    regions.map(|region| 1 + nesting(region)).max().unwrap_or(0)
}

/// Inner loops go first, so that what leaves one may leave the next.
fn hoist_all(program: &Program) -> Result<Program> {
    let mut b = Builder::new(Folding::Compact);
    b.require_all(program)?;
    let (mut values, mut loops) = (BTreeMap::new(), BTreeMap::<Value, Vec<Value>>::new());
    for (value, instruction) in program.instructions() {
        let operands = || Vec::from_iter(instruction.operands.iter().map(|operand| values[operand]));
        let copy = match &instruction.prim {
            Prim::While { condition, body } => {
                let (condition, body) = (hoist_all(condition)?, hoist_all(body)?);
                loops.insert(
                    value,
                    hoist::repeat(&mut b, instruction.origin, &operands(), &condition, &body)?,
                );
                continue;
            }
            Prim::Result(index) if let Some(last) = loops.get(&instruction.operands[0]) => last[*index],
            Prim::If { then, otherwise } => {
                let prim =
                    Prim::If { then: Arc::new(hoist_all(then)?), otherwise: Arc::new(hoist_all(otherwise)?) };
                b.copy(&Instruction { prim, ..instruction.clone() }, &operands())?
            }
            _ => b.copy(instruction, &operands())?,
        };
        values.insert(value, copy);
    }
    Ok(b.finish(&Vec::from_iter(program.results.iter().map(|result| values[result]))))
}

/// By value, how many instructions and results take it.
fn uses(program: &Program) -> Vec<usize> {
    let mut uses = vec![0; program.instructions.len()];
    let operands = program.instructions.iter().flat_map(|instruction| &instruction.operands);
    operands.chain(&program.results).for_each(|value| uses[value.index()] += 1);
    uses
}
