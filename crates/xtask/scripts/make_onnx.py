"""Converts benchmark models for the peers that read ONNX: each FOLDER/frozen.pb to FOLDER/model.onnx.

usage: make_onnx.py FOLDER...

tf2onnx reports GELU's Erfc as unsupported, which ONNX lacks. It is replaced afterwards.
"""

from __future__ import annotations

import os
import sys
from itertools import permutations
from pathlib import Path
from typing import Any, Iterator

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_USE_LEGACY_KERAS="1", ORT_DISABLE_TELEMETRY="1")

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import tensorflow as tf  # noqa: E402
import tf2onnx  # noqa: E402
from onnx.helper import make_graph, make_node  # noqa: E402
from onnx.numpy_helper import from_array, to_array  # noqa: E402

# A pattern is a name for any value, or a tuple of an op and the patterns of its inputs.
ERFC_OF_GELU = ("Erfc", ("Mul", ("Neg", "x"), "factor"))
CENTRED = ("Sub", "x", "mean")
VARIANCE = ("ReduceMean", ("Mul", CENTRED, CENTRED), "axes")
SCALE = ("Mul", ("Reciprocal", ("Sqrt", ("Add", VARIANCE, "epsilon"))), "gamma")
LAYER_NORM = ("Add", ("Mul", "x", SCALE), ("Sub", "beta", ("Mul", ("ReduceMean", "x", "axes"), SCALE)))


class Respeller:
    """Writes TensorFlow's GELU and Keras's layer norm as the peers know them."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.producers = {output: node for node in graph.node for output in node.output}
        self.constants = {tensor.name: tensor for tensor in graph.initializer}

    def matches(self, pattern: Any, value: str, bound: dict[str, str]) -> Iterator[dict[str, str]]:
        if isinstance(pattern, str):
            if bound.get(pattern, value) == value:
                yield {**bound, pattern: value}
            return
        node = self.producers.get(value)
        if node is None or node.op_type != pattern[0]:
            return
        for inputs in permutations(node.input) if node.op_type in ("Add", "Mul") else [node.input]:
            found = [bound]
            for index, operand in enumerate(pattern[1:]):
                found = [more for so_far in found for more in self.matches(operand, inputs[index], so_far)]
            yield from found

    def constant(self, name: str, value: Any) -> str:
        self.constants[name] = from_array(np.array(value, np.float32), name)
        return name

    def erfc(self, y: str, bound: dict[str, str]) -> list[Any]:
        divisor = self.constant(f"{y}/divisor", 1 / to_array(self.constants[bound["factor"]]))
        return [
            make_node("Div", [bound["x"], divisor], [f"{y}/quotient"]),
            make_node("Erf", [f"{y}/quotient"], [f"{y}/erf"]),
            make_node("Add", [f"{y}/erf", self.constant(f"{y}/one", 1)], [y]),
        ]

    def layer_norm(self, y: str, bound: dict[str, str]) -> list[Any]:
        gamma, beta, epsilon = (to_array(self.constants[bound[key]]) for key in ("gamma", "beta", "epsilon"))
        weights = [self.constant(f"{y}/gamma", gamma.ravel()), self.constant(f"{y}/beta", beta.ravel())]

        def norm(source: str, result: str) -> Any:
            return make_node("LayerNormalization", [source, *weights], [result], epsilon=epsilon.item())

        if gamma.shape[-1] == gamma.size:
            return [norm(bound["x"], y)]
        # tf2onnx has moved the channels of an image to the front, and ONNX normalizes the last axis.
        return [
            make_node("Transpose", [bound["x"]], [f"{y}/nhwc"], perm=[0, 2, 3, 1]),
            norm(f"{y}/nhwc", f"{y}/normalized"),
            make_node("Transpose", [f"{y}/normalized"], [y], perm=[0, 3, 1, 2]),
        ]

    def replacement(self, node: Any) -> list[Any]:
        for pattern, write in ((ERFC_OF_GELU, self.erfc), (LAYER_NORM, self.layer_norm)):
            for bound in self.matches(pattern, node.output[0], {}):
                return write(node.output[0], bound)
        return [node]

    def respelt(self) -> Any:
        needed, nodes = {output.name for output in self.graph.output}, []
        for node in reversed([new for old in self.graph.node for new in self.replacement(old)]):
            if needed.intersection(node.output):
                needed.update(inputs_of(node))
                nodes.append(node)
        weights = [tensor for name, tensor in self.constants.items() if name in needed]
        return make_graph(nodes[::-1], "model", self.graph.input, self.graph.output, weights)


def inputs_of(node: Any) -> Iterator[str]:
    """With the values that the body of a loop or a branch takes from outside."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from inputs_of(inner)


def convert(folder: Path) -> None:
    model, _ = tf2onnx.convert.from_graph_def(
        tf.compat.v1.GraphDef.FromString((folder / "frozen.pb").read_bytes()),
        input_names=["x:0"],
        output_names=["Identity:0"],
        tensors_to_rename={"x:0": "x", "Identity:0": "y"},
        opset=18,
    )
    model.graph.CopyFrom(Respeller(model.graph).respelt())
    unfinished = folder / "unfinished.onnx"
    onnx.save(model, unfinished)
    unfinished.replace(folder / "model.onnx")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        convert(Path(argument))
