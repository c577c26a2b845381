"""Random numbers that follow from a seed, or from a key and a counter."""

from typing import Any

import tensorflow as tf

from . import DTYPES, FLOATS, INF, MOVED, NAN, Cases, array, close, const, count, exact, noise, wide

SEED = array([7, -11], "i64")
# The counter carries into its upper half.
KEYED = [array([(1 << 63) + 5], "u64"), array([(1 << 64) - 1, 3], "u64"), 1]


def of(dtype: str) -> Any:
    return tf.as_dtype(DTYPES[dtype])


def cases() -> Cases:
    for version, source in [("", [SEED]), ("V2", KEYED)]:
        for dtype in FLOATS:
            yield exact("StatelessRandomUniform" + version, [3, 3], *source, dtype=of(dtype))
            for op in ("StatelessRandomNormal", "StatelessTruncatedNormal"):
                yield close(op + version, [9], *source, dtype=of(dtype))
        yield close("StatelessTruncatedNormal" + version, [90], *source)
        for dtype in ("i32", "i64", "u32", "u64"):
            yield exact("StatelessRandomUniformFullInt" + version, [5], *source, dtype=of(dtype))
        for dtype, size, least, end in [
            ("i32", 5, -5, 1000),
            ("i32", 5, -(1 << 31), (1 << 31) - 1),
            ("i64", 5, -5, 1 << 40),
            ("i64", 3, -(1 << 63), (1 << 63) - 1),
            ("i32", 1, 2, 2),
            ("i32", 0, 2, 2),
            ("i32", 1, [0], [2]),
        ]:
            bounds = const(least, dtype), const(end, dtype)
            yield exact("StatelessRandomUniformInt" + version, [size], *source, *bounds)
        for shape in ([], [2, 0], wide([2]), [-1], 2, [[2]]):
            yield exact("StatelessRandomUniform" + version, shape, *source)
    for seed in (SEED, array([-1, 5], "i32"), array([1, 2, 3], "i64"), array([[1, 2]], "i32")):
        yield exact("StatelessRandomUniform", [2], seed)
        yield exact("StatelessRandomGetKeyCounter", seed)
        yield exact("StatelessRandomGetKeyCounterAlg", seed)
    yield exact("StatelessRandomUniformFullInt", [2], array([1, 2], "u64"))
    yield exact("StatelessRandomGetAlg")
    key, counter, _ = KEYED
    for keyed in [
        *([key, counter, algorithm] for algorithm in (0, 2, 3, [1])),
        [counter, counter, 1],
        [key, array([1, 2, 3], "u64"), 1],
    ]:
        yield exact("StatelessRandomUniformV2", [2], *keyed)
    for dtype in ("f32", "f64", "f16"):
        alphas = array([0.3, 1, 7.5], dtype)
        yield close("StatelessRandomGammaV2", [4, 3], SEED, alphas)
        yield close("StatelessRandomGammaV3", [4, 3], *KEYED, alphas)
    for dtype in ("f32", "f64", "f16", "i32", "i64"):
        yield exact("StatelessRandomPoisson", [4, 4], SEED, array([0, 3.5, 10, 900], dtype), dtype=of(dtype))
    for shape in ([0, 2], [2], [2, 3]):
        yield close("StatelessRandomGammaV2", shape, SEED, array([2, 3]))
        yield exact("StatelessRandomPoisson", shape, SEED, array([2, 30]), dtype=tf.int32)
    for dtype in MOVED:
        yield exact("StatelessShuffle", count(7, dtype=dtype), *KEYED)
    for sizes in [(5, 2), (1, 3), (0,), (3, 0), ()]:
        yield exact("StatelessShuffle", count(*sizes), *KEYED)
    for dtype in FLOATS:
        yield exact("StatelessMultinomial", noise(3, 4, dtype=dtype) / array(4, dtype), 5, SEED)
    crop, boxes = "StatelessSampleDistortedBoundingBox", array([[[0.1, 0.2, 0.5, 0.9], [0.6, 0, 0.95, 0.3]]])
    for image in ([40, 50, 3], [333, 7, 1], [1, 1, 1], [40, 50]):
        yield exact(crop, image, boxes, array(0.5), SEED)
    yield exact(
        crop, array([90, 60, 3], "i64"), boxes, array(1), SEED, area_range=[0.125, 0.25], max_attempts=2
    )
    for use_image in (False, True):
        yield exact(crop, [9, 9, 3], boxes[:, :0], array(0), SEED, use_image_if_no_bounding_boxes=use_image)
    yield exact(crop, [9, 9, 3], boxes * 2, array(0), SEED)
    odd = array([[0, -INF, 0], [NAN, 1, INF], [-INF, -INF, -INF], [1000, 1000, -1000]])
    yield exact("StatelessMultinomial", odd, 6, SEED, output_dtype=tf.int32)
    for logits, samples in [((0, 2), 3), ((2, 2), 0), ((2, 0), 1), ((2,), 1), ((1, 2), -1), ((1, 2), [1])]:
        yield exact("StatelessMultinomial", noise(*logits), samples, SEED)
