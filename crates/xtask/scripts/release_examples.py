"""One small, valid use of each op that release_probes.py runs. Operands get their types from the probe."""

from typing import Any, Callable, Dict, List, NamedTuple, Optional

import numpy as np


class Example(NamedTuple):
    operands: List[Any]
    attrs: Dict[str, Any]


def grid(*shape: int) -> Any:
    return np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape)


MATRIX = grid(2, 3)
# Every axis has one size, so that these are valid in both layouts.
IMAGE, VOLUME = grid(2, 2, 2, 2), grid(2, 2, 2, 2, 2)
FILTER, FILTER_3D = grid(1, 1, 2, 2), grid(1, 1, 1, 2, 2)
CONV = {"strides": [1] * 4, "padding": "VALID"}
CONV_3D = {"strides": [1] * 5, "padding": "VALID"}
POOL, POOL_3D = {**CONV, "ksize": [1] * 4}, {**CONV_3D, "ksize": [1] * 5}
PADDINGS = [[1, 0], [0, 1]]
NO_PADDINGS = [[0, 0], [0, 0]]
SLICE = [[0, 1], [2, 3], [1, 1]]


def table(*rows: Any) -> Dict[str, Example]:
    """Rows are the names of ops, their operands and, if any, their attributes."""
    return {
        name: Example(operands, attrs[0] if attrs else {})
        for names, operands, *attrs in rows
        for name in names.split()
    }


LAYOUTS = table(
    ("Conv2D DepthwiseConv2dNative", [IMAGE, FILTER], CONV),
    ("Conv2DBackpropInput", [IMAGE.shape, FILTER, IMAGE], CONV),
    ("Conv2DBackpropFilter", [IMAGE, FILTER.shape, IMAGE], CONV),
    ("DepthwiseConv2dNativeBackpropInput", [IMAGE.shape, grid(1, 1, 2, 1), IMAGE], CONV),
    ("DepthwiseConv2dNativeBackpropFilter", [IMAGE, [1, 1, 2, 1], IMAGE], CONV),
    ("Conv3D", [VOLUME, FILTER_3D], CONV_3D),
    ("Conv3DBackpropInputV2", [VOLUME.shape, FILTER_3D, VOLUME], CONV_3D),
    ("Conv3DBackpropFilterV2", [VOLUME, FILTER_3D.shape, VOLUME], CONV_3D),
    ("MaxPool AvgPool", [IMAGE], POOL),
    ("MaxPoolV2", [IMAGE, [1] * 4, [1] * 4], {"padding": "VALID"}),
    ("MaxPoolGrad MaxPoolGradGrad", [IMAGE] * 3, POOL),
    ("AvgPoolGrad", [IMAGE.shape, IMAGE], POOL),
    ("MaxPool3D AvgPool3D", [VOLUME], POOL_3D),
    ("MaxPool3DGrad MaxPool3DGradGrad", [VOLUME] * 3, POOL_3D),
    ("AvgPool3DGrad", [VOLUME.shape, VOLUME], POOL_3D),
    ("BiasAdd", [IMAGE, [1, 2]]),
    ("BiasAddGrad", [IMAGE]),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", [IMAGE] + [[1, 2]] * 4, {"is_training": False}),
    ("FusedBatchNormGrad FusedBatchNormGradV2", [IMAGE, IMAGE] + [[1, 2]] * 3),
    ("DepthToSpace SpaceToDepth", [grid(1, 4, 4, 4)], {"block_size": 2}),
)

