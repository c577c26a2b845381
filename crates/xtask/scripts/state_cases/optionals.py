"""Optionals."""

from collections.abc import Iterator
from typing import Any

from . import F32, I32, STRING, Program, Step, chain


def cases() -> Iterator[Program]:
    def get(dtypes: list[Any], shapes: list[Any]) -> Step:
        return ("OptionalGetValue", {"output_types": dtypes, "output_shapes": shapes})

    pair, has = ("OptionalFromValue", ([1.0], "a")), ("OptionalHasValue",)
    yield chain(pair, has, get([F32, STRING], [[None], []]))
    yield chain(pair, get([F32], [[1]]))
    yield chain(pair, get([F32, I32], [[1], []]))
    yield chain(pair, get([F32, STRING], [[2], []]))
    yield chain(("OptionalNone",), has)
    yield chain(("OptionalNone",), get([F32], [[]]))
