"""Ops that reverse or rotate along axes, and that take flat positions apart."""

from typing import Any

from . import Cases, const, count, exact, ids, kernel_types, wide


def cases() -> Cases:
    for t in kernel_types("Roll"):
        x = count(1, 3, dtype=t)
        yield exact("Roll", x, 1, 1)
        yield exact("Reverse", x, const([False, True], "bool"))
        yield exact("ReverseSequence", x, ids([2]), seq_dim=1)
    shift: Any
    axis: Any
    for shift, axis in [
        (-1, 0),
        (7, -1),
        ([1, 1], [0, 1]),
        ([1, 1], [1, 1]),
        ([], []),
        (1, 2),
        ([1, 1], [0]),
    ]:
        yield exact("Roll", count(2, 3), ids(shift), axis)
    yield exact("Roll", count(3), wide(-4), wide(0))
    yield exact("Roll", count(0, 2), [1, 1], [0, 1])
    yield exact("Roll", count(), 1, 0)
    for flags in ([True, True], [False, False], [True]):
        yield exact("Reverse", count(2, 2), const(flags, "bool"))
    for lengths in ([0, 3], [1, 2], [4, 0], [-1, 0], [1]):
        yield exact("ReverseSequence", count(2, 3), ids(lengths, "i64"), seq_dim=1)
    for seq_dim, batch_dim in [(0, 2), (2, 0), (0, 1), (1, 1)]:
        yield exact("ReverseSequence", count(2, 2, 2), ids([2, 1]), seq_dim=seq_dim, batch_dim=batch_dim)
    yield exact("ReverseSequence", count(2, 0), ids([0, 0]), seq_dim=1)
    flat: Any
    for flat in (7, [0, 11, 5], [12], [-1], [[1]], []):
        yield exact("UnravelIndex", ids(flat), [2, 3, 2])
    yield exact("UnravelIndex", ids([2**33], "i64"), wide([2**20, 2**20]))
    for sizes in ([2, 0], [-2, -2]):
        yield exact("UnravelIndex", ids([0]), sizes)
