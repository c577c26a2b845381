"""Run small graphs over tables, lists, arrays, stacks and more on real TensorFlow.

usage: record_state.py FOLDER

It writes FOLDER/FAMILY.txt, which testdata/state/README.md describes. Each op runs after the one before,
on operands of unknown shape and with Grappler off, so what is recorded is the verdict of its CPU kernel.
"""

from __future__ import annotations

import inspect
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np
import tensorflow as tf
from record_ops import NAMES, session_config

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

    def __init__(self) -> None:
        self.graph = tf.Graph()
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
        make = getattr(tf.raw_ops, name)
        with self.graph.as_default():
            given = dict(zip(inspect.signature(make).parameters, map(self.operand, operands)))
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
                values = session.run([self.ops[-1], *fetches], self.feeds)[1:]
        except tf.errors.OpError as error:
            words = re.sub(r"(?s).*Node: '\w+'\n", "", error.message).replace(f"{folder}{os.sep}", "")
            head = f"// {words.strip().splitlines()[0][:72].strip()}\n{head}"
            self.lines.append(f'%rejected = Const {{value = "{error.node_def.name}"}}')
        else:
            for tensor, value in zip(fetches, values):
                gives = literal(np.asarray(value, tensor.dtype.as_numpy_dtype))
                self.lines.append(f'%"gives {tensor.name.replace(":", " ")}" = Const {{value = {gives}}}')
        return "\n  ".join([head + " {", *self.lines, f"target %{self.ops[-1].name}"]) + "\n}\n"


def is_data(op: Any, tensor: Any) -> bool:
    """Neither a handle, nor a flow, whose value means nothing."""
    name = op.op_def.output_arg[min(tensor.value_index, len(op.op_def.output_arg) - 1)].name
    return tensor.dtype not in (tf.resource, tf.variant) and not re.search("handle|flow", name)


def chain(first: Step, *steps: Step, **common: Any) -> Program:
    """Makes a container and applies each step to it, with those of the `common` attributes that it has."""
    program, container = Program(), list[Any]()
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


