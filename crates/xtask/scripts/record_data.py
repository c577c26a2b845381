"""Records what real TensorFlow gives for the pipelines of data_cases.py, for the tests that do without it.

usage: record_data.py testdata/data
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from data_cases import CASES, UNRECORDED, write_files
from tensorflow.python.data.util import nest
from tensorflow.python.saved_model import nested_structure_coder

EPOCHS = 3


def serialize(dataset: Any, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    spec = nested_structure_coder.encode_structure(dataset.element_spec)
    (folder / "element_spec.pb").write_bytes(spec.SerializeToString(deterministic=True))
    (folder / "pipeline.pb").write_bytes(dataset._as_serialized_graph().numpy())
    return folder / "pipeline.pb"


def arrays(element: Any) -> dict[str, Any]:
    """The element's arrays, under the keys of `regraft data run` without the element's number."""
    found = {}
    for at, value in enumerate(value for value in nest.flatten(element) if value is not None):
        if isinstance(value, tf.RaggedTensor):
            parts = {f"/splits{axis}": splits for axis, splits in enumerate(value.nested_row_splits)}
            parts["/values"] = value.flat_values
        elif isinstance(value, tf.SparseTensor):
            parts = {"/indices": value.indices, "/values": value.values, "/shape": value.dense_shape}
        else:
            parts = {"": value}
        for part, tensor in parts.items():
            found[f"{at}{part}"] = np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
    return found


def spelling(array: Any) -> str:
    """Its sizes, then its elements: strings in hexadecimal, and floats with three decimals."""
    spell: Any = {"O": bytes.hex, "f": "{:.3f}".format}.get(array.dtype.kind, int)
    return f"{list(array.shape)}" + ",".join(str(spell(item)) for item in array.ravel().tolist())


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    write_files(folder / "files")
    os.chdir(folder)
    for name, build in UNRECORDED.items():
        serialize(build(), Path("pipelines", name))
    for name, build in CASES.items():
        tf.random.set_seed(None)
        dataset = build()
        graph = serialize(dataset, Path("pipelines", name))
        lines = [
            "".join(" | ".join(map(spelling, arrays(element).values())) + "\n" for element in dataset)
            for _ in range(EPOCHS)
        ]
        graph.with_name("expected.txt").write_text("--\n".join(lines))


if __name__ == "__main__":
    main()
