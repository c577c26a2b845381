from __future__ import annotations

import functools
import json
from typing import Any

from .. import _errors, _native, _summary
from .._folders import AnyPath
from .._model import Backend
from .._passes import Passes, recipe
from . import _nesting

PICKLE_VERSION = 1

# The backend, the threads, and whether damage is skipped.
Settings = tuple[str, "int | None", bool]


class Pipeline:
    """The steps of a tf.data pipeline. As with a dataset, each `iter` of it is the next epoch.

    Elements are NumPy's arrays and scalars, `Ragged` or `Sparse`, nested as they were. A copy or a pickle
    starts at the first epoch; to go on from the middle, pickle the iterator.
    """

    def __init__(self, native: _native.Pipeline, settings: Settings = ("cpu", None, False)) -> None:
        self._native = native.with_settings(settings)
        self._settings = settings

    @functools.cached_property
    def _pack(self) -> _nesting.Packer:
        return _nesting.packer(json.loads(self._native.nesting()))

    @property
    def element_spec(self) -> Any:
        """The structure of an element, with a `regraft.Tensor` for each component."""
        return _nesting.types(json.loads(self._native.nesting()))

    @property
    def count(self) -> int | float | None:
        """How many elements an epoch has: a number, `math.inf`, or `None` if only a run can tell."""
        count, is_endless = self._native.count()
        return float("inf") if is_endless else count

    def describe(self) -> dict[str, Any]:
        """Its steps, element types, files, seeds and warnings, as `regraft data show --json` gives them."""
        return dict(json.loads(self._native.describe()))

    def __iter__(self) -> Iterator:
        return Iterator(self, None)

    def resume(self, position: bytes) -> Iterator:
        """Goes on from an `Iterator.position`, which may come from another process."""
        return Iterator(self, position)

    def with_options(
        self, *, backend: Backend | None = None, threads: int | None = None, skip_damaged: bool | None = None
    ) -> Pipeline:
        """The same steps, with these options changed. Skipped records count in `Iterator.skipped`."""
        old = self._settings
        skips = old[2] if skip_damaged is None else skip_damaged
        return Pipeline(self._native, (backend or old[0], old[1] if threads is None else threads, skips))

    def with_root(self, root: AnyPath) -> Pipeline:
        """The same steps, for files that are now in this folder."""
        return Pipeline(self._native.with_root(root), self._settings)

    def shard(self, count: int, index: int) -> Pipeline:
        """Every `count`th element from `index` on. The last maps and batches skip the work for the others."""
        if count > 1 and self._lacks_seeds():
            problem = "a random step has no seed, so shards may lose and repeat elements"
            _errors.warn([f"{problem}; first call `optimize(passes='pin-seeds')`"])
        return Pipeline(self._native.shard(count, index), self._settings)

    def _lacks_seeds(self) -> bool:
        return any([0, 0] in step["seeds"] for step in self.describe()["steps"])

    def optimize(self, pipeline: AnyPath | None = None, passes: Passes | None = None) -> Pipeline:
        """The steps after passes, such as `fuse-steps`, `pin-seeds` or `move-paths`."""
        return Pipeline(self._native.optimize(recipe(pipeline, passes, None)), self._settings)

    def save(self, path: AnyPath) -> None:
        """Writes the steps as one small file, whose usual extension is `.rgd`."""
        self._native.save(path)

    def to_tf(self) -> Any:
        """A `tf.data.Dataset`."""
        from .. import _tensorflow

        element_spec = _tensorflow.decode_spec(self._native.element_spec())
        return _tensorflow.dataset_from_graph(self._native.to_graph_def(), element_spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_pipeline, (PICKLE_VERSION, self._native.to_bytes(), self._settings)

    def __copy__(self) -> Pipeline:
        return Pipeline(self._native, self._settings)

    def __repr__(self) -> str:
        described = self.describe()
        steps = " -> ".join(step["kind"] for step in described["steps"] if step["depth"] == 0)
        return f"<regraft.data.Pipeline {steps}: {described['element']}>"

    def _repr_html_(self) -> str:
        described = self.describe()
        steps = [[step["kind"], " ".join(step["settings"]), step["element"]] for step in described["steps"]]
        lists = [(key, [[line] for line in described[key]]) for key in ("files", "notices")]
        return _summary.table(f"regraft.data.Pipeline of {described['element']}", [("steps", steps), *lists])


class Iterator:
    """One epoch of a pipeline. A copy or a pickle of it gives exactly the elements that are still to come."""

    def __init__(self, pipeline: Pipeline, position: bytes | None) -> None:
        self._pipeline = pipeline
        self._native = pipeline._native.elements(position)

    @property
    def pipeline(self) -> Pipeline:
        """Its steps, whose next `iter` is the epoch after this one."""
        return self._pipeline

    @property
    def skipped(self) -> int:
        """How many damaged records lay before the elements so far."""
        return self._native.skipped()

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        components = self._native.next()
        if components is None:
            raise StopIteration
        return self._pipeline._pack(map(_nesting.value, components))

    def position(self) -> bytes:
        """What `Pipeline.resume` needs to go on from here."""
        return self._native.position()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_iterator, (PICKLE_VERSION, self._pipeline.__copy__(), self.position())


def unpickle_pipeline(version: int, steps: bytes, settings: Settings) -> Pipeline:
    """Pickles name this function, so it keeps its name and its place."""
    _errors.require_version("pipeline", version, PICKLE_VERSION)
    return Pipeline(_native.Pipeline.from_bytes(steps), settings)


def unpickle_iterator(version: int, pipeline: Pipeline, position: bytes) -> Iterator:
    """Pickles name this function, so it keeps its name and its place."""
    _errors.require_version("iterator", version, PICKLE_VERSION)
    return pipeline.resume(position)


def load(path: AnyPath, *, root: AnyPath | None = None) -> Pipeline:
    """Reads what `Pipeline.save` has written, or a pipeline's GraphDef. `root` is where its files are now."""
    pipeline = Pipeline(_native.Pipeline.open(path))
    return pipeline if root is None else pipeline.with_root(root)


def from_tf(dataset: Any) -> Pipeline:
    """The steps of a `tf.data.Dataset`, with the tensors, tables and variables that they capture."""
    from .. import _tensorflow

    graph_def = _tensorflow.serialize_dataset(dataset)
    return Pipeline(_native.Pipeline.from_graph_def(graph_def, _tensorflow.encode_spec(dataset.element_spec)))
