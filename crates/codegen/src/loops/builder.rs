use regraft_prim::{BinaryOp, Condition, ReduceOp};
use regraft_tensor::{DType, Size, Symbol, Tensor};

use super::{Argument, BEGIN, END, Expr, Function, Lanes, Place, Statement, THREAD, Ty, Var};

/// Builds a [`Function`]. Loops and conditions that the sizes decide leave no trace in it.
pub(crate) struct Builder {
    pub(super) function: Function,
    next_symbol: u32,
    lanes: usize,
    /// A factor that [`index`](Builder::index) keeps in sight, so that accesses can be shown to be aligned.
    pub(super) alignment: usize,
    pub(super) is_in_task: bool,
}

impl Builder {
    pub(crate) fn new(lanes: usize) -> Builder {
        Builder {
            function: Function::default(),
            next_symbol: THREAD.0 + 1,
            lanes,
            alignment: 1,
            is_in_task: false,
        }
    }

    pub(crate) fn finish(self) -> Function {
        self.function
    }

    /// Elements of the buffer in this slot of the caller's table.
    pub(crate) fn place(&mut self, slot: usize, dtype: DType, index: Size, lanes: &Lanes) -> Place {
        let arguments = &mut self.function.arguments;
        let argument = arguments.iter().position(|argument| argument.slot == slot).unwrap_or_else(|| {
            arguments.push(Argument {
                slot,
                dtype,
                written: false,
                shared: None,
                has_quads: false,
                is_written_singly: false,
            });
            arguments.len() - 1
        });
        Place { argument, index, lanes: lanes.clone(), stride: Size::ONE }
    }

    /// A new variable.
    pub(crate) fn compute(&mut self, expr: Expr) -> Var {
        let var = self.variable(self.type_of(&expr));
        self.function.body.push(Statement::Let(var, expr));
        var
    }

    pub(super) fn variable(&mut self, ty: Ty) -> Var {
        self.function.types.push(ty);
        Var(self.function.types.len() - 1)
    }

    pub(crate) fn set(&mut self, var: Var, expr: Expr) {
        self.function.assigned.insert(var);
        self.function.body.push(Statement::Set(var, expr));
    }

    /// A scalar, spread over the lanes if there are any; a vector as it is.
    pub(crate) fn widen(&mut self, var: Var, lanes: &Lanes) -> Var {
        let is_scalar = matches!(self.function.types[var.0], Ty::Scalar(_));
        if is_scalar && *lanes != Lanes::Scalar { self.compute(Expr::Splat(var)) } else { var }
    }

    /// A new variable that holds what no elements reduce to.
    pub(crate) fn neutral(&mut self, op: ReduceOp, dtype: DType, lanes: &Lanes) -> Var {
        let (least, most) = dtype.integer_range().unwrap_or((0, 1));
        let (float, integer) = match op {
            ReduceOp::Sum => (0.0, 0),
            ReduceOp::Product => (1.0, 1),
            ReduceOp::Min => (f64::INFINITY, most),
            ReduceOp::Max => (f64::NEG_INFINITY, least),
        };
        let literal = match dtype {
            DType::Bool => Ok(Tensor::scalar(integer != 0)),
            _ if dtype.is_float() => Tensor::from_f64s(dtype, &[], &[float]),
            _ => Tensor::from_i64s(dtype, &[], &[integer as i64]),
        };
        let scalar = self.compute(Expr::Literal(literal.expect("kernels take only numbers and booleans")));
        self.widen(scalar, lanes)
    }

    /// Combines `value` into `total`.
    pub(crate) fn accumulate(&mut self, op: ReduceOp, total: Var, value: Var) {
        let op = match op {
            ReduceOp::Sum => BinaryOp::Add,
            ReduceOp::Product => BinaryOp::Mul,
            ReduceOp::Min => BinaryOp::Min,
            ReduceOp::Max => BinaryOp::Max,
        };
        self.set(total, Expr::Binary(op, total, value));
    }

