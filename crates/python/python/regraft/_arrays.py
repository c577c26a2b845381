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


def _encoded(items: list[Any]) -> list[bytes]:
    if not all(isinstance(item, (str, bytes, bytearray)) for item in items):
        kinds = " and ".join(sorted({type(item).__name__ for item in items}))
        raise TypeError(f"a tensor holds only strings, or only numbers of up to 64 bits, not {kinds}")
    return [item.encode() if isinstance(item, str) else bytes(item) for item in items]


def _fitted(numbers: Any, array: Array, wanted: np.dtype[Any]) -> Array:
    """Python's numbers in the type that is wanted, if they fit it. Else the array that NumPy made of them."""
    # On its own, NumPy may have rounded large integers.
    exact = np.asarray(numbers, object) if wanted.kind in "iu" and array.dtype.kind == "f" else array
    with contextlib.suppress(OverflowError, ValueError), np.errstate(all="ignore"):
        cast = exact.astype(wanted)
        if (
            wanted.kind in "iu"
            and (cast.astype(exact.dtype) == exact).all()
            and ((cast < 0) == (exact < 0)).all()
        ):
            return cast
        if wanted.kind in "fc" and (np.isfinite(cast) == np.isfinite(array)).all():
            return cast
    return array


def normalize(value: Any, wanted: str | None) -> tuple[Array, str]:
    """A contiguous array in this machine's byte order, and its type's name. Strings are `bytes`."""
    if np.ma.is_masked(value):
        raise TypeError("a tensor has no mask; say what the masked elements are with `filled`")
    if hasattr(value, "flat_values") or hasattr(value, "dense_shape"):
        raise TypeError(f"a {type(value).__name__} is several tensors; give each under its own key")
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
        return of_strings(_encoded(np.asarray(value, object).ravel().tolist()), array.shape), "string"
    if is_untyped and wanted in np.sctypeDict and array.dtype.kind in "iuf":
        array = _fitted(value, array, np.dtype(wanted))
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.asarray(array, native, order="C"), name_of(native)
