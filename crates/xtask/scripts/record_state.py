"""Run every graph of state_cases/ on real TensorFlow and write FOLDER/FAMILY.txt.

usage: record_state.py FOLDER [FAMILY...]

Each op runs after the one before, on operands of unknown shape and with Grappler off, so what is recorded
is the verdict of its CPU kernel. testdata/state/README.md describes the files.
"""

import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import state_cases
import tensorflow as tf


def main() -> None:
    head = f"// Recorded on TensorFlow {tf.__version__} by `cargo xtask record-state`.\n"
    families = sys.argv[2:] or sorted(module.name for module in pkgutil.iter_modules(state_cases.__path__))
    with tempfile.TemporaryDirectory() as scratch:
        for family in families:
            programs = importlib.import_module(f"state_cases.{family}").cases()
            cases = [program.record(Path(scratch)) for program in programs]
            (Path(sys.argv[1]) / f"{family}.txt").write_text(head + "\n".join(cases))
            print(f"{family}: {len(cases)} cases", flush=True)


if __name__ == "__main__":
    main()
