"""Numbers too small to be normal, which are zero in arithmetic and kept where they are only moved."""

from . import DTYPES, Cases, array, exact, ids


def cases() -> Cases:
    for t, tiny, small, large in [("f32", 1e-40, 2.0**-100, 2.0**100), ("f64", 1e-310, 2.0**-600, 2.0**600)]:
        x, zero, big = array([tiny, -tiny], t), array(0, t), array(large, t)
        for op in "Neg Abs Floor Ceil Square Reciprocal Identity".split():
            yield exact(op, x)
        yield exact("Sqrt", x[:1])
        # These flush only in whole vectors, and not in the elements left over. `Sign` does the opposite.
        for op in ("Log", "Relu"):
            yield exact(op, array([tiny] * 16, t))
        for op in "Greater Less Equal NotEqual".split():
            yield exact(op, x, zero)
        for op in ("AddV2", "Sub"):
            yield exact(op, x, x[:1])
        yield exact("Mul", x, big)
        yield exact("RealDiv", array(small, t), x)
        yield exact("DivNoNan", big, x)
        yield exact("Maximum", x[:1], array(-1, t))
        yield exact("Mul", array([small, -small], t), array(tiny / small, t))
        yield exact("FloorDiv", array([tiny / small, -tiny / small], t), array(1 / small, t))
        yield exact("Sum", array([tiny] * 3, t), 0)
        yield exact("Cumsum", array([tiny] * 3, t), 0)
        yield exact("MatMul", array([[tiny, tiny]], t), array([[large], [large]], t))
        yield exact("ArgMax", array([0, tiny], t), 0)
        yield exact("Where", x)
        yield exact("GatherV2", x, ids([1, 0]), 0)
        yield exact("ConcatV2", (x, x), 0)
        yield exact("SelectV2", array([True, False], "bool"), x, zero)
        for target in ("f32", "f64", "bf16", "f16", "bool", "c64", "c128"):
            yield exact("Cast", x, DstT=DTYPES[target])
    yield exact("Cast", array([1e-40, -1e-40], "f64"), DstT=DTYPES["f32"])
    for t, tiny in [("bf16", 1e-39), ("f16", 1e-6)]:
        x = array([tiny, -tiny], t)
        yield exact("Mul", x, array(1024, t))
        yield exact("Greater", x, array(0, t))
        for target in ("f32", "f64"):
            yield exact("Cast", x, DstT=DTYPES[target])
    z = array([1e-40 + 1e-40j], "c64")
    yield exact("AddV2", z, z)
    yield exact("Conj", z)
    yield exact("Real", z)
