//! Branches and loops.

use std::sync::Arc;

use regraft_prim::Program;
use regraft_tensor::{DType, Size};

use super::Step;
use super::planner::Planner;
use crate::Unsupported;
use crate::view::View;

impl Planner {
    /// `operands` are the condition, then the arguments.
    pub(super) fn branch(
        &mut self,
        operands: &[View],
        then: &Arc<Program>,
        otherwise: &Arc<Program>,
    ) -> Result<Vec<View>, Unsupported> {
        let condition = self.copied(&operands[0]).buffer;
        let results: Vec<_> = then
            .results()
            .iter()
            .map(|&result| self.scratch(then[result].ty.dtype, &then[result].ty.dims))
            .collect();
        let then = self.region(then, &operands[1..], &results)?;
        let otherwise = self.region(otherwise, &operands[1..], &results)?;
        self.plan.steps.push(Step::If { condition, then, otherwise });
        Ok(results)
    }

    pub(super) fn repeat(
        &mut self,
        initial: &[View],
        condition: &Arc<Program>,
        body: &Arc<Program>,
        iterations: Option<Size>,
    ) -> Result<Vec<View>, Unsupported> {
        // State that the body passes on unchanged, such as weights, stays where it is.
        let changes = body.parameters().iter().zip(body.results()).map(|(before, after)| before != after);
        let state: Vec<_> = initial
            .iter()
            .zip(changes)
            .map(|(view, changes)| if changes { self.copied(view) } else { view.clone() })
            .collect();
        if let Some((times, _)) = iterations.zip(self.target.gpu()) {
            let body = self.region(body, &state, &state)?;
            self.plan.steps.extend([Step::Require(condition.clone()), Step::Repeat { times, body }]);
            return Ok(state);
        }
        let holds = self.scratch(DType::Bool, &[]);
        let test = self.region(condition, &state, std::slice::from_ref(&holds))?;
        let body = self.region(body, &state, &state)?;
        self.plan.steps.push(Step::While { test, condition: holds.buffer, body });
        Ok(state)
    }

    /// The steps that run a nested program and leave its results in `destinations`.
    fn region(
        &mut self,
        program: &Arc<Program>,
        arguments: &[View],
        destinations: &[View],
    ) -> Result<Vec<Step>, Unsupported> {
        let outer = std::mem::replace(&mut self.plan.steps, vec![Step::Require(program.clone())]);
        let first_buffer = self.plan.buffers.len();
        let results = self.program(program, arguments)?;
        let mut moves: Vec<_> =
            results.into_iter().zip(destinations).filter(|(from, to)| from != *to).collect();
        // A result that is a view of the old state has to be saved before any of that is overwritten.
        for (from, _) in &mut moves {
            if destinations.iter().any(|destination| destination.buffer == from.buffer) {
                *from = self.copied(from);
            }
        }
        for index in 0..moves.len() {
            let (from, to) = moves[index].clone();
            if from.buffer.0 >= first_buffer && self.coalesce(&from, to) {
                let sources = moves.iter_mut().map(|(source, _)| source);
                sources
                    .filter(|source| source.buffer == from.buffer)
                    .for_each(|source| source.buffer = to.buffer);
            }
        }
        moves.iter().for_each(|(from, to)| self.copy(from, to));
        Ok(std::mem::replace(&mut self.plan.steps, outer))
    }
}
