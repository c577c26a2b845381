"""Each kind of TensorFlow's objects becomes a model that gives TensorFlow's values."""

import keras
import numpy as np
import pytest
import regraft
import tensorflow as tf
import tf_keras
from subjects import SCORES, WORDS, Scorer

v1 = tf.compat.v1
X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_keras_models_run_for_inference(library):
    layers = library.layers
    model = library.Sequential(
        [library.Input((4,)), layers.Dense(5), layers.Dropout(0.5), layers.BatchNormalization()]
    )
    assert_close(regraft.from_tf(model)(X), model(X, training=False))

    z, a = library.Input((4,), name="z"), library.Input((4,), name="a")
    model = library.Model([z, a], [layers.Subtract(name="gap")([z, a]), layers.Dense(2, name="head")(a)])
    ours, theirs = regraft.from_tf(model), model([X, 3 * X])
    assert list(ours.inputs) == ["z", "a"]
    assert_close(ours(X, 3 * X)["gap"], theirs[0])
    assert_close(ours.run({"a": 3 * X, "z": X})["head"], theirs[1])


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_a_subclassed_model_needs_a_signature(library):
    class Twice(library.Model):
        def __init__(self):
            super().__init__()
            self.dense = library.layers.Dense(4)

        def call(self, x):
            return self.dense(self.dense(x))

    model = Twice()
    expected = model(X)
    with pytest.raises(regraft.Error, match="input_signature="):
        regraft.from_tf(model)
    assert_close(regraft.from_tf(model, [tf.TensorSpec([None, 4])])(X), expected)


def test_text_layers_bring_their_vocabulary():
    vectorizer = keras.layers.TextVectorization(vocabulary=["cat", "dog"], output_sequence_length=3)
    model = regraft.from_tf(vectorizer, tf.TensorSpec([None], tf.string))
    assert model(["Dog, cat!", "owl"]).tolist() == vectorizer(["Dog, cat!", "owl"]).numpy().tolist()


def test_modules_and_functions_bring_variables_tables_and_assets(tmp_path):
    module = Scorer(tmp_path)
    tf.saved_model.save(module, str(tmp_path / "saved"))
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    function = module.__call__
    things = [
        module,
        function,
        function.get_concrete_function(),
        loaded,
        loaded.signatures["serving_default"],
    ]
    models = [regraft.from_tf(thing) for thing in things]
    (tmp_path / "words.txt").unlink()
    module.scores.assign_add([9.0] * 4)
    assert [model(WORDS).tolist() for model in models] == [SCORES] * len(things)


def test_structured_arguments_and_results_get_keys():
    @tf.function
    def function(pair, scale):
        return {"sum": pair["a"] + pair["b"], "both": (pair["a"] * scale, pair["b"])}

    specs = {key: tf.TensorSpec([], name=key) for key in "ab"}
    model = regraft.from_tf(function, [specs, tf.TensorSpec([])])
    assert model.run({"a": 2, "b": 3, "scale": 10}) == {"sum": 5, "both/0": 20, "both/1": 3}


def test_a_function_with_one_trace_needs_no_signature():
    function = tf.function(lambda x: -x)
    function(tf.constant(1))
    assert regraft.from_tf(function)(4) == -4
    function(tf.constant(1.0))
    with pytest.raises(regraft.Error, match="input_signature="):
        regraft.from_tf(function)


def test_a_graph_and_its_graph_def():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], name="x")
        y = tf.square(tf.abs(x, name="size"), name="y")
    assert_close(regraft.from_tf(graph)(X), X**2)
    assert_close(regraft.from_tf(graph.as_graph_def(), outputs="size")(X), abs(X))
    assert_close(regraft.from_tf(graph, inputs={"in": x}, outputs={"out": y}).run({"in": X})["out"], X**2)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_session_brings_its_present_values(use_resource):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        word = v1.placeholder(tf.string, [None], name="word")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [2.0]), 0.0)
        weight = v1.get_variable("weight", initializer=1.0, use_resource=use_resource)
        y = table.lookup(word) * weight
        session.run([v1.tables_initializer(), v1.assign(weight, 21.0)])
        graph.finalize()
        model = regraft.from_tf(session, outputs=y)
    assert graph.finalized
    assert model(["a", "b"]).tolist() == [42, 0]


def test_a_callback_is_refused_by_name():
    with pytest.raises(regraft.CallbackError, match="tf.py_function"):
        regraft.from_tf(lambda x: tf.py_function(abs, [x], tf.float32), tf.TensorSpec([]))
    with pytest.raises(TypeError, match="cannot make a model of a str"):
        regraft.from_tf("model.pb")
