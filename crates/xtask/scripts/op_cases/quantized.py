"""Eight-bit arithmetic, and the float ops that imitate it. A range is constant unless an op computes it."""

import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from . import DTYPES, INF, NAN, Array, Cases, Operand, array, close, const, exact, noise

TYPES = {"qu8": tf.quint8, "qi8": tf.qint8, "qu16": tf.quint16, "qi16": tf.qint16, "qi32": tf.qint32}
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
# Around zero, above it, below it, empty, and inverted.
RANGES = [(-1.3, 2.9), (0.7, 9.1), (-7.7, -0.6), (0, 0), (3, 3), (2, -1)]
USUAL = RANGES[0]
HALVES = array([-2.5, -1.5, -0.5, -0.25, -0.0, 0.49999997, 0.5, 1.5, 2.5, 126.5, -300, 300])


def codes(*shape: int, dtype: str = "qu8", bits: int = 32, seed: int = 0) -> Array:
    """Any values of a quantized type that fit in `bits`, starting with the least and the greatest."""
    limits = np.iinfo(DTYPES[dtype][0])
    least, most = max(limits.min, -(1 << bits - 1)), min(limits.max, (1 << bits - 1) - 1)
    state = np.random.RandomState(zlib.crc32(repr((shape, seed)).encode()))
    values = state.randint(least, most + 1, shape, np.int64)
    if values.size > 2:
        values.flat[:2] = least, most
    return array(values, dtype)


def reals(*shape: int, dtype: str = "f32") -> Array:
    """Values that lie on no grid, some of them outside the usual range."""
    return array(np.round(np.random.RandomState(len(shape)).uniform(-2, 3.5, shape), 4), dtype)


def fed(*numbers: Any) -> list[Array]:
    return [array(number) for number in numbers]


def held(*numbers: Any, dtype: str = "f32") -> list[Operand]:
    return [const(number, dtype) for number in numbers]


def conversions() -> Cases:
    columns = ([-1, 0.5, -3], [2, 4.4, -1])
    for mode in MODES:
        for dtype, T in TYPES.items():
            for ends in RANGES if dtype in ("qu8", "qi8") else RANGES[:1]:
                # Kernels pass a qint32 through a float and back, which for the greatest one overflows.
                x = reals(11) / 4 if dtype == "qi32" else reals(11)
                yield exact("QuantizeV2", x, *fed(*ends), T=T, mode=mode)
                yield exact("Dequantize", codes(5, dtype=dtype, bits=31), *fed(*ends), mode=mode)
        for dtype, ends in [("qu8", (0, 255)), ("qi8", (-128, 127))]:
            for narrow in (False, True):
                attrs: dict[str, Any] = {"mode": mode, "narrow_range": narrow}
                yield exact("QuantizeV2", HALVES, *held(*ends), T=TYPES[dtype], **attrs)
                yield exact("Dequantize", codes(4, dtype=dtype), *held(-3, 1), **attrs)
        yield exact("QuantizeV2", HALVES, *held(-128, 127), T=tf.qint8, mode=mode, round_mode="HALF_TO_EVEN")
        yield exact("QuantizeV2", array([INF, -INF]), *held(*USUAL), T=tf.quint8, mode=mode)
        yield exact("QuantizeV2", reals(2, 3, 2), *held(*columns), T=tf.qint8, mode=mode, axis=1)
        yield exact("Dequantize", codes(2, 3, 2, dtype="qi8"), *held(*columns), mode=mode, axis=1)
        yield exact("QuantizeV2", reals(1, 3), *held([-1], [2]), T=tf.quint8, mode=mode, axis=0)
        yield exact("Dequantize", codes(1, 3), *held([-1], [2]), mode=mode, axis=0)
        yield exact("Dequantize", codes(4), *held(*USUAL), mode=mode, dtype=tf.bfloat16)
    yield exact("QuantizeV2", reals(4), *held(0, 0.001), T=tf.quint8, ensure_minimum_range=0.5)
    yield exact("QuantizeV2", reals(3), *held(*columns), T=tf.quint8, axis=1)
    for shape, limits, axis in [
        ((0, 2), USUAL, -1),
        ((), ([-1], [2]), -1),
        ((3,), columns, -1),
        ((2, 2), columns, 1),
    ]:
        yield exact("QuantizeV2", reals(*shape), *fed(*limits), T=tf.quint8, axis=axis)
        yield exact("Dequantize", codes(*shape), *fed(*limits), axis=axis)


