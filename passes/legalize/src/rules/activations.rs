//! Activations, spelt out with plainer ops.

use regraft_pass::prelude::*;

use super::table::{FEW_AXES, MANY_AXES};
use super::{Rule, Site, limit, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["LeakyRelu"], leaky_relu, "a selection"),
    missing(&["Selu"], selu, "`Elu`, scaled on each side"),
    missing(&["Elu"], elu, "a selection and `Expm1`"),
    missing(&["Relu", "Relu6"], relu, "`Maximum`, `Minimum`"),
    missing(&["Softplus"], softplus, "`Relu(x) + Log1p(Exp(-Abs(x)))`"),
    missing(&["Softsign"], softsign, "`x / (Abs(x) + 1)`"),
    missing(&["Sigmoid"], sigmoid, "`1 / (1 + Exp(-x))`").unless("it is complex"),
    missing(&["Softmax", "LogSoftmax"], softmax, "`Exp` and reductions"),
    limit(&["Softmax", "LogSoftmax"], MANY_AXES, softmax_of_rows, "the same of a matrix"),
    limit(&["Softmax", "LogSoftmax"], FEW_AXES, softmax_of_rows, "the same of a matrix"),
];

/// A selection, since `max(x, alpha * x)` is wrong for a slope above 1.
fn leaky_relu(site: &mut Site<'_, '_>) -> Outcome {
    let (x, alpha) = (site.float_operand()?, f64::from(site.attr::<f32>("alpha")?));
    give!(site, Select(Greater(x, 0.0), x, Mul(x, alpha)))
}

fn selu(site: &mut Site<'_, '_>) -> Outcome {
    const SCALE: f64 = 1.0507009873554805;
    const SCALE_TIMES_ALPHA: f64 = 1.7580993408473768;
    let x = site.float_operand()?;
    site.rounds();
    give!(site, Select(Less(x, 0.0), Mul(Elu(x), SCALE_TIMES_ALPHA), Mul(x, SCALE)))
}

fn elu(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    site.rounds();
    give!(site, Select(Less(x, 0.0), Expm1(x), x))
}

fn relu(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    let positive = op!(site, Maximum(x, 0.0));
    if site.op() == "Relu" { site.give(positive) } else { give!(site, Minimum(positive, 6.0)) }
}

fn softplus(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    site.rounds();
    give!(site, Add(Relu(x), Log1p(Exp(Neg(Abs(x))))))
}

fn softsign(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    site.rounds();
    give!(site, RealDiv(x, Add(Abs(x), 1.0)))
}

fn sigmoid(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    site.rounds();
    give!(site, RealDiv(1.0, Add(Exp(Neg(x)), 1.0)))
}

fn softmax(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    let shifted = op!(site, Sub(x, Max(x, { -1 }; keep_dims = true)));
    let total = op!(site, Sum(Exp(shifted), { -1 }; keep_dims = true));
    site.rounds();
    if site.op() == "Softmax" {
        give!(site, RealDiv(Exp(shifted), total))
    } else {
        give!(site, Sub(shifted, Log(total)))
    }
}

/// `Softmax` and `LogSoftmax` once took only matrices.
fn softmax_of_rows(site: &mut Site<'_, '_>) -> Outcome {
    let [logits] = site.operands()?;
    let (matrix, _) = site.rows(logits);
    give!(site, Reshape({ site.emit(Node::new(site.op(), [matrix])) }, Shape(logits)))
}
