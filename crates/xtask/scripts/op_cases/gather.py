"""Ops that index one tensor by another."""

from typing import Any

from . import MOVED, Cases, array, count, exact, ids, wide


def cases() -> Cases:
    for dtype in MOVED:
        yield exact("GatherV2", count(3, 2, dtype=dtype), ids([2, 0]), 0)
        yield exact("GatherNd", count(3, 2, dtype=dtype), ids([[2, 1]]))
        yield exact("OneHot", ids([1, 0]), 2, count(dtype=dtype, start=3), count(dtype=dtype))
    x = count(2, 3, 4)
    for at in (ids(1), ids([1, 1, 0], "i64"), ids([[0], [1]]), ids([]), ids([2]), ids([-1])):
        yield exact("Gather", x, at)
        for axis in (0, 1, -1):
            yield exact("GatherV2", x, at, axis)
    for other in (wide(2), 3, -4, [0]):
        yield exact("GatherV2", x, ids([0]), other)
    yield exact("GatherV2", x, ids([2**32], "i64"), 0)
    yield exact("GatherV2", count(0, 2), ids([0]), 0)
    yield exact("GatherV2", count(0, 2), ids([1]), 1)
    yield exact("Gather", count(), ids(0))
    for at in (ids([2, 0]), ids([[2, 0], [1, 1]]), ids([[0, 3], [0, 0]]), ids([[0], [0], [0]])):
        for axis, batch_dims in [(1, 1), (2, 1), (1, -1), (0, 1), (2, 2), (2, 3)]:
            yield exact("GatherV2", x, at, axis, batch_dims=batch_dims)
    yield exact("GatherV2", x, count(2, 3, 2, dtype="i32") % 4, 2, batch_dims=2)
    rows: Any
    for rows in (
        [1],
        [1, 2, 3],
        [[1, 2], [0, 0]],
        [[[1]], [[0]]],
        [[], []],
        [[0, 3]],
        [[1, -1]],
        [[0] * 4],
        0,
    ):
        yield exact("GatherNd", x, ids(rows))
    yield exact("GatherNd", x, count(0, 2, dtype="i64"))
    on, off = array(5), array(-0.0)
    for axis in (-1, 0, 1, 2, 3):
        yield exact("OneHot", ids([[0, 2], [-1, 3]]), 3, on, off, axis=axis)
    for depth in (0, -1, [2]):
        yield exact("OneHot", ids([0]), depth, on, off)
    yield exact("OneHot", ids(1, "i64"), 3, on, off)
    yield exact("OneHot", ids([2**32 + 1], "i64"), 3, on, off)
    yield exact("OneHot", ids([1], "u8"), 258, ids(1), ids(0))
    yield exact("OneHot", ids([0]), 2, count(2), off)
    for rows in ([[0, 1], [2, 0], [0, -1], [1, 3]], [[1], [5]]):
        for policy in ("IGNORE", "ERROR"):
            yield exact("GatherNd", count(2, 3), ids(rows), bad_indices_policy=policy)
