//! What each op does with the elements that a type attribute describes, which says in what other types it
//! gives the same results. An op that is in no list is left alone: its results may depend on the width.

use std::sync::LazyLock;

use regraft_pass::prelude::ops::signature::{AttrDef, AttrKind, Signature};
use regraft_pass::prelude::*;

/// Why an op may run in another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// The elements are sizes, axes or positions, whose width means nothing.
    Index,
    /// It copies elements and fills in zeros, so any one-to-one stand-in will do, even the bare bits.
    Moves,
    /// It also asks whether two elements are equal.
    Equates,
    /// It looks at values alone, and any element that it gives is one that its operands' type holds.
    Orders,
    /// Like [`Class::Orders`], but of no elements it gives an end of its type.
    Extreme(End),
    /// Sums and products: on integers they commute with dropping high bits, and on floats they round.
    Wraps,
    /// Arithmetic that needs its integers' true values, such as division. On floats it rounds.
    Divides,
    /// It approximates a function of real numbers.
    Rounds,
    /// It draws random floats, and draws others in another type.
    Draws,
}

/// An end of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Least,
    Greatest,
}

const CLASSES: &[(Class, &str)] = &[
    (
        Class::Moves,
        "BatchMatrixBandPart BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag BatchToSpace \
         BatchToSpaceND BroadcastTo Concat ConcatV2 DeepCopy DepthToSpace Diag DiagPart DynamicPartition \
         DynamicStitch EnsureShape ExpandDims ExtractImagePatches ExtractVolumePatches Fill Gather GatherNd \
         GatherV2 GuaranteeConst Identity IdentityN MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV2 \
         MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MirrorPad \
         OneHot Pack Pad PadV2 ParallelConcat ParallelDynamicStitch PreventGradient RaggedFillEmptyRows \
         RaggedGather RaggedTensorToSparse RaggedTensorToTensor Rank Reshape ResizeNearestNeighbor Reverse \
         ReverseSequence ReverseV2 Roll Select SelectV2 Shape ShapeN Size Slice Snapshot SpaceToBatch \
         SpaceToBatchND SpaceToDepth SparseConcat SparseFillEmptyRows SparseReorder SparseSlice \
         SparseSliceGrad SparseSplit SparseToDense Split SplitV Squeeze StopGradient StridedSlice \
         StridedSliceGrad TensorScatterUpdate TensorStridedSliceUpdate Tile Transpose Unpack ZerosLike",
    ),
    (
        Class::Equates,
        "EditDistance Equal ListDiff NotEqual SetSize Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 Where",
    ),
    (
        Class::Orders,
        "ArgMax ArgMin Ceil CheckNumerics CheckNumericsV2 ClipByValue CropAndResize DenseToDenseSetOperation \
         DenseToSparseSetOperation Floor FractionalMaxPool Greater GreaterEqual IsFinite IsInf IsNan Less \
         LessEqual LowerBound MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax Maximum Minimum NthElement \
         OnesLike Relu Relu6 Relu6Grad ReluGrad ResizeArea ResizeBicubic ResizeBilinear Rint Round \
         ScaleAndTranslate SegmentMax SegmentMin Sign SparseSparseMaximum SparseSparseMinimum \
         SparseReduceMax SparseReduceMaxSparse \
         SparseToSparseSetOperation TensorScatterMax TensorScatterMin ToBool TopK TopKV2 UpperBound",
    ),
    (Class::Extreme(End::Least), "Max SegmentMaxV2 UnsortedSegmentMax"),
    (Class::Extreme(End::Greatest), "Min SegmentMinV2 UnsortedSegmentMin"),
    (
        Class::Wraps,
        "AccumulateNV2 Add AddN AddV2 BatchMatMul BatchMatMulV2 BiasAdd BiasAddGrad BiasAddV1 Bincount \
         BitwiseAnd BitwiseOr BitwiseXor Conv Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D \
         Conv3DBackpropFilterV2 Conv3DBackpropInputV2 Cross Cumprod Cumsum DenseBincount \
         DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Einsum \
         Invert MatMul MirrorPadGrad Mul Neg Prod RaggedBincount ScatterNd ScatterNdNonAliasingAdd \
         SegmentProd SegmentProdV2 SegmentSum SegmentSumV2 SparseBincount SparseDenseCwiseAdd \
         SparseDenseCwiseMul SparseReduceSum SparseReduceSumSparse SparseSegmentSum \
         SparseSegmentSumWithNumSegments SparseTensorDenseAdd SparseTensorDenseMatMul Square \
         SquaredDifference Sub Sum TensorScatterAdd TensorScatterSub UnsortedSegmentProd UnsortedSegmentSum",
    ),
    (
        Class::Divides,
        "Abs Div FloorDiv FloorMod Mean Mod Pow RaggedRange Range RealDiv SparseDenseCwiseDiv TruncateDiv \
         TruncateMod",
    ),
    (
        Class::Rounds,
        "Acos Acosh AdjustContrastv2 AdjustHue AdjustSaturation Angle Asin Asinh Atan Atan2 Atanh AvgPool \
         AvgPool3D AvgPool3DGrad AvgPoolGrad BandedTriangularSolve BatchMatMulV3 \
         BatchNormWithGlobalNormalization BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 \
         BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Betainc BlockLSTM BlockLSTMV2 CTCLoss Cholesky \
         Complex ComplexAbs Conj ConjugateTranspose Cos Cosh CumulativeLogsumexp Dawsn Digamma Dilation2D \
         DivNoNan Elu EluGrad Erf Erfc Erfinv EuclideanNorm Exp Expint Expm1 FFT FFT2D FFT3D \
         FractionalAvgPool FresnelCos FresnelSin FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 \
         FusedPadConv2D FusedResizeAndPadConv2D GRUBlockCell HSVToRGB IFFT IFFT2D IFFT3D IRFFT IRFFT2D \
         IRFFT3D Igamma IgammaGradA Igammac Imag ImageProjectiveTransformV2 ImageProjectiveTransformV3 Inv \
         InvGrad L2Loss LRN LRNGrad LSTMBlockCell LeakyRelu LeakyReluGrad Lgamma LinSpace Log Log1p \
         LogMatrixDeterminant LogSoftmax Lu MatrixDeterminant MatrixExponential MatrixInverse MatrixSolve \
         MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve MaxPoolGrad MaxPoolGradV2 MulNoNan Ndtri \
         Polygamma Qr RFFT RFFT2D RFFT3D RGBToHSV Real Reciprocal ReciprocalGrad Rsqrt RsqrtGrad SegmentMean \
         SelfAdjointEigV2 Selu SeluGrad Sigmoid SigmoidGrad Sin Sinh Softmax SoftmaxCrossEntropyWithLogits \
         Softplus SoftplusGrad Softsign SoftsignGrad SparseMatMul SparseSegmentMean \
         SparseSegmentMeanWithNumSegments SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments SparseSoftmax \
         SparseSoftmaxCrossEntropyWithLogits Spence Sqrt SqrtGrad Svd Tan Tanh TanhGrad TridiagonalMatMul \
         TridiagonalSolve Xdivy Xlog1py Xlogy Zeta",
    ),
    (
        Class::Draws,
        "RandomStandardNormal RandomUniform StatelessRandomNormal StatelessRandomNormalV2 \
         StatelessRandomUniform StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 \
         TruncatedNormal",
    ),
];

