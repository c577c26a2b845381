"""Takes small graphs through `regraft opt --target`, and runs the results on the real old release.

Usage, under TensorFlow 2: sweep_targets.py REGRAFT TARGET OLD_PYTHON. Each graph is tried with fixed sizes,
with only ranks, and with unknown shapes. It must give TensorFlow 2's values or be refused; one that runs on
the old release as it is must not be refused. Where unknown shapes hide a limit, a result may fail there with
an error, but only after a notice.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np  # noqa: E402
from release_probes import plain_session, tf  # noqa: E402

KNOWLEDGE: Dict[str, Callable[[Any], Any]] = {
    "sizes": lambda x: x.shape,
    "ranks": lambda x: [None] * x.ndim,
    "nothing": lambda x: None,
}


def run(model: Path) -> Dict[str, Any]:
    """Runs a model on the inputs in its folder, and gives the nodes named `out*`."""
    graph = tf.GraphDef.FromString(model.read_bytes())
    outputs = {node.name: node.name + ":0" for node in graph.node if node.name.rstrip("0123456789") == "out"}
    with tf.Graph().as_default(), plain_session() as session:
        tf.import_graph_def(graph, name="")
        feeds = {name + ":0": value for name, value in np.load(str(model.with_name("inputs.npz"))).items()}
        return dict(session.run(outputs, feeds))


def run_each(models: List[Path]) -> None:
    """Under the old release. Each model has a process of its own, since some abort."""
    for model in models:
        if os.fork() == 0:
            try:
                np.savez(str(model.with_suffix(".npz")), **run(model))
            except Exception as error:
                model.with_suffix(".error").write_text(ascii(str(error)[:300]))
            os._exit(0)
        os.wait()


def write_graphs(scratch: Path) -> Iterator[Tuple[str, Path, Dict[str, Any]]]:
    from sweep_cases import all_cases

    for number, case in enumerate(all_cases()):
        for known, shape_of in KNOWLEDGE.items():
            folder = scratch / f"{number}-{known}"
            folder.mkdir()
            inputs: Dict[str, Any] = {f"in{at}": np.asarray(value) for at, value in enumerate(case.inputs)}
            with tf.Graph().as_default() as graph:
                results = case.build(
                    *(tf.placeholder(x.dtype, shape_of(x), name) for name, x in inputs.items())
                )
                for at, result in enumerate(tf.nest.flatten(results)):
                    tf.identity(result, name=f"out{at}")
            (folder / "original.pb").write_bytes(graph.as_graph_def().SerializeToString())
            np.savez(folder / "inputs.npz", **inputs)
            yield f"{case.name}, knowing {known}", folder, run(folder / "original.pb")


def difference(model: Path, expected: Dict[str, Any]) -> Optional[str]:
    if not model.with_suffix(".npz").exists():
        error = model.with_suffix(".error")
        return error.read_text() if error.exists() else "it aborts"
    for name, found in np.load(model.with_suffix(".npz")).items():
        wanted = np.asarray(expected[name])
        tolerance = 1e-5 if wanted.dtype.kind == "f" else 0
        same_type = (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if not (same_type and np.allclose(found, wanted, tolerance, tolerance, equal_nan=True)):
            return f"{name} differs"
    return None


def verdict(done: Any, fault: Optional[str]) -> str:
    """`fault` is about the result, or about the original if regraft gave none."""
    message = done.stderr.decode()
    if done.returncode == 1 and "error[RG02" in message:
        return "refused" if fault else "FAULT: refused, though it runs as it is"
    if done.returncode:
        return f"FAULT: {message}"
    if fault and not fault.endswith("differs") and "the shapes do not show" in message:
        return "fails after a notice"
    return f"FAULT: {fault}" if fault else "same"


def main(regraft: str, target: str, old_python: str, scratch: Path) -> int:
    graphs = list(write_graphs(scratch))
    command = [regraft, "opt", "original.pb", "-o", "legal.pb", "--target", target, "--outputs"]
    runs = [
        subprocess.run(
            [*command, ",".join(expected)], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        for _, folder, expected in graphs
    ]
    models = [
        graph[1] / ("original.pb" if done.returncode else "legal.pb") for graph, done in zip(graphs, runs)
    ]
    subprocess.run(
        [old_python, "-W", "ignore", __file__, "--run", *map(str, models)], stderr=subprocess.DEVNULL
    )

    verdicts = [
        verdict(done, difference(model, graph[2])) for graph, done, model in zip(graphs, runs, models)
    ]
    for (name, _, _), found in zip(graphs, verdicts):
        if found != "same":
            print(f"{name}: {found}")
    counts = Counter(found.split(":")[0] for found in verdicts)
    print(
        f"{target}: {len(graphs)} graphs;",
        ", ".join(f"{count} {kind}" for kind, count in counts.most_common()),
    )
    return int("FAULT" in counts)


if __name__ == "__main__":
    if sys.argv[1] == "--run":
        run_each([Path(model) for model in sys.argv[2:]])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            sys.exit(main(os.path.abspath(sys.argv[1]), sys.argv[2], sys.argv[3], Path(temporary)))
