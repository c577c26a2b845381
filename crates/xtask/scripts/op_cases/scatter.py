"""Ops that write some elements of a tensor."""

from typing import Any

from . import DTYPES, FLOATS, INF, INTEGERS, NAN, Cases, array, count, exact, ids, kernel_types, noise, wide

UPDATES = [f"TensorScatter{how}" for how in "Update Add Sub Min Max".split()] + ["ScatterNdNonAliasingAdd"]
# The tensor's shape, the indices, and the updates' shape.
PLACES: list[tuple[list[int], Any, list[int]]] = [
    ([3, 2], ids([[2], [0], [2]]), [3, 2]),
    ([2, 3], ids([[1, 2], [0, 0]], "i64"), [2]),
    ([2, 3], ids([[[1, 2]], [[0, 1]]]), [2, 1]),
    ([3, 2], ids([]).reshape(0, 1), [0, 2]),
    ([0, 2], ids([]).reshape(0, 1), [0, 2]),
    ([3], ids([[3]]), [1]),
    ([3], ids([[-1]]), [1]),
    ([2, 3], ids([[0, 3]]), [1]),
    ([3, 2], ids([[0]]), [1, 3]),
    ([3], ids([[0], [1]]), [3]),
    ([3], ids([[0, 0]]), [1]),
    ([2, 3], ids([1, 2]), []),
    ([2, 3], ids([1]), [3]),
    ([3], ids([2, 0]), [2]),
    ([3], ids([1]), [1]),
]


def by_index() -> Cases:
    for op in UPDATES:
        for t in kernel_types(op):
            yield exact(op, count(2, dtype=t, start=2), ids([[1]]), count(1, dtype=t, start=6))
        for shape, indices, updates in PLACES:
            # Of a vector of indices this kernel uses only the first, and regraft refuses to copy that.
            if (op, indices.ndim) != ("ScatterNdNonAliasingAdd", 1):
                yield exact(op, noise(*shape), indices, noise(*updates, seed=1) + 0.25)
        yield exact(op, count(2, 2), ids([[0, 2], [1, 0], [-1, 0]]), -count(3), bad_indices_policy="IGNORE")
    for op in ("TensorScatterMin", "TensorScatterMax"):
        yield exact(op, array([NAN, 1, 2]), ids([[0], [1], [2]]), array([1, NAN, -INF]))
    for t in kernel_types("ScatterNd"):
        yield exact("ScatterNd", ids([[2], [0], [2]]), count(3, dtype=t), [3])
    for shape, indices, updates in PLACES:
        yield exact("ScatterNd", indices, count(*updates), wide(shape) if indices.itemsize == 8 else shape)
    yield exact("ScatterNd", ids([[5], [1]]), count(2), [2], bad_indices_policy="IGNORE")
    yield exact("ScatterNd", ids([[0]]), count(1), [-1])


def by_row() -> Cases:
    for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub"):
        # The registry names no types: the kernel picks among them as it runs.
        for t in [*FLOATS, *INTEGERS, "c64", "c128"] + (["bool", "string"] if op == "InplaceUpdate" else []):
            yield exact(op, count(2, dtype=t, start=5), ids([1]), count(1, dtype=t))
        for rows, shape in [
            ([2, 0, 2], (3, 2)),
            ([-1, 4], (2, 2)),
            ([], (0, 2)),
            ([0], (1, 3)),
            ([0], (2, 2)),
        ]:
            yield exact(op, count(3, 2), ids(rows), noise(*shape))
    for t in kernel_types("Empty", "dtype"):
        yield exact("Empty", [2], dtype=DTYPES[t], init=True)
    for sizes in ([], [0, 2], [-1]):
        yield exact("Empty", sizes, dtype=DTYPES["f32"], init=True)
    for t in ("f32", "i64", "bool", "c64", "string"):
        yield exact("DeepCopy", count(2, dtype=t))
    yield exact("ParallelConcat", (wide([[1, 2]]), wide([[3, 4]])), shape=[2, 2])


def by_slice() -> Cases:
    # The kernel is registered for quantized types, but refuses them.
    for t in [t for t in kernel_types("TensorStridedSliceUpdate") if not t.startswith("q")]:
        yield exact("TensorStridedSliceUpdate", count(2, dtype=t), [1], [2], [1], count(1, dtype=t, start=6))
    for t in kernel_types("StridedSliceGrad"):
        yield exact("StridedSliceGrad", [2], [1], [2], [1], count(1, dtype=t, start=6))
    masks: dict[str, int]
    for begin, end, steps, masks, shape in [
        ([0, 3], [2, 0], [1, -2], {}, (2, 2)),
        ([1, 0], [2, 0], [1, 1], {"shrink_axis_mask": 1, "end_mask": 2}, (4,)),
        (
            [0, 0, -1],
            [0, 0, 0],
            [1, 1, 1],
            {"new_axis_mask": 1, "ellipsis_mask": 2, "end_mask": 4},
            (1, 3, 1),
        ),
        ([2], [1], [1], {}, (0, 4)),
        ([0], [2], [1], {}, ()),
        ([0], [2], [1], {}, (2, 1)),
        ([0], [2], [1], {}, (3, 4)),
        ([0], [2], [0], {}, (2, 4)),
    ]:
        yield exact("TensorStridedSliceUpdate", count(3, 4), begin, end, steps, -count(*shape), **masks)
        yield exact("StridedSliceGrad", [3, 4], begin, end, steps, count(*shape), **masks)


def cases() -> Cases:
    yield from by_index()
    yield from by_row()
    yield from by_slice()
