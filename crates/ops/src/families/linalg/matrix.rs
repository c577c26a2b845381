//! Elimination on one dense matrix.

use std::ops::{Div, Mul, Neg, Sub};

use regraft_tensor::{Complex64, Element};

use crate::Lowered;
use crate::lowering::ensure;

/// A real or complex number.
pub(super) trait Scalar:
    Element + From<f64> + Neg<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn conjugate(self) -> Self;
    fn magnitude(self) -> f64;
    fn real(self) -> f64;
}

impl Scalar for f64 {
    fn conjugate(self) -> f64 {
        self
    }

    fn magnitude(self) -> f64 {
        self.abs()
    }

    fn real(self) -> f64 {
        self
    }
}

impl Scalar for Complex64 {
    fn conjugate(self) -> Complex64 {
        self.conj()
    }

    fn magnitude(self) -> f64 {
        self.norm()
    }

    fn real(self) -> f64 {
        self.re
    }
}

/// Row by row.
pub(super) struct Matrix<T> {
    rows: usize,
    columns: usize,
    pub(super) elements: Vec<T>,
}

impl<T: Scalar> Matrix<T> {
    /// One matrix of a batch.
    pub(super) fn item(batch: &[T], sides: &[usize], at: usize) -> Matrix<T> {
        let (rows, columns) = (sides[0], sides[1]);
        Matrix { rows, columns, elements: batch[at * rows * columns..][..rows * columns].to_vec() }
    }

    fn from_fn(rows: usize, columns: usize, element: impl Fn(usize, usize) -> T) -> Matrix<T> {
        Matrix {
            rows,
            columns,
            elements: (0..rows * columns).map(|at| element(at / columns, at % columns)).collect(),
        }
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.elements[row * self.columns + column]
    }

    pub(super) fn adjoint(&self) -> Matrix<T> {
        Matrix::from_fn(self.columns, self.rows, |row, column| self.at(column, row).conjugate())
    }

    fn swap_rows(&mut self, a: usize, b: usize) {
        (0..self.columns)
            .for_each(|column| self.elements.swap(a * self.columns + column, b * self.columns + column));
    }

    /// Takes a multiple of the row `source` from the row `target`, from a column on.
    fn subtract(&mut self, target: usize, factor: T, source: usize, first: usize) {
        for column in first..self.columns {
            self.elements[target * self.columns + column] =
                self.at(target, column) - factor * self.at(source, column);
        }
    }

    /// Makes the upper triangle that of an LU factorization, doing to `right` all that it does to the rows.
    /// Gives the sign of their permutation.
    fn eliminate(&mut self, right: &mut Matrix<T>) -> T {
        let mut sign = T::from(1.0);
        for step in 0..self.rows {
            let size = |row: usize| self.at(row, step).magnitude();
            let best =
                (step..self.rows).fold(step, |best, row| if size(row) > size(best) { row } else { best });
            if best != step {
                self.swap_rows(step, best);
                right.swap_rows(step, best);
                sign = -sign;
            }
            let pivot = self.at(step, step);
            for row in (step + 1..self.rows).filter(|_| pivot != T::default()) {
                let factor = self.at(row, step) / pivot;
                self.subtract(row, factor, step, step);
                right.subtract(row, factor, step, 0);
            }
        }
        sign
    }

    /// Solves with the lower or the upper triangle alone.
    pub(super) fn substitute(&self, mut right: Matrix<T>, lower: bool) -> Matrix<T> {
        for step in 0..self.rows {
            let row = if lower { step } else { self.rows - 1 - step };
            for solved in if lower { 0..row } else { row + 1..self.rows } {
                right.subtract(row, self.at(row, solved), solved, 0);
            }
            let pivot = self.at(row, row);
            right.elements[row * right.columns..][..right.columns].iter_mut().for_each(|x| *x = *x / pivot);
        }
        right
    }

    pub(super) fn solve(mut self, mut right: Matrix<T>) -> Lowered<Matrix<T>> {
        self.eliminate(&mut right);
        ensure!((0..self.rows).all(|at| self.at(at, at).magnitude() > 0.0), "a matrix is not invertible");
        Ok(self.substitute(right, false))
    }

    pub(super) fn inverse(self) -> Lowered<Matrix<T>> {
        let identity = Matrix::from_fn(self.rows, self.rows, |row, column| f64::from(row == column).into());
        self.solve(identity)
    }

    /// Numbers whose product is the determinant.
    fn pivots(mut self) -> impl Iterator<Item = T> {
        let sign = self.eliminate(&mut Matrix { rows: self.rows, columns: 0, elements: Vec::new() });
        (0..self.rows).map(move |at| self.at(at, at)).chain([sign])
    }

    /// The determinant's sign, and the logarithm of its magnitude.
    fn signed_log(self) -> (T, f64) {
        let (sign, log) = self.pivots().fold((T::from(1.0), 0.0), |(sign, log), pivot| {
            (sign * (pivot / pivot.magnitude().into()), log + pivot.magnitude().ln())
        });
        (if log.is_infinite() { T::default() } else { sign }, log)
    }

    pub(super) fn determinant(self) -> Matrix<T> {
        let (sign, log) = self.signed_log();
        Matrix::from_fn(1, 1, |_, _| sign * log.exp().into())
    }

    pub(super) fn log_determinant(self) -> [Matrix<T>; 2] {
        let (sign, log) = self.signed_log();
        [sign, log.into()].map(|element| Matrix::from_fn(1, 1, |_, _| element))
    }

    /// Reads only the lower triangle. If that is not positive definite, the result's is all NaN.
    pub(super) fn cholesky(self) -> Matrix<T> {
        let order = self.rows;
        let mut root = Matrix::from_fn(order, order, |_, _| T::default());
        for row in 0..order {
            for column in 0..=row {
                let less = |rest: T, at: usize| rest - root.at(row, at) * root.at(column, at).conjugate();
                let rest = (0..column).fold(self.at(row, column), less);
                root.elements[row * order + column] = if column < row {
                    rest / root.at(column, column)
                } else if rest.real() <= 0.0 {
                    let nan = T::from(f64::NAN) * T::from(f64::NAN);
                    return Matrix::from_fn(
                        order,
                        order,
                        |row, column| if column <= row { nan } else { T::default() },
                    );
                } else {
                    rest.real().sqrt().into()
                };
            }
        }
        root
    }
}
