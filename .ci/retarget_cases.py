"""Writes cases for the judge that take whole models to old releases: retarget_cases.py SHARED ZOO KERAS OUT.

OUT/RELEASE/GROUP/NAME is a case. ZOO is the benchmark's folder, and KERAS that of keras_models.py.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

RELEASES = ["1.3", "1.4", "1.8", "1.12", "1.14", "1.15", "2.0", "2.4", "2.10", "2.15"]
CORPUS = ["basic_pitch", "cppflow_frozen_keras", "java_signatures", "serving_half_plus_two_tf2"]
CORPUS += ["tfnet_keras_functional", "tfnet_keras_lstm", "tfx_keras", "openvino_*"]


def derive(source: Path, spec: dict[str, Any], io: Path, out: Path, group: str) -> None:
    """One case for each release, from a model whose `spec` is for TensorFlow 2."""
    for release in RELEASES:
        folder = out / release / group / f"{source.name}-on-{release}"
        folder.mkdir(parents=True)
        (folder / spec["model"]).symlink_to((source / spec["model"]).resolve())
        (folder / "io.npz").symlink_to(io.resolve())
        changed = {"args": [*spec["args"], "--target", f"tf-{release}"], "runs_on": f"tf{release}"}
        (folder / "case.json").write_text(json.dumps({**spec, **changed}))


def main(shared: Path, zoo: Path, keras: Path, out: Path) -> None:
    frozen = {"model": "saved_model", "args": ["--pipeline", "inference"], "expect": "same"}
    for pattern in CORPUS:
        found = sorted(shared.glob(f"corpus/{pattern}/io.npz"))
        assert found, f"the corpus has no {pattern}"
        for io in found:
            derive(io.parent, json.loads(io.with_name("case.json").read_text()), io, out, "corpus")
    for io in sorted(keras.glob("*/io.npz")):
        derive(io.parent, frozen, io, out, "keras")
    for io in sorted(zoo.glob("*/io.npz")):
        # The benchmark names the tensors of its frozen graph, and a signature has keys.
        keyed, recorded = out / f"{io.parent.name}.npz", np.load(io)
        arrays: dict[str, Any] = {"in/x": recorded["in/x:0"], "out/y": recorded["out/Identity:0"]}
        np.savez(keyed, **arrays)
        derive(io.parent, frozen, keyed, out, "zoo")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