def tables() -> Iterator[Program]:
    def case(kind: str, *steps: Step, key: Any = STRING, value: Any = I64, **attrs: Any) -> Program:
        return chain((kind, attrs), *steps, key_dtype=key, value_dtype=value, Tkeys=key, Tvalues=value)

    none, words = np.int64(-1), (["a", "b"], longs(1, 2))
    find, size = ("LookupTableFindV2", [["b", "z"], ["", "a"]], none), ("LookupTableSizeV2",)
    fill, insert = ("InitializeTableV2", *words), ("LookupTableInsertV2", *words)
    nothing, export = (np.array([], object), longs()), ("LookupTableExportV2",)
    each = ("LookupTableFindV2", ["y", "a", "z"], longs(7, 8, 9))
    runs: list[list[Step]] = [
        [size, fill, find, size, each],
        [find],
        [export],
        [("LookupTableImportV2", ["a"], longs(4)), export],
        [fill, ("InitializeTableV2", ["b", "z"], longs(5, 6)), find],
        [fill, ("LookupTableImportV2", ["z"], longs(5))],
        [("InitializeTableV2", ["a", "a"], longs(1, 1)), size],
        [("InitializeTableV2", ["a", "a"], longs(1, 2))],
        [("InitializeTableV2", *nothing), find],
        [("LookupTableImportV2", *nothing), find],
        [("InitializeTableV2", ["a"], longs(1, 2))],
        [("InitializeTableV2", "a", none)],
        [("LookupTableImportV2", [["a"]], longs(1).reshape(1, 1)), find],
        [fill, insert],
        [fill, ("LookupTableRemoveV2", ["a"])],
        [fill, ("LookupTableFindV2", [1], none)],
        [fill, ("LookupTableFindV2", ["a", "z"], longs(1))],
    ]
    for steps in runs:
        yield case("HashTableV2", *steps)
    runs = [
        [find, insert, ("LookupTableInsertV2", ["a", "a"], longs(3, 4)), find, size, each],
        [insert, ("LookupTableRemoveV2", ["a", "z"]), export, ("LookupTableImportV2", *nothing), export],
        [insert, ("LookupTableImportV2", ["z"], longs(5)), find],
        [("LookupTableInsertV2", ["a"], [1.5])],
        [("LookupTableInsertV2", ["a", "b"], none)],
        [fill],
    ]
    for steps in runs:
        yield case("MutableHashTableV2", *steps)
    old = [("LookupTableFind", "b", none), ("LookupTableSize",)]
    yield case("HashTable", ("InitializeTable", *words), *old)
    yield case("MutableHashTable", ("LookupTableImport", *words), ("LookupTableInsert", "b", none), *old)
    yield case("AnonymousHashTable", fill, find)
    names = [("InitializeTableV2", longs(-5, 1 << 40), ["x", ""]), ("LookupTableFindV2", longs(-5, 0), "?")]
    yield case("HashTableV2", *names, key=I64, value=STRING)
    vectors: list[Step] = [
        ("LookupTableInsertV2", longs(3), ROWS[:1]),
        ("LookupTableFindV2", longs(3, 4), [0.5, 0.25]),
        ("LookupTableFindV2", longs(4, 3, 5), ROWS),
        export,
    ]
    for steps in (vectors, [("LookupTableFindV2", longs(3), 0.5)]):
        yield case("MutableHashTableOfTensorsV2", *steps, key=I64, value=F32, value_shape=[2])
    sharings: list[dict[str, Any]] = [{}, {"shared_name": "t"}, {"use_node_name_sharing": True}]
    for sharing in sharings:
        program = case("MutableHashTableV2", insert, **sharing)
        name = "n0" if "use_node_name_sharing" in sharing else sharing.get("shared_name", "")
        other = program.op("MutableHashTableV2", key_dtype=STRING, value_dtype=I64, shared_name=name)
        program.op("LookupTableSizeV2", other)
        yield program

    def text(contents: bytes, key_index: int = -2, value_index: int = -1, **attrs: Any) -> Step:
        columns = {"key_index": key_index, "value_index": value_index}
        return ("InitializeTableFromTextFileV2", contents, columns | attrs)

    for step in [
        text(b"a\nb\n"),
        text(b"a\r\n\rb", offset=3),
        text(b"a\nb\n\n", vocab_size=2),
        text(b"a\nb\nz\n", vocab_size=0),
        text(b"a\nb\n", vocab_size=3),
        text(b"a\n\nb\n"),
        text(b"a\n\r"),
        text(b"a\r\r\nb\r"),
        text(b""),
        text(b"a\nb\na\n"),
        text(b"a\t 7 \tx\n\t+8\n", 0, 1, offset=1),
        text(b"-4,a\n", 1, 0, delimiter=","),
        text(b"a,,1\n", 0, 1, delimiter=",,"),
        text(b"a\t1\nb\n", 0, 1),
        text(b"a\t1.5\n", 0, 1),
        text(b"a\n", -1, -1),
    ]:
        yield case("HashTableV2", step, find, size)
    yield case("HashTableV2", fill, text(b"z\n"), find)
    numbered = ("LookupTableFindV2", longs(1, 2), "?")
    yield case("HashTableV2", text(b"x y\nz\n", -1, -2), numbered, key=I64, value=STRING)
    yield case("HashTableV2", text(b"2\n1\n"), ("LookupTableFindV2", longs(1, 3), none), key=I64)
    for dtype, default in [(I32, np.int32(0)), (F32, np.float32(0)), (F64, np.float64(0))]:
        for contents in [b"a\t5\n", b"a\t-1e-1\nb\tinf\n"]:
            lookup = ("LookupTableFindV2", ["a", "b"], default)
            yield case("HashTableV2", text(contents, 0, 1, offset=2), lookup, value=dtype)


