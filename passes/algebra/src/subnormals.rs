//! TensorFlow's arithmetic reads and writes subnormal numbers as zeros, while ops that move elements keep them.
//! So an op that does nothing else can go only where its neighbours do that too.

use regraft_pass::prelude::*;

use crate::law::Site;

const FLUSHING: &[&str] = &[
    "Add",
    "AddV2",
    "BatchMatMul",
    "BatchMatMulV2",
    "BiasAdd",
    "Conv2D",
    "Conv3D",
    "DepthwiseConv2dNative",
    "Div",
    "MatMul",
    "Mul",
    "RealDiv",
    "Sigmoid",
    "Softmax",
    "Square",
    "SquaredDifference",
    "Sub",
];

/// Ops whose result is subnormal only where their first operand is, and a zero where that is one.
const PASSING: &[&str] = &["Abs", "ExpandDims", "Identity", "Neg", "Reshape", "Squeeze", "Transpose"];

/// How far, and at how many users of one node, to look.
const DEPTH: usize = 4;
const USERS: usize = 8;

/// Checks that nobody could tell if the root's result had the subnormal numbers of `x`.
pub(crate) fn require_unseen(site: Site<'_>, x: Value, patch: &mut Patch<'_>) -> Outcome {
    // Those of f16 are normal in the f32 that it is computed in.
    let has_them = matches!(site.dtype(x), DType::BF16 | DType::F32 | DType::F64);
    if has_them && !is_flushed(site, x, DEPTH) && !users_flush(site.graph, site.id, DEPTH) {
        site.fast_math.or_skip("it turns subnormal numbers into zeros; set `fast-math` to remove it")?;
        patch.declare(Accuracy::Rounding);
    }
    Ok(())
}

fn is_flushed(site: Site<'_>, x: Value, depth: usize) -> bool {
    let is_whole = |source| site.dtype(source).is_integer() || site.dtype(source) == DType::Bool;
    let source = || site.under(x, PASSING).or_else(|| site.under(x, &["Relu", "Relu6"]));
    site.producer(x, FLUSHING).is_some()
        || site.under(x, &["Cast"]).is_some_and(is_whole)
        || depth > 0 && source().is_some_and(|source| is_flushed(site, source, depth - 1))
}

fn users_flush(graph: &Graph, id: NodeId, depth: usize) -> bool {
    let flushes = |user: NodeId| {
        let op = graph[user].op.as_str();
        FLUSHING.contains(&op) || PASSING.contains(&op) && depth > 0 && users_flush(graph, user, depth - 1)
    };
    !graph.is_pinned(id) && graph.uses(id).len() <= USERS && graph.users(id.result(0)).all(flushes)
}