    /// Computes an index once, here. It must not be negative where it is used, since symbols are taken not to be.
    pub(crate) fn index(&mut self, size: Size) -> Size {
        if size.weight() <= 1 {
            return size;
        }
        let symbol = self.symbol();
        let (size, factor) =
            size.exact_div(&self.alignment.into()).map_or((size, 1), |part| (part, self.alignment));
        self.function.body.push(Statement::LetIndex(symbol, size));
        Size::from(symbol) * factor
    }

    /// An integer that is not negative, as an index.
    pub(crate) fn index_from(&mut self, var: Var) -> Size {
        let symbol = self.symbol();
        self.function.body.push(Statement::LetIndexFrom(symbol, var));
        symbol.into()
    }

    pub(crate) fn store(&mut self, place: Place, value: Var) {
        let argument = &mut self.function.arguments[place.argument];
        (argument.written, argument.is_written_singly) = (true, true);
        self.function.body.push(Statement::Store(place, value));
    }

    /// Copies four rows of four floats, as columns. Each place's stride is from one row to the next.
    pub(crate) fn transpose_square(&mut self, to: Place, from: Place) {
        self.function.arguments[to.argument].written = true;
        self.function.body.push(Statement::TransposeSquare { to, from });
    }

    pub(crate) fn prefetch(&mut self, place: Place) {
        self.function.body.push(Statement::Prefetch(place));
    }

    pub(crate) fn free_registers(&mut self) {
        self.function.body.push(Statement::FreeRegisters);
    }

    pub(crate) fn fail_unless(&mut self, holds: Var) {
        self.function.body.push(Statement::FailUnless(holds));
    }

    /// Loops over the tasks that the caller asks for, each as its position in a row-major grid; within a task, over
    /// the whole grid. Returns the size of the grid.
    pub(crate) fn for_tasks<const N: usize>(
        &mut self,
        grid: [Size; N],
        body: impl FnOnce(&mut Builder, [Size; N]),
    ) -> Size {
        let tasks: Size = grid.iter().product();
        if tasks == 0 {
            return tasks;
        }
        if std::mem::replace(&mut self.is_in_task, true) {
            self.for_grid(&grid, Vec::new(), |b, at| body(b, std::array::from_fn(|axis| at[axis].clone())));
        } else {
            self.for_range(BEGIN.into(), END.into(), 1, |b, task| {
                let position = b.coordinates(task, grid.each_ref());
                body(b, position);
            });
        }
        tasks
    }

    pub(super) fn for_grid(
        &mut self,
        grid: &[Size],
        mut at: Vec<Size>,
        body: impl FnOnce(&mut Builder, Vec<Size>),
    ) {
        let Some((size, inner)) = grid.split_first() else { return body(self, at) };
        self.for_range(Size::ZERO, size.clone(), 1, |b, index| {
            at.push(index);
            b.for_grid(inner, at, body);
        });
    }

    /// Those of a row-major position in a grid.
    pub(crate) fn coordinates<const N: usize>(&mut self, position: Size, grid: [&Size; N]) -> [Size; N] {
        let coordinates = self.coordinates_in(position, &grid);
        std::array::from_fn(|axis| coordinates[axis].clone())
    }

    pub(crate) fn coordinates_in(&mut self, mut position: Size, grid: &[&Size]) -> Vec<Size> {
        let mut coordinates = vec![Size::ZERO; grid.len()];
        let outermost = grid.iter().position(|size| **size != 1);
        for (axis, size) in grid.iter().copied().enumerate().rev().filter(|(_, size)| **size != 1) {
            let size = self.index(size.clone());
            coordinates[axis] = self.index(if Some(axis) == outermost {
                position.clone()
            } else {
                position.floor_mod(&size)
            });
            position = position.floor_div(size);
        }
        coordinates
    }

