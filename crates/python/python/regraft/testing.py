"""Golden tests of passes and pipelines, for pytest.

@pytest.mark.parametrize("fixture", regraft.testing.fixtures("tests/golden"), ids=str)
def test_golden(fixture):
    regraft.testing.check(fixture)
"""

from __future__ import annotations

import os
from pathlib import Path

from . import _native
from ._folders import AnyPath

__all__ = ["check", "fixtures"]


def fixtures(folder: AnyPath) -> list[Path]:
    """The `.rg` files in a folder. A snapshot that has lost its fixture is among them, and fails `check`."""
    found, stale = _native.find_fixtures(folder)
    return [*map(Path, found), *map(Path, stale)]


def check(fixture: AnyPath, *, update: bool | None = None) -> None:
    """Asserts that the result matches its snapshot, is valid and stable, and computes what the original does.

    With `update`, or else if `REGRAFT_UPDATE=1`, the snapshot is written once the other checks pass.
    """
    __tracebackhide__ = True
    if Path(fixture).suffix == ".snap":
        raise AssertionError(f"{fixture} has no fixture; delete it")
    updates = os.environ.get("REGRAFT_UPDATE") == "1" if update is None else update
    if problem := _native.check_fixture(fixture, updates):
        raise AssertionError(f"{fixture}: {problem.replace('pass --update', 'set REGRAFT_UPDATE=1')}")
