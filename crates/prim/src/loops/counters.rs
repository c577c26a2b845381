//! The parts of a loop's state that go up or down by one in each iteration.

use regraft_tensor::Size;

use crate::{BinaryOp, Builder, Comparison, Prim, Program, Value};

pub(super) struct Counters {
    /// By position in the state.
    steps: Vec<Option<i64>>,
}

impl Counters {
    pub(super) fn of(body: &Program) -> Counters {
        let step = |(&before, &after): (&Value, &Value)| {
            let step = match (&body[after].prim, &body[after].operands[..]) {
                (Prim::Binary(BinaryOp::Add), &[x, y] | &[y, x]) if x == before => number(body, y)?,
                (Prim::Binary(BinaryOp::Sub), &[x, y]) if x == before => number(body, y)?.checked_neg()?,
                _ => return None,
            };
            [-1, 1].contains(&step).then_some(step)
        };
        Counters { steps: body.parameters.iter().zip(&body.results).map(step).collect() }
    }

    pub(super) fn step(&self, position: usize) -> Option<i64> {
        self.steps[position]
    }

    /// The first part of the state that is always equal to this one.
    pub(super) fn first_alike(&self, outer: &Builder, initial: &[Value], position: usize) -> usize {
        let start = |at: usize| (outer.dtype(initial[at]), outer.to_sizes(initial[at]));
        let is_alike = |&other: &usize| {
            self.steps[position].is_some()
                && self.steps[other] == self.steps[position]
                && (initial[other] == initial[position]
                    || start(other).1.is_some() && start(other) == start(position))
        };
        (0..position).find(is_alike).unwrap_or(position)
    }

    /// The most iterations that there can be, if a rising counter is held below a known number.
    pub(super) fn most_iterations(
        &self,
        outer: &Builder,
        initial: &[Value],
        condition: &Program,
        body: &Program,
    ) -> Option<i64> {
        let position = |value: Value| condition.parameters.iter().position(|&parameter| parameter == value);
        let start = |at: usize| outer.to_sizes(initial[at])?.first()?.known();
        let bound = |counter: Value, limit: Value| {
            let counter = position(counter).filter(|&at| self.steps[at] == Some(1))?;
            let fixed = position(limit).filter(|&at| body.parameters[at] == body.results[at]);
            number(condition, limit).or_else(|| start(fixed?))?.checked_sub(start(counter)?)
        };
        let (mut is_necessary, mut most) = (vec![false; condition.instructions.len()], None);
        is_necessary[condition.results[0].index()] = true;
        for (value, instruction) in condition.instructions().rev() {
            match (&instruction.prim, &instruction.operands[..]) {
                _ if !is_necessary[value.index()] => {}
                (Prim::Binary(BinaryOp::And), both) => {
                    both.iter().for_each(|x| is_necessary[x.index()] = true)
                }
                (Prim::Compare(Comparison::Less), &[x, y]) => {
                    most = most.into_iter().chain(bound(x, y)).min()
                }
                _ => {}
            }
        }
        most
    }
}

impl Program {
    /// How often the body of this [`Prim::While`] runs, if the sizes alone decide that and meet its condition's requirements.
    pub fn iterations(&self, repeat: Value) -> Option<Size> {
        let (Prim::While { condition, body }, initial) = (&self[repeat].prim, &self[repeat].operands) else {
            return None;
        };
        if condition.instructions.iter().any(|it| it.prim.checks()) {
            return None;
        }
        let counters = Counters::of(body);
        let position = |value: Value| condition.parameters.iter().position(|&parameter| parameter == value);
        let (mut pending, mut least) = (vec![condition.results[0]], None::<Size>);
        while let Some(value) = pending.pop() {
            let test = &condition[condition.before_reshapes(value)];
            match (&test.prim, &test.operands[..]) {
                (Prim::Binary(BinaryOp::And), &[x, y]) if pending.len() < 8 && x != y => {
                    pending.extend([x, y])
                }
                (Prim::Compare(Comparison::Less), &[counter, limit]) => {
                    let counter = position(counter).filter(|&at| counters.steps[at] == Some(1))?;
                    let fixed = position(limit).filter(|&at| body.parameters[at] == body.results[at]);
                    let limit = size(condition, limit).or_else(|| size(self, initial[fixed?]))?;
                    let start = size(self, initial[counter])?;
                    // Their difference must not overflow.
                    if [&limit, &start]
                        .iter()
                        .any(|end| end.known().is_some_and(|n| n.unsigned_abs() > 1 << 60))
                    {
                        return None;
                    }
                    let left = limit - start;
                    least = Some(least.map_or(left.clone(), |least| least.lesser(left)));
                }
                _ => return None,
            }
        }
        Some(least?.greater(0))
    }
}

/// The integer in a scalar that the sizes decide.
fn size(program: &Program, value: Value) -> Option<Size> {
    match &program[value].prim {
        Prim::Sizes(sizes) if sizes.len() == 1 => Some(sizes[0].clone()),
        _ => number(program, value).map(Size::new),
    }
}

/// The integer in a constant scalar.
fn number(program: &Program, value: Value) -> Option<i64> {
    match &program[value].prim {
        Prim::Constant(tensor) if tensor.rank() == 0 && tensor.dtype().is_integer() => {
            Some(tensor.to_i64s().ok()?[0])
        }
        _ => None,
    }
}
