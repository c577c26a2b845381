"""Builds small Keras models of many families with random weights: keras_models.py FOLDER.

Each becomes FOLDER/NAME-EDITION/{saved_model, io.npz}, by Keras 3 and by tf_keras, with an unknown batch.
A model is built again only when its own source changes.
"""

from __future__ import annotations

import importlib
import inspect
import os
import shutil
import sys
from pathlib import Path
from typing import Any

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", KERAS_BACKEND="tensorflow")

import numpy as np

BATCH, UNKNOWN_SIZE, WORDS = 3, 7, 20


def efficientnet_v2(k: Any) -> Any:
    common = {"kernel_size": 3, "num_repeat": 2, "expand_ratio": 2, "strides": 2}
    blocks = [
        {**common, "input_filters": 8, "output_filters": 16, "se_ratio": 0.0, "conv_type": 1},
        {**common, "input_filters": 16, "output_filters": 24, "se_ratio": 0.25, "conv_type": 0},
    ]
    home = importlib.import_module(k.applications.EfficientNetV2B0.__module__)
    return home.EfficientNetV2(
        1.0, 1.0, 32, blocks_args=blocks, weights=None, input_shape=(32, 32, 3), include_top=False
    )


def convnext(k: Any) -> Any:
    L = k.layers
    x = image = k.Input((32, 32, 3))
    for width, stride in ((8, 4), (16, 2)):
        x = L.LayerNormalization(epsilon=1e-6)(L.Conv2D(width, stride, strides=stride)(x))
        y = L.LayerNormalization(epsilon=1e-6)(L.Conv2D(width, 7, padding="same", groups=width)(x))
        x = L.Add()([x, L.Dense(width)(L.Dense(4 * width, "gelu")(y))])
    return k.Model(image, L.Dense(5)(L.GlobalAveragePooling2D()(x)))


def mobilenet_v3(k: Any) -> Any:
    whole = k.applications.MobileNetV3Small((32, 32, 3), weights=None, include_top=False)
    sums = [layer for layer in whole.layers if isinstance(layer, k.layers.Add)]
    return k.Model(whole.input, sums[1].output)


def xception(k: Any) -> Any:
    L = k.layers
    image = k.Input((33, 33, 3))
    x = L.BatchNormalization()(L.Conv2D(8, 3, strides=2, use_bias=False)(image))
    for width in (12, 16):
        y = L.BatchNormalization()(L.SeparableConv2D(width, 3, padding="same")(L.ReLU()(x)))
        x = L.Add()([L.MaxPooling2D(3, 2, "same")(y), L.Conv2D(width, 1, strides=2, padding="same")(x)])
    return k.Model(image, L.Dense(5, "softmax")(L.Dropout(0.5)(L.GlobalMaxPooling2D()(x))))


def densenet(k: Any) -> Any:
    L = k.layers
    image = k.Input((24, 24, 3))
    x = L.Conv2D(8, 7, strides=2)(L.ZeroPadding2D(3)(image))
    for _ in range(3):
        x = L.Concatenate()([x, L.Conv2D(4, 3, padding="same")(L.ReLU()(L.BatchNormalization()(x)))])
    return k.Model(image, L.Dense(5)(L.Flatten()(L.AveragePooling2D(2)(x))))


def unet(k: Any) -> Any:
    L = k.layers
    image = k.Input((16, 16, 2))
    top = L.LeakyReLU()(L.Conv2D(4, 3, padding="same")(image))
    middle = L.Conv2D(8, 3, padding="same", activation="elu")(L.MaxPooling2D()(top))
    x = L.GroupNormalization(2)(L.Conv2D(8, 3, padding="same", dilation_rate=2)(L.MaxPooling2D()(middle)))
    x = L.Concatenate()([L.Conv2DTranspose(4, 3, strides=2, padding="same")(x), middle])
    x = L.Concatenate()([L.UpSampling2D(interpolation="bilinear")(x), top])
    return k.Model(image, L.Conv2D(3, 1, activation="softmax")(L.UpSampling2D()(x)))


def wavenet(k: Any) -> Any:
    L = k.layers
    x = signal = k.Input((None, 4))
    for rate in (1, 2, 4):
        gates = [
            L.Conv1D(4, 2, padding="causal", dilation_rate=rate, activation=f) for f in ("tanh", "sigmoid")
        ]
        x = L.Add()([x, L.Multiply()([gate(x) for gate in gates])])
    return k.Model(signal, L.Dense(3, "softplus")(x))


def conv3d(k: Any) -> Any:
    L = k.layers
    volume = k.Input((6, 8, 8, 2))
    x = L.MaxPooling3D()(L.ReLU()(L.BatchNormalization()(L.Conv3D(4, 3, padding="same")(volume))))
    x = L.Conv3DTranspose(3, 2, strides=2, activation="selu")(x)
    return k.Model(volume, L.Dense(5)(L.GlobalAveragePooling3D()(x)))


def masked_gru(k: Any) -> Any:
    L = k.layers
    words = k.Input((None,), dtype="int32")
    x = L.Bidirectional(L.GRU(5, return_sequences=True))(L.Embedding(WORDS, 6, mask_zero=True)(words))
    return k.Model(words, L.Dense(3)(L.GRU(4)(x)))


