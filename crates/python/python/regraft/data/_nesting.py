"""Puts an element's components into tuples and dictionaries."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .._arrays import Array
from .._model import Tensor

Packer = Callable[[Iterator[Any]], Any]


@dataclass(frozen=True)
class Ragged:
    """Rows that differ in length, in the parts that `tf.RaggedTensor.from_nested_row_splits` takes."""

    flat_values: Array
    nested_row_splits: tuple[Array, ...]

    def to_list(self) -> list[Any]:
        rows: list[Any] = self.flat_values.tolist()
        for splits in reversed(self.nested_row_splits):
            rows = [rows[start:end] for start, end in zip(splits[:-1], splits[1:], strict=True)]
        return rows


@dataclass(frozen=True)
class Sparse:
    """A tensor that lists only some of its elements, in the parts that `tf.SparseTensor` takes."""

    indices: Array
    values: Array
    dense_shape: Array


def value(component: Any) -> Any:
    """As with `as_numpy_iterator`, a scalar is no array."""
    if type(component) is not tuple:
        return component if component.ndim else component[()]
    kind, arrays = component
    return Ragged(arrays[0], tuple(arrays[1:])) if kind == "ragged" else Sparse(*arrays)


def _named_tuple(name: str, fields: tuple[str, ...], *items: Any) -> Any:
    return _named_tuple_class(name, fields)(*items)


@functools.cache
def _named_tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    """Its instances pickle, though no module has the class."""
    make: Any = collections.namedtuple
    kind = make(name, fields, rename=True)
    kind.__reduce__ = lambda self: (_named_tuple, (name, fields, *self))
    return kind


def packer(nesting: list[Any], leaf: Callable[[list[Any]], Packer] = lambda _: next) -> Packer:
    """A function from the components, in their order, to the element."""
    kind, *rest = nesting
    if kind == "none":
        return lambda _: None
    if kind in ("tuple", "list"):
        items, make = [packer(item, leaf) for item in rest[0]], tuple if kind == "tuple" else list
        return lambda components: make([item(components) for item in items])
    if kind not in ("dict", "namedtuple"):
        return leaf(nesting)
    fields = [(key, packer(item, leaf)) for key, item in rest[0]]
    if kind == "dict":
        return lambda components: {key: item(components) for key, item in fields}
    named = _named_tuple_class(rest[1], tuple(key for key, _ in fields))
    return lambda components: named(*[item(components) for _, item in fields])


def types(nesting: list[Any]) -> Any:
    """The structure of an element, with a `Tensor` for each component."""

    def leaf(described: list[Any]) -> Packer:
        return lambda _: Tensor(described[1], None if described[2] is None else tuple(described[2]))

    return packer(nesting, leaf)(iter(()))
