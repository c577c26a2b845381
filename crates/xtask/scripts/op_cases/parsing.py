"""Ops that read tensors out of records. The records are encoded here, so they can be odd or broken."""

from __future__ import annotations

import struct
from itertools import product
from typing import Any

from . import DTYPES, Array, Case, Cases, array, exact
from .sparse import longs
from .strings import NONE, text

# For each dense feature, its shape and its default.
Dense = dict[str, tuple[list[Any], Array]]
# For each sparse or ragged feature, its type.
Typed = dict[str, str]
ALL_TYPES: Typed = {"f": "float32", "i": "int64", "s": "string"}


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number: int, *payload: bytes) -> bytes:
    return bytes([number * 8 + 2]) + varint(sum(map(len, payload))) + b"".join(payload)


def strings(*values: bytes) -> bytes:
    return field(1, *(field(1, value) for value in values))


def floats(*values: float) -> bytes:
    return field(2, field(1, *(struct.pack("<f", value) for value in values)))


def integers(*values: int) -> bytes:
    return field(3, field(1, *map(varint, values)))


def example(map_field: int = 1, **features: bytes) -> bytes:
    return field(
        map_field, *(field(1, field(1, key.encode()), field(2, value)) for key, value in features.items())
    )


def feature_lists(**lists: list[bytes]) -> bytes:
    return example(2, **{key: b"".join(field(1, step) for step in steps) for key, steps in lists.items()})


def parse(op: str, records: Any, sparse: Typed, dense: Dense, ragged: Typed) -> Case:
    defaults = tuple(default for _, default in dense.values())
    attrs: dict[str, Any] = {
        "sparse_types": [*sparse.values()],
        "dense_shapes": [s for s, _ in dense.values()],
    }
    if op == "ParseExample":
        return exact(
            op, text(records), NONE, tuple(map(text, sparse)), tuple(map(text, dense)), defaults, **attrs
        )
    attrs["num_sparse"] = len(sparse)
    if op == "ParseSingleExample":
        return exact(op, text(records), defaults, sparse_keys=[*sparse], dense_keys=[*dense], **attrs)
    attrs |= {
        "ragged_value_types": [*ragged.values()],
        "ragged_split_types": ["int32", "int64", "int64"][: len(ragged)],
    }
    return exact(op, text(records), NONE, text([*sparse]), text([*dense]), text([*ragged]), defaults, **attrs)


def examples() -> Cases:
    full = example(f=floats(1.5, -2), i=integers(-1, 300), s=strings(b"a", b""), other=b"\xff")
    short = example(i=integers(7), f=floats(), s=b"")
    fixed: Dense = {"f": ([2], array([8, 9])), "i": ([1, 2], longs([[8, 9]])), "s": ([2], text(["x", "y"]))}
    padded: Dense = {"f": ([None, 2], array(9)), "i": ([None], longs([9])), "s": ([None, 1], text("x"))}
    required: Dense = {"i": ([2], longs([]))}
    by_op: list[tuple[str, list[Any]]] = [
        ("ParseExample", [[full, b""], [short, full], []]),
        ("ParseExampleV2", [[b"", full], [full, short], [], full, b""]),
        ("ParseSingleExample", [full, short, b""]),
    ]
    for op, batches in by_op:
        for records in batches:
            yield parse(op, records, ALL_TYPES, {}, {})
            for dense in (fixed, padded, required):
                yield parse(op, records, {}, dense, {})
            if op.endswith("V2"):
                yield parse(op, records, {}, {}, ALL_TYPES)
        yield parse(op, batches[0], {"f": "float32"}, {"absent": ([], array(4))}, {"s": "string"})
        yield parse(op, [[short]], {"i": "int64"}, {}, {})
    v2 = "ParseExampleV2"
    odd_features: list[Dense] = [
        {"i": ([2], longs(1))},
        {"i": ([None], longs([]))},
        {"i": ([None, 2], longs(0))},
        {"i": ([], array(0))},
    ]
    for dense in odd_features:
        yield parse(v2, [short], {}, dense, {})
    one, key = example(i=integers(1)), field(1, b"i")
    for record in [
        one + example(i=integers(2)),
        one + example(i=b""),
        example(i=floats(1)) + one,
        example(i=field(3, b"\x08\x05")),
        example(i=field(3, b"\x08\x05", field(1, b"\x06"))),
        example(i=field(3, field(1, b"\x05"), field(1, b"\x06"))),
        example(i=field(3)),
        example(i=field(4)),
        example(i=field(3, field(1, b"\x80"))),
        example(i=field(3, field(1, b"\x80" * 10, b"\x01"))),
        b"\x10\x01\x1d1234\x2112345678" + field(5, b"x") + one,
        field(1, field(1, field(2, integers(3)), key)),
        field(1, field(1, key)),
        field(1, b"\x10\x01"),
        one[:-1],
        example(i=integers(1), j=b"")[: len(one)],
        b"\x0a\xff\xff\xff\x7f",
        b"\x0b",
    ]:
        yield parse(v2, [record], {"i": "int64"}, {}, {})
        yield parse(v2, [record], {}, {"i": ([], longs(9))}, {})
    for feature in (
        field(2, b"\x0d\0\0\x80\x3f" * 2),
        field(2, b"\x0d\0"),
        field(2, field(1, b"\0\0\x80\x3f\0")),
    ):
        yield parse(v2, [example(f=feature)], {"f": "float32"}, {}, {})
    yield parse(v2, [example(s=field(1, b"\x0a\x7fa"))], {"s": "string"}, {}, {})


