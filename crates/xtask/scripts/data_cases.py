"""tf.data pipelines of every kind that regraft runs, and the small files that they read.

Each case builds its pipeline afresh, in a working folder whose `files` has been filled by `write_files`.
"""

from __future__ import annotations

import collections
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
Case = Callable[[], Any]
CASES: dict[str, Case] = {}
# Those whose elements TensorFlow leaves to chance or to timing, and those that regraft refuses something of.
UNRECORDED: dict[str, Case] = {}
WORDS = ["the", "cat", "sat", "on", "a", "mat", "dog", "ran"]
Pair = collections.namedtuple("Pair", ["second", "first"])


def case(build: Case) -> Case:
    CASES[build.__name__] = build
    return build


def unrecorded(build: Case) -> Case:
    UNRECORDED[build.__name__] = build
    return build


def example(number: int) -> bytes:
    feature = tf.train.Feature
    lists = {
        "id": feature(int64_list=tf.train.Int64List(value=[number])),
        "tokens": feature(int64_list=tf.train.Int64List(value=range(number % 4))),
        "name": feature(bytes_list=tf.train.BytesList(value=[f"n{number}".encode()])),
        "point": feature(float_list=tf.train.FloatList(value=[number / 2, -number])),
    }
    record = tf.train.Example(features=tf.train.Features(feature=lists))
    return bytes(record.SerializeToString(deterministic=True))


