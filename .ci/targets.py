"""Captures real TensorFlows, and holds the built-in targets and a captured custom op to them.

usage: targets.py REGRAFT SCRATCH PYTHON...
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

REGRAFT, SCRATCH, PYTHONS = sys.argv[1], Path(sys.argv[2]) / "targets", sys.argv[3:]

# TensorFlow 1 comes with libraries of custom ops, which it loads only when asked.
LIBRARY = "contrib/rnn/python/ops/_gru_ops.so"
CUSTOM = """
graph(%x: f32[1, 2]) {
  %wide = Const {value = 0.0} : f32[4, 4]
  %narrow = Const {value = 0.0} : f32[4, 2]
  %four = Const {value = 0.0} : f32[4]
  %two = Const {value = 0.0} : f32[2]
  %twice = AddV2(%x, %x)
  %cell = GRUBlockCell(%x, %twice, %wide, %narrow, %four, %two)
  %y = Identity(%cell:3)
  fetch %y
}
"""
RUN = """
import sys, tensorflow as tf
tf.load_op_library(sys.argv[1])
tf.import_graph_def(tf.GraphDef.FromString(open(sys.argv[2], "rb").read()), name="")
print(tf.Session().run("y:0", {"x:0": [[1, 2]]}).tolist())
"""


def run(*command: str | Path, status: int = 0) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


def described(target: str) -> Any:
    return {**json.loads(run(REGRAFT, "target", "show", target, "--json")), "name": None}


def equals_the_built_in(python: str) -> str:
    path = SCRATCH / "plain.target"
    summary = run(REGRAFT, "target", "capture", python, "-o", path)
    version: str = described(str(path))["version"]
    device = "gpu" if "GPU" in summary else "cpu"
    assert described(f"{path}+{device}") == described(f"{version}+{device}"), version
    print(f"ok {version} on the {device}")
    return version


def knows_a_custom_op(python: str) -> None:
    folder = run(python, "-c", "import tensorflow; print(tensorflow.__path__[0])").strip()
    library, target = Path(folder) / LIBRARY, SCRATCH / "custom.target"
    model, result = SCRATCH / "custom.rg", SCRATCH / "custom.pb"
    model.write_text(CUSTOM)
    run(REGRAFT, "opt", model, "-o", result, "--target", "tf-1.3", status=1)
    run(REGRAFT, "target", "capture", python, "-o", target, "--load", library)
    run(REGRAFT, "opt", model, "-o", result, "--target", target)
    # With weights of 0, the cell keeps half of its state.
    assert json.loads(run(python, "-c", RUN, library, result)) == [[1, 2]]
    print("ok a custom op")


SCRATCH.mkdir(parents=True, exist_ok=True)
for each in PYTHONS:
    if equals_the_built_in(each).startswith("1.3."):
        knows_a_custom_op(each)
