"""Stacks."""

from collections.abc import Iterator

from . import F32, Program, Step, chain


def cases() -> Iterator[Program]:
    push, pop = ("StackPushV2", 1.0), ("StackPopV2",)
    runs: list[list[Step]] = [
        [("StackV2", -1), push, ("StackPushV2", [2.0]), pop, pop],
        [("StackV2", 1), push, push],
        [("StackV2", 1), pop],
        [("StackV2", 1), ("StackPushV2", 1)],
        [("StackV2", 1), push, ("StackCloseV2",)],
        [("StackV2", 1), ("StackCloseV2",), push],
        [("Stack",), ("StackPush", 1.0), ("StackPop",), ("StackClose",)],
    ]
    for steps in runs:
        yield chain(*steps, elem_type=F32)
