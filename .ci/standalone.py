"""Holds `regraft compile` to TensorFlow's recorded values: standalone.py REGRAFT CORPUS ZOO SCRATCH.

Each model is compiled, built by its own Makefile, and run by its example program, which is plain C.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Build:
    name: str
    flags: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()


PLAIN = Build("plain")
NO_THREADS = Build("no-threads", ("--cpu", "generic"), ("THREADS=0",))
SANITIZED = Build("sanitized", (), (f"CFLAGS=-O1 {SANITIZE}",))
NEON = Build("neon", ("--cpu", "neon"), ("CC=aarch64-linux-gnu-gcc", "LDFLAGS=-static"), ("qemu-aarch64",))
AVX512_SCHEDULE = Build("avx512", ("--cpu", "avx512"), ("INSTRUCTIONS=",))


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    records: list[Path]
    builds: list[Build]
    shapes: tuple[str, ...] = ()


def corpus_case(corpus: Path, name: str, builds: list[Build], *shapes: str) -> Case:
    model = json.loads((corpus / name / "case.json").read_text())["model"]
    return Case(name, corpus / name / model, [corpus / name / "io.npz"], builds, shapes)


def zoo_case(zoo: Path, name: str, builds: list[Build], is_open: bool = False) -> Case:
    if not is_open:
        return Case(name, zoo / name / "frozen.pb", [zoo / name / "io.npz"], builds)
    folder = zoo / name / "open"
    return Case(f"{name}-open", folder / "frozen.pb", [folder / "io.npz", folder / "io-batch8.npz"], builds)


def cases(corpus: Path, zoo: Path) -> list[Case]:
    return [
        corpus_case(corpus, "utensor_mnist", [PLAIN, NO_THREADS]),
        corpus_case(corpus, "tfnet_keras_lstm", [PLAIN]),
        corpus_case(corpus, "kws_lstm", [PLAIN, SANITIZED, NEON], "Mfcc=batch,25,10"),
        corpus_case(corpus, "kws_ds_cnn", [SANITIZED, NEON, AVX512_SCHEDULE], "Mfcc=1,49,10"),
        corpus_case(corpus, "fsrcnn_x2", [PLAIN], "IteratorGetNext=1,height,width,1"),
        zoo_case(zoo, "mlp", [PLAIN, SANITIZED, NEON, AVX512_SCHEDULE], is_open=True),
        zoo_case(zoo, "lstm", [PLAIN, AVX512_SCHEDULE], is_open=True),
        zoo_case(zoo, "mobilenet_v2", [PLAIN]),
        zoo_case(zoo, "minilm", [PLAIN]),
    ]


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def arrays(record: Path, role: str) -> dict[str, Any]:
    return {key[len(role) :]: value for key, value in np.load(record).items() if key.startswith(role)}


def ports(listing: str, role: str) -> list[tuple[str, list[str]]]:
    """The names and the axes in what `regraft compile` prints."""
    found = re.findall(rf'^ *{role}\[\d+\] "(.*)": \w+\[(.*)\]$', listing, re.MULTILINE)
    return [(name, axes.split(", ")) for name, axes in found]


def compare(case: Case, build: Build, folder: Path, listing: str, record: Path) -> None:
    fed, expected = arrays(record, "in/"), arrays(record, "out/")
    inputs, outputs = ports(listing, "inputs"), [name for name, _ in ports(listing, "outputs")]
    assert outputs and sorted(outputs) == sorted(expected), f"{case.name} has the outputs {outputs}"
    # Run-time sizes go in the order that they first appear.
    axes = [pair for name, axes in inputs for pair in zip(axes, fed[name].shape)]
    sizes = {axis: size for axis, size in axes if axis.startswith("sizes")}
    files = [folder / f"{index}.bin" for index in range(len(inputs) + len(outputs))]
    for (name, _), file in zip(inputs, files):
        fed[name].tofile(file)

    results = []
    for threads in [1, 3]:
        example = [*build.emulator, folder / "model_example", "--threads", threads]
        said = run(*example, folder / "model.weights", *sizes.values(), *files)
        results.append([file.read_bytes() for file in files[len(inputs) :]])
    assert results[0] == results[1], f"{case.name}, {build.name}: the threads change the results"
    for index, (name, data) in enumerate(zip(outputs, results[0])):
        want = expected[name]
        assert f"output {index} {list(want.shape)} {name}\n" in said, f"{name} is not {want.shape}:\n{said}"
        got, label = np.frombuffer(data, want.dtype).reshape(want.shape), f"{case.name}, {build.name}: {name}"
        tolerance = TOLERANCE if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, tolerance, tolerance * np.abs(want).max(), err_msg=label)


def compiled(regraft: Path, case: Case, build: Build, folder: Path) -> str:
    flags = [f"--shape={shape}" for shape in case.shapes]
    if case.model.is_file():
        inputs, outputs = (",".join(arrays(case.records[0], role)) for role in ["in/", "out/"])
        flags += ["--inputs", inputs, "--outputs", outputs]
    return run(regraft, "compile", case.model, "-o", folder, *flags, *build.flags)


def main(regraft: Path, corpus: Path, zoo: Path, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    for case in cases(corpus, zoo):
        for build in case.builds:
            folder = scratch / f"{case.name}-{build.name}"
            listing = compiled(regraft, case, build, folder)
            run("make", "-C", folder, *build.variables)
            for record in case.records:
                compare(case, build, folder, listing, record)
            print(f"{case.name}, {build.name}: as recorded", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
