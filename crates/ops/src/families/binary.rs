//! Arithmetic on two or more tensors.

use regraft_prim::{BinaryOp, Comparison, UnaryOp, Value};

use super::complex::{join, parts, squared_magnitude};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Add" | "AddV2" => OpSpec::one(|cx| binary(cx, BinaryOp::Add));
    "Sub" => OpSpec::one(|cx| binary(cx, BinaryOp::Sub));
    "Mul" => OpSpec::one(|cx| binary(cx, BinaryOp::Mul));
    "Div" | "RealDiv" => OpSpec::one(|cx| binary(cx, BinaryOp::Div));
    "FloorDiv" => OpSpec::one(|cx| binary(cx, BinaryOp::FloorDiv));
    "FloorMod" => OpSpec::one(|cx| binary(cx, BinaryOp::FloorMod));
    "Mod" | "TruncateMod" => OpSpec::one(|cx| binary(cx, BinaryOp::Rem));
    "Pow" => OpSpec::one(|cx| binary(cx, BinaryOp::Pow));
    "Maximum" => OpSpec::one(|cx| binary(cx, BinaryOp::Max));
    "Minimum" => OpSpec::one(|cx| binary(cx, BinaryOp::Min));
    "Atan2" => OpSpec::one(|cx| binary(cx, BinaryOp::Atan2));
    "BitwiseAnd" | "LogicalAnd" => OpSpec::one(|cx| binary(cx, BinaryOp::And));
    "BitwiseOr" | "LogicalOr" => OpSpec::one(|cx| binary(cx, BinaryOp::Or));
    "BitwiseXor" => OpSpec::one(|cx| binary(cx, BinaryOp::Xor));
    "LeftShift" => OpSpec::one(|cx| binary(cx, BinaryOp::ShiftLeft));
    "RightShift" => OpSpec::one(|cx| binary(cx, BinaryOp::ShiftRight));
    "TruncateDiv" => OpSpec::one(truncate_div);
    "SquaredDifference" => OpSpec::one(squared_difference);
    "DivNoNan" => OpSpec::one(|cx| zero_where_y_is(cx, BinaryOp::Div));
    "MulNoNan" => OpSpec::one(|cx| zero_where_y_is(cx, BinaryOp::Mul));
    "Xdivy" => OpSpec::one(|cx| zero_where_x_is(cx, BinaryOp::Div, None));
    "Xlogy" => OpSpec::one(|cx| zero_where_x_is(cx, BinaryOp::Mul, Some(UnaryOp::Log)));
    "Xlog1py" => OpSpec::one(|cx| zero_where_x_is(cx, BinaryOp::Mul, Some(UnaryOp::Log1p)));
    "AddN" | "AccumulateNV2" => OpSpec::one(add_n);
    "ClipByValue" => OpSpec::one(clip).shapes(super::same_shape);
    "BiasAdd" | "BiasAddV1" => OpSpec::one(bias_add).shapes(super::same_shape);
}

fn binary(cx: &mut Lowering<'_>, op: BinaryOp) -> Lowered<Value> {
    let [x, y] = cx.operands()?;
    Ok(cx.binary(op, x, y)?)
}

fn truncate_div(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let quotient = binary(cx, BinaryOp::Div)?;
    if !cx.dtype(quotient).is_float() {
        return Ok(quotient);
    }
    let negative = cx.against(Comparison::Less, quotient, 0.0)?;
    let (up, down) = (cx.unary(UnaryOp::Ceil, quotient)?, cx.unary(UnaryOp::Floor, quotient)?);
    Ok(cx.select(negative, up, down)?)
}

fn squared_difference(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let difference = binary(cx, BinaryOp::Sub)?;
    squared_magnitude(cx, difference)
}

fn zero_where_y_is(cx: &mut Lowering<'_>, op: BinaryOp) -> Lowered<Value> {
    let [x, y] = cx.operands()?;
    let (is_zero, zero) = (cx.against(Comparison::Equal, y, 0.0)?, cx.like(x, 0.0)?);
    let result = cx.binary(op, x, y)?;
    Ok(cx.select(is_zero, zero, result)?)
}

fn zero_where_x_is(cx: &mut Lowering<'_>, op: BinaryOp, of_y: Option<UnaryOp>) -> Lowered<Value> {
    let [x, y] = cx.operands()?;
    let y = of_y.map_or(Ok(y), |function| cx.unary(function, y))?;
    let (is_zero, result) = (cx.against(Comparison::Equal, x, 0.0)?, cx.binary(op, x, y)?);
    Ok(cx.select(is_zero, x, result)?)
}

fn add_n(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut terms = cx.operand_list(0..cx.operand_count())?;
    cx.same_shape(&mut terms)?;
    terms[1..].iter().try_fold(terms[0], |sum, &term| cx.add(sum, term))
}

/// Where the bounds cross, the lower one wins. The parts of a complex number are clipped apart.
fn clip(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [x, low, high] = cx.operands()?;
    if !cx.dtype(x).is_complex() {
        return clamp(cx, [x, low, high]);
    }
    let all = [parts(cx, x)?, parts(cx, low)?, parts(cx, high)?];
    let clamped = [clamp(cx, all.map(|pair| pair[0]))?, clamp(cx, all.map(|pair| pair[1]))?];
    join(cx, clamped)
}

fn clamp(cx: &mut Lowering<'_>, [mut x, low, high]: [Value; 3]) -> Lowered<Value> {
    for (op, bound) in [(BinaryOp::Min, high), (BinaryOp::Max, low)] {
        let mut pair = [x, bound];
        if cx.rank(bound) > 0 {
            cx.same_shape(&mut pair)?;
        }
        x = cx.binary(op, pair[0], pair[1])?;
    }
    Ok(x)
}

fn bias_add(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, bias) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let (mut dims, length) = (cx.dims(x), cx.ty(bias).count());
    ensure!(dims.len() >= 2, "the input must have at least two axes");
    let axis = if cx.attr_or("data_format", "NHWC")? == "NCHW" { 1 } else { dims.len() - 1 };
    dims[axis] = cx.unify(&dims[axis], &length, |_| format!("{length} biases do not match the channels"))?;
    let (x, bias) = (cx.reshape(x, &dims)?, cx.reshape(bias, &dims[axis..=axis])?);
    let bias = cx.along(bias, axis, dims.len())?;
    cx.add(x, bias)
}