def parse_sequence(op: str, records: Any, optional: bool, step: list[int]) -> Case:
    serialized, defaults = text(records), (longs(9),)
    attrs: dict[str, Any] = {
        "context_sparse_types": ["string"],
        "context_dense_shapes": [[]],
        "feature_list_sparse_types": ["int64"],
        "feature_list_dense_types": ["float32"],
        "feature_list_dense_shapes": [step],
    }
    if op == "ParseSingleSequenceExample":
        keys = [(text(key),) for key in "sijf"]
        return exact(op, serialized, text(["f"] * optional), *keys, defaults, text(""), **attrs)
    attrs |= {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
    if op == "ParseSequenceExample":
        attrs |= {"context_sparse_keys": ["s"], "context_dense_keys": ["i"], "Ncontext_dense": 1}
        attrs |= {"feature_list_sparse_keys": ["j"], "feature_list_dense_keys": ["f"]}
        return exact(
            op, serialized, NONE, defaults, feature_list_dense_missing_assumed_empty=["f"] * optional, **attrs
        )
    if serialized.ndim == 0:
        # The outer splits of a single record's ragged features are uninitialized memory.
        lists = [text([key]) if key != "-" else NONE for key in "si-jf-"]
        return exact(op, serialized, NONE, *lists, array([optional], "bool"), defaults, **attrs)
    attrs |= {"context_ragged_value_types": ["float32"], "context_ragged_split_types": ["int64"]}
    attrs |= {"feature_list_ragged_value_types": ["string"], "feature_list_ragged_split_types": ["int32"]}
    return exact(
        op, serialized, NONE, *(text([key]) for key in "sirjft"), array([optional], "bool"), defaults, **attrs
    )


def sequences() -> Cases:
    full = example(s=strings(b"a", b"b"), i=integers(3), r=floats(1)) + feature_lists(
        f=[floats(1, 2), floats(3, 4)],
        j=[integers(5), b"", integers(6, 7)],
        t=[strings(), strings(b"x", b"y")],
    )
    short = feature_lists(f=[floats(5, 6)], t=[strings(b"z")])
    odd = [
        feature_lists(f=[]),
        feature_lists(f=[b""]),
        feature_lists(f=[integers(1, 2)]),
        full[:-1],
        full + short,
    ]
    odd.append(example(i=integers(1, 2)) + short)
    batched, single = [[short, full], [], [b"", short]], [full, b""]
    by_op: list[tuple[str, list[Any]]] = [
        ("ParseSequenceExample", batched),
        ("ParseSequenceExampleV2", [*batched, *single, *([record] for record in odd)]),
        ("ParseSingleSequenceExample", single + odd),
    ]
    for op, batches in by_op:
        for records in batches:
            yield parse_sequence(op, records, False, [2])
        yield parse_sequence(op, batches[1 if "Single" in op else 2], True, [2, 1])
        yield parse_sequence(op, batches[0], False, [])


def tables() -> Cases:
    defaults = (array([9], "i32"), longs(9), array([9]), array([9], "f64"), text(["none"]))
    yield exact(
        "DecodeCSV", text([["1,-2, 3.5 ,1e-3, a "], [",,,,"], ['"4",5,inf,0.1,"x,""y""\n"']]), defaults
    )
    words = (text(["?"]), text(["?"]))
    lines = [
        '"",""',
        "a,",
        "\na,\rb",
        "a,b\n",
        "a,\n",
        'a,"b"\n',
        "a",
        "a,b,",
        "",
        'a"b,c',
        '"a"b,c',
        'a,"b',
        'a,"',
        'a,"b""',
    ]
    for line in lines:
        yield exact("DecodeCSV", text(line), words)
    yield exact(
        "DecodeCSV", text(['"a;NA', "NA;,"]), words, field_delim=";", use_quote_delim=False, na_value="NA"
    )
    for columns in ([0, 2], [1, 3], [1, 4]):
        yield exact("DecodeCSV", text(['a,"b",c,', "d,e,f,g"]), words, select_cols=columns)
    yield exact("DecodeCSV", text(['a,b,"']), words, select_cols=[0, 1])
    yield exact("DecodeCSV", NONE, words)
    for line, default in product(("1,2", ",2", "1.5,2", "3000000000,2"), ([], [1, 2])):
        yield exact("DecodeCSV", text([line]), (array(default, "i32"), longs([])))


def raw() -> Cases:
    data = bytes(range(48, 64))
    for dtype, little in product("f16 bf16 f32 f64 i8 i16 i32 i64 u8 u16 c64 c128".split(), (True, False)):
        yield exact("DecodeRaw", text([data]), out_type=DTYPES[dtype], little_endian=little)
        yield exact(
            "DecodePaddedRaw", text([data, data[:3]]), 8, out_type=DTYPES[dtype], little_endian=little
        )
    yield exact("DecodeRaw", text([b"\0\1"]), out_type="bool")
    for value in ("abcd", [["ab"], ["cd"]], ["", ""], [], ["ab", "abcd"], ["abc"]):
        yield exact("DecodeRaw", text(value), out_type="int16")
        yield exact("DecodePaddedRaw", text(value), 4, out_type="int16")
    for length in (0, 3, -2):
        yield exact("DecodePaddedRaw", text("abcd"), length, out_type="int16")


def cases() -> Cases:
    for group in (examples, sequences, tables, raw):
        yield from group()
