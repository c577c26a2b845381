//! `Einsum` as sums, transposes and one batched matrix product.

use regraft_pass::prelude::*;

use super::broadcast::aligned;
use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] =
    &[missing(&["Einsum"], einsum, "diagonals, sums, transposes and one product")];

const MALFORMED: &str = "its equation does not fit its operands";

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

fn einsum(site: &mut Site<'_, '_>) -> Outcome {
    let (equation, mut inputs) = (site.word("equation"), site.root_node().operands.to_vec());
    let (left, right) = equation.split_once("->").or_skip(MALFORMED)?;
    let texts: Vec<_> = left.split(',').collect();
    (texts.len() == inputs.len()).or_skip(MALFORMED)?;
    let folded = fold_ellipses(site, &texts, &mut inputs);
    let (mut terms, mut ellipsis) = (Vec::new(), 0);
    for (text, value) in texts.into_iter().zip(inputs) {
        let letters = text.replace("...", "").len();
        let rank = site.rank(value).unwrap_or(letters + usize::from(text.contains("...")));
        let labels = labels(text, rank.saturating_sub(letters));
        (labels.len() == rank).or_skip(MALFORMED)?;
        ellipsis = ellipsis.max(rank - letters);
        terms.push(take_diagonals(site, Term { value, labels })?);
    }
    let wanted = labels(right, ellipsis);
    let distinct: Vec<_> =
        (0..wanted.len()).filter(|&at| !wanted[..at].contains(&wanted[at])).map(|at| wanted[at]).collect();
    (ellipsis == 0 || folded.is_some() || right.contains("...")).or_skip(MALFORMED)?;
    let result = match &terms[..] {
        [only] => sum_others(site, only, &distinct),
        [x, y] => {
            let x = sum_others(site, x, &[&distinct[..], &y.labels].concat());
            let y = sum_others(site, y, &[&distinct[..], &x.labels].concat());
            contract(site, &x, &y, &distinct)
        }
        _ => return skip("it has more than two operands"),
    };
    let order = result.axes(&distinct);
    (order.len() == distinct.len()).or_skip(MALFORMED)?;
    let mut value = site.transpose(result.value, &order);
    for at in 0..wanted.len() {
        if let Some(first) = wanted[..at].iter().position(|&label| label == wanted[at]) {
            let rank = distinct.len() + (0..at).filter(|&at| wanted[..at].contains(&wanted[at])).count();
            value = make_diagonal(site, value, rank, [first, at]);
        }
    }
    if let Some(sizes) = folded {
        value = match right.find("...").map(|at| at as i32) {
            Some(at) => {
                let pieces =
                    [site.shape_part(value, 0, Some(at)), sizes, site.shape_part(value, at + 1, None)];
                site.reshape(value, &pieces)
            }
            None => {
                let is_empty = op!(site, Equal(Size(sizes), 0));
                site.require(is_empty, "the result lacks the ellipsis", value)?
            }
        };
    }
    site.rounds();
    site.give(value)
}

/// Where a rank is unknown, broadcasts the ellipses and makes one axis of each. Returns their common sizes.
fn fold_ellipses(site: &mut Site<'_, '_>, texts: &[&str], inputs: &mut [Value]) -> Option<Value> {
    texts.iter().zip(&*inputs).find(|&(text, &x)| text.contains("...") && site.rank(x).is_err())?;
    let mut parts = Vec::new();
    for (text, x) in texts.iter().zip(inputs) {
        let Some((head, tail)) = text.split_once("...") else { continue };
        let end = (!tail.is_empty()).then_some(-(tail.len() as i32));
        let middle = site.shape_part(*x, head.len() as i32, end);
        let before = site.dims(*x, 0..head.len());
        let after: Vec<_> = (end.unwrap_or(0)..0).map(|axis| site.dim(*x, axis)).collect();
        parts.push((x, [site.join(&before), middle, site.join(&after)]));
    }
    let common =
        parts.iter().map(|(_, [_, middle, _])| *middle).reduce(|a, b| op!(site, BroadcastArgs(a, b)))?;
    for (x, [before, middle, after]) in parts {
        if middle != common {
            let rank = op!(site, Size(common));
            let middle = aligned(site, middle, rank);
            *x = op!(site, BroadcastTo(Reshape({ *x }, [before, middle, after]), [before, common, after]));
        }
        let count = site.product(&[common]);
        *x = site.reshape(*x, &[before, count, after]);
    }
    Some(common)
}

fn labels(text: &str, ellipsis: usize) -> Vec<Label> {
    let (before, middle, after) =
        text.split_once("...").map_or((text, 0, ""), |(before, after)| (before, ellipsis, after));
    (before.chars().map(Label::Letter))
        .chain((0..middle).rev().map(Label::Ellipsis))
        .chain(after.chars().map(Label::Letter))
        .collect()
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

/// Leaves one axis for each label.
fn take_diagonals(site: &mut Site<'_, '_>, mut term: Term) -> Outcome<Term> {
    let repeat = |labels: &[Label]| {
        (0..labels.len())
            .find_map(|at| Some([labels[..at].iter().position(|&label| label == labels[at])?, at]))
    };
    while let Some(pair) = repeat(&term.labels) {
        let order: Vec<_> = (0..term.labels.len()).filter(|axis| !pair.contains(axis)).chain(pair).collect();
        let sizes = site.dims(term.value, pair);
        let (is_square, squares) =
            (op!(site, Equal({ sizes[0] }, { sizes[1] })), site.transpose(term.value, &order));
        let squares = site.require(is_square, "one label has two sizes", squares)?;
        let labels = order[..order.len() - 1].iter().map(|&axis| term.labels[axis]).collect();
        term = Term { value: op!(site, MatrixDiagPart(squares)), labels };
    }
    Ok(term)
}

/// Spreads the axis `first` of a value of `rank` axes along the diagonal with a new axis `second`.
fn make_diagonal(site: &mut Site<'_, '_>, x: Value, rank: usize, [first, second]: [usize; 2]) -> Value {
    let inward: Vec<_> = (0..rank).filter(|&axis| axis != first).chain([first]).collect();
    let squares = op!(site, MatrixDiag({ site.transpose(x, &inward) }));
    let mut outward: Vec<_> = (0..rank - 1).collect();
    outward.insert(first, rank - 1);
    outward.insert(second, rank);
    site.transpose(squares, &outward)
}

fn sum_others(site: &mut Site<'_, '_>, term: &Term, needed: &[Label]) -> Term {
    let summed = term.axes(&term.select(|label| !needed.contains(label)));
    let axes: Vec<_> = summed.into_iter().map(|axis| axis as i32).collect();
    let value = if axes.is_empty() { term.value } else { op!(site, Sum({ term.value }, axes)) };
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
        let is_matrix = first.len() == 1 && second.len() == 1 && site.rank(ordered).is_ok();
        (if is_matrix { ordered } else { site.reshape(ordered, &shape) }, first.to_vec(), second.to_vec())
    };
    let ((x, row_dims, _), (y, _, column_dims)) = (matrices(x, &rows, &inner), matrices(y, &inner, &columns));
    let mut value = op!(site, BatchMatMulV2(x, y));
    if rows.len() != 1 || columns.len() != 1 {
        let dims = [site.dims(value, 0..batch.len()), row_dims, column_dims].concat();
        value = site.reshape(value, &dims);
    }
    Term { value, labels: [batch, rows, columns].concat() }
}
