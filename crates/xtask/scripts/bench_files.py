"""TensorFlow's part in the benchmark of freezing and of copying a checkpoint.

usage: bench_files.py freeze MODEL_FOLDER              prints `seconds` and `version` as JSON
       bench_files.py check-frozen MODEL_FOLDER FILE.pb
       bench_files.py make-checkpoint PREFIX MIB
       bench_files.py check-checkpoint PREFIX MIB KEY    the first tensor must now have this key
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

TOLERANCE = 1e-4


def freeze(folder: str) -> None:
    """Neither importing TensorFlow, starting its runtime nor writing the result is counted."""
    tf.constant(0.0).numpy()
    start = time.perf_counter()
    model = tf.saved_model.load(f"{folder}/saved_model")
    convert_variables_to_constants_v2(model.signatures["serving_default"])
    print(json.dumps({"seconds": time.perf_counter() - start, "version": tf.__version__}))


def check_frozen(folder: str, frozen: str) -> None:
    """A graph that still read a variable would fail to run, since nothing is restored."""
    arrays = np.load(f"{folder}/io.npz")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(frozen).read_bytes()), name="")
        found = session.run("y:0", {"x:0": arrays["in/x:0"]})
    expected = arrays["out/Identity:0"]
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max(), strict=True)


def sizes(mib: str) -> dict[str, int]:
    """Numbers of floats. One tensor is a third of the whole, so a copy that holds it in memory shows."""
    share = (int(mib) << 20) // 4 // 48
    return {"embedding": 16 * share, **{f"layer_{number}/kernel": share for number in range(32)}}


def values(number: int, size: int) -> Any:
    return np.random.default_rng(number).random(size, "float32")


def make_checkpoint(prefix: str, mib: str) -> None:
    parts = []
    for number, (key, size) in enumerate(sizes(mib).items()):
        parts.append(f"{prefix}-part-{number}")
        tf.raw_ops.SaveV2(
            prefix=parts[-1], tensor_names=[key], shape_and_slices=[""], tensors=[values(number, size)]
        )
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=prefix, delete_old_dirs=False)


def check_checkpoint(prefix: str, mib: str, first_key: str) -> None:
    reader, expected = tf.train.load_checkpoint(prefix), sizes(mib)
    keys = [first_key, *list(expected)[1:]]
    if sorted(reader.get_variable_to_shape_map()) != sorted(keys):
        sys.exit("the copy has other keys")
    for number, (key, size) in enumerate(zip(keys, expected.values())):
        if not np.array_equal(reader.get_tensor(key), values(number, size)):
            sys.exit(f"`{key}` differs in the copy")


if __name__ == "__main__":
    COMMANDS: dict[str, Any] = {
        "freeze": freeze,
        "check-frozen": check_frozen,
        "make-checkpoint": make_checkpoint,
        "check-checkpoint": check_checkpoint,
    }
    COMMANDS[sys.argv[1]](*sys.argv[2:])
