from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import _errors, _native
from .._folders import AnyPath
from ._pipeline import Pipeline

PICKLE_VERSION = 1
ENDLESS = 785


@dataclass
class DatasetInfo:
    """What a dataset says of itself. In `label_names`, the keys of a nested feature are joined with `/`."""

    name: str = ""
    version: str = ""
    description: str = ""
    citation: str = ""
    supervised_keys: Sequence[str] = ()
    label_names: dict[str, list[str]] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)
    """How many elements each has, in a dataset that was loaded."""
    features: dict[str, Any] | None = field(default=None, repr=False)
    """The tree of tfds' `features.json`."""
    folder: str | None = None
    """Where it was loaded from."""
    other_fields: dict[str, Any] = field(default_factory=dict, repr=False)
    """The rest of `dataset_info.json`, such as the homepage and the config."""

    def to_tfds(self) -> Any:
        """The `tfds.core.DatasetInfo` of a dataset that was loaded."""
        import tensorflow_datasets as tfds

        if self.folder is None:
            raise ValueError("only the info that `load_datasets` gives has a folder for tfds to read")
        return tfds.builder_from_directory(self.folder).info

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_info, (PICKLE_VERSION, dict(vars(self)))


def unpickle_info(version: int, fields: dict[str, Any]) -> DatasetInfo:
    """Pickles name this function, so it keeps its name and its place."""
    _errors.require_version("info", version, PICKLE_VERSION)
    return DatasetInfo(**fields)


def _labels(feature: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[str]]]:
    """The names of the classes in a tree of tfds' features."""
    own = vars(feature)
    if "_feature" in own:
        yield from _labels(own["_feature"], path)
    for key, inner in own.get("_feature_dict", {}).items():
        yield from _labels(inner, (*path, key))
    if own.get("_int2str"):
        yield "/".join(path), list(feature.names)


def _described(info: Any) -> tuple[str, str | None, dict[str, list[str]]]:
    if not isinstance(info, DatasetInfo):
        if not hasattr(info, "as_json"):
            raise TypeError(f"expected the info of tfds or of regraft, found {type(info).__name__}")
        from google.protobuf.json_format import MessageToJson

        return info.as_json, MessageToJson(info.features.to_proto()), dict(_labels(info.features))
    texts = {key: getattr(info, key) for key in ("name", "version", "description", "citation")}
    keys = {"supervisedKeys": {"tuple": {"items": [{"featureKey": key} for key in info.supervised_keys]}}}
    fields = info.other_fields | texts | (keys if info.supervised_keys else {})
    return json.dumps(fields), json.dumps(info.features) if info.features else None, info.label_names


def _source(name: str, dataset: Any) -> Any:
    source: Any
    if isinstance(dataset, Pipeline):
        source, is_endless = dataset._native, dataset.count == math.inf
    else:
        from .. import _tensorflow

        if not isinstance(dataset, _tensorflow.tf.data.Dataset):
            raise TypeError(f"the split `{name}` is a {type(dataset).__name__}, not a dataset or a pipeline")
        source = _tensorflow.encode_spec(dataset.element_spec), _tensorflow.components(dataset)
        is_endless = dataset.cardinality() == _tensorflow.tf.data.INFINITE_CARDINALITY
    if is_endless:
        raise _errors.refusal(ENDLESS, f"the split `{name}` never ends", "say how many elements with `take`")
    return source


def save_datasets(
    path: AnyPath,
    datasets: Any,
    info: Any = None,
    *,
    layout: Literal["tfds", "snapshot"] = "tfds",
    shards: int | None = None,
    gzip: bool = False,
    features: Sequence[str] = (),
) -> None:
    """Writes the elements of named splits, with their info, so that they open on any machine.

    `datasets` and `info` are what `tfds.load(..., with_info=True)` or `load_datasets` gives. One dataset by
    itself is the split `train`. TensorFlow runs its own datasets, so they may call back into Python. The
    other arguments are the flags of `regraft data save`.
    """
    if isinstance(datasets, (list, tuple)):
        raise TypeError("the splits need names: pass a dictionary, such as `dict(zip(names, datasets))`")
    named = datasets if isinstance(datasets, Mapping) else {"train": datasets}
    sources = [(str(name), _source(name, dataset)) for name, dataset in named.items()]
    described = _described(DatasetInfo() if info is None else info)
    _native.save_stored(path, sources, described, (layout, shards, gzip, list(features)))


def load_datasets(path: AnyPath) -> tuple[dict[str, Pipeline], DatasetInfo]:
    """Opens a folder that `save_datasets`, tfds or `Dataset.save` has written. Each split has `to_tf`."""
    pipelines, text = _native.open_stored(path)
    found = json.loads(text)
    other_fields = json.loads(found.pop("fields"))
    if found["supervised_keys"]:
        del other_fields["supervisedKeys"]
    found["supervised_keys"] = tuple(found["supervised_keys"])
    found["features"] = found["features"] and json.loads(found["features"])
    found["splits"] = {split["name"]: split["count"] for split in found["splits"]}
    return {name: Pipeline(native) for name, native in pipelines}, DatasetInfo(
        **found, other_fields=other_fields
    )
