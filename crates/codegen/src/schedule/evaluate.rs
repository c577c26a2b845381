//! A formula as statements.

use regraft_prim::{BinaryOp, Comparison, ReduceOp};
use regraft_tensor::Size;

use crate::Plan;
use crate::formula::{Formula, Op, TermId};
use crate::kernel::Finish;
use crate::loops::{Builder, Expr, Lanes, Place, Var};
use crate::view::{Matrix, Position};

/// A formula on one row.
pub(crate) struct Row<'a> {
    plan: &'a Plan,
    pub(crate) formula: &'a Formula,
    row: Position,
    columns: Size,
    /// By term: the scalars that do not vary along the row, once computed.
    pub(crate) scalars: Vec<Option<Var>>,
}

impl<'a> Row<'a> {
    pub(crate) fn new(plan: &'a Plan, formula: &'a Formula, row: Position, columns: Size) -> Row<'a> {
        Row { plan, formula, row, columns, scalars: vec![None; formula.terms.len()] }
    }

    /// A row of a formula that has no reductions, with all computed that does not vary along it.
    pub(crate) fn started(
        b: &mut Builder,
        plan: &'a Plan,
        formula: &'a Formula,
        row: Position,
        columns: Size,
    ) -> Row<'a> {
        let mut row = Row::new(plan, formula, row, columns);
        (0..formula.terms.len())
            .filter(|&id| !formula.terms[id].varies)
            .for_each(|id| row.compute_scalar(b, id));
        row
    }

    /// Computes a term that neither varies nor reduces.
    pub(crate) fn compute_scalar(&mut self, b: &mut Builder, term: TermId) {
        self.scalars[term] = Some(self.term(b, term, &self.scalars, &Size::ZERO, &Lanes::Scalar));
    }

    /// Computes a term at a column, with one other term perhaps `given`. Also returns, by term, all that it computed.
    pub(crate) fn compute(
        &self,
        b: &mut Builder,
        term: TermId,
        column: &Size,
        lanes: &Lanes,
        given: Option<(TermId, Var)>,
    ) -> (Var, Vec<Option<Var>>) {
        let mut values = self.scalars.clone();
        if let Some((id, var)) = given {
            values[id] = Some(var);
        }
        let value = self.complete(b, term, column, lanes, &mut values);
        (b.widen(value, lanes), values)
    }

    /// The same, given and adding to the terms that are at hand in this column.
    pub(crate) fn complete(
        &self,
        b: &mut Builder,
        term: TermId,
        column: &Size,
        lanes: &Lanes,
        values: &mut [Option<Var>],
    ) -> Var {
        values.iter_mut().zip(&self.scalars).for_each(|(value, scalar)| *value = value.or(*scalar));
        for id in self.formula.missing(term, |id| values[id].is_some()) {
            values[id] = Some(self.term(b, id, values, column, lanes));
        }
        values[term].expect("operands come first")
    }

    pub(crate) fn place(&self, b: &mut Builder, matrix: &Matrix, column: &Size, lanes: &Lanes) -> Place {
        self.plan
            .place(b, matrix.rows.buffer, matrix.locate(&self.row, column), lanes)
            .strided(&matrix.column_stride)
    }

    fn term(&self, b: &mut Builder, id: TermId, values: &[Option<Var>], column: &Size, lanes: &Lanes) -> Var {
        let term = &self.formula.terms[id];
        let x: Vec<_> = term
            .operands
            .iter()
            .map(|&operand| b.widen(values[operand].expect("operands come first"), lanes))
            .collect();
        let expr = match &term.op {
            Op::Load(matrix) => Expr::Load(self.place(b, matrix, column, lanes)),
            Op::Literal(tensor) => Expr::Literal(tensor.clone()),
            Op::Position => {
                Expr::Convert(b.compute(Expr::Index(self.row.flat() * &self.columns + column)), term.dtype)
            }
            Op::Unary(op) => Expr::Unary(*op, x[0]),
            Op::Binary(op) => {
                let domain = match op {
                    BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod => {
                        Some(Comparison::NotEqual)
                    }
                    BinaryOp::Pow => Some(Comparison::LessEqual),
                    _ => None,
                };
                if let Some(comparison) = domain.filter(|_| term.dtype.is_integer()) {
                    let zero = b.neutral(ReduceOp::Sum, term.dtype, lanes);
                    let holds = b.compute(Expr::Compare(comparison, zero, x[1]));
                    b.fail_unless(holds);
                }
                Expr::Binary(*op, x[0], x[1])
            }
            Op::Compare(comparison) => Expr::Compare(*comparison, x[0], x[1]),
            Op::Select => Expr::Select(x[0], x[1], x[2]),
            Op::Convert => Expr::Convert(x[0], term.dtype),
            Op::Bitcast => Expr::Bitcast(x[0], term.dtype),
            Op::Accumulated | Op::Reduce(_) | Op::ArgReduce(_) => unreachable!("the schedule supplies these"),
        };
        b.compute(expr)
    }
}

/// Finishes and stores one vector of accumulated values.
pub(crate) fn finish(
    b: &mut Builder,
    plan: &Plan,
    finish: &Finish,
    (row, column): (&Position, &Size),
    lanes: &Lanes,
    accumulated: Var,
) {
    let formula = &finish.formula;
    let row = Row::started(b, plan, formula, row.clone(), Size::ZERO);
    let given = formula.terms.iter().position(|term| term.op == Op::Accumulated).map(|id| (id, accumulated));
    let (result, _) = row.compute(b, formula.result(), column, lanes, given);
    let place = row.place(b, &finish.output, column, lanes);
    b.store(place, result);
}
