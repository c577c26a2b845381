"""Runs graphs on the TensorFlow that runs this script, from 1.3 on Python 3.6.

Each line of standard input is a request, and gets one line in reply. A forked child serves them until a
kernel aborts it; the next child starts with TensorFlow already imported.
"""

import base64
import json
import os
import signal
import sys
from typing import Any, BinaryIO, Dict

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np
import tensorflow

tf = getattr(tensorflow.compat, "v1", tensorflow)

Json = Dict[str, Any]

STRING, BFLOAT16 = 7, 14
# Some releases cannot feed these from Python: bfloat16, the quantized types, uint32 and uint64.
UNFED = {11, 12, 13, 14, 15, 16, 22, 23}
# A kernel that never ends counts as an abort.
CPU_SECONDS_FOR_A_GRAPH = 4


def to_array(tensor: Json) -> Any:
    parts = [base64.b64decode(part) for part in tensor["parts"]]
    if tensor["dtype"] == STRING:
        return np.array(parts, object).reshape(tensor["dims"])
    return np.frombuffer(parts[0], tf.as_dtype(tensor["dtype"]).as_numpy_dtype).reshape(tensor["dims"])


def to_json(value: Any, dtype: int) -> Json:
    array = np.asarray(value, object if dtype == STRING else None)
    if dtype == BFLOAT16:
        array = np.asarray(array.view(np.uint32) >> 16, np.uint16)
    parts = list(array.flat) if dtype == STRING else [array.tobytes()]
    return {"dtype": dtype, "dims": array.shape, "parts": [base64.b64encode(part).decode() for part in parts]}


def make_constant(node: Any, tensor: Json) -> None:
    node.op = "Const"
    node.ClearField("attr")
    node.attr["dtype"].type = tensor["dtype"]
    value = node.attr["value"].tensor
    value.dtype, value.tensor_content = tensor["dtype"], base64.b64decode(tensor["parts"][0])
    for size in tensor["dims"]:
        value.tensor_shape.dim.add(size=size)


def plain_config() -> Any:
    """Runs a graph as it is written."""
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    if hasattr(config.graph_options.rewrite_options, "disable_meta_optimizer"):
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def python_ops() -> Json:
    """Before it used the C API, Python's importer knew only the ops that Python has functions for."""
    from tensorflow.python.framework import op_def_registry, ops

    if getattr(ops, "_USE_C_API", True):
        return {"gives": []}
    return {"gives": [to_json([name.encode() for name in op_def_registry.get_registered_ops()], STRING)]}


def run(request: Json) -> Json:
    if not request:
        return python_ops()
    graph_def = tf.GraphDef.FromString(base64.b64decode(request["graph"]))
    nodes = {node.name: node for node in graph_def.node}
    feeds = {}
    for name, tensor in request["feeds"]:
        if tensor["dtype"] in UNFED:
            make_constant(nodes[name.split(":")[0]], tensor)
        else:
            feeds[name] = to_array(tensor)
    with tf.Graph().as_default() as graph, tf.Session(config=plain_config()) as session:
        try:
            # Some builds would move what has no CPU kernel to a device of XLA's.
            with graph.device("/cpu:0"):
                tf.import_graph_def(graph_def, name="")
        except ValueError as error:
            return {"unloadable": str(error)[:400]}
        outputs = [graph.get_tensor_by_name(name) for name in request["fetches"]]
        dtypes = [output.dtype.base_dtype.as_datatype_enum for output in outputs]
        fetches = [tf.cast(one, tf.float32) if one.dtype == tf.bfloat16 else one for one in outputs]
        for name in request["initializers"]:
            session.run(name)
        results = []
        for _ in range(request["calls"]):
            values = session.run([fetches, request["targets"]], feeds)[0]
            results += [to_json(value, dtypes[at]) for at, value in enumerate(values)]
    return {"gives": results}


def reply(replies: BinaryIO, message: Any) -> None:
    replies.write(json.dumps(message).encode() + b"\n")
    replies.flush()


def serve(replies: BinaryIO) -> None:
    # What the first session sets up is no graph's own time.
    tf.Session(config=plain_config()).close()
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_A_GRAPH)
        try:
            outcome = run(json.loads(line.decode()))
        except Exception as error:
            outcome = {"rejects": str(getattr(error, "message", error))[:400]}
        signal.setitimer(signal.ITIMER_PROF, 0)
        reply(replies, outcome)


def main() -> None:
    # Kernels print too.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # TensorFlow 2 imports these on first use, which each child would pay for.
    _ = tf.Session, tf.import_graph_def, tf.cast
    reply(replies, tensorflow.__version__)
    while True:
        if os.fork() == 0:
            serve(replies)
            os._exit(0)
        if os.wait()[1] == 0:
            return
        reply(replies, "aborts")


if __name__ == "__main__":
    main()
