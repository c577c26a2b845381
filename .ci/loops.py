"""Writes cases for the judge that prune and hoist in loops and functions: loops.py SHARED OUT [REGRAFT].

Some are the shared models with more passes. The others are made here, with TensorFlow's own results. With
REGRAFT, it also checks that a SavedModel's Python objects keep their values and gradients.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

tf1 = tf.compat.v1

ROUND = "prune-controls,remove-identities,hoist-invariants,prune-loops,dce"
PASSES = f"dce,{ROUND},{ROUND},merge-functions"
STRUCTURE = [b"While", b"StatelessIf", b"PartitionedCall", b"Switch"]

Model = Callable[[Any, Any, Any], Any]


def derive(source: Path, out: Path) -> None:
    """Copies a case that has control flow or functions, with the passes after its own and before them."""
    spec = json.loads((source / "case.json").read_text())
    model = source / spec["model"]
    graph = next(model.glob("saved_model.pb*"), None) if model.is_dir() else model
    if spec["expect"] != "same" or not graph or not any(op in graph.read_bytes() for op in STRUCTURE):
        return
    args = (
        spec["args"]
        if {"--pipeline", "--passes"} & set(spec["args"])
        else ["--pipeline", "default", *spec["args"]]
    )
    if "--passes" in args:
        return
    at = args.index("--pipeline")
    own, rest = args[at + 1], args[:at] + args[at + 2 :]
    folder = out / source.name
    folder.mkdir(parents=True)
    for file in source.iterdir():
        if file.name != "case.json":
            (folder / file.name).symlink_to(file.resolve())
    (folder / "case.json").write_text(
        json.dumps(spec | {"args": ["--passes", f"{PASSES},{own},{PASSES}", *rest]})
    )


def product(n: Any, x: Any, w: Any) -> Any:
    """The first variable is dead, and the product of the weights is the same in each iteration."""

    def step(dead: Any, i: Any, v: Any) -> Any:
        return tf.sin(dead), i + 1, tf.tanh(v @ (w @ tf.transpose(w) * 0.5))

    return tf.while_loop(lambda dead, i, v: i < n, step, (x, 0, x))[2]


def nested(n: Any, x: Any, w: Any) -> Any:
    """The dead variable passes through an inner loop and a branch."""

    def inner(j: Any, dead: Any, v: Any) -> Any:
        dead, v = tf.cond(j < 1, lambda: (tf.sin(dead), v + 1.0), lambda: (dead, v * 0.5))
        return j + 1, dead, v @ tf.exp(-tf.abs(w))

    def step(i: Any, dead: Any, v: Any) -> Any:
        _, dead, v = tf.while_loop(lambda j, dead, v: j <= i, inner, (0, dead, v))
        return i + 1, dead, v

    return tf.while_loop(lambda i, dead, v: i < n, step, (0, x, x))[2]


def last_value(n: Any, x: Any, w: Any) -> Any:
    """An invariant is itself the next state."""
    return tf.while_loop(lambda i, v: i < n, lambda i, v: (i + 1, x @ w), (0, x))[1]


def would_fail(n: Any, x: Any, w: Any) -> Any:
    """Only for no iterations: the invariants divide by zero and index out of range."""

    def step(i: Any, v: Any) -> Any:
        return i + 1, v + tf.cast(7 // n, tf.float32) + tf.gather(w, n + 9) + tf.reshape(x, [n + 1, 3])

    return tf.while_loop(lambda i, v: i < n, step, (0, x), (tf.TensorShape([]), tf.TensorShape(None)))[1]


def write(folder: Path, graph: Any, arrays: dict[str, Any], absent: list[str]) -> None:
    folder.mkdir(parents=True)
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    np.savez(folder / "io.npz", **arrays)
    spec = {"model": "model.pb", "expect": "same", "args": ["--passes", PASSES], "runs_on": "tf2"}
    (folder / "case.json").write_text(json.dumps(spec | {"absent_ops": absent}))


def feeds(count: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    x, w = random.normal(size=(2, 3)).astype(np.float32), random.normal(size=(3, 3)).astype(np.float32)
    return {"n": np.array(count, np.int32), "x": x, "w": w}


def record(model: Model, count: int, folder: Path) -> None:
    with tf.Graph().as_default() as graph:
        inputs = [tf1.placeholder(value.dtype, value.shape, name) for name, value in feeds(count).items()]
        output = tf.identity(model(*inputs), "y")
        with tf1.Session() as session:
            expected = session.run(output, dict(zip(inputs, feeds(count).values())))
    arrays = {f"in/{name}": value for name, value in feeds(count).items()} | {"out/y": expected}
    write(folder, graph.as_graph_def(), arrays, ["Sin"])


def record_loops(out: Path, form: str) -> None:
    for model in (product, nested, last_value):
        for count in (0, 3):
            record(model, count, out / f"{model.__name__}-{form}-{count}")
    record(would_fail, 0, out / f"would-fail-{form}")


def record_lstm(out: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    layers = [tf.keras.Input((5, 3)), tf.keras.layers.LSTM(4, return_sequences=True), tf.keras.layers.LSTM(4)]
    model, x = tf.keras.Sequential(layers), np.linspace(-1, 1, 30, dtype=np.float32).reshape(2, 5, 3)
    function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec((None, 5, 3), name="x"))
    for name, lowers in (("dataflow", True), ("functional", False)):
        graph = convert_variables_to_constants_v2(function, lower_control_flow=lowers).graph.as_graph_def()
        write(out / f"keras-lstm-{name}", graph, {"in/x": x, "out/Identity": model(x).numpy()}, [])


def check_gradients(out: Path, regraft: Path) -> None:
    def results(function: Model) -> Any:
        n, x, w = map(tf.constant, feeds(3).values())
        with tf.GradientTape() as tape:
            tape.watch([x, w])
            y = function(n, x, w)
        return [y, *tape.gradient(y, [x, w])]

    module, specs = tf.Module(), [tf.TensorSpec(value.shape, value.dtype) for value in feeds(3).values()]
    module.product, module.nested = map(partial(tf.function, input_signature=specs), (product, nested))
    tf.saved_model.save(module, str(out / "before"), signatures=module.product)
    subprocess.run([regraft, "opt", out / "before", "-o", out / "after", "--passes", PASSES], check=True)
    loaded = tf.saved_model.load(str(out / "after"))
    for name in ("product", "nested"):
        for found, expected in zip(results(getattr(loaded, name)), results(getattr(module, name))):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6, err_msg=name)


def main(shared: Path, out: Path, regraft: Path | None = None) -> None:
    for spec in sorted([*shared.glob("cases/*/case.json"), *shared.glob("corpus/*/case.json")]):
        derive(spec.parent, out / "cases")
    record_loops(out / "cases", "functional")
    record_lstm(out / "cases")
    if regraft:
        check_gradients(out / "gradients", regraft)
    tf1.disable_control_flow_v2()
    record_loops(out / "cases", "dataflow")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
