"""TensorArrays, under their three generations of names."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import F32, I32, ROWS, STRING, Program, Step, chain, longs


def cases() -> Iterator[Program]:
    def on_array(name: str, *operands: Any, **attrs: Any) -> Step:
        return (f"TensorArray{name}V3", *operands, attrs)

    def put(index: int, value: Any) -> Step:
        return on_array("Write", index, value)

    three, shaped = on_array("", 3), on_array("", 2, element_shape=[2])
    kept, growing = on_array("", 3, clear_after_read=False), on_array("", 1, dynamic_size=True)
    first, size, concat = on_array("Read", 0), on_array("Size"), on_array("Concat")
    scatter, no_indices = on_array("Scatter", [2, 0, 1], ROWS), np.array([], np.int32)
    runs: list[list[Step]] = [
        [kept, scatter, first, on_array("Gather", [1, 1, 0]), concat, size],
        [three, scatter, first, first],
        [three, scatter, on_array("Gather", [1, 1])],
        [three, scatter, on_array("Gather", [1], element_shape=[3])],
        [three, scatter, on_array("Read", 0, dtype=I32)],
        *([three, bad] for bad in [first, put(3, 1.0), put(-1, 1.0), put(0, 1), on_array("Read", 3)]),
        [three, put(0, 1.0), put(0, 1.0)],
        [three, put(0, 1.0), put(1, [1.0]), on_array("Gather", [0, 1])],
        [three, put(1, [1.0]), first],
        [three, put(1, [1.0]), on_array("Gather", [0, 1], element_shape=[1]), on_array("Read", 2)],
        [three, on_array("Scatter", [0, 0, 1], ROWS)],
        [three, on_array("Scatter", [0, 1], ROWS)],
        [three, on_array("Scatter", [0, 1, 3], ROWS)],
        [three, on_array("Split", ROWS, longs(2, 0, 1)), concat],
        [three, on_array("Split", ROWS, longs(2, 1))],
        [three, on_array("Split", ROWS, longs(2, 1, 1))],
        [three, on_array("Close")],
        [three, on_array("Close"), size],
        [shaped, first, on_array("Gather", no_indices, element_shape=[2])],
        [shaped, on_array("Gather", no_indices)],
        [shaped, first, put(0, [1.0, 2.0])],
        [shaped, put(0, [1.0])],
        [shaped, concat],
        [growing, put(2, 1.0), size, on_array("Read", 2)],
        [growing, scatter, size],
        [growing, on_array("Split", ROWS, longs(2, 1)), size, first],
        [on_array("", 3, identical_element_shapes=True), put(1, [1.0]), first],
        [on_array("", 3, identical_element_shapes=True), put(1, [1.0]), put(0, 1.0)],
        [on_array("", 0), on_array("Concat", element_shape_except0=[2])],
        [on_array("", 0), concat],
        [on_array("", -1)],
    ]
    for steps in runs:
        yield chain(*steps, dtype=F32)
    yield chain(three, on_array("Scatter", [1, 0], [["a"], ["b"]]), on_array("Gather", [0, 1]), dtype=STRING)
    for suffix in ("V2", ""):
        old_runs: list[list[tuple[Any, ...]]] = [
            [("Scatter", [2, 0, 1], ROWS), ("Read", 0), ("Gather", [2, 1]), ("Size",), ("Close",)],
            [("Split", ROWS, longs(2, 0, 1)), ("Concat",)],
            [("Write", 1, [1.0]), ("Read", 1)],
        ]
        for steps in old_runs:
            named = [(f"TensorArray{name}{suffix}", *operands) for name, *operands in [("", 3), *steps]]
            yield chain(*named, version=15, dtype=F32)
    yield chain(("TensorArray", 3), ("TensorArrayUnpack", ROWS), ("TensorArrayPack",), version=15, dtype=F32)
