"""Has TensorFlow load the SavedModels that regraft writes, as objects and into a session.

Usage, under TensorFlow 2: saved_models.py REGRAFT SCRATCH
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

TESTDATA = Path(__file__).resolve().parents[1] / "testdata"
OBJECTS, GRAPHS = (TESTDATA / "formats/saved_models" / name for name in ("objects", "graphs"))
REGRAFT, SCRATCH = sys.argv[1], Path(sys.argv[2])
ROWS, WORDS = [[1.0, 8.0]], ["cat", "dog"]

# Changes results on purpose, so that a function which is left as it was shows.
CAP = """
version = 1
steps = [{ rules = ["cap"] }, "default"]

[rules.cap]
doc = "Caps each ReLU at 6."
match = "Relu(x)"
replace = "Relu6(x)"
accuracy = "lossy"
"""


def opt(model: Path, name: str, *flags: str) -> Path:
    subprocess.run(
        [REGRAFT, "opt", model, "-o", SCRATCH / name, "--quiet", *flags], check=True, stdout=subprocess.PIPE
    )
    return SCRATCH / name


def expect(model: Path, signature: str, feed: dict[str, Any], output: str, value: Any) -> None:
    """Calls a signature through both loaders."""
    loaded = tf.saved_model.load(model)
    result = loaded.signatures[signature](**{key: tf.constant(fed) for key, fed in feed.items()})
    np.testing.assert_array_equal(result[output], value)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        names = tf.compat.v1.saved_model.load(session, ["serve"], str(model)).signature_def[signature]
        fed = {names.inputs[key].name: fed for key, fed in feed.items()}
        np.testing.assert_array_equal(session.run(names.outputs[output].name, fed), value)


def a_rewrite_reaches_the_objects_own_functions() -> None:
    original = tf.saved_model.load(OBJECTS)
    np.testing.assert_array_equal(original.rectify(ROWS), [[2, 24]])
    capped = opt(OBJECTS, "capped", "--pipeline", str(SCRATCH / "cap.toml"))
    expect(capped, "serving_default", {"x": ROWS}, "y", [[13, 27]])
    expect(capped, "lookup", {"words": WORDS}, "words", [2, -1])
    model = tf.saved_model.load(capped)
    np.testing.assert_array_equal(model.rectify(ROWS), [[2, 18]])
    model.shift.assign([0.0, 0.0])
    np.testing.assert_array_equal(model.predict(ROWS)["y"], [[3, 7]])
    assert list(tf.saved_model.load(opt(OBJECTS, "one", "--signature", "lookup")).signatures) == ["lookup"]


def objects_need_no_signature() -> None:
    model = tf.Module()
    model.scale = tf.Variable(2.0)
    model.rectify = tf.function(lambda x: tf.nn.relu(x) * model.scale, [tf.TensorSpec([1, 2])])
    tf.saved_model.save(model, SCRATCH / "unsigned", signatures={})
    loaded = tf.saved_model.load(
        opt(SCRATCH / "unsigned", "unsigned", "--pipeline", str(SCRATCH / "cap.toml"))
    )
    np.testing.assert_array_equal(loaded.rectify(ROWS), [[2, 12]])
    assert not loaded.signatures


def without_objects_the_signatures_are_right() -> None:
    for name, flags in {
        "frozen": ["--pipeline", "inference"],
        "inlined": ["--passes", "inline-calls,dce"],
        "half": ["--passes", 'freeze(only=["same"]),dce'],
    }.items():
        model = opt(OBJECTS, name, *flags)
        assert not hasattr(tf.saved_model.load(model), "rectify")
        expect(model, "serving_default", {"x": ROWS}, "y", [[13, 45]])
        expect(model, "lookup", {"words": WORDS}, "words", [2, -1])


def every_signature_of_a_graph_is_kept() -> None:
    for model in (opt(GRAPHS, "clean"), opt(GRAPHS, "constant", "--pipeline", "inference")):
        expect(model, "from/raw", {"x:0": [1.0]}, "y", [6])
        expect(model, "from_middle", {"m": [1.0]}, "y", [3])
        expect(model, "lookup", {"words": WORDS}, "ids", [2, -1])
        indices, shape = tf.constant([[0], [2]], tf.int64), tf.constant([3], tf.int64)
        loaded = tf.saved_model.load(model)
        total = loaded.signatures["sparse"](
            s_indices=indices, s_values=tf.constant([1.0, 4.0]), s_dense_shape=shape
        )
        assert total["total"] == 15


def a_graph_and_its_checkpoint_get_a_saver() -> None:
    graph = opt(GRAPHS, "graph.pb", "--signature", "from_middle")
    model = opt(graph, "rebuilt", "--checkpoint", str(GRAPHS), "--outputs", "y")
    expect(model, "serving_default", {"m": [2.0]}, "y", [6])


if __name__ == "__main__":
    tf.get_logger().setLevel("ERROR")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    (SCRATCH / "cap.toml").write_text(CAP)
    a_rewrite_reaches_the_objects_own_functions()
    objects_need_no_signature()
    every_signature_of_a_graph_is_kept()
    a_graph_and_its_checkpoint_get_a_saver()
    without_objects_the_signatures_are_right()
    print("saved models: passed")
