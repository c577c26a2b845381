"""TensorFlow's part in the benchmark of optimizing a GraphDef.

usage: bench_graphs.py make NODES OUT.pb                     a chain from `x` to `y`, full of needless work
       bench_graphs.py grappler MODEL.pb OUTPUT              prints `seconds`, `version` and `nodes` as JSON
       bench_graphs.py count MODEL.pb                        prints the number of nodes
       bench_graphs.py compare MODEL.pb RESULT.pb OUTPUT     fails unless both give the same values
"""

from __future__ import annotations

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow
from tensorflow.python.grappler import tf_optimizer

tf = tensorflow.compat.v1
TOLERANCE = 1e-4


def read(path: str) -> Any:
    return tf.GraphDef.FromString(Path(path).read_bytes())


def make(nodes: str, path: str) -> None:
    """Of each ten nodes, two fold away, one repeats another, one is an Identity and one is unused."""
    graph, random = tf.GraphDef(), np.random.RandomState(0)
    graph.versions.producer = 27

    def add(name: str, op: str, *inputs: str) -> str:
        node = graph.node.add(name=name, op=op, input=inputs)
        node.attr["T" if inputs else "dtype"].type = tf.float32.as_datatype_enum
        if op == "Const":
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(random.uniform(0.5, 1, 8).astype("f")))
        return name

    last = add("x", "Placeholder")
    graph.node[0].attr["shape"].shape.CopyFrom(tf.TensorShape([None, 8]).as_proto())
    for block in (f"block{number}/" for number in range(int(nodes) // 10)):
        scale = add(block + "scale", "Mul", add(block + "a", "Const"), add(block + "b", "Const"))
        scaled = add(block + "mul", "Mul", add(block + "id", "Identity", last), scale)
        add(block + "unused", "Neg", scaled)
        twins = [add(block + side, "Sigmoid", scaled) for side in ("left", "right")]
        last = add(block + "out", "Tanh", add(block + "sum", "Add", *twins))
    add("y", "Identity", last)
    Path(path).write_bytes(graph.SerializeToString())


def grappler(path: str, output: str) -> None:
    """From file to file, without importing TensorFlow."""
    start = time.perf_counter()
    meta, config = tf.MetaGraphDef(graph_def=read(path)), tf.ConfigProto()
    meta.collection_def["train_op"].node_list.value.append(output)
    optimizers = ["pruning", "constfold", "arithmetic", "dependency"]
    config.graph_options.rewrite_options.optimizers.extend(optimizers)
    result = tf_optimizer.OptimizeGraph(config, meta)
    with tempfile.TemporaryFile() as out:
        out.write(result.SerializeToString())
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "version": tensorflow.__version__, "nodes": len(result.node)}))


def count(path: str) -> None:
    print(len(read(path).node))


def run(path: str, output: str) -> Any:
    config = tf.ConfigProto()
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.import_graph_def(read(path), name="")
        x = graph.get_tensor_by_name("x:0")
        value = np.random.RandomState(0).uniform(-1, 1, [size or 1 for size in x.shape.as_list()])
        return session.run(f"{output}:0", {x: value})


def compare(original: str, result: str, output: str) -> None:
    expected = run(original, output)
    limit = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(run(result, output), expected, rtol=0, atol=limit, strict=True)


if __name__ == "__main__":
    COMMANDS: dict[str, Any] = {"make": make, "grappler": grappler, "count": count, "compare": compare}
    COMMANDS[sys.argv[1]](*sys.argv[2:])
