"""Colour spaces and adjustments."""

from . import FLOATS, Cases, array, noise, summed

# Black, a gray, each order of the channels, ties, and values outside the unit range.
PIXELS = [
    [
        [0, 0, 0],
        [0.5, 0.5, 0.5],
        [0.9, 0.4, 0.1],
        [0.9, 0.1, 0.4],
        [0.4, 0.9, 0.1],
        [0.1, 0.9, 0.4],
        [1, 1, 0],
    ],
    [[0.4, 0.1, 0.9], [0.1, 0.4, 0.9], [0, 1, 1], [1, 0, 1], [2, 3, 0.5], [-1, -0.5, -2], [-0.5, 0.25, 1]],
]


def cases() -> Cases:
    for op in ("RGBToHSV", "HSVToRGB"):
        for dtype in FLOATS:
            yield summed(op, array(PIXELS if dtype == "f32" else PIXELS[0], dtype))
        for image in (array(PIXELS[0][2]), noise(0, 3), noise(2, 4), noise()):
            yield summed(op, image)
    for op in ("AdjustContrastv2", "AdjustHue", "AdjustSaturation"):
        for amount in (0, 0.3, -0.75, 1, 2.5):
            yield summed(op, array(PIXELS), array(amount))
        for image in (noise(2, 1, 2, 2, 3), noise(2, 2, 2), noise(0, 2, 3), noise(2, 3)):
            yield summed(op, image, array(0.25))
        yield summed(op, array(PIXELS), array([0.25]))
