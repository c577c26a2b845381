"""The gradient ops that are left in models which explain or perturb their input."""

from typing import Any

from . import INF, NAN, Cases, array, close, count, exact, kernel_types, noise, summed, wide

ACTIVATIONS = "Relu Relu6 LeakyRelu Elu Selu Softplus Softsign".split()
FUNCTIONS = "Sigmoid Tanh Sqrt Rsqrt Inv Reciprocal".split()


def cases() -> Cases:
    points, slopes = array([0, -0.0, 6, -1.5, 2, INF, NAN, -1, 0, NAN]), array([2] * 7 + [INF, 0, 0])
    for name in ACTIVATIONS + FUNCTIONS:
        op = f"{name}Grad"
        for t in kernel_types(op):
            yield close(op, count(3, dtype=t), noise(3, dtype=t))
        yield close(op, slopes, points) if name in ACTIVATIONS else close(op, points, slopes)
        yield close(op, noise(2), noise(3))
        yield close(op, noise(0, 2), noise(0, 2))
    yield close("LeakyReluGrad", slopes, points, alpha=-2.0)
    for t in kernel_types("BiasAddGrad"):
        yield summed("BiasAddGrad", count(2, 2, dtype=t))
    for shape in [(2, 3), (2, 3, 2), (1, 2, 3, 2), (0, 2), (3,)]:
        for layout in ("NHWC", "NCHW"):
            yield summed("BiasAddGrad", noise(*shape), data_format=layout)
    for t in kernel_types("MirrorPadGrad"):
        yield summed("MirrorPadGrad", count(4, dtype=t), [[1, 0]], mode="REFLECT")
    for mode in ("REFLECT", "SYMMETRIC"):
        for paddings in ([[1, 0], [1, 2]], [[0, 0], [0, 0]], [[0, 0], [2, 2]], [[2, 2], [0, 0]]):
            yield summed("MirrorPadGrad", count(3, 6), paddings, mode=mode)
    a: Any
    b: Any
    for a, b in [([2, 3], [3]), ([2, 1], [1, 4]), ([1, 2], [1, 2]), ([1, 2], [2]), ([], [2]), ([1, 1], [1])]:
        yield exact("BroadcastGradientArgs", a, b)
    for a, b in [([], []), ([0, 1], [1, 1]), ([2], [3]), (wide([2, 1, 3]), wide([1, 1]))]:
        yield exact("BroadcastGradientArgs", a, b)
    for axis in (1, -1, 0, 2):
        yield exact("ConcatOffset", axis, ([2, 3], [2, 1], [2, 4]))
    yield exact("ConcatOffset", 0, (wide([2]), wide([5])))
    yield exact("ConcatOffset", 0, ([2], [5, 1]))
