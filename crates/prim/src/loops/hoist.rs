//! Rebuilds one loop, with each instruction placed inside it or before it.

use std::collections::BTreeMap;

use regraft_tensor::Size;

use super::counters::Counters;
use super::finals::Finals;
use super::rows::{self, Row};
use crate::{BinaryOp, Builder, Folding, Instruction, Origin, Prim, Program, Result, Type, Value};

/// Where a value of the old loop is now.
#[derive(Clone, Copy)]
pub(super) enum Placed {
    /// It is the same in every iteration, and is this value before the loop.
    Invariant(Value),
    /// It follows from the counters and the invariants.
    Counted(Value),
    Row(Row),
    Varying(Value),
}

/// The new condition or the new body.
#[derive(Default)]
struct Part {
    parameters: Vec<Value>,
    /// By value before the loop.
    imported: BTreeMap<Value, Value>,
}

struct Hoister<'a> {
    outer: &'a mut Builder,
    inner: Builder,
    part: Part,
    /// The new loop's initial state: what changes, and then the invariants that it has been found to need.
    state: Vec<Value>,
    changing: usize,
    most_iterations: Option<i64>,
    /// Work that leaves a body takes its requirements along, which is worth it only for products.
    may_move_work: bool,
    has_moved_work: bool,
}

/// Adds the loop to `outer`, and returns its last state.
pub(super) fn repeat(
    outer: &mut Builder,
    origin: Origin,
    initial: &[Value],
    condition: &Program,
    body: &Program,
) -> Result<Vec<Value>> {
    let counters = Counters::of(body);
    let alike: Vec<_> = (0..initial.len()).map(|at| counters.first_alike(outer, initial, at)).collect();
    let changing: Vec<_> =
        (0..initial.len()).filter(|&at| alike[at] == at && body.parameters[at] != body.results[at]).collect();
    let slot = |at: usize| changing.binary_search(&alike[at]).ok();
    let mut hoister = Hoister {
        most_iterations: counters.most_iterations(outer, initial, condition, body),
        outer,
        inner: Builder::new(Folding::Compact),
        part: Part::default(),
        state: changing.iter().map(|&at| initial[at]).collect(),
        changing: changing.len(),
        may_move_work: true,
        has_moved_work: false,
    };
    let arguments = |hoister: &mut Hoister<'_>| {
        hoister.inner.set_origin(origin);
        let argument = |at: usize| match (slot(at), counters.step(at)) {
            (None, _) => Placed::Invariant(initial[at]),
            (Some(slot), Some(_)) => Placed::Counted(hoister.parameter(slot)),
            (Some(slot), None) => Placed::Varying(hoister.parameter(slot)),
        };
        (0..initial.len()).map(argument).collect::<Vec<_>>()
    };

    let given = arguments(&mut hoister);
    let proceeds = hoister.program(condition, &given)?[condition.results[0].index()];
    let proceeds = hoister.inside(proceeds)?;
    let mut test = std::mem::replace(&mut hoister.inner, Builder::new(Folding::Compact));
    let taken = std::mem::take(&mut hoister.part).parameters.len();

    let given = arguments(&mut hoister);
    let is_product = |instruction: &Instruction| matches!(instruction.prim, Prim::MatMul | Prim::Conv { .. });
    hoister.may_move_work = body.requirements.is_empty() || body.instructions.iter().any(is_product);
    let placed = hoister.program(body, &given)?;
    let next = changing.iter().map(|&at| hoister.inside(placed[body.results[at].index()]));
    let mut next = next.collect::<Result<Vec<_>>>()?;
    next.extend((changing.len()..hoister.state.len()).map(|slot| hoister.parameter(slot)));

    let Hoister { outer, inner, state, .. } = hoister;
    for &value in &state[taken..] {
        test.parameter(outer.ty(value).clone());
    }
    outer.set_origin(origin);
    let last = outer.repeat_while(&state, test.finish(&[proceeds]), inner.finish(&next))?;
    let last: Vec<_> = (0..initial.len()).map(|at| slot(at).map_or(initial[at], |slot| last[slot])).collect();
    Finals { condition, body, counters: &counters, placed: &placed, initial, last: &last }.shortcuts(outer)
}