def lists() -> Iterator[Program]:
    def on_list(name: str, *operands: Any) -> Step:
        return ("TensorList" + name, *operands)

    def put(index: int, value: Any, **attrs: Any) -> Step:
        return on_list("SetItem", index, value, attrs)

    def get(index: int, shape: Any = -1) -> Step:
        return on_list("GetItem", index, shape)

    def concat(shape: Any = -1, *leading: int) -> Step:
        return on_list("ConcatV2", shape, longs(*leading))

    stack, length, shape = on_list("Stack", -1), on_list("Length"), on_list("ElementShape")
    rows = on_list("FromTensor", ROWS, [2])
    vague, pairs = on_list("Reserve", -1, 3), on_list("Reserve", [2], 2)
    push, pop, empty = on_list("PushBack", [7.0, 8.0]), on_list("PopBack", -1), ("EmptyTensorList", [-1], 1)
    blocks, no_indices = on_list("Reserve", [-1, 2], 3), np.array([], np.int32)
    runs: list[list[Step]] = [
        [rows, length, shape, get(2), put(0, [0.5, 0.0]), stack, pop, push, on_list("Gather", [2, 0, 2], -1)],
        [rows, on_list("Resize", 1), on_list("Resize", 2), stack, pop],
        [rows, put(4, [7.0, 8.0], resize_if_index_out_of_bounds=True), stack],
        [rows, on_list("ScatterIntoExistingList", ROWS, [3, 0, 3]), stack],
        [rows, get(0, [5]), on_list("Gather", no_indices, -1), concat()],
        [rows, on_list("Concat")],
        [rows, on_list("Concat", {"element_shape": [None]})],
        *([rows, bad] for bad in [get(3), get(-1), put(3, [1.0, 2.0]), put(0, [1.0]), put(0, [1, 2])]),
        *([rows, bad] for bad in [on_list("Resize", -1), on_list("Gather", [3], -1), on_list("Stack", [3])]),
        [rows, on_list("Stack", -1, {"num_elements": 2})],
        [on_list("FromTensor", ROWS, [3])],
        [on_list("FromTensor", 1.0, -1)],
        [on_list("FromTensor", np.zeros((0, 2), np.float32), [-1]), length, stack],
        [on_list("Reserve", -1, -1)],
        [on_list("Reserve", 2, 1)],
        [on_list("Reserve", [-2], 1), shape],
        [pairs, get(1), stack, pop],
        [pairs, get(0, [3])],
        [pairs, on_list("Concat")],
        [pairs, concat()],
        [vague, shape, get(0, [1]), put(1, [1.0, 2.0]), get(0), stack],
        [vague, get(0)],
        [vague, stack],
        [vague, put(0, [1.0]), pop],
        [vague, put(0, [1.0]), on_list("Gather", [1], -1)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), get(2, [3]), on_list("Gather", [1, 2], -1)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), get(2)],
        [vague, put(0, [1.0]), put(1, [1.0, 2.0]), stack],
        [vague, put(0, 1.0), concat()],
        [empty, shape, on_list("Stack", [3]), push, stack],
        [empty, push, push],
        [empty, pop],
        [empty, stack],
        [("EmptyTensorList", [-1, 2], -1), concat()],
        [("EmptyTensorList", [-1, 2], -1), on_list("Concat")],
        [on_list("Scatter", ROWS, [3, 0, 1], [2]), stack],
        [on_list("ScatterV2", ROWS, [2, 0, 2], -1, 4), stack],
        [on_list("ScatterV2", ROWS, [3, 0, 1], -1, 3)],
        [on_list("ScatterV2", ROWS, [0, -1, 1], -1, -1)],
        [on_list("ScatterV2", ROWS, [0], -1, -1)],
        [on_list("Split", ROWS, [-1, 2], longs(2, 0, 1)), get(0), get(1), concat(), on_list("Concat")],
        [on_list("Split", ROWS, -1, longs(2, 2))],
        [on_list("Split", ROWS, [-1, 3], longs(3))],
        [blocks, put(0, ROWS[:1]), concat(-1, 5, 5, 5), on_list("Concat")],
        [blocks, put(0, ROWS[:1]), put(2, ROWS), concat(-1, 1, 2, 3)],
        [blocks, put(0, ROWS[:1]), put(2, ROWS), concat()],
        [blocks, concat([1, 2])],
        [blocks, put(0, ROWS), concat([1, 2])],
    ]
    for steps in runs:
        yield chain(*steps, element_dtype=F32, shape_type=I32)
    yield chain(on_list("FromTensor", ["a", "b"], longs()), on_list("Resize", 3), stack, element_dtype=STRING)
    for other_shape in [[2], [-1]]:
        program = chain(pairs, element_dtype=F32)
        back = program.op("TensorListFromTensor", ROWS, other_shape)
        both = program.op("TensorListConcatLists", program.ops[0].outputs[0], back, element_dtype=F32)
        program.op("TensorListSetItem", both, 0, [9.0, 9.0])
        program.op("TensorListStack", both, -1, element_dtype=F32)
        yield program


