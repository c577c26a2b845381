"""Slice and StridedSlice."""

from typing import Any

import numpy as np

from . import MOVED, Case, Cases, count, exact, wide

MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]


def index(shape: tuple[int, ...], *items: Any) -> Case:
    """The StridedSlice that Python's `x[items]` makes."""
    begin, end, strides = [0] * len(items), [0] * len(items), [1] * len(items)
    masks = dict.fromkeys(MASKS, 0)
    for i, item in enumerate(items):
        if isinstance(item, slice):
            begin[i], end[i], strides[i] = item.start or 0, item.stop or 0, item.step or 1
            masks["begin_mask"] |= (item.start is None) << i
            masks["end_mask"] |= (item.stop is None) << i
        elif isinstance(item, int):
            begin[i], end[i] = item, item + 1
            masks["shrink_axis_mask"] |= 1 << i
        else:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << i
    return exact("StridedSlice", count(*shape), begin, end, strides, **masks)


def strided() -> Cases:
    for start in (None, 1, -2, 9, -9):
        for stop in (None, 0, 3, -1, 9, -9):
            for step in (1, 2, -1, -3):
                yield index((5,), slice(start, stop, step))
    s = np.s_
    patterns: list[Any] = [
        s[0,],
        s[-1,],
        s[2,],
        s[-3,],
        s[1, 2, 3],
        s[:, 0],
        s[..., 1],
        s[..., None],
        s[None, ...],
    ]
    patterns += [s[0, ..., ::-1], s[:, None, 1:, None], s[None, 1, ..., None, -2], s[...,], s[:, :, :, ...]]
    patterns += [s[0, 0, 0, 0], s[..., 0, ...], s[::-1, ::2, 1::2], s[:, :, :, None], ()]
    for items in patterns:
        yield index((2, 3, 4), *items)
    for items in (s[:, 1], s[::-1,], s[0,], s[1:, ::-1]):
        yield index((0, 2), *items)
    for items in (s[None,], s[...,], s[0,]):
        yield index((), *items)
    x = count(3, 4)
    yield exact("StridedSlice", x, wide([1, 0]), wide([2**62, -(2**62)]), wide([1, -1]), begin_mask=2)
    yield exact("StridedSlice", x, [0], [2**31 - 1], [1])
    yield exact("StridedSlice", x, [0], [2], [0])
    yield exact("StridedSlice", x, [0, 0], [2], [1, 1])
    yield exact("StridedSlice", x, [1], [0], [-1], shrink_axis_mask=1)
    yield exact("StridedSlice", x, [1], [0], [2], shrink_axis_mask=1)
    yield exact("StridedSlice", x, [1], [2], [1], shrink_axis_mask=1, begin_mask=1)
    # Masks that overlap, or reach past the last index, as no Python expression makes them.
    state = np.random.RandomState(0)
    for _ in range(60):
        begin, end = state.randint(-3, 4, (2, 3)).tolist()
        masks = {name: int(state.randint(16) & state.randint(16)) for name in MASKS}
        yield exact(
            "StridedSlice", count(2, 3, 3), begin, end, state.choice([1, 1, 2, -1], 3).tolist(), **masks
        )


def cases() -> Cases:
    for dtype in MOVED:
        yield exact("Slice", count(2, 3, dtype=dtype), [0, 1], [2, 2])
        yield exact("StridedSlice", count(4, dtype=dtype), [3], [0], [-2])
    begin: Any
    size: Any
    for begin, size in [
        ([0, 0], [-1, -1]),
        ([1, 2], [2, -1]),
        (wide([2, 1]), wide([1, 1])),
        ([3, 0], [0, 2]),
        ([3, 0], [-1, 2]),
        ([4, 0], [-1, 2]),
        ([1, 0], [3, 1]),
        ([-1, 0], [1, 1]),
        ([0, 0], [-2, 1]),
        ([0], [1]),
    ]:
        yield exact("Slice", count(3, 4), begin, size)
    yield exact("Slice", count(), [], [])
    yield from strided()
