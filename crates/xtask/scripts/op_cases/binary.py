"""Arithmetic on two or more tensors, with broadcasting."""

from . import FLOATS, INTEGERS, REALS, Cases, array, close, count, edges, exact, noise

BROADCASTS = [
    ((2, 3), (2, 3)),
    ((2, 3), ()),
    ((), (3,)),
    ((), ()),
    ((2, 1, 3), (4, 1)),
    ((1,), (2, 1, 1)),
    ((0, 3), (1, 3)),
    ((2, 1), (0,)),
    ((2, 3), (2,)),
    ((0,), (2,)),
]
DIVISIONS = "Div RealDiv FloorDiv TruncateDiv FloorMod Mod TruncateMod".split()


def every_pair() -> Cases:
    for dtype in REALS:
        x = edges(dtype)
        for op in "Add AddV2 Sub Mul SquaredDifference".split():
            yield exact(op, x[:, None], x)
        # Which zero is the larger depends on the machine's vector width.
        for op in ("Maximum", "Minimum"):
            yield close(op, x[:, None], x)
        for op in DIVISIONS:
            yield exact(op, x[:, None], x if dtype in FLOATS else x[1:])
    for dtype in FLOATS:
        x = edges(dtype)
        for op in "DivNoNan MulNoNan Pow Atan2 Xlogy Xlog1py Xdivy".split():
            yield close(op, x[:, None], x)
    for dtype in INTEGERS:
        x = edges(dtype)
        for op in "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift".split():
            yield exact(op, x[:, None], x)
        yield exact("Pow", x[:, None], array([0, 1, 2, 5, 40], dtype))


def cases() -> Cases:
    yield from every_pair()
    for op in ("AddV2", "Sub", "Mul", "Maximum", "SquaredDifference"):
        for left, right in BROADCASTS:
            yield close(op, noise(*left), noise(*right, seed=1))
    for op in DIVISIONS:
        yield exact(op, array([4, 5], "i32"), array([2, 0], "i32"))
        yield exact(op, noise(0, dtype="i64"), array(0, "i64"))
        yield exact(op, array([[-7], [7], [-6]], "i32"), array([2, -2, -1], "i32"))
        yield close(op, array([[-7.5], [7.5], [1], [6]]), array([2, -2, 0.375]))
    yield exact("Pow", array([2, 3], "i32"), array([1, -1], "i32"))
    for exponent in (2, 3, 0.5, -1, -0.5):
        yield close("Pow", array([0, 1.5, -2, 9]), array(exponent))
    for dtype in ("f32", "f16", "i32", "i64"):
        for n in (1, 2, 5):
            yield close("AddN", tuple(noise(2, 2, dtype=dtype, seed=i) for i in range(n)))
        yield close("ClipByValue", edges(dtype), array(-1, dtype), array(2, dtype))
        yield close("BiasAdd", noise(2, 3, dtype=dtype), count(3, dtype=dtype))
    yield close("AddN", (noise(2, 2), noise(2)))
    yield close("AddN", (noise(2, 2), noise(1, 2)))
    for low, high in [((2, 3), (2, 3)), ((), (2, 3)), ((2, 3), ()), ((3,), ())]:
        yield close("ClipByValue", noise(2, 3), noise(*low, seed=1), noise(*high, seed=2))
    for shape in [(2, 3), (2, 3, 3), (1, 3, 2, 3), (1, 3, 1, 2, 3), (0, 3), (3,), (2, 4)]:
        yield close("BiasAdd", noise(*shape), count(3))
        yield close("BiasAdd", noise(*shape), count(3), data_format="NCHW")
        yield close("BiasAddV1", noise(*shape), count(3))
    yield close("BiasAdd", noise(2, 3), count(1))
    yield close("BiasAdd", noise(2, 3), count(1, 3))
    for dtype in ("f32", "f64", "i32", "c64"):
        terms = tuple(noise(2, dtype=dtype, seed=i) for i in range(3))
        yield close("AccumulateNV2", terms, shape=[2])
