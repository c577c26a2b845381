"""Builds variants of one benchmark model, all with the same weights.

usage: make_zoo.py NAME FOLDER VARIANT...

  batch1   FOLDER/{frozen.pb, saved_model/, io.npz}
  batch8   FOLDER/batch8/{frozen.pb, saved_model/, io.npz}
  open     FOLDER/open/{frozen.pb, io.npz, io-batch8.npz}, with the batch and any sequence's length unknown

io.npz holds an input, `in/x:0`, and TensorFlow's result for it, `out/Identity:0`. It is written last,
so a folder that has it is complete.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_USE_LEGACY_KERAS="1", HF_HUB_DISABLE_TELEMETRY="1")

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
import tf_keras as keras  # noqa: E402
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: E402

layers = keras.layers
rng = np.random.default_rng(0)


class Model(NamedTuple):
    net: Any
    call: Callable[[Any], Any]
    # Draws an input for a batch of this size.
    example: Callable[[int], Any]
    # Whether axis 1 is a sequence, which may have any length.
    takes_sequence: bool = False


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype(np.float32)


def of_keras(net: Any) -> Model:
    return Model(net, lambda x: net(x, training=False), lambda batch: normal(batch, *net.input_shape[1:]))


def convolutional(architecture: Callable[..., Any]) -> Model:
    """Seeded weights, with batch-norm statistics fitted so that activations keep a real scale."""
    image = (224, 224, 3)
    net = architecture(weights=None, input_shape=image, classifier_activation=None)
    for layer in net.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
            if layer.gamma is not None:
                layer.gamma.assign(rng.uniform(0.5, 1.0, layer.gamma.shape).astype(np.float32))
            layer.beta.assign(rng.normal(0, 0.2, layer.beta.shape).astype(np.float32))
    net(normal(8, *image), training=True)
    return of_keras(net)


def minilm() -> Model:
    import transformers

    net = transformers.TFBertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return Model(
        net,
        lambda x: net(input_ids=x, training=False).last_hidden_state,
        lambda batch: rng.integers(1000, 20000, (batch, 128)).astype(np.int32),
        takes_sequence=True,
    )


def sequential(shape: tuple[int, ...], *stack: Any) -> Model:
    """A shape of two sizes is a sequence's length and its features."""
    takes_sequence = len(shape) == 2
    net = keras.Sequential(stack)
    net.build((None, None, shape[1]) if takes_sequence else (None, *shape))
    return Model(net, lambda x: net(x, training=False), lambda batch: normal(batch, *shape), takes_sequence)


def as_if_trained(model: Model) -> Model:
    """Moves biases and scales from their initial zeros and ones, which an optimizer would remove."""
    for weight in model.net.weights:
        if any(kind in weight.name for kind in ("bias", "beta", "gamma")):
            weight.assign_add(0.1 * normal(*weight.shape))
    return model


def unet() -> Model:
    def conv(x: Any, width: int, dilation: int = 1) -> Any:
        return layers.Conv2D(
            width,
            3,
            padding="same",
            dilation_rate=dilation,
            activation="relu",
            kernel_initializer="he_normal",
        )(x)

    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (16, 32, 64, 128):
        skips.append(conv(conv(x, width), width))
        x = layers.MaxPool2D()(skips[-1])
    x = conv(conv(x, 256), 256, dilation=2)
    # Both usual kinds of transposed convolution: windows of 3 overlap, and those of 2 do not.
    for window in (3, 3, 2, 2):
        skip = skips.pop()
        width = skip.shape[-1]
        x = layers.Conv2DTranspose(width, window, strides=2, padding="same")(x)
        x = conv(conv(layers.Concatenate()([x, skip]), width), width)
    return as_if_trained(of_keras(keras.Model(image, layers.Conv2D(4, 1)(x))))


