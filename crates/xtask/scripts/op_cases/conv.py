"""Convolutions."""

from typing import Any

from . import Case, Cases, noise, summed

ONES = [1, 1, 1, 1]


def conv(op: str, image: tuple[int, ...], kernel: tuple[int, ...], dtype: str = "f32", **attrs: Any) -> Case:
    attrs = {"strides": [1] * len(kernel), "padding": "VALID", **attrs}
    return summed(op, noise(*image, dtype=dtype), noise(*kernel, dtype=dtype), **attrs)


def planar(op: str) -> Cases:
    for padding in ("VALID", "SAME"):
        for stride in (1, 2, 3):
            for kernel in [(1, 1), (3, 3), (2, 4)]:
                yield conv(op, (1, 5, 6, 2), (*kernel, 2, 2), strides=[1, stride, stride, 1], padding=padding)
        yield conv(op, (2, 4, 3, 3), (2, 2, 3, 1), padding=padding)
        yield conv(op, (2, 4, 3, 3), (3, 2, 3, 2), strides=[1, 2, 2, 1], padding=padding).channels_first()
        yield conv(op, (0, 3, 3, 1), (2, 2, 1, 2), padding=padding)
        yield conv(op, (1, 2, 2, 1), (5, 5, 1, 1), padding=padding)
    explicit: dict[str, Any] = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 3, 0, 0, 0]}
    yield conv(op, (1, 3, 3, 2), (2, 3, 2, 2), **explicit)
    yield conv(op, (1, 3, 3, 2), (2, 3, 2, 2), strides=[1, 2, 2, 1], **explicit).channels_first()
    for dtype in ("f64", "f16", "bf16", "i32"):
        yield conv(op, (1, 3, 3, 2), (2, 2, 2, 2), dtype)
    yield conv(op, (1, 4, 4, 17), (3, 3, 17, 1), padding="SAME")
    yield conv(op, (1, 3, 3, 3), (2, 2, 2, 2))
    yield conv(op, (3, 3, 2), (2, 2, 2, 2))


def cases() -> Cases:
    yield from planar("Conv2D")
    yield from planar("DepthwiseConv2dNative")
    for padding in ("VALID", "SAME"):
        yield conv("Conv2D", (1, 5, 6, 1), (2, 3, 1, 2), strides=[1, 1, 2, 1], padding=padding)
        yield conv("Conv2D", (1, 6, 7, 2), (3, 2, 2, 1), dilations=[1, 2, 3, 1], padding=padding)
        yield conv(
            "Conv2D",
            (1, 6, 7, 1),
            (2, 2, 1, 1),
            dilations=[1, 3, 2, 1],
            strides=[1, 2, 2, 1],
            padding=padding,
        )
        yield conv("Conv2D", (1, 3, 3, 4), (2, 2, 2, 6), padding=padding)
        yield conv("Conv3D", (1, 3, 4, 3, 2), (2, 3, 1, 2, 2), padding=padding)
        yield conv("Conv3D", (2, 3, 4, 3, 1), (2, 2, 2, 1, 2), strides=[1, 2, 1, 2, 1], padding=padding)
    yield conv("Conv3D", (1, 3, 2, 3, 2), (2, 1, 2, 2, 3), strides=[1, 2, 1, 1, 1]).channels_first()
    yield conv("Conv3D", (1, 3, 3, 3, 3), (2, 2, 2, 2, 2))
    yield conv("Conv2D", (1, 5, 4, 2), (2, 2, 2, 3), dilations=[1, 2, 1, 1]).channels_first()
    yield conv("Conv2D", (1, 3, 3, 2), (1, 1, 2, 19))
    yield conv("Conv2D", (1, 2, 2, 1), (3, 3, 1, 1))
    yield conv("Conv2D", (1, 5, 1, 1), (2, 4, 1, 1), strides=[1, 2, 2, 1])
    yield conv("Conv2D", (1, 3, 3, 4), (2, 2, 2, 3))
    yield conv("Conv2D", (2, 3, 3, 1), (2, 2, 1, 1), strides=[2, 1, 1, 1])
    for padding in ("VALID", "SAME"):
        for size, kernel, stride in [(4, 3, 1), (6, 3, 2), (5, 2, 2), (7, 2, 3), (4, 4, 2), (4, 1, 2)]:
            out = -(-size // stride) if padding == "SAME" else (size - kernel) // stride + 1
            operands = [1, size, size, 2], noise(kernel, kernel, 2, 3), noise(1, out, out, 3)
            yield summed("Conv2DBackpropInput", *operands, strides=[1, stride, stride, 1], padding=padding)
    for sizes in ([2, 3, 4, 1], [3, 4], [2, 3, 5, 1], [1, 3, 4, 1], [2, 3, 4]):
        operands = sizes, noise(2, 3, 1, 2), noise(2, 2, 2, 2)
        yield summed("Conv2DBackpropInput", *operands, strides=ONES, padding="VALID")
    explicit: dict[str, Any] = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]}
    yield summed(
        "Conv2DBackpropInput", [1, 3, 3, 1], noise(2, 2, 1, 2), noise(1, 4, 3, 2), strides=ONES, **explicit
    )
