//! Branches and loops.

use std::sync::Arc;

use regraft_tensor::DType;

use crate::{Builder, Dims, Prim, Program, Result, Type, Value};

impl Builder {
    /// Builds a nested program, whose parameters have the types of `arguments`.
    pub fn region<E>(
        &self,
        arguments: &[Value],
        build: impl FnOnce(&mut Builder, &[Value]) -> Result<Vec<Value>, E>,
    ) -> Result<Program, E> {
        let mut inner = Builder::new(self.folding);
        inner.set_origin(self.origin);
        let parameters: Vec<_> =
            arguments.iter().map(|&argument| inner.parameter(self.ty(argument).clone())).collect();
        let results = build(&mut inner, &parameters)?;
        Ok(inner.finish(&results))
    }

    /// Runs one of two regions over `arguments`, as the boolean scalar `condition` decides.
    pub fn branch(
        &mut self,
        condition: Value,
        arguments: &[Value],
        then: Program,
        otherwise: Program,
    ) -> Result<Vec<Value>> {
        let results = types(&then, then.results());
        self.require_types("a branch's condition", &[self.ty(condition).clone()], &[boolean()])?;
        self.require_types("the other branch's results", &types(&otherwise, otherwise.results()), &results)?;
        self.require_arguments(arguments, &[&then, &otherwise])?;
        let prim = Prim::If { then: Arc::new(then), otherwise: Arc::new(otherwise) };
        Ok(self.push_region(prim, &[&[condition], arguments].concat(), results))
    }

    /// Applies the region `body` to `state` for as long as the region `condition` holds of it.
    pub fn repeat_while(&mut self, state: &[Value], condition: Program, body: Program) -> Result<Vec<Value>> {
        let results = types(&body, body.parameters());
        self.require_types("a loop's condition", &types(&condition, condition.results()), &[boolean()])?;
        self.require_types("a loop's next state", &types(&body, body.results()), &results)?;
        self.require_arguments(state, &[&condition, &body])?;
        Ok(self.push_region(
            Prim::While { condition: Arc::new(condition), body: Arc::new(body) },
            state,
            results,
        ))
    }

    fn require_arguments(&self, arguments: &[Value], regions: &[&Program]) -> Result<()> {
        let found: Vec<_> = arguments.iter().map(|&argument| self.ty(argument).clone()).collect();
        regions.iter().try_for_each(|region| {
            self.require_types("the arguments", &found, &types(region, region.parameters()))
        })
    }

    fn require_types(&self, what: &str, found: &[Type], expected: &[Type]) -> Result<()> {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        self.require_that(found == expected, || {
            format!("{what} should be ({}), not ({})", list(expected), list(found))
        })
    }

    fn push_region(&mut self, prim: Prim, operands: &[Value], results: Vec<Type>) -> Vec<Value> {
        let region = self.push(prim, operands, Type { dtype: DType::Unknown, dims: Dims::new() });
        results
            .into_iter()
            .enumerate()
            .map(|(index, ty)| self.push(Prim::Result(index), &[region], ty))
            .collect()
    }
}

fn boolean() -> Type {
    Type { dtype: DType::Bool, dims: Dims::new() }
}

fn types(program: &Program, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| program[value].ty.clone()).collect()
}
