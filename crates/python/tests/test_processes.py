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


def test_ctrl_c_in_a_python_pass_ends_it(text_model, fresh):
    nodes = "".join(f"%n{at + 1} = Neg(%n{at})\n" for at in range(200))
    text_model(f"graph(%n0: f32[]) {{\n{nodes}fetch %n200\n}}")
    fresh("""
        import os, regraft, signal, time
        calls = []

        @regraft.rewrite("slow")
        def slow(node, patch):
            calls.append(os.kill(os.getpid(), signal.SIGINT) if not calls else None)
            time.sleep(0.05)

        try:
            regraft.load("model.rg").optimize(passes=slow)
        except KeyboardInterrupt:
            count = len(calls)
        time.sleep(0.2)
        assert len(calls) == count < 200
    """)


def test_a_child_outlives_its_parent_and_is_told_of_a_busy_iterator(endless, tmp_path, fresh):
    weight = tf.Variable(3.0)
    regraft.from_tf(lambda x: x * weight, tf.TensorSpec([])).save(tmp_path / "scale")
    printed = fresh("""
        import os, regraft, threading, time
        model = pickle.loads(pickle.dumps(regraft.load("scale")))
        ends, iterator = os.pipe(), iter(regraft.data.load("none.rgd"))
        if not os.fork():
            os.close(ends[1]), os.read(ends[0], 1)
            print(model(2))
            sys.exit()
        threading.Thread(target=next, args=[iterator], daemon=True).start()
        # The other thread lets go of the iterator for a moment between its polls.
        for _ in range(100):
            time.sleep(0.02)
            if not os.fork():
                try:
                    iterator.skipped
                except regraft.Error:
                    os._exit(3)
                os._exit(0)
            if os.waitstatus_to_exitcode(os.wait()[1]) == 3:
                print("refused", flush=True)
                break
    """)
    assert printed.split() == ["refused", "6.0"]
