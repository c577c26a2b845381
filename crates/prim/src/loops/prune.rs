//! Drops the state, the arguments and the results of loops and branches that nothing needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::uses;
use crate::{Instruction, Prim, Program, Value};

/// The program with only the `wanted` results, and still all its parameters.
pub(super) fn for_results(program: &Program, wanted: &[bool]) -> Program {
    let (mut program, results) = (program.clone(), chosen(&program.results, wanted));
    let mut is_live = vec![false; program.instructions.len()];
    results.iter().for_each(|result| is_live[result.index()] = true);
    // By branch or loop: the results that are taken, and then whether it keeps each.
    let (mut taken, mut kept) = (BTreeMap::<usize, BTreeSet<usize>>::new(), BTreeMap::new());
    for (index, instruction) in program.instructions.iter_mut().enumerate().rev() {
        if !is_live[index] && !instruction.prim.checks() {
            continue;
        }
        if let Prim::Result(result) = instruction.prim {
            taken.entry(instruction.operands[0].index()).or_default().insert(result);
        }
        kept.extend(
            shrink(instruction, &taken.remove(&index).unwrap_or_default()).map(|keeps| (index, keeps)),
        );
        instruction.operands.iter().for_each(|operand| is_live[operand.index()] = true);
    }
    for instruction in &mut program.instructions {
        if let Prim::Result(result) = &mut instruction.prim
            && let Some(keeps) = kept.get(&instruction.operands[0].index())
        {
            *result = keeps[..*result].iter().filter(|&&keep| keep).count();
        }
    }
    program.without_dead_code(&results)
}

/// Leaves a branch or a loop only what these results need, and returns which results it still has.
fn shrink(instruction: &mut Instruction, taken: &BTreeSet<usize>) -> Option<Vec<bool>> {
    let count = instruction.prim.regions().last()?.results.len();
    let mut keeps: Vec<_> = (0..count).map(|result| taken.contains(&result)).collect();
    match &mut instruction.prim {
        Prim::If { then, otherwise } => {
            let (first, second) = (for_results(then, &keeps), for_results(otherwise, &keeps));
            let needed = either(&needed_parameters(&first), &needed_parameters(&second));
            (*then, *otherwise) = (with_parameters(first, &needed), with_parameters(second, &needed));
            instruction.operands = chosen(&instruction.operands, &[&[true], &needed[..]].concat()).into();
        }
        Prim::While { condition, body } => {
            let test = for_results(condition, &[true]);
            keeps = either(&keeps, &needed_parameters(&test));
            let step = loop {
                let step = for_results(body, &keeps);
                match either(&keeps, &needed_parameters(&step)) {
                    more if more == keeps => break step,
                    more => keeps = more,
                }
            };
            (*condition, *body) = (with_parameters(test, &keeps), with_parameters(step, &keeps));
            instruction.operands = chosen(&instruction.operands, &keeps).into();
        }
        _ => return None,
    }
    Some(keeps)
}

fn needed_parameters(program: &Program) -> Vec<bool> {
    let uses = uses(program);
    program.parameters.iter().map(|parameter| uses[parameter.index()] > 0).collect()
}

fn with_parameters(mut program: Program, keeps: &[bool]) -> Arc<Program> {
    program.parameters = chosen(&program.parameters, keeps);
    for (position, parameter) in program.parameters.iter().enumerate() {
        program.instructions[parameter.index()].prim = Prim::Parameter(position);
    }
    let results = program.results.clone();
    Arc::new(program.without_dead_code(&results))
}

fn chosen(values: &[Value], keeps: &[bool]) -> Vec<Value> {
    values.iter().zip(keeps).filter_map(|(&value, &keep)| keep.then_some(value)).collect()
}

fn either(a: &[bool], b: &[bool]) -> Vec<bool> {
    a.iter().zip(b).map(|(&a, &b)| a || b).collect()
}