INDEXED = table(
    ("Sum Mean Max Min Prod All Any EuclideanNorm ReverseV2", [MATRIX, [1]]),
    ("ArgMax ArgMin Cumsum Cumprod CumulativeLogsumexp ExpandDims", [MATRIX, 1]),
    ("Shape Size Softmax LogSoftmax", [MATRIX]),
    ("ShapeN", [[MATRIX, MATRIX]], {"N": 2}),
    ("Reshape", [MATRIX, [3, -1]]),
    ("Transpose ConjugateTranspose", [MATRIX, [1, 0]]),
    ("Tile", [MATRIX, [2, 1]]),
    ("BroadcastTo", [MATRIX, [2, 2, 3]]),
    ("BroadcastArgs BroadcastGradientArgs", [[2, 1], [3]]),
    ("Fill", [[2, 3], 1]),
    ("LinSpace", [0, 1, 3]),
    ("InvertPermutation", [[1, 2, 0]]),
    ("ConcatV2", [[MATRIX, MATRIX], 1], {"N": 2}),
    ("Split", [1, MATRIX], {"num_split": 3}),
    ("SplitV", [MATRIX, [1, 2], 1], {"num_split": 2}),
    ("Pad", [MATRIX, PADDINGS]),
    ("PadV2", [MATRIX, PADDINGS, 5]),
    ("MirrorPad MirrorPadGrad", [grid(3, 4), PADDINGS], {"mode": "REFLECT"}),
    ("Slice", [MATRIX, [0, 1], [2, 2]]),
    ("StridedSlice", [MATRIX, *SLICE]),
    ("StridedSliceGrad", [[2, 3], *SLICE, grid(2, 2)]),
    ("StridedSliceAssign TensorStridedSliceUpdate", [MATRIX, *SLICE, grid(2, 2)]),
    ("SpaceToBatch", [IMAGE, NO_PADDINGS], {"block_size": 2}),
    ("BatchToSpace", [grid(4, 1, 1, 2), NO_PADDINGS], {"block_size": 2}),
    ("SpaceToBatchND", [IMAGE, [2, 2], NO_PADDINGS]),
    ("BatchToSpaceND", [grid(4, 1, 1, 2), [2, 2], NO_PADDINGS]),
    ("Gather", [MATRIX, [1, 0]]),
    ("GatherV2", [MATRIX, [1, 0], 1]),
    ("GatherNd", [MATRIX, [[1, 0]]]),
    ("OneHot", [[1, 0], 3, 1, 0]),
    ("Roll", [MATRIX, [1], [1]]),
    ("ReverseSequence", [MATRIX, [2, 3]], {"seq_dim": 1}),
    ("MatrixBandPart", [MATRIX, 0, 1]),
    ("TopKV2", [MATRIX, 2]),
    ("InTopK", [MATRIX, [2, 0]], {"k": 1}),
    ("InTopKV2", [MATRIX, [2, 0], 1]),
    ("Unique UniqueWithCounts", [[3, 1, 3]]),
    ("UniqueV2 UniqueWithCountsV2", [[3, 1, 3], [0]]),
    ("ListDiff", [[3, 1, 2], [1]]),
    ("LowerBound UpperBound", [MATRIX, MATRIX]),
    ("UnravelIndex", [[4], [2, 3]]),
    ("Substr", [[b"regraft"], 2, 3]),
    ("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", [MATRIX, [0, 1]]),
    ("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", [MATRIX, [1, 0], 2]),
    ("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", [MATRIX, [1, 0], [0, 1]]),
    ("SparseSegmentMeanGrad SparseSegmentSqrtNGrad", [MATRIX, [1, 0], [0, 1], 2]),
    ("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments", [MATRIX, [1, 0], [0, 1], 2]),
    ("SparseSegmentSqrtNWithNumSegments", [MATRIX, [1, 0], [0, 1], 2]),
    ("SparseToDense", [[[0, 1]], [2, 3], [5], 0]),
    ("SparseTensorDenseMatMul", [[[0, 1]], [5], [2, 2], MATRIX]),
    ("SparseTensorDenseAdd", [[[0, 1]], [5], [2, 3], MATRIX]),
    ("SparseSoftmaxCrossEntropyWithLogits", [MATRIX, [2, 0]]),
    ("ScatterNd", [[[1]], grid(1, 3), [2, 3]]),
    (
        "ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax",
        [MATRIX, [1], grid(1, 3)],
    ),
    ("ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdNonAliasingAdd", [MATRIX, [[1]], grid(1, 3)]),
    ("TensorScatterUpdate TensorScatterAdd TensorScatterSub", [MATRIX, [[1]], grid(1, 3)]),
    ("MaxPoolWithArgmax", [IMAGE], POOL),
    ("MaxPoolGradWithArgmax", [IMAGE, IMAGE, grid(1, 2, 2, 2).repeat(2, 0) - 1], POOL),
    ("RandomUniform RandomStandardNormal TruncatedNormal", [[2, 3]]),
    ("RandomUniformInt", [[2, 3], 0, 5]),
    ("RandomGamma RandomPoisson RandomPoissonV2", [[2, 3], 1]),
    ("ParameterizedTruncatedNormal", [[2, 3], 0, 1, -1, 1]),
    ("Multinomial", [MATRIX, 2]),
    ("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal", [[2, 3], [1, 2]]),
    ("CountUpTo", [0], {"limit": 2}),
)

# The operand that names an axis of a matrix, for the ops that take one.
AXES = {
    **dict.fromkeys(
        "Sum Mean Max Min Prod All Any ReverseV2 ArgMax ArgMin Cumsum Cumprod ConcatV2".split(), 1
    ),
    **{"Transpose": 1, "Split": 0, "SplitV": 2, "GatherV2": 2},
}

# The ops that slide a window over their first operand.
WINDOWED = "Conv2D DepthwiseConv2dNative Conv3D MaxPool AvgPool MaxPool3D AvgPool3D".split()

# Operands whose first has a given rank, for the ops whose kernels are written rank by rank.
RANKS: Dict[str, Callable[[int], List[Any]]] = {
    "Softmax": lambda rank: [grid(*[2] * rank)],
    "LogSoftmax": lambda rank: [grid(*[2] * rank)],
    "BiasAdd": lambda rank: [grid(*[2] * rank), [1, 2]],
    "Transpose": lambda rank: [grid(*[2] * rank), list(range(rank))[::-1]],
    "Tile": lambda rank: [grid(*[2] * rank), [2] + [1] * (rank - 1)],
    "Pad": lambda rank: [grid(*[2] * rank), [[0, 1]] * rank],
    "Slice": lambda rank: [grid(*[2] * rank), [1] * rank, [1] * rank],
    "ArgMax": lambda rank: [grid(*[2] * rank), 1],
    "ArgMin": lambda rank: [grid(*[2] * rank), 1],
}


def example_of(op: Any) -> Optional[Example]:
    if op.name.startswith("SparseApply"):
        by_name = {"grad": grid(1, 3), "indices": [1], "lr_power": -1}
        return Example([MATRIX if arg.is_ref else by_name.get(arg.name, 1) for arg in op.input_arg], {})
    return LAYOUTS.get(op.name) or INDEXED.get(op.name)
