"""Fourier transforms."""

import tensorflow as tf

from . import NAN, Cases, array, noise, scaled

PRECISIONS = [("f32", "c64", tf.float32, tf.complex64), ("f64", "c128", tf.float64, tf.complex128)]


def cases() -> Cases:
    for suffix, sizes in [("", (6,)), ("2D", (3, 4)), ("3D", (2, 3, 2))]:
        rank = len(sizes)
        for real, complex_, Treal, Tcomplex in PRECISIONS:
            for op in ("FFT", "IFFT"):
                yield scaled(op + suffix, noise(2, *sizes, dtype=complex_))
            yield scaled("RFFT" + suffix, noise(2, *sizes, dtype=real), list(sizes), Tcomplex=Tcomplex)
            bins = noise(2, *sizes[:-1], sizes[-1] // 2 + 1, dtype=complex_)
            yield scaled("IRFFT" + suffix, bins, list(sizes), Treal=Treal)
        for shape in [sizes[1:], (0, *sizes), (*sizes[1:], 0)]:
            for op in ("FFT", "IFFT"):
                yield scaled(op + suffix, noise(*shape, dtype="c64"))
        for shape, lengths in [
            # Cropped, to odd and to even lengths, and then too short for them.
            ((3, 4, 5)[-rank:], [2, 3, 3][-rank:]),
            ((3, 4, 5)[-rank:], [1, 2, 4][-rank:]),
            (sizes, [1] * rank),
            (sizes, [*sizes[:-1], 15]),
            (sizes, [12, *sizes[1:]]),
            ((0, *sizes), list(sizes)),
            (sizes, [*sizes[:-1], -1]),
            (sizes, [*sizes, 1]),
            (sizes[1:], list(sizes)),
            ((*sizes[:-1], 0), [*sizes[:-1], 0]),
        ]:
            yield scaled("RFFT" + suffix, noise(*shape), lengths)
            yield scaled("IRFFT" + suffix, noise(*shape, dtype="c64"), lengths)
    for length in (1, 2, 17, 64):
        yield scaled("FFT", noise(length, dtype="c64"))
        yield scaled("RFFT", noise(length), [length])
        yield scaled("IRFFT", noise(length // 2 + 1, dtype="c64"), [length])
    yield scaled("IRFFT", array([NAN, 1, 2], "c64"), [4])
    yield scaled("RFFT", noise(4), [4], Tcomplex=tf.complex128)
    yield scaled("IRFFT", noise(3, dtype="c64"), [4], Treal=tf.float64)