/// On floats, these cut a rounded quotient to a whole number, so another rounding may be off by one.
const WHOLE_QUOTIENTS: &[&str] = &["FloorDiv", "RaggedRange", "Range", "TruncateDiv"];

/// On booleans, these add by "or", which a count in a wide type and a cast back agree with.
const BOOLEAN_SUMS: &[&str] = &["ScatterNd", "ScatterNdNonAliasingAdd", "TensorScatterAdd"];

/// Ops whose results are shapes or indices, of their operands' type and no larger than those.
pub(super) const INDEX_ARITHMETIC: &[&str] = &[
    "BroadcastArgs",
    "BroadcastGradientArgs",
    "DataFormatDimMap",
    "DataFormatVecPermute",
    "InvertPermutation",
    "UnravelIndex",
];

/// Attributes that choose the type of a result which holds sizes or positions.
const INDEX_RESULTS: &[&str] =
    &["Targmax", "Tsplits", "index_type", "out_idx", "out_type", "output_dtype", "output_type"];

/// The class of an op's data, whatever its type.
pub(super) fn of_op(op: &str) -> Option<Class> {
    static BY_OP: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| {
        CLASSES.iter().flat_map(|&(class, ops)| ops.split(' ').map(move |op| (op, class))).collect()
    });
    BY_OP.get(op).copied()
}

