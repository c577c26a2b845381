"""Ops that reorder, join, split, repeat and pad."""

from typing import Any

from . import MOVED, Cases, array, count, exact, wide


def reorders() -> Cases:
    order: Any
    for order in ([0, 1, 2], [2, 0, 1], [1, 0, 2], wide([2, 1, 0]), [-1, 0, 1], [0, 1], [0, 1, 1], [0, 1, 3]):
        yield exact("Transpose", count(2, 3, 4), order)
    yield exact("Transpose", count(), [])
    yield exact("Transpose", count(0, 2), [1, 0])
    yield exact("Transpose", count(2, 1, 2, 3, 2), [4, 2, 0, 1, 3])
    for order in ([2, 0, 1], wide([1, 0]), [], [0, 0], [0, 2], [-1, 0], [[0]]):
        yield exact("InvertPermutation", order)
    for order in ([0], [-1], [0, 2], wide([1]), [], [0, -3], [3]):
        yield exact("ReverseV2", count(2, 3, 2), order)
    yield exact("ReverseV2", count(0, 2), [0])
    for order in ([1, 1], [2, 1], [2, 3], wide([1, 2]), [0, 2], [2], [-1, 1]):
        yield exact("Tile", count(2, 3), order)
    yield exact("Tile", count(1, 2, 1), [2, 1, 3])
    yield exact("Tile", count(), [])
    for below, above in [(0, 0), (-1, 0), (0, -1), (1, 2), (-1, -1), (4, 0), (0, 5)]:
        yield exact("MatrixBandPart", count(2, 3, 4), below, above)
    yield exact("MatrixBandPart", count(2, 2, dtype="bool", start=3), wide(0), wide(-1))
    yield exact("MatrixBandPart", count(3), 0, 0)


def joins() -> Cases:
    x, y = count(2, 3), count(2, 3, start=7)
    for axis in (0, 1, -1, -2, 2, -3):
        yield exact("ConcatV2", (x, y, x), axis)
        yield exact("Concat", axis, (x, y))
        yield exact("Pack", (x, y), axis=axis)
        yield exact("Unpack", x, num=x.shape[axis % 2], axis=axis)
        yield exact("Split", axis, count(2, 4), num_split=2)
    for other in [(2, 1), (2, 0), (3, 3), (2,), (0, 3), (1, 3)]:
        yield exact("ConcatV2", (x, count(*other, start=7)), wide(1))
    yield exact("ConcatV2", (x, y), [0])
    yield exact("ConcatV2", (count(), count()), 0)
    yield exact("Pack", (count(dtype="i32"), count(dtype="i32", start=5)))
    yield exact("Pack", (x,), axis=1)
    yield exact("Pack", (count(0), count(0)))
    yield exact("Pack", (x, y), axis=3)
    yield exact("Pack", (x, count(1, 3)))
    yield exact("Unpack", count(3, dtype="i32"), num=3)
    yield exact("Unpack", x, num=3)
    for parts in (1, 3, 2):
        yield exact("Split", 1, x, num_split=parts)
    yield exact("Split", 0, count(0, 2), num_split=2)
    for sizes in ([2, 3], [1, -1, 2], [0, 5], [5], [-1], [5, -1], [2, 2], [-1, -1], [6, -1], [7, -2]):
        yield exact("SplitV", count(2, 5), wide(sizes), -1, num_split=len(sizes))
    yield exact("SplitV", count(3, 2), [1, 2], 0, num_split=2)
    yield exact("SplitV", count(3, 2), [1, 2], 0, num_split=3)


def pads() -> Cases:
    x = count(2, 3)
    amounts: Any
    for amounts in (
        [[0, 0], [0, 0]],
        [[1, 0], [0, 2]],
        wide([[1, 1], [2, 2]]),
        [[2, 0], [1, 3]],
        [[3, 0], [0, 0]],
        [[-1, 0], [0, 0]],
        [[1, 1]],
        [1, 1, 1, 1],
    ):
        yield exact("Pad", x, amounts)
        yield exact("PadV2", x, amounts, array(-1.5))
        for mode in ("REFLECT", "SYMMETRIC"):
            yield exact("MirrorPad", x, amounts, mode=mode)
    yield exact("Pad", count(0, 2), [[1, 1], [0, 1]])
    yield exact("Pad", count(1, 2, 2, 2), [[0, 0], [0, 1], [0, 1], [0, 0]])
    yield exact("PadV2", x, [[1, 0], [0, 0]], count(2))


def cases() -> Cases:
    for dtype in MOVED:
        x = count(2, 3, dtype=dtype)
        yield exact("Transpose", x, [1, 0])
        yield exact("ConcatV2", (x, x), 1)
        yield exact("Tile", x, [1, 2])
        yield exact("ReverseV2", x, [1])
        yield exact("Pad", x, [[0, 1], [1, 0]])
    yield from reorders()
    yield from joins()
    yield from pads()
