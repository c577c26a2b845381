"""Run every case of op_cases/ on real TensorFlow and write FOLDER/FAMILY.txt.

usage: record_ops.py FOLDER [FAMILY...]

Each operand is fed to a placeholder of unknown shape and Grappler and oneDNN are off, so what is
recorded is the verdict of the op's own CPU kernel. testdata/ops/README.md describes the files.
"""

from __future__ import annotations

import importlib
import inspect
import os
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np
import op_cases
import tensorflow as tf
from op_cases import DTYPES, Array, Case

NAMES = {tf.as_dtype(dtype): name for name, dtype in DTYPES.items()}
# Their shape functions refuse constants of unknown shape.
NEED_SHAPES = {"SpaceToBatchND", "BatchToSpaceND", "ParallelConcat", "ApproxTopK"}


class NoKernel(Exception):
    """TensorFlow has no CPU kernel for these element types, so there is nothing to learn."""


def session_config() -> Any:
    # Only TensorFlow's own threads flush subnormal numbers, so the kernels must not run on the caller's.
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def build(case: Case) -> tuple[Any, dict[Any, Array]]:
    """The case's op in a graph of its own, and its feeds."""
    graph = tf.Graph()
    feeds: dict[Any, Array] = {}

    def feed(operand: op_cases.Operand) -> Any:
        shape = operand.value.shape if operand.constant and case.op in NEED_SHAPES else None
        dtype = tf.as_dtype(operand.value.dtype)
        if dtype.is_quantized:
            # A session cannot be fed records, so their integers are.
            integers = operand.value.view(operand.value.dtype[0])
            codes = tf.bitcast(feed(op_cases.Operand(integers, operand.constant)), dtype)
            if case.op == "Dequantize":
                # Its shape function refuses an axis of an operand of unknown rank.
                codes.set_shape([None] * integers.ndim)
            return codes
        placeholder = tf.compat.v1.placeholder(dtype, shape)
        # Some kernels write to their operand.
        feeds[placeholder] = operand.value.copy()
        return placeholder

    make = getattr(tf.raw_ops, case.op)
    names = list(inspect.signature(make).parameters)[: len(case.args)]
    with graph.as_default():
        retired_in = graph.op_def_for_type(case.op).deprecation.version
        if retired_in:
            # A graph is as old as the oldest that it has imported.
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": retired_in - 1}))
        args = [[feed(o) for o in arg] if isinstance(arg, list) else feed(arg) for arg in case.args]
        make(name="op", **{n: args[i] for i, n in enumerate(names)}, **case.attrs)
    return graph.get_operation_by_name("op"), feeds


def run(op: Any, feeds: dict[Any, Array]) -> list[Array] | str:
    """The op's results, or the words that TensorFlow rejects it with."""
    try:
        with tf.compat.v1.Session(graph=op.graph, config=session_config()) as session:
            values = session.run([op, *op.outputs], feeds)[1:]
    except tf.errors.OpError as error:
        if "No OpKernel was registered" in error.message:
            raise NoKernel from error
        words = re.sub(r"(?s).*Node: 'op'\n", "", error.message).strip().splitlines()[0]
        return str(words[:72].strip())
    return [as_array(value, op.outputs[at].dtype) for at, value in enumerate(values)]


def as_array(value: Any, dtype: Any) -> Array:
    if dtype.is_quantized:
        return np.asarray(value).view(DTYPES[NAMES[dtype]])
    return np.asarray(value, dtype.as_numpy_dtype)


def format_string(value: bytes) -> str:
    return '"' + quote(value, safe="!#$&'*+/:?@\\^`{|}") + '"'


def format_element(value: Any, name: str) -> str:
    if name == "string":
        return format_string(value)
    if name.startswith("q"):
        return str(value[0])
    if name in ("c64", "c128"):
        part = "f32" if name == "c64" else "f64"
        return format_element(value.real, part) + "," + format_element(value.imag, part)
    if name in ("f16", "bf16", "f32", "f64"):
        text = str(value if name == "f64" else np.float32(value))
        return text[:-2] if text.endswith(".0") else text
    return str(int(value))


def format_tensor(value: Array) -> str:
    name = NAMES[tf.as_dtype(value.dtype)]
    head = f"{name}[{','.join(map(str, value.shape))}]"
    return " ".join([head, *(format_element(element, name) for element in value.flat)])


def format_attr(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return format_string(value)
    if isinstance(value, list):
        return "[" + ",".join(map(format_attr, value)) + "]"
    if isinstance(value, tf.DType):
        return NAMES[value]
    if isinstance(value, float):
        return str(np.float32(value))
    if isinstance(value, int):
        return str(value)
    if hasattr(value, "tensor_shape"):
        return "<" + format_tensor(tf.make_ndarray(value)).replace(" ", ";") + ">"
    return "(*)" if value.unknown_rank else "(" + ",".join(str(dim.size) for dim in value.dim) + ")"


def stated_attrs(op: Any) -> list[str]:
    """The attributes that differ from their defaults: the rest test our reading of defaults."""
    stated = [a.name for a in op.op_def.attr if op.node_def.attr[a.name] != a.default_value]
    return [f"{name}={format_attr(op.get_attr(name))}" for name in sorted(stated)]


def record(case: Case) -> list[str]:
    try:
        op, feeds = build(case)
    except TypeError as error:
        if "not in list of allowed values" in str(error):
            raise NoKernel from error
        raise
    if case.twin is None:
        outcome = run(op, feeds)
    else:
        outcome = run(*build(case.twin))
        assert not isinstance(outcome, str), outcome
        outcome[0] = np.moveaxis(outcome[0], -1, 1)
    lines = [" ".join([case.op, case.accuracy, *stated_attrs(op)])]
    lines += [f" {'const' if o.constant else 'feed'} {format_tensor(o.value)}" for o in case.operands()]
    if isinstance(outcome, str):
        return [*lines, f" rejected {outcome}"]
    return lines + [f" gives {format_tensor(value)}" for value in outcome[: case.results]]


def record_family(folder: Path, family: str) -> None:
    lines = [f"# Recorded on TensorFlow {tf.__version__} by `cargo xtask record-ops`."]
    wanted, recorded = set(), []
    for case in importlib.import_module(f"op_cases.{family}").cases():
        wanted.add(case.op)
        try:
            lines += record(case)
            recorded.append(case.op)
        except NoKernel:
            continue
        except Exception:
            print(f"cannot record {case}", file=sys.stderr)
            raise
    if wanted != set(recorded):
        sys.exit(f"no case of {sorted(wanted - set(recorded))} has a kernel")
    (folder / f"{family}.txt").write_text("\n".join(lines) + "\n")
    print(f"{family}: {len(recorded)} cases of {len(wanted)} ops", flush=True)


def main() -> None:
    families = sys.argv[2:] or sorted(module.name for module in pkgutil.iter_modules(op_cases.__path__))
    with np.errstate(all="ignore"):
        for family in families:
            record_family(Path(sys.argv[1]), family)


if __name__ == "__main__":
    main()
