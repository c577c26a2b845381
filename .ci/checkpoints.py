"""Real TensorFlow restores what `regraft ckpt` writes.

Usage, under TensorFlow 2: checkpoints.py REGRAFT
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict

import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal, assert_raises

REGRAFT = Path(sys.argv[1]).resolve()
SAMPLES = Path(__file__).resolve().parent.parent / "testdata/checkpoints"
v1 = tf.compat.v1
Checkpoint = tf.train.Checkpoint


def ckpt(*arguments: object) -> None:
    subprocess.run([REGRAFT, "ckpt", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def restored_by_name(prefix: str, key: str, like: Any) -> Any:
    with tf.Graph().as_default(), v1.Session() as session:
        variable = v1.Variable(np.zeros_like(like), name="unrelated")
        v1.train.Saver({key: variable}).restore(session, prefix)
        return session.run(variable)


def zeros(*shape: int) -> Any:
    return tf.Variable(tf.zeros(shape))


def a_captured_tensor_is_restored_both_ways() -> None:
    biases = np.array([1, 2, 3], "float32")
    expected = biases + np.float32(0.1)
    for version, use_resource in [(1, False), (2, False), (2, True)]:
        name = f"v{version}-{use_resource}"
        with tf.Graph().as_default(), v1.Session() as session:
            variable = v1.Variable(tf.zeros(3), name="biases", use_resource=use_resource)
            tf.add(variable, 0.1, name="temp")
            session.run(variable.assign(biases))
            v1.train.Saver(write_version=version).save(session, f"./{name}")
        ckpt("capture", f"{name}.meta", "--tensor", "w=temp", "a.1/b=temp:0", "-o", "out.ckpt")
        for key in ["w", "a.1/b"]:
            assert_array_equal(restored_by_name("./out.ckpt", key, expected), expected)
        w, b = zeros(3), zeros(3)
        Checkpoint(w=w, **{"a.1": Checkpoint(b=b)}).read("out.ckpt").assert_consumed()
        assert_array_equal([w, b], [expected, expected])
        w = zeros(3)
        Checkpoint(w=w).restore("out.ckpt").expect_partial()
        assert_array_equal(w, expected)


def objects_move_with_their_keys() -> None:
    renames = ["net=model/body", "net/b=bias", "optimizer=opt", "table=iterator", "iterator=table"]
    ckpt("copy", SAMPLES / "objects.ckpt", "-o", "moved", *(f"--rename={rename}" for rename in renames))
    w, bias, optimizer = zeros(2), zeros(), v1.train.MomentumOptimizer(0.0, 0.5)
    optimizer.apply_gradients([(tf.zeros(2), w)])
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    iterator = iter(tf.data.Dataset.range(5))
    model = Checkpoint(body=Checkpoint(w=w))
    root = Checkpoint(model=model, bias=bias, opt=optimizer, iterator=table, table=iterator)
    root.read("moved").assert_consumed()
    assert_array_equal([w, optimizer.get_slot(w, "momentum")], [[1, 2], [4, 5]])
    assert_array_equal([float(bias), int(table.lookup(tf.constant("k"))), int(next(iterator))], [3, 6, 1])


def dropped_objects_are_known_to_be_missing() -> None:
    drops = ["net/b", "table", "iterator", "optimizer"]
    ckpt("copy", SAMPLES / "objects.ckpt", "-o", "fewer", *(f"--drop={name}" for name in drops))
    w = zeros(2)
    Checkpoint(net=Checkpoint(w=w)).read("fewer").assert_consumed()
    assert_array_equal(w, [1, 2])
    status = Checkpoint(net=Checkpoint(w=w, b=zeros())).read("fewer").expect_partial()
    assert_raises(AssertionError, status.assert_existing_objects_matched)


def objects_survive_an_npz_file() -> None:
    ckpt("export", SAMPLES / "objects.ckpt", "-o", "all.npz", "--quiet")
    bare: Dict[str, Any] = {key: array for key, array in np.load("all.npz").items() if key.startswith("net/")}
    np.savez("bare.npz", **bare)
    for arrays in ["all.npz", "bare.npz"]:
        ckpt("import", arrays, "-o", "imported", "--quiet")
        w, b = zeros(2), zeros()
        status = Checkpoint(net=Checkpoint(w=w, b=b)).read("imported")
        status.expect_partial().assert_existing_objects_matched()
        assert_array_equal([*w.numpy(), b.numpy()], [1, 2, 3])


def slices_are_copied_from_v1_and_in_place() -> None:
    ckpt("copy", SAMPLES / "v1-sharded.ckpt", "-o", "sliced")
    ckpt("copy", "sliced", "-o", "sliced", "--rename", "rows=table")
    rows = np.arange(6, dtype="float32").reshape(2, 3)
    assert_array_equal(restored_by_name("./sliced", "table", rows), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for check in [
            a_captured_tensor_is_restored_both_ways,
            objects_move_with_their_keys,
            dropped_objects_are_known_to_be_missing,
            objects_survive_an_npz_file,
            slices_are_copied_from_v1_and_in_place,
        ]:
            check()
            print("ok:", check.__name__.replace("_", " "))
