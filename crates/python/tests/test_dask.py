"""A cluster of two worker processes, on loopback."""

import os
import signal
import time

import numpy as np
import pytest
import regraft
import regraft.dask
import tensorflow as tf
from distributed import Client, LocalCluster
from subjects import Tally, read_records, write_records


@pytest.fixture
def client():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        with Client(cluster) as client:
            yield client


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A model, a pipeline, and what a single process makes of them."""
    path, weights = tmp_path_factory.mktemp("job") / "records", tf.Variable([[1.0, 2], [3, 4], [5, 6]])
    write_records(path, 203)
    dataset = read_records(path).shuffle(50, seed=1).batch(8)
    function = tf.function(lambda x, id: {"y": tf.tanh(x @ weights / 100), "id": id})
    model = regraft.from_tf(function, [tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int64)])
    outputs = [model.run(batch, threads=1) for batch in regraft.data.from_tf(dataset)]
    expected = {key: np.concatenate([own[key] for own in outputs]) for key in ("y", "id")}
    np.testing.assert_allclose(
        expected["y"], np.concatenate([function(**b)["y"] for b in dataset]), atol=1e-6
    )
    return model, regraft.data.from_tf(dataset), expected


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key in expected:
        np.testing.assert_array_equal(found[key], expected[key], strict=True)


def test_results_match_and_each_worker_loads_the_model_once(client, job):
    model, steps, expected = job

    def count_loads():
        import regraft._model

        original, regraft.loads = regraft._model.load, []
        regraft._model.load = lambda path, **rest: regraft.loads.append(path) or original(path, **rest)

    client.run(count_loads)
    assert_same(regraft.dask.predict(client, model, steps, shards=8), expected)
    assert_same(regraft.dask.predict(client, model, steps), expected)
    assert list(client.run(lambda: len(regraft.loads)).values()) == [1, 1]


def test_results_match_when_a_worker_is_stopped_midway(client, job, tmp_path):
    model, steps, expected = job
    workers, stopped = set(client.run(os.getpid).values()), tmp_path / "stopped"

    def feed(batch):
        # In the middle of a shard, when the worker also holds the results of others.
        regraft.batches = getattr(regraft, "batches", 0) + 1
        time.sleep(0.02)
        if regraft.batches == 6 and os.getpid() == min(workers):
            stopped.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    assert_same(regraft.dask.predict(client, model, steps, shards=8, feed=feed), expected)
    assert stopped.exists()


def test_an_unseeded_shuffle_loses_nothing_and_state_is_refused(client):
    steps = regraft.data.from_tf(tf.data.Dataset.range(40).shuffle(40).batch(3))
    model = regraft.from_tf(lambda x: -x, tf.TensorSpec([None], tf.int64))
    with pytest.warns(regraft.Notice, match="seeds are pinned"):
        assert sorted(-regraft.dask.predict(client, model, steps)["output_0"]) == list(range(40))
    with pytest.raises(regraft.Error, match="state-to-io"):
        regraft.dask.predict(client, regraft.from_tf(Tally()), regraft.data.from_tf(tf.data.Dataset.range(2)))
