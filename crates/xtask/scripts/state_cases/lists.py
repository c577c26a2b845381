"""TensorLists."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import F32, I32, ROWS, STRING, Program, Step, chain, longs


def cases() -> Iterator[Program]:
    def on_list(name: str, *operands: Any) -> Step:
        return ("TensorList" + name, *operands)

    def put(index: int, value: Any, **attrs: Any) -> Step:
        return on_list("SetItem", index, value, attrs)

    def get(index: int, shape: Any = -1) -> Step:
        return on_list("GetItem", index, shape)

    def concat(shape: Any = -1, *leading: int) -> Step:
        return on_list("ConcatV2", shape, longs(*leading))

    stack, length, shape = on_list("Stack", -1), on_list("Length"), on_list("ElementShape")
    rows = on_list("FromTensor", ROWS, [2])
    vague, pairs = on_list("Reserve", -1, 3), on_list("Reserve", [2], 2)
    push, pop, empty = on_list("PushBack", [7.0, 8.0]), on_list("PopBack", -1), ("EmptyTensorList", [-1], 1)
    blocks, no_indices = on_list("Reserve", [-1, 2], 3), np.array([], np.int32)
    runs: list[list[Step]] = [
        [rows, length, shape, get(2), put(0, [0.5, 0.0]), stack, pop, push, on_list("Gather", [2, 0, 2], -1)],
        [rows, on_list("Resize", 1), on_list("Resize", 2), stack, pop],
        [rows, put(4, [7.0, 8.0], resize_if_index_out_of_bounds=True), stack],
        [rows, on_list("ScatterIntoExistingList", ROWS, [3, 0, 3]), stack],
        [rows, get(0, [5]), on_list("Gather", no_indices, -1), concat()],
        [rows, on_list("Concat")],
        [rows, on_list("Concat", {"element_shape": [None]})],
        *([rows, bad] for bad in [get(3), get(-1), put(3, [1.0, 2.0]), put(0, [1.0]), put(0, [1, 2])]),
        *([rows, bad] for bad in [on_list("Resize", -1), on_list("Gather", [3], -1), on_list("Stack", [3])]),
        [rows, on_list("Stack", -1, {"num_elements": 2})],
        [on_list("FromTensor", ROWS, [3])],
        [on_list("FromTensor", 1.0, -1)],
        [on_list("FromTensor", np.zeros((0, 2), np.float32), [-1]), length, stack],
        [on_list("Reserve", -1, -1)],
        [on_list("Reserve", 2, 1)],
        [on_list("Reserve", [-2], 1), shape],
        [pairs, get(1), stack, pop],
        [pairs, get(0, [3])],
        [pairs, on_list("Concat")],
        [pairs, concat()],
        [vague, shape, get(0, [1]), put(1, [1.0, 2.0]), get(0), stack],
        [vague, get(0)],
        [vague, stack],
        [vague, put(0, [1.0]), pop],
        [vague, put(0, [1.0]), on_list("Gather", [1], -1)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), get(2, [3]), on_list("Gather", [1, 2], -1)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), get(2)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), stack],
        [vague, put(0, 1.0), concat()],
        [empty, shape, on_list("Stack", [3]), push, stack],
        [empty, push, push],
        [empty, pop],
        [empty, stack],
        [("EmptyTensorList", [-1, 2], -1), concat()],
        [("EmptyTensorList", [-1, 2], -1), on_list("Concat")],
        [on_list("Scatter", ROWS, [3, 0, 1], [2]), stack],
        [on_list("ScatterV2", ROWS, [2, 0, 2], -1, 4), stack],
        [on_list("ScatterV2", ROWS, [3, 0, 1], -1, 3)],
        [on_list("ScatterV2", ROWS, [0, -1, 1], -1, -1)],
        [on_list("ScatterV2", ROWS, [0], -1, -1)],
        [on_list("Split", ROWS, [-1, 2], longs(2, 0, 1)), get(0), get(1), concat(), on_list("Concat")],
        [on_list("Split", ROWS, -1, longs(2, 2))],
        [on_list("Split", ROWS, [-1, 3], longs(3))],
        [blocks, put(0, ROWS[:1]), concat(-1, 5, 5, 5), on_list("Concat")],
        [blocks, put(0, ROWS[:1]), put(2, ROWS), concat(-1, 1, 2, 3)],
        [blocks, put(0, ROWS[:1]), put(2, ROWS), concat()],
        [blocks, concat([1, 2])],
        [blocks, put(0, ROWS), concat([1, 2])],
    ]
    for steps in runs:
        yield chain(*steps, element_dtype=F32, shape_type=I32)
    yield chain(on_list("FromTensor", ["a", "b"], longs()), on_list("Resize", 3), stack, element_dtype=STRING)
    for other_shape in [[2], [-1]]:
        program = chain(pairs, element_dtype=F32)
        back = program.op("TensorListFromTensor", ROWS, other_shape)
        both = program.op("TensorListConcatLists", program.ops[0].outputs[0], back, element_dtype=F32)
        program.op("TensorListSetItem", both, 0, [9.0, 9.0])
        program.op("TensorListStack", both, -1, element_dtype=F32)
        yield program
