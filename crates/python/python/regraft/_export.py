"""Makes a model of one of TensorFlow's objects, by having TensorFlow write it."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from tensorflow.python.eager.wrap_function import WrappedFunction
from tensorflow.python.util import nest

from . import _errors, _tensorflow
from ._folders import Folder
from ._model import Model, load
from ._tensorflow import tf

v1 = tf.compat.v1


def to_model(thing: Any, input_signature: Any, inputs: Any, outputs: Any, signature: str | None) -> Model:
    folder = Folder()
    if isinstance(thing, (tf.Graph, v1.GraphDef)):
        return _of_graph(thing, inputs, outputs, folder)
    if isinstance(thing, (v1.Session, v1.InteractiveSession)):
        _save_session(thing, inputs, outputs, folder)
        return Model(load(folder.path / "model")._native, folder)
    if inputs is not None or outputs is not None:
        raise TypeError("`inputs` and `outputs` are for a graph or a session; a function has its own")

    function, holder = _concrete(thing, input_signature, signature), tf.Module()
    holder.owners = [thing] if _tensorflow.is_loaded(thing) else _tensorflow.owners_of(thing)
    holder.state = _tensorflow.captured_by([function], holder.owners)
    tf.saved_model.save(holder, str(folder.path / "model"), {_tensorflow.SERVING: _as_signature(function)})
    return Model(load(folder.path / "model")._native, folder)


def _is_keras(thing: Any) -> bool:
    packages = [sys.modules.get(name) for name in ("keras", "tf_keras")]
    return any(package and isinstance(thing, package.layers.Layer) for package in packages)


def _needs_signature(thing: Any) -> Exception:
    message = f"the types of the arguments of this {type(thing).__name__} are not known"
    return _errors.refusal(_errors.BAD_ARGUMENT, message, "pass `input_signature=[tf.TensorSpec(...)]`")


def _concrete(thing: Any, input_signature: Any, signature: str | None) -> Any:
    specs = [input_signature] if isinstance(input_signature, (tf.TypeSpec, Mapping)) else input_signature
    if isinstance(thing, tf.types.experimental.ConcreteFunction):
        return thing
    if _tensorflow.is_loaded(thing) and (signature or (specs is None and thing.signatures)):
        return _tensorflow.signature_of(thing, signature)
    if _is_keras(thing):
        return _trace_keras(thing, specs)
    if not callable(thing):
        raise TypeError(f"cannot make a model of a {type(thing).__name__}; pass the method to call")
    calls = (thing, thing.__call__)
    function = next(
        (one for one in calls if isinstance(one, tf.types.experimental.PolymorphicFunction)), None
    )
    if specs is not None:
        return (function or tf.function(thing)).get_concrete_function(*specs)
    traces = function._list_all_concrete_functions_for_serialization() if function else []
    if len(traces) != 1:
        raise _needs_signature(thing)
    return traces[0]


def _trace_keras(model: Any, specs: Any) -> Any:
    def spec(tensor: Any) -> Any:
        return tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name.partition(":")[0])

    if specs is None:
        # The first two keep the nesting, in Keras 3 and in tf_keras.
        found = (getattr(model, name, None) for name in ("_inputs_struct", "_nested_inputs", "inputs"))
        symbolic = next((one for one in found if one is not None), None)
        if symbolic is None:
            raise _needs_signature(model)
        is_alone = isinstance(symbolic, list) and len(symbolic) == 1
        specs = [tf.nest.map_structure(spec, symbolic[0] if is_alone else symbolic)]

    def call(*arguments: Any) -> Any:
        results, names = model(*arguments, training=False), getattr(model, "output_names", None)
        flat = results if isinstance(results, (list, tuple)) else [results]
        is_named = names and len(set(names)) == len(flat) and all(map(tf.is_tensor, flat))
        return dict(zip(names or [], flat, strict=True)) if is_named else results

    return tf.function(call).get_concrete_function(*specs)


def _key(path: tuple[Any, ...]) -> str | None:
    """The way to a tensor, from the first dictionary on it."""
    starts = [at for at, part in enumerate(path) if isinstance(part, str)]
    return "/".join(map(str, path[starts[0] :])) if starts else None


def _input_keys(function: Any, placeholders: list[Any]) -> list[str]:
    """What a caller knows each input by: its key in a dictionary, else the name of its spec or parameter."""
    keywords = function._arg_keywords or []
    if isinstance(function, WrappedFunction) and len(keywords) == len(placeholders):
        return list(keywords)
    paths = nest.flatten_with_tuple_paths(function.structured_input_signature, expand_composites=True)
    specs = [(path, spec) for path, spec in paths if isinstance(spec, tf.TensorSpec)]
    if len(specs) != len(placeholders):
        return [one.op.name for one in placeholders]
    pairs = zip(specs, placeholders, strict=True)
    return [_key(path) or spec.name or one.op.name for (path, spec), one in pairs]


def _as_signature(function: Any) -> Any:
    """A function of named tensors that gives a flat dictionary."""
    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    for one in (one for one in placeholders if one.dtype in (tf.resource, tf.variant)):
        message = f"the argument `{one.op.name}` is a {one.dtype.name}, which no array can stand for"
        raise _errors.refusal(_errors.BAD_ARGUMENT, message, "let the function capture it instead")
    # TensorFlow gives each input's node the name of its key.
    keys = _distinct(
        [re.sub(r"[^\w./-]", "_", key, flags=re.ASCII) for key in _input_keys(function, placeholders)]
    )
    specs = [tf.TensorSpec(one.shape, one.dtype, key) for one, key in zip(placeholders, keys, strict=True)]

    def served(*tensors: Any) -> dict[str, Any]:
        results = function._call_flat(list(tensors), function.captured_inputs)
        paths = nest.flatten_with_tuple_paths(results, expand_composites=True)
        found = [(path, tensor) for path, tensor in paths if tf.is_tensor(tensor)]
        names = _distinct([_key(path) or f"output_{at}" for at, (path, _) in enumerate(found)])
        return {name: tensor for name, (_, tensor) in zip(names, found, strict=True)}

    return tf.function(served, autograph=False).get_concrete_function(*specs)


def _distinct(names: list[str]) -> list[str]:
    return [name if name not in names[:at] else f"{name}_{at}" for at, name in enumerate(names)]


def _keyed(tensors: Any) -> list[tuple[str, str]]:
    """Pairs of a key and a tensor's name."""
    listed = [] if tensors is None else tensors if isinstance(tensors, (list, tuple, Mapping)) else [tensors]
    pairs = listed.items() if isinstance(listed, Mapping) else [(None, one) for one in listed]
    names = [(key, str(getattr(one, "name", one)).removesuffix(":0")) for key, one in pairs]
    return [(key or name, name) for key, name in names]


