"""Holds the passes that promote variables to real TensorFlow. Usage: promotion.py REGRAFT SHARED"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
REGRAFT, CASES = sys.argv[1], Path(sys.argv[2]) / "cases"
RANDOM = np.random.default_rng(0)


def opt(model: Path, output: Path, passes: str, *flags: str) -> Path:
    command = [REGRAFT, "opt", str(model), "-o", str(output), "--passes", passes, "--quiet", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return output


def draw(*shape: int) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def agree(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def session(model: Path, checkpoint: Path | None = None) -> tuple[Any, Any]:
    """A session on a GraphDef or a restored MetaGraph, and the latter's saver."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default():
        result, saver = v1.Session(config=config), None
        if model.suffix == ".pb":
            tf.import_graph_def(v1.GraphDef.FromString(model.read_bytes()), name="")
        else:
            saver = v1.train.import_meta_graph(str(model))
            saver.restore(result, str(checkpoint or model.with_suffix("")))
    return result, saver


def save(saver: Any, running: Any, prefix: Path) -> None:
    with running.graph.as_default():
        saver.save(running, str(prefix), write_meta_graph=False)


def require_pure(original: Callable[[Any], Any], pure: Path, names: tuple[str, str], *shape: int) -> None:
    """Five calls of `pure`, each fed the state of the last, give what five of `original` do."""
    running, _ = session(pure)
    operations = running.graph.get_operations()
    assert not any("Var" in op.type for op in operations), "a variable is left"
    stems = [op.name.removesuffix("_initial") for op in operations if op.name.endswith("_initial")]
    state = running.run([f"{stem}_initial:0" for stem in stems])
    assert state, "there is no state"
    for _ in range(5):
        x = draw(*shape)
        feeds = {f"{stem}_in:0": value for stem, value in zip(stems, state, strict=True)}
        y, *state = running.run([names[1], *(f"{stem}_out:0" for stem in stems)], {names[0]: x, **feeds})
        agree(y, original(x))


def stateful_rnn_becomes_pure(folder: Path) -> None:
    model = CASES / "stateful-rnn/saved_model"
    original = tf.saved_model.load(model).signatures["serving_default"]
    pure = opt(model, folder / "pure.pb", "state-to-io,inference")
    require_pure(lambda x: original(frame=x)["hidden"], pure, ("frame:0", "hidden:0"), 2, 3)

    state = session(pure)[0].run("carry_state_initial:0")
    original = tf.saved_model.load(model).signatures["serving_default"]
    served = tf.saved_model.load(opt(model, folder / "pure", "state-to-io")).signatures["serving_default"]
    for _ in range(5):
        x = tf.constant(draw(2, 3))
        outputs = served(frame=x, carry_state_in=tf.constant(state))
        state = outputs["carry_state_out"]
        agree(outputs["hidden"], original(frame=x)["hidden"])


def counter_becomes_pure(folder: Path) -> None:
    model = CASES / "counter-changes-outputs/model.meta"
    original, _ = session(model, model.with_suffix(".ckpt"))
    pure = opt(model, folder / "pure.pb", "state-to-io,inference")
    require_pure(lambda x: original.run("y:0", {"x:0": x}), pure, ("x:0", "y:0"), 2, 3)


def scatters_in_loops_become_pure(folder: Path) -> None:
    model = tf.Module()
    model.table, model.calls = tf.Variable(draw(4, 3)), tf.Variable(0)

    def step(x: Any) -> dict[str, Any]:
        for row in tf.range(3):
            model.table.scatter_add(tf.IndexedSlices(x, tf.stack([row, row])))
            if model.calls.assign_add(1) % 2 == 0:
                model.table.scatter_update(tf.IndexedSlices(0.5, row))
        model.table.scatter_nd_sub([[3, 1]], x[0, :1])
        model.table[1:3, 0].assign(x[:, 2])
        return {"y": tf.gather(model.table, [3, 2, 1, 0])}

    model.step = tf.function(step, input_signature=[tf.TensorSpec([2, 3], name="x")])
    tf.saved_model.save(model, folder / "model", signatures=model.step)
    pure = opt(folder / "model", folder / "pure.pb", "state-to-io,freeze,dce")
    require_pure(lambda x: model.step(x)["y"], pure, ("x:0", "y:0"), 2, 3)


def equal_first_states_keep_their_names(folder: Path) -> None:
    frames = tf.keras.Input(batch_shape=(2, 1, 3), name="x")
    model = tf.keras.Model(frames, tf.keras.layers.LSTM(2, stateful=True)(frames))
    model.export(folder / "model", verbose=False)
    original = tf.saved_model.load(folder / "model")
    pure = opt(folder / "model", folder / "pure.pb", "state-to-io,inference")
    require_pure(original.serve, pure, ("x:0", "output_0:0"), 2, 1, 3)


