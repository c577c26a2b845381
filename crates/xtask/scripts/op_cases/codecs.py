"""Image decoding. The files are written here, to reach the forms that TensorFlow's encoders do not make."""

import struct
import zlib
from typing import Any, Sequence

import numpy as np
import tensorflow as tf

from . import Array, Case, Cases, array, const, exact

GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6
# Of each pass of an interlaced PNG: the first row and column, and the steps between them.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
FULL = (1, 1)


def samples(limit: int, *shape: int) -> Array:
    return np.random.RandomState(sum(shape)).randint(0, limit, shape)


def packed(bits: str) -> bytes:
    return bytes(int(bits[at : at + 8].ljust(8, "1"), 2) for at in range(0, len(bits), 8))


def png(
    color: int, depth: int = 8, size: tuple[int, int] = (2, 3), interlaced: bool = False, **extra: bytes
) -> bytes:
    pixels = samples(1 << depth, *size, {RGB: 3, GRAY_ALPHA: 2, RGBA: 4}.get(color, 1))
    pixels[0, 0] = 1
    passes = [pixels[y::down, x::across] for y, x, down, across in (ADAM7 if interlaced else [(0, 0, 1, 1)])]
    rows = [
        packed("".join(f"{v:0{depth}b}" for v in row.flat)) for part in passes for row in part if row.size
    ]
    chunks = {"IHDR": struct.pack(">IIBBBBB", size[1], size[0], depth, color, 0, 0, interlaced)}
    if color == PALETTE:
        chunks["PLTE"] = bytes(samples(256, 3 << depth).tolist())
    chunks |= {**extra, "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    bodies = [name.encode() + data for name, data in chunks.items()]
    framed = (
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in bodies
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def jpeg(sampling: Sequence[tuple[int, int]], height: int, width: int, adobe: int | None = None) -> bytes:
    """A baseline file whose blocks have a few random coefficients, and whose every code has four bits."""

    def segment(marker: int, body: Sequence[int]) -> bytes:
        return struct.pack(">BBH", 255, marker, len(body) + 2) + bytes(body)

    def coded(value: int) -> str:
        size = abs(value).bit_length()
        return f"{size:04b}{value if value > 0 else value + (1 << size) - 1:0{size}b}"

    across, down = np.max(sampling, 0) * 8
    blocks = -(-height // down) * -(-width // across) * sum(h * v for h, v in sampling)
    coefficients = np.array([-3, -2, -1, 1, 2, 3])[samples(6, blocks, 7)].tolist()
    scan = packed("".join("".join(map(coded, block)) + "0000" for block in coefficients))
    ids, table = range(1, len(sampling) + 1), [0, 0, 0, 3, *[0] * 12, 0, 1, 2]
    components = [byte for n in ids for byte in (n, sampling[n - 1][0] * 16 + sampling[n - 1][1], 0)]
    segments = [
        b"" if adobe is None else segment(0xEE, [*b"Adobe\0d", 0, 0, 0, 0, adobe]),
        segment(0xDB, [0, *b"Za7Ck3" * 10, *b"zzzz"]),
        segment(0xC0, [*struct.pack(">BHHB", 8, height, width, len(ids)), *components]),
        segment(0xC4, [0, *table, 16, *table]),
        segment(0xDA, [len(ids), *(byte for n in ids for byte in (n, 0)), 0, 63, 0]),
    ]
    return b"\xff\xd8" + b"".join(segments) + scan.replace(b"\xff", b"\xff\0") + b"\xff\xd9"


def gif(*frames: tuple[int, int, int, int], clear: int | None = None, interlaced: bool = False) -> bytes:
    """Each frame is its left, top, width and height. All but the first have a palette of their own."""
    data = b"GIF89a" + struct.pack("<HHBBB", 4, 5, 0x81, 1, 0) + bytes(samples(256, 12).tolist())
    for index, frame in enumerate(frames):
        if clear is not None:
            data += bytes([0x21, 0xF9, 4, 1, 0, 0, clear, 0])
        data += b"," + struct.pack("<HHHHB", *frame, (0x81 if index else 0) | interlaced << 6)
        data += bytes(samples(256, 12, index)[:, 0].tolist()) if index else b""
        # Resetting the dictionary before each pixel keeps the codes at three bits.
        codes = [
            code for pixel in samples(4, *frame[2:], index + 1)[..., 0].flat for code in (4, int(pixel))
        ] + [5]
        stream = sum(code << 3 * at for at, code in enumerate(codes)).to_bytes(
            -(-3 * len(codes) // 8), "little"
        )
        data += bytes([2, len(stream), *stream, 0])
    return data + b";"


def bmp(channels: int, height: int = 2, width: int = 3) -> bytes:
    pixels = bytes(samples(256, abs(height) * -(-width * channels // 4) * 4).tolist())
    return (
        b"BM"
        + struct.pack("<IIIIiiHH24x", 54 + len(pixels), 0, 54, 40, width, height, 1, 8 * channels)
        + pixels
    )


def decode(op: str, data: bytes, *args: Any, **attrs: Any) -> Case:
    return exact(op, (const if op == "DecodeImage" else array)(data, "string"), *args, **attrs)


def pngs() -> Cases:
    files = [png(color, depth) for color in (GRAY, RGB, GRAY_ALPHA, RGBA) for depth in (8, 16)]
    files += [png(GRAY, 2), png(PALETTE, 2), png(PALETTE, 1, tRNS=b"\x40")]
    files += [png(GRAY, tRNS=b"\0\1"), png(RGB, tRNS=b"\0\1" * 3)]
    for index, data in enumerate(files):
        for channels in (0, 1, 3, 4):
            yield decode("DecodePng", data, channels=channels)
            if index in (1, 2, 3, 9):
                yield decode("DecodePng", data, channels=channels, dtype=tf.uint16)
    for gamma in ({"gAMA": struct.pack(">I", 55000)}, {"gAMA": struct.pack(">I", 100000)}, {"sRGB": b"\0"}):
        yield decode("DecodePng", png(RGB, 8, (4, 4), False, **gamma), channels=1)
    for data in (png(RGB, 8, (5, 5), True), png(GRAY, 1, (9, 9), True), files[2][:-20], files[2][:20]):
        yield decode("DecodePng", data)
    yield decode("DecodePng", files[2], channels=2)


def jpegs() -> Cases:
    op, halved = "DecodeJpeg", jpeg([(2, 2), FULL, FULL], 5, 19)
    for first in (FULL, (2, 1), (1, 2), (2, 2), (4, 1)):
        data = jpeg([first, FULL, FULL], 5, 10)
        yield decode(op, data)
        yield decode(op, data, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
        for ratio in (2, 4, 8):
            yield decode(op, jpeg([first, FULL, FULL], 7, 19), ratio=ratio)
    gray, inks = jpeg([FULL], 3, 9), [jpeg([FULL] * 4, 2, 3, adobe) for adobe in (None, 0, 2)]
    for data in (gray, jpeg([(2, 2), FULL, FULL], 3, 3), jpeg([FULL] * 3, 2, 3, adobe=0), *inks):
        for channels in (0, 1, 3):
            yield decode(op, data, channels=channels)
    for data in (gray, halved, inks[1], gray[:40], png(GRAY)):
        yield decode("ExtractJpegShape", data)
    yield decode("ExtractJpegShape", gray, output_type=tf.int64)
    for progressive in (False, True):
        pixels = samples(256, 17, 5, 3).astype(np.uint8)
        yield decode(
            op, tf.io.encode_jpeg(pixels, quality=60, progressive=progressive, optimize_size=True).numpy()
        )
    for window in (
        [1, 15, 3, 4],
        [0, 16, 2, 2],
        [2, 3, 2, 13],
        [0, 0, 6, 1],
        [-1, 0, 1, 1],
        [0, 0, 0, 1],
        [0, 0, 1],
    ):
        yield decode("DecodeAndCropJpeg", halved, window)
    yield decode("DecodeAndCropJpeg", halved, [1, 2, 2, 5], ratio=2)
    for attrs in ({"channels": 4}, {"ratio": 3}, {"dct_method": "FLOAT"}):
        yield decode(op, gray, **attrs)
    for data in (halved[:-30], gray[:100]):
        yield decode(op, data)
    yield decode(op, gray[:-2], try_recover_truncated=True)


def others() -> Cases:
    whole, part = (0, 0, 4, 5), (1, 2, 2, 2)
    for data in (
        gif(whole, part),
        gif(part, whole, whole, clear=2),
        gif(part),
        gif(whole, interlaced=True),
        gif(),
    ):
        yield decode("DecodeGif", data)
    yield decode("DecodeGif", gif(whole)[:-8])
    for op in ("DecodeImage", "DecodePng"):
        yield decode(op, gif((0, 0, 2, 1), (0, 0, 1, 2)))
    yield decode("DecodeImage", gif((0, 0, 2, 1), (0, 0, 1, 2)), expand_animations=False)
    for stored in (1, 3, 4):
        for channels in (0, 1, 3, 4):
            yield decode("DecodeBmp", bmp(stored), channels=channels)
    for data in (bmp(3, -2), bmp(2), bmp(3)[:-1], bmp(3) + b"\0", bmp(3)[:20], bmp(3, 0)):
        yield decode("DecodeBmp", data)


def cases() -> Cases:
    yield from pngs()
    yield from jpegs()
    yield from others()
    for data in (png(RGB, 8, (1, 2)), jpeg([FULL], 1, 2), gif((0, 0, 2, 1)), bmp(3, 1, 2), b"", b"text"):
        for op in ("DecodePng", "DecodeJpeg", "DecodeGif", "DecodeBmp", "DecodeImage"):
            yield decode(op, data)
        yield decode("DecodeAndCropJpeg", data, [0, 0, 1, 1])
        for attrs in (
            {"dtype": tf.uint16},
            {"dtype": tf.float32},
            {"channels": 4, "expand_animations": False},
        ):
            yield decode("DecodeImage", data, **attrs)
    yield exact("DecodePng", array([png(GRAY)], "string"))
