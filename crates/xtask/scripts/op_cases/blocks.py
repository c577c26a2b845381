"""Ops that move blocks between space, batch and depth."""

from . import MOVED, REALS, Cases, array, count, exact, wide


def formats() -> Cases:
    for source, target in [("NHWC", "NCHW"), ("NCHW", "NHWC"), ("HWNC", "WCHN"), ("NDHWC", "NCDHW")]:
        attrs, rank = {"src_format": source, "dst_format": target}, len(source)
        yield exact("DataFormatDimMap", array(range(-rank, rank), "i32").reshape(2, -1), **attrs)
        for shape in [(rank,), (rank, 2), (rank - 2,), (rank - 2, 2), (rank - 1,), (rank, 3)]:
            yield exact("DataFormatVecPermute", count(*shape, dtype="i32"), **attrs)
    for op in ("DataFormatDimMap", "DataFormatVecPermute"):
        yield exact(op, array([3, 0, 1, 2], "i64"))
        for source, target in [("NHWC", "NHWW"), ("NHW", "NWH"), ("NHWC", "NCDHW")]:
            yield exact(op, array([3, 0, 1, 2], "i32"), src_format=source, dst_format=target)


def types() -> Cases:
    for dtype in REALS[1:]:
        yield exact("SpaceToBatch", count(1, 1, 2, 1, dtype=dtype), [[1, 0], [0, 0]], block_size=2)
        yield exact("BatchToSpace", count(4, 1, 1, 1, dtype=dtype), [[1, 0], [0, 0]], block_size=2)
        yield exact("SpaceToBatchND", count(1, 3, dtype=dtype), [2], [[1, 0]])
        yield exact("BatchToSpaceND", count(2, 2, dtype=dtype), [2], [[1, 0]])
    for dtype in MOVED[1:]:
        yield exact("SpaceToDepth", count(1, 2, 4, 1, dtype=dtype), block_size=2)
        yield exact("DepthToSpace", count(1, 1, 2, 4, dtype=dtype), block_size=2)


def cases() -> Cases:
    yield from formats()
    yield from types()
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