def write_files(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for shard, count in enumerate([5, 2, 7]):
        for ending, compression in [("tfrecord", ""), ("gz", "GZIP"), ("zz", "ZLIB")]:
            with tf.io.TFRecordWriter(str(folder / f"part-{shard}.{ending}"), compression) as writer:
                for number in range(count):
                    writer.write(example(10 * shard + number))
    lines = b"The cat sat\r\n\r\non a  MAT\nthe \rdog\n  \nran away, ran"
    (folder / "lines.txt").write_bytes(lines)
    members = [gzip.compress(part, mtime=0) for part in (lines, b" on\nend\n")]
    (folder / "lines.txt.gzip").write_bytes(b"".join(members))
    (folder / "words.txt").write_text("\n".join(WORDS) + "\n")
    (folder / "table.csv").write_bytes(b'a,b,c,d\r\n1,"x,\ny",2.5,7\r\n,"say ""hi""",NA,8\n3,,0.25,9')
    (folder / "column.csv").write_bytes(b"1\n\n3\n")
    (folder / "blocks.bin").write_bytes(b"head" + bytes(range(18)) + b"ft")
    for number in range(3):
        pixels = np.random.default_rng(number).integers(0, 256, (3 + number, 4, 3), dtype=np.uint8)
        (folder / f"image-{number}.png").write_bytes(tf.io.encode_png(pixels).numpy())


def shards(ending: str = "tfrecord") -> list[str]:
    return [f"files/part-{shard}.{ending}" for shard in range(3)]


def shuffled(count: int = 7, size: int = 4, seed: int = 1) -> Any:
    return Dataset.range(count).shuffle(size, seed=seed)


def some_after(x: Any) -> Any:
    return Dataset.range(10 * x, 10 * x + x % 5)


FIXED = {"id": tf.io.FixedLenFeature([], tf.int64), "point": tf.io.FixedLenFeature([2], tf.float32)}
VARYING = {"tokens": tf.io.VarLenFeature(tf.int64), "name": tf.io.RaggedFeature(tf.string)}


@case
def ranges() -> Any:
    return Dataset.zip(Dataset.range(9, -4, -3), Dataset.range(9, output_type=tf.float32)).enumerate(5)


@case
def maps_and_filters() -> Any:
    offset = tf.constant(3, tf.int64)
    numbers = Dataset.range(30).map(lambda x: x * 2).map(lambda x: (x + offset, x), AUTOTUNE)
    kept = numbers.filter(lambda x, y: y % 3 != 0).filter(lambda x, y: (x + offset) // (y % 3) % 5 != 0)
    return kept.map(lambda x, y: x - 1).map(lambda x: x * offset).batch(4)


@case
def nested_structure() -> Any:
    rows = Dataset.from_tensor_slices(
        {"z": np.arange(10).reshape(5, 2), "a": (list("abcde"), np.arange(5) > 2)}
    )
    return rows.map(lambda row: (None, Pair(row["z"], row["a"]))).batch(2, drop_remainder=True)


@case
def tensors_and_lists() -> Any:
    listed = tf.data.experimental.from_list([(1, "one"), (2, "two")])
    return Dataset.from_tensors((0, "zero")).repeat(2).concatenate(listed)


@case
def shuffle() -> Any:
    return shuffled(10, 4, 42)


@case
def shuffle_once() -> Any:
    return Dataset.range(8).shuffle(100, seed=7, reshuffle_each_iteration=False).repeat(2)


@case
def shuffle_everything() -> Any:
    return Dataset.range(6).shuffle(tf.data.UNKNOWN_CARDINALITY, seed=3).repeat(2)


@case
def shuffle_with_global_seed() -> Any:
    tf.random.set_seed(5)
    return Dataset.range(9).shuffle(5).batch(2).shuffle(3)


@case
def shuffle_and_repeat() -> Any:
    return shuffled(3, 8).shuffle(5, seed=2).repeat(3)


@case
def shuffle_map_repeat() -> Any:
    return shuffled().map(lambda x: x + 1).repeat(2)


@case
def shuffle_idle_repeat() -> Any:
    return shuffled().map(lambda x: x).skip(0).repeat(2).repeat(1)


@case
def shuffle_unoptimized() -> Any:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return shuffled().repeat(2).repeat(1).with_options(options)


@case
def endless_then_take() -> Any:
    return shuffled(4, 6).repeat().take(9).map(lambda x: -x, AUTOTUNE).prefetch(2)


@case
def zip_of_one_shuffle() -> Any:
    both = shuffled()
    return Dataset.zip(both, both.batch(1))


@case
def shuffle_within_flat_map() -> Any:
    return shuffled(3).flat_map(lambda x: Dataset.range(x, x + 4).shuffle(4, seed=9))


@case
def cache_of_shuffle() -> Any:
    return shuffled().cache().shuffle(3, seed=2).repeat(2)


@case
def cache_unfinished() -> Any:
    return Dataset.zip(shuffled().cache().take(5), Dataset.range(5).cache().repeat(2))


@case
def take_skip_shard() -> Any:
    some = Dataset.range(40).skip(3).shard(3, 1).take_while(lambda x: x < 33)
    return some.take(20).concatenate(shuffled().take(0))


@case
def interleave() -> Any:
    return Dataset.range(7).interleave(lambda x: Dataset.from_tensors(x).repeat(x % 4), 3, 2)


@case
def parallel_interleave() -> Any:
    return shuffled().interleave(some_after, 3, 2, num_parallel_calls=AUTOTUNE)


@case
def legacy_interleave() -> Any:
    return Dataset.range(8).apply(tf.data.experimental.parallel_interleave(some_after, 3, 2))


@case
def datasets_as_elements() -> Any:
    return Dataset.from_tensor_slices([Dataset.range(2), Dataset.range(5, 9)]).interleave(lambda x: x, 2)


@case
def sample_from_datasets() -> Any:
    parts = [Dataset.range(5), shuffled().map(lambda x: x + 100)]
    return Dataset.sample_from_datasets(parts, [0.4, 0.6], seed=4, rerandomize_each_iteration=True)


@case
def choose_from_datasets() -> Any:
    parts = [Dataset.range(3), Dataset.range(10, 20)]
    return Dataset.choose_from_datasets(parts, Dataset.range(2).repeat(), stop_on_empty_dataset=True)


@case
def random_source() -> Any:
    anew = Dataset.random(seed=3, rerandomize_each_iteration=True)
    return Dataset.zip(Dataset.random(seed=3), anew).take(5)


@case
def seeded_op_in_each_call() -> Any:
    @tf.function  # type: ignore[untyped-decorator]
    def draw() -> Any:
        return tf.random.uniform([], 0, 1000, tf.int64, seed=3)

    @tf.function  # type: ignore[untyped-decorator]
    def nested() -> Any:
        return draw()

    def add(x: Any) -> Any:
        return x + draw()

    def mixed(x: Any) -> Any:
        _, total = tf.while_loop(lambda i, _: i < 2, lambda i, sum: (i + 1, sum + draw()), (0, x))
        return draw(), draw(), nested(), nested(), tf.cond(x % 2 == 0, draw, nested), total

    return Dataset.range(4).map(add).map(add).map(mixed)


@case
def seeded_op_in_each_use() -> Any:
    noisy = Dataset.range(3).map(lambda x: x + tf.random.uniform([], 0, 1000, tf.int64, seed=4))
    within = Dataset.range(3).flat_map(
        lambda _: Dataset.range(2).map(lambda x: x + tf.random.uniform([], 0, 1000, tf.int64, seed=4))
    )
    return Dataset.zip(noisy.concatenate(noisy), noisy.repeat(2), within)


@case
def random_crops() -> Any:
    boxes = tf.constant([[[0.1, 0.2, 0.5, 0.9], [0.6, 0.0, 0.95, 0.3]]])

    def crops(x: Any) -> Any:
        size, image = tf.stack([5 + x * 37 % 400, 4 + x * 91 % 500, 3]), tf.image
        whole = {"use_image_if_no_bounding_boxes": True, "area_range": [0.08, 1.0], "max_attempts": 3}
        return (
            *image.sample_distorted_bounding_box(size, boxes, seed=2, min_object_covered=0.8),
            *image.stateless_sample_distorted_bounding_box(size, tf.zeros([1, 0, 4]), [x, 1], **whole),
        )

    return Dataset.range(12).map(crops)


@case
def serialized_tensors() -> Any:
    def there_and_back(x: Any) -> Any:
        tensors = [x, tf.fill([2, x], 0.5), tf.strings.as_string(tf.range(x))]
        strings = [tf.io.serialize_tensor(tensor) for tensor in tensors]
        return (*strings, *(tf.io.parse_tensor(text, own.dtype) for text, own in zip(strings, tensors)))

    return Dataset.range(3).map(there_and_back)


@case
def resampled() -> Any:
    return Dataset.range(40).rejection_resample(lambda x: tf.cast(x % 4 == 0, tf.int32), [0.5, 0.5], seed=3)


@case
def seeded_random_op() -> Any:
    noisy = Dataset.range(4).map(lambda x: x + 10 * tf.random.uniform([2], 0, 100, tf.int64, seed=6))
    return noisy.repeat(2).prefetch(1)


@case
def stateless_augmentation() -> Any:
    def flip(x: Any, seed: Any) -> Any:
        image = tf.image.stateless_random_flip_left_right(tf.reshape(tf.range(x, x + 4), [2, 2, 1]), seed)
        return image, tf.random.stateless_uniform([], seed, 0, 9, tf.int32)

    return Dataset.zip(Dataset.range(6), Dataset.random(seed=1).batch(2)).map(flip, AUTOTUNE)


@case
def windows() -> Any:
    windowed = Dataset.zip(Dataset.range(14), shuffled(14)).window(3, shift=2, stride=2).shuffle(3, seed=1)
    return windowed.flat_map(lambda x, y: Dataset.zip(x, y).batch(3))


@case
def reduced_windows() -> Any:
    def summarize(window: Any) -> Any:
        return window.reduce(np.int64(0), lambda total, x: total + x), window.batch(2).get_single_element()

    return Dataset.range(17).window(2, shift=5, drop_remainder=True).map(summarize)


@case
def group_by_window() -> Any:
    return shuffled(17).group_by_window(
        lambda x: x % 3 - 1, lambda _, group: group.batch(9), window_size_func=lambda key: key + 3
    )


@case
def buckets() -> Any:
    return (
        shuffled(11).map(tf.range).bucket_by_sequence_length(lambda row: tf.shape(row)[0], [3, 7], [2, 3, 2])
    )


@case
def scan() -> Any:
    return shuffled().scan((np.int64(0), ""), lambda state, x: ((state[0] + x, state[1] + "a"), state))


@case
def padded_batch() -> Any:
    rows = Dataset.range(7).map(lambda x: (tf.fill([x % 3, x % 2 + 1], x), tf.fill([x % 2], "s"), x))
    return rows.padded_batch(3, ([None, 3], [None], []), (np.int64(-1), "pad", np.int64(0)))


@case
def unbatch_and_rebatch() -> Any:
    return Dataset.range(5).map(lambda x: tf.range(x) % 3).unbatch().batch(4, num_parallel_calls=2).rebatch(3)


@case
def unique() -> Any:
    return shuffled(20).map(lambda x: tf.strings.as_string(x % 6)).unique()


@case
def ignore_errors() -> Any:
    numbers = Dataset.from_tensor_slices(["1", "x", "3", "", "5"]).map(tf.strings.to_number)
    return numbers.ignore_errors().batch(2)


@case
def ragged() -> Any:
    rows = Dataset.from_tensor_slices(tf.ragged.constant([[[1, 2], []], [], [[3]], [[4], [5, 6], [7]], [[]]]))
    return rows.shuffle(3, seed=1).batch(3).unbatch().batch(2).map(lambda x: x + 1)


@case
def ragged_batch() -> Any:
    return Dataset.range(5).map(tf.range).ragged_batch(2).map(lambda rows: (rows, rows.to_tensor())).batch(1)


@case
def sparse() -> Any:
    matrix = tf.sparse.from_dense([[0, 1, 0], [0, 0, 0], [2, 0, 3], [0, 4, 0]])
    return Dataset.from_tensor_slices(matrix).shuffle(2, seed=1).batch(3).unbatch().batch(2)


@case
def records() -> Any:
    parsed = tf.data.TFRecordDataset(shards()).map(
        lambda one: tf.io.parse_single_example(one, FIXED | VARYING)
    )
    return parsed.shuffle(5, seed=1).batch(4)


@case
def compressed_records() -> Any:
    names = Dataset.list_files("files/*.gz", seed=2)
    gzipped = names.interleave(lambda name: tf.data.TFRecordDataset(name, "GZIP"), 2, num_parallel_calls=2)
    both = gzipped.concatenate(tf.data.TFRecordDataset(shards("zz"), "ZLIB", num_parallel_reads=2))
    return both.batch(6).map(lambda batch: tf.io.parse_example(batch, FIXED), AUTOTUNE).prefetch(AUTOTUNE)


@case
def parse_example_step() -> Any:
    step = tf.data.experimental.parse_example_dataset(FIXED | VARYING)
    return tf.data.TFRecordDataset(shards()).batch(5).apply(step)


@case
def text() -> Any:
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(2, 10)), 1)
    packed = tf.data.TextLineDataset("files/lines.txt.gzip", "GZIP")
    lines = tf.data.TextLineDataset("files/lines.txt").concatenate(packed)
    return lines.map(lambda line: table.lookup(tf.strings.split(tf.strings.lower(line)))).padded_batch(4)


