"""Takes TensorFlow 2's SavedModels to old releases with their variables, and has those releases load them.

usage: old_releases.py REGRAFT SHARED KERAS SCRATCH RELEASE...

KERAS is the folder of keras_models.py. Graphs with functions also go there as text.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow as tf

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4) / 4


def gathers(root: Any, folder: Path) -> Any:
    def serve(ids: Any) -> Any:
        batched = tf.gather(root.table, ids, batch_dims=1, axis=1)
        shape = tf.cast(tf.raw_ops.VariableShape(input=root.table.handle), tf.float32)
        return batched + root.table.gather_nd(ids)[:, None] + shape

    return serve


def loops(root: Any, folder: Path) -> Any:
    """The handle goes through Enter and Switch, to be gathered from and written."""

    def row(pair: Any) -> Any:
        root.table.assign_add(tf.ones_like(ROWS))
        return tf.cond(pair[0] > 0, lambda: tf.gather(root.table, pair), lambda: root.table[:2] * 2)

    return lambda ids: tf.map_fn(row, ids, fn_output_signature=tf.float32)


def scatters(root: Any, folder: Path) -> Any:
    def serve(ids: Any) -> Any:
        before = root.table.read_value()
        root.table.scatter_update(tf.IndexedSlices(ROWS[:1] + 7, ids[0, :1]))
        root.table.scatter_sub(tf.IndexedSlices(ROWS, ids[:, 0]))
        root.table.scatter_nd_add(ids, [1.0, 2.0, 3.0])
        return before + root.table

    return serve


def vocabulary(root: Any, folder: Path) -> Any:
    """The init op reads an asset, whose path only the loader knows."""
    (folder / "words.txt").write_text("2\n0\n1\n")
    lines = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    root.words = tf.lookup.StaticHashTable(lines, 0)
    return lambda ids: tf.gather(root.table, root.words.lookup(tf.as_string(ids)))


def export(model: Any, folder: Path) -> Path:
    folder.mkdir(parents=True)
    root, ids = tf.Module(), np.array([[2, 1], [0, 3], [1, 0]], np.int32)
    root.table = tf.Variable(ROWS)
    serve = model(root, folder)
    root.serve = tf.function(
        lambda ids: {"y": serve(ids)}, [tf.TensorSpec([3, 2], tf.int32)], autograph=False
    )
    tf.saved_model.save(root, str(folder / "saved_model"), root.serve)
    arrays: dict[str, Any] = {"in/ids": ids, "out/y": root.serve(ids)["y"].numpy()}
    np.savez(folder / "io.npz", **arrays)
    (folder / "words.txt").unlink(missing_ok=True)
    return folder


def main(regraft: str, shared: Path, keras: Path, scratch: Path, releases: list[str]) -> None:
    sources = [export(model, scratch / model.__name__) for model in (gathers, loops, scatters, vocabulary)]
    sources += [shared / "corpus/tfnet_keras_functional", shared / "corpus/tfnet_keras_lstm"]
    sources += [keras / "masked_gru-keras", keras / "seq2seq-tf_keras", keras / "xception-keras"]
    jobs: list[tuple[Path, str, list[str]]] = [(source, "saved_model", []) for source in sources]
    jobs += [(keras / "stacked_lstm-tf_keras", "model.pbtxt", ["--pipeline", "inference"])]
    jobs += [(keras / "masked_gru-keras", "model.pbtxt", ["--passes", "freeze,dce"])]
    failed = False
    for release in releases:
        cases = []
        for source, result, flags in jobs:
            case = scratch / release / f"{source.name}-{result}"
            case.mkdir(parents=True)
            shutil.copy(source / "io.npz", case)
            command = ["opt", source / "saved_model", "-o", case / result, *flags, "--target", release]
            done = subprocess.run([regraft, *map(str, command)], capture_output=True, text=True)
            if done.returncode:
                failed = True
                print(f"{case.name} for {release}: {done.stderr}", flush=True)
            else:
                cases.append(case)
        python = Path(sys.prefix).parent / f"tf{release}/bin/python"
        loader = [python, "-W", "ignore", Path(__file__).with_name("old_loader.py"), *cases]
        done = subprocess.run(list(map(str, loader)), capture_output=True, text=True)
        print(done.stdout or done.stderr, end="", flush=True)
        failed |= done.returncode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), sys.argv[5:])
