import numpy as np
import pytest
import regraft
import tensorflow as tf


def test_tensorflow_reads_arrays_variables_and_computed_tensors(tmp_path):
    variable = tf.Variable([[1.0, 2.0]])
    tensors = {"v": variable, "computed": tf.transpose(variable) * 3, "n": np.int64(7), "text": ["a", "é"]}
    regraft.checkpoint.save(tmp_path / "ckpt", tensors)
    reader = tf.train.load_checkpoint(str(tmp_path / "ckpt"))
    expected = {"v": [[1, 2]], "computed": [[3], [6]], "n": 7, "text": [b"a", "é".encode()]}
    assert {key: np.asarray(reader.get_tensor(key)).tolist() for key in tensors} == expected
    assert {
        key: array.tolist() for key, array in regraft.checkpoint.load(tmp_path / "ckpt").items()
    } == expected


def test_a_tensor_of_a_graph_is_computed_in_its_session(tmp_path):
    with tf.Graph().as_default():
        tensor = tf.range(3) * 2
        with pytest.raises(regraft.Error, match="session="):
            regraft.checkpoint.save(tmp_path / "ckpt", {"w": tensor})
        with tf.compat.v1.Session():
            regraft.checkpoint.save(tmp_path / "ckpt", {"w": tensor})
    assert regraft.checkpoint.load(tmp_path / "ckpt")["w"].tolist() == [0, 2, 4]


def test_an_edited_object_checkpoint_still_restores(tmp_path):
    variable = tf.Variable([1.0, 2.0])
    arrays = regraft.checkpoint.load(tf.train.Checkpoint(w=variable).write(str(tmp_path / "old")))
    arrays["w/.ATTRIBUTES/VARIABLE_VALUE"] *= 5
    regraft.checkpoint.save(tmp_path / "new", arrays)
    tf.train.Checkpoint(w=variable).read(str(tmp_path / "new")).assert_consumed()
    assert variable.numpy().tolist() == [5, 10]


def test_a_failed_save_leaves_nothing(tmp_path):
    with pytest.raises(TypeError):
        regraft.checkpoint.save(tmp_path / "ckpt", {"a": np.ones(3), "b": object()})
    assert not list(tmp_path.iterdir())
    with pytest.raises(regraft.FileError):
        regraft.checkpoint.load(tmp_path / "ckpt")
