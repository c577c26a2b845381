//! Activation functions and softmax.

use regraft_prim::{BinaryOp, Comparison, ReduceOp, UnaryOp, Value};

use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

pub(super) const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
pub(super) const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

register_ops! {
    "Relu" => OpSpec::one(relu);
    "Relu6" => OpSpec::one(|cx| relu(cx).and_then(|x| cx.by_number(BinaryOp::Min, x, 6.0)));
    "LeakyRelu" => OpSpec::one(leaky_relu);
    "Elu" => OpSpec::one(|cx| widened(cx, elu));
    "Selu" => OpSpec::one(|cx| widened(cx, selu));
    "Softplus" => OpSpec::one(|cx| widened(cx, softplus));
    "Softsign" => OpSpec::one(|cx| widened(cx, softsign));
    "Softmax" => OpSpec::one(|cx| widened(cx, softmax));
    "LogSoftmax" => OpSpec::one(|cx| widened(cx, log_softmax));
}

fn widened(
    cx: &mut Lowering<'_>,
    function: fn(&mut Lowering<'_>, Value) -> Lowered<Value>,
) -> Lowered<Value> {
    let x = cx.operand(0)?;
    cx.widened(x, function)
}

fn relu(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    cx.by_number(BinaryOp::Max, x, 0.0)
}

fn below_zero(cx: &mut Lowering<'_>, x: Value, instead: Value) -> Lowered<Value> {
    let negative = cx.against(Comparison::Less, x, 0.0)?;
    Ok(cx.select(negative, instead, x)?)
}

fn leaky_relu(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let x = cx.operand(0)?;
    let leak = cx.by_number(BinaryOp::Mul, x, cx.attr::<f32>("alpha")?.into())?;
    below_zero(cx, x, leak)
}

fn elu(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let tail = cx.unary(UnaryOp::Expm1, x)?;
    below_zero(cx, x, tail)
}

fn selu(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let tail = cx.unary(UnaryOp::Expm1, x)?;
    let tail = cx.by_number(BinaryOp::Mul, tail, SELU_ALPHA)?;
    let unscaled = below_zero(cx, x, tail)?;
    cx.by_number(BinaryOp::Mul, unscaled, SELU_SCALE)
}

/// `max(x, 0) + log(1 + exp(-|x|))`, which cannot overflow.
fn softplus(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let steps = [UnaryOp::Abs, UnaryOp::Neg, UnaryOp::Exp, UnaryOp::Log1p];
    let bend = steps.into_iter().try_fold(x, |x, step| cx.unary(step, x))?;
    let ramp = cx.by_number(BinaryOp::Max, x, 0.0)?;
    cx.add(ramp, bend)
}

fn softsign(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let magnitude = cx.unary(UnaryOp::Abs, x)?;
    let divisor = cx.by_number(BinaryOp::Add, magnitude, 1.0)?;
    cx.div(x, divisor)
}

/// Along the last axis: `x` less its greatest element, the exponentials of that, and their sum.
fn exponentials(cx: &mut Lowering<'_>, x: Value) -> Lowered<[Value; 3]> {
    ensure!(cx.rank(x) > 0, "the logits must have at least one axis");
    let last = [cx.rank(x) - 1];
    let greatest = cx.reduce(ReduceOp::Max, x, &last)?;
    let shifted = cx.sub(x, greatest)?;
    let powers = cx.unary(UnaryOp::Exp, shifted)?;
    Ok([shifted, powers, cx.reduce(ReduceOp::Sum, powers, &last)?])
}

fn softmax(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let [_, powers, total] = exponentials(cx, x)?;
    let dtype = cx.dtype(total);
    let one = cx.scalar(dtype, 1.0)?;
    let share = cx.div(one, total)?;
    cx.mul(powers, share)
}

fn log_softmax(cx: &mut Lowering<'_>, x: Value) -> Lowered<Value> {
    let [shifted, _, total] = exponentials(cx, x)?;
    let log_total = cx.unary(UnaryOp::Log, total)?;
    cx.sub(shifted, log_total)
}
