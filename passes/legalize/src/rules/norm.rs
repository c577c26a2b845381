//! Batch normalization.

use regraft_pass::prelude::*;

use super::table::Trouble;
use super::{Rule, Site, attr, limit, missing};
use crate::limits::Condition;

const ALL: &[&str] = &["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"];
const NEWER: &[&str] = &["FusedBatchNormV2", "FusedBatchNormV3"];
const RESERVED: &str = "a reserve space is used";

pub(super) const RULES: &[Rule] = &[
    missing(NEWER, first_version, "`FusedBatchNorm`; arithmetic for volumes").unless(RESERVED),
    attr(NEWER, &["data_format"], first_version, "the same").unless(RESERVED),
    missing(ALL, arithmetic, "arithmetic").unless(RESERVED),
    attr(ALL, &["exponential_avg_factor"], arithmetic, "arithmetic").unless(RESERVED),
    limit(
        ALL,
        Trouble::Limit("statistics given in training", |it| matches!(it, Condition::NonEmpty("mean"))),
        forget_running_statistics,
        "the same with empty ones",
    ),
    limit(
        ALL,
        Trouble::Limit("statistics read in inference", |it| matches!(it, Condition::Used("batch_mean"))),
        pass_statistics_on,
        "the same, with its operands for those",
    )
    .unless("callers name them"),
];

/// In training, a batch norm reads its `mean` and `variance` only to average them in. Old ones want them empty.
fn forget_running_statistics(site: &mut Site<'_, '_>) -> Outcome {
    if site.attr::<f32>("exponential_avg_factor")? != 1.0 {
        return arithmetic(site);
    }
    let ([_, _, _, mean, _], root) = (site.operands()?, site.root());
    let nothing = Tensor::zeros(site.dtype(mean), &[0]).or_skip("it is not on floats")?;
    let nothing = site.constant(nothing);
    site.node_mut(root).operands[3..].fill(nothing);
    Ok(())
}

/// In inference, a batch norm's statistics are the ones that it is given. Old kernels leave them unwritten.
fn pass_statistics_on(site: &mut Site<'_, '_>) -> Outcome {
    let [_, _, _, mean, variance] = site.operands()?;
    let y = site.emit(site.copy());
    site.give_all(&[y, mean, variance])
}

fn is_on_volumes(site: &Site<'_, '_>, x: Value) -> bool {
    site.rank(x).map_or(site.word("data_format").len() == 5, |rank| rank == 5)
}

fn first_version(site: &mut Site<'_, '_>) -> Outcome {
    let [input, scale, offset, mean, variance] = site.operands()?;
    if is_on_volumes(site, input) || site.word("data_format").len() == 5 {
        return arithmetic(site);
    }
    (!site.uses_results_from(3)).or_skip("a result that is private to its gradient is in use")?;
    let x = site.cast(input, site.dtype(scale));
    let norm = site.as_op("FusedBatchNorm", [x, scale, offset, mean, variance]);
    let id = site.add(norm);
    let y = site.cast(id.result(0), site.dtype(input));
    site.rounds();
    if y != id.result(0) {
        return site.give_all(&[y, id.result(1), id.result(2)]);
    }
    site.replace([y, id.result(1), id.result(2)]);
    Ok(())
}

fn arithmetic(site: &mut Site<'_, '_>) -> Outcome {
    let [input, scale, offset, mut mean, mut variance] = site.operands()?;
    let (dtype, rank) = (site.dtype(scale), if is_on_volumes(site, input) { 5 } else { 4 });
    let channel = if site.word("data_format").starts_with("NC") { 1 } else { rank - 1 };
    let spread = |site: &mut Site<'_, '_>, vector: Value| match rank - 1 - channel {
        0 => vector,
        after => op!(site, Reshape(vector, [{ -1 }, { vec![1; after as usize] }])),
    };
    let (x, mut running) = (site.cast(input, dtype), [mean, variance]);
    if site.flag("is_training") {
        let others: Vec<i32> = (0..rank).filter(|&axis| axis != channel).collect();
        mean = op!(site, Mean(x, { others.clone() }));
        variance = op!(site, Mean(Square(Sub(x, { spread(site, mean) })), { others.clone() }));
        let count = op!(site, Cast(Prod(Gather(Shape(x), others), 0); DstT = dtype));
        let unbiased = op!(site, Mul(variance, RealDiv(count, Maximum(Sub(count, 1.0), 1.0))));
        let share = f64::from(site.attr::<f32>("exponential_avg_factor")?);
        for (old, new) in running.iter_mut().zip([mean, unbiased]) {
            *old = if share == 1.0 {
                new
            } else {
                op!(site, Add(Mul({ *old }, { 1.0 - share }), Mul(new, share)))
            };
        }
    }
    let factor = op!(site, Mul(Rsqrt(Add(variance, { f64::from(site.attr::<f32>("epsilon")?) })), scale));
    let [mean, factor, offset] = [mean, factor, offset].map(|vector| spread(site, vector));
    let y = op!(site, Add(Mul(Sub(x, mean), factor), offset));
    let y = site.cast(y, site.dtype(input));
    site.rounds();
    site.give_all(&[y, running[0], running[1]])
}
