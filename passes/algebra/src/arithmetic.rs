//! Laws of sums, products and signs.

use regraft_pass::prelude::*;

use crate::law::{Law, Site, is_common, replace};
use crate::subnormals;

const WITH_NEUTRAL: &[&str] = &[
    "Add",
    "AddV2",
    "BiasAdd",
    "Sub",
    "Mul",
    "Div",
    "RealDiv",
    "FloorDiv",
    "TruncateDiv",
    "BitwiseOr",
    "BitwiseXor",
    "LeftShift",
    "RightShift",
    "LogicalAnd",
    "LogicalOr",
];

const SUMS: &[&str] = &["Add", "AddV2", "Sub"];

pub(crate) const LAWS: &[Law] = &[
    Law::new("neutral operand", WITH_NEUTRAL, neutral)
        .with_shapes_if(|site| neutral_operand(site).is_some_and(|(_, by, _)| site.scalar(by).is_none())),
    Law::new("own inverse", &["Neg", "LogicalNot", "Invert", "Conj"], own_inverse),
    Law::new("idempotent", &["Abs", "Ceil", "Floor", "Rint", "Sign", "Relu", "Relu6"], idempotent),
    Law::new("even function", &["Abs", "Square"], even_function),
    Law::new("negated operand", &["Add", "AddV2", "Sub", "Mul", "RealDiv"], negated_operand),
    Law::new("squared difference", &["Square"], squared_difference),
    Law::new("capped Relu", &["Minimum"], capped_relu),
    Law::new("constants in a row", &["Add", "AddV2", "Sub", "Mul"], constants_in_a_row),
];

/// The other operand, the constant and its number, if that leaves all real numbers as they are, but for their sign.
fn neutral_operand(site: Site<'_>) -> Option<(Value, Value, f64)> {
    let &[x, y] = &site.node.operands[..] else { return None };
    let (numbers, commutes): (&[f64], _) = match site.op() {
        "Add" | "AddV2" | "BitwiseOr" | "BitwiseXor" | "LogicalOr" => (&[0.0], true),
        "BiasAdd" | "Sub" | "LeftShift" | "RightShift" => (&[0.0], false),
        "LogicalAnd" => (&[1.0], true),
        "Mul" if is_common(site.dtype(x)) => (&[1.0, -1.0], true),
        "Mul" => (&[1.0], true),
        "FloorDiv" | "TruncateDiv" if site.dtype(x).is_float() => return None,
        _ => (&[1.0], false),
    };
    let neutral = |x, by| Some((x, by, site.uniform(by).filter(|number| numbers.contains(number))?));
    neutral(x, y).or_else(|| neutral(y, x).filter(|_| commutes))
}

/// `x * 1`, `x / 1`, `x - 0`, `x + -0`, `p && true` and their like are `x`, and `x * -1` is `-x`.
fn neutral(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some((x, by, number)) = neutral_operand(site) else { return Ok(()) };
    (site.scalar(by).is_some() && site.op() != "BiasAdd" || site.has_shape_of(x))
        .or_skip("the constant may broadcast the other operand")?;
    let adds_positive_zero = number == 0.0 && number.is_sign_positive() != (site.op() == "Sub");
    if site.dtype(x).is_float() && adds_positive_zero {
        site.fast_math.or_skip("it turns -0 into 0; set `fast-math` to remove it")?;
        patch.declare(Accuracy::Rounding);
    }
    subnormals::require_unseen(site, x, patch)?;
    if number < 0.0 { patch.replace_with(ops::Neg { x }) } else { patch.replace_with_value(x) }
}

/// `-(-x)` is `x`.
fn own_inverse(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    site.under(site.node.operands[0], &[site.op()]).map_or(Ok(()), |x| patch.replace_with_value(x))
}

/// `f(f(x))` is `f(x)`, and `Relu6` makes a `Relu` before or after it needless.
fn idempotent(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    if site.producer(x, &[site.op()]).is_some() && !site.dtype(x).is_complex() {
        return patch.replace_with_value(x);
    }
    match (site.op(), site.under(x, &["Relu"])) {
        ("Relu", _) if site.producer(x, &["Relu6"]).is_some() => {
            crate::subnormals::require_unseen(site, x, patch)?;
            patch.replace_with_value(x)
        }
        ("Relu6", Some(features)) => relu6(site, features, patch),
        _ => Ok(()),
    }
}

