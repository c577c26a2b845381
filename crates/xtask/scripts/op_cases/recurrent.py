"""Recurrent cells as single ops."""

from typing import Any

from . import Array, Cases, noise, summed, wide

OPTIONS: list[dict[str, Any]] = [{}, {"use_peephole": True, "cell_clip": 0.5}, {"cell_clip": -1.0}]


def lstm(*x: int) -> list[Array]:
    """The operands from `x` on, for three cells."""
    shapes = [x, (x[-2], 3), (x[-2], 3), (x[-1] + 3, 12), (3,), (3,), (3,), (12,)]
    return [noise(*shape, seed=seed) / 2 for seed, shape in enumerate(shapes)]


def spoilt(operands: list[Array]) -> list[list[Array]]:
    """The operands, with each in turn one element short."""
    return [[*operands[:at], one[..., 1:], *operands[at + 1 :]] for at, one in enumerate(operands)]


def cases() -> Cases:
    for attrs in [*OPTIONS, {"forget_bias": -0.5}]:
        yield summed("LSTMBlockCell", *lstm(2, 2), **attrs)
        yield summed("BlockLSTM", wide(3), *lstm(3, 2, 2), **attrs)
    for attrs in OPTIONS:
        yield summed("BlockLSTMV2", wide(3), *lstm(3, 2, 2), **attrs)
    halves = [one.astype("float16") for one in lstm(2, 1, 2)]
    yield summed("LSTMBlockCell", halves[0][0], *halves[1:])
    yield summed("LSTMBlockCell", *lstm(0, 2))
    for op in ("BlockLSTM", "BlockLSTMV2"):
        yield summed(op, wide(2), *halves)
        yield summed(op, wide(0), *lstm(0, 1, 2))
        yield summed(op, wide(1), *lstm(1, 2))
    # The kernel reads past the end of a short peephole.
    for operands in (spoilt(lstm(1, 2))[at] for at in (0, 1, 2, 3, 7)):
        yield summed("LSTMBlockCell", *operands, use_peephole=True)
    gru = [noise(*shape) / 2 for shape in [(2, 2), (2, 3), (5, 6), (5, 3), (6,), (3,)]]
    for operands in [gru, *spoilt(gru)]:
        yield summed("GRUBlockCell", *operands)
