"""Activation functions and softmax."""

from . import FLOATS, INF, INTEGERS, NAN, Cases, array, close, edges, noise, summed
from .unary import probes


def cases() -> Cases:
    for op in "Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus Softsign".split():
        # TensorFlow takes exp(x) - 1 literally, which loses the digits of a small result.
        make = summed if op in ("Elu", "Selu") else close
        for dtype in FLOATS:
            yield make(op, probes(dtype))
        yield make(op, array([-100, -20, -14.5, -13, 5.5, 6, 6.5, 13, 14.5, 100]))
        yield make(op, noise(2, 0))
    for dtype in INTEGERS:
        yield close("Relu", edges(dtype))
        yield close("Relu6", edges(dtype))
    for alpha in (0.0, -0.5, 1.0, 2.5):
        yield close("LeakyRelu", probes("f32"), alpha=alpha)
    for op in ("Softmax", "LogSoftmax"):
        for dtype in FLOATS:
            yield summed(op, noise(2, 5, dtype=dtype))
        for shape in [(4,), (2, 1), (2, 2, 3), (2, 37), (0, 3), (2, 0), ()]:
            yield summed(op, noise(*shape))
        yield summed(op, array([[1000, 1001, 999], [-1000, -1001, -999], [0, -INF, 1], [-1e9, 0, -1e9]]))
        yield summed(op, array([[-INF, -INF], [INF, 0], [NAN, 1], [1, NAN]]))
