//! Fused arithmetic: what a kernel computes for each element of its output.

use regraft_prim::{BinaryOp, Comparison, Extreme, ReduceOp, UnaryOp};
use regraft_tensor::{DType, Tensor};

use crate::view::Matrix;

/// A position in [`Formula::terms`].
pub(crate) type TermId = usize;

/// A small expression graph over one matrix of positions. Each term follows its operands; the last is the result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Formula {
    pub(crate) terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub(crate) op: Op,
    pub(crate) operands: Vec<TermId>,
    pub(crate) dtype: DType,
    /// Whether it differs from column to column. The others are computed once a row.
    pub(crate) varies: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Load(Matrix),
    /// A scalar.
    Literal(Tensor),
    /// The row-major position.
    Position,
    /// What the product or window that this formula finishes has accumulated.
    Accumulated,
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    Select,
    Convert,
    /// Between types of one width.
    Bitcast,
    /// Over the row.
    Reduce(ReduceOp),
    /// Over the row.
    ArgReduce(Extreme),
}

impl Op {
    pub(crate) fn is_reduction(&self) -> bool {
        matches!(self, Op::Reduce(_) | Op::ArgReduce(_))
    }

    /// Whether it takes many instructions, as an exponential does.
    pub(crate) fn is_costly(&self) -> bool {
        use UnaryOp::{Abs, Ceil, Floor, Neg, Not, Round, Sign};
        matches!(self, Op::Unary(op) if !matches!(op, Neg | Abs | Sign | Not | Floor | Ceil | Round))
    }

    /// Whether, on these types, it works on a whole vector of floats or of their masks at once.
    pub(crate) fn has_vector_form(&self, operands: &[DType], result: DType) -> bool {
        let floats = |types: &[DType]| types.iter().all(|&dtype| dtype == DType::F32);
        match self {
            Op::Load(_) | Op::Literal(_) | Op::Accumulated => matches!(result, DType::F32 | DType::Bool),
            Op::Unary(_) | Op::Binary(_) if result == DType::Bool => true,
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Reduce(_) => floats(operands),
            Op::Select => result == DType::F32,
            Op::Convert => operands == [DType::Bool] && result == DType::F32,
            Op::Position | Op::Bitcast | Op::ArgReduce(_) => false,
        }
    }
}

impl Formula {
    /// Adds a term, unless an equal one is there.
    pub(crate) fn add(&mut self, op: Op, operands: Vec<TermId>, dtype: DType) -> TermId {
        let varies = match &op {
            Op::Load(matrix) => matrix.column_stride != 0,
            Op::Position | Op::Accumulated => true,
            _ => !op.is_reduction() && operands.iter().any(|&operand| self.terms[operand].varies),
        };
        let term = Term { op, operands, dtype, varies };
        self.terms.iter().position(|other| *other == term).unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        })
    }

    /// A formula of one term.
    pub(crate) fn of(op: Op, dtype: DType) -> Formula {
        let mut formula = Formula::default();
        formula.add(op, Vec::new(), dtype);
        formula
    }

    pub(crate) fn result(&self) -> TermId {
        self.terms.len() - 1
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = &Matrix> {
        self.terms.iter().filter_map(|term| if let Op::Load(matrix) = &term.op { Some(matrix) } else { None })
    }

    pub(crate) fn loads_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.terms
            .iter_mut()
            .filter_map(|term| if let Op::Load(matrix) = &mut term.op { Some(matrix) } else { None })
    }

    /// Whether every term that varies along a row, or reduces one, has a vector form.
    pub(crate) fn has_vector_form(&self) -> bool {
        self.terms.iter().filter(|term| term.varies || term.op.is_reduction()).all(|term| {
            let operands: Vec<_> = term.operands.iter().map(|&operand| self.terms[operand].dtype).collect();
            term.op.has_vector_form(&operands, term.dtype)
        })
    }

    /// The varying terms that have to be computed in each column to get `term`, when `given` is at hand.
    pub(crate) fn per_column(&self, term: TermId, given: Option<TermId>) -> Vec<TermId> {
        self.missing(term, |id| !self.terms[id].varies || given == Some(id))
    }

    /// In order, the terms that have to be computed to get `term`.
    pub(crate) fn missing(&self, term: TermId, is_at_hand: impl Fn(TermId) -> bool) -> Vec<TermId> {
        let mut needed = vec![false; term + 1];
        needed[term] = true;
        for id in (0..=term).rev() {
            if needed[id] && !is_at_hand(id) {
                self.terms[id].operands.iter().for_each(|&operand| needed[operand] = true);
            }
        }
        (0..=term).filter(|&id| needed[id] && !is_at_hand(id)).collect()
    }
}
