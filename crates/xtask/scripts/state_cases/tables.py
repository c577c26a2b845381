"""Lookup tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import F32, F64, I32, I64, ROWS, STRING, Program, Step, chain, longs


def cases() -> Iterator[Program]:
    def case(kind: str, *steps: Step, key: Any = STRING, value: Any = I64, **attrs: Any) -> Program:
        return chain((kind, attrs), *steps, key_dtype=key, value_dtype=value, Tkeys=key, Tvalues=value)

    none, words = np.int64(-1), (["a", "b"], longs(1, 2))
    find, size = ("LookupTableFindV2", [["b", "z"], ["", "a"]], none), ("LookupTableSizeV2",)
    fill, insert = ("InitializeTableV2", *words), ("LookupTableInsertV2", *words)
    nothing, export = (np.array([], object), longs()), ("LookupTableExportV2",)
    each = ("LookupTableFindV2", ["y", "a", "z"], longs(7, 8, 9))
    runs: list[list[Step]] = [
        [size, fill, find, size, each],
        [find],
        [export],
        [("LookupTableImportV2", ["a"], longs(4)), export],
        [fill, ("InitializeTableV2", ["b", "z"], longs(5, 6)), find],
        [fill, ("LookupTableImportV2", ["z"], longs(5))],
        [("InitializeTableV2", ["a", "a"], longs(1, 1)), size],
        [("InitializeTableV2", ["a", "a"], longs(1, 2))],
        [("InitializeTableV2", *nothing), find],
        [("LookupTableImportV2", *nothing), find],
        [("InitializeTableV2", ["a"], longs(1, 2))],
        [("InitializeTableV2", "a", none)],
        [("LookupTableImportV2", [["a"]], longs(1).reshape(1, 1)), find],
        [fill, insert],
        [fill, ("LookupTableRemoveV2", ["a"])],
        [fill, ("LookupTableFindV2", [1], none)],
        [fill, ("LookupTableFindV2", ["a", "z"], longs(1))],
    ]
    for steps in runs:
        yield case("HashTableV2", *steps)
    runs = [
        [find, insert, ("LookupTableInsertV2", ["a", "a"], longs(3, 4)), find, size, each],
        [insert, ("LookupTableRemoveV2", ["a", "z"]), export, ("LookupTableImportV2", *nothing), export],
        [insert, ("LookupTableImportV2", ["z"], longs(5)), find],
        [("LookupTableInsertV2", ["a"], [1.5])],
        [("LookupTableInsertV2", ["a", "b"], none)],
        [fill],
    ]
    for steps in runs:
        yield case("MutableHashTableV2", *steps)
    old = [("LookupTableFind", "b", none), ("LookupTableSize",)]
    yield case("HashTable", ("InitializeTable", *words), *old)
    yield case("MutableHashTable", ("LookupTableImport", *words), ("LookupTableInsert", "b", none), *old)
    yield case("AnonymousHashTable", fill, find)
    names = [("InitializeTableV2", longs(-5, 1 << 40), ["x", ""]), ("LookupTableFindV2", longs(-5, 0), "?")]
    yield case("HashTableV2", *names, key=I64, value=STRING)
    vectors: list[Step] = [
        ("LookupTableInsertV2", longs(3), ROWS[:1]),
        ("LookupTableFindV2", longs(3, 4), [0.5, 0.25]),
        ("LookupTableFindV2", longs(4, 3, 5), ROWS),
        export,
    ]
    for steps in (vectors, [("LookupTableFindV2", longs(3), 0.5)]):
        yield case("MutableHashTableOfTensorsV2", *steps, key=I64, value=F32, value_shape=[2])
    sharings: list[dict[str, Any]] = [{}, {"shared_name": "t"}, {"use_node_name_sharing": True}]
    for sharing in sharings:
        program = case("MutableHashTableV2", insert, **sharing)
        name = "n0" if "use_node_name_sharing" in sharing else sharing.get("shared_name", "")
        other = program.op("MutableHashTableV2", key_dtype=STRING, value_dtype=I64, shared_name=name)
        program.op("LookupTableSizeV2", other)
        yield program

    def text(contents: bytes, key_index: int = -2, value_index: int = -1, **attrs: Any) -> Step:
        columns = {"key_index": key_index, "value_index": value_index}
        return ("InitializeTableFromTextFileV2", contents, columns | attrs)

    for step in [
        text(b"a\nb\n"),
        text(b"a\r\n\rb", offset=3),
        text(b"a\nb\n\n", vocab_size=2),
        text(b"a\nb\nz\n", vocab_size=0),
        text(b"a\nb\n", vocab_size=3),
        text(b"a\n\nb\n"),
        text(b"a\n\r"),
        text(b"a\r\r\nb\r"),
        text(b""),
        text(b"a\nb\na\n"),
        text(b"a\t 7 \tx\n\t+8\n", 0, 1, offset=1),
        text(b"-4,a\n", 1, 0, delimiter=","),
        text(b"a,,1\n", 0, 1, delimiter=",,"),
        text(b"a\t1\nb\n", 0, 1),
        text(b"a\t1.5\n", 0, 1),
        text(b"a\n", -1, -1),
    ]:
        yield case("HashTableV2", step, find, size)
    yield case("HashTableV2", fill, text(b"z\n"), find)
    numbered = ("LookupTableFindV2", longs(1, 2), "?")
    yield case("HashTableV2", text(b"x y\nz\n", -1, -2), numbered, key=I64, value=STRING)
    yield case("HashTableV2", text(b"2\n1\n"), ("LookupTableFindV2", longs(1, 3), none), key=I64)
    for dtype, default in [(I32, np.int32(0)), (F32, np.float32(0)), (F64, np.float64(0))]:
        for contents in [b"a\t5\n", b"a\t-1e-1\nb\tinf\n"]:
            lookup = ("LookupTableFindV2", ["a", "b"], default)
            yield case("HashTableV2", text(contents, 0, 1, offset=2), lookup, value=dtype)
    yield case("MutableHashTable", ("LookupTableInsert", "b", none), ("LookupTableExport",))
    yield case("AnonymousMutableHashTable", insert, find)
    yield case("AnonymousMutableHashTableOfTensors", *vectors, key=I64, value=F32, value_shape=[2])
    first_names = ("LookupTableInsert", longs(3), ROWS[:1]), ("LookupTableFind", longs(3, 4), [0.5, 0.25])
    yield case("MutableHashTableOfTensors", *first_names, key=I64, value=F32, value_shape=[2])
    yield case("HashTable", ("InitializeTableFromTextFile", *text(b"a\nb\n")[1:]), *old)
    yield from dense()


def dense() -> Iterator[Program]:
    """Tables with two keys that mark their empty and their deleted slots."""

    def case(*steps: Step, markers: Any = None, op: str = "MutableDenseHashTableV2", **attrs: Any) -> Program:
        markers = markers or (np.int64(0), np.int64(-1))
        return chain((op, *markers, attrs), *steps, value_dtype=F32, initial_num_buckets=4)

    insert, size = ("LookupTableInsertV2", longs(3, 7, 3), [1.0, 2.0, 3.0]), ("LookupTableSizeV2",)
    find, remove = ("LookupTableFindV2", longs(7, 3, 4), 0.5), ("LookupTableRemoveV2", longs(7, 8))
    runs: list[list[Step]] = [
        [find, insert, find, size, remove, find, size],
        [insert, ("LookupTableFindV2", np.int64(3), 0.5)],
        [insert, ("LookupTableFindV2", longs(4, 3, 5), [7.0, 8.0, 9.0])],
        [("LookupTableFindV2", longs(0), 0.5)],
        [("LookupTableInsertV2", longs(-1), [1.0])],
        [("LookupTableRemoveV2", longs(0))],
        [
            insert,
            ("LookupTableImportV2", longs(4, 0, -1, 0).reshape(4, 1), [[6.0], [0.0], [2.0], [0.0]]),
            find,
            size,
        ],
    ]
    for steps in runs:
        yield case(*steps)
    yield case(insert, find, op="AnonymousMutableDenseHashTable")
    old = ("LookupTableInsert", *insert[1:]), ("LookupTableFind", *find[1:])
    # TensorFlow can no longer run the first version.
    yield case(*old, markers=(np.int64(0),), op="MutableDenseHashTable")
    yield case(markers=(np.int64(0), np.int64(0)))
    yield case(markers=(np.int64(0), longs(1)))
    pairs, markers = [["a", "bc"], ["ab", "c"], ["", "x"]], (["", ""], ["x", "x"])
    for keys in ([["ab", "c"], ["a", "b"]], [["a", "b", "c"]]):
        lookup = ("LookupTableFindV2", keys, [0.5, 0.25])
        yield case(("LookupTableInsertV2", pairs, ROWS), lookup, size, markers=markers, value_shape=[2])
