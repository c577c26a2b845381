"""Seeded random ops, in two calls each, and the ops of `tf.random.Generator`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from op_cases import array

from . import F32, F64, I32, I64, ROWS, Program, Step, chain, longs


def twice(program: Program, rounded: bool = False) -> Program:
    program.calls, program.rounded = 2, rounded
    return program


def seeded(*step: Any, rounded: bool = False, **attrs: Any) -> Program:
    return twice(chain((*step, attrs), seed=7, seed2=-11), rounded)


def generator(*steps: Step, state: Any = None, rounded: bool = False) -> Program:
    """Its counter is about to carry into the upper half."""
    start = ("AssignVariableOp", longs(-2, 5, -77) if state is None else state)
    program = chain(
        ("VarHandleOp", {"dtype": I64, "shape": None}), start, *steps, ("ReadVariableOp", {"dtype": I64})
    )
    program.rounded = rounded
    return program


def cases() -> Iterator[Program]:
    logits, philox = [[0.5, -1, 1, 0], [0, 0, -9, 0]], np.int64(1)
    for name in ("f16", "bf16", "f32", "f64"):
        dtype = tf.as_dtype(array(0, name).dtype)
        yield seeded("RandomUniform", [9], dtype=dtype)
        yield seeded("RandomStandardNormal", [3, 3], dtype=dtype, rounded=True)
        yield seeded("TruncatedNormal", longs(9), dtype=dtype, rounded=True)
        yield seeded("Multinomial", array(logits, name), 5)
        ops = ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal")
        yield generator(*((op, philox, [5], {"dtype": dtype}) for op in ops), rounded=True)
    for name in ("f16", "f32", "f64"):
        yield seeded("RandomGamma", [3], array([0.3, 1, 7.5], name), rounded=True)
    for name, dtype in [("f64", I64), ("f32", F32), ("f16", tf.float16), ("i32", I32), ("i64", F64)]:
        yield seeded("RandomPoissonV2", [3], array([[0, 3], [10, 900]], name), dtype=dtype)
    yield seeded("Multinomial", array(logits), 3, output_dtype=I32)
    yield seeded("Multinomial", array([1, 2]), 3)
    for least, end in [(-5, 1000), (np.int64(-5), np.int64(1 << 40)), (3, 3)]:
        yield seeded("RandomUniformInt", [9], least, end)
    for least, end in [(-5, 1000), (np.int64(-5), np.int64(1 << 40))]:
        yield generator(("StatefulUniformInt", philox, [3], least, end))
    for shape in (longs(), [0, 2], [-1], 2):
        yield seeded("RandomUniform", shape, dtype=F32)
    for value in (list(range(10)), ROWS, ["a", "b", "c", "d"], [1.0], longs(), 1):
        yield seeded("RandomShuffle", value)
    boxes = array([[[0.1, 0.2, 0.5, 0.9]]])
    yield seeded("SampleDistortedBoundingBox", [40, 50, 3], boxes, min_object_covered=0.5)
    yield seeded("SampleDistortedBoundingBoxV2", [224, 301, 3], boxes, array(0.9))
    yield twice(chain(("RandomUniform", [2]), dtype=F32, seed=0, seed2=3))
    for dtype in (I32, I64, tf.uint32, tf.uint64):
        yield generator(("StatefulUniformFullInt", philox, [3], {"dtype": dtype}))
    read = ("RngReadAndSkip", 1, array(3, "u64"))
    yield generator(
        read, read, ("RngSkip", philox, np.int64(1 << 57)), ("RngReadAndSkip", 3, array(0, "u64"))
    )
    yield generator(read, state=longs(1, 2))
    yield generator(("RngReadAndSkip", 2, array(3, "u64")))
