"""Times one peer on one benchmark model, in float32, the way that `regraft bench` times regraft.

usage: time_peer.py PEER FOLDER THREADS RESULT.npz

Prints `median_ms`, `load_ms` and `version` as JSON, and saves the model's output for the caller to check.
"""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

WARM_UP_CALLS = 3
LEAST_CALLS = 5
LEAST_SECONDS = 1.5


class Peer(NamedTuple):
    version: str
    # Loads the model, and returns a whole call: from the input array to the output array.
    load: Callable[[Path, int, Any], Callable[[], Any]]


def tensorflow(jit: bool) -> Peer:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import tensorflow as tf

    def load(folder: Path, threads: int, x: Any) -> Callable[[], Any]:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        model, argument = tf.saved_model.load(str(folder / "saved_model")), tf.constant(x)
        traced = tf.function(lambda x: model.signatures["serving_default"](x=x)["y"], jit_compile=jit)
        function = traced.get_concrete_function(argument)
        # The function refers only weakly to the variables, which the model owns.
        function.owner = model
        return lambda: function(argument).numpy()

    return Peer(tf.__version__, load)


def onnxruntime() -> Peer:
    import onnxruntime as ort

    ort.disable_telemetry_events()

    def load(folder: Path, threads: int, x: Any) -> Callable[[], Any]:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, {"x": x})[0]

    return Peer(ort.__version__, load)


def openvino() -> Peer:
    import openvino as ov

    def load(folder: Path, threads: int, x: Any) -> Callable[[], Any]:
        config = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = ov.Core().compile_model(str(folder / "frozen.pb"), "CPU", config).create_infer_request()
        return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]

    return Peer(ov.__version__.partition("-")[0], load)


def tract() -> Peer:
    import tract

    def load(folder: Path, _threads: int, x: Any) -> Callable[[], Any]:
        model = tract.onnx().load(str(folder / "model.onnx")).into_model().into_runnable()
        return lambda: model.run([x])[0].to_numpy()

    return Peer(tract.version(), load)


PEERS: dict[str, Callable[[], Peer]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "tensorflow": lambda: tensorflow(jit=False),
    "xla": lambda: tensorflow(jit=True),
    "tract": tract,
}


def median_seconds(call: Callable[[], Any]) -> float:
    for _ in range(WARM_UP_CALLS):
        call()
    times: list[float] = []
    end = time.perf_counter() + LEAST_SECONDS
    while time.perf_counter() < end or len(times) < LEAST_CALLS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(peer: Peer, folder: Path, threads: int, result: Path) -> None:
    x = np.load(folder / "io.npz")["in/x:0"]
    start = time.perf_counter()
    call = peer.load(folder, threads, x)
    np.savez(result, y=call())
    load = time.perf_counter() - start
    print(
        json.dumps({"median_ms": 1e3 * median_seconds(call), "load_ms": 1e3 * load, "version": peer.version})
    )


if __name__ == "__main__":
    measure(PEERS[sys.argv[1]](), Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
