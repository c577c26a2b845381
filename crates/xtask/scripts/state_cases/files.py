"""Reading files."""

from collections.abc import Iterator

from . import Program


def cases() -> Iterator[Program]:
    for contents in [b"", b"a\r\n\xff\x00b"]:
        program = Program()
        program.op("ReadFile", program.file(contents))
        yield program
    program = Program()
    program.op("ReadFile", [b"a", b"b"])
    yield program
