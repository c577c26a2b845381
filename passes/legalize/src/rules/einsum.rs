//! `Einsum` as sums, transposes and one batched matrix product.

use regraft_pass::prelude::*;

use super::Site;

/// An axis's name: a letter, or its place in the ellipsis counted from the end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Letter(char),
    Ellipsis(usize),
}

/// A value with a label for each axis.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

pub(super) fn einsum(site: &mut Site<'_, '_>) -> Outcome {
    let ops::Einsum { inputs, equation } = site.view()?;
    let (left, right) = equation
        .split_once("->")
        .filter(|(left, _)| left.split(',').count() == inputs.len())
        .or_skip("its equation is malformed")?;
    let mut terms = Vec::new();
    for (text, value) in left.split(',').zip(inputs) {
        let rank = site.rank(value)?;
        let labels = labels(text, rank.saturating_sub(text.replace("...", "").len()))?;
        if labels.len() != rank {
            return skip("its equation does not fit its operands");
        }
        terms.push(Term { value, labels });
    }
    let in_ellipsis =
        |term: &Term| term.labels.iter().filter(|label| matches!(label, Label::Ellipsis(_))).count();
    let ellipsis = terms.iter().map(in_ellipsis).max().unwrap_or(0);
    let wanted = labels(right, ellipsis)?;
    if ellipsis > 0 && !right.contains("...") {
        return skip("its equation is malformed");
    }
    let result = match &terms[..] {
        [only] => sum_others(site, only, &wanted),
        [x, y] => {
            let x = sum_others(site, x, &[&wanted[..], &y.labels].concat());
            let y = sum_others(site, y, &[&wanted[..], &x.labels].concat());
            contract(site, &x, &y, &wanted)
        }
        _ => return skip("it has more than two operands"),
    };
    let order = result.axes(&wanted);
    if order.len() != wanted.len() {
        return skip("its equation is malformed");
    }
    let result = site.transpose(result.value, &order);
    site.replace([result]);
    site.declare(Accuracy::Rounding);
    Ok(())
}

fn labels(text: &str, ellipsis: usize) -> Outcome<Vec<Label>> {
    let (before, middle, after) =
        text.split_once("...").map_or((text, 0, ""), |(before, after)| (before, ellipsis, after));
    let labels: Vec<_> = (before.chars().map(Label::Letter))
        .chain((0..middle).rev().map(Label::Ellipsis))
        .chain(after.chars().map(Label::Letter))
        .collect();
    let is_repeated = (1..labels.len()).any(|at| labels[..at].contains(&labels[at]));
    (!is_repeated).then_some(labels).or_skip("it takes or makes a diagonal")
}

impl Term {
    /// The axes that have these labels, in their order.
    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn select(&self, keep: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(keep).collect()
    }
}

fn sum_others(site: &mut Site<'_, '_>, term: &Term, needed: &[Label]) -> Term {
    let summed = term.axes(&term.select(|label| !needed.contains(label)));
    let mut value = term.value;
    if !summed.is_empty() {
        let axes =
            site.constant(Tensor::vector(summed.into_iter().map(|axis| axis as i32).collect::<Vec<_>>()));
        value = site.build(ops::Sum::new(value, axes));
    }
    Term { value, labels: term.select(|label| needed.contains(label)) }
}

/// Shared labels that are wanted stay axes of the batch, where an ellipsis's may broadcast.
fn contract(site: &mut Site<'_, '_>, x: &Term, y: &Term, wanted: &[Label]) -> Term {
    let batch = x.select(|label| y.labels.contains(label) && wanted.contains(label));
    let inner = x.select(|label| y.labels.contains(label) && !wanted.contains(label));
    let (rows, columns) =
        (x.select(|label| !y.labels.contains(label)), y.select(|label| !x.labels.contains(label)));
    let mut matrices = |term: &Term, first: &[Label], second: &[Label]| {
        let order = term.axes(&[&batch, first, second].concat());
        let dims = site.dims(term.value, order.iter().copied());
        let (leading, rest) = dims.split_at(batch.len());
        let (first, second) = rest.split_at(first.len());
        let shape = [leading, &[site.product(first), site.product(second)]].concat();
        let ordered = site.transpose(term.value, &order);
        let is_matrix = first.len() == 1 && second.len() == 1;
        (if is_matrix { ordered } else { site.reshape(ordered, &shape) }, first.to_vec(), second.to_vec())
    };
    let ((x, row_dims, _), (y, _, column_dims)) = (matrices(x, &rows, &inner), matrices(y, &inner, &columns));
    let mut value = site.build(ops::BatchMatMulV2::new(x, y));
    if rows.len() != 1 || columns.len() != 1 {
        let dims = [site.dims(value, 0..batch.len()), row_dims, column_dims].concat();
        value = site.reshape(value, &dims);
    }
    Term { value, labels: [batch, rows, columns].concat() }
}
