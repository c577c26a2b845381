//! *Moves* are the ops that only lay a tensor out anew: `Transpose`, `Reshape`, `Squeeze` and `ExpandDims`.

use regraft_pass::prelude::*;
use tensor::Dim;

/// Longer constants are not lists of axes or sizes.
const MAX_LIST: usize = 512;

/// How many nodes that share their operand's memory are looked through for a variable.
const MAX_ALIASES: usize = 8;

pub(crate) fn is_move(op: &str) -> bool {
    matches!(op, "Transpose" | "Reshape" | "Squeeze" | "ExpandDims")
}

/// The elements of a short integer constant.
pub(crate) fn ints(graph: &Graph, value: Value) -> Option<Vec<i64>> {
    graph.constant(value).filter(|tensor| tensor.len() <= MAX_LIST)?.to_i64s().ok()
}

/// An axis that may count from the end.
pub(crate) fn axis(index: i64, rank: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + rank as i64 } else { index }).ok().filter(|&axis| axis < rank)
}

pub(crate) fn is_unit(dim: &Dim) -> bool {
    dim.as_ref().is_some_and(|size| *size == 1)
}

/// Whether two lists of sizes are the same in every run.
pub(crate) fn same_sizes(a: &[Dim], b: &[Dim]) -> bool {
    a == b && a.iter().all(Option::is_some)
}

pub(crate) fn same_shape(a: &Shape, b: &Shape) -> bool {
    a.dims().zip(b.dims()).is_some_and(|(a, b)| same_sizes(a, b))
}

/// Whether a node goes when its one user does.
pub(crate) fn is_private(graph: &Graph, id: NodeId) -> bool {
    graph.uses(id).len() == 1 && !graph.is_pinned(id)
}

/// What a move lays out as `value`, if the users of `value` may read that instead.
pub(crate) fn source(graph: &Graph, value: Value) -> Option<Value> {
    let node = &graph[value.node];
    let is_known = is_move(&node.op) && (node.op != "Transpose" || permutation(graph, node).is_some());
    let from = *node.operands.first().filter(|_| is_known && !graph.is_fed(value))?;
    (!may_be_overwritten(graph, from)).then_some(from)
}

/// The ops whose result may be their operand's own memory.
const SHARING: &str = "Identity IdentityN Reshape Squeeze ExpandDims StopGradient PreventGradient CheckNumerics \
    EnsureShape Print PlaceholderWithDefault Bitcast Cast Slice StridedSlice Unpack Pad Tile BroadcastTo";

/// Whether a value is the memory of a reference variable, which a copy would protect from later writes.
pub(crate) fn may_be_overwritten(graph: &Graph, value: Value) -> bool {
    let mut pending = vec![value];
    for _ in 0..MAX_ALIASES {
        let Some(value) = pending.pop() else { return false };
        let node = &graph[value.node];
        if graph.ty(value).is_ref {
            return true;
        } else if node.is_merge() || node.op == "IdentityN" {
            pending.extend(&node.operands);
        } else if node.is_control_flow() || SHARING.split_whitespace().any(|op| op == node.op) {
            pending.extend(node.operands.first());
        }
    }
    // The trail is too long to follow, so any such variable may be at its end.
    graph.ops().any(|op| matches!(op.as_str(), "Variable" | "VariableV2" | "TemporaryVariable"))
}

/// For a `Transpose`, the operand's axis that each axis of the result is.
pub(crate) fn permutation(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    let ops::Transpose { x, perm } = ops::Transpose::from_node(node)?;
    let listed = ints(graph, perm)?;
    let fits = graph.ty(x).shape.rank().is_none_or(|rank| rank == listed.len());
    (fits && (0..listed.len() as i64).all(|axis| listed.contains(&axis)))
        .then(|| listed.iter().map(|&axis| axis as usize).collect())
}

/// The one axis that a `Squeeze` removes, or that an `ExpandDims` adds.
pub(crate) fn unit_axis(graph: &Graph, node: &Node) -> Option<usize> {
    let rank = graph.ty(*node.operands.first()?).shape.rank()?;
    if let Some(expand) = ops::ExpandDims::from_node(node) {
        let [index] = ints(graph, expand.dim)?[..] else { return None };
        return axis(index, rank + 1);
    }
    let [index] = ops::Squeeze::from_node(node)?.squeeze_dims[..] else { return None };
    axis(index, rank)
}

pub(crate) fn inverse(perm: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; perm.len()];
    perm.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    inverse
}

/// One permutation for `first` followed by `second`, which must be as long.
pub(crate) fn compose(first: &[usize], second: &[usize]) -> Vec<usize> {
    second.iter().map(|&axis| first[axis]).collect()
}

pub(crate) fn axes_tensor(axes: &[usize]) -> Tensor {
    Tensor::vector(axes.iter().map(|&axis| axis as i32).collect::<Vec<_>>())
}

/// Builds a `Transpose`, unless it would change nothing.
pub(crate) fn transposed(patch: &mut Patch<'_>, x: Value, perm: &[usize]) -> Value {
    if perm.is_sorted() {
        return x;
    }
    let perm = patch.constant(axes_tensor(perm));
    patch.build(ops::Transpose { x, perm })
}

/// A copy of a node to add beside it, whose results may have other shapes. The rewriter keeps its controls.
pub(crate) fn copy_of(node: &Node) -> Node {
    let mut copy = Node { name: Name::default(), controls: Default::default(), ..node.clone() };
    copy.attrs.remove("_output_shapes");
    copy
}
