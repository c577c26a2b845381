"""TensorFlow's side of the benchmark of tf.data pipelines.

usage: bench_data.py make FOLDER                 write the files and each pipeline's graph
       bench_data.py make-large FOLDER GB        the same for the pipeline `large`
       bench_data.py time FOLDER NAME            print the seconds of one epoch, plain and tuned, as JSON
       bench_data.py check FOLDER NAME FIRST.npz COUNT
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from record_data import arrays, serialize

SHARDS, RECORDS, LINES, WORDS = 4, 400_000, 200_000, 20_000
FEATURES = {
    "dense": tf.io.FixedLenFeature([16], tf.float32),
    "ids": tf.io.FixedLenFeature([8], tf.int64),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "name": tf.io.FixedLenFeature([], tf.string),
}
LARGE_RECORD = 50_000


def build(folder: Path, name: str, *, is_tuned: bool) -> Any:
    """With `is_tuned`, as TensorFlow's guide to performance advises. The elements are the same."""
    calls = tf.data.AUTOTUNE if is_tuned else None
    if name == "text":
        vocabulary = tf.lookup.KeyValueTensorInitializer(
            [f"w{n:x}" for n in range(WORDS)], np.arange(WORDS) + 2
        )
        table, lines = tf.lookup.StaticHashTable(vocabulary, 1), tf.data.TextLineDataset(folder / "lines.txt")
        dataset = lines.map(lambda line: table.lookup(tf.strings.split(line)), calls).padded_batch(64)
    elif name == "large":
        feature = {"pixels": tf.io.FixedLenFeature([], tf.string)}
        records = tf.data.TFRecordDataset(sorted(folder.glob("large-*")))
        parsed = records.map(lambda one: tf.io.parse_single_example(one, feature)["pixels"], calls)
        dataset = (
            parsed.map(lambda raw: tf.io.decode_raw(raw, tf.uint8), calls).shuffle(1000, seed=1).batch(32)
        )
    elif name == "records":
        records = tf.data.TFRecordDataset(sorted(folder.glob("records-*")))
        parsed = records.map(lambda one: tf.io.parse_single_example(one, FEATURES), calls)
        dataset = parsed.shuffle(10_000, seed=1).batch(256)
    else:
        batches = tf.data.TFRecordDataset(sorted(folder.glob("records-*"))).shuffle(10_000, seed=1).batch(256)
        dataset = batches.map(lambda batch: tf.io.parse_example(batch, FEATURES), calls)
    return dataset.prefetch(calls) if is_tuned else dataset


def record(**lists: Any) -> bytes:
    example = tf.train.Example()
    for key, values in lists.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(example.features.feature[key], kind).value.extend(values)
    return bytes(example.SerializeToString())


def make(folder: Path) -> None:
    draw = np.random.default_rng(0)
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"records-{shard}")) as writer:
            for number in range(RECORDS // SHARDS):
                dense, ids = draw.random(16).tolist(), draw.integers(0, 100_000, 8).tolist()
                writer.write(record(dense=dense, ids=ids, label=[number % 10], name=[b"item-%d" % number]))
    words = (draw.zipf(1.2, length) % (2 * WORDS) for length in draw.integers(1, 40, LINES))
    (folder / "lines.txt").write_text("".join(" ".join(f"w{n:x}" for n in line) + "\n" for line in words))
    for name in ("records", "batched", "text"):
        serialize(build(folder, name, is_tuned=False), folder / name)


def make_large(folder: Path, gigabytes: float) -> None:
    pool = np.random.default_rng(0).bytes(2 * LARGE_RECORD)
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"large-{shard}")) as writer:
            for number in range(round(gigabytes * 1e9 / LARGE_RECORD / SHARDS)):
                writer.write(record(pixels=[pool[number % LARGE_RECORD :][:LARGE_RECORD]]))
    serialize(build(folder, "large", is_tuned=True), folder / "large")


def count(dataset: Any) -> int:
    """Reads it without Python."""
    return int(dataset.reduce(np.int64(0), lambda total, _: total + 1))


def seconds(dataset: Any) -> float:
    count(dataset.take(20))
    start = time.perf_counter()
    count(dataset)
    return time.perf_counter() - start


def check(folder: Path, name: str, first: Any, batches: int) -> None:
    dataset = build(folder, name, is_tuned=True)
    for number, element in enumerate(dataset.take(len({key.split("/")[0] for key in first}))):
        for key, array in arrays(element).items():
            assert first[f"{number}/{key}"].tolist() == array.tolist(), f"batch {number} differs"
    assert first and count(dataset) == batches


def main() -> None:
    command, folder, *rest = sys.argv[1:]
    if command == "make":
        make(Path(folder))
    elif command == "make-large":
        make_large(Path(folder), float(rest[0]))
    elif command == "time":
        print(json.dumps([seconds(build(Path(folder), rest[0], is_tuned=tuned)) for tuned in (False, True)]))
    else:
        check(Path(folder), rest[0], dict(np.load(rest[1])), int(rest[2]))


if __name__ == "__main__":
    main()