def narrowings() -> Cases:
    sums, wide = codes(9, dtype="qi32", bits=17), (-70123.4, 70123.4)
    for ends in RANGES:
        yield exact("Requantize", sums, *fed(*wide, *ends), out_type=tf.quint8)
    yield exact("Requantize", codes(7, dtype="qi32"), *fed(-2, 3.3, *USUAL), out_type=tf.quint8)
    yield exact("Requantize", codes(0, dtype="qi32"), *fed(*wide, *USUAL), out_type=tf.quint8)
    yield exact("Requantize", sums, *fed([1, 2], 3, *USUAL), out_type=tf.quint8)
    yield exact("Requantize", sums, *fed(*wide, *USUAL), out_type=tf.qint8)
    samples = [(sums, wide), (array([[5, 90000]], "qi32"), wide), (codes(0, dtype="qi32"), wide)]
    for x, ends in samples + [(codes(5, dtype="qi32"), ends) for ends in RANGES]:
        yield exact("RequantizationRange", x, *fed(*ends))
        yield exact("QuantizeDownAndShrinkRange", x, *fed(*ends), out_type=tf.quint8)


def arithmetic() -> Cases:
    other = (-0.43, 0.37)
    for op in ("QuantizedAdd", "QuantizedMul"):
        for ends in RANGES:
            yield exact(op, codes(5), codes(5, seed=1), *fed(*ends, *other))
        for left, right in [
            ((2, 3), (3,)),
            ((1, 2), (2, 1, 2)),
            ((), (4,)),
            ((4,), (1, 1)),
            ((), ()),
            ((0,), (0,)),
            ((2,), (3,)),
            ((2, 2, 2), (2, 1)),
        ]:
            yield exact(op, codes(*left), codes(*right, seed=1), *fed(*USUAL, *other))
    for dtype in ("qu8", "qi8"):
        for ends in RANGES:
            x, bias = codes(2, 3, dtype=dtype), codes(3, dtype=dtype)
            yield exact("QuantizedBiasAdd", x, bias, *fed(*ends, *other), out_type=tf.qint32)
    for left, right in [((1, 2, 1, 2), (2,)), ((0, 2), (2,)), ((2,), (2,)), ((2, 2), (1,)), ((2, 0), (0,))]:
        yield exact("QuantizedBiasAdd", codes(*left), codes(*right), *fed(*USUAL, *other), out_type=tf.qint32)
    for op in ("QuantizedRelu", "QuantizedRelu6"):
        for dtype in ("qu8", "qi32"):
            for ends in [*RANGES, (-20, 20)]:
                yield exact(op, codes(5, dtype=dtype), *fed(*ends), out_type=TYPES[dtype])


