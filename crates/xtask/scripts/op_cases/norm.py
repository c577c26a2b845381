"""Batch normalization."""

from dataclasses import replace
from typing import Any

from . import NAN, Cases, array, count, noise, summed


def fused() -> Cases:
    scale, offset, mean, variance = noise(3), noise(3, seed=1), noise(3, seed=2), count(3) / 4
    x, empty = noise(2, 2, 2, 3), noise(0)
    for op in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
        for training in (False, True):
            yield summed(op, x, scale, offset, mean, variance, is_training=training)
            yield summed(
                op, noise(2, 3, 1, 2), scale, offset, mean, variance, is_training=training, data_format="NCHW"
            )
            yield summed(
                op, noise(1, 2, 2, 3, dtype="f16"), scale, offset, mean, variance, is_training=training
            )
            brief = noise(1, 1, 2, 3, dtype="bf16")
            yield summed(op, brief, scale, offset, mean, variance, is_training=training)
            yield summed(op, x, scale, offset, empty, empty, is_training=training, epsilon=0.25)
            yield summed(op, x, noise(2), offset, mean, variance, is_training=training)
        yield summed(op, x, scale, offset, mean, variance, exponential_avg_factor=0.25)
        yield summed(op, noise(1, 1, 1, 3), scale, offset, empty, empty)
        yield summed(op, x, scale, offset, mean, 0 * variance, is_training=False, epsilon=1e-6)
        yield summed(op, x, scale, noise(1), mean, variance, is_training=False)
        yield summed(op, noise(2, 3), scale, offset, mean, variance, is_training=False)
    for layout, shape in [("NDHWC", (1, 2, 1, 2, 3)), ("NCDHW", (1, 3, 2, 1, 2))]:
        operands = noise(*shape), scale, offset, mean, variance
        yield summed("FusedBatchNormV3", *operands, is_training=False, data_format=layout)


def local() -> Cases:
    options: list[dict[str, Any]] = [
        {},
        {"depth_radius": 0},
        {"depth_radius": 1, "bias": 2.0, "alpha": 0.25, "beta": 0.75},
        {"depth_radius": 2, "beta": 1.0},
        {"depth_radius": 1000},
        {"depth_radius": -1},
    ]
    for attrs in options:
        yield summed("LRN", noise(2, 1, 2, 5), **attrs)
    yield summed("LRN", noise(1, 1, 2, 3, dtype="f16"), depth_radius=1)
    yield summed("LRN", array([0, 0, 0, 1]).reshape(1, 1, 1, 4), depth_radius=1, bias=0.0)
    yield summed("LRN", array([1, NAN, 2, 3]).reshape(1, 1, 2, 2), depth_radius=1)
    yield summed("LRN", noise(0, 1, 2, 3))
    yield summed("LRN", noise(2, 3))


def cases() -> Cases:
    yield from local()
    # The CPU kernel writes the fourth and fifth results only in training, and the sixth never.
    yield from (replace(case, results=5 if case.attrs.get("is_training", True) else 3) for case in fused())
