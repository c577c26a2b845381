//! Laws of real numbers that floats do not quite obey.

use regraft_pass::prelude::*;

use crate::law::{Law, Site, replace};

const ADDS: &[&str] = &["Add", "AddV2"];
const RECIPROCALS: &[&str] = &["Reciprocal", "Inv"];

/// `Relu` is not among them: it makes ties of a whole range.
const INCREASING: &[&str] = &["Exp", "Log", "Log1p", "Sigmoid", "Softplus", "Softsign", "Sqrt", "Tanh"];

pub(crate) const LAWS: &[Law] = &[
    Law::new("zero result", &["Mul", "Sub"], |site, patch| lossy(site, patch, zero_result)),
    Law::new("increasing function", &["ArgMax", "ArgMin"], |site, patch| {
        lossy(site, patch, increasing_function)
    }),
    Law::new("division", &["RealDiv", "Div"], |site, patch| rounding(site, patch, division)),
    Law::new("reciprocal", RECIPROCALS, |site, patch| rounding(site, patch, reciprocal)),
    Law::new("logarithm", &["Log"], |site, patch| rounding(site, patch, logarithm)),
    Law::new("exponential", &["Sub"], |site, patch| rounding(site, patch, exponential)),
    Law::new("small power", &["Pow"], |site, patch| rounding(site, patch, small_power)),
    Law::new("common factor", &["Add", "AddV2", "Sub"], |site, patch| rounding(site, patch, common_factor)),
];

type Apply = fn(Site<'_>, &mut Patch<'_>) -> Outcome;

fn on_floats(site: Site<'_>, patch: &mut Patch<'_>, apply: Apply, accuracy: Accuracy) -> Outcome {
    patch.declare(accuracy);
    if site.dtype(site.node.operands[0]).is_float() { apply(site, patch) } else { Ok(()) }
}

fn rounding(site: Site<'_>, patch: &mut Patch<'_>, apply: Apply) -> Outcome {
    on_floats(site, patch, apply, Accuracy::Rounding)
}

fn lossy(site: Site<'_>, patch: &mut Patch<'_>, apply: Apply) -> Outcome {
    on_floats(site, patch, apply, Accuracy::Lossy)
}

/// `x * 0` and `x - x` are zeros, unless `x` is not finite.
fn zero_result(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    match (site.op(), &site.node.operands[..]) {
        ("Sub", &[x, y]) if x == y => replace(patch, "ZerosLike", [x]),
        ("Mul", &[x, zero]) if site.scalar(zero) == Some(0.0) => replace(patch, "ZerosLike", [x]),
        ("Mul", &[zero, x]) if site.scalar(zero) == Some(0.0) => replace(patch, "ZerosLike", [x]),
        _ => Ok(()),
    }
}

/// An increasing function leaves the extremes in their places, unless it rounds two numbers to one.
fn increasing_function(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[scores, dimension] = &site.node.operands[..] else { return Ok(()) };
    let logits =
        || site.under(scores, &["Softmax", "LogSoftmax"]).filter(|_| site.integer(dimension) == Some(-1));
    let Some(input) = site.under(scores, INCREASING).or_else(logits) else { return Ok(()) };
    let output_type = site.dtype(site.result());
    if site.op() == "ArgMax" {
        patch.replace_with(ops::ArgMax { input, dimension, output_type })
    } else {
        patch.replace_with(ops::ArgMin { input, dimension, output_type })
    }
}

/// `x / c` is `x * (1 / c)`, and `x / Sqrt(y)` is `x * Rsqrt(y)`.
fn division(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[x, y] = &site.node.operands[..] else { return Ok(()) };
    let factor = if let Some(divisor) = site.graph.constant(y) {
        patch
            .constant(divisor.reciprocal().or_skip("the reciprocal is zero, subnormal or not finite")?.tensor)
    } else if let Some(root) = site.private(y, &["Sqrt"]).and_then(ops::Sqrt::from_node) {
        patch.build(ops::Rsqrt { x: root.x })
    } else {
        return Ok(());
    };
    replace(patch, "Mul", [x, factor])
}

/// `1 / (1 / x)` is `x`, and `1 / Sqrt(x)` is `Rsqrt(x)`.
fn reciprocal(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let y = site.node.operands[0];
    if let Some(x) = site.under(y, RECIPROCALS) {
        return patch.replace_with_value(x);
    }
    site.under(y, &["Sqrt"]).map_or(Ok(()), |x| replace(patch, "Rsqrt", [x]))
}

/// `Log(1 + x)` is `Log1p(x)`, and `Log(Softmax(x))` is `LogSoftmax(x)`.
fn logarithm(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let y = site.node.operands[0];
    match site.producer(y, ADDS).map(|sum| &sum.operands[..]) {
        Some(&[x, one]) if site.scalar(one) == Some(1.0) => replace(patch, "Log1p", [x]),
        Some(&[one, x]) if site.scalar(one) == Some(1.0) => replace(patch, "Log1p", [x]),
        _ => site.under(y, &["Softmax"]).map_or(Ok(()), |x| replace(patch, "LogSoftmax", [x])),
    }
}

/// `Exp(x) - 1` is `Expm1(x)`.
fn exponential(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[y, one] = &site.node.operands[..] else { return Ok(()) };
    match site.private(y, &["Exp"]).and_then(ops::Exp::from_node) {
        Some(ops::Exp { x }) if site.scalar(one) == Some(1.0) => replace(patch, "Expm1", [x]),
        _ => Ok(()),
    }
}

fn small_power(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[x, exponent] = &site.node.operands[..] else { return Ok(()) };
    match site.scalar(exponent) {
        Some(-1.0) => replace(patch, "Reciprocal", [x]),
        Some(-0.5) => replace(patch, "Rsqrt", [x]),
        Some(0.0) => replace(patch, "OnesLike", [x]),
        Some(0.5) => replace(patch, "Sqrt", [x]),
        Some(1.0) => patch.replace_with_value(x),
        Some(2.0) => replace(patch, "Square", [x]),
        Some(3.0) => {
            let square = patch.build(ops::Square { x });
            replace(patch, "Mul", [square, x])
        }
        _ => Ok(()),
    }
}

/// `a * x + b * x` is `(a + b) * x`.
fn common_factor(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[left, right] = &site.node.operands[..] else { return Ok(()) };
    let orders = |term| {
        let product = site.private(term, &["Mul"]).and_then(ops::Mul::from_node);
        product.into_iter().flat_map(|ops::Mul { x, y }| [(x, y), (y, x)])
    };
    let shared = orders(left).find_map(|(a, x)| orders(right).find(|&(_, y)| x == y).map(|(b, _)| (a, b, x)));
    let Some((a, b, x)) = shared else { return Ok(()) };
    let sum = patch.add(Node::new(site.op(), [a, b])).result(0);
    replace(patch, "Mul", [sum, x])
}
