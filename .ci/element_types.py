"""Holds changes of element type to real TensorFlow. Usage: element_types.py REGRAFT ENVS

Each graph is built and run on TensorFlow 2, goes through regraft, and runs again on its target.
ENVS holds the environments `tf1.3` and `tf1.15`.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

v1, raw = tf.compat.v1, tf.raw_ops
REGRAFT, ENVS = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.default_rng(0)

# Runs on any release: every model of a folder on its feeds, leaving the output or the error beside it.
RUNNER = """
import glob, sys, numpy as np, tensorflow
tf = tensorflow if tensorflow.__version__ < "2" else tensorflow.compat.v1
for path in glob.glob(sys.argv[1] + "/*.pb"):
    with tf.Graph().as_default(), tf.Session() as session:
        try:
            tf.import_graph_def(tf.GraphDef.FromString(open(path, "rb").read()), name="")
            result = session.run("y:0", {name + ":0": x for name, x in np.load(path + ".npz").items()})
        except Exception as error:
            result = np.array(str(error))
    np.save(path + ".npy", result)
"""


@dataclass
class Case:
    name: str
    build: Callable[..., Any]
    feeds: list[Any]
    passes: str = ""
    tolerance: float = 0
    # Words of the error that the run must end in, given these feeds in place of the others.
    fails: tuple[str, list[Any]] | None = None
    # What must hold of the result's nodes.
    holds: Callable[[Any], bool] = lambda _: True
    releases: list[str] = field(default_factory=lambda: ["1.3", "1.15"])


def draw(*shape: int) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def has_type(nodes: Any, op: str, attr: str, dtype: Any) -> bool:
    return {node.attr[attr].type for node in nodes if node.op == op} == {dtype.as_datatype_enum}


def flatten_in_int64(x: Any) -> Any:
    batch = raw.StridedSlice(input=tf.shape(x, tf.int64), begin=[0], end=[1], strides=[1], shrink_axis_mask=1)
    shape = tf.stack([batch * 4, tf.constant(6, tf.int64)])
    return tf.reshape(x, shape, name="flat") + tf.reshape(-2 * x, shape) * 3


def convnet(x: Any) -> Any:
    weights = np.random.default_rng(1)
    for channels in 3, 8:
        kernel = weights.normal(0, 0.3, (3, 3, channels, 8)).astype(np.float32)
        x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + 0.1), 2, 2, "VALID")
    features = tf.nn.l2_normalize(tf.reshape(x, [-1, 32]), axis=1)
    return tf.nn.softmax(features @ weights.normal(0, 1, (32, 5)).astype(np.float32))


def loop(x: Any) -> Any:
    def step(i: Any, state: Any, rows: Any) -> Any:
        state = tf.cond(i > 1, lambda: tf.tanh(state), lambda: state / 3)
        return i + 1, state, rows.write(i, state)

    return tf.while_loop(lambda i, *_: i < 4, step, [0, x, tf.TensorArray(x.dtype, 4)])[2].stack()


def requested() -> Iterator[Case]:
    x, shape = draw(2, 4, 6), np.array([8, 6])

    def reshape(x: Any, shape: Any) -> Any:
        return tf.reshape(x, shape, name="flat")

    def is_castless(nodes: Any) -> bool:
        return all(node.op != "Cast" for node in nodes)

    guard, wraps = "legalize-types(guard)", ("of `flat`, does not fit int32", [x, shape + [0, 2**32]])
    yield Case("guard-passes", reshape, [x, shape], guard, releases=["1.3"])
    yield Case("guard-fails", reshape, [x, shape], guard, fails=wraps, releases=["1.3"])
    yield Case("whole-shape", flatten_in_int64, [x], holds=is_castless, releases=["1.3"])
    yield Case(
        "retype",
        reshape,
        [x, shape],
        "retype(node=flat, Tshape=int32)",
        holds=lambda nodes: has_type(nodes, "Reshape", "Tshape", tf.int32),
    )
    yield Case(
        "half",
        convnet,
        [draw(2, 8, 8, 3)],
        "convert-floats(to=f16)",
        5e-3,
        holds=lambda nodes: (
            has_type(nodes, "Conv2D", "T", tf.half) and has_type(nodes, "Softmax", "T", tf.float32)
        ),
        releases=["1.3", "1.15", "2.21"],
    )
    yield Case(
        "single",
        loop,
        [x.astype(np.float64)],
        "convert-floats(from=f64, to=f32)",
        1e-6,
        holds=lambda nodes: has_type(nodes, "TensorListStack", "element_dtype", tf.float32),
        releases=["2.21"],
    )
    doubles = [draw(1, 4, 4, 2).astype(np.float64), draw(2, 2, 2, 3).astype(np.float64)]
    yield Case("lossy", lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), doubles, "legalize-types(lossy)", 1e-5)


def widened() -> Iterator[Case]:
    """An op of each class, at the ends of each type. The ends of a float are its halfway cases."""
    ops: dict[str, Callable[[Any, Any], Any]] = {
        "moved": lambda a, _: tf.reverse(tf.pad(a, [[1, 2]]), [0]),
        "equal": tf.equal,
        "maximum": tf.maximum,
        "segment-max": lambda a, _: tf.math.unsorted_segment_max(a, np.arange(64) % 2 * 2, 4),
        "wrapped": lambda a, b: tf.maximum(a * b, a - b),
        "floor-div": lambda a, b: raw.FloorDiv(x=a, y=tf.maximum(b, 1)),
    }
    for dtype in tf.int8, tf.uint8, tf.uint16, tf.uint32, tf.half, tf.bfloat16:
        if dtype.is_floating:
            feeds = [draw(64) * 9, draw(64) * 9]
        else:
            ends = [dtype.min, dtype.max, 1, dtype.max // 2 + 1]
            feeds = [RANDOM.choice(ends, 64).astype(np.int64) for _ in range(2)]
        for name, op in ops.items():

            def build(a: Any, b: Any, op: Any = op, dtype: Any = dtype) -> Any:
                return tf.cast(op(tf.cast(a, dtype), tf.cast(b, dtype)), tf.float64)

            releases = ["1.15"] if dtype == tf.uint32 else ["1.3", "1.15"]
            yield Case(f"{name}-{dtype.name}", build, feeds, releases=releases)


def prepare(case: Case, folder: Path) -> Any:
    """Writes the case's model for each release, and gives the output that they must have."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
        inputs = [v1.placeholder(x.dtype, [None, *x.shape[1:]], f"x{at}") for at, x in enumerate(case.feeds)]
        expected = session.run(
            tf.identity(case.build(*inputs), "y"), dict(zip(inputs, case.feeds, strict=True))
        )
    (folder / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for release in case.releases:
        model = folder / release / f"{case.name}.pb"
        model.parent.mkdir(exist_ok=True)
        flags = ["--inputs", ",".join(x.op.name for x in inputs), "--outputs", "y", "--quiet"]
        flags += ["--target", release, "--passes", case.passes or "dce"]
        subprocess.run(
            [REGRAFT, "opt", folder / "in.pb", "-o", model, *flags], check=True, stdout=subprocess.DEVNULL
        )
        assert case.holds(v1.GraphDef.FromString(model.read_bytes()).node), f"{case.name} has other nodes"
        np.savez(
            f"{model}.npz",
            **{f"x{at}": x for at, x in enumerate(case.fails[1] if case.fails else case.feeds)},
        )
    return expected


def main(folder: Path) -> None:
    cases = [(case, prepare(case, folder)) for case in [*requested(), *widened()]]
    counts = Counter(release for case, _ in cases for release in case.releases)
    for release in counts:
        python = sys.executable if release == "2.21" else ENVS / f"tf{release}/bin/python"
        subprocess.run([python, "-c", RUNNER, folder / release], check=True, stderr=subprocess.DEVNULL)
    wrong = []
    for case, expected in cases:
        for release in case.releases:
            found = np.load(folder / release / f"{case.name}.pb.npy")
            if case.fails:
                is_right = case.fails[0] in str(found)
            else:
                is_alike = (found.dtype, found.shape) == (expected.dtype, expected.shape)
                is_right = is_alike and np.allclose(found, expected, rtol=0, atol=case.tolerance)
            if not is_right:
                wrong.append(f"{case.name} on {release} gives {found}, not {case.fails or expected}")
    if wrong:
        sys.exit("\n".join(wrong))
    print("right on each release:", dict(counts))


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
