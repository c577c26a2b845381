"""Holds regraft's stored datasets to real TensorFlow and tensorflow-datasets, in both directions.

usage: data_stored.py REGRAFT SAMPLES SCRATCH
PYTHONPATH must hold crates/xtask/scripts.
"""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from data_tools import Command, Element, read_elements, require_same
from record_data import arrays, serialize

REGRAFT, SAMPLES, SCRATCH = (Path(argument).resolve() for argument in sys.argv[1:4])
regraft = Command(REGRAFT, SCRATCH)
Dataset = tf.data.Dataset
features = tfds.features


class Reviews(tfds.core.GeneratorBasedBuilder):  # type: ignore[misc]
    """Shaped like imdb_reviews: a config, three splits, and labels of -1 in the last."""

    VERSION = tfds.core.Version("1.2.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="plain_text", description="Plain text"),)

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Invented reviews.\n\nThey say «good» or «bad».",
            citation="@misc{reviews, title={Reviews}}",
            homepage="https://example.org/reviews",
            features=features.FeaturesDict(
                {"text": features.Text(), "label": features.ClassLabel(names=["neg", "pos"])}
            ),
            supervised_keys=("text", "label"),
        )

    def _split_generators(self, _: Any) -> Any:
        return {
            name: self._generate_examples(name, count)
            for name, count in [("train", 90), ("test", 40), ("unsupervised", 5)]
        }

    def _generate_examples(self, split: str, count: int) -> Iterator[Any]:
        for number in range(count):
            yield (
                number,
                {
                    "text": f"{split} révision {number}",
                    "label": -1 if split == "unsupervised" else number % 2,
                },
            )


class Everything(tfds.core.GeneratorBasedBuilder):  # type: ignore[misc]
    """A feature of each kind."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> Any:
        tensor, label = features.Tensor, features.ClassLabel(names=["a", "b"])
        tree = {
            "image": features.Image(),
            "photo": features.Image(shape=(8, 8, 3), encoding_format="jpeg"),
            "deep": features.Image(shape=(2, None, 1), dtype=np.uint16),
            "depth": features.Image(shape=(2, 2, 1), dtype=np.float32),
            "image/filename": features.Text(),
            "objects": features.Sequence(
                {"bbox": features.BBoxFeature(), "label": label, "is_crowd": np.bool_}
            ),
            "words": features.Sequence(features.Sequence(features.Text())),
            "pair": features.Translation(["de", "en"]),
            "many": features.TranslationVariableLanguages(["de", "en"]),
            "audio": features.Audio(),
            "narrowed": np.float64,
            "maybe": features.Scalar(np.int32, optional=True),
            "packed": tensor(shape=(None, None), dtype=np.float64, encoding="zlib"),
            "raw": features.Sequence(tensor(shape=(2,), dtype=np.int16, encoding="bytes"), length=2),
            "wide": tensor(shape=(2, None), dtype=np.uint64),
        }
        return tfds.core.DatasetInfo(builder=self, features=features.FeaturesDict(tree))

    def _split_generators(self, _: Any) -> Any:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[Any]:
        draw = np.random.default_rng(0)
        for n in range(4):
            box = {"bbox": features.BBox(0.1, 0.2, 0.5, 0.75), "label": n % 2, "is_crowd": n > 1}
            yield (
                n,
                {
                    "image": draw.integers(0, 256, (n + 1, 3, 3), np.uint8),
                    "photo": np.full((8, 8, 3), 60 * n, np.uint8),
                    "deep": draw.integers(0, 65536, (2, n + 1, 1), np.uint16),
                    "depth": draw.random((2, 2, 1), np.float32),
                    "image/filename": f"{n}.png",
                    "objects": [box] * n,
                    "words": [["w"] * length for length in range(n)],
                    "pair": {"de": "ja", "en": "yes"},
                    "many": {"de": ["ja", "doch"][: n % 2 + 1], "en": "yes"},
                    "audio": np.arange(n),
                    "narrowed": n / 3,
                    "maybe": n if n % 2 else None,
                    "packed": draw.random((n, 2)),
                    "raw": [np.array([n, -n], np.int16), np.array([1, 2], np.int16)],
                    "wide": np.full((2, n), 2**63 + n, np.uint64),
                },
            )


def elements(dataset: Any) -> list[Element]:
    return [arrays(element) for element in dataset]


def moved(folder: str) -> Path:
    """The folder under another name, once nothing in it is found to tie it to this place or system."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert len({str(path).lower() for path in paths}) == len(paths)
    for path in paths:
        assert re.fullmatch(r"[\w.-]+", path.name) and os.fsencode(SCRATCH) not in path.read_bytes(), path
    return Path(shutil.move(folder, SCRATCH / f"somewhere élse {folder}"))


