"""Newer ops that stand for a few older ones."""

from . import NAN, Cases, array, exact, noise


def cases() -> Cases:
    for value in [0.0, -0.0, 0.5, NAN, [0.0]]:
        yield exact("ToBool", array(value))
    for dtype in ["bool", "i32", "i64"]:
        yield exact("ToBool", array(0, dtype))
        yield exact("ToBool", array(1, dtype))
    yield exact("ToBool", noise(2, 0))