    /// Loops from `start`, which is not negative, while below `end`.
    pub(crate) fn for_range(
        &mut self,
        start: Size,
        end: Size,
        step: usize,
        body: impl FnOnce(&mut Builder, Size),
    ) {
        match (&end - &start).known() {
            Some(..=0) => {}
            Some(length) if length <= step as i64 => body(self, start),
            _ => {
                let counter = self.symbol();
                let body = self.block(|b| body(b, counter.into()));
                self.function.body.push(Statement::For { counter, start, end, step, body });
            }
        }
    }

    /// Covers `count` elements from `start` with whole vectors, and then a partial one if it `may_be_ragged`.
    pub(crate) fn for_vectors(
        &mut self,
        start: &Size,
        count: &Size,
        may_be_ragged: bool,
        mut body: impl FnMut(&mut Builder, Size, Lanes),
    ) {
        let rest = if may_be_ragged { count.floor_mod(self.lanes) } else { Size::ZERO };
        let (end, rest) = (self.index(start + count - &rest), self.index(rest));
        self.for_range(start.clone(), end.clone(), self.lanes, |b, at| body(b, at, Lanes::Full));
        self.if_at_least(&rest, &Size::ONE, |b| body(b, end, Lanes::First(rest.clone())), |_| {});
    }

    pub(crate) fn if_at_least(
        &mut self,
        left: &Size,
        right: &Size,
        then: impl FnOnce(&mut Builder),
        otherwise: impl FnOnce(&mut Builder),
    ) {
        match Condition::AtLeast(left.clone(), right.clone()).decide() {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.function.body.push(Statement::IfAtLeast {
                    left: left.clone(),
                    right: right.clone(),
                    then,
                    otherwise,
                });
            }
        }
    }

    pub(crate) fn if_holds(&mut self, condition: Var, body: impl FnOnce(&mut Builder)) {
        let body = self.block(body);
        self.function.body.push(Statement::If(condition, body));
    }

    fn block(&mut self, build: impl FnOnce(&mut Builder)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.function.body);
        build(self);
        std::mem::replace(&mut self.function.body, outer)
    }

    fn symbol(&mut self) -> Symbol {
        self.next_symbol += 1;
        Symbol(self.next_symbol - 1)
    }

    fn type_of(&self, expr: &Expr) -> Ty {
        let of = |var: &Var| self.function.types[var.0];
        let vector_of = |dtype: DType| if dtype == DType::Bool { Ty::Mask } else { Ty::Vector };
        let like = |var: &Var, dtype: DType| {
            if let Ty::Scalar(_) = of(var) { Ty::Scalar(dtype) } else { vector_of(dtype) }
        };
        match expr {
            Expr::Copy(x)
            | Expr::Held(x)
            | Expr::Flushed(x)
            | Expr::Unary(_, x)
            | Expr::Binary(_, x, _)
            | Expr::Select(_, x, _)
            | Expr::MulAdd(x, ..) => of(x),
            Expr::Literal(tensor) => Ty::Scalar(tensor.dtype()),
            Expr::Index(_) => Ty::Scalar(DType::I64),
            Expr::Load(place) if place.lanes == Lanes::Scalar => {
                Ty::Scalar(self.function.arguments[place.argument].dtype)
            }
            Expr::Load(place) => vector_of(self.function.arguments[place.argument].dtype),
            Expr::Splat(x) if of(x) == Ty::Scalar(DType::Bool) => Ty::Mask,
            Expr::Splat(_) => Ty::Vector,
            Expr::FirstLanes(_) => Ty::Mask,
            Expr::Compare(_, x, _) => like(x, DType::Bool),
            Expr::Convert(x, dtype) | Expr::Bitcast(x, dtype) => like(x, *dtype),
            Expr::Within(..) => Ty::Scalar(DType::Bool),
            Expr::Fold(..) => Ty::Scalar(DType::F32),
        }
    }
}
