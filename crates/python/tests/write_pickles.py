"""Writes pickles into the working folder. testdata/pickles keeps own.pkl and pickle.pkl by version."""

import copy
import pickle
from pathlib import Path

import cloudpickle
import dill
import keras
import regraft
import tensorflow as tf
from subjects import Scorer, Tally

Path("sources").mkdir()
module = Scorer(Path("sources").resolve())
tf.saved_model.save(module, "sources/saved")
loaded = tf.saved_model.load("sources/saved")
loaded.scores.assign_add([0.0, 0.0, 0.0, -1.0])

total = tf.Variable(1.0)
traced = tf.function(lambda x, twice=False: x * (2 if twice else 1) + tf.cast(total, x.dtype))
traced(tf.constant(1.0)), traced(tf.constant([1]), twice=True)

with tf.Graph().as_default() as graph:
    x = tf.compat.v1.placeholder(tf.float32, [], "x")
    w = tf.compat.v1.get_variable("w", initializer=3.0)
    y = x * w

layer = keras.layers.Dense(1, kernel_initializer="ones")
layer.build([None, 2])
dataset = tf.data.Dataset.range(6).shuffle(6, seed=1).map(lambda n: {"n": n, "r": tf.ragged.range([n])})
things = {
    "concrete": module.__call__.get_concrete_function(),
    "signature": loaded.signatures["serving_default"],
    "restored": loaded.__call__,
    "loaded": loaded,
    "traced": (traced, total),
    "keras": tf.function(layer).get_concrete_function(tf.TensorSpec([None, 2])),
    "graph": (graph, x, y, w),
    "dataset": dataset,
}
for name in ("concrete", "loaded", "dataset"):
    try:
        pickle.dumps(things[name])
    except Exception:
        continue
    raise AssertionError(name + " pickles without help")

tally, steps = regraft.from_tf(Tally()), regraft.data.from_tf(tf.data.Dataset.range(9).shuffle(4, seed=3))
rest = iter(steps)
tally(["a"]), next(rest), next(rest)
own = [regraft.from_tf(module), tally, steps, rest, regraft.data.DatasetInfo(name="reviews")]
Path("own.pkl").write_bytes(pickle.dumps(own))

regraft.enable_pickle()
regraft.enable_pickle()
for pickler in (pickle, dill, cloudpickle):
    Path(pickler.__name__ + ".pkl").write_bytes(pickler.dumps([{"deep": things}]))
Path("order.pkl").write_bytes(pickle.dumps([[int(e["n"]) for e in dataset] for _ in range(2)]))
copy.deepcopy(
    tf.function(lambda x: tf.numpy_function(abs, [x], tf.float32), input_signature=[tf.TensorSpec([])])
)
assert copy.copy(loaded).scores is loaded.scores
assert (
    float(pickle.loads(pickle.dumps(keras.Sequential([keras.Input([2]), layer])))(tf.ones([1, 2]))[0, 0]) == 2
)

with tf.Graph().as_default() as calling:
    tf.compat.v1.py_func(abs, [1.0], tf.float32)


def callback(x):
    return tf.py_function(abs, [x], tf.int64)


refusals = []
for thing in (
    tf.function(callback).get_concrete_function(tf.constant(1, tf.int64)),
    calling,
    tf.data.Dataset.range(2).map(callback),
):
    try:
        pickle.dumps([thing])
    except regraft.CallbackError as error:
        refusals.append(str(error))
Path("refusals.pkl").write_bytes(pickle.dumps(refusals))
