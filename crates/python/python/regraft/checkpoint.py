"""TensorFlow's checkpoints, as dictionaries of arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _errors, _native
from ._arrays import Array
from ._folders import AnyPath

__all__ = ["load", "save"]


def save(prefix: AnyPath, tensors: Mapping[str, Any], *, session: Any = None) -> None:
    """Writes arrays, variables or computed tensors under their keys, whole or not at all.

    The tensors of a graph are computed in one run of `session`, which by default is the current one.
    """
    symbolic = {key: value for key, value in tensors.items() if _is_symbolic(value)}
    if symbolic:
        from . import _tensorflow

        session = session or _tensorflow.tf.compat.v1.get_default_session()
        if session is None:
            message = f"`{next(iter(symbolic))}` is a tensor of a graph, and has no value yet"
            raise _errors.refusal(_errors.BAD_ARGUMENT, message, "pass the `session=` that computes it")
        tensors = {**tensors, **session.run(symbolic)}
    _native.save_checkpoint(prefix, tensors.items())


def _is_symbolic(value: Any) -> bool:
    try:
        return value.op is not None
    except (AttributeError, ValueError):
        return False


def load(prefix: AnyPath) -> dict[str, Array]:
    """Reads a V1 or V2 checkpoint, given by its prefix, one of its files, or its folder."""
    return _native.load_checkpoint(prefix)
