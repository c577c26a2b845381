"""Passes in Python."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import regraft
import tensorflow as tf

GOLDEN = Path(__file__).parent / "golden"
SQUARE = "graph(%x: f32[?]) {\n%y = Square(%x)\nfetch %y\n}"


@regraft.rewrite("square-to-mul", ops="Square")
def square_to_mul(node, patch):
    """Spells a square as a product."""
    [x] = node.inputs
    if x.dtype != "float32":
        raise regraft.Skip("only floats are multiplied")
    return patch.build("Mul", x, x)


@regraft.rewrite("square-to-sum", ops="Square")
def square_to_sum(node, patch):
    return patch.build("AddV2", *node.inputs * 2)


@regraft.rewrite("clip-weights", ops="Const")
def clip_weights(node, patch, upper_limit=1.0):
    weights = node.outputs[0].constant
    if weights.dtype == np.float32 and weights.max() > upper_limit:
        patch.declare("lossy")
        patch.notice(f"clipped {node.name}")
        return patch.constant(np.minimum(weights, upper_limit))


def test_a_pass_runs_by_itself_or_by_name_and_keeps_the_outputs_name(text_model):
    for passes in [square_to_mul, "square-to-mul,dce", [square_to_mul, "dce"]]:
        model = text_model(SQUARE).optimize(passes=passes, verify=True)
        assert model.ops == {"Placeholder": 1, "Mul": 1}
        assert model.run({"x": [3]})["y"].tolist() == [9]
    assert "Spells a square" in regraft.passes()["square-to-mul"]


def test_a_pass_reaches_into_functions_and_tensorflow_runs_the_result():
    def function(x):
        return tf.cond(x > 0, lambda: tf.square(x), lambda: x)

    model = regraft.from_tf(function, tf.TensorSpec([])).optimize(passes=square_to_mul)
    assert "Square" not in model.ops
    assert model.to_tf()(x=tf.constant(3.0))["output_0"] == 9


def test_a_pipeline_file_names_it_with_options(text_model, tmp_path):
    model = text_model("graph(%x: f32[2]) {\n%w = Const {value = [1.0, 9.0]}\n%y = Mul(%x, %w)\nfetch %y\n}")
    (tmp_path / "clip.toml").write_text(
        'version = 1\nsteps = [{ pass = "clip-weights", options = { upper-limit = 4.0 } }]\n'
    )
    with pytest.warns(regraft.Notice, match="clipped w"):
        assert model.optimize(tmp_path / "clip.toml")([1, 1]).tolist() == [1, 4]
        assert model.optimize(passes=clip_weights(upper_limit=2))([1, 1]).tolist() == [1, 2]
    for passes, words in [
        ("clip-weights(uper-limit=2)", "upper-limit"),
        (clip_weights(upper_limit="x"), "cannot be"),
    ]:
        with pytest.raises(regraft.PassError, match=words):
            model.optimize(passes=passes)


def test_verify_blames_a_wrong_pass(text_model):
    with pytest.raises(regraft.VerifyError, match="square-to-sum"):
        text_model(SQUARE).optimize(passes=["dce", square_to_sum], verify=True)


def test_attributes_are_read_and_set(text_model):
    @regraft.rewrite("absorb-transpose", ops="MatMul")
    def absorb(node, patch):
        source = node.inputs[0].producer
        if source and source.op == "Transpose" and source.inputs[1].constant.tolist() == [1, 0]:
            assert (source.outputs[0].users, source.outputs[0].shape) == ([node], (1, 2))
            patch.set_attr(node, "transpose_a", not node.attrs["transpose_a"])
            patch.set_input(node, 0, source.inputs[0])

    model = text_model("""
        graph(%x: f32[2, 1]) {
          %p = Const {value = [1, 0]}
          %t = Transpose(%x, %p)
          %y = MatMul(%t, %x)
          fetch %y
        }
    """).optimize(passes=[absorb, "dce"], verify=True)
    assert "Transpose" not in model.ops
    assert model([[3], [4]]).tolist() == [[25]]


def test_the_rewriter_refuses_a_change_of_type(text_model):
    to_integer = regraft.rewrite("to-integer", ops="Square")(lambda node, patch: patch.constant([1], "int32"))
    with pytest.raises(regraft.Error, match="i32"):
        text_model(SQUARE).optimize(passes=to_integer)


def test_an_exception_arrives_as_itself_and_a_kept_node_is_harmless(text_model):
    kept = []

    @regraft.rewrite("failing", ops="Square")
    def failing(node, patch):
        kept.append(node)
        return 1 / 0

    with pytest.raises(ZeroDivisionError):
        text_model(SQUARE).optimize(passes=failing)
    with pytest.raises(RuntimeError, match="only within the call"):
        _ = kept[0].op
    with pytest.raises(regraft.PassError, match="dce"):
        regraft.rewrite("dce")(lambda node, patch: None)


def test_a_pass_works_within_a_data_pipeline():
    steps = regraft.data.from_tf(tf.data.Dataset.from_tensors(3.0).map(tf.square))
    assert list(steps.optimize(passes=square_to_sum)) == [6]


@pytest.mark.parametrize("fixture", regraft.testing.fixtures(GOLDEN), ids=lambda path: path.name)
def test_golden(fixture):
    regraft.testing.check(fixture)


def test_a_golden_test_can_fail(tmp_path):
    fixture = Path(shutil.copytree(GOLDEN, tmp_path / "golden"), "square.rg")
    fixture.with_suffix(".snap").write_text("another")
    with pytest.raises(AssertionError, match="is not the snapshot"):
        regraft.testing.check(fixture, update=False)
    fixture.write_text(f"// run: square-to-sum\n{SQUARE}")
    with pytest.raises(AssertionError, match="`y`"):
        regraft.testing.check(fixture, update=True)


def test_a_replaced_pass_is_not_taken_for_the_later_one(text_model):
    first, _ = (regraft.rewrite("twice-defined")(lambda node, patch: None) for _ in range(2))
    with pytest.raises(regraft.PassError, match="later function"):
        text_model(SQUARE).optimize(passes=first)
    with pytest.warns(regraft.Notice, match="no op"):
        regraft.rewrite("misspelt", ops="square")(lambda node, patch: None)
