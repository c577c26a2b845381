"""Convolutions."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import Case, Cases, noise, summed, wide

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


def volumes() -> Cases:
    """No SAME windows here leave two elements unread: TensorFlow then differs with and without oneDNN."""
    for padding in ("VALID", "SAME"):
        for image, kernel, strides in [
            ((3, 4, 5), (1, 1, 1), (2, 3, 2)),
            ((5, 2, 6), (2, 2, 1), (3, 1, 4)),
            ((2, 3, 2), (2, 3, 2), (1, 1, 1)),
            ((2, 2, 2), (3, 1, 1), (1, 1, 1)),
            ((1, 2, 3), (4, 3, 2), (1, 2, 1)),
        ]:
            yield conv("Conv3D", (1, *image, 1), (*kernel, 1, 2), strides=[1, *strides, 1], padding=padding)
    for dtype in ("f64", "f16", "bf16"):
        yield conv("Conv3D", (1, 2, 2, 3, 2), (2, 1, 2, 2, 1), dtype)
    yield conv("Conv3D", (0, 2, 2, 2, 1), (1, 1, 1, 1, 2))
    # The CPU kernel has no groups, so a filter that is zero between groups stands in.
    image, kernel = noise(1, 2, 3, 2, 4), noise(1, 2, 2, 2, 4)
    attrs: dict[str, Any] = {"strides": [1] * 5, "padding": "SAME"}
    dense = summed("Conv3D", image, ungrouped(kernel, 2), **attrs)
    yield replace(summed("Conv3D", image, kernel, **attrs).channels_first(), twin=dense)


def ungrouped(kernel: Any, groups: int) -> Any:
    group = np.arange(kernel.shape[-1]) // (kernel.shape[-1] // groups)
    return np.concatenate([kernel * (group == index) for index in range(groups)], -2)


def any_rank() -> Cases:
    for padding in ("VALID", "SAME"):
        yield conv("Conv", (2, 5, 2), (2, 2, 3), strides=[1, 2, 1], padding=padding)
        yield conv("Conv", (1, 4, 5, 2), (2, 3, 2, 2), strides=[1, 2, 1, 1], padding=padding)
        yield conv("Conv", (1, 5, 4, 1), (2, 2, 1, 2), dilations=[1, 2, 1, 1], padding=padding)
        yield conv("Conv", (1, 3, 2, 3, 2), (2, 1, 2, 2, 2), strides=[1, 1, 1, 2, 1], padding=padding)
    yield conv("Conv", (2, 2, 3, 2, 1), (2, 2, 1, 2), batch_dims=2)
    yield conv("Conv", (3, 2, 1), (2, 2, 1, 2), batch_dims=0)
    yield conv("Conv", (1, 3, 2, 1), (2, 2, 1, 2), batch_dims=-1)
    yield conv(
        "Conv", (1, 2, 2, 1), (2, 2, 1, 2), padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0]
    )
    yield conv("Conv", (1, 2, 2, 3), (2, 2, 2, 2))
    yield conv("Conv", (1, 2, 3, 4), (2, 2, 2, 2))
    yield conv("Conv", (1, 2, 3, 4), (2, 2, 2, 2), groups=2)
    for dtype in ("f64", "f16", "bf16", "i32"):
        yield conv("Conv", (1, 2, 3, 2), (2, 2, 2, 1), dtype)


def gradient(
    op: str, image: tuple[int, ...], kernel: tuple[int, ...], dtype: str = "f32", **attrs: Any
) -> Case:
    """The gradient of a convolution of these shapes, by its input or by its filter."""
    rank = len(image)
    attrs = {"strides": [1] * rank, "padding": "VALID", **attrs}
    spans = (np.array(kernel[:-2]) - 1) * attrs.get("dilations", [1] * rank)[1:-1] + 1
    padded = np.reshape(attrs.get("explicit_paddings", [0, 0] * rank), (-1, 2)).sum(1) + image
    sizes = (padded[1:-1] - (1 if attrs["padding"] == "SAME" else spans)) // attrs["strides"][1:-1] + 1
    filters = kernel[-1] * (kernel[-2] if op.startswith("Depthwise") else 1)
    y = noise(image[0], *sizes.tolist(), filters, dtype=dtype)
    if "Input" in op:
        return summed(op, list(image), noise(*kernel, dtype=dtype), y, **attrs)
    return summed(op, noise(*image, dtype=dtype), list(kernel), y, **attrs)


def gradients() -> Cases:
    explicit: dict[str, Any] = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 0, 1, 2, 0, 0]}
    for op in [
        f"{op}Backprop{by}" for op in ("Conv2D", "DepthwiseConv2dNative") for by in ("Input", "Filter")
    ]:
        for padding in ("VALID", "SAME"):
            for stride in (1, 2, 3):
                yield gradient(
                    op, (2, 4, 5, 2), (3, 2, 2, 2), strides=[1, stride, stride, 1], padding=padding
                )
        yield gradient(op, (1, 3, 3, 2), (2, 3, 2, 1), strides=[1, 2, 2, 1], **explicit)
        # This one leaves the result of an empty batch uninitialized.
        if op != "DepthwiseConv2dNativeBackpropFilter":
            yield gradient(op, (0, 3, 3, 1), (2, 2, 1, 2))
        good = gradient(op, (1, 3, 3, 2), (2, 2, 2, 1))
        yield replace(good, args=[*good.args[:2], gradient(op, (1, 4, 3, 2), (2, 2, 2, 1)).args[2]])
        for dtype in ("f64", "f16", "bf16", "i32"):
            yield gradient(op, (1, 2, 3, 2), (2, 2, 2, 1), dtype)
    for op in ("Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"):
        for padding in ("VALID", "SAME"):
            for strides in ([1, 1, 1, 1, 1], [1, 2, 3, 2, 1]):
                yield gradient(op, (1, 3, 5, 4, 2), (2, 1, 3, 2, 2), strides=strides, padding=padding)
        for dtype in ("f64", "f16", "bf16"):
            yield gradient(op, (2, 2, 1, 2, 1), (2, 1, 1, 1, 2), dtype)
    operands = wide([1, 2, 2, 2, 1]), noise(2, 2, 2, 1, 1), noise(1, 1, 1, 1, 1)
    yield summed("Conv3DBackpropInputV2", *operands, strides=[1] * 5, padding="VALID")
    yield from transposed_beyond_the_cpu()


def transposed_beyond_the_cpu() -> Cases:
    """Groups and dilations need a GPU, so filters with zeros in them stand in."""
    op, kernel, y = "Conv2DBackpropInput", noise(2, 2, 2, 4), noise(1, 2, 3, 4)
    dilated = np.zeros((3, 4, 2, 4), np.float32)
    dilated[::2, ::3] = kernel
    for channels, dense, dilations in [(4, ungrouped(kernel, 2), ONES), (2, dilated, [1, 1, 2, 3])]:
        twin = summed(op, [1, 4, 3, channels], dense, y, strides=[1, 2, 1, 1], padding="SAME")
        attrs = {"strides": [1, 1, 2, 1], "padding": "SAME", "dilations": dilations, "data_format": "NCHW"}
        yield replace(summed(op, [1, channels, 4, 3], kernel, np.moveaxis(y, -1, 1), **attrs), twin=twin)


def cases() -> Cases:
    yield from volumes()
    yield from any_rank()
    yield from gradients()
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
