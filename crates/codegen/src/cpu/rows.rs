//! Elementwise work and reductions: for each row, one loop for each reduction and one for the result.

use regraft_prim::{BinaryOp, Comparison, Extreme, ReduceOp};
use regraft_tensor::{DType, Size};

use super::{Context, Effort};
use crate::formula::{Op, TermId};
use crate::kernel::Rows;
use crate::loops::{Builder, Expr, Lanes, Var};
use crate::schedule::evaluate::Row;
use crate::view::Position;

/// A long row is split into tasks of this many columns, and summed in parts this long to keep its rounding error small.
const BLOCK: usize = 4096;

/// A reduction's result comes long after its last element, so this many short rows are done side by side.
const ROWS_AT_ONCE: usize = 4;
const LONGEST_SHORT_ROW: usize = 512;

struct Schedule<'a> {
    context: Context<'a>,
    kernel: &'a Rows,
    /// The last may be repeated, so each step reads all of them before it writes any.
    rows: Vec<Row<'a>>,
    vectors: bool,
    /// A costly term that a reduction leaves in the output's row for later loops, such as a softmax's exponential.
    stashed: Option<TermId>,
}

pub(super) fn schedule(b: &mut Builder, context: Context<'_>, kernel: &Rows) -> Effort {
    let Rows { rows, columns, formula, .. } = kernel;
    let vectors = formula.has_vector_form()
        && (kernel.reduces || is_vector_type(formula.terms[formula.result()].dtype))
        && *columns != 1;
    let splits = !formula.terms.iter().any(|term| term.op.is_reduction());
    let blocks = if splits { columns.ceil_div(BLOCK) } else { Size::ONE };
    let (first, count) = context.rows_of(rows);
    let are_many_and_short =
        context.plan.typical(rows) >= 8 * ROWS_AT_ONCE && context.plan.typical(columns) <= LONGEST_SHORT_ROW;
    let height = if vectors && !splits && are_many_and_short { ROWS_AT_ONCE } else { 1 };
    let tasks = b.for_tasks([count.ceil_div(height), blocks.clone()], |b, [group, block]| {
        let row = |offset: usize| {
            let row = &group * height + offset;
            let is_there = offset == 0 || count.floor_mod(height) == 0;
            let row = if is_there { row } else { b.index(row.lesser(&count - 1)) };
            Row::new(context.plan, formula, Position::new([(&(&first + row), rows)]), columns.clone())
        };
        let rows = (0..height).map(row).collect();
        let mut schedule = Schedule { context, kernel, rows, vectors, stashed: None };
        schedule.scalars(b);
        match (kernel.reduces, blocks == 1) {
            (true, _) => schedule.write(b, &Size::ZERO, &Lanes::Scalar),
            (_, true) => {
                schedule.for_columns(b, &Size::ZERO, columns, |b, at, lanes| schedule.write(b, &at, &lanes))
            }
            _ => {
                let start = block * BLOCK;
                let count = b.index((columns - &start).lesser(BLOCK));
                schedule.for_columns(b, &start, &count, |b, at, lanes| schedule.write(b, &at, &lanes));
            }
        }
    });
    let cost: usize = formula
        .terms
        .iter()
        .filter(|term| term.varies)
        .map(|term| if term.op.is_costly() { 16 } else { 2 })
        .sum();
    let steps = if vectors { columns.ceil_div(context.lanes()) } else { columns.clone() };
    Effort { tasks, work: rows * steps * (cost + 2) }
}

fn is_vector_type(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::Bool)
}

