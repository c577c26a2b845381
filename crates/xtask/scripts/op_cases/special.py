"""Special functions, and functions of a number's bits."""

from . import INF, NAN, Cases, array, close, edges, exact, kernel_types, noise, summed

POSITIVE = [2**-7, 0.25, 1, 1.75, 3, 7.5, 9]
BESSEL = [f"Bessel{kind}" for kind in "I0 I0e I1 I1e J0 J1 K0 K0e K1 K1e Y0 Y1".split()]


def of_one() -> Cases:
    for op in ["Lgamma", "Digamma", "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence", *BESSEL]:
        for t in kernel_types(op):
            yield summed(op, array(POSITIVE, t))
        yield summed(op, array([24, 37.5, 60], "f64"))
        yield summed(op, array([0, -0.5, -1, -2.25, NAN, INF, -INF], "f64"))
        # In f32 alone, TensorFlow's Y1 of zero is NaN, where it should be minus infinity.
        yield summed(op, array([0, -0.5, -1, -2.25, NAN])[int(op == "BesselY1") :])
    for op in ("Lgamma", "Digamma", "BesselI0e", "BesselI1e", "Dawsn", "FresnelCos", "FresnelSin"):
        yield close(op, array([1e6, INF], "f64"))
    for t in kernel_types("Ndtri"):
        yield close("Ndtri", array([0, 1e-30, 1e-4, 0.125, 0.5, 0.625, 0.9375, 1, -0.5, 1.5, NAN], t))
        yield summed("Erfinv", array([0, 2**-10, -0.25, 0.5, 0.9375, 1, -1, 1.5, NAN], t))
    yield close("Lgamma", noise(0, 2))
    yield close("Digamma", array(3))


def of_several() -> Cases:
    for t in ("f32", "f64"):
        for op in ("Igamma", "Igammac"):
            yield summed(op, array([[0.25], [1], [4.5]], t), array([0, 0.125, 1, 5, 30, INF], t))
            yield summed(op, array([0, -1, 1, NAN, 1, 0, -1], t), array([1, 1, -1, 1, NAN, 0, 0], t))
        yield close("Zeta", array([[1.5], [2], [7]], t), array([0.25, 1, 12.5], t))
        yield close("Zeta", array([[1], [0.5], [2], [3], [2.5], [NAN]], t), array([0, -2, -1.25], t))
        yield summed("Polygamma", array([[0], [1], [2], [1.5], [-1]], t), array([0.5, 3, 20, -0.25, 0], t))
        x = array([0, 0.125, 0.5, 0.875, 1, -1, 2, NAN], t)
        for a, b in [(0.5, 0.5), (2, 3), (6, 1.5), (0, 1), (1, -1)]:
            yield summed("Betainc", array(a, t), array(b, t), x)
        ends = array([1, -2.5, INF, -INF, NAN], t)
        yield exact("NextAfter", ends[:, None], ends)
        yield exact("NextAfter", array(0, t), array([1, -1, -0.0], t))
    yield close("Zeta", array(2, "f64"), array([1e6, 1e16, 1e300], "f64"))
    yield summed("Igamma", array(40, "f64"), array([30, 40, 55], "f64"))
    for op in ("Igamma", "Zeta", "NextAfter"):
        yield close(op, noise(2), noise(3))
        yield close(op, noise(0, 1), noise(3))
    yield summed("Betainc", array([1, 2]), array([3, 4]), array(0.25))
    yield summed("Betainc", array([1, 2]), array([3]), array(0.25))


def cases() -> Cases:
    yield from of_one()
    yield from of_several()
    for t in kernel_types("PopulationCount"):
        yield exact("PopulationCount", edges(t))
    op = "CumulativeLogsumexp"
    for t in kernel_types(op):
        yield summed(op, noise(3, dtype=t), 0)
    for exclusive in (False, True):
        for reverse in (False, True):
            yield summed(op, noise(3, 2), -2, exclusive=exclusive, reverse=reverse)
    yield summed(op, array([[-INF, -INF, 1], [-200, 0, 200], [1, INF, 2]]), 1)
    yield summed(op, noise(0, 2), 1)
    yield summed(op, noise(2), 1)