def samples_read_back() -> None:
    snapshot, reviews = SAMPLES / "dataset_save", SAMPLES / "tfds_layout"
    require_same(regraft.run(snapshot / "data"), read_elements(snapshot / "expected.npz"), "dataset_save")
    for split in ("train", "test", "unsupervised"):
        found = regraft.run(reviews / "data", "--split", split)
        require_same(found, read_elements(reviews / f"expected_{split}.npz"), f"tfds_layout, {split}")


def builders_survive() -> None:
    for builder in (Reviews(data_dir="built"), Everything(data_dir="built")):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(num_shards=3, try_download_gcs=False)
        )
        regraft("data", "save", Path("built", builder.name), "-o", builder.name, "--shards", 2)
        copy = tfds.builder_from_directory(moved(builder.name))
        for split in builder.info.splits:
            expected = elements(builder.as_dataset(split))
            require_same(regraft.run(builder.data_dir, "--split", split), expected, f"{builder.name}, read")
            require_same(elements(copy.as_dataset(split)), expected, f"{builder.name}, copied")
            require_same(
                regraft.run(copy.data_dir, "--split", split), expected, f"{builder.name}, read again"
            )
            regraft("data", "save", copy.data_dir, "--split", split, "-o", "reader.rgd")
            regraft("convert", "reader.rgd", "reader.pb")
            variant = tf.raw_ops.DatasetFromGraph(graph_def=Path("reader.pb").read_bytes())
            reader = tf.data.experimental.from_variant(variant, builder.as_dataset(split).element_spec)
            require_same(elements(reader), expected, f"{builder.name}, by our steps in TensorFlow")
        for field in (
            "name",
            "version",
            "description",
            "citation",
            "homepage",
            "supervised_keys",
            "config_name",
        ):
            assert getattr(copy.info, field) == getattr(builder.info, field), field
        trees = [
            info.features["objects"] if "objects" in info.features else info.features
            for info in (copy.info, builder.info)
        ]
        assert trees[0]["label"].names == trees[1]["label"].names


def hard_values() -> Any:
    def element(n: Any) -> Any:
        third = tf.cast(n, tf.float64) / 3 + 1e-300
        return {
            "double": third,
            "doubles": tf.fill([n, 2], third),
            "open": tf.fill([n % 3, n % 2], 0.1),
            "half": tf.cast([third], tf.float16),
            "complex": tf.complex(third, -third),
            "huge": tf.bitcast(-n, tf.uint64),
            "small": (tf.cast([-n], tf.int8), tf.cast(tf.range(n), tf.uint8), n > 3),
            "odd": tf.constant([np.nan, -0.0, np.inf, 1e-42]),
            "texts": tf.fill([2, n % 2], b"\xff\x00a"),
            "ragged": tf.ragged.range(tf.range(n % 4)),
            "ragged_doubles": tf.RaggedTensor.from_row_lengths(tf.fill([n, 2], third), [n, 0]),
            "row": tf.ragged.range([n])[0],
        }

    return Dataset.range(40).map(element)


