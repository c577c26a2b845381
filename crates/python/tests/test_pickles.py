"""regraft's own objects, carried by each pickler to a process that has no TensorFlow."""

import copy
import pickle
import shutil

import cloudpickle
import dill
import joblib
import pytest
import regraft
import tensorflow as tf
from subjects import SCORES, WORDS, Scorer, Tally

PICKLERS = pytest.mark.parametrize(
    "pickler", [pickle, dill, cloudpickle, joblib], ids=lambda one: one.__name__
)


@pytest.fixture
def carried(tmp_path, fresh):
    """What an expression prints of the `thing`, in a fresh process."""

    def carry(pickler, thing, expression):
        with open(tmp_path / "thing", "wb") as file:
            pickler.dump(thing, file)
        name = pickler.__name__
        return fresh(f"import {name}\nthing = {name}.load(open('thing', 'rb'))\nprint({expression})")

    return carry


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scorer")
    model = regraft.from_tf(Scorer(folder))
    shutil.rmtree(folder)
    return model


@pytest.fixture(scope="module")
def tally():
    return regraft.from_tf(Tally())


def steps():
    table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(tf.constant([1], tf.int64), [50]), 0
    )
    numbers = (
        tf.data.Dataset.range(12).shuffle(5, seed=2).map(lambda x: tf.cast(x, tf.int32) + table.lookup(x))
    )
    return regraft.data.from_tf(numbers.prefetch(2)), [[int(x) for x in numbers] for _ in range(2)]


@PICKLERS
def test_a_model_takes_its_variables_tables_and_assets(carried, scorer, pickler):
    models = [scorer, scorer.optimize("inference")]
    assert carried(pickler, models, f"[model({WORDS}).tolist() for model in thing]") == str([SCORES] * 2)


@PICKLERS
def test_a_model_takes_what_calls_have_changed(carried, tally, pickler):
    model = copy.copy(tally)
    model(["a", "b"]), model(["a"])
    again = "pickle.loads(pickle.dumps(thing))(['a', 'b', 'c'])"
    assert carried(pickler, model, f"{{k: v.tolist() for k, v in sorted({again}.items())}}") == str(
        {"calls": 3, "counts": [3, 2, 1]}
    )


@PICKLERS
def test_a_pipeline_starts_afresh_and_an_iterator_goes_on(carried, pickler):
    pipeline, (first, second) = steps()
    iterator = iter(pipeline)
    assert [next(iterator) for _ in range(4)] == first[:4]
    parts = "thing['steps'], thing['rest'], thing['rest'].pipeline"
    printed = carried(
        pickler, {"steps": pipeline, "rest": iterator}, f"[list(map(int, x)) for x in ({parts})]"
    )
    assert printed == str([first, first[4:], second])
    assert list(iterator) == first[4:]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_go_their_own_way(tally, duplicate):
    model = duplicate(tally)
    model(["a"])
    twin = duplicate(model)
    assert [one(["a"])["counts"][0] for one in (model, model, twin)] == [2, 3, 2]

    pipeline, (first, _) = steps()
    iterator = iter(pipeline)
    next(iterator)
    assert list(duplicate(iterator)) == list(iterator) == first[1:]
    assert list(duplicate(pipeline)) == first


def test_a_model_keeps_the_tensors_that_it_was_cut_at(text_model, tmp_path, carried):
    text_model("graph(%x: f32[]) {\n%a = Neg(%x)\n%b = Square(%a)\n%c = Neg(%b)\nfetch %c\n}")
    model = regraft.load(tmp_path / "model.rg", inputs="a", outputs="b")
    assert carried(pickle, model, "list(thing.inputs), list(thing.outputs), thing(3)") == "['a'] ['b'] 9.0"


def test_errors_and_info_pickle_too(carried):
    with pytest.raises(regraft.FileError) as caught:
        regraft.load("missing.pb")
    things = [caught.value, regraft.data.DatasetInfo(name="reviews")]
    assert (
        carried(pickle, things, "type(thing[0]).__name__, thing[0].code, thing[1].name")
        == "FileError 101 reviews"
    )


def test_a_later_version_is_refused_by_name(scorer):
    pipeline, _ = steps()
    for thing in [scorer, pipeline, iter(pipeline), regraft.data.DatasetInfo()]:
        restore, (version, *state) = thing.__reduce__()
        with pytest.raises(regraft.VersionError, match="install a newer regraft"):
            restore(version + 1, *state)


def test_pickles_of_version_1_still_load(testdata, fresh):
    path = testdata / "pickles/version-1/own.pkl"
    printed = fresh(f"""
        scorer, tally, steps, rest, info = pickle.load(open({str(path)!r}, "rb"))
        goes_on = list(steps)[2:] == list(rest)
        print(scorer({WORDS}).tolist(), tally(["a"])["counts"], goes_on, info.name)
    """)
    assert printed == f"{SCORES} [2] True reviews"
