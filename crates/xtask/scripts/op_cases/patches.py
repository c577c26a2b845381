"""Ops that lay out or search the elements under each window."""

from typing import Any

from . import COMPLEX, INF, NAN, REALS, Cases, array, count, exact, noise

ONES = [1, 1, 1, 1]


def cases() -> Cases:
    for padding in ("VALID", "SAME"):
        for window, step, rate in [
            ((2, 2), (1, 1), (1, 1)),
            ((3, 2), (2, 3), (1, 1)),
            ((1, 1), (2, 3), (1, 1)),
            ((2, 2), (2, 1), (2, 3)),
            ((5, 1), (1, 2), (1, 1)),
            ((2, 1), (2, 2), (7, 1)),
        ]:
            attrs: dict[str, Any] = {"strides": [1, *step, 1], "rates": [1, *rate, 1], "padding": padding}
            yield exact("ExtractImagePatches", count(1, 4, 5, 2), ksizes=[1, *window, 1], **attrs)
            yield exact("Dilation2D", noise(2, 4, 5, 2), noise(*window, 2), **attrs)
        for box, stride in [((2, 1, 2), (1, 1, 1)), ((1, 3, 2), (2, 2, 3)), ((1, 1, 1), (3, 3, 4))]:
            attrs = {"ksizes": [1, *box, 1], "strides": [1, *stride, 1], "padding": padding}
            yield exact("ExtractVolumePatches", count(1, 2, 3, 4, 2), **attrs)
    plain: dict[str, Any] = {"strides": ONES, "rates": ONES, "padding": "SAME"}
    volume: dict[str, Any] = {"ksizes": [1, 2, 1, 1, 1], "strides": [1] * 5, "padding": "SAME"}
    for dtype in REALS + COMPLEX:
        yield exact("ExtractImagePatches", count(2, 1, 2, 1, dtype=dtype), ksizes=[1, 1, 2, 1], **plain)
        yield exact("ExtractVolumePatches", count(2, 2, 1, 1, 1, dtype=dtype), **volume)
        yield exact("Dilation2D", noise(1, 2, 2, 1, dtype=dtype), noise(2, 2, 1, dtype=dtype), **plain)
    for image in (noise(0, 2, 2, 1), noise(2, 2, 1)):
        yield exact("ExtractImagePatches", image, ksizes=[1, 2, 2, 1], **plain)
        yield exact("Dilation2D", image, noise(2, 2, 1), **plain)
    yield exact("ExtractImagePatches", noise(1, 2, 2, 2), ksizes=[1, 1, 1, 2], **plain)
    yield exact("Dilation2D", noise(1, 2, 2, 2), noise(2, 2, 1), **plain)
    yield exact("Dilation2D", array([1, NAN, -INF, INF, -INF]).reshape(1, 1, 5, 1), noise(1, 2, 1), **plain)