def stacked_lstm(k: Any) -> Any:
    L = k.layers
    steps = k.Input((None, 4))
    x = L.SimpleRNN(5, return_sequences=True, go_backwards=True)(L.LSTM(6, return_sequences=True)(steps))
    return k.Model(steps, L.Dense(3)(L.LSTM(4)(x)))


def conv_lstm(k: Any) -> Any:
    L = k.layers
    frames = k.Input((None, 6, 6, 2))
    x = L.ConvLSTM2D(3, 3, padding="same", return_sequences=True)(frames)
    return k.Model(frames, L.TimeDistributed(L.Conv2D(2, 3))(x))


def causal_transformer(k: Any) -> Any:
    L = k.layers
    words = k.Input((None,), dtype="int32")
    x = L.Embedding(WORDS, 8, mask_zero=True)(words)
    x = L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)]))
    x = L.LayerNormalization()(L.Add()([x, L.Dense(8)(L.Dense(16, "gelu")(x))]))
    return k.Model(words, L.Dense(WORDS, "softmax")(x))


def vision_transformer(k: Any) -> Any:
    L, tf = k.layers, importlib.import_module("tensorflow")
    image, size = k.Input((12, 12, 3)), [1, 4, 4, 1]
    patches = L.Lambda(lambda x: tf.image.extract_patches(x, size, size, [1] * 4, "VALID"))(image)
    x = L.Dense(8)(L.Reshape((9, 48))(patches))
    y = L.LayerNormalization()(x)
    x = L.Add()([x, L.MultiHeadAttention(2, 4)(y, y)])
    return k.Model(image, L.Dense(5)(L.GlobalAveragePooling1D()(L.Dense(8, "swish")(x))))


def seq2seq(k: Any) -> Any:
    L = k.layers
    source, target = k.Input((None,), dtype="int32"), k.Input((5,), dtype="int32")
    memory, *state = L.LSTM(6, return_sequences=True, return_state=True)(L.Embedding(WORDS, 4)(source))
    query = L.LSTM(6, return_sequences=True)(L.Embedding(WORDS, 4)(target), initial_state=state)
    x = L.Concatenate()([query, L.AdditiveAttention()([query, memory])])
    return k.Model([source, target], L.Dense(WORDS)(x))


MODELS = [efficientnet_v2, convnext, mobilenet_v3, xception, densenet, unet, wavenet, conv3d]
MODELS += [masked_gru, stacked_lstm, conv_lstm, causal_transformer, vision_transformer, seq2seq]


def sample(spec: Any, rng: Any) -> Any:
    shape = [BATCH, *(size or UNKNOWN_SIZE for size in spec.shape[1:])]
    if spec.dtype.is_floating:
        return rng.normal(size=shape).astype(np.float32)
    words = rng.integers(1, WORDS, shape).astype(np.int32)
    words[1, -2:] = 0
    return words


def randomize(model: Any, rng: Any) -> None:
    """Leaves no bias at zero and no statistic at its start, which would hide mistakes."""
    for weight in model.weights:
        if "variance" in weight.name or "gamma" in weight.name:
            weight.assign(rng.uniform(0.5, 1.5, weight.shape))
        elif len(weight.shape) == 1 or "embeddings" in weight.name:
            weight.assign(rng.normal(0, 0.3, weight.shape))
        elif len(weight.shape) == 4 and "depthwise" in getattr(weight, "path", weight.name):
            weight.assign(rng.normal(0, 1 / weight.shape[0], weight.shape))


def build(make: Any, edition: str, folder: Path) -> None:
    k, tf, rng = (
        importlib.import_module(edition),
        importlib.import_module("tensorflow"),
        np.random.default_rng(0),
    )
    k.backend.clear_session()
    k.utils.set_random_seed(0)
    model = make(k)
    randomize(model, rng)
    model.export(str(folder / "saved_model"))
    serve = tf.saved_model.load(str(folder / "saved_model")).signatures["serving_default"]
    # The applications rescale pixels themselves.
    scale = 100 if any(isinstance(layer, k.layers.Rescaling) for layer in model.layers) else 1
    feeds = {key: sample(spec, rng) * scale for key, spec in serve.structured_input_signature[1].items()}
    arrays: dict[str, Any] = {f"in/{key}": value for key, value in feeds.items()}
    for key, value in serve(**feeds).items():
        spread = np.ptp(value.numpy(), axis=0).max() / np.abs(value.numpy()).max()
        assert spread > 0.01, f"{folder.name}: `{key}` hardly depends on the input ({spread})"
        arrays[f"out/{key}"] = value.numpy()
    np.savez(folder / "io.npz", **arrays)


def main(root: Path) -> None:
    for make in MODELS:
        source = "".join(inspect.getsource(part) for part in (make, sample, randomize, build))
        for edition in ("keras", "tf_keras"):
            folder = root / f"{make.__name__}-{edition}"
            stamp = folder / "source.txt"
            if not stamp.exists() or stamp.read_text() != source:
                shutil.rmtree(folder, ignore_errors=True)
                build(make, edition, folder)
                stamp.write_text(source)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
