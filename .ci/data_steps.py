"""Holds regraft's tf.data pipelines to real TensorFlow: elements over three epochs, passes, and resuming.

usage: data_steps.py REGRAFT SCRATCH [RANDOM_PIPELINES] [CASE...]
PYTHONPATH must hold crates/xtask/scripts.
"""

from __future__ import annotations

import os
import random
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf
from data_cases import CASES, Case, Dataset, write_files
from data_tools import Command, Element, require_same
from record_data import EPOCHS, arrays, serialize

REGRAFT, SCRATCH = (Path(argument).resolve() for argument in sys.argv[1:3])
regraft = Command(REGRAFT, SCRATCH)


def epochs(dataset: Any) -> list[list[Element]]:
    return [[arrays(element) for element in dataset] for _ in range(EPOCHS)]


def in_tensorflow(graph: Path, spec: Any) -> list[Element]:
    dataset = tf.data.experimental.from_variant(
        tf.raw_ops.DatasetFromGraph(graph_def=graph.read_bytes()), spec
    )
    return [element for epoch in epochs(dataset) for element in epoch]


def check(build: Case, draw: random.Random, *, is_thorough: bool) -> None:
    tf.random.set_seed(None)
    dataset = build()
    graph = serialize(dataset, SCRATCH / "graph")
    by_epoch = epochs(dataset)
    expected = [element for epoch in by_epoch for element in epoch]
    regraft("data", "save", graph, "-o", "steps.rgd")
    require_same(
        regraft.run("steps.rgd", "--epochs", EPOCHS, "--threads", 3, "--backend", "interp"),
        expected,
        "three threads",
    )

    # Each stretch is another process, and the last goes on into the later epochs.
    found: list[Element] = []
    resume: list[object] = []
    for _ in range(2):
        stretch = draw.randint(0, len(by_epoch[0]) - len(found))
        flags = [
            "--take",
            stretch,
            "--save-position",
            "position",
            "--threads",
            draw.choice([1, 2]),
            "--backend",
            "interp",
        ]
        found += regraft.run("steps.rgd", *resume, *flags)
        resume = ["--resume", "position"]
    require_same(
        found + regraft.run("steps.rgd", *resume, "--epochs", EPOCHS, "--backend", "interp"),
        expected,
        "resumed",
    )
    if not is_thorough:
        return

    regraft("data", "show", "steps.rgd")
    require_same(regraft.run(graph, "--epochs", EPOCHS, "--threads", 1), expected, "generated kernels")
    # The files and the steps move together, and are read from a third folder.
    moved = SCRATCH / "moved elsewhere"
    shutil.rmtree(moved, ignore_errors=True)
    shutil.copytree("files", moved / "files")
    regraft(
        "opt",
        "steps.rgd",
        "-o",
        "better.rgd",
        "--pipeline",
        "default",
        "--passes",
        "pin-seeds,fuse-steps,default",
    )
    shutil.move("better.rgd", moved)
    Path("files").rename("hidden")
    try:
        require_same(
            regraft.run(moved / "better.rgd", "--epochs", EPOCHS, "--backend", "interp"),
            expected,
            "optimized and moved",
        )
        regraft("convert", moved / "better.rgd", "better.pb")
        require_same(
            in_tensorflow(Path("better.pb"), dataset.element_spec), expected, "optimized, in TensorFlow"
        )
    finally:
        Path("hidden").rename("files")


def random_pipeline(draw: random.Random, depth: int) -> tuple[Any, str]:
    """Steps of int64 scalars in any order, and their spelling. None of them makes TensorFlow read ahead."""
    if depth == 0:
        count = draw.randint(0, 7)
        return Dataset.range(count), f"range({count})"
    (dataset, spelling), a, b = random_pipeline(draw, depth - 1), draw.randint(0, 4), draw.randint(1, 4)

    def other() -> Any:
        nonlocal spelling
        second, words = random_pipeline(draw, draw.randint(0, depth - 1))
        spelling += f" with [{words}]"
        return second

    def first(x: Any, *_: Any) -> Any:
        return x

    steps = {
        "shuffle": lambda: dataset.shuffle(b + a, seed=a),
        "shuffle again": lambda: dataset.shuffle(2 * b, seed=b),
        "repeat": lambda: dataset.repeat(a % 3 + 1),
        "endless": lambda: dataset.repeat().take(3 * b + a),
        "take": lambda: dataset.take(2 * a - 1),
        "skip": lambda: dataset.skip(a - 1),
        "shard": lambda: dataset.shard(b, a % b),
        "filter": lambda: dataset.filter(lambda x: x % 5 != a),
        "take_while": lambda: dataset.take_while(lambda x: x != a + 2),
        "batch": lambda: dataset.batch(b, drop_remainder=a % 2 == 0).unbatch(),
        "cache": dataset.cache,
        "window": lambda: dataset.window(b, a + 1, 1 + a % 2, a > 2).flat_map(first),
        "interleave": lambda: dataset.interleave(lambda x: Dataset.range(x % 4), b, a + 1),
        "group": lambda: dataset.group_by_window(lambda x: x % b, lambda _, group: group, a + 1),
        "concatenate": lambda: dataset.concatenate(other()),
        "zip": lambda: Dataset.zip(dataset, other()).scan(
            0, lambda state, pair: (state, pair[0] * 3 + pair[1])
        ),
        "choose": lambda: Dataset.choose_from_datasets(
            [dataset, other()], Dataset.range(2).repeat(4 * b), a > 2
        ),
    }
    name = draw.choice(sorted(steps))
    return steps[name](), f"{spelling} . {name}({a}, {b})"


def main() -> None:
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    write_files(SCRATCH / "files")
    os.chdir(SCRATCH)
    count, names, failures = int(sys.argv[3]) if sys.argv[3:] else 100, sys.argv[4:] or list(CASES), 0

    def attempt(name: str, build: Case, *, is_thorough: bool) -> None:
        nonlocal failures
        try:
            check(build, random.Random(name), is_thorough=is_thorough)
        except (AssertionError, tf.errors.OpError) as error:
            failures += 1
            print(f"{name}: {error}", flush=True)

    for name in names:
        attempt(name, CASES[name], is_thorough=True)
    for seed in range(count):
        dataset, spelling = random_pipeline(random.Random(seed), 3 + seed % 4)
        attempt(f"random {seed}, {spelling}", lambda dataset=dataset: dataset, is_thorough=False)  # type: ignore[misc]
    print(f"{len(names)} pipelines and {count} random ones: {failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
