//! Comparisons, selection and checks.

use regraft_prim::{Builder, Comparison, Condition, UnaryOp, Value};
use regraft_tensor::{DType, Size, Tensor};

use super::unary::magnitude_to_infinity;
use crate::{Effects, LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Equal" => OpSpec::one(|cx| equality(cx, Comparison::Equal));
    "NotEqual" => OpSpec::one(|cx| equality(cx, Comparison::NotEqual));
    "Less" => OpSpec::one(|cx| order(cx, Comparison::Less, [0, 1]));
    "LessEqual" => OpSpec::one(|cx| order(cx, Comparison::LessEqual, [0, 1]));
    "Greater" => OpSpec::one(|cx| order(cx, Comparison::Less, [1, 0]));
    "GreaterEqual" => OpSpec::one(|cx| order(cx, Comparison::LessEqual, [1, 0]));
    "ApproximateEqual" => OpSpec::one(approximate_equal);
    "Select" => OpSpec::one(select).shapes(|cx| Ok(vec![cx.shape(1)]));
    "SelectV2" => OpSpec::one(select_v2);
    "CheckNumerics" | "CheckNumericsV2" => OpSpec::one(check_numerics).effects(Effects::CHECKS);
    "Assert" => OpSpec::many(assert).effects(Effects::CHECKS);
}

fn order(cx: &mut Lowering<'_>, comparison: Comparison, [left, right]: [usize; 2]) -> Lowered<Value> {
    let (x, y) = (cx.operand(left)?, cx.operand(right)?);
    Ok(cx.compare(comparison, x, y)?)
}

/// Tensors whose shapes do not broadcast may count as simply unequal.
fn equality(cx: &mut Lowering<'_>, comparison: Comparison) -> Lowered<Value> {
    let [x, y] = cx.operands()?;
    if !cx.attr::<bool>("incompatible_shape_error")? {
        let (left, right) = (cx.dims(x), cx.dims(y));
        if Builder::broadcast_dims(&left, &right).is_err() {
            return Ok(cx.constant(Tensor::scalar(comparison == Comparison::NotEqual)));
        }
        let fits = |a: &Size, b: &Size| Condition::BroadcastsTo(a.clone(), b.clone()).decide() == Some(true);
        if !left.iter().rev().zip(right.iter().rev()).all(|(a, b)| fits(a, b) || fits(b, a)) {
            return Err(LowerError::NotStatic("whether the shapes broadcast".into()));
        }
    }
    Ok(cx.compare(comparison, x, y)?)
}

fn approximate_equal(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut pair = cx.operands::<2>()?;
    cx.same_shape(&mut pair)?;
    let difference = cx.sub(pair[0], pair[1])?;
    let distance = cx.unary(UnaryOp::Abs, difference)?;
    cx.against(Comparison::LessEqual, distance, cx.attr::<f32>("tolerance")?.into())
}

/// The condition is a scalar, has the values' shape, or is a vector that picks whole rows.
fn select(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let mut all = [vec![cx.operand(0)?], cx.operand_list(1..3)?].concat();
    let (rank, picks) = (cx.rank(all[1]), cx.rank(all[0]));
    let by_rows = picks == 1 && rank > 1;
    cx.same_shape(if picks == 0 || by_rows { &mut all[1..] } else { &mut all })?;
    if by_rows {
        let (rows, length) = (cx.dims(all[1]).remove(0), cx.ty(all[0]).count());
        cx.unify(&rows, &length, |_| format!("{length} conditions do not match {rows} rows"))?;
        let condition = cx.reshape(all[0], &[rows])?;
        all[0] = cx.along(condition, 0, rank)?;
    }
    Ok(cx.select(all[0], all[1], all[2])?)
}

fn select_v2(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let [condition, if_true, if_false] = cx.operands()?;
    Ok(cx.select(condition, if_true, if_false)?)
}

fn check_numerics(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, finite) = (cx.operand(0)?, magnitude_to_infinity(cx, Comparison::Less)?);
    let message = format!("{}: the tensor holds a NaN or an infinity", cx.attr::<&str>("message")?);
    Ok(cx.check(x, finite, &message)?)
}

fn assert(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let condition = cx.ranked(0, 0)?;
    let Some(known) = cx.constant_value(condition) else {
        cx.check(condition, condition, "an assertion failed")?;
        return Ok(Vec::new());
    };
    if known.values::<bool>()?[0] {
        return Ok(Vec::new());
    }
    let mut details = String::new();
    for index in 1..cx.operand_count() {
        let value = cx.operand(index)?;
        details += &match cx.constant_value(value) {
            Some(text) if text.dtype() == DType::String && text.rank() == 0 => {
                format!(" {}", String::from_utf8_lossy(&text.strings()?[0]))
            }
            Some(tensor) => format!(" {tensor:?}"),
            None => format!(" {}", cx.ty(value)),
        };
    }
    Err(LowerError::invalid(format!("an assertion failed:{details}")))
}
