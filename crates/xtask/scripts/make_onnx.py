"""Converts a benchmark model for the peers that read ONNX: FOLDER/saved_model to FOLDER/model.onnx.

usage: make_onnx.py FOLDER
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_graph, make_node


def spell_out_erfc(model: Any) -> None:
    """tf2onnx leaves the Erfc of TensorFlow's GELU in place, and ONNX has no such op."""
    graph, nodes = model.graph, []
    for node in graph.node:
        if node.op_type == "Erfc":
            erf = node.name + "/erf"
            nodes += [make_node("Erf", node.input, [erf]), make_node("Sub", ["one", erf], node.output)]
        else:
            nodes.append(node)
    if len(nodes) > len(graph.node):
        weights = [*graph.initializer, onnx.numpy_helper.from_array(np.array(1, np.float32), "one")]
        graph.CopyFrom(make_graph(nodes, "model", graph.input, graph.output, weights))


def convert(folder: Path) -> None:
    unfinished = folder / "unfinished.onnx"
    arguments = ["--saved-model", str(folder / "saved_model"), "--opset", "18", "--output", str(unfinished)]
    done = subprocess.run(
        [sys.executable, "-m", "tf2onnx.convert", *arguments], capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    model = onnx.load(unfinished)
    spell_out_erfc(model)
    onnx.save(model, unfinished)
    unfinished.replace(folder / "model.onnx")


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
