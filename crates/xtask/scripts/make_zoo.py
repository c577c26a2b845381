"""Builds one benchmark model: FOLDER/{frozen.pb, saved_model/, io.npz}.

usage: make_zoo.py NAME FOLDER

io.npz holds an input, `in/x:0`, and TensorFlow's result for it, `out/Identity:0`. It is written last,
so a folder that has it is complete.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_USE_LEGACY_KERAS="1", HF_HUB_DISABLE_TELEMETRY="1")

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
import tf_keras as keras  # noqa: E402
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: E402

rng = np.random.default_rng(0)


class Model(NamedTuple):
    net: Any
    call: Callable[[Any], Any]
    example: Any


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype(np.float32)


def convolutional(architecture: Callable[..., Any]) -> Model:
    """Seeded weights, with batch-norm statistics fitted so that activations keep a real scale."""
    image = (224, 224, 3)
    net = architecture(weights=None, input_shape=image, classifier_activation=None)
    for layer in net.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            if layer.gamma is not None:
                layer.gamma.assign(rng.uniform(0.5, 1.0, layer.gamma.shape).astype(np.float32))
            layer.beta.assign(rng.normal(0, 0.2, layer.beta.shape).astype(np.float32))
    net(normal(8, *image), training=True)
    return Model(net, lambda x: net(x, training=False), normal(1, *image))


def minilm() -> Model:
    import transformers

    net = transformers.TFBertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = rng.integers(1000, 20000, (1, 128)).astype(np.int32)
    return Model(net, lambda x: net(input_ids=x, training=False).last_hidden_state, tokens)


def sequential(example: Any, *layers: Any) -> Model:
    net = keras.Sequential(layers)
    net(example)
    return Model(net, lambda x: net(x, training=False), example)


Dense, LSTM = keras.layers.Dense, keras.layers.LSTM
MODELS: dict[str, Callable[[], Model]] = {
    "mlp": lambda: sequential(normal(1, 128), Dense(256, "relu"), Dense(128, "relu"), Dense(10, "softmax")),
    "lstm": lambda: sequential(normal(1, 100, 64), LSTM(256, return_sequences=True), LSTM(256), Dense(10)),
    "mobilenet_v2": lambda: convolutional(keras.applications.MobileNetV2),
    "resnet50": lambda: convolutional(keras.applications.ResNet50),
    "minilm": minilm,
}


def build(name: str, folder: Path) -> None:
    keras.utils.set_random_seed(0)
    net, call, example = MODELS[name]()
    spec = tf.TensorSpec(example.shape, example.dtype, name="x")
    function = tf.function(lambda x: {"y": call(x)}).get_concrete_function(spec)

    root = tf.Module()
    root.weights = list(net.weights)
    tf.saved_model.save(root, str(folder / "saved_model"), signatures=function)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())

    unfinished = folder / "unfinished.npz"
    arrays: dict[str, Any] = {
        "in/x:0": example,
        "out/Identity:0": function(tf.constant(example))["y"].numpy(),
    }
    np.savez(unfinished, **arrays)
    unfinished.replace(folder / "io.npz")


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]))