def values_come_back_exact() -> None:
    dataset = hard_values()
    expected = elements(dataset)
    graph = serialize(dataset, Path("hard"))
    regraft("data", "save", graph, "-o", "exact", "--shards", 2, "--backend", "interp")
    folder = moved("exact")
    require_same(regraft.run(folder), expected, "read by regraft", is_exact=True)
    require_same(
        elements(tfds.builder_from_directory(folder).as_dataset("train")),
        expected,
        "read by tfds",
        is_exact=True,
    )

    both = dataset.map(lambda element: (element, tf.sparse.from_dense(element["doubles"]), None)).take(5)
    expected, graph = elements(both), serialize(both, Path("hard"))
    assert (
        "sparse" in regraft.refusal("data", "save", graph, "-o", "refused") and not Path("refused").exists()
    )
    for flags, compression in [([], None), (["--gzip"], "GZIP")]:
        regraft(
            "data",
            "save",
            graph,
            "-o",
            f"ours{compression}",
            "--layout",
            "snapshot",
            "--backend",
            "interp",
            *flags,
        )
        loaded = Dataset.load(str(moved(f"ours{compression}")), compression=compression)
        assert loaded.element_spec == both.element_spec and len(loaded) == len(expected)
        require_same(elements(loaded), expected, "read by Dataset.load", is_exact=True)
    for compression in (None, "GZIP", "SNAPPY"):
        both.save(f"theirs{compression}", compression)
        require_same(regraft.run(f"theirs{compression}"), expected, f"saved as {compression}", is_exact=True)
    Dataset.range(10).save("sharded", shard_func=lambda x: x % 3)
    require_same(regraft.run("sharded"), elements(Dataset.range(10)), "shards take turns")
    loaded = Dataset.load("sharded")
    require_same(regraft.run(serialize(loaded, Path("load"))), elements(loaded), "Dataset.load as a step")


def info_from_flags() -> None:
    pairs = Dataset.range(6).map(lambda n: (tf.strings.as_string(n), n % 2))
    train, test = serialize(pairs, Path("train")), serialize(pairs.take(2), Path("test"))
    flags = [
        "--features",
        "text,label",
        "--labels",
        "label=neg,pos",
        "--description",
        "Digits.",
        "--citation",
        "None.",
    ]
    regraft("data", "save", f"train={train}", f"test={test}", "-o", "digits", *flags)
    builder = tfds.builder_from_directory(moved("digits"))
    info = builder.info
    assert (info.name, info.description, info.citation) == ("digits", "Digits.", "None.")
    assert info.features["label"].names == ["neg", "pos"] and info.splits["test"].num_examples == 2
    require_same(elements(builder.as_dataset("train", as_supervised=True)), elements(pairs), "as_supervised")
    assert json.loads(regraft("data", "show", builder.data_dir, "--json"))["element"] == "(string[], i64[])"


def a_killed_save_is_no_dataset() -> None:
    graph, folder = serialize(Dataset.range(10**12), Path("long")), Path("killed")
    folder.mkdir()
    with subprocess.Popen([REGRAFT, "data", "save", graph, "-o", folder / "data"]) as saving:
        while saving.poll() is None and not any(path.stat().st_size for path in folder.rglob("*tfrecord*")):
            time.sleep(0.01)
        saving.kill()
    assert not (folder / "data").exists() and not list(folder.rglob("dataset_info.json"))
    assert "holds no dataset" in regraft.refusal("data", "show", folder)


def main() -> None:
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    tfds.disable_progress_bar()
    logging.disable(logging.WARNING)
    SCRATCH.mkdir(parents=True)
    os.chdir(SCRATCH)
    for check in (
        samples_read_back,
        builders_survive,
        values_come_back_exact,
        info_from_flags,
        a_killed_save_is_no_dataset,
    ):
        check()
        print(check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main()
