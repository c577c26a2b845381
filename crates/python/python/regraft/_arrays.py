"""The slow paths of arrays' way to tensors and back. The native module calls them."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def name_of(dtype: Any) -> str:
    """TensorFlow's name for a type of its own, of NumPy or of Python."""
    if isinstance(dtype, str):
        return dtype
    if hasattr(dtype, "as_numpy_dtype"):
        return str(dtype.name)
    known = np.dtype(dtype)
    # TensorFlow's quantized types are records of one field.
    return "string" if known.kind in "OSUT" else known.names[0] if known.names else str(known.name)


def dtype_named(name: str, storage: str, size: int) -> np.dtype[Any]:
    """Without ml_dtypes, bfloat16 and its kin are their bits."""
    with contextlib.suppress(ImportError, AttributeError):
        if name.startswith(("bfloat", "float8", "float4")):
            return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))  # type: ignore[no-any-return]
    return np.dtype(storage if storage in np.sctypeDict else f"u{size}")


def of_strings(strings: list[bytes], shape: tuple[int, ...]) -> Array:
    array = np.empty(len(strings), object)
    array[:] = strings
    return array.reshape(shape)


def _encoded(item: Any) -> bytes:
    if isinstance(item, (str, bytes, bytearray)):
        return item.encode() if isinstance(item, str) else bytes(item)
    raise TypeError(f"a tensor holds numbers or strings, not {type(item).__name__}")


def normalize(value: Any, wanted: str | None) -> tuple[Array, str]:
    """A contiguous array in this machine's byte order, and its type's name. Strings are `bytes`."""
    if hasattr(value, "numpy") and not isinstance(value, np.ndarray):
        value = value.numpy()
    try:
        array = np.asarray(value)
    except UnicodeDecodeError:
        # It holds both `str` and `bytes`.
        array = np.asarray(value, object)
    is_untyped = not hasattr(value, "dtype")
    if array.dtype.kind in "OSUT" or (is_untyped and wanted == "string" and not array.size):
        # A list goes item by item, since an array of fixed width would drop trailing zero bytes.
        items = np.asarray(value, object).ravel().tolist()
        return of_strings([_encoded(item) for item in items], array.shape), "string"
    if is_untyped and wanted in np.sctypeDict and array.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            cast = array.astype(wanted)
        is_finite_alike = cast.dtype.kind in "fc" and (np.isfinite(cast) == np.isfinite(array)).all()
        if is_finite_alike or (cast.dtype.kind in "iu" and (cast == array).all()):
            array = cast
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.asarray(array, native, order="C"), name_of(native)
