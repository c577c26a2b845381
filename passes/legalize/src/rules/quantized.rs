//! Ways to quantize that old kernels lack, as arithmetic.

use regraft_pass::prelude::*;

use super::site::MALFORMED;
use super::{Rule, Site, attr, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3"], round_trip, "arithmetic")
        .unless("the number of bits is not constant"),
    attr(
        &["QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3"],
        &["round_mode", "narrow_range", "axis"],
        round_trip,
        "arithmetic",
    )
    .unless("the number of bits is not constant"),
    attr(
        &["Dequantize"],
        &["mode", "narrow_range", "axis", "dtype"],
        dequantize,
        "arithmetic, or a cast of the result",
    )
    .unless("it is `MIN_FIRST` along an axis"),
    attr(
        &["QuantizeV2"],
        &["mode", "round_mode", "narrow_range", "axis", "ensure_minimum_range"],
        quantize,
        "arithmetic",
    )
    .unless("it is not `SCALED`, or callers name its range"),
];

/// `x` as three axes, with a slice of the middle one for each range; and the ranges' bounds, to match.
fn by_range(site: &mut Site<'_, '_>) -> Outcome<[Value; 3]> {
    let [mut x, least, most] = site.operands()?;
    let storage = site.dtype(x).storage();
    if storage != site.dtype(x) {
        let integers = site.emit(Node::new("Bitcast", [x]).with_attr("type", storage));
        x = site.cast(integers, DType::F32);
    }
    let blocks = match site.small_attr("axis")? {
        -1 => op!(site, Reshape(x, [1, 1, { -1 }])),
        axis => {
            let axis = site.int(axis);
            site.around(x, axis).blocks
        }
    };
    let [least, most] = [least, most].map(|bound| op!(site, Reshape(bound, [{ -1 }, 1])));
    Ok([blocks, least, most])
}

/// The largest factor that keeps a bound within the integers, or the largest float if none does.
fn factor(site: &mut Site<'_, '_>, bound: Value, integer: f64) -> Value {
    let largest = match site.dtype(bound) {
        DType::F64 => f64::MAX,
        DType::F16 => 65504.0,
        DType::BF16 => 3.38e38,
        _ => f32::MAX.into(),
    };
    op!(site, SelectV2(Greater(Mul(bound, integer), 0.0), RealDiv(integer, bound), largest))
}

fn round_trip(site: &mut Site<'_, '_>) -> Outcome {
    let [input] = site.operands()?;
    let bits = match site.root_node().operands.get(3) {
        Some(&bits) => site.known_int(bits).or_skip("its number of bits is not constant")?,
        None => site.attr("num_bits")?,
    };
    (1..63).contains(&bits).or_skip(MALFORMED)?;
    let (low, high) = match (site.flag("signed_input"), 2f64.powi(bits as i32 - 1)) {
        (true, half) => (f64::from(site.flag("narrow_range")) - half, half - 1.0),
        (false, half) => (0.0, 2.0 * half - 1.0),
    };
    let [mut x, mut least, mut most] = by_range(site)?;
    if !site.flag("range_given") {
        (least, most) = (op!(site, ExpandDims(Min(x, [0, 2]), 1)), op!(site, ExpandDims(Max(x, [0, 2]), 1)));
    }
    let (from_low, from_high) = (factor(site, least, low), factor(site, most, high));
    let is_low = op!(site, Less(from_low, from_high));
    let scale = op!(site, Select(is_low, from_low, from_high));
    let step = op!(site, Select(is_low, RealDiv(least, low), RealDiv(most, high)));
    if site.flag("range_given") {
        x = op!(
            site,
            Maximum(Minimum(x, Select(is_low, Mul(step, high), most)), Select(is_low, least, Mul(step, low)))
        );
    }
    let scaled = op!(site, Mul(x, scale));
    let whole = if site.word("round_mode") == "HALF_UP" {
        op!(site, Floor(Add(scaled, 0.5)))
    } else {
        op!(site, Rint(scaled))
    };
    site.rounds();
    give!(site, Reshape(Mul(whole, step), Shape(input)))
}

/// The integers that a quantized type uses.
fn integers(site: &Site<'_, '_>, dtype: DType) -> Outcome<(f64, f64)> {
    let (low, high) = dtype.storage().integer_range().or_skip(MALFORMED)?;
    let is_narrow = site.flag("narrow_range") && site.word("mode") == "SCALED";
    Ok((low as f64 + f64::from(is_narrow), high as f64))
}

fn dequantize(site: &mut Site<'_, '_>) -> Outcome {
    let ([input], dtype) = (site.operands()?, site.result_dtype(0));
    if dtype != DType::F32 {
        let mut wide = site.copy();
        wide.attrs.remove("dtype");
        return give!(site, Cast({ site.emit(wide) }; DstT = dtype));
    }
    let ((low, high), [x, least, most]) = (integers(site, site.dtype(input))?, by_range(site)?);
    let is_unsigned = site.dtype(input).storage().integer_range().is_some_and(|(least, _)| least == 0);
    let result = match &*site.word("mode") {
        "SCALED" if is_unsigned => op!(site, Mul(x, RealDiv(most, high))),
        "SCALED" => op!(site, Mul(x, Maximum(RealDiv(least, low), RealDiv(most, high)))),
        "MIN_COMBINED" => op!(site, Add(Mul(Sub(x, low), RealDiv(Sub(most, least), { high - low })), least)),
        _ => return skip("it is `MIN_FIRST` along an axis"),
    };
    site.rounds();
    give!(site, Reshape(result, Shape(input)))
}

fn quantize(site: &mut Site<'_, '_>) -> Outcome {
    let ([input], dtype) = (site.operands()?, site.result_dtype(0));
    (site.word("mode") == "SCALED").or_skip("only the mode `SCALED` is written out")?;
    let ((low, high), [x, least, most]) = (integers(site, dtype)?, by_range(site)?);
    // The range takes in zero, and has a least width.
    let width = op!(
        site,
        Mul(Maximum(Maximum(Abs(least), Abs(most)), 1.0), {
            f64::from(site.attr::<f32>("ensure_minimum_range")?)
        })
    );
    let least = op!(site, Minimum(least, 0.0));
    let most = op!(site, Maximum(Maximum(most, Add(least, width)), 0.0));
    let scale = op!(site, Minimum({ factor(site, least, low) }, { factor(site, most, high) }));
    let [least, most] = [low, high].map(|integer| op!(site, RealDiv(integer, scale)));
    let scaled = op!(site, Mul(Minimum(Maximum(x, least), most), scale));
    let whole = match &*site.word("round_mode") {
        "HALF_TO_EVEN" => op!(site, Rint(scaled)),
        _ => {
            let (size, floor) = (op!(site, Abs(scaled)), op!(site, Floor(Abs(scaled))));
            op!(site, Mul(Sign(scaled), Add(floor, Cast(GreaterEqual(Sub(size, floor), 0.5); DstT = DType::F32))))
        }
    };
    let stored = op!(site, Cast(Reshape(whole, Shape(input)); DstT = dtype.storage()));
    let result = site.emit(Node::new("Bitcast", [stored]).with_attr("type", dtype));
    // One range is given as scalars, even along an axis.
    let sizes = op!(site, Slice([Size(least)], [0], [Cast(NotEqual(Size(least), 1); DstT = DType::I32)]));
    let [least, most] = [least, most].map(|bound| op!(site, Reshape(bound, sizes)));
    site.give_all(&[result, least, most])
}
