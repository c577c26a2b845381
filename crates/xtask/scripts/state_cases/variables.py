"""Reference and resource variables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from op_cases import array

from . import F32, I64, ROWS, Program, Step, chain, longs


def on_resource(value: Any, *steps: Step) -> Program:
    """Applies the steps to a variable that starts with `value`, and then reads it."""
    value = np.asarray(value, np.float32) if isinstance(value, list) else value
    handle = ("VarHandleOp", {"shape": value.shape})
    return chain(
        handle, ("AssignVariableOp", value), *steps, ("ReadVariableOp",), dtype=tf.as_dtype(value.dtype)
    )


def on_reference(value: Any, *steps: Step, op: str = "VariableV2") -> Program:
    """The same for the earlier kind of variable."""
    value = np.asarray(value, np.float32) if isinstance(value, list) else value
    variable = (op, {"shape": value.shape, "dtype": tf.as_dtype(value.dtype)})
    return chain(variable, ("Assign", value), *steps, ("Identity",))


def on_both(value: Any, name: str, *operands: Any) -> Iterator[Program]:
    yield on_reference(value, (name, *operands))
    yield on_resource(value, ("Resource" + name, *operands))


def wholes() -> Iterator[Program]:
    for dtype in ("f32", "f16", "i64", "u8"):
        start, change = array([5, 1], dtype), array([2, 4], dtype)
        yield on_reference(start, ("AssignAdd", change), ("AssignSub", start + change + change))
        yield on_resource(
            start, ("AssignAddVariableOp", change), ("AssignSubVariableOp", start + change + change)
        )
    yield on_reference(ROWS, ("AssignAdd", [1.0, 2.0]))
    yield on_resource(ROWS, ("AssignAddVariableOp", [1.0, 2.0]))
    for validates in (True, False):
        yield on_reference(ROWS, ("Assign", [1.0], {"validate_shape": validates}))
    yield on_resource(ROWS, ("AssignVariableOp", [1.0], {"validate_shape": True}))
    yield on_reference(array([b"a"], "string"), ("IsVariableInitialized",), op="Variable")
    yield chain(("VariableV2",), ("IsVariableInitialized",), shape=[1], dtype=F32)
    yield chain(("VariableV2",), ("AssignAdd", [1.0]), shape=[1], dtype=F32)
    exists = ("VarIsInitializedOp",)
    yield on_resource(
        ROWS, exists, ("VariableShape",), ("VariableShape", {"out_type": I64}), ("DisableCopyOnRead",)
    )
    yield on_resource(ROWS, ("DestroyResourceOp",))
    yield on_resource(ROWS, ("DestroyResourceOp",), exists, ("AssignVariableOp", ROWS))
    program = on_resource(ROWS)
    program.op("_ReadVariablesOp", (program.ops[0].outputs[0],), dtypes=[F32])
    yield program
    scratch = [("TemporaryVariable",), ("Assign", [1.0, 2.0]), ("AssignAdd", [0.5, 0.5])]
    yield chain(*scratch, ("DestroyTemporaryVariable",), shape=[2], dtype=F32, var_name="t")
    for start in (array(1, "i32"), array(2, "i64"), array(3, "i32")):
        yield on_reference(start, ("CountUpTo", {"limit": 3}))
        yield on_resource(start, ("ResourceCountUpTo", {"limit": 3, "T": tf.as_dtype(start.dtype)}))


def parts() -> Iterator[Program]:
    for indices in ([[2, 0], [1, 1]], 1, [3]):
        yield on_resource(ROWS, ("ResourceGather", indices))
    yield on_resource(ROWS, ("ResourceGather", [[1], [0], [1]], {"batch_dims": 1}))
    for indices in ([[2, 0], [1, 1]], [[1]], [[3, 0]], [[0, 0, 0]]):
        yield on_resource(ROWS, ("ResourceGatherNd", indices))
    updates = [[7.0, -8.0], [0.5, 3.0], [2.0, 9.0]]
    for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
        yield from on_both(ROWS, "Scatter" + kind, [2, 0, 2], updates)
        yield from on_both(array([9, -7, 100], "i32"), "Scatter" + kind, longs(1, 2).reshape(2, 1), 2)
    for indices, values in [([3], updates[:1]), ([-1], updates[:1]), ([0, 1], updates)]:
        yield from on_both(ROWS, "ScatterAdd", indices, values)
    yield from on_both(array([b"a", b"b"], "string"), "ScatterUpdate", [1], ["c"])
    yield from on_both(array([5, 1], "u8"), "ScatterSub", [1], array([2], "u8"))
    for kind in ("Update", "Add", "Sub", "Min", "Max"):
        yield from on_both(ROWS, "ScatterNd" + kind, [[2, 1], [0, 0], [2, 1]], [7.0, -8.0, 0.5])
    by_vectors: list[tuple[Any, Any]] = [
        ([[1]], updates[:1]),
        ([2, 0], updates[:2]),
        ([[3]], updates[:1]),
        ([[0]], updates),
    ]
    for indices, values in by_vectors:
        yield from on_both(ROWS, "ScatterNdAdd", indices, values)
    for bounds, value, masks in [
        (([2], [0], [-1]), updates[:2], {}),
        (([0, 1], [0, 2], [2, 1]), [7.0, 8.0], {"end_mask": 1, "shrink_axis_mask": 2}),
        (([0], [2], [1]), [7.0, 8.0], {}),
        (([0], [2], [1]), updates, {}),
    ]:
        yield from on_both(ROWS, "StridedSliceAssign", *bounds, value, masks)


def cases() -> Iterator[Program]:
    yield from wholes()
    yield from parts()
