"""Pooling."""

from typing import Any

from . import FLOATS, INF, NAN, REALS, Cases, array, count, exact, noise, summed

WINDOWS = [([1, 2, 2, 1], [1, 2, 2, 1]), ([1, 3, 2, 1], [1, 1, 3, 1])]
PLAIN: dict[str, Any] = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}


def volumes() -> Cases:
    """No SAME windows here leave two elements unread: TensorFlow then differs with and without oneDNN."""
    for op in ("MaxPool3D", "AvgPool3D"):
        for padding in ("VALID", "SAME"):
            for image, window, step in [
                ((3, 4, 5), (1, 1, 1), (2, 3, 2)),
                ((5, 2, 6), (2, 2, 1), (3, 1, 4)),
                ((2, 2, 2), (3, 1, 1), (1, 1, 1)),
                ((1, 2, 3), (4, 3, 2), (1, 2, 1)),
            ]:
                yield summed(
                    op, noise(1, *image, 1), ksize=[1, *window, 1], strides=[1, *step, 1], padding=padding
                )
        attrs = {"ksize": [1, 2, 1, 2, 1], "strides": [1] * 5, "padding": "SAME"}
        yield summed(op, noise(1, 2, 1, 3, 2, dtype="bf16"), **attrs)
        yield summed(op, noise(0, 2, 1, 3, 2), **attrs)


def positions() -> Cases:
    op = "MaxPoolWithArgmax"
    for padding in ("VALID", "SAME"):
        for ksize, strides in WINDOWS:
            attrs: dict[str, Any] = {"ksize": ksize, "strides": strides, "padding": padding}
            for batch in (False, True):
                yield exact(op, noise(2, 3, 5, 2), include_batch_in_index=batch, **attrs)
            sizes = [
                (n - (1 if padding == "SAME" else k)) // s + 1
                for n, k, s in zip((3, 5), ksize[1:], strides[1:])
            ]
            y = noise(2, *sizes, 2)
            yield summed("MaxPoolGrad", noise(2, 3, 5, 2), y, y, **attrs)
            yield summed("MaxPoolGradV2", noise(2, 3, 5, 2), y, y, ksize, strides, padding=padding)
            yield summed("AvgPoolGrad", [2, 3, 5, 2], y, **attrs)
    odd = array([NAN, 1, -INF, -INF, 2, NAN, -INF, -INF]).reshape(1, 2, 4, 1)
    yield exact(op, odd, **PLAIN)
    yield exact("MaxPool", odd[:, :, 2:], **PLAIN)
    yield exact("MaxPool3D", odd[None, :, :, 2:], ksize=[1, 1, 2, 2, 1], strides=[1] * 5, padding="VALID")
    yield exact(op, odd, **{**PLAIN, "ksize": [1, 3, 3, 1], "padding": "SAME"})
    yield exact(op, noise(1, 2, 3, 1), Targmax="int32", **PLAIN)
    yield exact(op, noise(0, 2, 3, 1), **PLAIN)
    yield exact(op, noise(1, 2, 3, 2), **{**PLAIN, "ksize": [2, 1, 1, 1]})
    for dtype in REALS[1:]:
        x, y = noise(1, 2, 3, 1, dtype=dtype), count(1, 1, 2, 1, dtype=dtype)
        yield exact(op, x, **PLAIN)
        yield exact("MaxPool", x, **PLAIN)
        yield exact("MaxPoolV2", x, PLAIN["ksize"], PLAIN["strides"], padding="SAME")
        yield exact("MaxPoolGrad", x, y, y, **PLAIN)
        yield exact("MaxPoolGradV2", x, y, y, PLAIN["ksize"], PLAIN["strides"], padding="VALID")
        if dtype in FLOATS:
            yield summed("AvgPoolGrad", [1, 2, 3, 1], y, **PLAIN)
    y = noise(1, 2, 2, 1)
    yield exact("MaxPoolGrad", noise(1, 2, 3, 1), y, y, **PLAIN)
    yield exact("AvgPoolGrad", [2, 3, 1], y, **PLAIN)


def across_channels() -> Cases:
    for size, stride in [(3, 3), (6, 6), (4, 4), (2, 1)]:
        yield exact(
            "MaxPool", noise(2, 1, 2, 6), ksize=[1, 1, 1, size], strides=[1, 1, 1, stride], padding="SAME"
        )
    yield exact("MaxPoolV2", noise(1, 2, 1, 4), [1, 1, 1, 2], [1, 1, 1, 2], padding="VALID")
    yield exact("MaxPool", noise(1, 2, 2, 4), ksize=[1, 2, 1, 2], strides=[1, 2, 1, 2], padding="VALID")


def cases() -> Cases:
    yield from volumes()
    yield from positions()
    yield from across_channels()
    for padding in ("VALID", "SAME"):
        for op in ("MaxPool", "AvgPool"):
            for window, step in [
                ((2, 2), (2, 2)),
                ((3, 3), (1, 1)),
                ((3, 2), (2, 3)),
                ((1, 1), (2, 2)),
                ((5, 6), (1, 1)),
            ]:
                yield summed(
                    op, noise(1, 5, 6, 2), ksize=[1, *window, 1], strides=[1, *step, 1], padding=padding
                )
            attrs = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding}
            yield summed(op, noise(2, 4, 3, 3), **attrs).channels_first()
            yield summed(op, noise(0, 4, 3, 1), **attrs)
            yield summed(op, noise(4, 3, 1), **attrs)
            yield summed(op, noise(1, 2, 2, 1), ksize=[1, 5, 5, 1], strides=[1, 1, 1, 1], padding=padding)
            for dtype in ("f32", "f64", "f16", "bf16", "i32", "i8"):
                yield summed(op, noise(1, 3, 3, 2, dtype=dtype) - array(4, dtype), **attrs)
        for op in ("MaxPool3D", "AvgPool3D"):
            attrs = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 1, 2, 1], "padding": padding}
            yield summed(op, noise(1, 3, 4, 3, 2), **attrs)
            yield summed(op, noise(1, 3, 4, 3, 2), **attrs).channels_first()
        yield summed("MaxPoolV2", noise(1, 4, 5, 2), [1, 2, 3, 1], [1, 2, 2, 1], padding=padding)
    attrs = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1]}
    yield summed("MaxPool", noise(1, 4, 4, 17), padding="VALID", **attrs)
    yield summed("MaxPool", array([1, INF, -INF, 0]).reshape(1, 2, 2, 1), padding="VALID", **attrs)
    yield summed(
        "MaxPool",
        noise(1, 3, 3, 1) - 4,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 0, 1, 0, 0],
        **attrs,
    )
    yield summed("MaxPool", noise(1, 2, 2, 4), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")
    yield summed("MaxPool", noise(2, 2, 2, 1), ksize=[2, 1, 1, 1], strides=[1, 1, 1, 1], padding="VALID")
    yield summed("MaxPoolV2", noise(1, 2, 2, 1), [1, 2, 2], [1, 1, 1, 1], padding="VALID")
    yield summed("MaxPoolV2", noise(1, 2, 2, 1), [1, 0, 1, 1], [1, 1, 1, 1], padding="VALID")
