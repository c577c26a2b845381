"""TensorFlow's own objects. `enable_pickle` changes TensorFlow's classes, so it runs in another process."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from subjects import SCORES, WORDS

CHECK = f"""
import tensorflow as tf
words = tf.constant({WORDS})
assert isinstance(things["concrete"], tf.types.experimental.ConcreteFunction)
assert things["concrete"](words).numpy().tolist() == {SCORES}
changed = {SCORES[:2] + [-2.0]}
assert things["signature"](word=words)["output_0"].numpy().tolist() == changed
assert things["restored"](words).numpy().tolist() == changed
assert things["loaded"](words).numpy().tolist() == changed
assert things["loaded"].signatures["serving_default"](word=words)["output_0"].numpy().tolist() == changed
assert things["keras"](tf.ones([1, 2])).numpy().tolist() == [[2]]

traced, total = things["traced"]
total.assign(10.0)
assert (traced(tf.constant(1.0)).numpy(), traced(tf.constant([1]), twice=True).numpy().tolist()) == (11, [12])

graph, x, y, w = things["graph"]
assert isinstance(graph, tf.Graph) and x.graph is graph
with graph.as_default(), tf.compat.v1.Session() as session:
    session.run(w.initializer)
    assert session.run(y, {{x: 2}}) == 6

assert isinstance(things["dataset"], tf.data.Dataset)
print([[int(e["r"].row_lengths()[0]) for e in things["dataset"]] for _ in range(2)])
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("write_pickles.py")],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    shutil.rmtree(folder / "sources")
    return folder


def load_and_check(fresh, path):
    return fresh(f"things = pickle.load(open({str(path)!r}, 'rb'))[0]['deep']\n{CHECK}", tensorflow=True)


@pytest.mark.parametrize("pickler", ["pickle", "dill", "cloudpickle"])
def test_objects_come_back_as_tensorflows(written, fresh, pickler):
    order = pickle.loads((written / "order.pkl").read_bytes())
    assert load_and_check(fresh, written / f"{pickler}.pkl") == str(order)


def test_pickles_of_version_1_still_load(written, fresh, testdata):
    order = pickle.loads((written / "order.pkl").read_bytes())
    assert load_and_check(fresh, testdata / "pickles/version-1/pickle.pkl") == str(order)


def test_callbacks_are_refused_by_name(written):
    refusals = pickle.loads((written / "refusals.pkl").read_bytes())
    names = ["tf.py_function", "tf.numpy_function", "tf.py_function"]
    assert [name in text for name, text in zip(names, refusals, strict=True)] == [True] * 3
