"""What a family of cases is written with. Each module here has a `cases()` that yields `Case`s."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Any, Iterator, Sequence

import ml_dtypes
import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

Array = Any
Cases = Iterator["Case"]

DTYPES: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "bool": np.bool_,
    "c64": np.complex64,
    "c128": np.complex128,
    "string": np.object_,
    # TensorFlow spells a quantized type as a record with one field.
    "qi8": np.dtype([("qint8", np.int8)]),
    "qu8": np.dtype([("quint8", np.uint8)]),
    "qi16": np.dtype([("qint16", np.int16)]),
    "qu16": np.dtype([("quint16", np.uint16)]),
    "qi32": np.dtype([("qint32", np.int32)]),
}
FLOATS = ["f32", "f64", "f16", "bf16"]
INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
REALS = FLOATS + INTEGERS
COMPLEX = ["c64", "c128"]
# One type of each width and kind: enough for ops that only move elements.
MOVED = ["f32", "f64", "f16", "i32", "i64", "u8", "bool", "c64", "string"]
NAN, INF = float("nan"), float("inf")


@dataclass(frozen=True)
class Operand:
    value: Array
    # Whether a model would hold it in a Const, as it does axes and sizes.
    constant: bool


@dataclass(frozen=True)
class Case:
    op: str
    args: list[Operand | list[Operand]]
    attrs: dict[str, Any]
    accuracy: str
    # How many results are kept, if the later ones are scratch space.
    results: int | None = None
    # Stands in for a case that the CPU kernels refuse. Its first result's last axis becomes the second.
    twin: Case | None = None

    def operands(self) -> list[Operand]:
        return [o for arg in self.args for o in (arg if isinstance(arg, list) else [arg])]

    def channels_first(self) -> Case:
        """This channels-last case with its image, and the attributes that follow its axes, transposed."""
        image = self.operands()[0].value
        order = [0, image.ndim - 1, *range(1, image.ndim - 1)]
        attrs = {**self.attrs, "data_format": "NCHW" if image.ndim == 4 else "NCDHW"}
        for name in sorted({"strides", "dilations", "ksize", "explicit_paddings"} & set(attrs)):
            attrs[name] = np.reshape(attrs[name], (image.ndim, -1))[order].flatten().tolist()
        return replace(self, args=[operand(image.transpose(order)), *self.args[1:]], attrs=attrs, twin=self)


def operand(value: Any) -> Operand:
    """An array is fed; a Python integer or list is an int32 constant."""
    if isinstance(value, Operand):
        return value
    return const(value, "i32") if isinstance(value, (int, list)) else Operand(np.asarray(value), False)


def case(accuracy: str, op: str, args: Sequence[Any], attrs: dict[str, Any]) -> Case:
    """A tuple among `args` is a list argument."""
    return Case(
        op, [list(map(operand, a)) if isinstance(a, tuple) else operand(a) for a in args], attrs, accuracy
    )


def exact(op: str, *args: Any, **attrs: Any) -> Case:
    """A case whose results must match bit for bit, any NaN standing for any other."""
    return case("exact", op, args, attrs)


def close(op: str, *args: Any, **attrs: Any) -> Case:
    """A case whose every element must match within a few roundings of its own size."""
    return case("close", op, args, attrs)


def summed(op: str, *args: Any, **attrs: Any) -> Case:
    """A case that adds terms of about size one, so that small results carry their rounding."""
    return case("summed", op, args, attrs)


def scaled(op: str, *args: Any, **attrs: Any) -> Case:
    """A case in which every element carries the rounding of the largest, as in a Fourier transform."""
    return case("scaled", op, args, attrs)


def kernel_types(op: str, attr: str = "T") -> list[str]:
    """The types that the op allows and that TensorFlow's registry has a CPU kernel for."""
    every = {tf.as_dtype(dtype).as_datatype_enum: name for name, dtype in DTYPES.items()}
    taken: set[int] = set()
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        if kernel.device_type == "CPU" and not kernel.label:
            taken.update(
                next((c.allowed_values.list.type for c in kernel.constraint if c.name == attr), every)
            )
    allowed = next(a.allowed_values.list.type for a in op_def_registry.get(op).attr if a.name == attr)
    return [name for number, name in every.items() if number in taken and number in (allowed or every)]


def ids(values: Any, dtype: str = "i32") -> Array:
    """Indices that a model would compute."""
    return array(values, dtype)


def array(values: Any, dtype: str = "f32") -> Array:
    if dtype.startswith("q"):
        return np.array(values, DTYPES[dtype][0]).view(DTYPES[dtype])
    return np.array(values, DTYPES[dtype])


def const(values: Any, dtype: str) -> Operand:
    return Operand(array(values, dtype), True)


def wide(values: Any) -> Operand:
    return const(values, "i64")


def noise(*shape: int, dtype: str = "f32", seed: int = 0) -> Array:
    """Small values that print shortly and depend only on the arguments."""
    state = np.random.RandomState(zlib.crc32(repr((shape, seed)).encode()))
    whole = np.asarray(state.randint(-6, 7, shape))
    if dtype == "bool":
        return array(whole > 0, dtype)
    if dtype in INTEGERS:
        return array(np.abs(whole) if dtype.startswith("u") else whole, dtype)
    if dtype in COMPLEX:
        return array(whole / 2 + 0.5j * state.randint(-6, 7, shape), dtype)
    return array(whole / 2, dtype)


def count(*shape: int, dtype: str = "f32", start: int = 1) -> Array:
    """Distinct values, so that a misplaced element shows."""
    values = np.arange(start, start + int(np.prod(shape)))
    if dtype == "string":
        return array([f"s{v}".encode() for v in values], dtype).reshape(shape)
    if dtype in COMPLEX:
        return array(values - 0.5j * values, dtype).reshape(shape)
    return array(values % 3 == 0 if dtype == "bool" else values, dtype).reshape(shape)


def edges(dtype: str) -> Array:
    """The few values at which arithmetic in `dtype` is apt to go wrong."""
    if dtype == "bool":
        return array([False, True], dtype)
    if dtype in FLOATS:
        return array([0.0, -0.0, 1, -2.5, 3, INF, -INF, NAN], dtype)
    limits = np.iinfo(DTYPES[dtype])
    return array([0, 1, 7, limits.max] + ([-3, limits.min] if limits.min else [2]), dtype)
