//! From floats to codes and back, and from 32 bits to 8.

use regraft_prim::{UnaryOp, Value};
use regraft_tensor::DType::{self, BF16, F32, F64, I64, QI8, QI32, QU8};
use regraft_tensor::Shape;

use super::formula::{Term, formula};
use super::scale::{Scale, codes};
use super::{elementwise, range, ranges_along, require_kernel, with_range};
use crate::families::same_shape;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "QuantizeV2" => OpSpec::many(quantize).shapes(|cx| {
        Ok(if cx.attr::<i64>("axis")? < 0 { with_range(cx.shape(0)) } else { vec![cx.shape(0)] })
    });
    "Dequantize" => OpSpec::one(dequantize).shapes(same_shape);
    "Requantize" => elementwise(requantize);
    "QuantizeDownAndShrinkRange" => elementwise(shrink);
    "RequantizationRange" =>
        OpSpec::many(requantization_range).shapes(|_| Ok(vec![Shape::scalar(); 2]));
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The range's ends are codes.
    MinCombined,
    /// Zero is a code: see [`Scale`].
    MinFirst,
    /// Zero is the code 0.
    Scaled,
}

impl Mode {
    fn of(cx: &Lowering<'_>) -> Lowered<Mode> {
        match cx.attr("mode")? {
            "MIN_COMBINED" => Ok(Mode::MinCombined),
            "MIN_FIRST" => Ok(Mode::MinFirst),
            "SCALED" => Ok(Mode::Scaled),
            other => Err(LowerError::invalid(format!("there is no mode called {other}"))),
        }
    }
}

/// One range for all of `x`, or one for each slice along the `axis`. An axis of one slice counts as none.
fn ranges(cx: &mut Lowering<'_>, x: Value, mode: Mode) -> Lowered<[Value; 2]> {
    let axis = cx.attr::<i64>("axis")?;
    ensure!((-1..cx.rank(x) as i64).contains(&axis), "{} has no axis {axis}", cx.ty(x));
    if axis < 0 || cx.number(&cx.ty(x).dims[axis as usize], "the number of ranges")? == 1 {
        return Ok([cx.single(1)?, cx.single(2)?]);
    }
    ensure!(mode != Mode::MinFirst, "MIN_FIRST takes only one range");
    ranges_along(cx, x, axis as usize)
}

fn quantize(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, dtype, mode) = (cx.operand(0)?, cx.attr::<DType>("T")?, Mode::of(cx)?);
    let to_even = cx.attr::<&str>("round_mode")? == "HALF_TO_EVEN";
    ensure!(!to_even || mode == Mode::Scaled, "only the mode SCALED rounds halves to even");
    let (least_width, narrow) = (cx.attr::<f32>("ensure_minimum_range")?, cx.attr::<bool>("narrow_range")?);
    let ([min, max], (least, most)) = (ranges(cx, x, mode)?, codes(dtype));
    let [codes, min, max] = formula(cx, [x, min, max], |[x, min, max]| {
        let ordered = max.below(min).unary(UnaryOp::Not);
        let min = min.provided(ordered, "a range's maximum must not be below its minimum");
        // The range grows to hold zero, and to be wide enough.
        let (zero, margin) = (min.number(0.0), min.abs().max(max.abs()).max(1.0) * f64::from(least_width));
        let min = zero.min(min);
        let scale = Scale { dtype, min, max: zero.max(max.max(min + margin)) };
        match mode {
            Mode::MinFirst => [scale.encode(x), min, scale.max],
            Mode::MinCombined => {
                let steps = (x.clamp(min, scale.max) - min) * scale.density();
                let codes = if least < 0.0 { (steps + least).round() } else { steps + 0.5 };
                [codes.cast(dtype), min, scale.max]
            }
            Mode::Scaled => {
                let least = least + f64::from(narrow);
                let density = density_to_fit(least, min).min(density_to_fit(most, scale.max));
                let (min, max) = (least / density, most / density);
                let steps = x.clamp(min, max) * density;
                [if to_even { steps.unary(UnaryOp::Round) } else { steps.round() }.cast(dtype), min, max]
            }
        }
    })?;
    let dims = if cx.rank(min) == 0 { Vec::new() } else { vec![cx.ty(min).count()] };
    Ok(vec![codes, cx.reshape(min, &dims)?, cx.reshape(max, &dims)?])
}

