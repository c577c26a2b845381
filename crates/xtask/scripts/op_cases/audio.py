"""WAV files, spectrograms and cepstral coefficients."""

import struct
from typing import Any

from . import INF, Array, Cases, array, exact, noise, scaled

SAMPLES = struct.pack("<6h", 0, 1, -1, 32767, -32768, 1234)


def chunk(name: bytes, body: bytes, size: int | None = None) -> bytes:
    return name + struct.pack("<I", len(body) if size is None else size) + body


def header(channels: int = 2, coding: int = 1, bits: int = 16, rate: int = 8000, **wrong: int) -> bytes:
    frame = wrong.get("frame", 2 * channels)
    return struct.pack("<HHIIHH", coding, channels, rate, wrong.get("speed", rate * frame), frame, bits)


def wav(*chunks: bytes) -> bytes:
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


def decoding() -> Cases:
    form, data = chunk(b"fmt ", header()), chunk(b"data", SAMPLES)
    good = wav(form, data)
    for channels, samples in [(1, -1), (3, 2), (-1, 5), (0, 2), (2, 0)]:
        yield exact("DecodeWav", array(good, "string"), desired_channels=channels, desired_samples=samples)
    headers = [header(1), header(0), header(4), header(coding=3), header(bits=8), header(rate=0)]
    headers += [header(frame=2), header(speed=1), header() + bytes(2), header() + bytes(4)]
    for contents in [
        good,
        *(wav(chunk(b"fmt ", body), data) for body in headers),
        *(good[:length] for length in (0, 10, 30, 40, 50)),
        *(wav(chunk(name, b"ab"), form, data) for name in (b"JUNK", b"bext", b"iXML", b"axml", b"LIST")),
        b"RIFX" + good[4:],
        good[:4] + bytes(4) + good[8:],
        good + b"x",
        wav(form),
        wav(form, data, data),
        wav(form, chunk(b"data", b"")),
        wav(form, chunk(b"LIST", b"abc"), data),
        wav(form, chunk(b"LIST", b"abc") + b"\0", data),
        wav(form, data, chunk(b"LIST", b"", 100)),
        wav(form, data, chunk(b"LIST", b"", 1 << 31)),
        wav(form, chunk(b"data", SAMPLES, (1 << 31) - 1)),
        wav(form, chunk(b"data", SAMPLES, (1 << 32) - 1)),
        wav(chunk(b"JUNK", b"", (1 << 32) - 8), form, data),
    ]:
        yield exact("DecodeWav", array(contents, "string"))
    yield exact("DecodeWav", array([good], "string"))


def powers(*shape: int) -> Array:
    return noise(*shape) ** 2


def cases() -> Cases:
    yield from decoding()
    steps = array([[0.5, -0.5], [1.5, 2.5], [32767.5, -32768], [1e6, -INF]]) / array(32768)
    for audio, rate in [(steps, 44100), (noise(0, 1), 1), (noise(2, 0), 1), (noise(2), 1), (noise(1, 1), 0)]:
        yield exact("EncodeWav", audio, rate)
    yield exact("EncodeWav", noise(1, 1), -1)
    yield exact("EncodeWav", noise(1, 1), [8000])
    for shape, window, stride in [
        ((20, 2), 8, 4),
        ((21, 1), 5, 7),
        ((6, 1), 2, 1),
        ((6, 1), 6, 9),
        ((5, 2), 6, 1),
        ((0, 1), 4, 1),
        ((6, 0), 4, 1),
        ((6,), 4, 1),
    ]:
        for squared in (False, True):
            attrs: dict[str, Any] = {"window_size": window, "stride": stride, "magnitude_squared": squared}
            yield scaled("AudioSpectrogram", noise(*shape), **attrs)
    few = {"filterbank_channel_count": 5, "dct_coefficient_count": 4}
    yield scaled("Mfcc", powers(1, 2, 129), 16000)
    for spectrogram in (
        powers(2, 2, 17),
        0 * powers(1, 1, 9),
        powers(1, 0, 9),
        powers(1, 1, 1),
        powers(2, 9),
    ):
        yield scaled("Mfcc", spectrogram, 8000, **few)
    for samples_a_second in (4000, 7900, 44100, 0, [8000]):
        yield scaled("Mfcc", powers(1, 1, 17), samples_a_second, **few)
    for attrs in (
        {"lower_frequency_limit": 0.0, "upper_frequency_limit": 3000.0},
        {"lower_frequency_limit": 900.0},
        {"lower_frequency_limit": -1.0},
        {"lower_frequency_limit": 4000.0},
        {"filterbank_channel_count": 30},
        {"filterbank_channel_count": 0},
        {"dct_coefficient_count": 5},
        {"dct_coefficient_count": 6},
        {"dct_coefficient_count": 0},
    ):
        yield scaled("Mfcc", powers(1, 1, 17), 8000, **(few | attrs))
