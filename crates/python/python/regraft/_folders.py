"""Temporary folders for what TensorFlow reads and writes only as files."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Union

AnyPath = Union[str, "os.PathLike[str]"]
Files = Mapping[str, bytes]


def _remove(path: Path, owner: int) -> None:
    # A child of `fork` shares its parent's folder.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


class Folder:
    """It lasts for as long as something refers to it."""

    def __init__(self, files: Files | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="regraft-"))
        weakref.finalize(self, _remove, self.path, os.getpid())
        for name, contents in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(contents)

    def files(self) -> dict[str, bytes]:
        paths = sorted(path for path in self.path.rglob("*") if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths}
