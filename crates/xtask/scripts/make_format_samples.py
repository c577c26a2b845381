"""Has TensorFlow write the small files that the tests of crates/formats read.

Usage, under TensorFlow 2: make_format_samples.py testdata/formats
"""

import os
import sys
from pathlib import Path
from typing import Any, Tuple

import numpy as np
import tensorflow.compat.v1 as tf

DTYPES = """float16 bfloat16 float32 float64 complex64 complex128 bool int8 int16 int32 int64
uint8 uint16 uint32 uint64 qint8 quint8 qint32""".split()
STRINGS = [[b"", b"a", b"\xff\x00"], [b"b" * 200, b"c", b"d"]]


def counting(dtype: Any) -> Any:
    """The numbers 0 to 5 in two rows."""
    return np.arange(6).reshape(2, 3).astype(dtype.as_numpy_dtype)


def every_type() -> None:
    """A checkpoint with a tensor of each type under that type's name, and a graph with the same constants."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        values = {name: tf.constant(counting(tf.as_dtype(name)), name, name=name) for name in DTYPES}
        values["string"] = tf.constant(STRINGS, name="string")
        for name in DTYPES:
            one = counting(tf.as_dtype(name))[0, 1:2]
            tf.constant(one, name, shape=[1000, 1000], name=f"{name}_splat")
        Path("types.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
        session.run(
            tf.raw_ops.SaveV2(
                prefix="types.ckpt",
                tensor_names=list(values),
                shape_and_slices=[""] * len(values),
                tensors=list(values.values()),
            )
        )


def functions() -> None:
    """Named outputs, a call within a call, a branch, and a write that no result needs."""

    def inner(ids: Any) -> Tuple[Any, Any]:
        return tf.unique(ids, name="unique").idx, tf.split(ids, 2, name="split")[1]

    with tf.Graph().as_default() as graph:
        calls = tf.Variable(0, use_resource=True, name="calls")

        def outer(ids: Any) -> Any:
            calls.assign_add(1, read_value=False)
            places, half = tf.function(inner, autograph=False)(ids)
            return tf.cond(half[0] > 0, lambda: places, lambda: -places)

        tf.identity(tf.function(outer, autograph=False)(tf.placeholder(tf.int32, [4], name="ids")), name="y")
        Path("functions.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


def training() -> None:
    """A MetaGraph whose saver swaps two names, shards and partitions; with loops, a table and a signature."""
    tf.disable_control_flow_v2()
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        x = tf.placeholder(tf.float32, [], name="x")
        a = tf.Variable(1.0, use_resource=False, name="a")
        with tf.device("/cpu:1"):
            b = tf.Variable([2.0, 3.0], use_resource=True, name="b")
        tf.Variable(4.0, use_resource=False, name="unsaved")
        rows = tf.get_variable(
            "rows",
            initializer=tf.constant(counting(tf.float32)),
            partitioner=tf.fixed_size_partitioner(2, axis=1),
            use_resource=False,
        )
        y = tf.add(x * a, b, name="y")
        looped = tf.while_loop(
            lambda total: total < 10, lambda total: tf.cond(x > 0, lambda: total + x, lambda: total + 1), [x]
        )
        z = tf.identity(looped, name="z")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["k"], [1]), 0, name="table")
        table.lookup(tf.constant("k"), name="found")
        tf.add_to_collection("outputs", y)
        tf.add_to_collection("outputs", z)

        saver = tf.train.Saver({"b": a, "a": b, "rows": rows}, sharded=True)
        session.run(tf.global_variables_initializer())
        saver.save(session, "./training/model.ckpt-7", write_meta_graph=False, write_state=False)
        meta = saver.export_meta_graph()
        signature = tf.saved_model.predict_signature_def({"input": x}, {"output": z})
        meta.signature_def["serving_default"].CopyFrom(signature)
        for node in meta.graph_def.node:
            node.attr.pop("_output_shapes", None)
        Path("training/model.ckpt-7.meta").write_bytes(meta.SerializeToString(deterministic=True))


if __name__ == "__main__":
    Path(sys.argv[1], "training").mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    every_type()
    functions()
    training()
