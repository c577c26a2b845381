"""Loads models the way an old release's users do, for old_releases.py: old_loader.py CASE...

A case is a folder with io.npz, and either saved_model or model.pbtxt. This runs on Python 3.6.
"""

import os
import sys
from pathlib import Path
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow
from google.protobuf import text_format

tf = getattr(tensorflow.compat, "v1", tensorflow)


def call(session: Any, case: Path, name_of_input: Any, name_of_output: Any) -> None:
    io = np.load(str(case / "io.npz"))
    feeds = {name_of_input(key[3:]): io[key] for key in io.files if key.startswith("in/")}
    keys = [key for key in io.files if key.startswith("out/")]
    for key, found in zip(keys, session.run([name_of_output(key[4:]) for key in keys], feeds)):
        assert np.shape(found) == io[key].shape, key
        np.testing.assert_allclose(found, io[key], rtol=1e-4, atol=1e-4 * np.abs(io[key]).max(), err_msg=key)


def check_saved_model(session: Any, case: Path) -> None:
    meta = tf.saved_model.loader.load(session, ["serve"], str(case / "saved_model"))
    inputs, outputs = (getattr(meta.signature_def["serving_default"], side) for side in ("inputs", "outputs"))
    saver, checkpoint = tf.train.Saver(saver_def=meta.saver_def), str(case / "again")
    saver.save(session, checkpoint, write_meta_graph=False)
    # A call may write variables, so the second one agrees only if the saver works both ways.
    for _ in range(2):
        call(session, case, lambda key: inputs[key].name, lambda key: outputs[key].name)
        saver.restore(session, checkpoint)


def check_text(session: Any, case: Path) -> None:
    graph = tf.GraphDef()
    text_format.Merge((case / "model.pbtxt").read_text(), graph)
    tf.import_graph_def(graph, name="")
    call(session, case, "{}:0".format, "{}:0".format)


def main() -> None:
    failures = 0
    for case in map(Path, sys.argv[1:]):
        try:
            with tf.Graph().as_default(), tf.Session(
                config=tf.ConfigProto(allow_soft_placement=True)
            ) as session:
                (check_saved_model if (case / "saved_model").exists() else check_text)(session, case)
        except Exception as error:
            failures += 1
            print(f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:400]}")
    print(f"TensorFlow {tensorflow.__version__}: {len(sys.argv) - 1 - failures} loaded, {failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
