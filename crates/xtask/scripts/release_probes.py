"""Finds, by running them, the uses of an op that a release's kernel table allows and its CPU kernel does not.

Each run has a forked process of its own, since some end in an abort. A use counts only if the op's plain
use works, so a faulty example records nothing.
"""

import itertools
import os
import pickle
import string
import sys
from typing import Any, Dict, FrozenSet, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np
import tensorflow
from release_examples import AXES, LAYOUTS, RANKS, WINDOWED, Example, example_of, grid
from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import op_def_registry, ops
from tensorflow.python.ops import state_ops

tf = tensorflow.compat.v1 if hasattr(tensorflow.compat, "v1") else tensorflow

# The types that each attribute may have; an attribute that is left out may have any.
Kernel = Dict[str, FrozenSet[int]]
Types = Dict[str, int]

FLOAT, INT32, INT64 = types_pb2.DT_FLOAT, types_pb2.DT_INT32, types_pb2.DT_INT64
NUMBER_TYPES = "bool half float double int8 int16 int32 int64 uint8 uint16 uint32 uint64 complex64 complex128"
STRING = types_pb2.DT_STRING
HIGHEST_RANK = 9


class Outcome(NamedTuple):
    failure: Optional[str]
    results: List[Any]


def type_name(code: int) -> str:
    return str(types_pb2.DataType.Name(code))[3:].lower()


def data_types() -> List[int]:
    """The release's number types that NumPy can hold."""
    names = {"DT_" + name.upper() for name in NUMBER_TYPES.split()}
    return sorted(code for name, code in types_pb2.DataType.items() if name in names)


def has_kernel(kernels: List[Kernel], types: Types) -> bool:
    return any(all(types.get(attr) in allowed for attr, allowed in kernel.items()) for kernel in kernels)


def set_attr(attr: Any, value: Any) -> None:
    if isinstance(value, bool):
        attr.b = value
    elif isinstance(value, int):
        attr.i = value
    elif isinstance(value, str):
        attr.s = value.encode()
    else:
        attr.list.i.extend(value)


def plain_session() -> Any:
    """A session that runs a graph as it is written."""
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    if hasattr(config.graph_options.rewrite_options, "disable_meta_optimizer"):
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(config=config)


def run_here(op: Any, example: Example, types: Types, fed: bool) -> List[Any]:
    """Imports the node as a model's would be. Shape functions read constant operands, kernels fed ones."""
    feeds = {}
    with tf.Graph().as_default() as graph:
        operands = []
        for arg, value in zip(op.input_arg, example.operands):
            if callable(value):
                operands.append(value(graph))
                continue
            dtype = tf.as_dtype(types.get(arg.type_attr, arg.type))
            for item in value if arg.number_attr else [value]:
                array = np.asarray(item).astype(dtype.as_numpy_dtype)
                if arg.is_ref:
                    operands.append(tf.assign(state_ops.variable_op_v2(array.shape, dtype), array))
                elif fed:
                    operands.append(tf.placeholder(dtype, array.shape))
                    feeds[operands[-1].name] = array
                else:
                    operands.append(tf.constant(array, dtype))
        graph_def = graph.as_graph_def()
    node = graph_def.node.add(name="probe", op=op.name, input=[operand.name for operand in operands])
    for name, code in types.items():
        node.attr[name].type = code
    for name, value in example.attrs.items():
        set_attr(node.attr[name], value)
    with tf.Graph().as_default() as graph, plain_session() as session:
        tf.import_graph_def(graph_def, name="")
        probe = graph.get_operation_by_name("probe")
        return [np.asarray(result).tolist() for result in session.run([probe, *probe.outputs], feeds)[1:]]