def products() -> Cases:
    other = (-0.43, 0.37)
    for ends in RANGES:
        yield exact("QuantizedMatMul", codes(2, 3), codes(3, 2), *fed(*ends, *other))
        attrs: dict[str, Any] = {"strides": [1, 1, 1, 1], "padding": "SAME"}
        yield exact("QuantizedConv2D", codes(1, 2, 3, 1), codes(2, 3, 1, 2), *fed(*ends, *other), **attrs)
    ranges = fed(*USUAL, *other)
    yield exact("QuantizedMatMul", codes(3, 2), codes(3, 4), *ranges, transpose_a=True)
    yield exact("QuantizedMatMul", codes(2, 3), codes(4, 3), *ranges, transpose_b=True)
    for left, right in [((0, 2), (2, 3)), ((2, 3), (2, 3)), ((3,), (3, 1))]:
        yield exact("QuantizedMatMul", codes(*left), codes(*right), *ranges)
    # The sum needs more bits than a float has.
    row = array(np.full((1, 301), 255), "qu8")
    yield exact("QuantizedMatMul", row, row, *fed(0, 1, 0, 1), transpose_b=True)
    for padding in ("VALID", "SAME"):
        for image, taps, strides in [
            ((2, 4, 3, 2), (3, 2, 2, 2), (1, 1)),
            ((1, 5, 4, 1), (3, 3, 1, 2), (2, 2)),
            # Where the windows leave much of the image over, they do not start at its corner.
            ((1, 6, 9, 1), (1, 2, 1, 1), (3, 3)),
            ((1, 4, 10, 1), (1, 1, 1, 1), (5, 5)),
            ((1, 3, 3, 1), (1, 1, 1, 1), (1, 2)),
            ((1, 2, 2, 2), (1, 1, 1, 2), (1, 1)),
            ((0, 2, 2, 1), (1, 1, 1, 1), (1, 1)),
        ]:
            attrs = {"strides": [1, *strides, 1], "padding": padding}
            yield exact("QuantizedConv2D", codes(*image), codes(*taps), *ranges, **attrs)
    attrs = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    yield exact("QuantizedConv2D", codes(1, 2, 2, 1), codes(1, 1, 1, 1, dtype="qi8"), *ranges, **attrs)
    attrs["dilations"] = [1, 2, 2, 1]
    yield exact("QuantizedConv2D", codes(1, 2, 2, 1), codes(1, 1, 1, 1), *ranges, **attrs)


def images() -> Cases:
    for op in ("QuantizedMaxPool", "QuantizedAvgPool"):
        for padding in ("VALID", "SAME"):
            attrs: dict[str, Any] = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding}
            for x in (codes(1, 4, 3, 2), codes(1, 4, 3, 1, dtype="qi8"), codes(0, 3, 2, 1), codes(3, 2, 1)):
                yield exact(op, x, *fed(*USUAL), **attrs)
        attrs = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
        yield exact(op, codes(1, 1, 2, 4), *fed(*USUAL), **attrs)
    for x in (codes(1, 2, 3, 1), codes(1, 2, 3, 1, dtype="qi32"), reals(1, 2, 3, 1)):
        for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            yield exact("QuantizedResizeBilinear", x, [3, 5], *fed(*USUAL), **attrs)
        yield exact("QuantizedResizeBilinear", x, [2, 3], *fed(*USUAL))
    for size in ([1, 2], [0, 2], [2]):
        yield exact("QuantizedResizeBilinear", codes(2, 3, 3, 2), size, *fed(*USUAL), align_corners=True)
    given = {"output_range_given": True, "given_y_min": -1.0}
    for attrs in ({}, {**given, "given_y_max": 1.2}, {**given, "given_y_max": -1.0}, {"min_separation": 9.0}):
        yield close("QuantizedInstanceNorm", codes(2, 2, 3, 2), *fed(*USUAL), **attrs)
    yield close("QuantizedInstanceNorm", codes(2, 1, 1, 2), *fed(*USUAL), variance_epsilon=0.5)
    yield close("QuantizedInstanceNorm", codes(1, 2, 2, 1), *fed(3, 3))
    for shape, depth, scales in [((1, 2, 2, 3), 3, True), ((2, 1, 1, 3), 3, False), ((2, 3), 3, True)]:
        operands = [codes(*shape), *fed(*USUAL)]
        for seed, ends in enumerate([(-1, 1), (0.1, 2), (-0.5, 0.7), (-2, 3)]):
            operands += [codes(depth, seed=seed), *held(*ends)]
        attrs = {"out_type": tf.qint32, "variance_epsilon": 0.001, "scale_after_normalization": scales}
        yield exact("QuantizedBatchNormWithGlobalNormalization", *operands, **attrs)


