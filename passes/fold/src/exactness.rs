//! Which folded results are the very bits that a runtime would compute.

use regraft_pass::prelude::*;

/// Ops that work element by element, whose results IEEE 754 fixes.
const ELEMENTWISE: &str = "Abs Add AddV2 Cast Ceil Div Equal Floor Greater GreaterEqual IsFinite IsInf IsNan Less \
    LessEqual LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg NotEqual OnesLike RealDiv Relu Relu6 Rint Round \
    Sign Square SquaredDifference Sub ZerosLike";

/// Ops that only move elements, or measure.
const MOVING: &str = "BatchToSpaceND Bitcast BroadcastTo Concat ConcatV2 DepthToSpace Diag DiagPart DynamicPartition \
    DynamicStitch EnsureShape ExpandDims Fill Gather GatherNd GatherV2 Identity IdentityN MatrixBandPart MatrixDiag \
    MatrixDiagV2 MatrixDiagV3 MirrorPad OneHot Pack Pad PadV2 PreventGradient Rank Reshape Reverse ReverseV2 Roll \
    Select SelectV2 Shape ShapeN Size Slice Snapshot SpaceToBatchND SpaceToDepth SparseToDense Split SplitV Squeeze \
    StopGradient StridedSlice Tile Transpose Unpack";

/// Ops whose results no order of evaluation changes.
const OTHERS: &str = "ArgMax ArgMin BiasAdd ClipByValue Complex Conj Imag Max Min Real Where";

pub(crate) fn is_among(list: &str, op: &str) -> bool {
    list.split(' ').any(|listed| listed == op)
}

pub(crate) fn is_elementwise(op: &str) -> bool {
    is_among(ELEMENTWISE, op)
}

pub(crate) fn moves_elements(op: &str) -> bool {
    is_among(MOVING, op)
}

/// Whether every implementation of a node gives the same results on operands of these types.
pub(crate) fn is_exact(node: &Node, operands: &[Tensor]) -> bool {
    let dtypes = || operands.iter().map(Tensor::dtype).chain(node.results.iter().map(|ty| ty.dtype));
    let op = node.op.as_str();
    if dtypes().any(DType::is_complex) {
        // A complex product is a sum, which may be fused.
        return moves_elements(op) || is_among(OTHERS, op) || is_among("Add AddV2 Cast Neg Sub", op);
    }
    !dtypes().any(DType::is_float) || is_elementwise(op) || moves_elements(op) || is_among(OTHERS, op)
}
