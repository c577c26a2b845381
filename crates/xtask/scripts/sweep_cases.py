"""Small graphs in today's ops, which sweep_targets.py takes to old releases."""

import itertools
from typing import Any, Callable, Dict, Iterator, List, NamedTuple

import numpy as np
import tensorflow as tf

ops = tf.raw_ops
random = np.random.RandomState(0)
SPECIAL = np.array([[np.nan, np.inf, -np.inf], [0.0, -0.0, -2.5]], np.float32)


class Case(NamedTuple):
    """`build` makes one result or several from a placeholder for each of `inputs`."""

    name: str
    build: Callable[..., Any]
    inputs: List[Any]


def floats(*shape: int) -> Any:
    return random.normal(size=shape).astype(np.float32)


def longs(values: Any) -> Any:
    return np.array(values, np.int64)


def raw(op: str, fed: Dict[str, Any], **fixed: Any) -> Case:
    """One op, whose `fixed` arguments are attributes or constant operands."""
    shapes = [f"{name}{list(np.shape(value))}" for name, value in fed.items()]
    settings = [f"{name}={getattr(value, 'shape', value)}" for name, value in fixed.items()]

    def build(*values: Any) -> Any:
        return getattr(ops, op)(**dict(zip(fed, values)), **fixed)

    return Case(" ".join([op, *shapes, *settings]), build, [np.asarray(value) for value in fed.values()])


def index_types() -> Iterator[Case]:
    x = floats(2, 3)
    for op, data, index, value in [
        ("Reshape", "tensor", "shape", [3, -1]),
        ("Tile", "input", "multiples", [2, 1]),
        ("Transpose", "x", "perm", [1, 0]),
        ("ExpandDims", "input", "axis", -1),
        ("Pad", "input", "paddings", [[1, 0], [0, 2]]),
        ("ReverseV2", "tensor", "axis", [1]),
        ("Cumsum", "x", "axis", 1),
        ("ArgMax", "input", "dimension", -1),
        ("BroadcastTo", "input", "shape", [2, 2, 3]),
        *((op, "input", "axis", [-1]) for op in ("Sum", "Mean", "Max", "Min", "Prod")),
    ]:
        yield raw(op, {data: x}, **{index: longs(value)})
        yield raw(op, {data: x, index: longs(value)})
    yield raw("Fill", {"dims": longs([2, 3]), "value": floats()})
    yield raw("Transpose", {"x": x}, perm=[-1, 0])
    yield raw("InvertPermutation", {"x": longs([1, 2, 0])})
    yield raw("BroadcastArgs", {"s0": longs([2, 1]), "s1": longs([3])})
    yield raw("Unique", {"x": longs([5, 1 << 40, 5])}, out_idx=tf.int64)
    yield raw("TopKV2", {"input": x, "k": longs(2)}, index_type=tf.int64)
    yield raw("MatrixBandPart", {"input": x}, num_lower=np.int32(0), num_upper=np.int32(1))
    yield raw("UnsortedSegmentSum", {"data": x, "segment_ids": longs([1, 0])}, num_segments=longs(3))
    yield raw("GatherV2", {"params": x, "indices": longs([1, 0])}, axis=longs(1))
    yield raw("StridedSlice", {"input": x}, begin=longs([1]), end=longs([2**63 - 1]), strides=longs([1]))
    yield Case("ConcatV2", lambda a, axis: ops.ConcatV2(values=[a, a], axis=axis), [x, longs(1)])


def arithmetic() -> Iterator[Case]:
    for alpha in (0.2, 3.0, -1.0):
        yield raw("LeakyRelu", {"features": SPECIAL}, alpha=alpha)
    yield raw("Selu", {"features": SPECIAL})
    yield raw("ClipByValue", {"t": floats(2, 3)}, clip_value_min=-0.5, clip_value_max=0.5)
    for op in ("AddV2", "DivNoNan", "MulNoNan", "Xdivy", "Xlogy"):
        yield raw(op, {"x": np.array([[0], [2], [-3]], "f"), "y": np.array([0, 4, 0.5], "f")})
        yield raw(op, {"x": SPECIAL, "y": np.float32(0)})
    for op, shape in itertools.product(
        ("Softmax", "LogSoftmax"), [(2, 3), (2, 3, 4), (2, 0, 4), (1, 2, 3, 4), (3,)]
    ):
        yield raw(op, {"logits": floats(*shape)})
    for training, (layout, shape) in itertools.product(
        (False, True), [("NHWC", (2, 4, 5, 3)), ("NCHW", (2, 3, 4, 5)), ("NDHWC", (2, 2, 4, 5, 3))]
    ):
        weights = {name: np.abs(floats(3)) for name in ("scale", "offset", "mean", "variance")}
        case = raw(
            "FusedBatchNormV3", {"x": floats(*shape)}, data_format=layout, is_training=training, **weights
        )
        for count in (1, 3):
            yield case._replace(build=lambda x, build=case.build, count=count: build(x)[:count])
    yield Case("IdentityN", lambda a, b: ops.IdentityN(input=[a, b]), [floats(2), longs([3])])
    yield raw("EnsureShape", {"input": floats(2, 3)}, shape=[None, 3])
    yield raw("Cast", {"x": floats(2, 3)}, DstT=tf.int32, Truncate=True)
    yield raw("Cast", {"x": floats(2, 3)}, DstT=tf.half, Truncate=True)
    yield raw(
        "QuantizeAndDequantizeV2", {"input": floats(9)}, input_min=-1.0, input_max=1.0, range_given=True
    )


