"""Resizing, cropping and warping of images."""

from typing import Any

from . import INF, NAN, REALS, Case, Cases, array, count, exact, noise, scaled, summed

CORNERS: list[dict[str, Any]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
KERNELS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
# With these lengths, a position that is whole or a half in exact arithmetic falls just short in float32.
AWKWARD = [(2, 82), (14, 46), (26, 22), (2, 41), (6, 37), (14, 23), (2, 83), (8, 47)]


def plain(op: str) -> Cases:
    make = exact if op == "ResizeNearestNeighbor" else summed
    for attrs in CORNERS[: 2 if op == "ResizeArea" else 3]:
        for shape, size in [
            ((2, 2, 3, 2), [3, 4]),
            ((1, 5, 7, 1), [2, 3]),
            ((1, 3, 2, 3), [1, 5]),
            ((1, 3, 5, 1), [5, 1]),
            ((1, 1, 2, 1), [2, 4]),
            ((1, 2, 3, 1), [2, 3]),
        ]:
            yield make(op, noise(*shape), size, **attrs)
        for old, new in AWKWARD[: 8 if op == "ResizeNearestNeighbor" else 2]:
            yield make(op, noise(1, 1, old, 1), [1, new], **attrs)
        for size in ([2, 3], [2, 5]):
            yield make(op, array([1, INF, 2, 3, 4, NAN]).reshape(1, 2, 3, 1), size, **attrs)
    for dtype in REALS[1:]:
        yield make(op, noise(1, 2, 2, 1, dtype=dtype), [3, 3])
    for image in (noise(0, 2, 2, 1), noise(1, 0, 2, 1), noise(1, 2, 2, 0), noise(2, 2, 1)):
        yield make(op, image, [3, 3])
    for sizes in ([0, 2], [2, -1], [2], [2, 2, 2], [[2, 2]]):
        yield make(op, noise(1, 2, 2, 1), sizes)
    if op != "ResizeArea":
        yield make(op, noise(1, 2, 2, 1), [3, 3], align_corners=True, half_pixel_centers=True)


def filtered(image: Any, size: list[int], scale: Any, shift: Any = (0, 0), **attrs: Any) -> Case:
    return summed("ScaleAndTranslate", image, size, array(scale), array(shift), **attrs)


def scale_and_translate() -> Cases:
    for kernel in KERNELS:
        for antialias in (True, False):
            yield filtered(noise(1, 8, 3, 1), [3, 5], [3 / 8, 5 / 3], kernel_type=kernel, antialias=antialias)
        yield filtered(noise(2, 3, 4, 2), [3, 3], [1, 0.5], [1.5, -0.25], kernel_type=kernel)
    for dtype in REALS[1:]:
        yield filtered(noise(1, 2, 2, 1, dtype=dtype), [3, 1], [1.5, 0.5])
    image = noise(1, 2, 2, 1)
    yield filtered(image, [2, 2], [1, 1], [9, 0], kernel_type="Box")
    yield filtered(image, [2, 2], [1, 1], kernel_type="sinc")
    yield filtered(image, [2, 2], [1, -1])
    yield filtered(image, [2, 2], [1])
    yield filtered(image, [0, 2], [1, 1])
    yield filtered(noise(0, 2, 2, 1), [2, 2], [1, 1])
    yield filtered(noise(1, 0, 2, 1), [2, 2], [1, 1])


def cropped(image: Any, boxes: Any, indices: list[int], size: list[int], **attrs: Any) -> Case:
    return summed("CropAndResize", image, array(boxes), array(indices, "i32"), size, **attrs)


def crops() -> Cases:
    whole = [[0, 0, 1, 1]]
    boxes = [*whole, [0.1, 0.25, 0.7, 0.8], [1, 0.9, 0, 0.2], [-0.3, 0.5, 0.6, 1.4], [0.5, 0.5, 0.5, 0.5]]
    for method in ("bilinear", "nearest"):
        for size in ([3, 2], [1, 3], [1, 1]):
            yield cropped(
                noise(2, 4, 6, 2), boxes, [0, 1, 1, 0, 1], size, method=method, extrapolation_value=9
            )
        # Rounding decides whether the last sample lies inside.
        edge = [[0, start / 10, 0, 1] for start in range(8)]
        yield cropped(noise(1, 1, 8, 1), edge, [0] * 8, [1, 7], method=method, extrapolation_value=9)
    for dtype in REALS[1:]:
        yield cropped(noise(1, 2, 2, 1, dtype=dtype), whole, [0], [3, 2])
    image = noise(1, 2, 2, 1)
    yield cropped(image, noise(0, 4), [], [2, 2])
    yield cropped(image, [], [], [2, 2])
    for indices in ([1], [-1], [0, 0]):
        yield cropped(image, whole, indices, [2, 2])
    yield cropped(image, [[5, 5, 6, 6]], [1], [2, 2])
    for box in ([0, NAN, 1, 1], [0, 0, INF, 1], [0, 0, 1], [-1e30, 0, 1e30, 1]):
        yield cropped(image, [box], [0], [2, 2])
    yield cropped(image, whole, [0], [0, 2])
    yield cropped(noise(1, 0, 2, 1), whole, [0], [2, 2])


def warps() -> Cases:
    op, fill = "ImageProjectiveTransformV3", array(7)
    maps = array([[0.8, -0.6, 1.25, 0.6, 0.8, -1.5, 0.05, 0.1], [3.5, 0, -8, 0, -4.25, 7.5, 0, 0]])
    for interpolation in ("NEAREST", "BILINEAR"):
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
            attrs = {"interpolation": interpolation, "fill_mode": mode}
            yield scaled(op, noise(2, 3, 4, 1), maps, [4, 6], fill, **attrs)
            yield scaled(op, noise(2, 1, 2, 2), maps[:1], [2, 3], fill, **attrs)
            yield scaled(
                op, noise(1, 2, 3, 1), array([[1, 0, -0.5, 0, 1, 0.5, -0.5, 0]]), [2, 4], fill, **attrs
            )
        for dtype in ("f64", "f16", "bf16", "i32", "i64", "u8"):
            image = count(1, 2, 3, 1, dtype=dtype, start=20)
            yield scaled(op, image, maps[:1], [3, 3], array(2.5), interpolation=interpolation)
        yield scaled(
            "ImageProjectiveTransformV2", noise(2, 3, 4, 2), maps, [3, 2], interpolation=interpolation
        )
    image = noise(1, 2, 2, 1)
    for transforms, size in [(maps, [2, 2]), (maps[:1, :6], [2, 2]), (maps[:1], [0, 2]), (maps[:1], [2])]:
        yield scaled(op, image, transforms, size, fill, interpolation="NEAREST")
    yield scaled(op, noise(0, 2, 2, 1), maps[:1], [2, 2], fill, interpolation="NEAREST")
    yield scaled(op, noise(1, 0, 2, 1), maps[:1], [2, 2], fill, interpolation="NEAREST")


def glimpses() -> Cases:
    """Only zeros or nothing may lie outside the image: the other kinds of noise are not seeded."""
    for op in ("ExtractGlimpse", "ExtractGlimpseV2"):
        for centered in (False, True):
            for normalized in (False, True):
                offsets = array([[0.5, 0.4], [-0.9, 1], [2, 3]])
                attrs = {"centered": centered, "normalized": normalized, "uniform_noise": False}
                yield exact(op, count(3, 4, 5, 1), [3, 2], offsets, noise="zero", **attrs)
        image, middle = count(1, 5, 5, 2), array([[0, 0]])
        yield exact(op, image, [2, 2], middle)
        yield exact(op, image, [0, 2], middle)
        yield exact(op, image, [2, 2], noise(2, 2))


def cases() -> Cases:
    for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"):
        yield from plain(op)
    yield from scale_and_translate()
    yield from crops()
    yield from warps()
    yield from glimpses()