def layout() -> Cases:
    for dtype in ("qu8", "qi32"):
        parts = (codes(2, 2, dtype=dtype), codes(2, 3, dtype=dtype))
        for least, most in [((-1, -1), (1, 1)), ((-1.3, 0), (2.9, 7)), ((1, 2), (3, 2))]:
            yield exact("QuantizedConcat", 1, parts, tuple(fed(*least)), tuple(fed(*most)))
        for shape in ([3, -1], [4]):
            yield exact("QuantizedReshape", codes(2, 3, dtype=dtype), shape, *fed(*USUAL))
    for axis in (0, -1, 2):
        yield exact("QuantizedConcat", axis, (codes(2, 2), codes(2, 3)), tuple(fed(0, 0)), tuple(fed(1, 2)))
    for vector in ([0], [0, 1]):
        yield exact("QuantizedReshape", codes(2), [2], *fed(vector, 1))


def imitations() -> Cases:
    odd = array([NAN, INF, -INF, 0.0, -0.0])
    for least, most in RANGES:
        yield exact("FakeQuantWithMinMaxArgs", reals(9), min=least, max=most)
        yield exact("FakeQuantWithMinMaxVars", reals(9), *fed(least, most))
        for op in ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"):
            yield exact(op, reals(6), *fed(least, most), range_given=True)
    for x, ends, bits, narrow in [
        (HALVES, (-128, 127), 8, False),
        (HALVES, (-3.5, 250.5), 8, True),
        (odd, USUAL, 8, False),
        (reals(0, 2), USUAL, 8, False),
        *((reals(5), USUAL, bits, bits == 2) for bits in (1, 2, 16, 17)),
    ]:
        attrs: dict[str, Any] = {"num_bits": bits, "narrow_range": narrow}
        yield exact("FakeQuantWithMinMaxArgs", x, min=ends[0], max=ends[1], **attrs)
        yield exact("FakeQuantWithMinMaxVars", x, *held(*ends), **attrs)
        yield exact("FakeQuantWithMinMaxVarsPerChannel", x[..., None], *held([ends[0]], [ends[1]]), **attrs)
    yield exact("FakeQuantWithMinMaxVars", reals(2), *fed([-1, 0], [1, 2]))
    for shape in [(6,), (2, 1, 6), (2, 3)]:
        yield exact("FakeQuantWithMinMaxVarsPerChannel", reals(*shape), *fed(*zip(*RANGES)))
    for signed in (True, False):
        for narrow in (True, False):
            for dtype in ("f32", "f64"):
                attrs = {"signed_input": signed, "narrow_range": narrow}
                x, bounds = reals(5, dtype=dtype), held(-2.9, 1.3, dtype=dtype)
                yield exact("QuantizeAndDequantizeV2", x, *bounds, num_bits=5, **attrs)
                yield exact("QuantizeAndDequantizeV3", x, *bounds, 11, **attrs)
    for op in ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"):
        for rounding in ("HALF_TO_EVEN", "HALF_UP"):
            yield exact(op, HALVES, *held(-128, 127), range_given=True, round_mode=rounding)
        yield exact(op, odd, *held(*USUAL), range_given=True)
        for x in (array([0, 0]), noise(0, 2), array(1.7)):
            yield exact(op, x, *held(0, 0))
        for bits in (0, 61, 62):
            yield exact(op, reals(3), *held(0, 0), num_bits=bits)
    columns = held([-1, -0.2, 0], [2, 0.1, 3])
    for given in (True, False):
        for axis in (1, 0, 3):
            attrs = {"range_given": given, "axis": axis}
            yield exact("QuantizeAndDequantizeV2", reals(2, 3, 2), *columns, **attrs)
            yield exact("QuantizeAndDequantizeV4", reals(2, 3, 2), *columns, **attrs)
            yield exact("QuantizeAndDequantizeV3", reals(2, 3, 2), *columns, 4, **attrs)
    yield exact("QuantizeAndDequantizeV3", reals(2), *held(*USUAL), 0)


def cases() -> Cases:
    for group in (conversions, narrowings, arithmetic, products, images, layout, imitations):
        yield from group()
