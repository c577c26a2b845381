"""Runs graphs for `regraft opt --verify-with`, on any TensorFlow from 1.3 on.

Each line of standard input asks for graph.pb, beside this file, to be run on in.npz into out.npz.
It must stay valid Python 3.6.
"""

import json
import os
import sys
from typing import Any, Dict

# oneDNN fuses ops even when the graph optimizers are off.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"

import numpy as np  # noqa: E402
import tensorflow  # noqa: E402
from tensorflow.python.ops import gen_resource_variable_ops, gen_state_ops  # noqa: E402

tf = getattr(tensorflow.compat, "v1", tensorflow)
FOLDER = os.path.dirname(os.path.abspath(__file__))
CALL_TIMEOUT_MS = 300_000


def reply(kind: str, content: Any) -> None:
    print("\nregraft-judge " + json.dumps({kind: content}), flush=True)


def plain_config() -> Any:
    """One thread, so that sums have one order, and no optimizer, since they change some results."""
    config = tf.ConfigProto(
        allow_soft_placement=True,
        intra_op_parallelism_threads=1,
        inter_op_parallelism_threads=1,
        operation_timeout_in_ms=CALL_TIMEOUT_MS,
    )
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    rewrites = config.graph_options.rewrite_options
    if hasattr(rewrites, "disable_meta_optimizer"):
        rewrites.disable_meta_optimizer = True
    return config


def to_feed(array: Any, dtype: Any) -> Any:
    if dtype == tf.string:
        return array.astype(object)
    if dtype == tf.bfloat16 and dtype.as_numpy_dtype == np.uint16:
        # This is no fault of the graph, so it must not come back as a refusal.
        sys.exit(f"TensorFlow {tensorflow.__version__} cannot be fed bfloat16 from Python")
    return array.view(dtype.as_numpy_dtype)


def to_file(value: Any, dtype: Any) -> Any:
    if dtype == tf.string:
        strings = np.asarray(value, dtype=object)
        return np.array(strings.ravel().tolist(), dtype="S").reshape(strings.shape)
    array = np.asarray(value)
    if dtype.is_quantized:
        return array.view(array.dtype[0]) if array.dtype.names else array
    return array.view(np.uint16) if dtype == tf.bfloat16 else array


def restore(session: Any, variable: Any, array: Any) -> None:
    dtype = variable.get_attr("dtype")
    value = tf.placeholder(dtype)
    if variable.type == "VarHandleOp":
        assign = gen_resource_variable_ops.assign_variable_op(variable.outputs[0], value)
    else:
        assign = gen_state_ops.assign(variable.outputs[0], value, validate_shape=False).op
    session.run(assign, {value: to_feed(array, tf.as_dtype(dtype))})


def run(request: Dict[str, Any]) -> None:
    graph_def = tf.GraphDef()
    with open(os.path.join(FOLDER, "graph.pb"), "rb") as file:
        graph_def.ParseFromString(file.read())
    for node in graph_def.node:
        node.device = ""
    results: Dict[str, Any] = {}
    with tf.Graph().as_default() as graph, np.load(os.path.join(FOLDER, "in.npz")) as arrays:
        tf.import_graph_def(graph_def, name="")
        inputs = [graph.get_tensor_by_name(name) for name in request["inputs"]]
        outputs = [graph.get_tensor_by_name(name) for name in request["outputs"]]
        targets = [graph.get_operation_by_name(name) for name in request["targets"]]
        with tf.Session(config=plain_config()) as session:
            for at, name in enumerate(request["variables"]):
                restore(session, graph.get_operation_by_name(name), arrays[f"variable{at}"])
            for name in request["initializers"]:
                session.run(graph.get_operation_by_name(name))
            for call in range(request["calls"]):
                feeds = {x: to_feed(arrays[f"{call}_{i}"], x.dtype.base_dtype) for i, x in enumerate(inputs)}
                values = session.run(outputs + targets, feeds)
                for at, output in enumerate(outputs):
                    results[f"{call}_{at}"] = to_file(values[at], output.dtype.base_dtype)
    np.savez(os.path.join(FOLDER, "out.npz"), **results)


def main() -> None:
    reply("version", tensorflow.__version__)
    for line in sys.stdin.buffer:
        try:
            run(json.loads(line))
        except Exception as error:
            lines = [text.strip() for text in str(getattr(error, "message", error)).splitlines()]
            reply("refused", " ".join(text for text in lines if text)[:400] or type(error).__name__)
        else:
            reply("done", None)


if __name__ == "__main__":
    main()
