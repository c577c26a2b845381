"""What a family of graphs is written with. Each module here has a `cases()` that yields `Program`s."""

from __future__ import annotations

import functools
import inspect
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from record_ops import NAMES, session_config
from tensorflow.python.framework import op_def_library, op_def_registry

F32, F64, I32, I64, STRING = tf.float32, tf.float64, tf.int32, tf.int64, tf.string
ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
# An op's name, its operands after the container, and perhaps its attributes.
Step = tuple[Any, ...]


def quoted(text: bytes) -> str:
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in text) + '"'


def literal(value: Any) -> str:
    """An attribute, or a tensor's element, in the text form."""
    if isinstance(value, np.ndarray):
        dtype = "string" if value.dtype == object else NAMES[tf.as_dtype(value.dtype)]
        return f"{dtype}{list(value.shape)} {literal(value.flatten().tolist())}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, bytes):
        return quoted(value)
    if isinstance(value, tf.DType):
        return str(NAMES.get(value, value.name))
    if hasattr(value, "unknown_rank"):
        sizes = ["?" if dim.size < 0 else str(dim.size) for dim in value.dim]
        return "shape[*]" if value.unknown_rank else f"shape[{', '.join(sizes)}]"
    return str(value).lower()


def array(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) else tf.make_ndarray(tf.make_tensor_proto(value))


def longs(*values: int) -> Any:
    return np.array(values, np.int64)


class Program:
    """One graph, built for TensorFlow and written as text at once."""

    def __init__(self, version: int | None = None) -> None:
        """An early GraphDef `version` brings back the ops that were retired since."""
        self.graph = tf.Graph()
        if version is not None:
            with self.graph.as_default():
                tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": version}))
        self.calls = 1
        self.rounded = False
        self.lines: list[str] = []
        self.feeds: dict[Any, Any] = {}
        self.ops: list[Any] = []
        self.vocabulary: bytes | None = None

    def operand(self, value: Any) -> Any:
        if isinstance(value, tf.Tensor):
            return value
        if isinstance(value, tuple):
            return [self.operand(item) for item in value]
        value = array(value)
        placeholder = tf.compat.v1.placeholder(value.dtype, name=f"c{len(self.feeds)}")
        self.feeds[placeholder] = value
        self.lines.append(f"%{placeholder.op.name} = Const {{value = {literal(value)}}}")
        return placeholder

    def op(self, name: str, *operands: Any, **attrs: Any) -> Any:
        # Python has no function for an op whose name starts with an underscore.
        make = getattr(tf.raw_ops, name, functools.partial(op_def_library.apply_op, name))
        names = [arg.name for arg in op_def_registry.get(name).input_arg]
        with self.graph.as_default():
            given = dict(zip(names, map(self.operand, operands)))
            with tf.control_dependencies(self.ops[-1:]):
                make(name=f"n{len(self.ops)}", **given, **attrs)
        op = self.graph.get_operation_by_name(f"n{len(self.ops)}")
        stated = [a.name for a in op.op_def.attr if op.node_def.attr[a.name] != a.default_value]
        settings = ", ".join(f"{key} = {literal(op.get_attr(key))}" for key in sorted(stated))
        inputs = ", ".join("%" + tensor.name.removesuffix(":0") for tensor in op.inputs)
        after = f" after(%{self.ops[-1].name})" if self.ops else ""
        self.lines.append(f"%{op.name} = {name}({inputs}){after} {{{settings}}}".removesuffix(" {}"))
        self.ops.append(op)
        return op.outputs[0] if op.outputs else None

    def file(self, contents: bytes) -> Any:
        self.vocabulary = contents
        with self.graph.as_default():
            return tf.compat.v1.placeholder(STRING, name="file")

    def record(self, folder: Path) -> str:
        head, fetches = "graph", [t for op in self.ops for t in op.outputs if is_data(op, t)]
        if self.vocabulary is not None:
            (folder / "words.txt").write_bytes(self.vocabulary)
            self.feeds["file:0"] = str(folder / "words.txt")
            self.lines.append(f"%vocabulary = Const {{value = {quoted(self.vocabulary)}}}")
            head = "graph(%file: string[])"
        try:
            with tf.compat.v1.Session(graph=self.graph, config=session_config()) as session:
                calls = [session.run([self.ops[-1], *fetches], self.feeds)[1:] for _ in range(self.calls)]
        except tf.errors.OpError as error:
            words = re.sub(r"(?s).*Node: '\w+'\n", "", error.message).replace(f"{folder}{os.sep}", "")
            head = f"// {words.strip().splitlines()[0][:72].strip()}\n{head}"
            self.lines.append(f'%rejected = Const {{value = "{error.node_def.name}"}}')
        else:
            self.lines += ["%rounded = Const {value = true}"] * self.rounded
            for verb, values in zip(["gives", "then gives"], calls):
                for tensor, value in zip(fetches, values):
                    gives = literal(np.asarray(value, tensor.dtype.as_numpy_dtype))
                    self.lines.append(
                        f'%"{verb} {tensor.name.replace(":", " ")}" = Const {{value = {gives}}}'
                    )
        return "\n  ".join([head + " {", *self.lines, f"target %{self.ops[-1].name}"]) + "\n}\n"


def is_data(op: Any, tensor: Any) -> bool:
    """Neither a handle, nor a reference, nor a flow, whose value means nothing."""
    arg = op.op_def.output_arg[min(tensor.value_index, len(op.op_def.output_arg) - 1)]
    return (
        tensor.dtype not in (tf.resource, tf.variant)
        and not arg.is_ref
        and not re.search("handle|flow", arg.name)
    )


def chain(first: Step, *steps: Step, version: int | None = None, **common: Any) -> Program:
    """Makes a container and applies each step to it, with those of the `common` attributes that it has."""
    program, container = Program(version), list[Any]()
    for name, *operands in (first, *steps):
        attrs = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        takes = inspect.signature(getattr(tf.raw_ops, name)).parameters
        attrs = {key: value for key, value in common.items() if key in takes} | attrs
        if "TextFile" in name:
            operands = [program.file(operands[0])]
        result = program.op(name, *container, *operands, *[0.0] * ("flow_in" in takes), **attrs)
        if not container or (result is not None and result.dtype == tf.variant):
            container = [result]
    return program
