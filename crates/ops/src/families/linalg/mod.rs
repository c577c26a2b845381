//! Factorizations of square matrices, what follows from them, and the cross product.

mod matrix;

use regraft_ir::Node;
use regraft_prim::{Builder, Dims, Value};
use regraft_tensor::{Complex64, DType, Shape, Size, Tensor};

use self::matrix::{Matrix, Scalar};
use super::eager::{eagerly, tensor};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Cholesky" | "MatrixInverse" | "MatrixSolve" | "MatrixTriangularSolve" | "MatrixDeterminant"
    | "LogMatrixDeterminant" => OpSpec::computed(compute)
        .shapes(|cx| Ok(vec![Shape::of_sizes(&Problem::read(cx)?.result_dims); 2]));
    "Cross" => OpSpec::one(cross).shapes(super::same_shape);
}

/// A node's operands, checked.
struct Problem {
    /// The square matrices, then any right-hand sides, all with the result's batch axes.
    operands: Vec<Value>,
    result_dims: Dims,
}

impl Problem {
    fn read(cx: &mut Lowering<'_>) -> Lowered<Problem> {
        let a = cx.operand(0)?;
        ensure!(cx.rank(a) >= 2, "{} is not a matrix", cx.ty(a));
        let dims = cx.dims(a);
        let (batch, sides) = dims.split_at(dims.len() - 2);
        let order = cx.unify(&sides[0], &sides[1], |b| format!("{} is not square", b.ty(a)))?;
        let with = |batch: &[Size], columns: &Size| [batch, &[order.clone(), columns.clone()]].concat();
        if !cx.op().ends_with("Solve") {
            let result_dims =
                if cx.op().ends_with("Determinant") { batch.into() } else { with(batch, &order).into() };
            return Ok(Problem { operands: vec![a], result_dims });
        }
        let b = cx.operand(1)?;
        ensure!(cx.rank(b) >= 2, "{} is not a matrix", cx.ty(b));
        let right = cx.dims(b);
        let (right_batch, columns) = (&right[..right.len() - 2], &right[right.len() - 1]);
        // Only the triangular op broadcasts.
        let right_batch = if cx.op() == "MatrixSolve" { batch } else { right_batch };
        let b = cx.shaped(b, &with(right_batch, columns), "the right-hand sides")?;
        let batch = Builder::broadcast_dims(batch, right_batch)?;
        let result_dims = with(&batch, columns);
        let operands = vec![cx.broadcast(a, &with(&batch, &order))?, cx.broadcast(b, &result_dims)?];
        Ok(Problem { operands, result_dims: result_dims.into() })
    }
}

fn compute(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    eagerly(
        node,
        operands,
        if operands[0].dtype().is_complex() { compute_as::<Complex64> } else { compute_as::<f64> },
    )
}

fn compute_as<T: Scalar>(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let Problem { operands, result_dims } = Problem::read(cx)?;
    let (dtype, op): (DType, _) = (cx.dtype(operands[0]), cx.op());
    let dims = result_dims.iter().map(|size| cx.number(size, "a size")).collect::<Lowered<Vec<_>>>()?;
    let mut batches = Vec::new();
    for operand in operands {
        let wide = cx.convert(operand, T::DTYPE)?;
        batches.push(tensor(cx, wide)?);
    }
    let elements = batches.iter().map(Tensor::values::<T>).collect::<Result<Vec<_>, _>>()?;
    let blank = Tensor::zeros(T::DTYPE, &dims)?.values::<T>()?.into_owned();
    let mut results = vec![blank; if op == "LogMatrixDeterminant" { 2 } else { 1 }];
    let (adjoint, lower) = (cx.attr_or("adjoint", false)?, cx.attr_or("lower", true)?);
    let batch_rank = batches[0].rank() - 2;
    let count = if dims.contains(&0) { 0 } else { dims[..batch_rank].iter().product() };
    for at in 0..count {
        let item =
            |operand: usize| Matrix::item(&elements[operand], &batches[operand].dims()[batch_rank..], at);
        let a = if adjoint { item(0).adjoint() } else { item(0) };
        let answers = match op {
            "Cholesky" => vec![a.cholesky()],
            "MatrixInverse" => vec![a.inverse()?],
            "MatrixSolve" => vec![a.solve(item(1))?],
            "MatrixTriangularSolve" => vec![a.substitute(item(1), lower != adjoint)],
            "MatrixDeterminant" => vec![a.determinant()],
            _ => a.log_determinant().into(),
        };
        for (result, answer) in results.iter_mut().zip(answers) {
            result[at * answer.elements.len()..][..answer.elements.len()].copy_from_slice(&answer.elements);
        }
    }
    let mut rounded = |result: Vec<T>| {
        let wide = cx.constant(Tensor::new(&dims, result));
        Ok(cx.convert(wide, dtype)?)
    };
    results.into_iter().map(&mut rounded).collect()
}

fn cross(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut pair = cx.operands::<2>()?;
    cx.same_shape(&mut pair)?;
    ensure!(cx.rank(pair[0]) > 0, "the operands must have at least one axis");
    let last = cx.rank(pair[0]) - 1;
    let size = cx.dims(pair[0]).remove(last);
    cx.unify(&size, &Size::new(3), |_| format!("the last axis must have size 3, not {size}"))?;
    let (next, previous) =
        (cx.constant(Tensor::vector([1i32, 2, 0])), cx.constant(Tensor::vector([2i32, 0, 1])));
    let mut product = |left, right| {
        let (a, b) = (cx.gather(pair[0], left, last, 0)?, cx.gather(pair[1], right, last, 0)?);
        cx.mul(a, b)
    };
    let (forward, backward) = (product(next, previous)?, product(previous, next)?);
    cx.sub(forward, backward)
}
