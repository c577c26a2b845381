"""Ops that find elements: by value, by rank, or in a sorted list."""

from typing import Any

from . import (
    DTYPES,
    INF,
    NAN,
    Array,
    Cases,
    array,
    const,
    count,
    edges,
    exact,
    ids,
    kernel_types,
    noise,
    wide,
)


def repeats(t: str) -> Array:
    return count(3, dtype=t)[[2, 0, 2, 1]]


def sets() -> Cases:
    # The kernel is registered for f16, but refuses it.
    for t in [t for t in kernel_types("Where") if t != "f16"]:
        yield exact("Where", array([[0, 2], [1, 0]], t))
    yield exact("Where", array([2j, 0], "c64"))
    yield exact("Where", edges("f32"))
    for shape in [(2, 1, 3), (0, 2), (1,), ()]:
        yield exact("Where", noise(*shape, dtype="bool"))
    odd = array([0.0, NAN, -0.0, NAN, INF, INF])
    for op in ("Unique", "UniqueWithCounts"):
        for t in kernel_types(op):
            yield exact(op, repeats(t))
            yield exact(f"{op}V2", repeats(t), wide([0]))
        for x in (odd, noise(0), noise(2, 2), noise()):
            yield exact(op, x, out_idx=DTYPES["i64"])
        for axis in ([0], [1], [-1], [], [2], [0, 1]):
            yield exact(f"{op}V2", array([[1, 1, 2], [3, 3, 4], [1, 1, 2]]), axis)
        yield exact(f"{op}V2", repeats("i32"), [])
        yield exact(f"{op}V2", noise(0, 2), [0])
    for t in kernel_types("ListDiff"):
        yield exact("ListDiff", repeats(t), count(1, dtype=t))
    for x, y in [(odd, odd[1:3]), (noise(0), odd), (odd, noise(0)), (noise(2, 2), odd)]:
        yield exact("ListDiff", x, y, out_idx=DTYPES["i64"])


def bounds() -> Cases:
    for op in ("LowerBound", "UpperBound"):
        for t in kernel_types(op):
            yield exact(op, array([[1, 3, 3]], t), array([[3, 0, 4]], t))
        for length in (0, 1, 2, 4, 7):
            yield exact(op, count(2, length), count(2, 5) * 1.5, out_type=DTYPES["i64"])
        yield exact(op, array([[-INF, 0, 1, INF]]), edges("f32")[None])
        yield exact(op, count(2, 2), count(2, 0))
        yield exact(op, count(2, 2), count(1, 2))
        yield exact(op, count(2), count(2))
    for t in kernel_types("Bucketize"):
        yield exact("Bucketize", edges(t), boundaries=[-2.5, 0, 1, 1, 6.5])
    yield exact("Bucketize", array([0.1], "f64"), boundaries=[0.1])
    yield exact("Bucketize", array([2**25 - 1], "i32"), boundaries=[2.0**25])
    for boundaries in ([], [0], [1, 0]):
        yield exact("Bucketize", noise(2, 2), boundaries=boundaries)
    yield exact("Bucketize", noise(), boundaries=[0])


def ranks() -> Cases:
    for t in kernel_types("NthElement"):
        yield exact("NthElement", repeats(t), 1)
    for n in (0, 3, 4, -1):
        for reverse in (False, True):
            yield exact("NthElement", noise(2, 4), n, reverse=reverse)
    yield exact("NthElement", noise(), 0)
    for t in kernel_types("ApproxTopK"):
        yield exact("ApproxTopK", const(noise(2, 5), t), k=3)
    yield exact("ApproxTopK", const(noise(5), "f32"), k=1, reduction_dimension=0, recall_target=0.5)
    scores = array([[1, 2, 2], [3, 2, 1], [NAN, 1, 0], [1, -INF, 0]])
    targets: Any
    for targets in ([2, 1, 1, 0], [0, 3, 0, -1], [0, 0]):
        for k in (0, 1, 2):
            yield exact("InTopK", scores, ids(targets), k=k)
            yield exact("InTopKV2", scores, ids(targets, "i64"), wide(k))
    yield exact("InTopKV2", noise(2, 0), ids([0, 0]), 1)
    yield exact("InTopKV2", noise(2), ids([0, 0]), 1)


def cases() -> Cases:
    yield from sets()
    yield from bounds()
    yield from ranks()
