//! Shifts and bit counts, from small tables.

use regraft_pass::prelude::*;

use super::site::MALFORMED;
use super::{Rule, Site, attr, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["LeftShift", "RightShift"], shift, "a product or a quotient with a power of two"),
    attr(&["Cast"], &["Truncate"], truncate, "a mask on the bits, then `Cast`").unless("it is complex"),
    missing(&["PopulationCount"], population_count, "a lookup for each byte"),
];

/// The count is clamped to the type's width.
fn shift(site: &mut Site<'_, '_>) -> Outcome {
    let [mut x, count] = site.operands()?;
    let dtype = site.dtype(x);
    let (least, most) = dtype.integer_range().or_skip(MALFORMED)?;
    let width = (most - least).count_ones() as usize;
    let table = |entry: fn(usize) -> i128| {
        let wrapped = |at| ((entry(at) - least).rem_euclid(1 << width) + least) as i64;
        Tensor::from_i64s(dtype, &[width], &(0..width).map(wrapped).collect::<Vec<_>>()).or_skip(MALFORMED)
    };
    let (powers, masks) = (table(|at| 1 << at)?, table(|at| -1 << at)?);
    let count = op!(site, Maximum(Minimum(count, { width as f64 - 1.0 }), 0.0));
    let count = site.cast(count, DType::I32);
    if site.op() == "LeftShift" {
        return give!(site, Mul(x, Gather(powers, count)));
    }
    // In two steps, since the highest power is negative. With the low bits cleared, a division is exact.
    let half = op!(site, Div(count, 2));
    for count in [half, op!(site, Sub(count, half))] {
        x = op!(
            site,
            Div(BitwiseAnd(x, Gather({ masks.clone() }, count)), Gather({ powers.clone() }, count))
        );
    }
    site.give(x)
}

fn population_count(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    let table: Vec<_> = (0..=u8::MAX).map(|byte| byte.count_ones() as i32).collect();
    let bytes = site.emit(Node::new("Bitcast", [x]).with_attr("type", DType::U8));
    let mut counts = op!(site, Gather(table, { site.cast(bytes, DType::I32) }));
    if site.dtype(x).byte_size() > Some(1) {
        counts = op!(site, Sum(counts, { -1 }));
    }
    give!(site, Cast(counts; DstT = DType::U8))
}

/// Clearing the bits that will be lost leaves nothing to round. It could turn a NaN into an infinity.
fn truncate(site: &mut Site<'_, '_>) -> Outcome {
    let (mut x, to) = (site.float_operand()?, site.result_dtype(0));
    let from = site.dtype(x);
    let fraction_bits = |dtype| match dtype {
        DType::BF16 => Ok(7),
        DType::F16 => Ok(10),
        DType::F32 => Ok(23),
        DType::F64 => Ok(52),
        _ => skip("it is not on real floats"),
    };
    let lost: i32 = fraction_bits(from)? - fraction_bits(to)?;
    if lost > 0 && from != DType::F16 {
        let whole = if from == DType::F32 { DType::I32 } else { DType::I64 };
        let bits = site.emit(Node::new("Bitcast", [x]).with_attr("type", whole));
        let cleared = op!(site, BitwiseAnd(bits, { -(2f64.powi(lost)) }));
        x = op!(
            site,
            Select(IsNan(x), x, { site.emit(Node::new("Bitcast", [cleared]).with_attr("type", from)) })
        );
    }
    give!(site, Cast(x; DstT = to))
}