def only_the_signature_with_state_gets_it(folder: Path) -> None:
    model, spec = tf.Module(), [tf.TensorSpec([], name="x")]
    model.calls = tf.Variable(0.0, name="calls")
    model.count = tf.function(lambda x: {"y": model.calls.assign_add(1.0) * x}, input_signature=spec)
    model.double = tf.function(lambda x: {"y": 2 * x}, input_signature=spec)
    tf.saved_model.save(model, folder / "model", signatures={"count": model.count, "double": model.double})
    for passes in ("state-to-io", "state-to-io,inference"):
        served = tf.saved_model.load(opt(folder / "model", folder / "pure", passes)).signatures
        outputs = served["count"](x=tf.constant(2.0), calls_in=tf.constant(5.0))
        agree([outputs["y"], outputs["calls_out"]], [12, 6])
        assert list(served["double"](x=tf.constant(2.0))) == ["y"]


def partly_known_shape_becomes_a_reference(folder: Path) -> None:
    model = tf.Module()
    model.seen = tf.Variable([1.0], shape=[None])

    def append(x: Any) -> dict[str, Any]:
        return {"y": tf.reduce_sum(model.seen.assign(tf.concat([model.seen, x], 0)))}

    model.append = tf.function(append, input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(model, folder / "model", signatures=model.append)
    loaded = tf.saved_model.load(opt(folder / "model", folder / "new", "inline-calls,resource-to-ref"))
    for _ in range(3):
        x = tf.constant(draw(2))
        agree(loaded.signatures["serving_default"](x=x)["y"], model.append(x)["y"])


def training_graph(folder: Path, is_resource: bool) -> Path:
    with tf.Graph().as_default(), v1.Session() as running:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        table, w = (v1.Variable(draw(3, 3), name=name, use_resource=is_resource) for name in ("table", "w"))
        y = tf.identity(tf.tanh(x @ w) @ tf.gather(table, [2, 0, 0]), "y")
        step = v1.Variable(0, name="step", trainable=False, use_resource=is_resource)
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_mean(y**2), step, name="train")
        running.run(v1.global_variables_initializer())
        saver = v1.train.Saver({f"key/{it.op.name}": it for it in v1.global_variables()})
        saver.save(running, str(folder / "model"))
    return folder / "model.meta"


def require_same_training(folder: Path, is_resource: bool) -> None:
    model = training_graph(folder, is_resource)
    passes, op = ("resource-to-ref", "VariableV2") if is_resource else ("ref-to-resource", "VarHandleOp")
    old, _ = session(model)
    new, saver = session(opt(model, folder / "new.meta", passes, "--outputs", "y"))
    variables = new.graph.get_collection("variables")
    assert [it.op.type for it in variables] == [op] * 5
    feeds = {"x:0": draw(4, 3)}
    for _ in range(3):
        agree(new.run("y:0", feeds), old.run("y:0", feeds))
        old.run("train", feeds)
        new.run("train", feeds)
    save(saver, new, folder / "again")
    assert tf.train.list_variables(str(folder / "again")) == tf.train.list_variables(str(folder / "model"))
    agree(session(model, folder / "again")[0].run("y:0", feeds), old.run("y:0", feeds))
    for running in (old, new):
        running.run([it.initializer for it in running.graph.get_collection("variables")])
    agree(new.run(variables[0]), old.run(old.graph.get_collection("variables")[0]))


def references_become_resources(folder: Path) -> None:
    require_same_training(folder, is_resource=False)


def resources_become_references(folder: Path) -> None:
    require_same_training(folder, is_resource=True)


def unfrozen_model_learns(folder: Path) -> None:
    model = training_graph(folder, is_resource=False)
    frozen = opt(model, folder / "frozen.pb", "freeze,dce", "--outputs", "y")
    feeds = {"x:0": draw(4, 3)}
    expected = session(frozen)[0].run("y:0", feeds)
    running, saver = session(opt(frozen, folder / "thawed.meta", "unfreeze"))
    agree(running.run("y:0", feeds), expected)
    with running.graph.as_default():
        assert [it.op.name for it in v1.trainable_variables()] == ["table", "w"]
        loss = tf.reduce_mean(running.graph.get_tensor_by_name("y:0") ** 2)
        train = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
    before = running.run(loss, feeds)
    running.run(train, feeds)
    assert running.run(loss, feeds) < before
    save(saver, running, folder / "trained")
    agree(session(folder / "thawed.meta", folder / "trained")[0].run("y:0", feeds), running.run("y:0", feeds))

    loaded = tf.saved_model.load(opt(frozen, folder / "thawed", "unfreeze"))
    with tf.GradientTape() as tape:
        y = loaded.signatures["serving_default"](x=tf.constant(feeds["x:0"]))["y"]
        loss = tf.reduce_mean(y**2)
    agree(y, expected)
    for variable, gradient in zip(loaded.variables, tape.gradient(loss, loaded.variables), strict=True):
        variable.assign_sub(0.01 * tf.convert_to_tensor(gradient))
    assert tf.reduce_mean(loaded.signatures["serving_default"](x=tf.constant(feeds["x:0"]))["y"] ** 2) < loss


for test in (
    stateful_rnn_becomes_pure,
    counter_becomes_pure,
    scatters_in_loops_become_pure,
    equal_first_states_keep_their_names,
    only_the_signature_with_state_gets_it,
    partly_known_shape_becomes_a_reference,
    references_become_resources,
    resources_become_references,
    unfrozen_model_learns,
):
    with tempfile.TemporaryDirectory() as scratch:
        test(Path(scratch))
    print("ok", test.__name__)
