"""Comparisons, boolean logic and selection."""

from . import INF, MOVED, NAN, REALS, Cases, array, count, edges, exact, noise
from .binary import BROADCASTS


def cases() -> Cases:
    for op in "Equal NotEqual Less LessEqual Greater GreaterEqual".split():
        for dtype in [*REALS, "bool"]:
            yield exact(op, edges(dtype)[:, None], edges(dtype))
        yield exact(op, count(2, 1, dtype="string"), count(3, dtype="string"))
    for left, right in BROADCASTS:
        yield exact("Less", noise(*left), noise(*right, seed=1))
        for op in ("Equal", "NotEqual"):
            yield exact(op, noise(*left), noise(*right, seed=1), incompatible_shape_error=False)
    yield exact("Equal", noise(2), noise(3))
    for op in ("LogicalAnd", "LogicalOr"):
        yield exact(op, edges("bool")[:, None], edges("bool"))
        yield exact(op, noise(2, dtype="bool"), noise(3, dtype="bool"))
    yield exact("ApproximateEqual", array([1, 1, 1]), array([1, 1.000001, 1.1]))
    yield exact("ApproximateEqual", edges("f32"), edges("f32") + 0.5, tolerance=0.5)
    yield exact("ApproximateEqual", edges("f64"), edges("f64") + 0.25, tolerance=0.5)
    yield exact("ApproximateEqual", noise(2), noise(1))
    for holds in (True, False):
        yield exact("Assert", array(holds, "bool"), (count(dtype="string"), count(2)))
    for value in (2, NAN, INF):
        yield exact("CheckNumerics", array([1, value]), message="checked")
        yield exact("CheckNumericsV2", array([1, value]), message="checked")
    for op in ("Select", "SelectV2"):
        for dtype in MOVED:
            yield exact(op, edges("bool"), count(2, 2, dtype=dtype), count(2, 2, dtype=dtype, start=5))
        for test, then, other in [
            ((), (2, 3), (2, 3)),
            ((), (), ()),
            ((2, 3), (2, 3), (2, 3)),
            ((2,), (2, 3, 2), (2, 3, 2)),
            ((3,), (2, 3), (2, 3)),
            ((1,), (2, 3), (2, 3)),
            ((2, 1), (3,), ()),
            ((2, 3), (2, 3), (1, 3)),
            ((2,), (), ()),
            ((0,), (0, 2), (0, 2)),
            ((2,), (3,), (3,)),
        ]:
            yield exact(op, count(*test, dtype="bool", start=2), count(*then), -count(*other))
        yield exact(op, noise(8, dtype="bool"), edges("f32"), edges("f32")[::-1])
