"""Has TensorFlow write the small SavedModels that tests read.

Usage, under TensorFlow 2: make_saved_model_samples.py testdata/formats
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1
VOCABULARY = "words.txt"


def word_table() -> Any:
    """Maps each line of the vocabulary to its number."""
    index = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(
        VOCABULARY, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    return tf.lookup.StaticHashTable(lines, -1)


def objects() -> None:
    """TensorFlow 2: two variables of one name, two equal captured constants, a table and three functions."""
    model = tf.Module()
    model.scale, model.shift = tf.Variable([2.0, 3.0], name="same"), tf.Variable([10.0, 20.0], name="same")
    model.table = word_table()
    one, another = tf.constant([1.0, 1.0]), tf.constant([1.0, 1.0])
    rows, words = [tf.TensorSpec([None, 2], name="x")], [tf.TensorSpec([None], tf.string, name="words")]
    model.predict = tf.function(
        lambda x: {"y": tf.nn.relu(x * model.scale) + model.shift + one * another}, rows
    )
    model.rectify = tf.function(lambda x: tf.nn.relu(x) * model.scale, rows)
    model.lookup = tf.function(lambda words: {"words": model.table.lookup(words)}, words)
    tf.saved_model.save(model, "objects", {"serving_default": model.predict, "lookup": model.lookup})
    os.remove("objects/fingerprint.pb")


def graphs() -> None:
    """TensorFlow 1: two MetaGraphs, a saver that renames, and odd, sparse and overlapping signatures."""
    with tf.Graph().as_default(), v1.Session() as session:
        raw = v1.placeholder(tf.float32, [None], name="raw")
        middle = tf.identity(raw + 1.0, name="middle")
        weight = v1.Variable(3.0, name="y", use_resource=False)
        product = tf.multiply(middle, weight, name="product")
        sparse = v1.sparse_placeholder(tf.float32, name="sparse")
        words = v1.placeholder(tf.string, [None], name="text")
        ids = word_table().lookup(words)

        def signature(inputs: dict[str, Any], outputs: dict[str, Any]) -> Any:
            infos = [
                {key: v1.saved_model.build_tensor_info(t) for key, t in side.items()}
                for side in (inputs, outputs)
            ]
            return v1.saved_model.build_signature_def(*infos, "tensorflow/serving/predict")

        signatures = {
            "from/raw": signature({"x:0": raw}, {"y": product}),
            "from_middle": signature({"m": middle}, {"y": product}),
            "sparse": signature({"s": sparse}, {"total": tf.reduce_sum(sparse.values) * weight}),
            "lookup": signature({"words": words}, {"ids": ids}),
        }
        session.run(weight.initializer)
        saver, assets = v1.train.Saver({"renamed": weight}), v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder = v1.saved_model.Builder("graphs")
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=v1.tables_initializer(), saver=saver
        )
        loss = {"loss": signature({"x": raw}, {"loss": tf.square(product)})}
        builder.add_meta_graph(["train", "gpu"], loss, saver=saver)
        builder.save()


if __name__ == "__main__":
    folder = Path(sys.argv[1], "saved_models")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)
    Path(VOCABULARY).write_text("ant\nbee\ncat\n")
    objects()
    graphs()
    os.remove(VOCABULARY)
