"""Has TensorFlow write the small checkpoints that the tests read.

Usage, under TensorFlow 2: make_checkpoint_samples.py testdata/checkpoints
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

V1_DTYPES = """float16 float32 float64 complex64 complex128 bool
int8 int16 int32 int64 uint8 qint8 qint32""".split()
STRINGS = [[b"", b"a", b"\xff\x00"], [b"b" * 200, b"c", b"d"]]
COUNTING = np.arange(6).reshape(2, 3)


def v1_types() -> None:
    """A tensor of each type that V1 can hold, under that type's name."""
    values = {
        name: tf.constant(COUNTING.astype(tf.as_dtype(name).as_numpy_dtype), name) for name in V1_DTYPES
    }
    values["string"] = tf.constant(STRINGS)
    tf.raw_ops.Save(filename="v1-types.ckpt", tensor_names=list(values), data=list(values.values()))


def v1_sharded() -> None:
    """`rows` has its first two columns in one shard, and its last in the other."""
    rows = COUNTING.astype("float32")
    shards: list[list[tuple[str, str, Any]]] = [
        [("rows", "2 3 -:0,2", rows[:, :2]), ("step", "", np.int64(7))],
        [("rows", "2 3 -:2,1", rows[:, 2:]), ("empty", "", np.zeros((0, 2), "float32"))],
    ]
    for number, shard in enumerate(shards):
        names, slices, values = zip(*shard)
        tf.raw_ops.SaveSlices(
            filename=f"v1-sharded.ckpt-{number:05}-of-00002",
            tensor_names=names,
            shapes_and_slices=slices,
            data=[tf.constant(value) for value in values],
        )


def objects() -> None:
    """Nested objects, an optimizer's slot, a table, and an iterator, whose state is a variant."""
    net = tf.train.Checkpoint(w=tf.Variable([1.0, 2.0]), b=tf.Variable(3.0))
    optimizer = tf.compat.v1.train.MomentumOptimizer(0.0, 0.5)
    optimizer.apply_gradients([(tf.constant([4.0, 5.0]), net.w)])
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["k"], tf.constant([6], tf.int64))
    iterator = iter(tf.data.Dataset.range(5))
    next(iterator)
    tf.train.Checkpoint(net=net, optimizer=optimizer, table=table, iterator=iterator).write("objects.ckpt")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    v1_types()
    v1_sharded()
    objects()