impl Hoister<'_> {
    /// By value, where it went.
    fn program(&mut self, program: &Program, arguments: &[Placed]) -> Result<Vec<Placed>> {
        let mut placed: Vec<Placed> = Vec::new();
        self.has_moved_work = false;
        for (_, instruction) in program.instructions() {
            let operands =
                |of: &Instruction| Vec::from_iter(of.operands.iter().map(|operand| placed[operand.index()]));
            placed.push(match (&instruction.prim, &operands(instruction)[..]) {
                (Prim::Parameter(index), _) => arguments[*index],
                (Prim::MatMul, &[Placed::Varying(_), Placed::Invariant(weights)])
                    if let joined = &program[instruction.operands[0]]
                        && joined.prim == Prim::Concat(1)
                        && joined.ty.dims.len() == 2
                        && operands(joined).iter().any(is_row) =>
                {
                    self.split_product(instruction, &operands(joined), weights)?
                }
                (_, operands) => self.place(instruction, operands)?,
            });
        }
        self.inner.require_all(program)?;
        if self.has_moved_work {
            self.outer.require_all(program)?;
        }
        Ok(placed)
    }

    fn place(&mut self, instruction: &Instruction, operands: &[Placed]) -> Result<Placed> {
        let invariant =
            |operand: &Placed| if let Placed::Invariant(value) = operand { Some(*value) } else { None };
        let is_safe =
            !may_fail(instruction) && (self.may_move_work || matches!(instruction.prim, Prim::Constant(_)));
        if let Some(operands) = operands.iter().map(invariant).collect::<Option<Vec<_>>>().filter(|_| is_safe)
        {
            self.has_moved_work |= !matches!(instruction.prim, Prim::Constant(_));
            return self.outer.copy(instruction, &operands).map(Placed::Invariant);
        }
        let inside = operands.iter().map(|&operand| self.inside(operand)).collect::<Result<Vec<_>>>()?;
        let value = self.inner.copy(instruction, &inside)?;
        self.outer.set_origin(instruction.origin);
        let is_counted = |operand: &Placed| matches!(operand, Placed::Invariant(_) | Placed::Counted(_));
        let row = match (&instruction.prim, operands) {
            (&Prim::Gather { axis, batch_dims: 0 }, &[Placed::Invariant(x), Placed::Counted(index)])
                if self.may_move_work
                    && self.inner.ty(index).count() == 1
                    && self.reads_most_of(&self.outer.ty(x).dims[axis]) =>
            {
                let index = self.inner.before_reshapes(index);
                Some(rows::of_gather(self.outer, x, axis, &instruction.ty, index, value)?)
            }
            _ if !is_safe => None,
            _ if operands.iter().all(is_counted) && instruction.ty.dtype.is_integer() => {
                return Ok(Placed::Counted(value));
            }
            (Prim::Compare(_), _) if operands.iter().all(is_counted) => return Ok(Placed::Counted(value)),
            _ => rows::lift(self.outer, instruction, operands, value)?,
        };
        let Some(mut row) = row else { return Ok(Placed::Varying(value)) };
        // A view of a row costs less than to fetch another.
        if row.saves_work && !matches!(instruction.prim, Prim::Reshape | Prim::Slice(_) | Prim::Transpose(_))
        {
            let (table, index) = (self.import(row.table)?, self.inner.reshape(row.index, &[])?);
            self.inner.set_origin(instruction.origin);
            (row.value, self.has_moved_work) = (self.inner.gather(table, index, 0, 0)?, true);
        }
        Ok(Placed::Row(row))
    }

    /// To compute every row ahead is a waste in a loop that stops after a few.
    fn reads_most_of(&self, rows: &Size) -> bool {
        self.most_iterations.is_none_or(|most| !rows.is_at_least(most.saturating_mul(2).max(1)))
    }

    /// `concat(parts) × weights` as a sum of products, so that those of rows can leave the loop.
    fn split_product(&mut self, product: &Instruction, parts: &[Placed], weights: Value) -> Result<Placed> {
        let (mut start, mut total) = (Size::ZERO, None);
        let like = |prim: Prim, ty: &Type| Instruction { prim, ty: ty.clone(), ..product.clone() };
        for run in parts.chunk_by(|a, b| is_row(a) == is_row(b)) {
            let width: Size = run.iter().map(|&part| self.ty(part).dims[1].clone()).sum();
            let ty = Type::new(product.ty.dtype, [&product.ty.dims[0], &width]);
            let left = if let [only] = run { *only } else { self.place(&like(Prim::Concat(1), &ty), run)? };
            self.outer.set_origin(product.origin);
            let right = self.outer.slice_axis(weights, 0, start.clone(), width.clone(), 1)?;
            let term = self.place(product, &[left, Placed::Invariant(right)])?;
            total = Some(match total {
                Some(total) => self.place(&like(Prim::Binary(BinaryOp::Add), &product.ty), &[total, term])?,
                None => term,
            });
            start = start + width;
        }
        Ok(total.expect("a concatenation has parts"))
    }

    fn ty(&self, placed: Placed) -> &Type {
        match placed {
            Placed::Invariant(value) => self.outer.ty(value),
            Placed::Counted(value) | Placed::Varying(value) | Placed::Row(Row { value, .. }) => {
                self.inner.ty(value)
            }
        }
    }

    fn inside(&mut self, placed: Placed) -> Result<Value> {
        match placed {
            Placed::Invariant(value) => self.import(value),
            Placed::Counted(value) | Placed::Varying(value) | Placed::Row(Row { value, .. }) => Ok(value),
        }
    }

    /// A value from before the loop, inside it. Constants and broadcasts stay in sight of the kernels that use them.
    fn import(&mut self, value: Value) -> Result<Value> {
        if let Some(&known) = self.part.imported.get(&value) {
            return Ok(known);
        }
        let instruction = self.outer.instruction(value).clone();
        let inside = match instruction.prim {
            Prim::Constant(_) => self.inner.copy(&instruction, &[])?,
            Prim::Broadcast => {
                let source = self.import(instruction.operands[0])?;
                self.inner.copy(&instruction, &[source])?
            }
            _ => {
                let known = (self.changing..self.state.len()).find(|&slot| self.state[slot] == value);
                let slot = known.unwrap_or_else(|| {
                    self.state.push(value);
                    self.state.len() - 1
                });
                self.parameter(slot)
            }
        };
        self.part.imported.insert(value, inside);
        Ok(inside)
    }

    fn parameter(&mut self, slot: usize) -> Value {
        for &value in self.state.iter().take(slot + 1).skip(self.part.parameters.len()) {
            self.part.parameters.push(self.inner.parameter(self.outer.ty(value).clone()));
        }
        self.part.parameters[slot]
    }
}

fn is_row(placed: &Placed) -> bool {
    matches!(placed, Placed::Row(_))
}

/// Such an instruction may only run when the old loop would have run it.
fn may_fail(instruction: &Instruction) -> bool {
    use BinaryOp::{Div, FloorDiv, FloorMod, Pow, Rem};
    match instruction.prim {
        Prim::Binary(Div | Rem | FloorDiv | FloorMod | Pow) => instruction.ty.dtype.is_integer(),
        Prim::Gather { .. } | Prim::Scatter(_) | Prim::Check(_) => true,
        Prim::If { .. } | Prim::While { .. } | Prim::Result(_) => true,
        _ => false,
    }
}
