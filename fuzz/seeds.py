"""Fills fuzz/corpus from the repository's own test files.

usage: seeds.py REGRAFT
"""

from __future__ import annotations

import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTDATA = ROOT / "testdata"
NEXT_FILE = b"\n<file>"
MOST_BYTES = 60_000


def add(target: str, seeds: Iterable[bytes]) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if len(seed) <= MOST_BYTES:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def packed(entry: Path, others: Iterable[Path] = ()) -> bytes:
    """A folder with all that is in it, or a file with others beside it."""
    root, files = (entry, sorted(entry.rglob("*"))) if entry.is_dir() else (entry.parent, [entry, *others])
    named = [f"{path.relative_to(root)}\n".encode() + path.read_bytes() for path in files if path.is_file()]
    return NEXT_FILE.join([b""] * entry.is_dir() + named)


def regraft(*arguments: str | Path) -> None:
    subprocess.run([sys.argv[1], *arguments], capture_output=True, check=False)


def main(scratch: Path) -> None:
    fixtures = [path for top in ("passes", "testdata") for path in sorted((ROOT / top).rglob("*.rg"))]
    add("text_form", (path.read_bytes() for path in fixtures))

    formats = TESTDATA / "formats"
    for number, model in enumerate([*fixtures[::25], *formats.glob("*.pb")]):
        for ending in ("pb", "pbtxt", "json"):
            regraft("convert", model, scratch / f"graph-{number}.{ending}")
    add("graph", map(packed, [*scratch.glob("graph-*"), *formats.glob("saved_models/*")]))
    add("graph", [packed(formats / "training/model.ckpt-7.meta", formats.glob("training/*"))])

    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    add("settings", (block.encode() for block in re.findall("```toml\n(.*?)```", manual, re.S)))
    add("settings", (passes.encode() for passes in re.findall("--passes '(.*?)'", manual)))

    for first in [*TESTDATA.rglob("*.index"), *TESTDATA.glob("checkpoints/v1-*")]:
        add("checkpoint", [packed(first, first.parent.glob(first.name.split(".")[0] + "*"))])

    for graph in sorted(TESTDATA.glob("data/pipelines/*/pipeline.pb")):
        out = scratch / f"data-{graph.parent.name}"
        source = ["data", "save", str(graph), "--root", str(TESTDATA / "data")]
        regraft(*source, "-o", out.with_suffix(".rgd"))
        regraft(*source, "--take", "3", "-o", out)
        regraft(*source, "--take", "3", "-o", f"{out}-snapshot", "--layout", "snapshot")
        regraft("data", "run", *source[2:], "--take", "1", "-o", scratch / f"{graph.parent.name}.npz")
    add("dataset", map(packed, [*scratch.glob("data-*"), TESTDATA / "data/version-1/nested"]))

    for path in [*scratch.glob("*.npz"), *TESTDATA.rglob("*.npz")]:
        with zipfile.ZipFile(path) as archive:
            add("npz", [path.read_bytes(), *map(archive.read, archive.namelist()[:3])])
    add("compile", (hashlib.shake_128(str(number).encode()).digest(300) for number in range(3000)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
