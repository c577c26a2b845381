"""Ops that only old graphs may use."""

import numpy as np

from . import Cases, array, close, const, count, exact, noise, scaled, summed


def cases() -> Cases:
    matrices = count(2, 3, 4)
    yield exact("BatchMatrixBandPart", matrices, const(1, "i64"), const(0, "i64"))
    yield exact("BatchMatrixDiag", count(2, 3))
    yield exact("BatchMatrixDiagPart", matrices)
    yield exact("BatchMatrixSetDiag", matrices, noise(2, 3))

    roots = noise(2, 3, 3)
    definite = array(roots @ roots.transpose(0, 2, 1) + 8 * np.eye(3))
    for op in ["BatchCholesky", "BatchMatrixInverse", "BatchMatrixDeterminant"]:
        yield scaled(op, definite)
    yield scaled("BatchMatrixSolve", definite + roots, noise(2, 3, 2), adjoint=True)
    yield scaled("BatchMatrixTriangularSolve", definite, noise(2, 3, 2), lower=False)

    statistics = [noise(3), count(3), noise(3, seed=1), noise(3, seed=2)]
    for scales in [False, True]:
        yield summed(
            "BatchNormWithGlobalNormalization",
            noise(2, 2, 2, 3),
            *statistics,
            variance_epsilon=0.01,
            scale_after_normalization=scales,
        )
    for dtype in ["f32", "u8"]:
        yield summed("AdjustContrast", count(1, 2, 3, 2, dtype=dtype), array(2), array(0), array(11))
    values = array([-1.3, -0.2, 0, 0.31, 0.77, 2.1])
    yield close("QuantizeAndDequantize", values, num_bits=4)
    yield close("QuantizeAndDequantize", values, range_given=True, input_max=1.0, signed_input=False)
