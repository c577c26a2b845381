"""What the modules that handle TensorFlow's objects share. Only functions that are given such import them."""

from __future__ import annotations

import contextlib
import gc
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.data.util import nest
from tensorflow.python.saved_model import nested_structure_coder
from tensorflow.python.saved_model.loader_impl import parse_saved_model
from tensorflow.python.trackable.resource import CapturableResource

from . import _errors
from ._folders import Folder

__all__ = ["parse_saved_model", "tf"]

SERVING = "serving_default"
CALLBACKS = {
    "PyFunc": "tf.numpy_function",
    "PyFuncStateless": "tf.numpy_function",
    "EagerPyFunc": "tf.py_function",
}


def refuse_callbacks(graph_def: Any) -> None:
    functions = graph_def.library.function
    for node in [*graph_def.node, *(node for function in functions for node in function.node_def)]:
        if node.op in CALLBACKS:
            message = f"the graph calls back into Python, through `{CALLBACKS[node.op]}`"
            next_step = (
                "write that function with TensorFlow's ops; elsewhere its token fails, or calls another"
            )
            raise _errors.refusal(_errors.CALLBACK, message, next_step, node.name)


def meta_graph_of(graph: Any, clear_devices: bool) -> Any:
    with unfinalized(graph):
        return tf.compat.v1.train.export_meta_graph(graph=graph, clear_devices=clear_devices)


@contextlib.contextmanager
def unfinalized(graph: Any) -> Iterator[None]:
    """Makes a graph the default one, and lets TensorFlow change it meanwhile."""
    was_finalized = graph.finalized
    graph._unsafe_unfinalize()
    try:
        with graph.as_default():
            yield
    finally:
        if was_finalized:
            graph.finalize()


def holding(owner: Any, *parts: Any) -> Any:
    """Keeps what an object needs alive for as long as it is, without TensorFlow's tracking of attributes."""
    vars(owner).setdefault("_regraft_parts", []).extend(parts)
    return owner


def load_saved_model(folder: Folder, name: str) -> Any:
    return holding(tf.saved_model.load(str(folder.path / name)), folder)


def is_loaded(thing: Any) -> bool:
    """Whether it is what `tf.saved_model.load` gives. Its class is made anew each time."""
    return "tensorflow_git_version" in getattr(thing, "__dict__", ()) and hasattr(thing, "signatures")


def signature_of(loaded: Any, key: str | None) -> Any:
    keys = list(loaded.signatures)
    key = key or (keys[0] if len(keys) == 1 else SERVING)
    if key not in keys:
        raise _errors.refusal(
            132, f"the model has no signature `{key}`", f"pass one of {keys} as `signature=`"
        )
    return loaded.signatures[key]


def owners_of(function: Any) -> list[Any]:
    """The loaded models that a signature is known to belong to."""
    return [part for part in getattr(function, "__dict__", {}).get("_regraft_parts", []) if is_loaded(part)]


def refuse_hidden_state(graph_def: Any, has_owner: bool) -> None:
    """A function of a TensorFlow 1 model finds some state by name, where TensorFlow 2 does not save it."""
    is_filled = has_owner or any("Initialize" in node.op or "Import" in node.op for node in graph_def.node)
    for node in graph_def.node:
        if node.op in ("Variable", "VariableV2") or ("HashTable" in node.op and not is_filled):
            message = f"TensorFlow 2 cannot save what this `{node.op}` of a TensorFlow 1 model holds"
            next_step = "open the model's folder with `regraft.load`"
            raise _errors.refusal(_errors.BAD_ARGUMENT, message, next_step, node.name)


def captured_by(functions: Iterable[Any], owners: list[Any]) -> tuple[list[Any], list[Any]]:
    """What a SavedModel must track for concrete functions: their variables, and their tables and assets."""
    variables, tensors = {}, {}
    for function in functions:
        graph_def = function.graph.as_graph_def()
        refuse_callbacks(graph_def)
        refuse_hidden_state(graph_def, bool(owners))
        variables.update({id(variable.handle): variable for variable in function.variables})
        tensors.update(
            {id(one): one for one in function.captured_inputs if one.dtype in (tf.resource, tf.string)}
        )
    if tensors.keys() <= variables.keys():
        return list(variables.values()), []
    # A function holds only their handles, and nothing leads back from those.
    others = []
    for thing in gc.get_objects():
        kind = type(thing)
        if issubclass(kind, CapturableResource) and id(vars(thing).get("_resource_handle_value")) in tensors:
            others.append(thing)
        elif issubclass(kind, tf.saved_model.Asset) and id(vars(thing).get("_path")) in tensors:
            others.append(thing)
        elif issubclass(kind, tf.Variable) and id(vars(thing).get("_handle")) in tensors:
            variables.setdefault(id(thing.handle), thing)
    return list(variables.values()), others


def encode_spec(element_spec: Any) -> bytes:
    try:
        with warnings.catch_warnings():
            # TensorFlow warns that the type of `None` must be registered, which it always is.
            warnings.simplefilter("ignore")
            return bytes(nested_structure_coder.encode_structure(element_spec).SerializeToString())
    except (nested_structure_coder.NotEncodableError, TypeError) as error:
        message = f"cannot save the structure {element_spec}"
        raise _errors.refusal(803, message, "use tuples, and dictionaries whose keys are strings") from error


def decode_spec(encoded: bytes) -> Any:
    return nested_structure_coder.decode_proto(
        nested_structure_coder.struct_pb2.StructuredValue.FromString(encoded)
    )


def _notice_lost_orders(dataset: Any) -> None:
    pending = {id(dataset): dataset} if tf.executing_eagerly() else {}
    while pending:
        _, step = pending.popitem()
        pending.update({id(earlier): earlier for earlier in step._inputs()})
        if getattr(step, "_reshuffle_each_iteration", None) is False and step._seed == step._seed2 == 0:
            problem = "a shuffle keeps one order but has no seed, so each copy will draw another"
            return _errors.warn(
                [f"{problem}, and splits made with `take` and `skip` will overlap; give it a seed"]
            )


def serialize_dataset(dataset: Any) -> bytes:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"expected a tf.data.Dataset, found {type(dataset).__name__}")
    _notice_lost_orders(dataset)
    policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    graph = dataset._as_serialized_graph(strip_device_assignment=True, external_state_policy=policy)
    if tf.executing_eagerly():
        return bytes(graph.numpy())
    with tf.compat.v1.Session(graph=graph.graph) as fresh:
        return bytes((tf.compat.v1.get_default_session() or fresh).run(graph))


def dataset_from_graph(graph_def: bytes, element_spec: Any) -> Any:
    with tf.device("CPU"):
        return tf.data.experimental.from_variant(
            tf.raw_ops.DatasetFromGraph(graph_def=graph_def), element_spec
        )


def components(dataset: Any) -> Iterator[list[Any]]:
    """Each element's arrays, as the native module takes them."""
    for element in dataset:
        yield [_arrays(value) for value in nest.flatten(element) if value is not None]


def _arrays(value: Any) -> Any:
    if isinstance(value, tf.RaggedTensor):
        return "ragged", [value.flat_values, *value.nested_row_splits]
    if isinstance(value, tf.SparseTensor):
        return "sparse", [value.indices, value.values, value.dense_shape]
    return value
