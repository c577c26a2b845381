"""Pipelines and stored datasets."""

import collections
import math
import shutil

import numpy as np
import pytest
import regraft
import tensorflow as tf
import tensorflow_datasets as tfds
from subjects import epoch, read_records, write_records

tfds.core.utils.gcs_utils._is_gcs_disabled = True
Dataset = tf.data.Dataset


def test_saved_steps_give_tensorflows_epochs_after_a_move(tmp_path, fresh):
    (tmp_path / "old").mkdir()
    write_records(tmp_path / "old/records", 20)
    dataset = read_records(tmp_path / "old/records").shuffle(8, seed=1).batch(3)
    steps = regraft.data.from_tf(dataset)
    expected = [epoch(dataset) for _ in range(3)]
    assert expected[0] != expected[1]
    assert [epoch(steps) for _ in range(3)] == expected

    steps.save(tmp_path / "old/steps.rgd")
    shutil.move(tmp_path / "old", tmp_path / "new")
    back = regraft.data.load(tmp_path / "new/steps.rgd").to_tf()
    assert back.element_spec == dataset.element_spec
    assert [epoch(back) for _ in range(3)] == expected
    assert epoch(steps.with_root(tmp_path / "new")) == expected[0]
    listed = fresh("import regraft; print([b['id'].tolist() for b in regraft.data.load('new/steps.rgd')])")
    assert listed == str([batch["id"] for batch in expected[0]])


def test_elements_keep_their_nesting():
    pair = collections.namedtuple("Pair", ["z", "a"])
    ragged, sparse = tf.ragged.constant([[1], [2, 3]]), tf.SparseTensor([[1]], [5.0], [3])
    steps = regraft.data.from_tf(Dataset.from_tensors((pair(1, "s"), {"r": ragged, "s": sparse}, None)))
    [(named, mapping, nothing)] = steps
    assert (named._asdict(), nothing) == ({"z": 1, "a": b"s"}, None)
    assert mapping["r"].to_list() == [[1], [2, 3]]
    assert (mapping["s"].indices.tolist(), mapping["s"].values.tolist()) == ([[1]], [5])
    assert steps.element_spec[0].z == regraft.Tensor("int32", ())
    assert (steps.count, regraft.data.from_tf(Dataset.range(2).repeat()).count) == (1, math.inf)
    assert "Tensor" in steps._repr_html_()


@pytest.mark.parametrize(
    "finish",
    [
        lambda d: d,
        lambda d: d.map(lambda e: e["id"] * 2).batch(4).prefetch(1),
        lambda d: d.batch(3, drop_remainder=True).map(lambda e: e["x"]).batch(2),
        lambda d: d.map(lambda e: tf.range(e["id"] % 3)).filter(lambda x: tf.size(x) > 0).padded_batch(2),
        lambda d: d.map(lambda e: e["x"] + tf.random.uniform([], seed=1)).batch(4),
    ],
)
def test_a_shard_is_tensorflows(tmp_path, finish):
    write_records(tmp_path / "records", 23)
    dataset = finish(read_records(tmp_path / "records"))
    for index in range(3):
        shard = regraft.data.from_tf(dataset).shard(3, index)
        assert epoch(shard) == epoch(shard.to_tf()) == epoch(dataset.shard(3, index))


def test_a_shard_does_not_compute_the_other_batches():
    fails_late = Dataset.range(8).map(lambda at: tf.gather([0, 1, 2, 3], at)).batch(4)
    assert epoch(regraft.data.from_tf(fails_late).shard(2, 0)) == [[0, 1, 2, 3]]


def test_callbacks_are_refused_and_missing_seeds_noticed(tmp_path):
    with pytest.raises(regraft.CallbackError, match="from_generator"):
        regraft.data.from_tf(Dataset.from_generator(lambda: range(3), tf.int64))
    steps = regraft.data.from_tf(Dataset.range(30).shuffle(30))
    with pytest.warns(regraft.Notice, match="seed"):
        steps.save(tmp_path / "steps.rgd")
    with pytest.warns(regraft.Notice, match="lose and repeat"):
        steps.shard(2, 0)
    with pytest.warns(regraft.Notice, match="will overlap"):
        regraft.data.from_tf(Dataset.range(9).shuffle(9, reshuffle_each_iteration=False).take(4))
    assert list(steps.optimize(passes="pin-seeds")) == list(steps.optimize(passes="pin-seeds"))


