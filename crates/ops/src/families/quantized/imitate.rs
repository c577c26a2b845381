//! Float ops that round as quantizing and then dequantizing would, for models that were trained with that.

use regraft_prim::{BinaryOp, ReduceOp, UnaryOp, Value};

use super::convert::density_to_fit;
use super::formula::formula;
use super::{range, ranges_along};
use crate::families::same_shape;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "FakeQuantWithMinMaxArgs" => OpSpec::one(fake_with_attributes).shapes(same_shape);
    "FakeQuantWithMinMaxVars" => OpSpec::one(|cx| {
        let (x, ends) = (cx.operand(0)?, range(cx, 1)?);
        fake(cx, x, ends, Scaling::Divide)
    })
    .shapes(same_shape);
    "FakeQuantWithMinMaxVarsPerChannel" => OpSpec::one(|cx| {
        let x = cx.operand(0)?;
        let ends = ranges_along(cx, x, cx.rank(x).saturating_sub(1))?;
        fake(cx, x, ends, Scaling::Multiply)
    })
    .shapes(same_shape);
    "QuantizeAndDequantizeV2" | "QuantizeAndDequantizeV4" =>
        OpSpec::one(|cx| round_trip(cx, cx.attr("num_bits")?)).shapes(same_shape);
    "QuantizeAndDequantizeV3" => OpSpec::one(|cx| {
        let bits = cx.integer(3)?;
        round_trip(cx, bits)
    })
    .shapes(same_shape);
}

/// How a kernel counts the steps in a number. The two ways round differently.
enum Scaling {
    Divide,
    Multiply,
}

fn fake_with_attributes(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, min, max) = (cx.operand(0)?, cx.attr::<f32>("min")?, cx.attr::<f32>("max")?);
    let is_ordered = min < max;
    ensure!(is_ordered, "`min` must be below `max`, but they are {min} and {max}");
    let ends = [cx.like(x, min.into())?, cx.like(x, max.into())?];
    fake(cx, x, ends, Scaling::Multiply)
}

/// Rounds to a grid that has zero on it. The range from zero to zero gives zeros.
fn fake(cx: &mut Lowering<'_>, x: Value, [min, max]: [Value; 2], scaling: Scaling) -> Lowered<Value> {
    let bits = cx.attr::<i64>("num_bits")?;
    ensure!((2..=16).contains(&bits), "`num_bits` must be from 2 to 16, not {bits}");
    let (least, most) = (f64::from(cx.attr::<bool>("narrow_range")?), f64::from((1 << bits) - 1));
    let [rounded] = formula(cx, [x, min, max], |[x, min, max]| {
        let (step, density) = ((max - min) / (most - least), (most - least) / (max - min));
        let zero = (least - min / step).clamp(least, most).round();
        let (start, end) = ((least - zero) * step, (most - zero) * step);
        let offset = x.clamp(start, end) - start;
        let steps = match scaling {
            Scaling::Divide => offset / step,
            Scaling::Multiply => offset * density,
        };
        let rounded = (steps - (0.5 - start * density).floor() + 0.5).floor() * step;
        [min.equals(0.0).binary(BinaryOp::And, max.equals(0.0)).select(0.0, rounded)]
    })?;
    Ok(rounded)
}

/// Rounds to the multiples of one step, the least with which `bits` bits hold the range.
fn round_trip(cx: &mut Lowering<'_>, bits: i64) -> Lowered<Value> {
    let (x, axis, signed) = (cx.operand(0)?, cx.attr::<i64>("axis")?, cx.attr::<bool>("signed_input")?);
    ensure!((1..63 - i64::from(signed)).contains(&bits), "`num_bits` cannot be {bits}");
    ensure!((-1..cx.rank(x) as i64).contains(&axis), "{} has no axis {axis}", cx.ty(x));
    let (axis, is_given) = (usize::try_from(axis).ok(), cx.attr::<bool>("range_given")?);
    let [min, max] = match axis {
        Some(axis) if is_given => {
            ensure!(
                cx.op().ends_with("V3"),
                "only `QuantizeAndDequantizeV3` is given a range for each slice"
            );
            ranges_along(cx, x, axis)?
        }
        None if is_given => range(cx, 1)?,
        _ => {
            let others: Vec<_> = (0..cx.rank(x)).filter(|&other| Some(other) != axis).collect();
            [cx.reduce(ReduceOp::Min, x, &others)?, cx.reduce(ReduceOp::Max, x, &others)?]
        }
    };
    let (count, narrow) = (1i64 << (bits - i64::from(signed)), cx.attr::<bool>("narrow_range")?);
    let (least, most) = (if signed { i64::from(narrow) - count } else { 0 } as f64, (count - 1) as f64);
    let halves_go_up = cx.attr_or("round_mode", "")? == "HALF_UP";
    let [rounded] = formula(cx, [x, min, max], |[x, min, max]| {
        let (lower, upper) = (density_to_fit(least, min), density_to_fit(most, max));
        let min_decides = lower.below(upper);
        let (density, step) = (min_decides.select(lower, upper), min_decides.select(min / least, max / most));
        let x = match is_given {
            true => x
                .provided(min.at_most(max), "a range's maximum must not be below its minimum")
                .clamp(min_decides.select(min, step * least), min_decides.select(step * most, max)),
            false => x,
        };
        let steps = x * density;
        [if halves_go_up { (steps + 0.5).floor() } else { steps.unary(UnaryOp::Round) } * step]
    })?;
    Ok(rounded)
}
