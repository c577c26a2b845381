"""Exceptions and warnings. Their text is what the command prints."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any


class Error(Exception):
    """A model or a request is refused. `code` is the number in `RG0204`, and `node` the one to blame."""

    def __init__(self, text: str, code: int = 0, node: str | None = None) -> None:
        super().__init__(text)
        self.code = code
        self.node = node

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.code, self.node)


class FileError(Error):
    """A file or a checkpoint is missing, damaged, of another kind, or cannot be written."""


class ModelError(Error):
    """A graph is not valid, or has no such node."""


class FeedError(Error, ValueError):
    """An input is missing or unknown, or has another type or shape."""


class RunError(Error):
    """An op cannot be run, or fails on its operands."""


class PassError(Error):
    """A pass or a pipeline is unknown or badly set up, or refuses the model."""


class TargetError(Error):
    """A target is unknown, or cannot be made to run the model."""


class VerifyError(Error):
    """An optimized model gives other results, or none could be compared."""


class DataError(Error):
    """A tf.data pipeline or a stored dataset cannot be read, run or saved."""


class CallbackError(Error):
    """A graph calls back into Python, which cannot be carried to another process."""


class VersionError(Error):
    """A later release has written the file or the pickle."""


class Notice(UserWarning):
    """Something that the caller may not expect, such as a shuffle without a seed."""


CALLBACK = 801
NEWER_VERSION = 802
BAD_ARGUMENT = 851

# The first that has the code decides.
_KINDS: list[tuple[type[Error], Iterable[int]]] = [
    (CallbackError, [CALLBACK]),
    (VersionError, [NEWER_VERSION]),
    (FeedError, [351, 352, 701, *range(710, 716)]),
    (FileError, [*range(101, 108), *range(120, 135)]),
    (RunError, [*range(301, 304), *range(350, 362), *range(600, 700)]),
    (PassError, [*range(400, 600), *range(770, 780)]),
    (TargetError, [*range(200, 250), *range(740, 744)]),
    (VerifyError, range(760, 765)),
    (DataError, [785, *range(800, 850)]),
    (ModelError, range(701)),
]


def make(code: int, text: str, node: str | None) -> Error:
    return next((kind for kind, codes in _KINDS if code in codes), Error)(text, code, node)


def refusal(code: int, message: str, next_step: str, node: str | None = None) -> Error:
    """An error of the package's own, in the form of the others."""
    place = f"\n  --> node `{node}`" if node else ""
    return make(code, f"error[RG{code:04}]: {message}{place}\n   = help: {next_step}", node)


def require_version(what: str, found: int, known: int) -> None:
    if found > known:
        message = f"the pickled {what} has version {found}, and this regraft reads up to {known}"
        raise refusal(NEWER_VERSION, message, "install a newer regraft")


def warn(notices: Iterable[str]) -> None:
    """Blames the first caller outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "regraft":
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice, Notice, stacklevel=level)
