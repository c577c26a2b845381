"""A compiler for TensorFlow graphs that needs no TensorFlow.

    model = regraft.load("model.pb")
    model.run({"x": array})
    model.optimize(target="tf-1.3").save("old.pb")

TensorFlow is imported only by the functions that take or return its objects.
"""

import os

from . import _native, checkpoint, data, testing
from ._errors import (
    CallbackError,
    DataError,
    Error,
    FeedError,
    FileError,
    ModelError,
    Notice,
    PassError,
    RunError,
    TargetError,
    VerifyError,
    VersionError,
)
from ._model import Assessment, Blocker, Model, Tensor, from_tf, load
from ._passes import Node, Patch, Rewrite, Skip, Value, passes, rewrite
from ._pickling import enable_pickle

__version__: str = _native.VERSION

__all__ = [
    "Assessment",
    "Blocker",
    "CallbackError",
    "DataError",
    "Error",
    "FeedError",
    "FileError",
    "Model",
    "ModelError",
    "Node",
    "Notice",
    "PassError",
    "Patch",
    "Rewrite",
    "RunError",
    "Skip",
    "TargetError",
    "Tensor",
    "Value",
    "VerifyError",
    "VersionError",
    "checkpoint",
    "data",
    "enable_pickle",
    "from_tf",
    "load",
    "passes",
    "rewrite",
    "testing",
]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=lambda: _native.after_fork(False),
        after_in_child=lambda: _native.after_fork(True),
    )
