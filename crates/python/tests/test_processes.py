"""The GIL, Ctrl-C and fork. Each runs in a process of its own, which is killed if it hangs."""

import pytest
import regraft
import tensorflow as tf
from subjects import Tally


@pytest.fixture
def endless(tmp_path):
    """A model that counts up to its input, and a pipeline that never finds an element."""

    def count(end):
        return tf.while_loop(lambda n: n < end, lambda n: [n + 1], [tf.constant(0, tf.int64)])[0]

    regraft.from_tf(count, tf.TensorSpec([], tf.int64)).save(tmp_path / "count")
    negatives = tf.data.Dataset.counter().filter(lambda n: n < 0).prefetch(1).take(5)
    regraft.data.from_tf(negatives).save(tmp_path / "none.rgd")


def test_python_runs_during_a_call_and_ctrl_c_ends_it(endless, fresh):
    printed = fresh("""
        import os, regraft, signal, threading
        model, steps = regraft.load("count"), regraft.data.load("none.rgd")
        assert model(3) == model(3, backend="interp") == 3
        calls = [
            lambda: model(2**62, backend="interp"),
            lambda: next(iter(steps)),
            lambda: regraft.data.save_datasets("saved", steps),
            lambda: model(2**62),
        ]
        for call in calls:
            # This thread can send the signal only if the call has released the GIL.
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                call()
            except KeyboardInterrupt:
                print(model(4, backend="interp"), model(5), os.path.exists("saved"))
    """)
    assert printed.splitlines() == ["4 5 False"] * 4


def test_a_short_call_releases_the_gil_too(text_model, fresh):
    text_model("graph(%x: f32[?]) {\n%y = Neg(%x)\nfetch %y\n}")
    fresh("""
        import regraft, threading
        model, x, gate, seen = regraft.load("model.rg"), np.ones(1000, np.float32), threading.Lock(), []
        model(x), model(x), gate.acquire()
        # With this interval, only a call that gives the GIL up lets the other thread in.
        sys.setswitchinterval(1000)
        threading.Thread(target=lambda: seen.append(gate.acquire()), daemon=True).start()
        gate.release()
        assert any(model(x) is not None and seen for _ in range(200_000))
    """)


def test_models_and_iterators_go_on_after_fork(tmp_path, text_model, fresh):
    text_model("graph(%x: f32[512, 512]) {\n%y = MatMul(%x, %x)\nfetch %y\n}")
    regraft.from_tf(Tally()).save(tmp_path / "tally")
    numbers = tf.data.Dataset.range(20_000).map(lambda n: n * 2).prefetch(2)
    regraft.data.from_tf(numbers).save(tmp_path / "numbers.rgd")
    printed = fresh("""
        import multiprocessing, regraft
        product, tally, x = regraft.load("model.rg"), regraft.load("tally"), np.ones((512, 512), np.float32)
        iterator = iter(regraft.data.load("numbers.rgd").with_options(threads=2))
        product(x, threads=2), tally(["a"]), next(iterator)

        def work(_):
            return float(product(x, threads=2)[0, 0]), int(tally(["a"])["counts"][0]), int(sum(iterator))

        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            print(*pool.map(work, range(3), chunksize=1), work(0), sep="\\n")
    """)
    assert printed.splitlines() == [str((512.0, 2, 19_999 * 20_000))] * 4