/// The most codes for each unit with which one end of a range stays within `code`.
pub(super) fn density_to_fit(code: f64, end: Term<'_>) -> Term<'_> {
    let unlimited = if end.dtype() == F64 { f64::MAX } else { f32::MAX.into() };
    (end * code).above(0.0).select(code / end, end.number(unlimited))
}

fn dequantize(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let (x, dtype, mode) = (cx.operand(0)?, cx.attr("dtype")?, Mode::of(cx)?);
    ensure!(dtype != BF16 || mode == Mode::MinCombined, "only the mode MIN_COMBINED gives bf16");
    let ([min, max], narrow) = (ranges(cx, x, mode)?, cx.attr::<bool>("narrow_range")?);
    let [floats] = formula(cx, [x, min, max], |[x, min, max]| {
        let (scale, (least, most)) = (Scale::of(x, min, max), codes(x.dtype()));
        let floats = match mode {
            Mode::MinFirst => scale.decode(x),
            Mode::MinCombined => (x.cast(F32) - least) * scale.step() + min,
            Mode::Scaled if least == 0.0 => x.cast(F32) * (max / most),
            Mode::Scaled => x.cast(F32) * (min / (least + f64::from(narrow))).max(max / most),
        };
        [floats.cast(dtype)]
    })?;
    Ok(floats)
}

/// The operands of an op that takes 32-bit codes to 8 bits.
fn wide_operands(cx: &mut Lowering<'_>) -> Lowered<[Value; 3]> {
    let (x, [min, max]) = (cx.operand(0)?, range(cx, 1)?);
    let narrow = cx.attr_or("out_type", QU8)?;
    require_kernel(cx, cx.dtype(x) == QI32 && (narrow == QU8 || narrow == QI8 && cx.op() == "Requantize"))?;
    Ok([x, min, max])
}

/// The range that the codes in `x` take up, from zero at the latest.
fn used_range<'a>(x: Term<'a>, scale: Scale<'a>) -> [Term<'a>; 2] {
    let [least, most] = x.cast(DType::I32).extremes().map(|code| scale.decode_finely(code));
    [least.number(0.0).min(least), most]
}

/// Maps 32-bit codes to the 8-bit ones of another range, in fixed point with 16 bits of fraction.
fn narrowed<'a>(x: Term<'a>, from: Scale<'a>, [min, max]: [Term<'a>; 2]) -> [Term<'a>; 3] {
    const ONE: f64 = 65536.0;
    let to = Scale { dtype: QU8, min, max };
    let (width, is_point) = (to.width().cast(F64), to.width().equals(0.0));
    let middle = (from.min + from.max) / 2.0 * to.density() * ONE;
    let start = (min.cast(F64) * to.steps() * ONE / width).round();
    let slope = from.width().cast(F64) * (to.steps() * ONE) / width;
    let [middle, start, slope] = [middle, start, slope].map(|term| is_point.select(0.0, term).cast(I64));
    let fixed = ((x.cast(I64) * slope) >> 32.0) + (middle - start + ONE / 2.0);
    [to.saturate(fixed >> 16.0).cast(QU8), min, max]
}

fn requantization_range(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let operands = wide_operands(cx)?;
    formula(cx, operands, |[x, min, max]| used_range(x, Scale::of(x, min, max))).map(Vec::from)
}

fn shrink(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let operands = wide_operands(cx)?;
    let results = formula(cx, operands, |[x, min, max]| {
        let scale = Scale::of(x, min, max);
        narrowed(x, scale, used_range(x, scale))
    });
    results.map(Vec::from)
}

fn requantize(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let ([x, min, max], [new_min, new_max]) = (wide_operands(cx)?, range(cx, 3)?);
    let dtype = cx.attr("out_type")?;
    let results = formula(cx, [x, min, max, new_min, new_max], |[x, min, max, new_min, new_max]| {
        let new_min = new_min
            .provided(new_min.at_most(0.0), "the requested minimum must not be above zero")
            .provided(new_min.at_most(new_max), "the requested maximum must not be below the minimum");
        let (from, to) = (Scale::of(x, min, max), Scale { dtype, min: new_min, max: new_max });
        match dtype {
            QU8 => narrowed(x, from, [new_min, new_max]),
            _ => [to.encode(from.decode(x)), new_min, new_max],
        }
    });
    results.map(Vec::from)
}
