//! Newer functions of numbers, spelt out with older ones.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI, SQRT_2};

use regraft_pass::prelude::*;

use super::axes::Around;
use super::table::NO_AXES;
use super::{Rule, Site, limit, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["ClipByValue"], clip_by_value, "`Minimum`, `Maximum`"),
    missing(
        &["DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py"],
        zero_guarded,
        "arithmetic and a selection",
    ),
    missing(
        &["Sinh", "Cosh", "Asinh", "Acosh", "Atanh"],
        hyperbolic,
        "exponentials and logarithms that do not overflow early",
    )
    .unless("it is complex"),
    missing(
        &["Erfinv", "Ndtri"],
        inverse_error_function,
        "an estimate, refined against `Erf` and `Erfc` in `f64`",
    ),
    missing(&["Angle"], angle, "`Atan2`"),
    missing(&["ConjugateTranspose"], conjugate_transpose, "`Conj`, `Transpose`"),
    missing(&["EuclideanNorm"], euclidean_norm, "the root of a sum").unless("it is on integers"),
    limit(&["EuclideanNorm"], NO_AXES, euclidean_norm, "the same").unless("it is on integers"),
    missing(&["CumulativeLogsumexp"], running_log_sum, "a scan in doubling steps"),
    missing(&["ToBool"], to_bool, "comparisons of the size and the value"),
];

fn clip_by_value(site: &mut Site<'_, '_>) -> Outcome {
    let [x, least, most] = site.operands()?;
    give!(site, Maximum(Minimum(x, most), least))
}

/// These give zero wherever one operand is zero.
fn zero_guarded(site: &mut Site<'_, '_>) -> Outcome {
    let [x, y] = site.operands()?;
    let (plain, guard) = match site.op() {
        "DivNoNan" => (op!(site, RealDiv(x, y)), y),
        "MulNoNan" => (op!(site, Mul(x, y)), y),
        "Xdivy" => (op!(site, RealDiv(x, y)), x),
        "Xlogy" => (op!(site, Mul(x, Log(y))), x),
        _ => (op!(site, Mul(x, Log1p(y))), x),
    };
    // Comparing with zeros of the result's shape broadcasts the condition, which `Select` would not.
    let zeros = op!(site, ZerosLike(plain));
    give!(site, Select(Equal(guard, zeros), zeros, plain))
}

fn hyperbolic(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    // Beyond this, 1 is lost beside the square.
    let large = if site.dtype(x) == DType::F16 { 128.0 } else { 1e9 };
    let (half, size) = (op!(site, Mul(x, 0.5)), op!(site, Abs(x)));
    site.rounds();
    match site.op() {
        "Sinh" => {
            give!(site, Mul(Mul(Sub(Expm1(half), Expm1(Neg(half))), 0.5), Add(Exp(half), Exp(Neg(half)))))
        }
        "Cosh" => {
            let root = op!(site, Exp(Abs(half)));
            give!(site, Add(Mul(Mul(root, 0.5), root), Mul(Exp(Neg(size)), 0.5)))
        }
        "Atanh" => give!(site, Mul(Sub(Log1p(x), Log1p(Neg(x))), 0.5)),
        "Asinh" => {
            let near = op!(site, Log1p(Add(size, RealDiv(Square(x), Add(Sqrt(Add(Square(x), 1.0)), 1.0)))));
            give!(site, Mul(Sign(x), Select(Greater(size, large), Add(Log(size), LN_2), near)))
        }
        _ => {
            let over = op!(site, Sub(x, 1.0));
            let near = op!(site, Log1p(Add(over, Mul(Sqrt(over), Sqrt(Add(x, 1.0))))));
            give!(site, Select(Greater(x, large), Add(Log(x), LN_2), near))
        }
    }
}

