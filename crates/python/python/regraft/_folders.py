"""Temporary folders for what TensorFlow reads and writes only as files."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Union

AnyPath = Union[str, "os.PathLike[str]"]
Files = Mapping[str, bytes]


def _claim(path: Path, is_alone: bool) -> int | None:
    """A lock on the folder, which a child of `fork` shares. Windows has neither."""
    if sys.platform == "win32":
        return None
    import fcntl

    claim = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(claim, (fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError:
        os.close(claim)
        raise
    return claim


def _release(path: Path, claim: int | None) -> None:
    if claim is not None:
        os.close(claim)
    if not _remove_if_unclaimed(path):
        # A pool's workers end without cleaning up.
        atexit.register(_remove_if_unclaimed, path)


def _remove_if_unclaimed(path: Path) -> bool:
    try:
        claim = _claim(path, is_alone=True)
    except OSError:
        return False
    shutil.rmtree(path, ignore_errors=True)
    if claim is not None:
        os.close(claim)
    return True


class Folder:
    """It lasts for as long as something refers to it, in this process or in a child of `fork`."""

    def __init__(self, files: Files | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="regraft-"))
        weakref.finalize(self, _release, self.path, _claim(self.path, is_alone=False))
        for name, contents in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(contents)

    def files(self) -> dict[str, bytes]:
        paths = sorted(path for path in self.path.rglob("*") if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths}