/// `Abs` and `Square` ignore their operand's sign.
fn even_function(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    match site.under(site.node.operands[0], &["Neg", "Abs"]) {
        Some(x) if is_common(site.dtype(x)) => replace(patch, site.op(), [x]),
        _ => Ok(()),
    }
}

/// `a + -b` is `a - b`, `a - -b` is `a + b`, and `-a * -b` is `a * b`.
fn negated_operand(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[x, y] = &site.node.operands[..] else { return Ok(()) };
    if !is_common(site.dtype(x)) {
        return Ok(());
    }
    match (site.op(), site.under(x, &["Neg"]), site.under(y, &["Neg"])) {
        ("Add" | "AddV2", _, Some(b)) => replace(patch, "Sub", [x, b]),
        ("Add" | "AddV2", Some(a), _) => replace(patch, "Sub", [y, a]),
        ("Sub", _, Some(b)) => replace(patch, "Add", [x, b]),
        ("Mul", Some(a), Some(b)) => replace(patch, "Mul", [a, b]),
        // The least integer is its own negative, which a quotient would show.
        ("RealDiv", Some(a), Some(b)) if site.dtype(x).is_float() => replace(patch, "RealDiv", [a, b]),
        _ => Ok(()),
    }
}

fn squared_difference(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    match site.private(site.node.operands[0], &["Sub"]).and_then(ops::Sub::from_node) {
        Some(ops::Sub { x, y }) if is_common(site.dtype(x)) => {
            patch.replace_with(ops::SquaredDifference { x, y })
        }
        _ => Ok(()),
    }
}

/// `Minimum(Relu(x), 6)` is `Relu6(x)`.
fn capped_relu(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[x, cap] = &site.node.operands[..] else { return Ok(()) };
    match site.under(x, &["Relu"]) {
        Some(features) if site.scalar(cap) == Some(6.0) && is_common(site.dtype(x)) => {
            relu6(site, features, patch)
        }
        _ => Ok(()),
    }
}

/// Unlike `Relu`, it lets some subnormal numbers through.
fn relu6(site: Site<'_>, features: Value, patch: &mut Patch<'_>) -> Outcome {
    subnormals::require_unseen(site, features, patch)?;
    patch.replace_with(ops::Relu6 { features })
}

/// `(i + 2) - 5` is `i + -3`, and `(i * 2) * 5` is `i * 10`, even where they wrap. With floats they round otherwise.
fn constants_in_a_row(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let kin = if site.op() == "Mul" { &["Mul"] } else { SUMS };
    let Some((middle, second)) = with_constant(site.graph, site.node) else { return Ok(()) };
    let Some(inner) = site.private(middle, kin) else { return Ok(()) };
    let Some((x, first)) = with_constant(site.graph, inner) else { return Ok(()) };
    let dtype = site.dtype(x);
    let does_not_grow = first.dims() == second.dims() || first.rank() == 0 || second.rank() == 0;
    if !(does_not_grow && (dtype.is_integer() || dtype.is_float() && site.fast_math)) {
        return Ok(());
    }
    let combine = match site.op() {
        "Mul" => "Mul",
        op if (op == "Sub") == (inner.op == "Sub") => "Add",
        _ => "Sub",
    };
    let both = ops::evaluate(&Node::new(combine, []), &[first.clone(), second.clone()]);
    let both = both.ok().and_then(|mut results| results.pop()).or_skip("its constants cannot be combined")?;
    if dtype.is_float() {
        let is_fit = |number: &f64| number.is_finite() && (*number != 0.0 || combine != "Mul");
        both.to_f64s()
            .is_ok_and(|all| all.iter().all(is_fit))
            .or_skip("the constant would be out of range")?;
        patch.declare(Accuracy::Rounding);
    }
    let both = patch.constant(both);
    replace(patch, &inner.op, [x, both])
}

/// The operands of `x + c`, `c + x`, `x - c`, `x * c` or `c * x`, where `c` is short.
fn with_constant<'g>(graph: &'g Graph, node: &Node) -> Option<(Value, &'g Tensor)> {
    const MAX_ELEMENTS: usize = 4096;
    let &[x, y] = &node.operands[..] else { return None };
    let pair = |x, c| Some((x, graph.constant(c).filter(|tensor| tensor.len() <= MAX_ELEMENTS)?));
    pair(x, y).or_else(|| pair(y, x).filter(|_| node.op != "Sub"))
}
