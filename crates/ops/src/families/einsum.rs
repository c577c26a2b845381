//! Einsum, as transposes around one batched matrix product.

use std::collections::BTreeMap;

use regraft_prim::{Comparison, Dims, ReduceOp, Value};
use regraft_tensor::{DType, Size};

use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Einsum" => OpSpec::one(einsum);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Named(char),
    /// One of the axes that an ellipsis stands for, counted from its last.
    Spread(usize),
}

/// A tensor with a label on each axis.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

type Sizes = BTreeMap<Label, Size>;

fn labels(subscripts: &str, spread: usize) -> Lowered<Vec<Label>> {
    let (before, after) = subscripts.split_once("...").unwrap_or((subscripts, ""));
    ensure!(!before.contains('.') && !after.contains('.'), "`{subscripts}` has a stray period");
    ensure!(spread == 0 || subscripts.contains('.'), "`{subscripts}` leaves {spread} axes without a label");
    let spread = (0..spread).rev().map(Label::Spread);
    Ok(before.chars().map(Label::Named).chain(spread).chain(after.chars().map(Label::Named)).collect())
}

fn operand(cx: &mut Lowering<'_>, index: usize, subscripts: &str, sizes: &mut Sizes) -> Lowered<Term> {
    let named = labels(subscripts, 0)?.len();
    let value = if subscripts.contains('.') { cx.operand(index)? } else { cx.ranked(index, named)? };
    ensure!(cx.rank(value) >= named, "`{subscripts}` has too many labels for {}", cx.ty(value));
    let labels = labels(subscripts, cx.rank(value) - named)?;
    for (&label, size) in labels.iter().zip(cx.dims(value)) {
        let known = sizes.entry(label).or_insert_with(|| size.clone());
        *known = match label {
            Label::Named(name) => {
                cx.unify(known, &size, |_| format!("`{name}` is both {known} and {size}"))?
            }
            Label::Spread(_) => known.broadcast(&size).ok_or_else(|| {
                LowerError::invalid(format!("the sizes {known} and {size} do not broadcast"))
            })?,
        };
    }
    Ok(Term { value, labels })
}

fn dims_of(labels: &[Label], sizes: &Sizes) -> Dims {
    labels.iter().map(|label| sizes[label].clone()).collect()
}

/// Two axes that have one label.
fn repeat(labels: &[Label]) -> Option<(usize, usize)> {
    (0..labels.len())
        .find_map(|second| Some((labels[..second].iter().position(|l| *l == labels[second])?, second)))
}

impl Term {
    /// Gives every axis its label's size, and takes the diagonal wherever a label repeats.
    fn normalized(mut self, cx: &mut Lowering<'_>, sizes: &Sizes) -> Lowered<Term> {
        self.value = cx.broadcast(self.value, &dims_of(&self.labels, sizes))?;
        while let Some((first, second)) = repeat(&self.labels) {
            let label = self.labels.remove(second);
            let (size, mut dims) = (&sizes[&label], dims_of(&self.labels, sizes));
            dims[first] = size * size;
            let adjacent = cx.move_axis(self.value, second, first + 1)?;
            let (merged, positions) = (cx.reshape(adjacent, &dims)?, cx.iota(DType::I64, size.clone())?);
            let stride = cx.size_as(DType::I64, &(size + 1))?;
            let diagonal = cx.mul(positions, stride)?;
            self.value = cx.gather(merged, diagonal, first, 0)?;
        }
        Ok(self)
    }

    /// Puts the axes in this order, and sums over those that it leaves out.
    fn arranged(&self, cx: &mut Lowering<'_>, order: &[Label]) -> Lowered<Value> {
        let (kept, summed): (Vec<_>, Vec<_>) =
            (0..self.labels.len()).partition(|&at| order.contains(&self.labels[at]));
        let sum = cx.reduce(ReduceOp::Sum, self.value, &summed)?;
        let sum = cx.remove_axes(sum, &summed)?;
        let place = |label: &Label| kept.iter().position(|&at| self.labels[at] == *label);
        Ok(cx.transpose(sum, &order.iter().filter_map(place).collect::<Vec<_>>())?)
    }

    fn those(&self, keep: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(keep).collect()
    }
}

fn contract(cx: &mut Lowering<'_>, a: &Term, b: &Term, output: &[Label], sizes: &Sizes) -> Lowered<Term> {
    let batch = a.those(|label| b.labels.contains(label) && output.contains(label));
    let inner = a.those(|label| b.labels.contains(label) && !output.contains(label));
    let rows = a.those(|label| !b.labels.contains(label) && output.contains(label));
    let columns = b.those(|label| !a.labels.contains(label) && output.contains(label));
    let mut matrices = |term: &Term, down: &[Label], across: &[Label]| {
        let value = term.arranged(cx, &[&batch, down, across].concat())?;
        let mut dims = dims_of(&batch, sizes);
        dims.extend([down, across].map(|labels| dims_of(labels, sizes).into_iter().product()));
        Lowered::Ok(cx.reshape(value, &dims)?)
    };
    let (left, right) = (matrices(a, &rows, &inner)?, matrices(b, &inner, &columns)?);
    let (product, labels) = (cx.matmul(left, right)?, [batch, rows, columns].concat());
    Ok(Term { value: cx.reshape(product, &dims_of(&labels, sizes))?, labels })
}

/// The term with the output's labels. One that repeats there spreads it along a diagonal.
fn finish(cx: &mut Lowering<'_>, term: &Term, output: &[Label], sizes: &Sizes) -> Lowered<Value> {
    let Some((first, second)) = repeat(output) else { return term.arranged(cx, output) };
    let value = finish(cx, term, &[&output[..second], &output[second + 1..]].concat(), sizes)?;
    let (size, rank) = (&sizes[&output[first]], output.len());
    let (down, across) = (cx.positions(size, first, rank)?, cx.positions(size, second, rank)?);
    let on_diagonal = cx.compare(Comparison::Equal, down, across)?;
    let (value, zero) = (cx.insert_axis(value, second)?, cx.like(value, 0.0)?);
    Ok(cx.select(on_diagonal, value, zero)?)
}

fn einsum(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let equation = cx.attr::<&str>("equation")?;
    let sides = equation.split_once("->").filter(|(_, output)| !output.contains("->") && output.len() < 256);
    let (inputs, output) =
        sides.ok_or_else(|| LowerError::invalid(format!("`{equation}` is not an equation")))?;
    let inputs: Vec<_> = inputs.split(',').collect();
    ensure!(
        inputs.len() == cx.operand_count() && inputs.len() <= 2,
        "`{equation}` does not fit the operands"
    );
    let mut sizes = Sizes::new();
    let terms =
        inputs.iter().enumerate().map(|(index, subscripts)| operand(cx, index, subscripts, &mut sizes));
    let terms = terms.collect::<Lowered<Vec<_>>>()?;
    let output = labels(output, sizes.keys().filter(|label| matches!(label, Label::Spread(_))).count())?;
    ensure!(
        output.iter().all(|label| sizes.contains_key(label)),
        "`{equation}` has a label only in its output"
    );
    let mut terms = terms.into_iter().map(|term| term.normalized(cx, &sizes)).collect::<Lowered<Vec<_>>>()?;
    if let [a, b] = &terms[..] {
        terms = vec![contract(cx, a, b, &output, &sizes)?];
    }
    finish(cx, &terms[0], &output, &sizes)
}