def convnext() -> Model:
    def norm(x: Any) -> Any:
        return layers.LayerNormalization(epsilon=1e-6)(x)

    def block(x: Any, width: int) -> Any:
        y = norm(layers.DepthwiseConv2D(7, padding="same", depthwise_initializer="lecun_normal")(x))
        y = layers.Dense(width)(layers.Dense(4 * width, "gelu")(y))
        return x + y * rng.uniform(0.2, 1.0, width).astype(np.float32)

    image = keras.Input((224, 224, 3))
    x = norm(layers.Conv2D(48, 4, strides=4)(image))
    for width, depth in ((48, 2), (96, 2), (192, 6), (384, 2)):
        if width != x.shape[-1]:
            x = layers.Conv2D(width, 2, strides=2)(norm(x))
        for _ in range(depth):
            x = block(x, width)
    # Eight groups. Keras's layer would wrap the convolution in a function that only XLA may run.
    x = tf.nn.conv2d(x, 0.05 * normal(3, 3, 48, 384), strides=1, padding="SAME")
    logits = layers.Dense(1000)(norm(layers.GlobalAveragePooling2D()(x)))
    return as_if_trained(of_keras(keras.Model(image, logits)))


def crnn() -> Model:
    model = sequential(
        (200, 80),
        layers.Conv1D(192, 5, strides=2, padding="same", activation="relu", kernel_initializer="he_normal"),
        layers.Conv1D(192, 3, padding="same", activation="relu", kernel_initializer="he_normal"),
        layers.Bidirectional(layers.GRU(192, return_sequences=True)),
        layers.Dense(29),
    )
    return as_if_trained(model)


Dense, LSTM = layers.Dense, layers.LSTM
MODELS: dict[str, Callable[[], Model]] = {
    "mlp": lambda: sequential((128,), Dense(256, "relu"), Dense(128, "relu"), Dense(10, "softmax")),
    "lstm": lambda: sequential((100, 64), LSTM(256, return_sequences=True), LSTM(256), Dense(10)),
    "mobilenet_v2": lambda: convolutional(keras.applications.MobileNetV2),
    "resnet50": lambda: convolutional(keras.applications.ResNet50),
    "minilm": minilm,
    "unet": unet,
    "convnext": convnext,
    "crnn": crnn,
}


def freeze(model: Model, shape: Sequence[int | None], dtype: Any, folder: Path) -> Any:
    """Writes frozen.pb, and returns the function that it came from."""
    spec = tf.TensorSpec(shape, dtype, name="x")
    function = tf.function(lambda x: {"y": model.call(x)}).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return function


def record(function: Any, example: Any, path: Path) -> None:
    unfinished = path.with_name("unfinished.npz")
    arrays: dict[str, Any] = {
        "in/x:0": example,
        "out/Identity:0": function(tf.constant(example))["y"].numpy(),
    }
    np.savez(unfinished, **arrays)
    unfinished.replace(path)


def build_fixed(model: Model, example: Any, folder: Path) -> None:
    function = freeze(model, example.shape, example.dtype, folder)
    root = tf.Module()
    root.weights = list(model.net.weights)
    tf.saved_model.save(root, str(folder / "saved_model"), signatures=function)
    record(function, example, folder / "io.npz")


def build_open(model: Model, one: Any, eight: Any, folder: Path) -> None:
    unknown = [None, None] if model.takes_sequence else [None]
    function = freeze(model, [*unknown, *one.shape[len(unknown) :]], one.dtype, folder)
    record(function, eight, folder / "io-batch8.npz")
    record(function, one, folder / "io.npz")


def build(name: str, folder: Path, variants: Sequence[str]) -> None:
    keras.utils.set_random_seed(0)
    model = MODELS[name]()
    one, eight = model.example(1), model.example(8)
    builders: dict[str, Callable[[], None]] = {
        "batch1": lambda: build_fixed(model, one, folder),
        "batch8": lambda: build_fixed(model, eight, folder / "batch8"),
        "open": lambda: build_open(model, one, eight, folder / "open"),
    }
    for variant in variants:
        builders[variant]()


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
