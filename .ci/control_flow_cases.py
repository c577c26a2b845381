"""Writes cases for the judge that raise and lower control flow: control_flow_cases.py SHARED OUT.

Some are the shared models with other arguments. The others are made here, with TensorFlow's own results.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

tf1 = tf.compat.v1

DATAFLOW = ["Merge", "Enter", "Exit", "NextIteration"]
FUNCTIONAL = [prefix + op for prefix in ("", "Stateless") for op in ("If", "Case", "While")]
RAISE, LOWER = "raise-control-flow,dce", "lower-control-flow,dce"

# Each with the pipeline that must come first, since a function cannot take a reference variable.
WITH_DATAFLOW = {
    "cases/cond-constant-branches": [],
    "cases/map-fn-tensor-array": [],
    "cases/lstm-variables-through-enter": ["--pipeline", "inference"],
    "corpus/kws_basic_lstm": [],
    "corpus/kws_lstm": [],
    "corpus/openvino_tf1_while": [],
    "corpus/tfnet_cond": [],
}
WITH_FUNCTIONS = ["cases/stateless-if", "cases/stateless-while", "cases/tensor-list-loop"]

# The arguments, the release that runs the result, and the ops that must be gone.
Variant = tuple[list[str], str, list[str]]


def from_dataflow(first: list[str]) -> dict[str, Variant]:
    return {
        "raised-1": ([*first, "--passes", RAISE, "--target", "tf-1.15"], "tf1.15", DATAFLOW),
        "raised-2": ([*first, "--passes", RAISE, "--target", "tf-2.21"], "tf2", DATAFLOW),
        "lowered-again": ([*first, "--passes", f"{RAISE},{LOWER}"], "tf1.15", FUNCTIONAL),
    }


FROM_FUNCTIONS: dict[str, Variant] = {
    "lowered": (["--passes", LOWER], "tf2", FUNCTIONAL),
    "raised-again": (["--passes", f"{LOWER},{RAISE}", "--target", "tf-2.21"], "tf2", DATAFLOW),
}
OLDEST: dict[str, Variant] = {"oldest": (["--target", "tf-1.3"], "tf1.3", FUNCTIONAL)}


def derive(source: Path, out: Path, variants: dict[str, Variant]) -> None:
    spec = json.loads((source / "case.json").read_text())
    for name, (args, release, absent) in variants.items():
        folder = out / f"{source.name}-{name}"
        folder.mkdir(parents=True)
        for file in source.iterdir():
            if file.name != "case.json":
                (folder / file.name).symlink_to(file.resolve())
        changed = {"args": args, "runs_on": release, "absent_ops": absent}
        (folder / "case.json").write_text(json.dumps(spec | changed))


def nested(n: Any, x: Any) -> Any:
    """A loop in a branch in a loop, whose state grows. The untaken branch would index out of range."""

    def inner(i: Any, v: Any) -> Any:
        return tf.while_loop(lambda j, w: j < i, lambda j, w: (j + 1, w * 1.5 + x[i]), (0, v))[1]

    def step(i: Any, v: Any) -> Any:
        return i + 1, tf.cond(i < 3, lambda: inner(i, v), lambda: tf.concat([v, [7.0]], 0))

    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    grown = tf.while_loop(lambda i, v: i < n, step, (0, x), shape_invariants=shapes)[1]
    return grown + tf.cast(tf.size(grown), tf.float32)


def cases(n: Any, x: Any) -> Any:
    """Calls in branches, with indices within the range and on both sides of it."""
    halve = tf.function(lambda v: v * 0.5)
    branches = [lambda: halve(x), lambda: tf.constant([1.0, 2.0, 3.0]), lambda: -halve(halve(x))]
    return tf.stack([tf.switch_case(n - offset, branches) for offset in range(2, 7)])


def effects(n: Any, x: Any) -> Any:
    """Writes that no result needs, in a loop and in a branch."""
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], shared_name="total")

    def read() -> Any:
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    def run(n: Any, x: Any) -> Any:
        def add() -> Any:
            tf.raw_ops.AssignAddVariableOp(resource=handle, value=x)
            return 1

        def step(i: Any) -> Any:
            tf.raw_ops.AssignVariableOp(resource=handle, value=read() * 2.0)
            tf.cond(i < 2, add, lambda: 0)
            return [i + 1]

        tf.raw_ops.AssignVariableOp(resource=handle, value=x)
        tf.while_loop(lambda i: i < n, step, [0])
        return read()

    return tf.function(run, autograph=False)(n, x)


def record(model: Callable[[Any, Any], Any], folder: Path) -> Path:
    feeds = {"n": np.array(5, np.int32), "x": np.array([0.5, -1.0, 2.0], np.float32)}
    with tf.Graph().as_default() as graph:
        inputs = [tf1.placeholder(value.dtype, value.shape, name) for name, value in feeds.items()]
        output = tf.identity(model(*inputs), "y")
        with tf1.Session() as session:
            expected = session.run(output, {f"{name}:0": value for name, value in feeds.items()})
    folder.mkdir(parents=True)
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    arrays: dict[str, Any] = {f"in/{name}": value for name, value in feeds.items()} | {"out/y": expected}
    np.savez(folder / "io.npz", **arrays)
    (folder / "case.json").write_text(json.dumps({"model": "model.pb", "expect": "same"}))
    return folder


def main(shared: Path, out: Path) -> None:
    for name, first in WITH_DATAFLOW.items():
        derive(shared / name, out / "cases", from_dataflow(first))
    for name in WITH_FUNCTIONS:
        derive(shared / name, out / "cases", FROM_FUNCTIONS)
    for model in (nested, cases, effects):
        derive(record(model, out / "made" / model.__name__), out / "cases", FROM_FUNCTIONS | OLDEST)
    tf1.disable_control_flow_v2()
    derive(record(nested, out / "made" / "nested-dataflow"), out / "cases", from_dataflow([]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