@case
def vocabulary_file() -> Any:
    whole, number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
    words = tf.lookup.TextFileInitializer("files/words.txt", tf.string, whole, tf.int64, number)
    table = tf.lookup.StaticVocabularyTable(words, 3)
    cleaned = tf.data.TextLineDataset("files/lines.txt").map(
        lambda x: tf.strings.regex_replace(x, "[^a-z ]", "")
    )
    return cleaned.batch(4).map(lambda lines: table.lookup(tf.strings.split(lines).to_tensor()))


@case
def csv() -> Any:
    read = tf.data.experimental.CsvDataset
    table = read("files/table.csv", [-1, "none", 9.5], header=True, na_value="NA", exclude_cols=[3])
    last = read("files/table.csv", [tf.int64], header=True, select_cols=[3])
    return Dataset.zip(table, last, read("files/column.csv", [5]))


@case
def fixed_length() -> Any:
    blocks = tf.data.FixedLengthRecordDataset("files/blocks.bin", 3, 4, 2)
    return blocks.map(lambda raw: tf.io.decode_raw(raw, tf.uint8))


@case
def images() -> Any:
    def load(number: Any) -> Any:
        image = tf.io.decode_png(tf.io.read_file("files/image-" + tf.strings.as_string(number) + ".png"), 3)
        return tf.image.resize(image, [2, 2]) / 256, tf.one_hot(number, 3)

    return shuffled(3).map(load, AUTOTUNE).batch(2)


