"""Pooling."""

from . import INF, Cases, array, noise, summed


def cases() -> Cases:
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