/// Solves `erf(z) = centre`, which is `erfc(z) = tail`, by whichever of the two has kept its digits.
fn inverse_error_function(site: &mut Site<'_, '_>) -> Outcome {
    /// The constant of Winitzki's estimate, which is good to two parts in a thousand.
    const A: f64 = 0.147;
    let given = site.float_operand()?;
    let x = site.cast(given, DType::F64);
    let (signed, tail, scale) = match site.op() {
        "Erfinv" => (x, op!(site, Sub(1.0, Abs(x))), 1.0),
        _ => (op!(site, Sub(Mul(x, 2.0), 1.0)), op!(site, Mul(Minimum(x, Sub(1.0, x)), 2.0)), SQRT_2),
    };
    let centre = op!(site, Abs(signed));
    let is_central = op!(site, Less(centre, 0.5));
    let log = op!(site, Log(Mul(tail, Add(centre, 1.0))));
    let middle = op!(site, Add(Mul(log, 0.5), { 2.0 / (PI * A) }));
    let estimate = op!(site, Sqrt(Sub(Sqrt(Sub(Square(middle), RealDiv(log, A))), middle)));
    let mut z = op!(site, Select(is_central, RealDiv(centre, FRAC_2_SQRT_PI), estimate));
    for _ in 0..5 {
        // Newton's steps; in the tail on the logarithm, which is nearly a parabola.
        let (slope, rest) = (op!(site, Mul(Exp(Neg(Square(z))), FRAC_2_SQRT_PI)), op!(site, Erfc(z)));
        let gap = op!(site, Select(is_central, Sub(centre, Erf(z)), Mul(Log(RealDiv(rest, tail)), rest)));
        let next = op!(site, Add(z, RealDiv(gap, slope)));
        z = op!(site, Select(IsFinite(next), next, z));
    }
    let z = op!(site, Select(Equal(tail, 0.0), Neg(log), z));
    let result = op!(site, Mul(Select(Less(signed, 0.0), Neg(z), z), scale));
    site.rounds();
    give!(site, { site.cast(result, site.dtype(given)) })
}

fn angle(site: &mut Site<'_, '_>) -> Outcome {
    let ([x], part) = (site.operands()?, site.result_dtype(0));
    site.rounds();
    give!(site, Atan2(Imag(x; Tout = part), Real(x; Tout = part)))
}

fn conjugate(site: &mut Site<'_, '_>, x: Value) -> Value {
    if site.dtype(x).is_complex() { op!(site, Conj(x)) } else { x }
}

fn conjugate_transpose(site: &mut Site<'_, '_>) -> Outcome {
    let [x, perm] = site.operands()?;
    give!(site, Transpose({ conjugate(site, x) }, perm))
}

fn euclidean_norm(site: &mut Site<'_, '_>) -> Outcome {
    let [x, axes] = site.operands()?;
    (!site.dtype(x).is_integer()).or_skip("it is on integers")?;
    site.rounds();
    give!(site, Sqrt(Sum(Mul(x, { conjugate(site, x) }), axes; keep_dims = site.flag("keep_dims"))))
}

/// How many doublings reach past a size.
pub(super) fn doublings(site: &Site<'_, '_>, size: Value) -> u32 {
    site.known_int(size).map_or(31, |size| i64::BITS - size.leading_zeros()).min(31)
}

/// Subtracting the axis's maximum and using `Cumsum` would lose the early sums to underflow.
fn running_log_sum(site: &mut Site<'_, '_>) -> Outcome {
    let [x, axis] = site.operands()?;
    let Around { blocks: mut sums, size, .. } = site.around(x, axis);
    let sizes = [site.dim(sums, 0), site.int(1), site.dim(sums, 2)];
    let (nothing, places) = (site.filled(&sizes, f64::NEG_INFINITY, site.dtype(x)), site.iota(size));
    let earlier = |site: &mut Site<'_, '_>, sums: Value, step: i32| match site.flag("reverse") {
        true => {
            op!(site, GatherV2(ConcatV2(sums, nothing, 1), Add(places, Minimum(Sub(size, places), step)), 1))
        }
        false => op!(site, GatherV2(ConcatV2(nothing, sums, 1), Maximum(Sub(places, { step - 1 }), 0), 1)),
    };
    if site.flag("exclusive") {
        sums = earlier(site, sums, 1);
    }
    for power in 0..doublings(site, size) {
        let other = earlier(site, sums, 1 << power);
        // Equal infinities have no difference.
        let gap = op!(site, Select(Equal(sums, other), ZerosLike(sums), Abs(Sub(sums, other))));
        sums = op!(site, Add(Maximum(sums, other), Log1p(Exp(Neg(gap)))));
    }
    site.rounds();
    give!(site, Reshape(sums, Shape(x)))
}

/// A scalar is true unless it is zero or an empty string, and anything else unless it has no elements.
fn to_bool(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    let is_set = if site.dtype(x) == DType::Bool { x } else { op!(site, NotEqual(x, 0.0)) };
    match site.rank(x) {
        Ok(0) => site.give(is_set),
        Ok(_) => give!(site, Greater(Size(x), 0)),
        Err(_) => give!(site, Select(Equal(Rank(x), 0), Any({ site.flat(is_set) }, 0), Greater(Size(x), 0))),
    }
}
