//! Random choices among the rows or the columns of a tensor.

use regraft_prim::{Builder, Folding};
use regraft_tensor::{DType, Tensor};

use super::distributions::fraction;
use super::{BLOCKS_PER_ELEMENT, Source};
use crate::families::checked::{collected, one_integer, room, sizes};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

/// The rows of `x` after a Fisher-Yates shuffle.
pub(crate) fn shuffle(source: Source<'_>, x: &Tensor) -> Lowered<Tensor> {
    let Some(&rows @ 2..) = x.dims().first().filter(|_| !x.is_empty()) else { return Ok(x.clone()) };
    let (mut order, mut stream) = (collected(&[rows], 0i64..)?, source((rows as u128 - 1).div_ceil(4)));
    for row in 0..rows - 1 {
        order.swap(row, row + stream.word() as usize % (rows - row));
    }
    let mut builder = Builder::new(Folding::All);
    let (x, order) = (builder.constant(x.clone()), builder.constant(Tensor::vector(order)));
    let shuffled = builder.gather(x, order, 0, 0)?;
    builder.constant_value(shuffled).cloned().ok_or_else(|| LowerError::invalid("the tensor is too large"))
}

/// For each row of `logits`, `count` columns drawn by their softmax. A logit that is not finite is never drawn.
///
/// These are TensorFlow's numbers on one thread. On more, a large batch gets others.
pub(crate) fn multinomial(
    source: Source<'_>,
    logits: &Tensor,
    count: &Tensor,
    dtype: DType,
) -> Lowered<Tensor> {
    let ([rows, classes], count) = (sizes(logits, "logits")?, one_integer(count, "num_samples")?);
    ensure!(count >= 0, "`num_samples` must not be negative, but is {count}");
    ensure!(classes > 0, "there must be at least one class");
    let dims = [rows, count as usize];
    let (mut drawn, mut totals) = (room(&dims)?, Vec::new());
    let reserved = dims[1].next_multiple_of(4) as u128 * 2;
    let mut stream = source(rows as u128 * reserved * BLOCKS_PER_ELEMENT);
    for row in logits.to_f64s()?.chunks(classes) {
        let greatest = row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
        let mut total = 0.0;
        totals.clear();
        for logit in row {
            total += if logit.is_finite() { (logit - greatest).exp() } else { 0.0 };
            totals.push(total);
        }
        for _ in 0..count {
            let target = fraction(&mut stream, DType::F64) * total;
            drawn.push(totals.partition_point(|&total| total <= target) as i64);
        }
    }
    Ok(Tensor::from_i64s(dtype, &dims, &drawn)?)
}