@case
def captured_state() -> Any:
    weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    table.insert(np.array([1, 2], np.int64), [0.5, 8.0])

    def project(x: Any) -> Any:
        row = tf.cond(x % 2 == 0, lambda: tf.ones([1, 2]), lambda: tf.fill([1, 2], table.lookup(x)))
        return tf.nn.relu(row @ weights)

    return Dataset.range(5).map(project)


@unrecorded
def unseeded() -> Any:
    def inner(x: Any) -> Any:
        return Dataset.range(10 * x, 10 * x + 10).shuffle(10, reshuffle_each_iteration=False)

    mixed = Dataset.range(9).shuffle(9).interleave(inner, 3, num_parallel_calls=2).repeat(3)
    return mixed.map(lambda x: (x, tf.random.uniform([2])), AUTOTUNE).shuffle(5).prefetch(2)


@unrecorded
def read_ahead() -> Any:
    numbers = shuffled(5, 3).map(lambda x: x * 2).repeat().map(lambda x: x + 1, AUTOTUNE).prefetch(4)
    return numbers.take(150).repeat(2).prefetch(1)


@unrecorded
def stalling() -> Any:
    return Dataset.counter().filter(lambda x: x < 200).map(lambda x: -x, AUTOTUNE).prefetch(2).batch(3)


@unrecorded
def counting_variable() -> Any:
    total = tf.Variable(0, dtype=tf.int64)
    return Dataset.range(4).map(lambda x: total.assign_add(x)).prefetch(2)


@unrecorded
def callback() -> Any:
    return Dataset.range(3).map(lambda x: tf.numpy_function(abs, [x], tf.int64))


@unrecorded
def generator() -> Any:
    return Dataset.from_generator(lambda: range(3), output_signature=tf.TensorSpec([], tf.int64))
