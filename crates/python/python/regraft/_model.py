from __future__ import annotations

import functools
import json
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _errors, _native, _summary
from ._arrays import Array
from ._folders import AnyPath, Folder
from ._passes import Passes, recipe

Backend = Literal["cpu", "interp", "gpu"]
PICKLE_VERSION = 1


@dataclass(frozen=True)
class Tensor:
    """An input, an output or a variable. An unknown size is `None`, and so is a shape of unknown rank."""

    dtype: str
    shape: tuple[int | None, ...] | None

    def __str__(self) -> str:
        sizes = ["*"] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{self.dtype}[{', '.join(sizes)}]"


@dataclass(frozen=True)
class Blocker:
    """Nodes that one cause stops. `fix` holds arguments for `optimize`, or else `why_not` is set."""

    cause: str
    nodes: list[str]
    fix: dict[str, Any] | None
    why_not: str | None


@dataclass(frozen=True)
class Assessment:
    """How a model fares on a target. It is true if the model runs as it is; else try `optimize(**fix)`."""

    target: str
    blockers: list[Blocker]
    fix: dict[str, Any] | None

    def __bool__(self) -> bool:
        return not self.blockers

    def __str__(self) -> str:
        lines = [f"the model {'runs' if self else 'does not run'} on {self.target} as it is"]
        for blocker in self.blockers:
            verdict = "fixable" if blocker.fix else f"not fixable: {blocker.why_not}"
            lines.append(f"  - {blocker.cause} ({len(blocker.nodes)} node(s); {verdict})")
        return "\n".join(lines)


def _in_turns(run: Callable[..., dict[str, Array]]) -> Callable[..., dict[str, Array]]:
    """A call with other options moves the state to another session, and no call may change it meanwhile."""
    # By process, since a child of `fork` may inherit one that is held.
    locks: dict[int, threading.Lock] = {}

    def call(*arguments: Any) -> dict[str, Array]:
        with locks.setdefault(os.getpid(), threading.Lock()):
            return run(*arguments)

    return call


class Model:
    """One signature of a graph, with its variables, tables and assets. `load` and `from_tf` make one.

    It can be called from any number of threads, pickled, copied, and used after `fork`.
    """

    def __init__(self, native: _native.Model, folder: Folder | None = None, report: str = "") -> None:
        self._native = native
        # Variables and assets are read from here when they are needed.
        self._folder = folder
        self.report = report
        """What the passes did, for a model that `optimize` has given."""

    @functools.cached_property
    def _facts(self) -> dict[str, Any]:
        return dict(json.loads(self._native.describe()))

    def _tensors(self, kind: str) -> dict[str, Tensor]:
        return {
            found["key"]: Tensor(found["dtype"], None if found["shape"] is None else tuple(found["shape"]))
            for found in self._facts[kind]
        }

    @property
    def inputs(self) -> dict[str, Tensor]:
        return self._tensors("inputs")

    @property
    def outputs(self) -> dict[str, Tensor]:
        return self._tensors("outputs")

    @property
    def variables(self) -> dict[str, Tensor]:
        return self._tensors("variables")

    @property
    def ops(self) -> dict[str, int]:
        """How many nodes have each op, in the graph and its functions."""
        return dict(self._facts["ops"])

    @functools.cached_property
    def _input_keys(self) -> list[str]:
        return list(self.inputs)

    @functools.cached_property
    def _run(self) -> Callable[..., dict[str, Array]]:
        run = _in_turns(self._native.run) if self._facts["has_state"] else self._native.run
        # Two threads may get here at once, and must share one lock.
        return vars(self).setdefault("_run", run)  # type: ignore[no-any-return]

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        *,
        backend: Backend = "cpu",
        threads: int | None = None,
        fallback: bool = True,
    ) -> dict[str, Array]:
        """Computes the outputs. The first call builds the kernels.

        A key is an input's, or any tensor's name. Without `fallback`, what has no kernel is refused.
        """
        return self._run(feeds if type(feeds) is dict else dict(feeds or {}), backend, threads, fallback)

    def __call__(self, array: Any, /, *, backend: Backend = "cpu", threads: int | None = None) -> Any:
        """Runs a model that has one input. Gives the only output, or else a dictionary."""
        # A signature's inputs have no order that a caller could rely on.
        if len(self._input_keys) != 1:
            message = f"the model has the inputs {self._input_keys}, not just one"
            raise _errors.refusal(351, message, "give them by name: `model.run({...})`")
        outputs = self._run({self._input_keys[0]: array}, backend, threads, True)
        return outputs.popitem()[1] if len(outputs) == 1 else outputs

    def optimize(
        self,
        pipeline: AnyPath | None = None,
        passes: Passes | None = None,
        target: AnyPath | None = None,
        verify: bool | Mapping[str, Any] = False,
    ) -> Model:
        """A new model: after the pipeline, then the passes, then legalization for the target.

        Without a pipeline or passes, a safe clean-up runs. `verify` runs the model before and after, on
        made-up inputs or on those that it holds, and names the rewrite to blame if they differ.
        """
        feeds = dict(verify) if isinstance(verify, Mapping) else {} if verify else None
        native, report = self._native.optimize(recipe(pipeline, passes, target), feeds)
        return Model(native, self._folder, report)

    def check(self, target: AnyPath) -> Assessment:
        """All that stops it on a TensorFlow such as `tf-1.3`, and what fixes each cause."""
        found = json.loads(self._native.check(os.fspath(target)))
        return Assessment(found["target"], [Blocker(**one) for one in found["blockers"]], found["fix"])

    def save(self, path: AnyPath) -> None:
        """The extension picks the form; a name without one is a SavedModel's folder."""
        self._native.save(path, True)

    def to_tf(self) -> Any:
        """A concrete function of TensorFlow, which takes the inputs by name and gives a dictionary."""
        from . import _tensorflow

        folder = Folder()
        self.save(folder.path / "model")
        loaded = _tensorflow.load_saved_model(folder, "model")
        return _tensorflow.holding(_tensorflow.signature_of(loaded, None), loaded)

    def to_text(self) -> str:
        """The text form, as in a `.rg` file."""
        return self._native.text()

    def _interface(self) -> list[list[tuple[str, str]]]:
        ports = [
            [(found["key"], found["name"]) for found in self._facts[kind]] for kind in ("inputs", "outputs")
        ]
        return [*ports, [(key, name) for key, name in self._facts["targets"]]]

    def __reduce__(self) -> tuple[Any, ...]:
        folder, name = Folder(), "model" if self._facts["needs_folder"] else "model.pb"
        with warnings.catch_warnings():
            # They would be about files that the caller never sees.
            warnings.simplefilter("ignore", _errors.Notice)
            self._native.save(folder.path / name, False)
        state = {
            "name": name,
            "files": folder.files(),
            "interface": self._interface(),
            "changes": self._native.state(),
            "readable": self._facts["readable"],
        }
        return unpickle_model, (PICKLE_VERSION, state)

    def __copy__(self) -> Model:
        """A model with state of its own. What never changes is shared."""
        return Model(
            self._native.restored(self._interface(), self._native.state()), self._folder, self.report
        )

    def __deepcopy__(self, _: Any) -> Model:
        return self.__copy__()

    def __repr__(self) -> str:
        sides = [
            ", ".join(f"{key}: {tensor}" for key, tensor in side.items())
            for side in (self.inputs, self.outputs)
        ]
        return f"<regraft.Model ({sides[0]}) -> ({sides[1]}), {sum(self.ops.values())} nodes>"

    def _repr_html_(self) -> str:
        kinds = ("inputs", "outputs", "variables")
        sections = [
            (kind, [[key, str(tensor)] for key, tensor in self._tensors(kind).items()]) for kind in kinds
        ]
        ops = [[op, str(count)] for op, count in sorted(self.ops.items(), key=lambda pair: -pair[1])]
        assets = [[name] for name in self._facts["assets"]]
        title = f"regraft.Model, {sum(self.ops.values())} nodes"
        return _summary.table(title, [*sections, ("assets", assets), ("ops", ops)])


