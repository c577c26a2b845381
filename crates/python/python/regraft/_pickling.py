"""Makes TensorFlow's objects pickle. Pickles name the `unpickle_` functions, so those keep their names."""

from __future__ import annotations

import copy
import shutil
import sys
from collections.abc import Callable
from typing import Any

from . import _errors, _native
from ._folders import Files, Folder

PICKLE_VERSION = 1
Reduced = tuple[Any, ...]
_is_enabled = False


def enable_pickle() -> None:
    """Lets pickle, dill and cloudpickle carry TensorFlow's own objects, also deep inside others.

    Those are concrete and traced functions, loaded SavedModels, graphs with their parts, and
    datasets. They come back as TensorFlow's objects, in any process that has regraft and TensorFlow.
    """
    global _is_enabled
    if _is_enabled:
        return
    from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
    from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
    from tensorflow.python.framework.ops import SymbolicTensor
    from tensorflow.python.trackable.autotrackable import AutoTrackable

    from ._tensorflow import tf

    _reduce_with(tf.data.Dataset, _reduce_dataset)
    _reduce_with(ConcreteFunction, lambda function: _reduce_functions(function, [function]))
    _reduce_with(Function, _reduce_traced)
    _reduce_with(AutoTrackable, _reduce_loaded)
    _reduce_with(tf.Graph, _reduce_graph)
    _reduce_with(SymbolicTensor, _reduce_part)
    _reduce_with(tf.Operation, _reduce_part)
    _reduce_with(tf.Variable, _reduce_variable)
    _is_enabled = True


def _reduce_with(kind: Any, reduce: Callable[[Any], Reduced | None]) -> None:
    """For a class and all below it. Where `reduce` gives `None`, an object pickles as it did."""
    before = kind.__reduce_ex__

    def reduce_ex(self: Any, protocol: int) -> Any:
        # `copy` goes by this method too, and TensorFlow relies on what it does.
        is_copy = sys._getframe(1).f_globals is vars(copy)
        return (None if is_copy else reduce(self)) or before(self, protocol)

    kind.__reduce_ex__ = reduce_ex


def _reduce_dataset(dataset: Any) -> Reduced:
    from . import _tensorflow

    steps = _native.Pipeline.from_graph_def(_tensorflow.serialize_dataset(dataset), None)
    return unpickle_dataset, (PICKLE_VERSION, steps.to_graph_def(), dataset.element_spec)


def unpickle_dataset(version: int, graph_def: bytes, element_spec: Any) -> Any:
    from . import _tensorflow

    _errors.require_version("dataset", version, PICKLE_VERSION)
    return _tensorflow.dataset_from_graph(graph_def, element_spec)


def _reduce_traced(function: Any) -> Reduced | None:
    """A function that has no traces is only Python's code."""
    traces = function._list_all_concrete_functions_for_serialization()
    return _reduce_functions(function, traces) if traces else None


def _reduce_functions(function: Any, traces: list[Any]) -> Reduced:
    """The variables travel by themselves, so that one which is also elsewhere in the pickle stays one."""
    from . import _tensorflow

    tf, folder = _tensorflow.tf, Folder()
    holder = tf.Module()
    holder.owners = _tensorflow.owners_of(function)
    variables, others = _tensorflow.captured_by(traces, holder.owners)
    holder.function, holder.weights, holder.others = function, variables, others
    tf.saved_model.save(holder, str(folder.path), signatures={})
    if not others and not holder.owners:
        shutil.rmtree(folder.path / "variables")
    return unpickle_function, (PICKLE_VERSION, folder.files(), variables)


def unpickle_function(version: int, files: Files, variables: list[Any]) -> Any:
    from . import _tensorflow

    _errors.require_version("function", version, PICKLE_VERSION)
    tf, folder = _tensorflow.tf, Folder(files)
    options = tf.saved_model.LoadOptions(
        experimental_skip_checkpoint=not (folder.path / "variables").exists()
    )
    known = {"root": None} | {f"root.weights.{at}": variable for at, variable in enumerate(variables)}
    holder = tf.__internal__.saved_model.load_partial(str(folder.path), known, options=options)["root"]
    return _tensorflow.holding(holder.function, holder, folder)


def _reduce_loaded(loaded: Any) -> Reduced | None:
    from . import _tensorflow

    if not _tensorflow.is_loaded(loaded):
        return None
    for signature in loaded.signatures.values():
        _tensorflow.refuse_hidden_state(signature.graph.as_graph_def(), has_owner=True)
    folder = Folder()
    _tensorflow.tf.saved_model.save(loaded, str(folder.path), dict(loaded.signatures))
    for graph in _tensorflow.parse_saved_model(str(folder.path)).meta_graphs:
        _tensorflow.refuse_callbacks(graph.graph_def)
    return unpickle_saved_model, (PICKLE_VERSION, folder.files())


def unpickle_saved_model(version: int, files: Files) -> Any:
    from . import _tensorflow

    _errors.require_version("SavedModel", version, PICKLE_VERSION)
    return _tensorflow.load_saved_model(Folder(files), ".")


def _reduce_graph(graph: Any) -> Reduced | None:
    from . import _tensorflow

    if graph.building_function:
        return None
    meta = _tensorflow.meta_graph_of(graph, clear_devices=False)
    _tensorflow.refuse_callbacks(meta.graph_def)
    return unpickle_graph, (PICKLE_VERSION, meta.SerializeToString(), graph.seed)


def unpickle_graph(version: int, meta_graph: bytes, seed: int | None) -> Any:
    from tensorflow.python.framework.meta_graph import import_scoped_meta_graph

    from ._tensorflow import tf

    _errors.require_version("graph", version, PICKLE_VERSION)
    with tf.Graph().as_default() as graph:
        graph.seed = seed
        import_scoped_meta_graph(tf.compat.v1.MetaGraphDef.FromString(meta_graph))
    return graph


def _reduce_part(part: Any) -> Reduced | None:
    return None if part.graph.building_function else (unpickle_part, (PICKLE_VERSION, part.graph, part.name))


def unpickle_part(version: int, graph: Any, name: str) -> Any:
    _errors.require_version("tensor", version, PICKLE_VERSION)
    return graph.as_graph_element(name)


def _reduce_variable(variable: Any) -> Reduced | None:
    """An eager one pickles by itself."""
    if not getattr(variable, "_in_graph_mode", False) or variable.graph.building_function:
        return None
    with variable.graph.as_default():
        return unpickle_variable, (PICKLE_VERSION, variable.graph, variable.to_proto())


def unpickle_variable(version: int, graph: Any, definition: Any) -> Any:
    from ._tensorflow import tf

    _errors.require_version("variable", version, PICKLE_VERSION)
    with graph.as_default():
        listed = [*tf.compat.v1.global_variables(), *tf.compat.v1.local_variables()]
        known = {variable.name: variable for variable in listed}
        name = definition.variable_name
        return known[name] if name in known else tf.compat.v1.Variable(variable_def=definition)
