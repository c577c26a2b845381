"""Passes that are Python functions. They edit through the same rewriter as those in Rust."""

from __future__ import annotations

import functools
import inspect
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Union

from . import _errors, _native
from ._arrays import Array, name_of
from ._folders import AnyPath

BAD_OPTION = 403
NAME_TAKEN = 400

# The latest function of each name.
_functions: dict[str, Callable[..., Any]] = {}


class Skip(Exception):
    """Raise it to leave a node as it is. Its text is the reason, and all that was staged is dropped."""


@dataclass(frozen=True, repr=False)
class Value:
    """One result of a node."""

    _patch: _native.Patch
    _port: tuple[int, int]

    @property
    def dtype(self) -> str:
        """As TensorFlow names it, such as `float32`."""
        return self._patch.value(self._port)[0]

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """What holds in every run. An unknown size is `None`, and so is a shape of unknown rank."""
        sizes = self._patch.value(self._port)[1]
        return None if sizes is None else tuple(sizes)

    @property
    def producer(self) -> Node | None:
        """The node that computes it. Nothing computes a value that is fed."""
        return None if self._patch.value(self._port)[2] else Node(self._patch, self._port[0])

    @property
    def constant(self) -> Array | None:
        """A copy of its array, if it is a `Const` that is not fed."""
        return self._patch.constant_value(self._port)

    @property
    def users(self) -> list[Node]:
        return [Node(self._patch, number) for number in self._patch.users(self._port)]

    @property
    def is_fetched(self) -> bool:
        """Whether it is an output of the model, or a result of its function."""
        return self._patch.value(self._port)[3]

    def __repr__(self) -> str:
        return f"<regraft.Value {self._patch.node(self._port[0])[0]}:{self._port[1]}>"


@dataclass(frozen=True, repr=False)
class Node:
    """One operation, as it is with what the patch has staged."""

    _patch: _native.Patch
    _number: int

    @property
    def name(self) -> str:
        return self._patch.node(self._number)[0]

    @property
    def op(self) -> str:
        return self._patch.node(self._number)[1]

    @property
    def inputs(self) -> list[Value]:
        return [Value(self._patch, port) for port in self._patch.node(self._number)[2]]

    @property
    def outputs(self) -> list[Value]:
        return [Value(self._patch, (self._number, port)) for port in range(self._patch.node(self._number)[3])]

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy, with the op's defaults. A type or a function is its name, and a shape a tuple."""
        return self._patch.attrs(self._number)

    def __repr__(self) -> str:
        return f"<regraft.Node {self.name} = {self.op}>"


class Patch:
    """Stages a change around one node. The rewriter applies it whole or not at all."""

    def __init__(self, native: _native.Patch) -> None:
        self._native = native

    @property
    def target(self) -> str | None:
        """The TensorFlow that the result is for, such as `tf-1.3`."""
        return self._native.target()

    def _ports(self, values: Sequence[Value]) -> list[tuple[int, int]]:
        for value in values:
            if not isinstance(value, Value):
                raise TypeError(f"expected a Value, found {value!r}; `patch.constant` makes one of an array")
            if value._patch is not self._native:
                raise ValueError("a value is valid only within the call that has found it")
        return [value._port for value in values]

    def _number(self, node: Node) -> int:
        if node._patch is not self._native:
            raise ValueError("a node is valid only within the call that has found it")
        return node._number

    def add(self, op: str, /, *inputs: Value, **attrs: Any) -> Node:
        """Adds a node. The attributes that follow from its inputs, and its results' types, are filled in."""
        return Node(self._native, self._native.add(op, self._ports(inputs), attrs))

    def build(self, op: str, /, *inputs: Value, **attrs: Any) -> Value:
        """Adds a node, and gives its first result."""
        outputs = self.add(op, *inputs, **attrs).outputs
        if not outputs:
            raise ValueError(f"`{op}` has no result; `patch.add` gives the node")
        return outputs[0]

    def constant(self, array: Any, dtype: Any = None) -> Value:
        """Adds a `Const`. Python's numbers take the type `dtype`; an array must have it."""
        wanted = None if dtype is None else name_of(dtype)
        value = Value(self._native, (self._native.constant(array, wanted), 0))
        if wanted not in (None, value.dtype):
            raise TypeError(f"this {value.dtype} is no {wanted}; convert it with `astype`")
        return value

    def set_attr(self, node: Node, name: str, value: Any) -> None:
        """Changes a node in place. `None` removes the attribute."""
        self._native.set_attr(self._number(node), name, value)

    def set_input(self, node: Node, position: int, value: Value) -> None:
        """Changes a node in place."""
        self._native.set_operand(self._number(node), position, self._ports([value])[0])

    def declare(self, accuracy: Literal["rounding", "lossy"]) -> None:
        """Says that the results are not the same bits, which `verify` and golden tests then allow for."""
        self._native.declare(accuracy)

    def notice(self, message: str) -> None:
        """Tells the user something, unless the node is then skipped."""
        self._native.notice(message)