def arrays() -> Iterator[Program]:
    def on_array(name: str, *operands: Any, **attrs: Any) -> Step:
        return (f"TensorArray{name}V3", *operands, attrs)

    def put(index: int, value: Any) -> Step:
        return on_array("Write", index, value)

    three, shaped = on_array("", 3), on_array("", 2, element_shape=[2])
    kept, growing = on_array("", 3, clear_after_read=False), on_array("", 1, dynamic_size=True)
    first, size, concat = on_array("Read", 0), on_array("Size"), on_array("Concat")
    scatter, no_indices = on_array("Scatter", [2, 0, 1], ROWS), np.array([], np.int32)
    runs: list[list[Step]] = [
        [kept, scatter, first, on_array("Gather", [1, 1, 0]), concat, size],
        [three, scatter, first, first],
        [three, scatter, on_array("Gather", [1, 1])],
        [three, scatter, on_array("Gather", [1], element_shape=[3])],
        [three, scatter, on_array("Read", 0, dtype=I32)],
        *([three, bad] for bad in [first, put(3, 1.0), put(-1, 1.0), put(0, 1), on_array("Read", 3)]),
        [three, put(0, 1.0), put(0, 1.0)],
        [three, put(0, 1.0), put(1, [1.0]), on_array("Gather", [0, 1])],
        [three, put(1, [1.0]), first],
        [three, put(1, [1.0]), on_array("Gather", [0, 1], element_shape=[1]), on_array("Read", 2)],
        [three, on_array("Scatter", [0, 0, 1], ROWS)],
        [three, on_array("Scatter", [0, 1], ROWS)],
        [three, on_array("Scatter", [0, 1, 3], ROWS)],
        [three, on_array("Split", ROWS, longs(2, 0, 1)), concat],
        [three, on_array("Split", ROWS, longs(2, 1))],
        [three, on_array("Split", ROWS, longs(2, 1, 1))],
        [three, on_array("Close"), size],
        [shaped, first, on_array("Gather", no_indices, element_shape=[2])],
        [shaped, on_array("Gather", no_indices)],
        [shaped, first, put(0, [1.0, 2.0])],
        [shaped, put(0, [1.0])],
        [shaped, concat],
        [growing, put(2, 1.0), size, on_array("Read", 2)],
        [growing, scatter, size],
        [growing, on_array("Split", ROWS, longs(2, 1)), size, first],
        [on_array("", 3, identical_element_shapes=True), put(1, [1.0]), first],
        [on_array("", 3, identical_element_shapes=True), put(1, [1.0]), put(0, 1.0)],
        [on_array("", 0), on_array("Concat", element_shape_except0=[2])],
        [on_array("", 0), concat],
        [on_array("", -1)],
    ]
    for steps in runs:
        yield chain(*steps, dtype=F32)
    yield chain(three, on_array("Scatter", [1, 0], [["a"], ["b"]]), on_array("Gather", [0, 1]), dtype=STRING)


def stacks() -> Iterator[Program]:
    push, pop = ("StackPushV2", 1.0), ("StackPopV2",)
    runs: list[list[Step]] = [
        [("StackV2", -1), push, ("StackPushV2", [2.0]), pop, pop],
        [("StackV2", 1), push, push],
        [("StackV2", 1), pop],
        [("StackV2", 1), ("StackPushV2", 1)],
        [("StackV2", 1), ("StackCloseV2",), push],
        [("Stack",), ("StackPush", 1.0), ("StackPop",), ("StackClose",)],
    ]
    for steps in runs:
        yield chain(*steps, elem_type=F32)


def optionals() -> Iterator[Program]:
    def get(dtypes: list[Any], shapes: list[Any]) -> Step:
        return ("OptionalGetValue", {"output_types": dtypes, "output_shapes": shapes})

    pair, has = ("OptionalFromValue", ([1.0], "a")), ("OptionalHasValue",)
    yield chain(pair, has, get([F32, STRING], [[None], []]))
    yield chain(pair, get([F32], [[1]]))
    yield chain(pair, get([F32, I32], [[1], []]))
    yield chain(pair, get([F32, STRING], [[2], []]))
    yield chain(("OptionalNone",), has)
    yield chain(("OptionalNone",), get([F32], [[]]))


def partitions() -> Iterator[Program]:
    nothing = np.array([], np.int32)
    for data, parts in [
        (ROWS, [2, 0, 2]),
        (ROWS, [[0, 1], [1, 1], [2, 0]]),
        (["a", "b"], 1),
        (np.zeros((0, 2), np.float32), nothing),
        (ROWS, [0, 3, 0]),
        (ROWS, [0, -1, 0]),
        (ROWS, [0, 1]),
    ]:
        yield chain(("DynamicPartition", data, parts, {"num_partitions": 3}))
    for indices, values in [
        (([3, 0, 1], 2, [[0]]), (ROWS, [7.0, 8.0], [[[9.0, 0.5]]])),
        (([1, 0], nothing), (["a", "b"], np.array([], object))),
        ((nothing,), (np.zeros((0, 2), np.float32),)),
        (([0, 1, -1],), (ROWS,)),
        (([0, 1],), (ROWS,)),
        (([0, 1, 2], 3), (ROWS, [1.0])),
    ]:
        yield chain(("DynamicStitch", indices, values))
    yield chain(("ParallelDynamicStitch", ([2, 0, 1],), (ROWS,)))


def main() -> None:
    head = f"// Recorded on TensorFlow {tf.__version__} by `cargo xtask record-state`.\n"
    with tempfile.TemporaryDirectory() as scratch:
        for family in (tables, lists, arrays, stacks, optionals, partitions):
            cases = [program.record(Path(scratch)) for program in family()]
            (Path(sys.argv[1]) / f"{family.__name__}.txt").write_text(head + "\n".join(cases))
            print(f"{family.__name__}: {len(cases)} cases", flush=True)


if __name__ == "__main__":
    main()