def broadcasting() -> Iterator[Case]:
    for shape, to in [
        ((), [2]),
        ((), []),
        ((3,), [2, 3]),
        ((2, 1), [3, 2, 4]),
        ((1, 3), [0, 3]),
        ((2,), [2]),
    ]:
        yield raw("BroadcastTo", {"input": floats(*shape)}, shape=np.array(to, np.int32))
        yield raw("BroadcastTo", {"input": floats(*shape) > 0, "shape": np.array(to, np.int32)})
    for condition, t, e in [((3,), (3, 3), (3, 3)), ((), (3,), ()), ((2, 1), (3,), ()), ((3,), (3,), (3,))]:
        yield raw(
            "SelectV2", {"condition": floats(*condition) > 0, "t": floats(*t), "e": floats(*e) * np.nan}
        )
    pairs: Any = [((2,), (2,)), ((2, 3), ()), ((), (2,)), ((2, 1), (3,)), ((), ()), ((0,), (1,))]
    for (x, y), adj_x, adj_y in itertools.product(pairs, (False, True), (False, True)):
        left, right = floats(*x, *(4, 5)[:: -1 if adj_x else 1]), floats(*y, *(5, 3)[:: -1 if adj_y else 1])
        yield raw("BatchMatMulV2", {"x": left, "y": right}, adj_x=adj_x, adj_y=adj_y)
    einsums: Any = [
        ("abc,cde->abde", (2, 3, 4), (4, 2, 5)),
        ("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("...ij,...jk->...ki", (2, 1, 3, 4), (5, 4, 2)),
        ("i,j->ji", (2,), (3,)),
        ("ij,kj->", (2, 3), (4, 3)),
        ("ijk->ki", (2, 3, 4)),
        ("ii->i", (3, 3)),
    ]
    for equation, *shapes in einsums:
        inputs = [floats(*shape) for shape in shapes]
        yield Case(f"Einsum {equation}", lambda *xs, e=equation: ops.Einsum(inputs=xs, equation=e), inputs)


def images() -> Iterator[Case]:
    image = {"input": floats(2, 9, 8, 4)}
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
    paddings: Any = [{"padding": "SAME"}, {"padding": "VALID"}, explicit]
    for padding, strides, rates, depth in itertools.product(
        paddings, ((1, 1), (2, 3)), ((1, 1), (3, 2)), (4, 2)
    ):
        steps = {"strides": [1, *strides, 1], "dilations": [1, *rates, 1]}
        yield raw("Conv2D", image, filter=floats(3, 2, depth, 6), **steps, **padding)
    yield raw("DepthwiseConv2dNative", image, filter=floats(3, 2, 4, 2), strides=[1, 2, 2, 1], **explicit)
    for op, window in itertools.product(("Conv2D", "DepthwiseConv2dNative"), ((1, 1), (1, 3), (2, 2))):
        yield raw(op, image, filter=floats(*window, 4, 2), strides=[1, 4, 4, 1], padding="SAME")
    for op, operand in (("MaxPool", "input"), ("AvgPool", "value")):
        yield raw(op, {operand: image["input"]}, ksize=[1, 1, 2, 1], strides=[1, 3, 4, 1], padding="SAME")
    yield raw("BiasAdd", {"value": floats(2, 3, 4, 5)}, bias=floats(3), data_format="NCHW")
    for op, size in itertools.product(
        ("ResizeBilinear", "ResizeNearestNeighbor"), ([20, 3], [9, 8], [1, 13])
    ):
        yield raw(op, {"images": image["input"]}, size=size, half_pixel_centers=True)
    corners = random.uniform(size=(12, 2))
    boxes = {"boxes": np.float32(np.hstack([corners, corners + 0.6])), "scores": floats(12)}
    for threshold in (0.0, 9.0):
        yield raw(
            "NonMaxSuppressionV3", boxes, max_output_size=5, iou_threshold=0.3, score_threshold=threshold
        )
    gathers: Any = [((2,), 1, 1), ((2, 5), 1, 1), ((2, 5), -1, 1), ((2, 3, 2), 2, 2), ((2, 5, 2), 2, -2)]
    for shape, axis, batch_dims in gathers:
        operands = {"params": floats(2, 3, 4, 3), "indices": random.randint(3, size=shape)}
        yield raw("GatherV2", operands, axis=axis, batch_dims=batch_dims)


def in_control_flow() -> Iterator[Case]:
    """The constants that rules add must land in the right branch and frame."""

    def step(x: Any) -> Any:
        rows = tf.reshape(tf.nn.leaky_relu(x) + 1.0, tf.shape(x, out_type=tf.int64))
        return tf.where(rows > 1.0, rows, 0.5)

    tf.compat.v1.disable_control_flow_v2()
    for flag in (False, True):
        yield Case(
            "cond", lambda x, on: tf.compat.v1.cond(on, lambda: step(x), lambda: -x), [floats(2, 3), flag]
        )

    def loop(x: Any) -> Any:
        shapes = [tf.TensorShape([]), tf.TensorShape(None)]
        return tf.compat.v1.while_loop(
            lambda i, _: i < 3, lambda i, y: (i + 1, step(y) + step(x)), [0, x], shapes
        )

    yield Case("while", loop, [floats(2, 3)])


def all_cases() -> List[Case]:
    return [*index_types(), *arithmetic(), *broadcasting(), *images(), *in_control_flow()]