def _of_graph(graph: Any, inputs: Any, outputs: Any, folder: Folder) -> Model:
    meta = _tensorflow.meta_graph_of(graph, clear_devices=True) if isinstance(graph, tf.Graph) else None
    _tensorflow.refuse_callbacks(meta.graph_def if meta else graph)
    (folder.path / "graph").write_bytes((meta or graph).SerializeToString())
    ports = [_keyed(inputs), _keyed(outputs)]
    model = load(
        folder.path / "graph", inputs=[name for _, name in ports[0]], outputs=[name for _, name in ports[1]]
    )

    def keyed(side: list[tuple[str, str]], wanted: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(key, name) for own, name in side for key in [k for k, n in wanted if n == own] or [own]]

    interface = list(map(keyed, model._interface(), [ports[0], ports[1], ports[1]]))
    return Model(model._native.restored(interface, model._native.state()), folder)


@contextlib.contextmanager
def _borrowed(graph: Any) -> Iterator[None]:
    """Lets nodes be added to a graph, even a finalized one, and then restores its collections."""
    collections = {key: graph.get_collection(key) for key in graph.get_all_collection_keys()}
    with _tensorflow.unfinalized(graph):
        try:
            yield
        finally:
            for key in graph.get_all_collection_keys():
                graph.get_collection_ref(key)[:] = collections.get(key, [])


def _save_session(session: Any, inputs: Any, outputs: Any, folder: Folder) -> None:
    graph = session.graph
    interface = _of_graph(graph, inputs, outputs, Folder())._interface()
    sides = [
        {key: graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for key, name in side}
        for side in interface[:2]
    ]
    with _borrowed(graph):
        variables = [
            *v1.global_variables(),
            *v1.local_variables(),
            *v1.get_collection(v1.GraphKeys.SAVEABLE_OBJECTS),
        ]
        # Those without a value, such as a metric's, matter only if an output needs them.
        unset = session.run(v1.report_uninitialized_variables())
        variables = [one for one in variables if one.name.removesuffix(":0").encode() not in unset.tolist()]
        builder = v1.saved_model.Builder(str(folder.path / "model"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {_tensorflow.SERVING: v1.saved_model.predict_signature_def(*sides)},
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            clear_devices=True,
            main_op=v1.tables_initializer(),
            saver=v1.train.Saver(variables, allow_empty=True),
        )
        builder.save()
