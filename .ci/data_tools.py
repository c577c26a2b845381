"""What the checks of tf.data share: running the command, and comparing elements."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# An element's arrays, under their keys in an npz file without the element's number.
Element = dict[str, Any]


@dataclass
class Command:
    binary: Path
    scratch: Path

    def exits(self, status: int, *arguments: object) -> subprocess.CompletedProcess[str]:
        words = [str(argument) for argument in arguments]
        done = subprocess.run([self.binary, *words], capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == status, f"regraft {' '.join(words)}\n{done.stderr}"
        return done

    def __call__(self, *arguments: object) -> str:
        return self.exits(0, *arguments).stdout

    def refusal(self, *arguments: object) -> str:
        return self.exits(1, *arguments).stderr

    def run(self, pipeline: object, *flags: object) -> list[Element]:
        self("data", "run", pipeline, "-o", self.scratch / "out.npz", *flags)
        return read_elements(self.scratch / "out.npz")


def read_arrays(path: Path) -> dict[str, Any]:
    """With the zero bytes that strings end in, which NumPy drops and a table in the file records."""
    arrays = dict(np.load(path))
    for name, dtype, lengths in arrays.pop("__regraft_types__", []):
        if dtype == b"string":
            strings = arrays[name.decode()] = arrays[name.decode()].astype(object)
            for index, length in (map(int, pair.split(b":")) for pair in lengths.split()):
                strings.flat[index] = strings.flat[index].ljust(length, b"\0")
    return arrays


def read_elements(path: Path) -> list[Element]:
    elements: dict[int, Element] = {}
    for key, array in read_arrays(path).items():
        if key[0].isdigit():
            number, part = key.split("/", 1)
            elements.setdefault(int(number), {})[part] = array
    return [elements[number] for number in sorted(elements)]


def are_same(ours: Any, theirs: Any, *, is_exact: bool) -> bool:
    if theirs.dtype.kind in "OS":
        return bool(ours.shape == theirs.shape and ours.tolist() == theirs.tolist())
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    is_near = theirs.dtype.kind == "f" and not is_exact and np.allclose(ours, theirs, 1e-5, 0)
    return bool(is_near or ours.tobytes() == theirs.tobytes())


def require_same(found: list[Element], expected: list[Element], what: str, *, is_exact: bool = False) -> None:
    assert len(found) == len(expected), f"{what}: {len(found)} elements, not {len(expected)}"
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert ours.keys() == theirs.keys(), f"{what}: the parts {list(ours)}, not {list(theirs)}"
        for key, array in theirs.items():
            where = f"{what}, {number}/{key}"
            assert are_same(ours[key], array, is_exact=is_exact), f"{where}: {ours[key]!r}, not {array!r}"
