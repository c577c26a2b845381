"""Reductions and arg-reductions."""

from typing import Any

from . import DTYPES, INF, NAN, REALS, Cases, array, edges, exact, noise, summed, wide

AXES: list[Any] = [0, -1, [1], [0, 2], [2, -3], [0, 1, 2], [], [1, 1], [1, -2], [[0], [1]], 3, [-4]]


def reductions() -> Cases:
    for op in "Sum Prod Mean Max Min EuclideanNorm All Any".split():
        usual = "bool" if op in ("All", "Any") else "f32"
        x = noise(2, 3, 2, dtype=usual)
        for axes in AXES:
            yield summed(op, x, axes)
        for axes in (1, [0, -1], []):
            yield summed(op, x, axes, keep_dims=True)
        yield summed(op, x, wide([1]))
        for axes in ([0], [1], [0, 1]):
            yield summed(op, noise(0, 2, dtype=usual), axes)
        for axes in ([], [0]):
            yield summed(op, noise(dtype=usual), axes)
        yield summed(op, -noise(2, 1) if usual == "f32" else noise(2, 1, dtype=usual), 1)
        if usual == "bool":
            continue
        for dtype in REALS:
            yield summed(op, noise(3, 4, dtype=dtype), 1)
        yield summed(op, noise(2, 0, dtype="i32"), 1)
        yield summed(
            op, array([[1, NAN, 2], [NAN, 1, 2], [INF, 1, -INF], [-INF, -INF, -INF], [INF, 0, 1]]), 1
        )
    for op in ("Sum", "Prod", "Mean", "Max", "Min"):
        for dtype in ("i8", "u8", "i32", "i64"):
            yield exact(op, edges(dtype)[1:4], 0)
    yield exact("Mean", array([[-7, 0], [7, 0], [-1, -2]], "i32"), 1)
    yield summed("Mean", noise(2, 67), 1)
    for dtype in ("f32", "f64", "f16"):
        yield summed("L2Loss", noise(2, 3, dtype=dtype))
    yield summed("L2Loss", noise(0))


def ordered() -> Cases:
    for op in ("Cumsum", "Cumprod"):
        for exclusive in (False, True):
            for reverse in (False, True):
                yield summed(op, noise(3, 4), -1, exclusive=exclusive, reverse=reverse)
                yield summed(op, noise(3, 2, dtype="i32"), wide(0), exclusive=exclusive, reverse=reverse)
                yield summed(op, noise(0, 2), 0, exclusive=exclusive, reverse=reverse)
        yield summed(op, edges("f32"), 0, exclusive=True)
        yield summed(op, noise(3), 1)
    for k in (0, 1, 3, 7, 8, -1):
        yield exact("TopKV2", noise(2, 7), k)
    for dtype in ("f16", "i32", "u8"):
        yield exact("TopKV2", noise(9, dtype=dtype), wide(4), index_type=DTYPES["i64"])
    yield exact("TopKV2", noise(), 0)


def cases() -> Cases:
    yield from reductions()
    yield from ordered()
    for op in ("ArgMax", "ArgMin"):
        for dtype in [*REALS, "bool"]:
            yield exact(op, noise(3, 4, dtype=dtype), 1)
        for axis in (0, 1, -1, -3, 3, -4, wide(2)):
            yield exact(op, noise(2, 3, 4), axis)
        yield exact(op, noise(5), 0, output_type=DTYPES["i32"])
        yield exact(op, array([[1, 3, 3, 1], [2, 2, 2, 2], [0.0, -0.0, 0.0, -0.0]]), 1)
        yield exact(op, array([[1, NAN, 2, 0], [NAN, 1, 2, 0], [NAN] * 4, [-INF] * 4, [1, INF, -INF, 0]]), 1)
        yield exact(op, noise(0, 2), 0)
        yield exact(op, noise(0, 2), 1)
        yield exact(op, noise(), 0)
