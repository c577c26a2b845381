"""Makes built-in targets of records that record_release.py wrote.

Usage: store_release.py RECORD...
Each is stored as its changes from the release before it, and a build for the GPU as its changes from the same
release's for the CPU. All are stored again, since a new one may become another's base.
"""

import re
import sys
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Tuple

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "passes/legalize/data"
# The registry is a record too, and is stored whole.
(REGISTRY,) = (ROOT / "crates/ops/data").glob("tf-*.txt")
CPU_COLUMNS = 5


class Record(NamedTuple):
    header: Dict[str, str]
    ops: Dict[str, List[str]]

    def key(self) -> Tuple[int, int, bool]:
        major, minor = re.findall(r"\d+", self.header["version"])[:2]
        return int(major), int(minor), "gpu" in self.header["devices"]

    def name(self) -> str:
        major, minor, has_gpu = self.key()
        return f"tf-{major}.{minor}{'+gpu' * has_gpu}"


def path_of(name: str) -> Path:
    return REGISTRY if name == REGISTRY.stem else DATA / f"{name}.txt"


def read(path: Path) -> Record:
    head, _, body = path.read_text().partition("\n\n")
    header = {key: value for key, _, value in (line.partition(" ") for line in head.splitlines())}
    ops = read(path_of(header.pop("base"))).ops if "base" in header else {}
    for op, *columns in (line.split(" | ") for line in body.splitlines()):
        if columns == ["removed"]:
            del ops[op]
        else:
            columns = [ops[op][at] if column == "=" else column for at, column in enumerate(columns)]
            # An op without GPU kernels then equals its base.
            ops[op] = columns[:CPU_COLUMNS] if columns[CPU_COLUMNS:] == ["-"] else columns
    return Record(header, ops)


def changes(old: List[str], new: Optional[List[str]]) -> List[str]:
    if new is None:
        return ["removed"]
    return ["=" if old[at : at + 1] == [column] else column for at, column in enumerate(new)]


def write(record: Record, base: Optional[Record]) -> None:
    lines = [f"{key} {value}" for key, value in record.header.items()]
    lines += [f"base {base.name()}", ""] if base else [""]
    old = base.ops if base else {}
    for op in sorted({*old, *record.ops}):
        if old.get(op) != record.ops.get(op):
            lines.append(" | ".join([op, *changes(old.get(op, []), record.ops.get(op))]))
    path_of(record.name()).write_bytes("".join(line + "\n" for line in lines).encode())


def main(new: List[Path]) -> None:
    records = {record.key(): record for record in map(read, [REGISTRY, *DATA.glob("tf-*.txt"), *new])}
    # The registry's package has kernels for both devices, and gives both records.
    for build in [record for record in records.values() if record.name() == REGISTRY.stem + "+gpu"]:
        ops = {op: columns[:CPU_COLUMNS] for op, columns in build.ops.items()}
        record = Record({**build.header, "devices": "cpu"}, ops)
        records[record.key()] = record
    base = None
    for (_, _, has_gpu), record in sorted(records.items()):
        write(record, None if record.name() == REGISTRY.stem else base)
        base = base if has_gpu else record
    for path in new:
        print(path_of(read(path).name()))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
