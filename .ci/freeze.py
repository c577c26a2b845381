"""Freezes models that TensorFlow 2 exports, with and without inlining, and runs the results on TensorFlow.

usage: freeze.py REGRAFT SCRATCH
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
REGRAFT, SCRATCH = sys.argv[1], Path(sys.argv[2]) / "freeze"
RANDOM = np.random.default_rng(0)


def weights(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype(np.float32)


def regraft(*arguments: str | Path) -> None:
    done = subprocess.run([REGRAFT, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def export(folder: Path) -> Any:
    """Reads variables in every way and place, and updates one that no output depends on."""
    words = folder.with_suffix(".txt")
    words.write_bytes(b"red\t7\ngreen\t2\r\ngr\rey\t4\nblue\t5")
    model = tf.Module()
    model.a, model.b, model.rows = (tf.Variable(weights(3, 3)) for _ in range(3))
    model.calls = tf.Variable(0)
    model.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(words), tf.string, 0, tf.int64, 1), default_value=-1
    )

    def product(x: Any, handle: Any) -> Any:
        return tf.tanh(x @ tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32))

    layer = tf.function(product)

    def serve(x: Any, steps: Any, word: Any) -> dict[str, Any]:
        model.calls.assign_add(1)

        def step(i: Any, h: Any) -> tuple[Any, Any]:
            return i + 1, tf.cond(
                i % 2 == 0, lambda: layer(h, model.a.handle), lambda: layer(h, model.b.handle)
            )

        picks = tf.constant([[2], [0], [1]]) * steps % 3
        return {
            "looped": tf.while_loop(lambda i, _: i < steps, step, (0, x))[1],
            "switched": tf.switch_case(
                steps, [lambda: x @ model.a, lambda: x @ model.b, lambda: x @ model.rows]
            ),
            "rows": model.rows.sparse_read(picks),
            "batched": tf.raw_ops.ResourceGather(
                resource=model.rows.handle, indices=picks, dtype=tf.float32, batch_dims=1
            ),
            "gathered": model.rows.gather_nd(picks),
            "shape": tf.raw_ops.VariableShape(input=model.a.handle),
            "ids": model.table.lookup(word),
        }

    specs = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], tf.int32, "steps")]
    model.serve = tf.function(serve, input_signature=[*specs, tf.TensorSpec([None], tf.string, "word")])
    tf.saved_model.save(model, str(folder), signatures=model.serve)
    words.unlink()
    return model


def a_lone_graph_computes_the_same() -> None:
    folder = SCRATCH / "model"
    model = export(folder)
    recipes = {"calls.pb": ["--passes", "freeze,dce"], "inlined.pb": ["--pipeline", "inference"]}
    for name, recipe in recipes.items():
        regraft("opt", folder, "-o", SCRATCH / name, *recipe)
    shutil.rmtree(folder)
    for name in recipes:
        graph_def = v1.GraphDef.FromString((SCRATCH / name).read_bytes())
        nodes = [*graph_def.node, *(node for f in graph_def.library.function for node in f.node_def)]
        assert not [node.op for node in nodes if "Var" in node.op or "Resource" in node.op], name
        session = v1.Session(graph=tf.Graph())
        with session.graph.as_default():
            tf.import_graph_def(graph_def, name="")
        session.run("init_all_tables")
        for steps in range(4):
            feeds = {"x": weights(2, 3), "steps": steps, "word": ["blue", "grey", "green"]}
            expected = model.serve(**feeds)
            found = session.run(
                {key: f"{key}:0" for key in expected}, {f"{k}:0": v for k, v in feeds.items()}
            )
            for key, value in expected.items():
                np.testing.assert_allclose(found[key], value, atol=1e-5, err_msg=f"{name}: {key}")


def the_saver_still_restores_what_is_not_frozen() -> None:
    prefix, out = SCRATCH / "counter", SCRATCH / "partly"
    with v1.Session(graph=tf.Graph()) as session:
        step = v1.Variable(1.0, name="step", use_resource=False)
        total = v1.Variable(0.0, name="total", use_resource=False)
        tf.identity(v1.assign_add(total, step), name="y")
        session.run([v1.assign(step, 3.0), v1.assign(total, 10.0)])
        v1.train.Saver().save(session, str(prefix))
    out.mkdir()
    regraft(
        "opt",
        f"{prefix}.meta",
        "-o",
        out / "m.meta",
        "--outputs",
        "y",
        "--passes",
        'freeze(only=["step"]),dce',
    )
    with v1.Session(graph=tf.Graph()) as session:
        v1.train.import_meta_graph(str(out / "m.meta")).restore(session, str(out / "m"))
        assert session.graph.get_operation_by_name("step").type == "Const"
        assert [session.run("y:0") for _ in range(2)] == [13.0, 16.0]


if __name__ == "__main__":
    SCRATCH.mkdir()
    the_saver_still_restores_what_is_not_frozen()
    a_lone_graph_computes_the_same()
