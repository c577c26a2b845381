"""Batch inference on a Dask cluster. It needs the extra `regraft[dask]`, and regraft on each worker."""

from __future__ import annotations

import collections
import hashlib
import math
import pickle
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _errors
from ._arrays import Array
from ._model import Backend, Model
from .data import Pipeline

__all__ = ["predict", "submit"]

Outputs = dict[str, Array]
Feeder = Callable[[Any], Any]

# The models that this worker has compiled, by the hash of their pickles, the latest last.
_models: collections.OrderedDict[str, Model] = collections.OrderedDict()
_models_lock = threading.Lock()
_MOST_MODELS = 2


def _model(token: str, pickled: bytes) -> Model:
    with _models_lock:
        if token not in _models:
            _models[token] = pickle.loads(pickled)
        _models.move_to_end(token)
        while len(_models) > _MOST_MODELS:
            _models.popitem(last=False)
        return _models[token]


def _feeds(model: Model, element: Any) -> dict[str, Any]:
    """A dictionary feeds the inputs that it names, and an array the only one. A label may follow it."""
    keys, first = list(model.inputs), element[0] if isinstance(element, tuple) and element else element
    if isinstance(first, Mapping):
        return {key: first[key] for key in keys if key in first}
    if len(keys) != 1 or isinstance(first, tuple):
        message = f"the elements do not say which of {keys} each array is for"
        raise _errors.refusal(351, message, "pass a `feed=` that makes a dictionary of an element")
    return {keys[0]: first}


def _run_shard(
    token: str, pickled: bytes, shard: Pipeline, feed: Feeder | None, options: Any
) -> list[Outputs]:
    model = _model(token, pickled)
    return [model.run(_feeds(model, feed(element) if feed else element), **options) for element in shard]


def _unchanged(pickled: bytes) -> bytes:
    return pickled


def _shards(pipeline: Pipeline, count: int) -> list[Pipeline]:
    if pipeline._lacks_seeds():
        # Each worker would draw another order, and elements would be lost or repeated.
        _errors.warn(["the pipeline's missing seeds are pinned, so that its shards agree"])
        pipeline = pipeline.optimize(passes="pin-seeds")
    return [pipeline.shard(count, index) for index in range(count)]


def submit(
    client: Any,
    model: Model,
    shards: Sequence[Pipeline],
    *,
    feed: Feeder | None = None,
    backend: Backend = "cpu",
    threads: int = 1,
) -> list[Any]:
    """A future for each pipeline, of the list of the model's outputs for its elements.

    Each worker compiles the model once. If one is lost, Dask runs its shards again on another.
    """
    if model._facts["has_state"]:
        message = "the model changes a variable or a table, so each worker would give other results"
        raise _errors.refusal(_errors.BAD_ARGUMENT, message, "make its state an input with `state-to-io`")
    if model._facts["is_random"]:
        _errors.warn(["the model draws random numbers, so its results depend on which worker gets a shard"])
    if any(shard.count == math.inf for shard in shards):
        raise _errors.refusal(785, "the pipeline never ends", "say how many elements with `take`")
    pickled = pickle.dumps(model)
    token = hashlib.sha256(pickled).hexdigest()
    # The result of a task, unlike scattered data, can be made again after the worker that held it is lost.
    shared = client.submit(_unchanged, pickled, key=f"regraft-model-{token}")
    alone = [shard.with_options(threads=threads) for shard in shards]
    options = {"backend": backend, "threads": threads}
    return [client.submit(_run_shard, token, shared, shard, feed, options, pure=False) for shard in alone]


def _in_turn(lists: list[list[Outputs]]) -> Iterator[Outputs]:
    for at in range(max(map(len, lists))):
        yield from (results[at] for results in lists if at < len(results))


def predict(
    client: Any,
    model: Model,
    pipeline: Pipeline | Sequence[Pipeline],
    *,
    shards: int | None = None,
    feed: Feeder | None = None,
    backend: Backend = "cpu",
    threads: int = 1,
) -> Outputs:
    """Runs a model on each batch of a pipeline, and joins the outputs in the order of a single process.

    One pipeline is cut into `shards`, by default two for each of the cluster's threads; each worker still
    reads all its records. A list of pipelines, such as one for each file, is taken as the shards. `feed`
    makes the model's inputs of an element, where it is not they or a tuple that starts with them.
    """
    if shards is not None and shards < 1:
        raise ValueError("there must be at least one shard")
    count = shards or max(1, 2 * sum(client.nthreads().values()))
    parts = _shards(pipeline, count) if isinstance(pipeline, Pipeline) else pipeline
    lists = client.gather(submit(client, model, parts, feed=feed, backend=backend, threads=threads))
    ordered = (
        list(_in_turn(lists)) if isinstance(pipeline, Pipeline) else [one for own in lists for one in own]
    )
    if not ordered:
        raise _errors.refusal(
            _errors.BAD_ARGUMENT, "the pipeline has no elements", "see that it finds its files"
        )
    return {key: np.concatenate([np.atleast_1d(outputs[key]) for outputs in ordered]) for key in ordered[0]}
