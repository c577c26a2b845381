//! A formula on the few adjacent columns that one thread takes.

use regraft_tensor::Size;

use crate::Plan;
use crate::formula::{Op, TermId};
use crate::kernel::Finish;
use crate::loops::{Builder, Lanes, QUAD, Var};
use crate::schedule::evaluate::Row;
use crate::view::{Matrix, Position};

/// How many of these elements a thread takes at once.
pub(super) fn width(count: &Size) -> usize {
    if count.floor_mod(QUAD) == 0 { QUAD } else { 1 }
}

pub(super) struct Span {
    pub(super) first: Size,
    /// By column and term, what has been computed.
    values: Vec<Vec<Option<Var>>>,
}

impl Span {
    pub(super) fn new(row: &Row<'_>, first: Size, width: usize) -> Span {
        Span { first, values: vec![vec![None; row.formula.terms.len()]; width] }
    }

    /// A term in each column.
    pub(super) fn compute(&mut self, b: &mut Builder, row: &Row<'_>, term: TermId) -> Vec<Var> {
        for id in row.formula.missing(term, |id| self.values[0][id].or(row.scalars[id]).is_some()) {
            if let Op::Load(matrix) = &row.formula.terms[id].op {
                let place = row.place(b, matrix, &self.first, &Lanes::Scalar);
                let loaded = b.load_run(place, self.values.len());
                self.give(id, &loaded);
            }
        }
        let columns = self.values.iter_mut().enumerate();
        columns
            .map(|(at, values)| row.complete(b, term, &(&self.first + at), &Lanes::Scalar, values))
            .collect()
    }

    /// Stores the formula's result.
    pub(super) fn write(&mut self, b: &mut Builder, row: &Row<'_>, output: &Matrix) {
        let results = self.compute(b, row, row.formula.result());
        let place = row.place(b, output, &self.first, &Lanes::Scalar);
        b.store_run(place, &results);
    }

    fn give(&mut self, term: TermId, vars: &[Var]) {
        self.values.iter_mut().zip(vars).for_each(|(values, &var)| values[term] = Some(var));
    }
}

/// Finishes and stores the accumulated values of adjacent columns.
pub(super) fn finish(
    b: &mut Builder,
    plan: &Plan,
    finish: &Finish,
    (row, column): (Position, Size),
    sums: &[Var],
) {
    let row = Row::started(b, plan, &finish.formula, row, Size::ZERO);
    let mut span = Span::new(&row, column, sums.len());
    if let Some(term) = finish.formula.terms.iter().position(|term| term.op == Op::Accumulated) {
        span.give(term, sums);
    }
    span.write(b, &row, &finish.output);
}
