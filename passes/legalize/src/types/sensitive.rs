//! Which ops suffer in 16 bits.

use regraft_pass::prelude::*;

/// A sum of more terms than this is kept wide.
const MAX_TERMS: usize = 64;

/// Their results often leave the range of `f16`, until later arithmetic brings them back.
const UNBOUNDED: &str = "Cosh Cumprod Exp Expm1 Inv L2Loss Pow Prod Reciprocal Rsqrt SegmentProd Sinh Square \
                         SquaredDifference UnsortedSegmentProd";

/// They lose too many digits, or other numbers would be drawn.
const DELICATE: &str = "BatchNormWithGlobalNormalization CTCLoss Cholesky CumulativeLogsumexp Digamma \
                        EuclideanNorm FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 LRN Lgamma LinSpace Log \
                        Log1p LogSoftmax MatrixDeterminant MatrixInverse MatrixSolve Softmax \
                        SoftmaxCrossEntropyWithLogits Softplus SparseSoftmax SparseSoftmaxCrossEntropyWithLogits \
                        Xlog1py Xlogy";

const SUMS: &str = "Cumsum SegmentSum SparseSegmentSum Sum UnsortedSegmentSum";
const MEANS: &str = "AvgPool AvgPool3D Mean SegmentMean SparseSegmentMean";

fn is_among(list: &str, node: &Node) -> bool {
    list.split(' ').any(|op| op == node.op)
}

pub(super) fn is_sensitive(graph: &Graph, node: &Node) -> bool {
    let is_long = || terms(graph, node).is_none_or(|terms| terms > MAX_TERMS);
    is_among(UNBOUNDED, node)
        || is_among(DELICATE, node)
        || super::classes::of_op(&node.op) == Some(super::classes::Class::Draws)
        || (is_among(SUMS, node) || is_among(MEANS, node)) && is_long()
}

pub(super) fn is_unbounded(node: &Node) -> bool {
    is_among(UNBOUNDED, node) || is_among(SUMS, node)
}

/// Whether its results are small whatever it takes.
pub(super) fn is_bounded(node: &Node) -> bool {
    is_among("Cos Erf Log Relu6 Sigmoid Sign Sin Softmax Softsign Tanh", node)
}

/// Whether it is a product of matrices or a convolution: what a narrow type is chosen for.
pub(super) fn is_product(node: &Node) -> bool {
    ["MatMul", "Conv", "Einsum"].iter().any(|part| node.op.contains(part))
}

/// How many elements go into each result, if that is known.
fn terms(graph: &Graph, node: &Node) -> Option<usize> {
    let times = |count: usize, size: Option<usize>| count.checked_mul(size?);
    if let Some(window) = node.attrs.get("ksize").and_then(Attr::to::<Vec<i64>>) {
        return window.into_iter().map(|size| size.try_into().ok()).try_fold(1, times);
    }
    let ("Sum" | "Mean" | "Cumsum", &[x, axes]) = (node.op.as_str(), &node.operands[..]) else { return None };
    let (shape, axes) = (&graph.ty(x).shape, graph.constant(axes).filter(|axes| axes.len() <= MAX_TERMS)?);
    let rank = i64::try_from(shape.rank()?).ok()?;
    let size = |axis: i64| shape.size(axis.checked_rem_euclid(rank)? as usize)?.to_usize();
    axes.to_i64s().ok()?.into_iter().map(size).try_fold(1, times)
}