Replacement = Union[Value, Node, Sequence[Value], None]


@dataclass(frozen=True)
class Rewrite:
    """A pass that `rewrite` has registered."""

    name: str
    function: Callable[..., Replacement]
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, **options: Any) -> Rewrite:
        """The pass with these options, to list in `passes`."""
        return Rewrite(self.name, self.function, {**self.options, **options})

    def __str__(self) -> str:
        """As `--passes` spells it."""
        options = ", ".join(
            f"{name.replace('_', '-')}={json.dumps(value)}" for name, value in self.options.items()
        )
        return f"{self.name}({options})" if options else self.name


Passes = Union[str, Rewrite, Sequence[Union[str, Rewrite]]]


def recipe(pipeline: AnyPath | None, passes: Passes | None, target: AnyPath | None) -> list[str | None]:
    listed = [passes] if isinstance(passes, (str, Rewrite)) else passes
    for own in listed or []:
        if isinstance(own, Rewrite) and _functions.get(own.name) is not own.function:
            message = f"a later function has taken the name `{own.name}` from this pass"
            raise _errors.refusal(
                NAME_TAKEN, message, "give each its own name, or make the difference an option"
            )
    spelled = None if listed is None else ",".join(map(str, listed))
    return [
        None if pipeline is None else os.fspath(pipeline),
        spelled,
        None if target is None else os.fspath(target),
    ]


def _attempt(
    function: Callable[..., Replacement], options: dict[str, Any], native: _native.Patch
) -> str | None:
    patch = Patch(native)
    try:
        result = function(Node(native, native.root()), patch, **options)
    except Skip as reason:
        return str(reason)
    if result is not None:
        values = (
            result.outputs
            if isinstance(result, Node)
            else result
            if isinstance(result, Sequence)
            else [result]
        )
        native.replace(patch._ports(values))
    return None


def rewrite(name: str, *, ops: str | Sequence[str] = ()) -> Callable[[Callable[..., Replacement]], Rewrite]:
    """Registers a function as a pass, which pipelines, `verify` and golden tests can then name.

    It is called with each node that has one of the `ops`, or with every node, and with a `Patch`, until
    no node changes. It returns what replaces the node, or `None`, or raises `Skip`. Its further parameters
    are the pass's options, and its docstring is the manual.
    """

    def register(function: Callable[..., Replacement]) -> Rewrite:
        defaults = {
            own.name: own.default for own in list(inspect.signature(function).parameters.values())[2:]
        }

        def configure(text: str) -> Callable[[_native.Patch], str | None]:
            options = {key.replace("-", "_"): value for key, value in json.loads(text).items()}
            for key, default in defaults.items():
                _check_option(name, key, options.get(key, default), default)
            return functools.partial(_attempt, function, options)

        if inspect.getfullargspec(function).varkw:
            raise TypeError(f"the pass `{name}` must name each of its options")
        kinds = [[key.replace("_", "-"), type(default).__name__] for key, default in defaults.items()]
        listed = [ops] if isinstance(ops, str) else list(ops)
        _native.register_pass(name, inspect.getdoc(function) or "", kinds, listed, configure)
        _functions[name] = function
        return Rewrite(name, function)

    return register


def _check_option(name: str, key: str, value: Any, default: Any) -> None:
    """An option is of the kind of its default, if that is a number, a flag or a string."""
    kinds: tuple[type, ...] = (float, int) if type(default) is float else (type(default),)
    spelled = key.replace("_", "-")
    if value is inspect.Parameter.empty:
        raise _errors.refusal(
            BAD_OPTION, f"pass `{name}` needs `{spelled}`", f"write `{name}({spelled}=...)`"
        )
    if kinds[0] in (bool, int, float, str) and type(value) not in kinds:
        message = f"the option `{spelled}` of `{name}` cannot be {value!r}"
        raise _errors.refusal(BAD_OPTION, message, f"give a value like its default, {default!r}")


def passes() -> dict[str, str]:
    """The manual of each pass, by its name. Those from Python are among them."""
    return _native.manuals()
