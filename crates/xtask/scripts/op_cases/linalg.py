"""Factorizations of square matrices, and what follows from them."""

from . import NAN, Array, Cases, array, count, kernel_types, noise, summed


def matrix(t: str) -> Array:
    """Well conditioned, and in need of a pivot."""
    real = array([[0.5, 2, -0.5], [3, 1, 0.5], [-1, 0.5, -2]], t)
    return real + array([[0.5j, 0, 1j], [0, -1j, 0], [0.5j, 0, 0]], t) if t.startswith("c") else real


def cases() -> Cases:
    for t in kernel_types("Cholesky"):
        a, b = matrix(t), noise(3, 2, dtype=t)
        yield summed("Cholesky", a @ a.conj().T)
        yield summed("MatrixDeterminant", a)
        yield summed("LogMatrixDeterminant", a)
        for adjoint in (False, True):
            yield summed("MatrixInverse", a, adjoint=adjoint)
            yield summed("MatrixSolve", a, b, adjoint=adjoint)
            for lower in (False, True):
                yield summed("MatrixTriangularSolve", a, b, lower=lower, adjoint=adjoint)
    yield summed("MatrixInverse", matrix("f16"))
    pair, singular = array([[[4, 9], [2, 5]], [[1, 0], [0, 9]]]), array([[1, 2], [2, 4]])
    for x in (pair, singular, array([[NAN]]), noise(0, 0), noise(0, 2, 2), noise(2, 3), noise(2)):
        for op in ("Cholesky", "MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant"):
            yield summed(op, x)
    yield summed("Cholesky", array([[[1, 2], [2, 1]], [[4, 0], [0, 1]]]))
    for op in ("MatrixSolve", "MatrixTriangularSolve"):
        for a, b in [
            (pair, noise(2, 2, 1)),
            (pair, noise(2, 1)),
            (pair, noise(3, 2, 1)),
            (pair[0], noise(2, 0)),
            (pair[0], noise(3, 1)),
            (array([[1, 0], [1, 0]]), count(2, 1)),
            (noise(0, 0), noise(0, 2)),
            (count(2, 3), noise(2, 1)),
        ]:
            yield summed(op, a, b)
    for t in kernel_types("Cross"):
        yield summed("Cross", count(3, dtype=t), noise(3, dtype=t))
    for left, right in [((2, 3), (2, 3)), ((0, 3), (0, 3)), ((2,), (2,)), ((2, 3), (3,)), ((), ())]:
        yield summed("Cross", noise(*left), noise(*right, seed=1))
