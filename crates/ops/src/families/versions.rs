//! Newer ops that stand for a few older ones.

use regraft_prim::{Comparison, Value};
use regraft_tensor::{DType, Tensor};

use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ToBool" => OpSpec::one(to_bool).shapes(super::scalar);
}

/// A scalar is true unless it is zero or an empty string, and anything else unless it has no elements.
fn to_bool(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    if cx.rank(x) > 0 {
        let count = cx.ty(x).count();
        let count = cx.size_as(DType::I64, &count)?;
        return cx.against(Comparison::NotEqual, count, 0.0);
    }
    let zero = Tensor::zeros(cx.dtype(x), &[])?;
    let zero = cx.constant(zero);
    Ok(cx.compare(Comparison::NotEqual, x, zero)?)
}
