"""Complex numbers: their parts, and arithmetic on them."""

from . import COMPLEX, DTYPES, INF, NAN, REALS, Cases, array, close, count, exact, kernel_types, noise, summed

FUNCTIONS = "Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sigmoid".split()
FUNCTIONS += "Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh Atanh".split()
# The last four lie on either side of the branch cuts.
POINTS = [0.5 + 0.25j, -1.5 + 2j, -0.75 - 3j, complex(-2, 0.0), complex(-2, -0.0), 2j, complex(-0.0, 2)]


def parts(t: str, part: str) -> Cases:
    z = array([complex(a, b) for a in (0.0, -0.0, -3, INF, NAN) for b in (0.0, -0.0, 4)], t)
    for op in ("Real", "Imag"):
        yield exact(op, z, Tout=DTYPES[part])
    for op in ("Angle", "ComplexAbs"):
        yield close(op, z, Tout=DTYPES[part])
    yield close("ComplexAbs", array([3e30 + 4e30j, 3e-30j], t), Tout=DTYPES[part])
    yield exact("Conj", z)
    yield exact("Complex", array([[-0.0], [INF]], part), array([-0.0, 2, NAN], part), Tout=DTYPES[t])
    for other in [*REALS, "bool", *COMPLEX]:
        yield exact("Cast", array([0, 2j, 1.5 - 1j, 100], t), DstT=DTYPES[other])
        yield exact("Cast", count(3, dtype=other), DstT=DTYPES[t])


def arithmetic(t: str) -> Cases:
    for op in FUNCTIONS:
        # Which side of the cut the root takes for a negative zero depends on the vector lane.
        yield close(op, array(POINTS[:4] + POINTS[5:] if op == "Sqrt" else POINTS, t))
    for op in "Sign Sqrt Exp Expm1 Log1p Sin Tanh Asin Atanh Sigmoid".split():
        # TensorFlow's log1p loses some digits of a small complex number.
        yield (summed if op == "Log1p" else close)(op, array([0, 2**-20 - 2**-21 * 1j], t))
    x, y = array([[0], [1.5 - 2j]], t), array([2, -0.5j, -3 + 1j], t)
    for op in "Add AddV2 Sub Mul Div RealDiv SquaredDifference Pow Equal NotEqual".split():
        yield close(op, x + 2, y)
    yield close("Pow", array([0, 0, 2j, 0, 0], t), array([2, 0.5, 0, 0, -1], t))
    for op in ("Log", "Reciprocal"):
        yield close(op, array([0], t))
    for op in ("DivNoNan", "MulNoNan"):
        yield close(op, x, array([0, 2 - 1j], t))
    for op in ("Xdivy", "Xlogy", "Xlog1py"):
        yield close(op, x, y)
        yield close(op, array([0, 0], t), array([0, -1], t))
    z = noise(2, 3, dtype=t)
    yield close("ClipByValue", z, array(-1 - 2j, t), array(2 + 0.5j, t))
    for op in "Sum Prod Mean EuclideanNorm".split():
        yield summed(op, z, 1)
        yield summed(op, z, [])
    for op in ("Cumsum", "Cumprod"):
        yield summed(op, z, 1, exclusive=True, reverse=True)
    yield summed("MatMul", z, z, transpose_b=True)
    yield summed("BatchMatMul", z, z, adj_y=True)
    yield summed("BatchMatMulV2", z, z, adj_x=True)
    yield summed("Einsum", (z, z), equation="ij,kj->ik")


def cases() -> Cases:
    for t, part in zip(COMPLEX, ("f32", "f64")):
        yield from parts(t, part)
        yield from arithmetic(t)
    for shape in [(), (0, 2)]:
        for op in ("Real", "Imag", "Conj", "Angle"):
            yield close(op, noise(*shape, dtype="c64"))
        yield exact("Complex", noise(*shape), noise())
    yield exact("Complex", noise(2), noise(3))
    for t in kernel_types("ConjugateTranspose"):
        yield exact("ConjugateTranspose", count(2, 2, dtype=t), [1, 0])
    for order in ([2, 0, 1], [0, 1, 2], [0, 0, 1], [1, 0]):
        yield exact("ConjugateTranspose", count(2, 1, 2, dtype="c64"), order)
