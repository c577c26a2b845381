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

/// Ops for which a kernel's vector and scalar loops may disagree on -0, NaN and subnormal numbers.
const FICKLE: &str =
    "ArgMax ArgMin Ceil ClipByValue Floor Max Maximum Min Minimum Relu Relu6 Rint Round Sign";

pub(crate) fn is_among(list: &str, op: &str) -> bool {
    list.split(' ').any(|listed| listed == op)
}

pub(crate) fn is_elementwise(op: &str) -> bool {
    is_among(ELEMENTWISE, op)
}

pub(crate) fn moves_elements(op: &str) -> bool {
    is_among(MOVING, op)
}

/// Whether every implementation of a node gives the same results on these operands.
pub(crate) fn is_exact(node: &Node, operands: &[Tensor]) -> bool {
    let dtypes = || operands.iter().map(Tensor::dtype).chain(node.results.iter().map(|ty| ty.dtype));
    let op = node.op.as_str();
    if dtypes().any(DType::is_complex) {
        // A complex product is a sum, which may be fused.
        return moves_elements(op) || is_among(OTHERS, op) || is_among("Add AddV2 Cast Neg Sub", op);
    }
    if !dtypes().any(DType::is_float) {
        return true;
    }
    let range = node.results.first().and_then(|ty| ty.dtype.integer_range());
    if let ("Cast", Some((least, most))) = (op, range) {
        return all_floats(operands, |number| number >= least as f64 && number < most as f64 + 1.0);
    }
    let is_plain = |number: f64| number.to_bits() == 0 || number.abs() >= f32::MIN_POSITIVE.into();
    (is_elementwise(op) || moves_elements(op) || is_among(OTHERS, op))
        && (!is_among(FICKLE, op) || all_floats(operands, is_plain))
}

fn all_floats(operands: &[Tensor], test: impl Fn(f64) -> bool) -> bool {
    operands.iter().filter(|tensor| tensor.dtype().is_float()).all(|tensor| {
        let numbers = tensor.single().as_ref().unwrap_or(tensor).to_f64s();
        numbers.is_ok_and(|numbers| numbers.into_iter().all(&test))
    })
}