def test_damage_is_an_error_or_is_counted(tmp_path):
    write_records(tmp_path / "records", 5)
    steps = regraft.data.from_tf(read_records(tmp_path / "records"))
    damaged = bytearray((tmp_path / "records").read_bytes())
    damaged[20] ^= 1
    (tmp_path / "records").write_bytes(damaged)
    with pytest.raises(regraft.DataError, match="records"):
        list(steps)
    iterator = iter(steps.with_options(skip_damaged=True).with_options(threads=1, backend="interp"))
    assert ([element["id"] for element in iterator], iterator.skipped) == ([1, 2, 3, 4], 1)


class Reviews(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.2.0")

    def _info(self):
        features = {
            "text": tfds.features.Text(),
            "label": tfds.features.ClassLabel(names=["neg", "pos"]),
            "image": tfds.features.Image(shape=(2, 2, 1)),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Invented reviews.",
            citation="@misc{reviews}",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("text", "label"),
        )

    def _split_generators(self, _):
        return {"train": self._generate_examples(9), "test": self._generate_examples(4)}

    def _generate_examples(self, count):
        for n in range(count):
            yield n, {"text": f"review {n}", "label": n % 2, "image": np.full((2, 2, 1), n, np.uint8)}


@pytest.mark.parametrize("as_supervised", [False, True])
def test_what_tfds_loads_is_saved_with_its_info(tmp_path, fresh, as_supervised):
    datasets, info = tfds.load(
        "reviews", data_dir=tmp_path / "tfds", with_info=True, as_supervised=as_supervised
    )
    regraft.data.save_datasets(tmp_path / "first", datasets, info)
    regraft.data.save_datasets(tmp_path / "second", *regraft.data.load_datasets(tmp_path / "first"))
    shutil.move(tmp_path / "second", tmp_path / "moved")

    loaded, own = regraft.data.load_datasets(tmp_path / "moved")
    assert (own.splits, own.label_names) == ({"train": 9, "test": 4}, {"label": ["neg", "pos"]})
    theirs = own.to_tfds()
    for key in ("name", "description", "citation", "supervised_keys"):
        assert getattr(own, key) == getattr(theirs, key) == getattr(info, key)
    assert theirs.features["label"].names == ["neg", "pos"]
    builder = tfds.builder_from_directory(tmp_path / "moved")
    for split, dataset in datasets.items():
        assert epoch(builder.as_dataset(split, as_supervised=as_supervised)) == epoch(dataset)
        assert epoch(loaded[split]) == epoch(loaded[split].to_tf()) == epoch(dataset)
    assert fresh("import regraft; print(len(list(regraft.data.load_datasets('moved')[0]['test'])))") == "4"


@pytest.mark.parametrize("layout", ["tfds", "snapshot"])
def test_a_generators_elements_are_saved_exactly(tmp_path, layout):
    values = [0.1, 1e-300, math.pi]
    dataset = Dataset.from_generator(lambda: ({"v": v} for v in values), {"v": tf.float64}, {"v": []})
    regraft.data.save_datasets(tmp_path / "saved", dataset, layout=layout)
    [steps] = regraft.data.load_datasets(tmp_path / "saved")[0].values()
    assert [element["v"] for element in steps] == values


def test_a_failed_or_endless_save_leaves_nothing(tmp_path):
    failing = Dataset.range(5).map(lambda at: tf.gather([1, 2], at))
    with pytest.raises(tf.errors.InvalidArgumentError):
        regraft.data.save_datasets(tmp_path / "saved", failing)
    with pytest.raises(regraft.DataError, match="never ends"):
        regraft.data.save_datasets(tmp_path / "saved", Dataset.range(2).repeat())
    assert not list(tmp_path.iterdir())
