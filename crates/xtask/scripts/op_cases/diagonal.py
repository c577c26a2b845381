"""Ops that read and write the diagonals of matrices."""

from typing import Any

from . import Cases, array, count, exact, kernel_types

ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]
# The diagonals of a 3 by 4 matrix, and the shape that they are packed in.
BANDS: list[tuple[Any, tuple[int, ...]]] = [
    (0, (3,)),
    ([2], (2,)),
    ([-1, -1], (2,)),
    ([-2, 2], (5, 3)),
    ([1, 3], (3, 3)),
    ([-2, -1], (2, 2)),
    ([1, 0], (2, 3)),
    (4, (1,)),
    ([0, 1], (3, 3)),
    ([0, 1, 2], (3, 3)),
]


def cases() -> Cases:
    for t in kernel_types("Diag"):
        yield exact("Diag", count(2, dtype=t))
        yield exact("DiagPart", count(2, 2, dtype=t))
    for t in kernel_types("MatrixDiagV3"):
        x, v, fill = count(2, 2, dtype=t), count(2, dtype=t, start=5), count(dtype=t, start=9)
        yield exact("MatrixDiag", v)
        yield exact("MatrixDiagPart", x)
        yield exact("MatrixSetDiag", x, v)
        yield exact("MatrixDiagV3", v, 0, -1, -1, fill)
        yield exact("MatrixDiagPartV3", x, [0, 1], fill)
        yield exact("MatrixSetDiagV3", x, v, 0)
    for shape in [(), (0,), (3,), (2, 3), (3, 2), (0, 0), (2, 0), (2, 1, 2), (2, 1, 2, 1)]:
        for op in ("Diag", "DiagPart", "MatrixDiag", "MatrixDiagPart"):
            yield exact(op, count(*shape))
    for shape, packed in [((2, 2, 3), (2, 2)), ((3, 2), (2,)), ((0, 2), (0,)), ((2, 2), (3,)), ((2,), (2,))]:
        yield exact("MatrixSetDiag", count(*shape), -count(*packed))
    fill = array(-9)
    for version in ("V2", "V3"):
        for k, packed in BANDS:
            yield exact(f"MatrixDiag{version}", count(*packed), k, -1, -1, fill)
            yield exact(f"MatrixDiagPart{version}", count(3, 4), k, fill)
            yield exact(f"MatrixSetDiag{version}", count(3, 4), -count(*packed), k)
    for align in ALIGNMENTS:
        yield exact("MatrixDiagV3", count(2, 3, 2), [-1, 1], -1, -1, fill, align=align)
        yield exact("MatrixDiagPartV3", count(2, 3, 2), [-2, 1], fill, align=align)
        yield exact("MatrixSetDiagV3", count(2, 2, 2), -count(2, 3, 2), [-1, 1], align=align)
    for rows, columns in [(2, -1), (4, -1), (-1, 4), (2, 5), (1, 3), (3, 4)]:
        yield exact("MatrixDiagV3", count(2), 1, rows, columns, fill)
