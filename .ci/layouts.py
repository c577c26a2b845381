"""Writes cases for the judge that change layouts, with TensorFlow's own results: layouts.py SHARED OUT."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from control_flow_cases import Variant, derive

tf1 = tf.compat.v1
random = np.random.default_rng(0)

REORDERINGS = ["SpaceToBatchND", "BatchToSpaceND"]
LAST, FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def weights(*shape: int) -> Any:
    return tf.constant(random.normal(size=shape) / np.sqrt(np.prod(shape[:-1])), tf.float32)


def residual(x: Any) -> Any:
    """Channels first, with a pair of transposes around each convolution, as converters from ONNX write it."""

    def conv(v: Any, size: int, channels: int) -> Any:
        margin = [size // 2] * 2
        image = tf.transpose(tf.pad(v, [[0, 0], [0, 0], margin, margin]), LAST)
        image = tf.nn.conv2d(image, weights(size, size, v.shape[1], channels), 1, "VALID")
        return tf.transpose(image, FIRST) * weights(channels, 1, 1) + weights(1, channels, 1, 1)

    v = tf.nn.relu(conv(tf.transpose(x, FIRST), 3, 8))
    for _ in range(2):
        v = tf.nn.relu(conv(tf.nn.relu(conv(v, 3, 8)), 3, 8) + v)
    return tf.transpose(tf.concat([conv(v, 1, 4), v[:, 2:6]], 1), LAST)


def causal(x: Any) -> Any:
    """Dilated Conv1D layers, whose paddings and crops are computed from an unknown length."""
    for rate in (1, 2, 4, 8):
        past = tf.pad(x, [[0, 0], [2 * rate, 0], [0, 0]])
        layer = tf.nn.convolution(past, weights(3, 4, 4), padding="VALID", dilations=[rate])
        x = x + tf.nn.relu(tf.nn.bias_add(layer, weights(4)))
    return x


def atrous(x: Any) -> Any:
    """A dilated convolution with its bias and activation within the reorderings, on unknown sizes."""

    def layer(v: Any, _axes: int, padding: str) -> Any:
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(v, weights(3, 2, 3, 5), 1, padding), weights(5)))

    return tf.nn.with_space_to_batch(x, [2, 3], "SAME", layer, filter_shape=[3, 2])


def strided(x: Any) -> Any:
    """ZeroPadding2D before strided layers, as in Keras's ResNet and MobileNet."""

    def pad(v: Any, before: int, after: int) -> Any:
        return tf.pad(v, [[0, 0], [before, after], [before, after], [0, 0]])

    v = tf.nn.relu(tf.nn.conv2d(pad(x, 3, 3), weights(7, 7, 3, 8), 2, "VALID"))
    v = tf.nn.max_pool2d(pad(v, 1, 1), 3, 2, "VALID")
    v = tf.nn.depthwise_conv2d(pad(v, 0, 1), weights(3, 3, 8, 1), [1, 2, 2, 1], "VALID")
    v = tf.nn.depthwise_conv2d(pad(v, 1, 1), weights(3, 3, 8, 1), [1, 2, 2, 1], "VALID")
    return tf.nn.conv2d(pad(v, 0, 1), weights(3, 3, 8, 4), 2, "VALID")


def dense(x: Any) -> Any:
    """Dense layers on a sequence of unknown length."""
    for _ in range(3):
        x = tf.nn.relu(tf.nn.bias_add(tf.tensordot(x, weights(4, 4), [[2], [0]]), weights(4)))
    return x


def record(model: Callable[[Any], Any], shape: list[int], unknown: int, folder: Path) -> Path:
    """Runs a model on an input whose first `unknown` sizes the graph leaves open."""
    feed = random.normal(size=shape).astype(np.float32)
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None] * unknown + [*shape[unknown:]], "x")
        y = tf.identity(model(x), "y")
        with tf1.Session() as session:
            arrays: dict[str, Any] = {"in/x": feed, "out/y": session.run(y, {x: feed})}
    folder.mkdir(parents=True)
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez(folder / "io.npz", **arrays)
    (folder / "case.json").write_text(json.dumps({"model": "model.pb", "expect": "same"}))
    return folder


def variants(passes: str, absent: list[str], absent_since: str = "1.3") -> dict[str, Variant]:
    """The passes for each release. Those before `absent_since` cannot do without the ops."""
    releases = {"1.3": "tf1.3", "1.15": "tf1.15", "2.21": "tf2"}
    able = list(releases)[list(releases).index(absent_since) :]
    args = ["--passes", f"fold-constants,{passes},dce", "--target"]
    return {name: ([*args, f"tf-{name}"], env, absent * (name in able)) for name, env in releases.items()}


def main(shared: Path, out: Path) -> None:
    there_and_back = "convert-layout(to=NCHW),convert-layout"
    cases = [
        (residual, [2, 7, 6, 3], 1, variants("simplify-layout,merge-pads", ["Transpose", "Pad"])),
        (causal, [2, 21, 4], 2, variants("merge-dilations,simplify-layout,merge-pads", REORDERINGS, "1.15")),
        (atrous, [2, 9, 11, 3], 3, variants("merge-dilations", [*REORDERINGS, "Pad"], "1.15")),
        (strided, [2, 64, 96, 3], 1, variants("merge-pads", ["Pad"], "2.21")),
        (dense, [2, 5, 4], 2, variants("simplify-layout", ["Transpose"])),
    ]
    for model, shape, unknown, each in cases:
        derive(record(model, shape, unknown, out / "made" / model.__name__), out / "cases", each)
    for name in ("residual", "strided"):
        converted = variants(there_and_back, ["Transpose"])["2.21"]
        derive(out / "made" / name, out / "cases", {"converted": converted})
    derive(shared / "corpus/hey_snips", out / "cases", variants("merge-dilations", REORDERINGS, "1.15"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
