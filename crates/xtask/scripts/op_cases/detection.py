"""Non-maximum suppression."""

from typing import Any

import numpy as np

from . import INF, NAN, Array, Case, Cases, array, close, const, exact, noise

# A cluster, a flipped box, a box with half of another's area, a point, and a box apart.
BOXES = array(
    [
        [0, 0, 1, 1],
        [0, 0.1, 1, 1.1],
        [1, 0.9, 0, -0.1],
        [0, 0, 1, 0.5],
        [0.5, 0.5, 0.5, 0.5],
        [0, 10, 1, 11],
        [0.3, 10.2, 1.3, 11.4],
    ]
)
SCORES = array([0.9, 0.75, 0.6, 0.7, 0.5, 0.3, 0.95])
VERSIONS = ["", "V2", "V3", "V4", "V5"]


def nms(
    version: str,
    boxes: Array = BOXES,
    scores: Array = SCORES,
    most: Any = 5,
    overlap: Any = 0.5,
    least: float = -INF,
    sigma: float = 0,
    dtype: str = "f32",
    **attrs: Any,
) -> Case:
    limits = [const(limit, dtype) for limit in (overlap, least, sigma)]
    limits = limits[: {"": 0, "V2": 1, "V5": 3}.get(version, 2)]
    attrs = attrs if version else {"iou_threshold": overlap}
    make = close if sigma else exact
    return make(
        "NonMaxSuppression" + version, array(boxes, dtype), array(scores, dtype), most, *limits, **attrs
    )


def single_class() -> Cases:
    for version in VERSIONS:
        for overlap in (0, 0.5, 1, 1.5):
            yield nms(version, overlap=overlap)
        for most in (0, 2, -1, [2]):
            yield nms(version, most=most)
        yield nms(version, scores=array([1, 1, 1, 1, 0, -0.0, 0]))
        yield nms(version, scores=array([NAN, -INF, INF, -1, -3.4028235e38, 0, NAN]))
        yield nms(version, noise(0, 4), noise(0))
        yield nms(version, noise(2, 3), noise(2))
        yield nms(version, noise(2, 4), noise(3))
        if version:
            yield nms(version, dtype="f16")
    for version in VERSIONS[2:]:
        yield nms(version, least=0.5)
        yield nms(version, array([[0, 0, 1, 1], [0, 0, INF, 1], [0, 0, INF, INF]]), array([3, 2, 1]))
    for version in VERSIONS[3:]:
        for most in (0, 2, 9):
            yield nms(version, most=most, least=0.4, pad_to_max_output_size=True)
    for sigma in (0.1, 0.5, -1):
        for least in (0, 0.35):
            yield nms("V5", most=9, least=least, sigma=sigma)
    yield nms("V5", scores=-SCORES, most=9, sigma=0.5)
    yield nms("V5", most=9, least=0, sigma=0.5, dtype="f16")
    yield nms("V3", overlap=[0.5])
    for dtype, other in [("f16", "f32"), ("f32", "f16")]:
        limits = const(0.5, other), const(0.55, other)
        yield exact("NonMaxSuppressionV3", array(BOXES, dtype), array(SCORES, dtype), 5, *limits)


def with_overlaps() -> Cases:
    op, scores = "NonMaxSuppressionWithOverlaps", array([0.5, 0.9, 0.5, 0.7, 0.1])
    for most, overlap, least in [(5, 0, 0), (5, 1.5, 0.1), (1, 0, 0), (5, -1, 0), (-1, 0, 0)]:
        yield exact(op, noise(5, 5), scores, most, const(overlap, "f32"), const(least, "f32"))
    for overlaps, given in [(noise(0, 0), noise(0)), (noise(5, 2), scores), (noise(2, 2), scores)]:
        yield exact(op, overlaps, given, 3, const(0, "f32"), const(0, "f32"))


def combined(boxes: Array, scores: Array, each: int, total: int, overlap: float = 0.5, **attrs: Any) -> Case:
    limits = const(overlap, "f32"), const(0.2, "f32")
    return exact("CombinedNonMaxSuppression", boxes, scores, each, total, *limits, **attrs)


def many_classes() -> Cases:
    # The order of equal scores is unspecified.
    scores = array(np.random.RandomState(0).permutation(28).reshape(2, 7, 2) / 32)
    shared = np.stack([BOXES, BOXES[::-1] / 2]).reshape(2, 7, 1, 4)
    for boxes in (shared, np.concatenate([shared, shared[::-1]], 2)):
        yield combined(boxes, scores, 3, 4)
        yield combined(boxes, scores, 2, 6, clip_boxes=False)
        yield combined(boxes, scores, 2, 6, pad_per_class=True)
    boxes, scores = shared[:1, :3], scores[:1, :3]
    yield combined(boxes, scores, 9, 7, pad_per_class=True)
    yield combined(boxes, scores, 0, 2)
    yield combined(boxes, scores, 2, 0)
    yield combined(boxes, scores, 2, 2, overlap=2)
    yield combined(boxes, scores[:, :2], 2, 2)
    yield combined(boxes[:, :0], scores[:, :0], 2, 2)
    yield combined(boxes[:0], scores[:0], 2, 2)
    yield combined(noise(1, 3, 3, 4), scores, 2, 2)


def cases() -> Cases:
    yield from single_class()
    yield from with_overlaps()
    yield from many_classes()