/// The class of the elements that `def` types, where they are of `dtype`.
pub(super) fn of_attr(signature: &Signature, def: &AttrDef, dtype: DType) -> Option<Class> {
    if def.kind != AttrKind::Type {
        return None;
    }
    if def.name == "Tseed" {
        return Some(Class::Orders);
    }
    if is_index(signature, def) {
        return Some(Class::Index);
    }
    let class = of_op(signature.name)?;
    let is_fractional = dtype.is_float() || dtype.is_complex();
    match class {
        Class::Divides if is_fractional && WHOLE_QUOTIENTS.contains(&signature.name) => None,
        Class::Wraps | Class::Divides if is_fractional => Some(Class::Rounds),
        Class::Wraps if dtype == DType::Bool => BOOLEAN_SUMS.contains(&signature.name).then_some(class),
        // The sign of a complex number is a quotient.
        Class::Orders if dtype.is_complex() && signature.name == "Sign" => Some(Class::Rounds),
        Class::Rounds | Class::Draws => is_fractional.then_some(class),
        _ => Some(class),
    }
}

fn is_index(signature: &Signature, def: &AttrDef) -> bool {
    // Data may be as narrow as a byte, and of indices only these two.
    let least_bytes = if matches!(def.name, "TI" | "Tlen") { 1 } else { 2 };
    let is_integer = |item: &Attr| {
        item.to().is_some_and(|dtype: DType| dtype.is_integer() && dtype.byte_size() >= Some(least_bytes))
    };
    if def.is_list || !def.allowed.as_ref().is_some_and(|allowed| allowed.iter().all(is_integer)) {
        return false;
    }
    let types_results = signature.results.iter().any(|arg| arg.type_attr() == Some(def.name));
    !types_results || INDEX_RESULTS.contains(&def.name) || INDEX_ARITHMETIC.contains(&signature.name)
}

/// The operands of a node that one attribute types.
pub(super) fn operands_of(signature: &Signature, node: &Node, attr: &str) -> Vec<Value> {
    let is_typed = |&at: &usize| {
        signature.operand_at(&node.attrs, at).is_some_and(|(arg, _)| arg.type_attr() == Some(attr))
    };
    (0..node.operands.len()).filter(is_typed).map(|at| node.operands[at]).collect()
}

/// The ports of a node's results that one attribute types.
pub(super) fn results_of(signature: &Signature, node: &Node, attr: &str) -> Vec<usize> {
    let is_typed = |&port: &usize| {
        signature.result_at(&node.attrs, port).is_some_and(|(arg, _)| arg.type_attr() == Some(attr))
    };
    (0..node.results.len()).filter(is_typed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_op_exists_has_one_class_and_writes_no_variable() {
        let mut seen = FxHashSet::default();
        for op in CLASSES.iter().flat_map(|(_, ops)| ops.split(' ')) {
            let signature = ops::signature(op).unwrap_or_else(|| panic!("there is no op {op:?}"));
            assert!(seen.insert(op), "{op} is listed twice");
            assert!(signature.operands.iter().all(|arg| !arg.is_ref), "{op} takes a reference");
        }
    }

    #[test]
    fn ops_that_see_the_width_have_no_class() {
        let class = |op, attr, dtype| {
            let signature = ops::signature(op).unwrap();
            of_attr(signature, signature.attr_def(attr).unwrap(), dtype)
        };
        for op in ["LeftShift", "RightShift", "PopulationCount", "Bitcast", "Fingerprint", "SegmentMean"] {
            assert_eq!(class(op, "T", DType::I16), None, "{op}");
        }
        assert_eq!(class("RandomUniformInt", "Tout", DType::I64), None);
        assert_eq!(class("NextAfter", "T", DType::F32), None);
        assert_eq!(class("Sum", "Tidx", DType::I64), Some(Class::Index));
    }
}
