"""Ops that read or change a shape, pass a tensor on, or make one from nothing."""

from typing import Any

import tensorflow as tf

from . import DTYPES, MOVED, Cases, array, const, count, edges, exact, summed, wide


def reshapes() -> Cases:
    x = count(2, 3, 2)
    shape: Any
    for shape in (
        [12],
        [3, 4],
        [-1],
        [2, -1, 1],
        wide([-1, 6]),
        [5, -1],
        [-1, -1],
        [11],
        [-2, 6],
        [0, -1],
        [[12]],
    ):
        yield exact("Reshape", x, shape)
    for shape in ([], [1, 1], [-1], 1):
        yield exact("Reshape", count(1), shape)
    for shape in ([0], [-1, 3], [5, 0], [0, -1], [-1, 0, 2], [1]):
        yield exact("Reshape", count(0, 6), shape)
    yield exact("Reshape", x, wide([2**40, 2**40]))
    axis: Any
    for axis in (0, 1, 2, -1, -3, [1], wide(1), 3, -4, [0, 1]):
        yield exact("ExpandDims", count(2, 3), axis)
    yield exact("ExpandDims", count(), -1)
    for axis in ([], [0], [-2], [0, 2], [2, 2], [1], [4], [-5]):
        yield exact("Squeeze", count(1, 2, 1, 3), axis=axis)
    yield exact("Squeeze", count(1, 0))
    yield exact("Squeeze", count(1, 1))
    for shape in ([2, 3], [2, 1], [2, 2, 3], wide([2, 0]), [3, 3], [3], [1, 3], [2, -1]):
        yield exact("BroadcastTo", count(2, 1), shape)
    yield exact("BroadcastTo", count(), [])
    for left, right in [([2, 1, 3], [4, 1]), ([], [2]), ([0], [1]), ([2], [3])]:
        yield exact("BroadcastArgs", left, right)
    yield exact("BroadcastArgs", wide([1, 5]), wide([2, 1]))
    for dtype in MOVED:
        yield exact("Reshape", count(2, 2, dtype=dtype), [4])
        yield exact("BroadcastTo", count(2, dtype=dtype), [2, 2])


def generators() -> Cases:
    for dtype in MOVED:
        yield exact("Fill", [2, 2], count(dtype=dtype, start=3))
        yield exact("ZerosLike", count(2, 1, dtype=dtype))
        yield exact("OnesLike", count(2, 1, dtype=dtype))
    yield exact("ZerosLike", edges("f32"))
    shape: Any
    for shape in ([], [0, 2], wide([3]), [-1], [[2]], 2):
        yield exact("Fill", shape, array(-0.0))
    yield exact("Fill", [2], count(1))
    yield exact("Fill", [2], count(2))
    for dtype in ("i32", "i64", "f32", "f64"):
        for ends in [
            (0, 5, 1),
            (2, 11, 3),
            (2, 12, 3),
            (5, -2, -2),
            (3, 3, 1),
            (0, 5, 0),
            (5, 0, 1),
            (0, 5, -1),
        ]:
            yield exact("Range", *(const(end, dtype) for end in ends))
    for steps in [
        (0, 1, 0.1),
        (1, -1, -0.3),
        (0, 0.3, 0.1),
        (0.5, 0.6, 1),
        (0.1, 0.4, 0.1),
        (1, 1.3, 0.1),
        (0.3, 0.9, 0.3),
    ]:
        yield summed("Range", *(const(end, "f32") for end in steps))
    for tenths in range(1, 12):
        for dtype in ("f32", "f64"):
            yield summed(
                "Range", const(tenths / 10, dtype), const((tenths + 3) / 10, dtype), const(0.1, dtype)
            )
    yield exact("Range", -(2**31), 2**31 - 1, 2**30)
    yield exact("Range", [0, 1], 5, 1)
    for n in (1, 2, 7, 0):
        yield summed("LinSpace", array(-1), array(2.2), n)
    yield summed("LinSpace", array(3, "f64"), array(1, "f64"), wide(4))


def cases() -> Cases:
    for shape in [(), (3,), (2, 0, 3), (2, 1, 3)]:
        yield exact("Rank", count(*shape))
        for op in ("Shape", "Size"):
            yield exact(op, count(*shape))
            yield exact(op, count(*shape, dtype="string"), out_type=DTYPES["i64"])
    yield exact("ShapeN", (count(2, 3), count(), count(4)))
    yield exact("ShapeN", (count(2),), out_type=DTYPES["i64"])
    for op in ("Identity", "Snapshot", "StopGradient", "PreventGradient"):
        yield exact(op, edges("f32"))
        yield exact(op, count(2, 1, dtype="i64"))
    yield exact("Identity", count(2, dtype="string"))
    yield exact("IdentityN", (count(2), count(1, 2, dtype="i32")))
    for claim in ([2, 3], [None, 3], None, [2, 4], [2], []):
        yield exact("EnsureShape", count(2, 3), shape=claim)
    yield exact("NoOp")
    yield exact("Const", value=tf.make_tensor_proto(count(2, 2)), dtype=DTYPES["f32"])
    yield exact("PlaceholderWithDefault", count(2, 3), shape=[None, 3])
    yield from reshapes()
    yield from generators()
