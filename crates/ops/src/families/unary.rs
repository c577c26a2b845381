//! Functions of one element.

use regraft_prim::{Comparison, UnaryOp, Value};

use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Abs" => OpSpec::one(|cx| unary(cx, UnaryOp::Abs));
    "Neg" => OpSpec::one(|cx| unary(cx, UnaryOp::Neg));
    "Sign" => OpSpec::one(|cx| unary(cx, UnaryOp::Sign));
    "Floor" => OpSpec::one(|cx| unary(cx, UnaryOp::Floor));
    "Ceil" => OpSpec::one(|cx| unary(cx, UnaryOp::Ceil));
    "Sqrt" => OpSpec::one(|cx| unary(cx, UnaryOp::Sqrt));
    "Rsqrt" => OpSpec::one(|cx| unary(cx, UnaryOp::Rsqrt));
    "Exp" => OpSpec::one(|cx| unary(cx, UnaryOp::Exp));
    "Expm1" => OpSpec::one(|cx| unary(cx, UnaryOp::Expm1));
    "Log" => OpSpec::one(|cx| unary(cx, UnaryOp::Log));
    "Log1p" => OpSpec::one(|cx| unary(cx, UnaryOp::Log1p));
    "Sin" => OpSpec::one(|cx| unary(cx, UnaryOp::Sin));
    "Cos" => OpSpec::one(|cx| unary(cx, UnaryOp::Cos));
    "Tan" => OpSpec::one(|cx| unary(cx, UnaryOp::Tan));
    "Asin" => OpSpec::one(|cx| unary(cx, UnaryOp::Asin));
    "Acos" => OpSpec::one(|cx| unary(cx, UnaryOp::Acos));
    "Atan" => OpSpec::one(|cx| unary(cx, UnaryOp::Atan));
    "Sinh" => OpSpec::one(|cx| unary(cx, UnaryOp::Sinh));
    "Cosh" => OpSpec::one(|cx| unary(cx, UnaryOp::Cosh));
    "Tanh" => OpSpec::one(|cx| unary(cx, UnaryOp::Tanh));
    "Asinh" => OpSpec::one(|cx| unary(cx, UnaryOp::Asinh));
    "Acosh" => OpSpec::one(|cx| unary(cx, UnaryOp::Acosh));
    "Atanh" => OpSpec::one(|cx| unary(cx, UnaryOp::Atanh));
    "Sigmoid" => OpSpec::one(|cx| unary(cx, UnaryOp::Sigmoid));
    "Erf" => OpSpec::one(|cx| unary(cx, UnaryOp::Erf));
    "Erfc" => OpSpec::one(|cx| unary(cx, UnaryOp::Erfc));
    "Invert" | "LogicalNot" => OpSpec::one(|cx| unary(cx, UnaryOp::Not));
    "Round" | "Rint" => OpSpec::one(round);
    "Square" => OpSpec::one(square);
    "Reciprocal" | "Inv" => OpSpec::one(reciprocal);
    "IsNan" => OpSpec::one(is_nan);
    "IsInf" => OpSpec::one(|cx| magnitude_to_infinity(cx, Comparison::Equal));
    "IsFinite" => OpSpec::one(|cx| magnitude_to_infinity(cx, Comparison::Less));
}

pub(super) fn unary(cx: &mut Lowering<'_>, op: UnaryOp) -> Lowered<Value> {
    let x = cx.operand(0)?;
    Ok(cx.unary(op, x)?)
}

/// TensorFlow's integer kernel gives zeros, which no graph can mean: its Python API never calls it.
fn round(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    if cx.dtype(x).is_integer() {
        return Err(LowerError::Unsupported("TensorFlow's own kernel is wrong for integers".into()));
    }
    Ok(cx.unary(UnaryOp::Round, x)?)
}

fn square(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    cx.mul(x, x)
}

fn reciprocal(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let one = cx.like(x, 1.0)?;
    cx.div(one, x)
}

fn is_nan(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    Ok(cx.compare(Comparison::NotEqual, x, x)?)
}

pub(super) fn magnitude_to_infinity(cx: &mut Lowering<'_>, comparison: Comparison) -> Lowered<Value> {
    let magnitude = unary(cx, UnaryOp::Abs)?;
    cx.against(comparison, magnitude, f64::INFINITY)
}