impl Schedule<'_> {
    /// Computes all that is the same along the row.
    fn scalars(&mut self, b: &mut Builder) {
        let terms = &self.kernel.formula.terms;
        for (id, term) in terms.iter().enumerate().filter(|(_, term)| !term.varies) {
            match term.op {
                Op::Reduce(op) => {
                    let stash = self.worth_stashing(term.operands[0]);
                    let totals = self.reduce(b, op, term.operands[0], stash);
                    self.rows.iter_mut().zip(totals).for_each(|(row, total)| row.scalars[id] = Some(total));
                    self.stashed = stash.or(self.stashed);
                }
                Op::ArgReduce(extreme) => {
                    for row in 0..self.rows.len() {
                        let position = self.arg_reduce(b, &self.rows[row], extreme, term.operands[0]);
                        self.rows[row].scalars[id] = Some(position);
                    }
                }
                _ => self.rows.iter_mut().for_each(|row| row.compute_scalar(b, id)),
            }
        }
    }

    fn worth_stashing(&self, reduced: TermId) -> Option<TermId> {
        let formula = &self.kernel.formula;
        let (later, dtype) =
            (formula.per_column(formula.result(), self.stashed), formula.terms[formula.result()].dtype);
        let is_shared = |id: &TermId| formula.terms[*id].dtype == dtype && later.contains(id);
        let is_slow = |id: &TermId| {
            formula.terms[*id].op.is_costly() || formula.terms[*id].op == Op::Binary(BinaryOp::Div)
        };
        let last = formula.per_column(reduced, self.stashed).into_iter().rfind(is_shared)?;
        (!self.kernel.reduces && formula.per_column(last, self.stashed).iter().any(is_slow)).then_some(last)
    }

    fn for_columns(
        &self,
        b: &mut Builder,
        start: &Size,
        count: &Size,
        mut body: impl FnMut(&mut Builder, Size, Lanes),
    ) {
        if self.vectors {
            b.for_vectors(start, count, self.context.is_ragged(&self.kernel.columns), body);
        } else {
            b.for_range(start.clone(), start + count, 1, |b, at| body(b, at, Lanes::Scalar));
        }
    }

    fn compute(
        &self,
        b: &mut Builder,
        row: &Row<'_>,
        term: TermId,
        (at, lanes): (&Size, &Lanes),
    ) -> (Var, Vec<Option<Var>>) {
        let is_needed = |stashed: &TermId| self.kernel.formula.per_column(term, None).contains(stashed);
        let given = self.stashed.filter(is_needed).map(|stashed| {
            let place = row.place(b, &self.kernel.output, at, lanes);
            (stashed, b.compute(Expr::Load(place)))
        });
        row.compute(b, term, at, lanes, given)
    }

    fn write(&self, b: &mut Builder, at: &Size, lanes: &Lanes) {
        let result = |row| self.compute(b, row, self.kernel.formula.result(), (at, lanes)).0;
        let results: Vec<_> = self.rows.iter().map(result).collect();
        self.store(b, results, (at, lanes));
    }

    fn store(&self, b: &mut Builder, values: impl IntoIterator<Item = Var>, (at, lanes): (&Size, &Lanes)) {
        for (row, value) in self.rows.iter().zip(values) {
            let place = row.place(b, &self.kernel.output, at, lanes);
            b.store(place, value);
        }
    }

    /// Gives each row's total.
    fn reduce(&self, b: &mut Builder, op: ReduceOp, term: TermId, stash: Option<TermId>) -> Vec<Var> {
        let (dtype, columns) = (self.kernel.formula.terms[term].dtype, &self.kernel.columns);
        let is_short = Size::from(BLOCK).is_at_least(columns);
        let wide = if dtype == DType::F32 && op == ReduceOp::Sum && !(is_short && self.vectors) {
            DType::F64
        } else {
            dtype
        };
        let totals: Vec<_> = self.rows.iter().map(|_| b.neutral(op, wide, &Lanes::Scalar)).collect();
        let add_to_total = |b: &mut Builder, row: usize, value: Var| {
            let value = b.compute(Expr::Convert(value, wide));
            b.accumulate(op, totals[row], value);
        };
        b.for_range(Size::ZERO, columns.clone(), BLOCK, |b, start| {
            let count = b.index((columns - &start).lesser(BLOCK));
            let partials: Vec<_> = self
                .rows
                .iter()
                .filter(|_| self.vectors)
                .map(|_| b.neutral(op, dtype, &Lanes::Full))
                .collect();
            self.for_columns(b, &start, &count, |b, at, lanes| {
                let computed: Vec<_> =
                    self.rows.iter().map(|row| self.compute(b, row, term, (&at, &lanes))).collect();
                self.store(b, computed.iter().filter_map(|(_, terms)| terms[stash?]), (&at, &lanes));
                for (row, (mut value, _)) in computed.into_iter().enumerate() {
                    if let Lanes::First(count) = &lanes {
                        let (first, neutral) =
                            (b.compute(Expr::FirstLanes(count.clone())), b.neutral(op, dtype, &Lanes::Full));
                        value = b.compute(Expr::Select(first, value, neutral));
                    }
                    match partials.get(row) {
                        Some(&partial) => b.accumulate(op, partial, value),
                        None => add_to_total(b, row, value),
                    }
                }
            });
            for (row, partial) in partials.into_iter().enumerate() {
                let folded = b.compute(Expr::Fold(op, partial));
                add_to_total(b, row, folded);
            }
        });
        totals.iter().map(|&total| b.compute(Expr::Convert(total, dtype))).collect()
    }

    fn arg_reduce(&self, b: &mut Builder, row: &Row<'_>, extreme: Extreme, term: TermId) -> Var {
        let (first, _) = self.compute(b, row, term, (&Size::ZERO, &Lanes::Scalar));
        let (best, position) = (b.compute(Expr::Copy(first)), b.compute(Expr::Index(Size::ZERO)));
        b.for_range(Size::ONE, self.kernel.columns.clone(), 1, |b, at| {
            let (value, _) = self.compute(b, row, term, (&at, &Lanes::Scalar));
            let (low, high) = if extreme == Extreme::Least { (value, best) } else { (best, value) };
            let beats = b.compute(Expr::Compare(Comparison::Less, low, high));
            // Any number beats a NaN.
            let best_is_number = b.compute(Expr::Compare(Comparison::Equal, best, best));
            let is_number = b.compute(Expr::Compare(Comparison::Equal, value, value));
            let takes = b.compute(Expr::Select(best_is_number, beats, is_number));
            let here = b.compute(Expr::Index(at));
            b.set(position, Expr::Select(takes, here, position));
            b.set(best, Expr::Select(takes, value, best));
        });
        position
    }
}
