//! Ops that only old graphs may use. Most are their successors under another name.

use regraft_ir::Node;
use regraft_prim::{BinaryOp, Value};
use regraft_tensor::{DType, Shape, Tensor};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, evaluate, lower, register_ops};

register_ops! {
    "BatchMatrixBandPart" | "BatchMatrixDiag" | "BatchMatrixDiagPart" | "BatchMatrixSetDiag" => OpSpec::many(|cx| {
        let operands = (0..cx.operand_count()).map(|at| cx.operand(at)).collect::<Lowered<Vec<_>>>()?;
        lower(&Node::new(without_batch(cx.op()), []), &operands, cx)
    });
    "BatchCholesky" | "BatchMatrixInverse" => OpSpec::computed(compute).shapes(super::same_shape);
    "BatchMatrixSolve" | "BatchMatrixTriangularSolve" => OpSpec::computed(compute).shapes(|cx| Ok(vec![cx.shape(1)]));
    "BatchMatrixDeterminant" => OpSpec::computed(compute).shapes(|cx| {
        let shape = cx.shape(0);
        Ok(shape.dims().map(|dims| Shape::new(dims[..dims.len().saturating_sub(2)].iter().cloned())).into_iter().collect())
    });
    "AdjustContrast" => OpSpec::one(adjust_contrast).shapes(super::same_shape);
    "QuantizeAndDequantize" => OpSpec::many(quantize_and_dequantize).shapes(super::same_shape);
}

fn without_batch(op: &str) -> &str {
    op.trim_start_matches("Batch")
}

fn compute(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    evaluate(&Node { op: without_batch(&node.op).into(), ..node.clone() }, operands)
        .map_err(LowerError::Invalid)
}

fn adjust_contrast(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (images, factor) = (cx.operand(0)?, cx.ranked(1, 0)?);
    let (least, most) = (cx.ranked(2, 0)?, cx.ranked(3, 0)?);
    ensure!(cx.rank(images) >= 3, "an image has at least 3 axes");
    let images = cx.convert(images, DType::F32)?;
    let adjusted = lower(&Node::new("AdjustContrastv2", []), &[images, factor], cx)?[0];
    let capped = cx.binary(BinaryOp::Min, adjusted, most)?;
    Ok(cx.binary(BinaryOp::Max, capped, least)?)
}

fn quantize_and_dequantize(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let mut operands = vec![cx.operand(0)?];
    for bound in ["input_min", "input_max"] {
        let bound = cx.attr::<f32>(bound)?;
        operands.push(cx.like(operands[0], bound.into())?);
    }
    let successor = Node::new("QuantizeAndDequantizeV2", [])
        .with_attr("num_bits", cx.attr::<i64>("num_bits")?)
        .with_attr("signed_input", cx.attr::<bool>("signed_input")?)
        .with_attr("range_given", cx.attr::<bool>("range_given")?);
    lower(&successor, &operands, cx)
}
