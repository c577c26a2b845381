"""Counts the nodes that `inference`, Grappler and the Graph Transform Tool leave of each frozen model.

usage: node_counts.py REGRAFT ENVS SCRATCH FOLDER...

It prints a Markdown table, and fails if a peer leaves fewer nodes than regraft and EXCEPTIONS does not say
why. A FOLDER counts if it has a GraphDef and an io.npz that names its inputs and outputs. The peers' results
are kept in SCRATCH, and made again only if they are missing.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

PEERS = {"grappler": "tf2", "gtt": "tf1.15"}

# For a model: by how many nodes regraft may be behind, and why.
EXCEPTIONS = {
    "fsrcnn_x2": (8, "Grappler regroups `(alpha * x) * 0.5`, which is not exact; `fast-math` does so too."),
    "openvino_tf1_while": (
        1,
        "The tool hangs a constant of the body from the Switch, so it also runs when the loop ends.",
    ),
}


class Model(NamedTuple):
    name: str
    path: Path
    inputs: list[str]
    outputs: list[str]


def model_in(folder: Path) -> Model | None:
    paths = [folder / name for name in ("frozen.pb", "model.pb", "model.pbtxt") if (folder / name).exists()]
    if not paths or not (folder / "io.npz").exists():
        return None
    with zipfile.ZipFile(folder / "io.npz") as archive:
        keys = [name[: -len(".npy")].split("/", 1) for name in archive.namelist()]
    inputs, outputs = ([name for side, name in keys if side == wanted] for wanted in ("in", "out"))
    return Model(folder.name, paths[0], inputs, outputs)


def read(path: Path) -> Any:
    import tensorflow.compat.v1 as tf
    from google.protobuf import text_format

    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), tf.GraphDef())
    return tf.GraphDef.FromString(path.read_bytes())


def all_nodes(graph: Any) -> list[Any]:
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def count(graph: Any) -> int:
    return len(all_nodes(graph))


def nodes(tensors: list[str]) -> list[str]:
    return sorted({tensor.split(":")[0] for tensor in tensors})


def gtt(model: Model) -> Any:
    """It knows no attribute that came after it, and takes only placeholders as inputs."""
    import tensorflow.compat.v1 as tf
    from tensorflow.python.framework import op_def_registry
    from tensorflow.tools.graph_transforms import TransformGraph

    graph, ops = read(model.path), op_def_registry.get_registered_ops()
    for node in all_nodes(graph):
        if node.op in ops:
            for name in set(node.attr) - {attr.name for attr in ops[node.op].attr}:
                del node.attr[name]
    inputs = nodes(model.inputs)
    for node in graph.node:
        if node.name in inputs and not node.op.startswith("Placeholder"):
            with tf.Graph().as_default():
                (fed,) = tf.import_graph_def(graph, name="", return_elements=[node.name + ":0"])
            node.CopyFrom(tf.NodeDef(name=node.name, op="Placeholder"))
            node.attr["dtype"].type = fed.dtype.as_datatype_enum
    transforms = ["remove_nodes(op=Identity)", "fold_constants", "fold_batch_norms", "fold_old_batch_norms"]
    return TransformGraph(graph, inputs, nodes(model.outputs), [*transforms, "merge_duplicate_nodes"])


def grappler(model: Model) -> Any:
    """It refuses a graph that leaves out attributes, which an import fills in."""
    import tensorflow.compat.v1 as tf
    from tensorflow.python.grappler import tf_optimizer

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(read(model.path), name="")
    meta = tf.MetaGraphDef(graph_def=graph.as_graph_def())
    meta.collection_def["train_op"].node_list.value.extend(nodes(model.outputs + model.inputs))
    config = tf.ConfigProto()
    optimizers = ["pruning", "constfold", "arithmetic", "dependency"]
    config.graph_options.rewrite_options.optimizers.extend(optimizers)
    return tf_optimizer.OptimizeGraph(config, meta)


def run_peer(peer: str, scratch: Path, models: list[Model]) -> None:
    """Runs in the peer's own TensorFlow. A result counts only if that can import it."""
    import tensorflow.compat.v1 as tf

    for model in models:
        try:
            result = {"gtt": gtt, "grappler": grappler}[peer](model)
            with tf.Graph().as_default():
                tf.import_graph_def(result, name="", return_elements=model.inputs + model.outputs)
            answer = {"nodes": count(result), "ops": [node.op for node in all_nodes(result)]}
        except (ValueError, tf.errors.OpError) as error:
            answer = {"error": str(error)}
        (scratch / f"{model.name}.{peer}.json").write_text(json.dumps(answer))


def peer_counts(peer: str, envs: Path, scratch: Path, models: list[Model]) -> list[int | None]:
    files = [scratch / f"{model.name}.{peer}.json" for model in models]
    missing = [model.path.parent for model, file in zip(models, files) if not file.exists()]
    if missing:
        python = envs / PEERS[peer] / "bin/python"
        subprocess.run([python, "-W", "ignore", __file__, peer, scratch, *missing], check=True)
    return [json.loads(file.read_text()).get("nodes") for file in files]


def own_count(regraft: str, scratch: Path, model: Model) -> int:
    result = scratch / "result.pb"
    flags = [
        "--outputs",
        ",".join(model.outputs),
        *(["--inputs", ",".join(model.inputs)] if model.inputs else []),
    ]
    command = [regraft, "opt", str(model.path), "-o", str(result), "--pipeline", "inference", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return count(read(result))


def compare(regraft: str, envs: Path, scratch: Path, models: list[Model]) -> list[str]:
    """Prints the table, and returns what is wrong with it."""
    peers = [peer_counts(peer, envs, scratch, models) for peer in PEERS]
    problems = []
    print("| model | before | regraft | Grappler | Graph Transform Tool |\n|---|--:|--:|--:|--:|")
    for model, *theirs in zip(models, *peers):
        ours = own_count(regraft, scratch, model)
        cells = [model.name, count(read(model.path)), ours, *("fails" if n is None else n for n in theirs)]
        print("| " + " | ".join(map(str, cells)) + " |")
        behind = max([0, *(ours - n for n in theirs if n is not None)])
        allowed, _ = EXCEPTIONS.get(model.name, (0, ""))
        if behind != allowed:
            problems.append(f"{model.name}: regraft is {behind} nodes behind, and EXCEPTIONS says {allowed}")
    for name, (behind, reason) in EXCEPTIONS.items():
        print(f"\n{name}, {behind} more: {reason}")
    return problems


def models_in(folders: list[str]) -> list[Model]:
    models = [model for model in (model_in(Path(folder)) for folder in folders) if model]
    assert models, "no folder has a frozen model"
    return models


def main(first: str, *rest: str) -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    if first in PEERS:
        return run_peer(first, Path(rest[0]), models_in(list(rest[1:])))
    scratch = Path(rest[1]) / "node-counts"
    scratch.mkdir(parents=True, exist_ok=True)
    problems = compare(first, Path(rest[0]), scratch, models_in(list(rest[2:])))
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
