"""Reductions over groups of rows, and histograms."""

from dataclasses import replace
from typing import Any

from . import (
    DTYPES,
    INF,
    NAN,
    Cases,
    array,
    close,
    const,
    count,
    exact,
    ids,
    kernel_types,
    noise,
    summed,
    wide,
)

EXTREMES = array([INF, -INF, 1, NAN, NAN, 1])


def segments() -> Cases:
    groups: Any
    for op in [f"Segment{how}" for how in "Sum Mean Prod Min Max".split()]:
        for t in kernel_types(op):
            yield close(op, count(3, dtype=t), ids([0, 0, 2]))
        for groups in ([1, 1, 3], [0, 1, 2], [1, 0, 1], [-1, 0, 0], [0, 0], [[0, 0, 1]]):
            yield summed(op, noise(3, 2), ids(groups, "i64"))
        yield summed(op, noise(0, 2), ids([]))
        yield summed(op, noise(2, 0), ids([0, 2]))
        # Whether a NaN is the least or the greatest depends on its place in the segment.
        length = 2 if op in ("SegmentMin", "SegmentMax") else 6
        yield summed(op, EXTREMES[:length], ids([0, 1, 2, 2, 3, 3][:length]))
    for op in [f"UnsortedSegment{how}" for how in "Sum Prod Min Max".split()]:
        for t in kernel_types(op):
            yield close(op, count(3, dtype=t), ids([2, 0, 2]), 3)
        for groups in ([1, -1, 1], [[0, 1], [2, 0], [-5, 1]], 1, [0, 3, 0], [0, 0]):
            yield summed(op, noise(3, 2), ids(groups, "i64"), wide(3))
        for size in (0, 2, -1):
            yield summed(op, noise(0, 2), ids([]), size)
        yield summed(op, EXTREMES[:2], ids([0, 1]), 2)
    # These have no CPU kernel, and are documented to give what the unsorted ops do.
    for how in "Sum Prod Min Max".split():
        for t in ("f32", "i32"):
            operands = (noise(3, 2, dtype=t), ids([0, 0, 2]), 4)
            yield replace(close(f"Segment{how}V2", *operands), twin=close(f"UnsortedSegment{how}", *operands))
    for op in [f"SparseSegment{how}" for how in "Sum Mean SqrtN".split()]:
        for name, given in [(op, []), (f"{op}WithNumSegments", [4])]:
            for t in kernel_types(name):
                yield close(name, count(3, dtype=t), ids([2, 0, 1]), ids([0, 0, 2]), *given)
            for rows, groups in [
                ([2, 2, 0, 1], [1, 1, 1, 3]),
                ([], []),
                ([0, 1], [1, 0]),
                ([3], [0]),
                ([-1], [0]),
                ([0], [-1]),
                ([0], [4]),
                ([0, 1], [0]),
            ]:
                yield summed(name, noise(3, 2), ids(rows, "i64"), ids(groups), *given)


def histograms() -> Cases:
    values: Any
    for op in ("Bincount", "DenseBincount"):
        for t in kernel_types(op):
            yield exact(op, ids([1, 3, 1]), 3, count(3, dtype=t))
            yield exact(op, ids([1, 3, 1]), 3, count(0, dtype=t))
        for values in ([[0, 2, 2], [1, 9, 0]], [], [-1, 0], 1):
            yield exact(op, ids(values), 3, count(0))
            yield exact(op, ids(values), 3, count(*ids(values).shape))
        yield exact(op, ids([0, 1]), 3, count(3))
        for size in (0, -1):
            yield exact(op, ids([0, 1]), size, count(0))
    for values in ([2, 2, 0], [[2, 2], [0, 5]], [[[0]]]):
        yield exact("DenseBincount", ids(values, "i64"), wide(3), count(0), binary_output=True)
    op = "HistogramFixedWidth"
    for t in kernel_types(op):
        yield exact(op, array([-1, 0, 1, 2, 4, 5, 15], t), const([0, 5], t), 5)
    for t in ("f32", "f64"):
        yield exact(
            op, array([n / 10 for n in range(1, 12)], t), const([0.1, 1.1], t), 10, dtype=DTYPES["i64"]
        )
    for values, ends, size in [
        ([[INF], [-INF]], [0, 1], 3),
        ([NAN], [0, 1], 2),
        ([], [0, 1], 2),
        ([1], [1, 1], 2),
        ([1], [0, 1], 0),
        ([1], [0, 1, 2], 2),
    ]:
        yield exact(op, array(values), const(ends, "f32"), size)


def cases() -> Cases:
    yield from segments()
    yield from histograms()
