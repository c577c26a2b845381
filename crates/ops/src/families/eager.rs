//! Steps that the computed ops share.

use regraft_ir::Node;
use regraft_prim::{Builder, Folding, Value};
use regraft_tensor::{DType, Tensor};

use crate::{LowerError, Lowered, Lowering};

/// Computes a node in the words of a lowering, with every value at hand as a [`tensor`].
pub(super) fn eagerly(
    node: &Node,
    operands: &[Tensor],
    compute: impl FnOnce(&mut Lowering<'_>) -> Lowered<Vec<Value>>,
) -> Lowered<Vec<Tensor>> {
    let mut builder = Builder::new(Folding::All);
    let operands: Vec<_> = operands.iter().map(|operand| builder.constant(operand.clone())).collect();
    let mut cx = Lowering::over_values(node, &operands, &mut builder);
    compute(&mut cx)?.into_iter().map(|value| tensor(&cx, value)).collect()
}

/// What a value holds, within [`eagerly`].
pub(super) fn tensor(cx: &Lowering<'_>, value: Value) -> Lowered<Tensor> {
    cx.constant_value(value).cloned().ok_or_else(|| LowerError::invalid("a result has too many elements"))
}

/// The elements of a real tensor, as arithmetic reads them.
pub(super) fn numbers(cx: &mut Lowering<'_>, x: Value) -> Lowered<Vec<f64>> {
    Ok(regraft_prim::flush_subnormals(&tensor(cx, x)?)?.to_f64s()?)
}

/// Numbers rounded to the type of `like`, in its shape.
pub(super) fn shaped_like(cx: &mut Lowering<'_>, like: Value, numbers: Vec<f64>) -> Lowered<Value> {
    let like = tensor(cx, like)?;
    let wide = cx.constant(regraft_prim::flush_subnormals(&Tensor::new(like.dims(), numbers))?);
    Ok(cx.convert(wide, like.dtype())?)
}

/// A vector of positions or counts, of the integer type that an attribute names.
pub(super) fn listed(cx: &mut Lowering<'_>, attr: &str, integers: &[i64]) -> Lowered<Value> {
    let dtype: DType = cx.attr(attr)?;
    Ok(cx.constant(Tensor::from_i64s(dtype, &[integers.len()], integers)?))
}
