"""Ops whose data decides the sizes of their results."""

from collections.abc import Iterator

import numpy as np

from . import ROWS, Program, chain


def cases() -> Iterator[Program]:
    nothing = np.array([], np.int32)
    for data, parts in [
        (ROWS, [2, 0, 2]),
        (ROWS, [[0, 1], [1, 1], [2, 0]]),
        (["a", "b"], 1),
        (np.zeros((0, 2), np.float32), nothing),
        (ROWS, [0, 3, 0]),
        (ROWS, [0, -1, 0]),
        (ROWS, [0, 1]),
    ]:
        yield chain(("DynamicPartition", data, parts, {"num_partitions": 3}))
    for indices, values in [
        (([3, 0, 1], 2, [[0]]), (ROWS, [7.0, 8.0], [[[9.0, 0.5]]])),
        (([1, 0], nothing), (["a", "b"], np.array([], object))),
        ((nothing,), (np.zeros((0, 2), np.float32),)),
        (([0, 1, -1],), (ROWS,)),
        (([0, 1],), (ROWS,)),
        (([0, 1, 2], 3), (ROWS, [1.0])),
    ]:
        yield chain(("DynamicStitch", indices, values))
    yield chain(("ParallelDynamicStitch", ([2, 0, 1],), (ROWS,)))
