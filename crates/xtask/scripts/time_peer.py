"""Times one peer in float32, a turn whenever it is told to, so that it is imported and loaded only once.

usage: time_peer.py PEER THREADS

It answers with a line of JSON when it has imported the peer, and then after each line of JSON that it reads:

  (the import)                                          {"version": TEXT, "peak_bytes": N}
  {"load": {"model": PATH, "io": NPZ, "result": NPZ}}   {"load_ms": N}, and the first call's output is saved
  {"turn": {"seconds": N}}                              {"median_ms": N, "peak_bytes": N}

Each answer is wrapped as {"Ok": ...}, or is {"Err": TEXT} if the peer failed.
"""

from __future__ import annotations

import json
import os
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

LEAST_CALLS = 3
# The share of a turn that is added before it, to refill the caches and wake the threads.
WARM_UP = 0.2


class Peer(NamedTuple):
    version: str
    # Loads the model, and returns a whole call: from the input array to the output array.
    load: Callable[[Path, int, Any], Callable[[], Any]]


def tensorflow(jit: bool) -> Peer:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import tensorflow as tf

    def load(path: Path, threads: int, x: Any) -> Callable[[], Any]:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        model, argument = tf.saved_model.load(str(path)), tf.constant(x)
        traced = tf.function(lambda x: model.signatures["serving_default"](x=x)["y"], jit_compile=jit)
        function = traced.get_concrete_function(argument)
        # The function refers only weakly to the variables, which the model owns.
        function.owner = model
        return lambda: function(argument).numpy()

    return Peer(tf.__version__, load)


def onnxruntime(provider: str = "CPUExecutionProvider") -> Peer:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    if provider not in ort.get_available_providers():
        sys.exit(f"it has no {provider}")
    # TensorFloat-32 keeps only ten bits of each factor.
    settings = {"use_tf32": "0"} if provider.startswith("CUDA") else {}

    def load(path: Path, threads: int, x: Any) -> Callable[[], Any]:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(path, options, providers=[(provider, settings)])
        assert session.get_providers()[0] == provider, f"{provider} does not start"
        return lambda: session.run(None, {"x": x})[0]

    return Peer(ort.__version__, load)


def openvino(device: str = "CPU") -> Peer:
    import openvino as ov

    if device != "CPU" and not any(name.startswith(device) for name in ov.Core().available_devices):
        sys.exit(f"it finds no {device}")

    def load(path: Path, threads: int, x: Any) -> Callable[[], Any]:
        config: dict[str, object] = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        if device == "CPU":
            config["INFERENCE_NUM_THREADS"] = threads
        request = ov.Core().compile_model(str(path), device, config).create_infer_request()
        return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]

    return Peer(ov.__version__.partition("-")[0], load)


def tract() -> Peer:
    import tract

    def load(path: Path, _threads: int, x: Any) -> Callable[[], Any]:
        model = tract.onnx().load(str(path)).into_model().into_runnable()
        return lambda: model.run([x])[0].to_numpy()

    return Peer(tract.version(), load)


def regraft_python() -> Peer:
    import regraft

    def load(path: Path, threads: int, x: Any) -> Callable[[], Any]:
        model = regraft.load(path, inputs="x", outputs="Identity")
        return lambda: model.run({"x": x}, threads=threads, fallback=False)["Identity"]

    return Peer(regraft.__version__, load)


PEERS: dict[str, Callable[[], Peer]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "onnxruntime-cuda": lambda: onnxruntime("CUDAExecutionProvider"),
    "openvino-gpu": lambda: openvino("GPU"),
    "tensorflow": lambda: tensorflow(jit=False),
    "xla": lambda: tensorflow(jit=True),
    "tract": tract,
    "regraft-python": regraft_python,
}


def time_calls(call: Callable[[], Any], seconds: float, least_calls: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < least_calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Worker:
    def __init__(self, peer: Peer, threads: int) -> None:
        self.peer, self.threads = peer, threads
        self.call: Callable[[], Any] | None = None

    def load(self, model: str, io: str, result: str) -> dict[str, float]:
        # The last model's threads and memory go first.
        self.call = None
        x = np.load(io)["in/x:0"]
        start = time.perf_counter()
        self.call = self.peer.load(Path(model), self.threads, x)
        y = self.call()
        seconds = time.perf_counter() - start
        np.savez(result, y=y)
        return {"load_ms": 1e3 * seconds}

    def turn(self, seconds: float) -> dict[str, float]:
        assert self.call is not None, "no model is loaded"
        time_calls(self.call, WARM_UP * seconds, 1)
        times = time_calls(self.call, seconds, LEAST_CALLS)
        return {"median_ms": 1e3 * statistics.median(times), "peak_bytes": peak_bytes()}


def serve(name: str, threads: int) -> None:
    # Whatever a peer prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def answer(**outcome: Any) -> None:
        print(json.dumps(outcome), file=answers)

    worker = Worker(PEERS[name](), threads)
    answer(Ok={"version": worker.peer.version, "peak_bytes": peak_bytes()})
    requests: dict[str, Callable[..., dict[str, float]]] = {"load": worker.load, "turn": worker.turn}
    for line in sys.stdin:
        [(request, arguments)] = json.loads(line).items()
        try:
            answer(Ok=requests[request](**arguments))
        except Exception as error:
            answer(Err=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
