"""Functions of one element."""

from . import FLOATS, INF, INTEGERS, NAN, Array, Cases, array, close, edges, exact, noise, summed

EXACT = "Abs Neg Sign Square Floor Ceil Round Rint IsNan IsInf IsFinite Invert".split()
ROUNDED = "Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc".split()
ROUNDED += "Sin Cos Tan Asin Acos Atan".split()


def probes(dtype: str) -> Array:
    halves = [0.5, -0.5, 1.5, 2.5, -2.5]
    return array([0.0, -0.0, 1, -1, *halves, 2**-12, -0.25, 0.875, 7, -9, 60, 1000, INF, -INF, NAN], dtype)


def cases() -> Cases:
    for op in EXACT:
        for dtype in FLOATS:
            yield exact(op, probes(dtype))
        # TensorFlow's kernel rounds every integer to zero, and regraft refuses to copy that.
        for dtype in INTEGERS if op != "Round" else []:
            yield exact(op, edges(dtype))
    for op in ROUNDED:
        for dtype in FLOATS:
            # TensorFlow's erf of an infinite double is NaN, where it should be 1 or -1.
            yield close(op, probes(dtype)[:-3] if (op, dtype) == ("Erf", "f64") else probes(dtype))
    for op in ("Round", "Rint", "Floor", "Ceil"):
        yield exact(op, array([0.49999997, -0.49999997, 8388609, -8388607.5, 3e38]))
    yield close("Exp", array([-87, -104, 88.5, 89]))
    yield exact("LogicalNot", edges("bool"))
    for op in ("Abs", "Tanh", "IsNan"):
        yield summed(op, noise(0, 3))
        yield summed(op, noise())
        yield summed(op, noise(3, 1, 13))
