"""tf.data pipelines that can be saved, pickled and resumed, and datasets that open on any machine."""

from ._nesting import Ragged, Sparse
from ._pipeline import Iterator, Pipeline, from_tf, load
from ._stored import DatasetInfo, load_datasets, save_datasets

__all__ = [
    "DatasetInfo",
    "Iterator",
    "Pipeline",
    "Ragged",
    "Sparse",
    "from_tf",
    "load",
    "load_datasets",
    "save_datasets",
]