def unpickle_model(version: int, state: dict[str, Any]) -> Model:
    """Pickles name this function, so it keeps its name and its place."""
    _errors.require_version("model", version, PICKLE_VERSION)
    folder = Folder(state["files"])
    loaded = load(
        folder.path / state["name"], allow_read=[*filter(os.path.exists, state.get("readable", []))]
    )
    return Model(loaded._native.restored(state["interface"], state["changes"]), folder)


def _names(names: str | Sequence[str] | None) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names or [])


def load(
    path: AnyPath,
    *,
    inputs: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    checkpoint: AnyPath | None = None,
    signature: str | None = None,
    tags: str | Sequence[str] | None = None,
    allow_read: AnyPath | Sequence[AnyPath] = (),
) -> Model:
    """Reads a GraphDef, a MetaGraph, a SavedModel or the text form. The arguments are the command's flags."""
    # The working folder may change before the variables are read.
    path, checkpoint = os.path.abspath(path), checkpoint and os.path.abspath(checkpoint)
    names = [_names(inputs), _names(outputs), _names(tags)]
    readable = [allow_read] if isinstance(allow_read, (str, os.PathLike)) else list(allow_read)
    return Model(_native.Model.load(path, names, checkpoint, signature, readable))


def from_tf(
    model: Any,
    input_signature: Any = None,
    *,
    inputs: Any = None,
    outputs: Any = None,
    signature: str | None = None,
) -> Model:
    """Takes a snapshot of a TensorFlow object, with its variables, tables and assets.

    That is a Keras 3 or tf_keras model, a `tf.Module`, a `tf.function`, a concrete function, a loaded
    SavedModel, a `Graph`, a `GraphDef` or a `Session`. `input_signature` holds a `tf.TensorSpec` for each
    argument, where the object does not say. `signature` picks one of a loaded SavedModel's. For a graph or a
    session, `inputs` and `outputs` are tensors or their names, in a list or under keys of your own.
    """
    from . import _export

    return _export.to_model(model, input_signature, inputs, outputs, signature)
