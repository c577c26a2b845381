"""Ops that move blocks between space, batch and depth."""

from . import Cases, count, exact, wide


def cases() -> Cases:
    for shape, block, amounts in [
        ((1, 4, 4, 1), [2, 2], [[0, 0], [0, 0]]),
        ((2, 3, 4, 2), [2, 3], [[1, 0], [0, 2]]),
        ((2, 5, 2), [3], [[0, 1]]),
        ((1, 2, 3), [1, 2], [[0, 0], [1, 0]]),
        ((0, 2, 1), [2], [[0, 0]]),
        ((1, 5, 1), [2], [[0, 0]]),
        ((1, 4, 1), [0], [[0, 0]]),
        ((1, 5, 1), [2], [[-1, 0]]),
        ((1, 4), [2, 2], [[0, 0], [0, 0]]),
    ]:
        yield exact("SpaceToBatchND", count(*shape), block, amounts)
    for shape, block, amounts in [
        ((4, 2, 2, 1), [2, 2], [[0, 0], [0, 0]]),
        ((12, 2, 1, 2), [2, 3], [[1, 0], [0, 2]]),
        ((6, 2, 2), [3], [[2, 1]]),
        ((2, 1, 1), [2], [[1, 1]]),
        ((2, 1, 1), [2], [[2, 1]]),
        ((3, 2, 1), [2], [[0, 0]]),
        ((2, 2, 1), [0], [[0, 0]]),
        ((2, 2, 1), [2], [[-1, 0]]),
    ]:
        yield exact("BatchToSpaceND", count(*shape), block, amounts)
    yield exact("SpaceToBatchND", count(1, 3, dtype="i32"), wide([2]), wide([[0, 1]]))
    yield exact("BatchToSpaceND", count(2, 2, dtype="i32"), wide([2]), wide([[0, 1]]))
    for amounts in ([[0, 0], [0, 0]], [[1, 1], [0, 2]], [[1, 0], [0, 0]]):
        yield exact("SpaceToBatch", count(1, 2, 4, 2), amounts, block_size=2)
        yield exact("BatchToSpace", count(4, 2, 2, 1), amounts, block_size=2)
    for op, good, bad in [
        ("SpaceToDepth", (2, 2, 4, 3), (1, 3, 2, 1)),
        ("DepthToSpace", (2, 1, 2, 12), (1, 1, 1, 6)),
    ]:
        yield exact(op, count(*good), block_size=2)
        yield exact(op, count(*good), block_size=2).channels_first()
        yield exact(op, count(1, 2, 2, 4, dtype="u8"), block_size=2)
        yield exact(op, count(1, 3, 3, 9), block_size=3)
        yield exact(op, count(*bad), block_size=2)
        yield exact(op, count(2, 2, 4), block_size=2)
