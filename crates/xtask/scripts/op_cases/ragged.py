"""Ops on ragged tensors."""

from __future__ import annotations

from itertools import product
from typing import Any

from . import INF, Array, Case, Cases, array, count, exact, wide
from .sparse import PLAIN, QUANTIZED, lists, longs, sparse
from .strings import text

SPLITS, INNER = longs([0, 2, 2, 3]), longs([0, 1, 4, 4])
BROKEN = [longs(splits) for splits in ([1, 2, 3], [0, 3, 2, 3], [0, 2, 4], [])]


def to_dense(shape: Any, values: Array, default: Array, *partitions: tuple[str, Array]) -> Case:
    kinds, tensors = zip(*partitions)
    return exact(
        "RaggedTensorToTensor", wide(shape), values, default, tensors, row_partition_types=list(kinds)
    )


def gather(nested: tuple[Array, ...], values: Array, indices: Array) -> Case:
    return exact("RaggedGather", nested, values, indices, OUTPUT_RAGGED_RANK=len(nested) + indices.ndim - 1)


def conversions() -> Cases:
    splits, zero = ("ROW_SPLITS", SPLITS), array(0)
    ids = [("FIRST_DIM_SIZE", longs(4)), ("VALUE_ROWIDS", longs([0, 0, 2]))]
    for dtype in PLAIN + QUANTIZED:
        values = count(3, dtype=dtype)
        yield to_dense(-1, values, count(dtype=dtype, start=9), splits)
        yield gather((SPLITS,), values, longs([2, 0]))
        if dtype in PLAIN:
            yield exact("RaggedTensorToSparse", (SPLITS,), values)
            yield exact("RaggedFillEmptyRows", longs([2, 0, 0]), values, wide(3), count(dtype=dtype, start=9))
    shape: Any
    for shape in (-1, [-1, -1], [2, 1], [5, 3], [0, -1], [-1], [-2, 1], 3):
        yield to_dense(shape, count(3), zero, splits)
        yield to_dense(shape, count(3), zero, *ids)
    for shape in (-1, [2, 1, 2]):
        yield to_dense(shape, count(4), zero, splits, ("ROW_SPLITS", INNER))
        yield to_dense(shape, count(4), zero, *ids, ("VALUE_ROWIDS", longs([0, 1, 1, 1])))
        yield to_dense(shape, count(4), zero, *ids, ("ROW_SPLITS", INNER))
    for default in (zero, array([8, 9]), array([[8], [9]]), count(3), count(1, 2, 2)):
        yield to_dense(-1, count(3, 2, 2), default, splits)
    yield to_dense([-1, -1, 3], count(3, 2), zero, splits)
    yield to_dense(-1, count(3), zero, ("ROW_SPLITS", SPLITS.astype("int32")))
    yield to_dense(-1, count(0), zero, ("ROW_SPLITS", longs([0])))
    yield to_dense([2, 2], count(0), zero, ids[0], ("VALUE_ROWIDS", longs([])))
    yield to_dense(-1, count(3), zero, ids[0], ("VALUE_ROWIDS", longs([0, 0, 4])))
    yield exact("RaggedTensorToSparse", (SPLITS, INNER), count(4, 2))
    yield exact("RaggedTensorToSparse", (SPLITS.astype("int32"),), count(3, 1, 2))
    yield exact("RaggedTensorToSparse", (longs([0]),), count(0))
    for broken in BROKEN:
        yield exact("RaggedTensorToSparse", (broken,), count(3))
        yield gather((broken,), count(3), longs([0]))
        # The kernel checks neither that splits rise nor that there are enough weights.
        if list(broken) == sorted(broken):
            yield exact("RaggedBincount", broken, array([0, 1, 1], "i32"), 2, count(0))
    for rows, total in [([0, 1], 2), ([], 2), ([0, 2], 2), ([-1, 0], 2)]:
        yield exact("RaggedFillEmptyRows", longs(rows), count(len(rows)), wide(total), zero)


def rows() -> Cases:
    indices: Any
    for indices in (0, [], [2, 0, 0, 1], [[0], [2]], [[[0, 1]], [[2, 2]]], [3], [-1]):
        yield gather((SPLITS,), count(3, 2), array(indices, "i32"))
        yield gather((SPLITS.astype("int32"), INNER.astype("int32")), count(4), longs(indices))
    for dtype in ("i32", "i64", "f32", "f64"):
        yield exact(
            "RaggedRange", *(array(part, dtype) for part in ([0, 5, 5, 2], [5, 0, 0, 2], [2, -2, 1, 1]))
        )
    for parts in [(0, [2, 3], 1), (0.1, 1.05, 0.1), ([], [], 1), (0, 1, 0), ([0], [1, 2], 1), ([[0]], 1, 1)]:
        yield exact("RaggedRange", *map(array, parts), Tsplits="int32")
    yield exact("RaggedRange", array(0), array(1e12), array(1), Tsplits="int32")
    yield exact("RaggedRange", array(INF), array(0), array(1))
    bins = array([1, 1, 5], "i32")
    for dtype in ("f32", "f64", "i32", "i64"):
        yield exact("RaggedBincount", SPLITS, bins, 2, count(3, dtype=dtype))
    for binary in (False, True):
        yield exact("RaggedBincount", SPLITS, longs([1, 1, 0]), wide(3), count(0), binary_output=binary)
    for values, size, weights in [(-bins, 2, count(0)), (bins, -1, count(0))]:
        yield exact("RaggedBincount", SPLITS, values, size, weights)


def crosses() -> Cases:
    values = text(["a", "b", "c"]), longs([-1, 2, 3])
    for order, (hashed, buckets) in product(("RSDR", "DRRS", "RSD"), [(False, 0), (True, 0), (True, 10)]):
        attrs = {"input_order": order, "hashed_output": hashed, "num_buckets": buckets, "hash_key": 1234}
        # Splits of different types crash the kernel.
        kind = "int32" if buckets else "int64"
        types = {"out_values_type": "int64" if hashed else "string", "out_row_splits_type": kind}
        ragged = values, (SPLITS.astype(kind), longs([0, 1, 2, 3]).astype(kind))
        dense = (longs([[7], [8], [9]]),)
        yield exact("RaggedCross", *ragged, *lists(sparse(dtype="string")), dense, **attrs, **types)


def cases() -> Cases:
    for group in (conversions, rows, crosses):
        yield from group()
