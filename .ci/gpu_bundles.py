"""Holds the CUDA and the WGSL of `regraft compile` to TensorFlow's recorded values.

usage: gpu_bundles.py nvcc|shim|wgsl REGRAFT CORPUS ZOO SCRATCH

nvcc  builds each model by its Makefile for sm_75 and sm_90, and sees that no kernel spills registers.
      If the machine has an NVIDIA GPU, it runs there too.
shim  runs the same CUDA on the CPU.
wgsl  runs the dispatch plan on another implementation than regraft's own.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from standalone import TOLERANCE, Build, Case, arrays, compare, compiled, corpus_case, run, zoo_case

CUDA = ("--emit", "cuda")
SHIM = Build("shim", CUDA, (f"NVCC={Path(__file__).resolve().parent / 'cuda_shim/nvcc'}", "ARCHITECTURES="))
NVCC = Build("nvcc", CUDA, ("NVCCFLAGS=-O2 --resource-usage --threads 2",))
WGSL = Build("wgsl", ("--emit", "wgsl"))

# What the models lack: control flow that data decides, narrow and wide integers, a sort and a running sum.
MIXTURE = """
graph(%ids: i64[?], %limit: f32[], %bytes: i8[?]) {
  %table = Const {value = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]}
  %zero = Const {value = 0}
  %two = Const {value = 2}
  %rows = GatherV2(%table, %ids, %zero)
  %loop = StatelessWhile(%rows, %limit) {cond = @is_small, body = @doubled}
  %middle = Const {value = 50.0}
  %is_low = Less(%limit, %middle)
  %picked = StatelessIf(%is_low, %loop) {Tout = [f32], then_branch = @negated, else_branch = @squared}
  %chosen = Identity(%picked)
  %running = Cumsum(%bytes, %zero)
  %wide = Mul(%ids, %ids)
  %top = TopKV2(%wide, %two)
  %order = Identity(%top:1)
  fetch %chosen, %running, %order
}
function @is_small(%x: f32[?, 2], %limit: f32[]) {
  %axes = Const {value = [0, 1]}
  %most = Max(%x, %axes)
  %less = Less(%most, %limit)
  fetch %less
}
function @doubled(%x: f32[?, 2], %limit: f32[]) {
  %twice = AddV2(%x, %x)
  fetch %twice, %limit
}
function @negated(%x: f32[?, 2]) {
  %y = Neg(%x)
  fetch %y
}
function @squared(%x: f32[?, 2]) {
  %y = Square(%x)
  fetch %y
}"""


def mixture(regraft: Path, scratch: Path) -> Case:
    """Its values are the interpreter's, which is held to TensorFlow on each of these ops."""
    model, feed, result = scratch / "mixture.rg", scratch / "feed.npz", scratch / "result.npz"
    model.write_text(MIXTURE)
    records = [scratch / f"mixture-{limit}.npz" for limit in (40, 100)]
    for record, limit in zip(records, (40, 100)):
        fed: dict[str, Any] = {
            "ids": np.array([1, 2, 0, 2], "i8"),
            "limit": np.float32(limit),
            "bytes": np.array([100, 100, -7], "i1"),
        }
        np.savez(feed, **fed)
        run(regraft, "run", model, "--feed", feed, "-o", result, "--backend", "interp")
        fetched = {f"out/{name}": value for name, value in np.load(result).items()}
        np.savez(record, **{f"in/{name}": value for name, value in fed.items()}, **fetched)
    return Case("mixture", model, records, [])


def refuses_a_bad_index(folder: Path) -> None:
    files = [folder / f"{index}.bin" for index in range(6)]
    np.array([1, 3, 0, 2], "i8").tofile(files[0])
    command = [folder / "model_example", folder / "model.weights", "4", "3", *files]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode == 1 and "out of range" in done.stderr and "rows" in done.stderr, done


def cases(corpus: Path, zoo: Path) -> list[Case]:
    return [
        *(zoo_case(zoo, name, []) for name in ["mlp", "lstm", "mobilenet_v2", "resnet50", "minilm"]),
        zoo_case(zoo, "lstm", [], is_open=True),
        corpus_case(corpus, "kws_lstm", [], "Mfcc=batch,25,10"),
        corpus_case(corpus, "fsrcnn_x2", [], "IteratorGetNext=1,height,width,1"),
    ]


def with_nvcc(regraft: Path, case: Case, folder: Path) -> str:
    listing = compiled(regraft, case, NVCC, folder)
    done = subprocess.run(["make", "-C", folder, *NVCC.variables], capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    pattern = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    kernels = re.findall(pattern, done.stderr, re.DOTALL)
    count = (folder / "model_kernels.cu").read_text().count("__global__")
    assert sorted(kernel[1] for kernel in kernels) == ["sm_75"] * count + ["sm_90"] * count, done.stderr
    spilling = [kernel for kernel in kernels if kernel[2] != "0"]
    assert not spilling, f"{case.name} spills registers: {spilling}"
    has_gpu = shutil.which("nvidia-smi") is not None
    for record in case.records * has_gpu:
        compare(case, NVCC, folder, listing, record)
    registers = max(int(kernel[3]) for kernel in kernels)
    return f"{count} kernels of at most {registers} registers; {'as recorded' if has_gpu else 'not run'}"


def with_shim(regraft: Path, case: Case, folder: Path) -> str:
    listing = compiled(regraft, case, SHIM, folder)
    run("make", "-C", folder, *SHIM.variables)
    for record in case.records:
        compare(case, SHIM, folder, listing, record)
    if case.name == "mixture":
        refuses_a_bad_index(folder)
    return "as recorded"


def with_wgsl(regraft: Path, case: Case, folder: Path) -> str:
    from dispatch_plan import Run

    compiled(regraft, case, WGSL, folder)
    dispatches = len(json.loads((folder / "model.plan.json").read_text())["dispatches"])
    assert case.name != "resnet50" or dispatches <= 80, dispatches
    for record in case.records:
        found, expected = (
            Run(folder / "model.plan.json", arrays(record, "in/")).outputs(),
            arrays(record, "out/"),
        )
        assert found and found.keys() == expected.keys()
        for name, want in expected.items():
            assert found[name].shape == want.shape, name
            np.testing.assert_allclose(
                found[name], want, TOLERANCE, TOLERANCE * np.abs(want).max(), err_msg=name
            )
    return f"{dispatches} dispatches; as recorded"


def main(mode: str, regraft: Path, corpus: Path, zoo: Path, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    check = {"nvcc": with_nvcc, "shim": with_shim, "wgsl": with_wgsl}[mode]
    for case in [mixture(regraft, scratch), *cases(corpus, zoo)]:
        print(f"{case.name}: {check(regraft, case, scratch / f'{case.name}-{mode}')}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
