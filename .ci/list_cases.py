"""Writes cases for the judge that take tensor lists and optionals to old releases: list_cases.py OUT.

OUT/RELEASE/NAME is a case. Some are the recorded graphs of testdata/state that TensorFlow did not reject.
The others are loops and branches that are made here, with TensorFlow's own results.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

tf1, raw = tf.compat.v1, tf.raw_ops

RELEASES = ["1.3", "1.4", "1.8", "1.12", "1.14", "1.15"]
# A reader states another shape than the list has. Kernels let that pass, but no importer that sees it.
UNLOADABLE = "lists-4-constant"
STATE = Path(__file__).parent.parent / "testdata/state"
TYPES = {"f32": "f4", "f64": "f8", "i32": "i4", "i64": "i8", "bool": "?", "string": "S"}
CONSTANT = re.compile(r'  %"?([\w ]+)"? = Const \{value = (\w+)(\[.*?\]) (.*)\}\n')


def write(out: Path, name: str, file: str, model: bytes, arrays: dict[str, Any]) -> None:
    for release in RELEASES if name != UNLOADABLE else []:
        folder = out / release / f"{name}-on-{release}"
        folder.mkdir(parents=True)
        (folder / file).write_bytes(model)
        np.savez(folder / "io.npz", **arrays)
        args = ["--passes", "dce", "--target", f"tf-{release}"]
        spec = {"model": file, "args": args, "runs_on": f"tf{release}", "expect": "same"}
        (folder / "case.json").write_text(json.dumps(spec))


def recorded(text: str, is_fed: bool) -> tuple[bytes, dict[str, Any]]:
    """The graph with its results as outputs, and perhaps its constants as inputs of unknown shape."""
    arrays: dict[str, Any] = {}
    inputs, outputs = [], []

    def restate(match: re.Match[str]) -> str:
        name, dtype, dims, values = match.groups()
        array = np.array(json.loads(values), TYPES[dtype]).reshape(json.loads(dims))
        if name.startswith("gives"):
            _, node, port = name.split()
            arrays[f"out/{node}_{port}"] = array
            outputs.append(f"%{node}_{port}")
            return f"  %{node}_{port} = Identity(%{node}:{port})\n"
        if not is_fed:
            return match[0]
        arrays[f"in/{name}"] = array
        inputs.append(f"%{name}: {dtype}[*]")
        return ""

    text = CONSTANT.sub(restate, text)
    head = f"versions(producer = {tf.version.GRAPH_DEF_VERSION})\ngraph({', '.join(inputs)}) {{"
    text = text.replace("graph {", head)
    return re.sub(r"target %\w+", f"fetch {', '.join(outputs)}", text).encode(), arrays


def array(size: Any, **options: Any) -> Any:
    return tf.TensorArray(tf.float32, size, **options)


def repeat(n: Any, step: Any, state: Any) -> Any:
    return tf.while_loop(lambda i, _: i < n, lambda i, s: (i + 1, step(i, s)), (0, state))[1]


def partly_filled(n: Any, x: Any) -> Any:
    return repeat(n, lambda i, a: a.write(3 - i, x[i]), array(5, element_shape=[2])).stack()


def overwritten(n: Any, x: Any) -> Any:
    last = repeat(n, lambda i, a: a.write(0, x[i]), array(2, element_shape=[2]))
    return repeat(n, lambda i, a: a.write(i % 2, x[i] + 1), array(2).unstack(x[:2])).stack() + last.stack()


def growing(n: Any, x: Any) -> Any:
    empty = raw.EmptyTensorList(element_shape=[2], max_num_elements=-1, element_dtype=tf.float32)
    pushed = repeat(n, lambda i, a: raw.TensorListPushBack(input_handle=a, tensor=x[i]), empty)
    spread = repeat(n, lambda i, a: a.write(2 * i, x[i]), array(0, dynamic_size=True, element_shape=[2]))
    stacked = raw.TensorListStack(input_handle=pushed, element_shape=-1, element_dtype=tf.float32)
    return tf.concat([stacked, spread.stack()], 0)


def ragged(n: Any, x: Any) -> Any:
    first = array(n + 1, infer_shape=False).write(0, x)
    return repeat(n, lambda i, a: a.write(i + 1, x[:i]), first).concat()


def read_back(n: Any, x: Any) -> Any:
    """The loop reads what it wrote, and the list from before the loop has a second owner."""
    start = array(4, element_shape=[2]).write(0, x[0])
    return (
        repeat(n, lambda i, a: a.write(i + 1, a.read(i) + x[i]), start).stack() - start.write(1, x[2]).stack()
    )


def in_branches(n: Any, x: Any) -> Any:
    put = tf.function(lambda a, i: raw.TensorListSetItem(input_handle=a, index=i, item=x[i]), autograph=False)

    def step(i: Any, a: Any) -> Any:
        return tf.switch_case(i, [lambda: put(a, i), lambda: a, lambda: put(put(a, 0), i)])

    filled = repeat(n, step, array(4, element_shape=[2]).flow)
    return raw.TensorListStack(input_handle=filled, element_shape=-1, element_dtype=tf.float32)


def nested(n: Any, x: Any) -> Any:
    return tf.map_fn(lambda row: tf.scan(lambda total, one: total + one, row), x[:n])


def words(n: Any, x: Any) -> Any:
    return tf.map_fn(lambda row: tf.where(row > 0, "up", "down"), x[:n], fn_output_signature=tf.string)


def curved(n: Any, x: Any) -> Any:
    def step(i: Any, v: Any) -> Any:
        return tf.cond(i < 2, lambda: repeat(i + 1, lambda _, w: tf.tanh(w) * x, v), lambda: v * v)

    return repeat(n, step, x)


def only_for_gradients(n: Any, x: Any) -> Any:
    """Taking the gradient adds accumulators of optionals of accumulators, which the output never reads."""
    y = curved(n, x)
    tf.gradients(y, x)
    return y


def gradient(n: Any, x: Any) -> Any:
    """Here they are read."""
    y = repeat(n, lambda _, v: tf.tanh(v) * v, x)
    return tf.gradients(tf.cond(n > 1, lambda: y * y * y, lambda: tf.exp(y)), x)[0]


def made(model: Any, count: int) -> tuple[bytes, dict[str, Any]]:
    feeds = {"n": np.array(count, np.int32), "x": np.array([[0.5, -1], [2, 3], [-0.25, 1.5]], np.float32)}
    with tf.Graph().as_default() as graph:
        inputs = tf1.placeholder(tf.int32, [], "n"), tf1.placeholder(tf.float32, [None, 2], "x")
        output = tf.identity(model(*inputs), "y")
        with tf1.Session() as session:
            expected = session.run(output, dict(zip(inputs, feeds.values())))
    arrays = {f"in/{name}": value for name, value in feeds.items()}
    arrays["out/y"] = expected.astype("S") if expected.dtype == object else expected
    return graph.as_graph_def().SerializeToString(), arrays


def main(out: Path) -> None:
    for family in ("lists", "optionals"):
        for number, text in enumerate((STATE / f"{family}.txt").read_text().split("\n\n")):
            for kind in ("constant", "fed") if '%"gives' in text else ():
                write(out, f"{family}-{number}-{kind}", "model.rg", *recorded(text + "\n", kind == "fed"))
    models = [partly_filled, overwritten, growing, ragged, read_back, in_branches, nested, words]
    for model in (*models, only_for_gradients, gradient):
        for count in (0, 3):
            write(out, f"{model.__name__}-{count}", "model.pb", *made(model, count))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