def run_in_child(op: Any, example: Example, types: Types) -> Outcome:
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            outcome = Outcome(None, [run_here(op, example, types, fed) for fed in (False, True)])
        except Exception as error:
            outcome = Outcome("rejects", [str(error)])
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(outcome, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as reply:
        data = reply.read()
    os.waitpid(child, 0)
    return Outcome(*pickle.loads(data)) if data else Outcome("aborts", [])


def index_attrs(op: Any) -> List[str]:
    """The type attributes that take int32 and int64, and no floats."""
    allowed = {attr.name: set(attr.allowed_values.list.type) for attr in op.attr if attr.type == "type"}
    return [name for name, types in allowed.items() if {INT32, INT64} <= types and FLOAT not in types]


def plain_types(op: Any) -> Iterator[Types]:
    """Type attributes for an everyday use of the op, the likeliest first."""
    indices = index_attrs(op)
    names = [attr.name for attr in op.attr if attr.type == "type"]
    choices = [
        (INT32, INT64) if name in indices else (FLOAT, INT32, INT64, types_pb2.DT_BOOL) for name in names
    ]
    return (dict(zip(names, codes)) for codes in itertools.product(*choices))


def index_limits(op: Any, kernels: List[Kernel], example: Example, plain: Types) -> Iterator[str]:
    """Tries the other index type for each such attribute, on the first data type that has both kernels."""
    for attr in index_attrs(op):
        other = INT64 if plain[attr] == INT32 else INT32
        for types in plain_types(op):
            changed = {**types, attr: other}
            if types[attr] == other or not (has_kernel(kernels, types) and has_kernel(kernels, changed)):
                continue
            expected = run_in_child(op, example, types)
            if expected.failure:
                continue
            found = run_in_child(op, example, changed)
            differs = not op.is_stateful and repr(found.results) != repr(expected.results)
            if found.failure or differs:
                yield f"{found.failure or 'miscomputes'}:{attr}={type_name(other)}"
            break


def data_limits(op: Any, kernels: List[Kernel], example: Example, plain: Types) -> Iterator[str]:
    """A kernel that is registered for every type may still be written for a few."""
    for attr in op.attr:
        if plain.get(attr.name) != FLOAT or any(attr.name in kernel for kernel in kernels):
            continue
        allowed = [code for code in data_types() if code in (attr.allowed_values.list.type or [code])]
        failures = [(run_in_child(op, example, {**plain, attr.name: code}).failure, code) for code in allowed]
        for kind in ("aborts", "rejects"):
            names = [type_name(code) for failure, code in failures if failure == kind]
            if names:
                yield f"{kind}:{attr.name}={','.join(names)}"


def variations(op: Any, example: Example) -> Iterator[Tuple[str, Example]]:
    """Uses that differ from the example in one way, each with the condition that describes it."""
    operands, attrs = example
    declared = {attr.name: attr for attr in op.attr}
    if op.name in LAYOUTS and "data_format" in declared:
        for layout in declared["data_format"].allowed_values.list.s or [b"NCHW"]:
            if layout in (b"NCHW", b"NCDHW"):
                yield (
                    f'data_format="{layout.decode()}"',
                    Example(operands, {**attrs, "data_format": layout.decode()}),
                )
    if op.name in AXES:
        at = AXES[op.name]
        negative = np.asarray(operands[at]) - 2
        yield (
            f"negative({op.input_arg[at].name})",
            Example([*operands[:at], negative, *operands[at + 1 :]], attrs),
        )
    if op.name == "Conv2D":
        yield "grouped", Example([grid(1, 4, 4, 4), grid(1, 1, 2, 4)], attrs)
    if op.name == "GatherV2" and "batch_dims" in declared:
        for count in range(1, 4):
            whole = Example([grid(*[2] * 4), np.ones([2] * count), count], {"batch_dims": count})
            yield f"batch_dims={count}&rank(indices)<{count + 1}", whole
    if op.name in ("Softmax", "LogSoftmax"):
        yield "rank(logits)<2", Example([grid(3)], attrs)
    if op.name.startswith("FusedBatchNorm") and "Grad" not in op.name:
        yield "is_training=true&nonempty(mean)", Example(operands, {"is_training": True})


def wrong_results(op: Any, example: Example, plain: Types) -> Iterator[str]:
    """Uses that run, and whose result can be told to be wrong without a second release."""
    operands, attrs = example
    if op.name in WINDOWED:
        # A window of one element is never padded, so both paddings mean the same.
        axes = len(attrs["strides"]) - 2
        operands = [grid(1, *[6] * axes, 2), *operands[1:]]
        same, valid = (
            run_in_child(
                op, Example(operands, {**attrs, "strides": [1, *[3] * axes, 1], "padding": padding}), plain
            )
            for padding in ("SAME", "VALID")
        )
        if same != valid:
            yield f'{same.failure or "miscomputes"}:padding="SAME"&gaps'
    if op.name.startswith("FusedBatchNorm") and "Grad" not in op.name:
        if any(results[1:3] != operands[3:5] for results in run_in_child(op, example, plain).results):
            yield "miscomputes:is_training=false&used(batch_mean)"


def rank_limit(op: Any, plain: Types) -> Iterator[str]:
    for rank in range(3, HIGHEST_RANK + 1):
        failure = run_in_child(op, Example(RANKS[op.name](rank), {}), plain).failure
        if failure:
            yield f"{failure}:rank({op.input_arg[0].name})>{rank - 1}"
            return


def cast_limits(op: Any) -> Iterator[str]:
    """Cast has one kernel, which picks a conversion only when it is built."""
    for source in data_types():
        failing = [
            type_name(to)
            for to in data_types()
            if run_in_child(op, Example([[1]], {}), {"SrcT": source, "DstT": to}).failure
        ]
        if failing:
            yield f"rejects:SrcT={type_name(source)}&DstT={','.join(failing)}"


def table_limits(op: Any) -> Iterator[str]:
    """TensorFlow 2 fills constant tables with the op that once served only mutable ones."""

    def failure_on(table: str) -> Optional[str]:
        attrs = {"key_dtype": tf.AttrValue(type=STRING), "value_dtype": tf.AttrValue(type=INT64)}

        def handle(graph: Any) -> Any:
            return graph.create_op(table, [], [tf.resource], attrs=attrs).outputs[0]

        return run_in_child(op, Example([handle, [b"a"], [2]], {}), {"Tin": STRING, "Tout": INT64}).failure

    failure = failure_on("HashTableV2")
    if failure and failure_on("MutableHashTableV2") is None:
        yield f"{failure}:from(table_handle,HashTableV2)"


def name_punctuation() -> str:
    """The characters, other than letters and digits, that the importer takes inside a node's name."""

    def imports(name: str) -> bool:
        try:
            with tf.Graph().as_default():
                tf.import_graph_def(tf.GraphDef(node=[tf.NodeDef(name=name, op="NoOp")]), name="")
        except ValueError:
            return False
        return True

    return "".join(mark for mark in string.punctuation if imports(f"a{mark}b"))


def find_limits(op: Any, kernels: List[Kernel]) -> List[str]:
    # Before it used the C API, Python's importer knew only the ops that Python has functions for.
    if not getattr(ops, "_USE_C_API", True) and op.name not in op_def_registry.get_registered_ops():
        return ["rejects:*"]
    if op.name == "Cast":
        return list(cast_limits(op))
    if op.name == "LookupTableImportV2":
        return list(table_limits(op))
    example = example_of(op)
    if example is None or not kernels:
        return []
    candidates = itertools.islice((types for types in plain_types(op) if has_kernel(kernels, types)), 4)
    plain = next((types for types in candidates if not run_in_child(op, example, types).failure), None)
    if plain is None:
        print(f"note: the example of {op.name} does not run, so its limits are not recorded", file=sys.stderr)
        return []
    limits = [*index_limits(op, kernels, example, plain), *data_limits(op, kernels, example, plain)]
    for condition, variation in variations(op, example):
        failure = run_in_child(op, variation, plain).failure
        if failure:
            limits.append(f"{failure}:{condition}")
    limits += wrong_results(op, example, plain)
    if op.name in RANKS:
        limits += rank_limit(op, plain)
    return limits
