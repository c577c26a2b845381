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
    assert ours.inputs.keys() == {"z", "a"}
    with pytest.raises(regraft.FeedError, match="by name"):
        ours(X)
    assert_close(ours.run({"z": X, "a": 3 * X})["gap"], theirs[0])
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

    specs = {"a": tf.TensorSpec([], name="b"), "b": tf.TensorSpec([])}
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
        v1.metrics.mean(y)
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


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_a_dictionarys_keys_win_over_the_layers_names(library, tmp_path):
    a, b = library.Input((4,), name="b"), library.Input((4,), name="a")
    model = library.Model({"a": a, "b": b, "My Own": (c := library.Input((4,)))}, a - b + 2 * c)
    feeds = {"a": X, "b": 3 * X, "My_Own": X**2}
    regraft.from_tf(model).save(tmp_path / "saved")
    [found] = regraft.load(tmp_path / "saved").run(feeds).values()
    assert_close(found, 2 * X**2 - 2 * X)


def test_no_output_is_lost_to_another_of_its_name():
    model = regraft.from_tf(lambda x: {"a/b": x, "a": {"b": 2 * x}}, tf.TensorSpec([]))
    assert sorted(model(1).values()) == [1, 2]
    with tf.Graph().as_default() as graph:
        y = -v1.placeholder(tf.float32, [])
    assert regraft.from_tf(graph, outputs={"p": y, "q": y})(1) == {"p": -1, "q": -1}


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_loaded_model_of_tensorflow_1_is_right_or_refused(tmp_path, use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        a, b = (v1.placeholder(tf.int64, [], name) for name in "ab")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([5]), [50.0]), 0.0)
        y = table.lookup(a) * v1.get_variable("w", initializer=2.0, use_resource=use_resource) - tf.cast(
            b, "float32"
        )
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(
            session, str(tmp_path / "m"), {"b": a, "a": b}, {"y": y}, v1.tables_initializer()
        )
    loaded = tf.saved_model.load(str(tmp_path / "m"))
    if use_resource:
        assert regraft.from_tf(loaded).run({"b": 5, "a": 1}) == {"y": 99}
    with pytest.raises(regraft.Error, match="regraft.load"):
        regraft.from_tf(loaded.signatures["serving_default"] if use_resource else loaded)


def test_each_call_of_a_seeded_function_has_its_own_stream():
    draw = tf.function(lambda: tf.random.uniform([], 0, 1000, tf.int64, seed=3))

    @tf.function
    def function(x):
        _, total = tf.while_loop(lambda i, _: i < 2, lambda i, total: (i + 1, total + draw()), (0, x))
        return draw(), draw(), tf.cond(x > 0, draw, draw), total

    model = regraft.from_tf(function, tf.TensorSpec([], tf.int64))
    for x in np.int64([0, 1, 0]):
        assert list(model(x).values()) == [int(value) for value in function(tf.constant(x))]


def test_a_variable_is_no_argument():
    function = tf.function(lambda v: v * 2).get_concrete_function(tf.Variable(1.0))
    with pytest.raises(regraft.Error, match="capture"):
        regraft.from_tf(function)
