"""Builds the README's example, a small digit classifier that TensorFlow 1.3 cannot run, and an input for it.

Usage, under TensorFlow 2: make_example_model.py testdata/models
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf


def main(folder: Path) -> None:
    random = np.random.RandomState(0)

    def weights(name: str, *shape: int) -> Any:
        return tf.constant(random.normal(0, 0.3, shape), tf.float32, name=name)

    with tf.Graph().as_default() as graph:
        image = tf.placeholder(tf.float32, [None, 8, 8, 1], name="image")
        with tf.name_scope("conv"):
            features = tf.nn.conv2d(image, weights("filter", 3, 3, 1, 4), strides=2, padding="SAME")
            features = tf.nn.relu(tf.nn.bias_add(features, weights("bias", 4)))
        with tf.name_scope("flatten"):
            batch = tf.shape(features, out_type=tf.int64)[0]
            rows = tf.reshape(features, tf.stack([batch, 64], name="shape"))
        with tf.name_scope("dense"):
            logits = tf.nn.bias_add(tf.matmul(rows, weights("kernel", 64, 10)), weights("bias", 10))
        tf.nn.softmax(logits, name="scores")
        model = graph.as_graph_def()

    # As a SavedModel's export does, so that the int64 shape is all that stops an old release.
    for node in model.node:
        for attr in graph.get_operation_by_name(node.name).op_def.attr:
            if (
                attr.type != "type"
                and attr.HasField("default_value")
                and node.attr[attr.name] == attr.default_value
            ):
                del node.attr[attr.name]

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "reshape_int64.pb").write_bytes(model.SerializeToString(deterministic=True))
    np.savez(folder / "reshape_int64.npz", image=random.uniform(0, 1, (2, 8, 8, 1)).astype(np.float32))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
