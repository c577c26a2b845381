"""Loading, running, optimizing and saving."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import regraft
import tensorflow as tf
from subjects import SCORES, WORDS, Scorer, Tally

DOUBLE = """
    graph(%x: f32[?, 2]) {
      %two = Const {value = 2.0}
      %y = Mul(%x, %two)
      fetch %y
    }
"""


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "regraft", *map(str, arguments)], capture_output=True, text=True
    )


def test_import_needs_only_numpy(fresh):
    listed = fresh("import regraft; print(*sorted({name.partition('.')[0] for name in sys.modules}))", True)
    assert "numpy" in listed.split()
    assert not {"tensorflow", "dask", "keras", "google"} & set(listed.split())


@pytest.mark.parametrize("name", ["m.pb", "m.pbtxt", "m.json", "m.rg", "m.meta", "saved_model"])
def test_every_form_is_written_and_loaded(text_model, tmp_path, name):
    text_model(DOUBLE).save(tmp_path / name)
    model = regraft.load(tmp_path / name)
    assert model.inputs == {"x": regraft.Tensor("float32", (None, 2))}
    assert model([[1, 2]]).tolist() == [[2, 4]]


@pytest.mark.parametrize("options", [{}, {"backend": "interp"}, {"threads": 1}, {"fallback": False}])
def test_run_takes_and_gives_dictionaries(text_model, options):
    outputs = text_model(DOUBLE).run({"x": np.float32([[1, 2], [3, 4]])}, **options)
    assert {key: (value.dtype, value.tolist()) for key, value in outputs.items()} == {
        "y": (np.float32, [[2, 4], [6, 8]])
    }


def test_arrays_in_any_layout_give_the_same(text_model):
    model, x = text_model(DOUBLE), np.arange(8, dtype=np.float32).reshape(4, 2)
    misaligned = np.frombuffer(b"\0" + np.tile(x, (2000, 1)).tobytes(), np.float32, offset=1).reshape(-1, 2)
    for given in [
        np.asfortranarray(x),
        x.astype(">f4"),
        x[::-1],
        x[:0],
        tf.constant(x),
        x.tolist(),
        misaligned,
    ]:
        np.testing.assert_array_equal(model(given), 2 * np.asarray(given, np.float32), strict=True)
    with pytest.warns(regraft.Notice, match="converted from f64 to f32"):
        assert model(x.astype(np.float64)).dtype == np.float32


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "complex128"])
def test_element_types_cross_unchanged(dtype):
    x = tf.cast(tf.constant([[0, 1, 3]]), dtype).numpy()
    model = regraft.from_tf(lambda x: tf.transpose(x), tf.TensorSpec([1, 3], dtype))
    np.testing.assert_array_equal(model(x), x.T, strict=True)


def test_lists_cross_exactly_or_are_refused(text_model):
    model = text_model("graph(%x: u64[?]) {\n%y = Identity(%x)\nfetch %y\n}")
    for numbers in ([2**63 + 1, 1], [2**53 + 1, 1.0]):
        assert model(numbers).tolist() == numbers
    for numbers in ([-1], [0.5], [2**63, -1]):
        with pytest.raises(regraft.FeedError):
            model(numbers)
    for value in ([1, None], np.ma.array([1, 2], mask=[0, 1]), tf.ragged.constant([[1]])):
        with pytest.raises(TypeError):
            model(value)


def test_strings_keep_every_byte():
    model = regraft.from_tf(lambda x: x + "!", tf.TensorSpec([None], tf.string))
    assert model([b"\xff\0", "é", ""]).tolist() == [b"\xff\0!", "é!".encode(), b"!"]


def test_outputs_are_the_callers_own(text_model):
    model = text_model(
        "graph(%x: f32[?]) {\n%y = Identity(%x)\n%k = Const {value = [1.0, 2.0]}\nfetch %y, %k\n}"
    )
    x = np.ones(100_000, np.float32)
    for array in model(x).values():
        array[:] = 7
    assert x.max() == 1
    assert model(x)["k"].tolist() == [1, 2]


def test_a_call_copies_neither_its_input_nor_its_output(text_model, fresh):
    text_model(DOUBLE)
    growth = fresh("""
        import re, regraft
        model, x = regraft.load("model.rg"), np.ones((25_000_000, 2), np.float32)
        model(x[:3]), model(x[:5])
        peak = lambda: int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) * 1024
        before = peak()
        assert model(x)[-1, -1] == 2
        print((peak() - before) / x.nbytes)
    """)
    assert 0.5 < float(growth) < 1.5


def test_threads_share_a_model(text_model):
    model = text_model(DOUBLE)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: model(np.full((n % 7, 2), n, np.float32)).sum(), range(200)))
    assert results == [4 * n * (n % 7) for n in range(200)]


def test_threads_share_one_state():
    model = regraft.from_tf(Tally())
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda n: int(model(["a"], threads=1 + n % 2)["calls"]), range(50))) == list(
            range(1, 51)
        )
    assert model(["a"], backend="interp")["counts"].tolist() == [51]


def test_check_names_the_fix_that_optimize_applies(testdata, tmp_path):
    model = regraft.load(testdata / "models/reshape_int64.pb")
    assessment = model.check("tf-1.3")
    assert not assessment
    assert "Reshape" in str(assessment)
    assert model.optimize(**assessment.fix).check("tf-1.3")

    old = model.optimize(target="tf-1.3", verify=True)
    old.save(tmp_path / "ours.pb")
    command("opt", testdata / "models/reshape_int64.pb", "-o", tmp_path / "its.pb", "--target", "tf-1.3")
    assert (tmp_path / "ours.pb").read_bytes() == (tmp_path / "its.pb").read_bytes()
    assert not model.check("tf-1.3")


def test_a_pipeline_freezes_and_passes_follow_it(tmp_path):
    model = regraft.from_tf(Scorer(tmp_path))
    frozen = model.optimize("inference", passes=["cse", "dce"], verify={"word": WORDS})
    assert regraft.Tensor("float32", (4,)) in model.variables.values()
    assert not frozen.variables
    assert "freeze" in frozen.report
    assert frozen(WORDS).tolist() == SCORES


def test_tensorflow_runs_what_is_saved_or_handed_back(tmp_path):
    model = regraft.from_tf(Scorer(tmp_path))
    model.save(tmp_path / "saved")
    (tmp_path / "words.txt").unlink()
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    for function in [loaded.signatures["serving_default"], model.to_tf()]:
        assert function(word=tf.constant(WORDS))["output_0"].numpy().tolist() == SCORES


def test_a_saved_model_has_the_values_that_calls_have_left(tmp_path):
    total = tf.Variable(0.0)
    model = regraft.from_tf(lambda x: total.assign_add(x), tf.TensorSpec([]))
    assert [model(2), model(3)] == [2, 5]
    model.save(tmp_path / "saved")
    assert regraft.load(tmp_path / "saved")(1) == 6
    assert total.numpy() == 0

    tally = regraft.from_tf(Tally())
    tally(["a"])
    with pytest.raises(regraft.Error, match="only a pickle can hold that"):
        tally.save(tmp_path / "tally")


def test_errors_are_typed_and_have_the_commands_text(text_model, tmp_path):
    model, path, out = text_model(DOUBLE), tmp_path / "model.rg", tmp_path / "out.pb"
    np.savez(tmp_path / "wide.npz", x=np.ones((1, 3), np.float32))
    (tmp_path / "junk.pb").write_bytes(b"\x0a\xff\xff")
    cases = [
        (regraft.FileError, lambda: regraft.load(tmp_path / "junk.pb"), ["inspect", tmp_path / "junk.pb"]),
        (
            regraft.ModelError,
            lambda: regraft.load(path, outputs="z"),
            ["opt", path, "-o", out, "--outputs", "z"],
        ),
        (
            regraft.PassError,
            lambda: model.optimize(passes="dcee"),
            ["opt", path, "-o", out, "--passes", "dcee"],
        ),
        (regraft.TargetError, lambda: model.check("tf-0.1"), ["check", path, "--target", "tf-0.1"]),
        (
            regraft.FeedError,
            lambda: model(np.ones((1, 3), np.float32)),
            ["run", path, "--feed", tmp_path / "wide.npz", "-o", tmp_path / "out.npz"],
        ),
    ]
    for kind, call, arguments in cases:
        with pytest.raises(kind) as caught:
            call()
        done = command(*arguments)
        assert (done.returncode, done.stderr[done.stderr.index("error[") :].strip()) == (1, str(caught.value))
        assert f"RG{caught.value.code:04}" in done.stderr


def test_a_later_call_is_checked_like_the_first(text_model):
    model = text_model(DOUBLE)
    model([[1, 2]])
    for feeds, words in [({"x": [1, 2]}, "add a batch axis"), ({}, "is not fed"), ({"z": 1}, "not an input")]:
        with pytest.raises(regraft.FeedError, match=words):
            model.run(feeds)
    with pytest.raises(ValueError, match="backend"):
        model([[1, 2]], backend="tpu")


def test_a_failing_op_is_named():
    model = regraft.from_tf(lambda at: tf.gather([1, 2], at, name="pick"), tf.TensorSpec([], tf.int32))
    with pytest.raises(regraft.RunError, match="pick"):
        model(5)


def test_a_notebook_gets_an_escaped_summary(text_model):
    model = text_model('graph(%"<b>": f32[2]) {\n%y = Neg(%"<b>")\nfetch %y\n}')
    assert "&lt;b&gt;</code>" in model._repr_html_()
    assert "float32[2]" in model._repr_html_()
    assert repr(model) == "<regraft.Model (<b>: float32[2]) -> (y: float32[2]), 2 nodes>"


def test_a_file_is_read_only_with_leave_which_a_pickle_keeps(tmp_path):
    (tmp_path / "words.txt").write_text("ant")
    text = f'graph() {{ %path = Const {{value = "{tmp_path}/words.txt"}} %y = ReadFile(%path) fetch %y }}'
    (tmp_path / "model.rg").write_text(text)
    with pytest.raises(regraft.Error, match="allow"):
        regraft.load(tmp_path / "model.rg").run({})
    model = pickle.loads(pickle.dumps(regraft.load(tmp_path / "model.rg", allow_read=tmp_path)))
    assert model.run({})["y"].item() == b"ant"
