//! Losses, and the decoding of sequences.

use regraft_ir::Node;
use regraft_prim::{Builder, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Size, Tensor};

use super::checked::{setting, sizes};
use super::formula::{Formula, of};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "SoftmaxCrossEntropyWithLogits" => OpSpec::many(dense).shapes(loss_shapes);
    "SparseSoftmaxCrossEntropyWithLogits" => OpSpec::many(sparse);
    "CTCGreedyDecoder" => OpSpec::computed(decode_greedily).shapes(decoded_shapes);
}

fn loss_shapes(_: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::of_rank(1), Shape::of_rank(2)])
}

/// Each row's loss, and its gradient. `terms` is given each class's negated log probability.
fn cross_entropy(
    cx: &mut Lowering<'_>,
    logits: Value,
    labels: Value,
    terms: impl FnOnce(Formula, Formula) -> Formula,
) -> Lowered<Vec<Value>> {
    let dtype = cx.dtype(logits);
    let wide = if dtype == DType::F64 { dtype } else { DType::F32 };
    let logits = cx.convert(logits, wide)?;
    let shifted = (of(logits) - cx.reduce(ReduceOp::Max, logits, &[1])?).build(cx)?;
    let powers = cx.unary(UnaryOp::Exp, shifted)?;
    let total = cx.reduce(ReduceOp::Sum, powers, &[1])?;
    let terms = terms(of(total).unary(UnaryOp::Log) - shifted, of(labels).to(wide)).build(cx)?;
    let loss = of(cx.reduce(ReduceOp::Sum, terms, &[1])?).to(dtype).build(cx)?;
    Ok(vec![cx.remove_axes(loss, &[1])?, (of(powers) / total - of(labels).to(wide)).to(dtype).build(cx)?])
}

fn dense(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let [logits, labels] = cx.operands()?;
    let dims = Builder::broadcast_dims(&cx.dims(logits), &cx.dims(labels))?;
    ensure!(dims.len() == 2, "the logits and labels must broadcast to a matrix");
    let logits = cx.broadcast(logits, &dims)?;
    cross_entropy(cx, logits, labels, |surprise, labels| surprise * labels)
}

fn sparse(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (logits, labels) = (cx.ranked(0, 2)?, cx.ranked(1, 1)?);
    let (mut dims, count) = (cx.dims(logits), cx.ty(labels).count());
    dims[0] = cx.unify(&dims[0], &count, |_| format!("{count} labels do not match the rows of logits"))?;
    cx.at_least(&dims[1], 1, || "there must be a class".into())?;
    let (logits, labels) = (cx.reshape(logits, &dims)?, cx.reshape(labels, &[dims[0].clone(), Size::ONE])?);
    let (labels, classes) = (cx.convert(labels, DType::I64)?, cx.size_as(DType::I64, &dims[1])?);
    let known = (of(0.0).at_most(labels) & of(labels).below(classes)).build(cx)?;
    let labels = cx.check(labels, known, "a label is not one of the classes")?;
    let is_label = of(labels).equals(cx.positions(&dims[1], 1, 2)?).build(cx)?;
    cross_entropy(cx, logits, is_label, |surprise, _| of(is_label).select(surprise, 0.0))
}

fn decoded_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let log_probability = Shape::new([cx.shape(0).size(1).cloned(), Some(Size::ONE)]);
    Ok(vec![Shape::new([None, Some(Size::new(2))]), Shape::of_rank(1), Shape::known(&[2]), log_probability])
}

/// The best class of each step but for blanks, as a sparse tensor, and the negated sum of the best logits.
fn decode_greedily(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([steps, batch, classes], merges) =
        (sizes(&operands[0], "the logits")?, setting::<bool>(node, "merge_repeated")?);
    ensure!(!operands[0].is_empty(), "the logits must not be empty");
    ensure!(operands[1].dims() == [batch], "each of the {batch} sequences needs a length");
    let blank = setting::<i64>(node, "blank_index")?;
    let blank = if blank < 0 { blank + classes as i64 } else { blank };
    ensure!((0..classes as i64).contains(&blank), "the blank is not one of the {classes} classes");
    let (logits, mut indices, mut labels) = (operands[0].to_f64s()?, Vec::new(), Vec::new());
    let (mut longest, mut costs) = (0, Vec::new());
    for (sequence, length) in operands[1].to_i64s()?.into_iter().enumerate() {
        ensure!(length <= steps as i64, "sequence {sequence} is longer than the {steps} steps");
        let (mut previous, mut count, mut cost) = (None, 0, 0.0);
        for step in 0..length.max(0) as usize {
            let row = &logits[(step * batch + sequence) * classes..][..classes];
            let best = (1..classes).fold(0, |best, class| if row[class] > row[best] { class } else { best });
            cost -= row[best];
            if best as i64 != blank && !(merges && previous == Some(best)) {
                indices.extend([sequence as i64, count]);
                labels.push(best as i64);
                count += 1;
            }
            previous = Some(best);
        }
        longest = longest.max(count);
        costs.push(cost);
    }
    Ok(vec![
        Tensor::new(&[labels.len(), 2], indices),
        Tensor::vector(labels),
        Tensor::vector([batch as i64, longest]),
        Tensor::from_f64s(operands[0].dtype(), &[batch, 1], &costs)?,
    ])
}
