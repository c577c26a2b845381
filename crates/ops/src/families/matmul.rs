//! Matrix products.

use regraft_prim::Value;
use regraft_tensor::DType;

use super::complex::conjugate;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "MatMul" | "SparseMatMul" => OpSpec::one(mat_mul);
    "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => OpSpec::one(batch_mat_mul);
}

fn flipped_if(cx: &mut Lowering<'_>, x: Value, attr: &str) -> Lowered<Value> {
    let rank = cx.rank(x);
    ensure!(rank >= 2, "{} is not a matrix", cx.ty(x));
    if !cx.attr::<bool>(attr)? {
        return Ok(x);
    }
    let flipped = cx.move_axis(x, rank - 1, rank - 2)?;
    if attr.starts_with("adj") { conjugate(cx, flipped) } else { Ok(flipped) }
}

fn mat_mul(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (mut a, mut b) = (cx.ranked(0, 2)?, cx.ranked(1, 2)?);
    if cx.op() == "SparseMatMul" {
        (a, b) = (cx.convert(a, DType::F32)?, cx.convert(b, DType::F32)?);
    }
    let (a, b) = (flipped_if(cx, a, "transpose_a")?, flipped_if(cx, b, "transpose_b")?);
    Ok(cx.matmul(a, b)?)
}

fn batch_mat_mul(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [a, b] = cx.operands()?;
    let (mut a, mut b) = (flipped_if(cx, a, "adj_x")?, flipped_if(cx, b, "adj_y")?);
    // The first version does not broadcast.
    if cx.op() == "BatchMatMul" {
        let (mut left, mut right) = (cx.dims(a), cx.dims(b));
        ensure!(left.len() == right.len(), "the operands must have one rank");
        for axis in 0..left.len() - 2 {
            left[axis] =
                cx.unify(&left[axis], &right[axis], |_| format!("the sizes of axis {axis} differ"))?;
            right[axis] = left[axis].clone();
        }
        (a, b) = (cx.reshape(a, &left)?, cx.reshape(b, &right)?);
    }
    let dtype = cx.attr_or("Tout", cx.dtype(a))?;
    let (a, b) = (cx.convert(a, dtype)?, cx.convert(b, dtype)?);
    Ok(cx.matmul(a, b)?)
}
