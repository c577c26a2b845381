"""Ops on byte strings."""

from __future__ import annotations

from itertools import product
from string import punctuation
from typing import Any

import numpy as np

from . import COMPLEX, INF, MOVED, NAN, REALS, Array, Cases, array, count, exact

NONE = array([], "string")
MALFORMED = [b"a\xffb", b"\xe2\x82", b"\x80\xc3\xa9\x80", b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80"]


def text(values: Any) -> Array:
    """A tensor of strings, from nested lists of `str` or `bytes`."""

    def encoded(value: Any) -> Any:
        if isinstance(value, list):
            return [encoded(item) for item in value]
        return value.encode() if isinstance(value, str) else value

    return array(encoded(values), "string")


def hashes() -> Cases:
    # The hashes take another path for each range of lengths, and work in blocks of up to 64 bytes.
    lengths = [0, 1, 2, 3, 4, 7, 8, 16, 17, 32, 33, 64, 65, 127, 128, 129, 192]
    texts = [bytes(97 + (at * at + length) % 26 for at in range(length)) for length in lengths]
    keyed = {"key": [-3, 1 << 40]}
    for op, attrs in [("", {}), ("Fast", {}), ("Strong", keyed)]:
        op = "StringToHashBucket" + op
        yield exact(op, text([*texts, b"\xff\xfe\xfd"]), num_buckets=(1 << 63) - 1, **attrs)
        yield exact(op, text([["a"], ["b"]]), num_buckets=3, **attrs)
        yield exact(op, NONE, num_buckets=1, **attrs)
    yield exact("StringToHashBucketStrong", text("a"), num_buckets=3, key=[1])
    others = [count(2, dtype="string"), count(2, 1, dtype="string"), count(0, 2), count(2, 0), count()]
    for data in [count(2, 3, dtype=dtype) for dtype in MOVED] + others:
        yield exact("Fingerprint", data, text("farmhash64"))
    yield exact("Fingerprint", count(2), text("md5"))


def writing() -> Cases:
    floats = array([0.0, -0.0, 0.1, 2.5, -1234567.9, 1e-5, 999999.5, 1e20, INF, NAN])
    padded: list[dict[str, Any]] = [{}, {"width": 5}, *({"width": 5, "fill": fill} for fill in " +-0x#")]
    for attrs in padded:
        for value in [array([0, -12, 1 << 40], "i64"), array([7, 255], "u8"), array([True, False], "bool")]:
            yield exact("AsString", value, **attrs)
        yield exact("AsString", array([-1.5, INF]), precision=1, **attrs)
        yield exact("AsString", text(["a", "longer"]), **attrs)
    for style in [{}, {"scientific": True}, {"shortest": True}]:
        for precision in [-1, 0, 9]:
            yield exact("AsString", floats, precision=precision, **style)
        yield exact("AsString", floats[:6], precision=0, fill="#", **style)
        yield exact("AsString", count(2, dtype="c64"), precision=2, width=7, **style)
    for dtype in REALS + COMPLEX:
        yield exact("AsString", count(1, 2, dtype=dtype))
    yield exact("AsString", array([0.1, 1e-300], "f64"), shortest=True)
    yield exact("AsString", array([0.1, 1234.5678912345], "f64"))
    yield exact("AsString", array([0.1], "f16"))
    yield exact("AsString", array([(1 << 64) - 1], "u64"))
    yield exact("AsString", array(1, "i32"), precision=2)
    yield exact("AsString", array(1), scientific=True, shortest=True)

    shown = [count(2, dtype=dtype) for dtype in [*REALS, "bool"]] + [
        floats[:5],
        floats[5:],
        count(),
        count(2, 0),
    ]
    shown += [array([0.1, 1 / 3, 1e300], "f64"), array([0.1, 1 / 3], "f16"), array([0.1, 1 / 3], "bf16")]
    for value in [*shown, text("a"), text(['it\'s "é"\n', b"\x01\xff\\"])]:
        yield exact("StringFormat", (value,), template="<%s>")
    for summarize in (-1, 0, 1, 2):
        values = (count(3, 1, 5, dtype="i32"), count(), count(3, 0))
        yield exact("StringFormat", values, template="{} and {}{}", placeholder="{}", summarize=summarize)
    for shard in (3, -3, 1234567, [1]):
        yield exact("ShardedFilename", text("a/b"), shard, 12)
        yield exact("ShardedFilespec", text("a/b"), shard)


def reading() -> Cases:
    floats = ["1", "-0", " +2.5\t", ".5", "5.", "1e3", "1E-2", "1e99", "-1e999", "1e-999", "16777217", "0.1"]
    for dtype in ("float32", "float64"):
        yield exact("StringToNumber", text(floats), out_type=dtype)
        for word in ["inf", "-Infinity", "NaN", "nan(1)", "0x10", "-0X1.8p1", "0." + "0" * 40 + "1e41"]:
            yield exact("StringToNumber", text(word), out_type=dtype)
    for word in ["", " ", "1 2", "1f", "1e", ".", "+-1", "- 1", "1,5", "0x", "1_0", "1\0"]:
        yield exact("StringToNumber", text(word))
    for dtype in ("int32", "int64", "uint32", "uint64"):
        limits = np.iinfo(dtype)
        yield exact(
            "StringToNumber", text([[" 7 ", "007"], [str(limits.min), str(limits.max)]]), out_type=dtype
        )
        for word in [str(limits.max + 1), "+1", "-0", "1.0", "0x1", ""]:
            yield exact("StringToNumber", text(word), out_type=dtype)
    yield exact("StringToNumber", NONE)


def characters() -> Cases:
    mixed = text(
        ["", "Hello, Wörld", "ΟΔΟΣ ΣΑΣ İı ß ǅ ﬁ", " \t\v\f\r\n a b \u00a0 ", "A\0b", "😀", *MALFORMED]
    )
    for value in (mixed, text([["Ab "]]), NONE):
        yield exact("StringStrip", value)
        for unit in ("BYTE", "UTF8_CHAR"):
            yield exact("StringLength", value, unit=unit)
        for op, encoding in product(("StringLower", "StringUpper"), ("", "utf-8")):
            yield exact(op, value, encoding=encoding)
    yield exact("StringLower", text("a"), encoding="latin1")
    for pad in (False, True):
        yield exact("EncodeBase64", text(["", "a", "ab", "abc", b"\xfb\xff\xfe\x00"]), pad=pad)
    yield exact("DecodeBase64", text([["", "YQ", "YQ=="], ["YWI=", "-__-AA", "YR"]]))
    for word in ["Y", "YQ=", "Y===", "====", "YWJj====", "+/8=", "YQ==YQ==", "YW Jj", "YQ=a"]:
        yield exact("DecodeBase64", text(word))


def cutting() -> Cases:
    lines = text(["a b  c", "", " a,b ", ",", "é\tx\v", "a<><>b<"])
    for delimiter, skip_empty in product(["", " ", ", "], (False, True)):
        yield exact("StringSplit", lines, text(delimiter), skip_empty=skip_empty)
    for separator, most in product(["", " ", "<>"], (-1, 0, 1, 2)):
        yield exact("StringSplitV2", lines, text(separator), maxsplit=most)
    for op in ("StringSplit", "StringSplitV2"):
        for value, by in [(NONE, text(" ")), (text("a"), text(" ")), (lines, text([" "]))]:
            yield exact(op, value, by)
    for unit in ("BYTE", "UTF8_CHAR"):
        for position, length in [
            *product((0, 2, -2), (0, 1, 9, -1)),
            (4, 1),
            (5, 1),
            (-4, 2),
            (-5, 2),
            (99, 0),
        ]:
            yield exact("Substr", text(["abcd", "é€😀x"]), position, length, unit=unit)
        for position in (0, 1, -1):
            yield exact("Substr", text(MALFORMED), position, 1, unit=unit)
    words = text([["abc", "def"], ["ghi", "jkl"]])
    for value, at in [(words, [0, 1]), (words, [[0], [1]]), (words, [[0, 1], [2, 3]]), (text("abc"), [0, 1])]:
        yield exact("Substr", value, array(at, "i64"), array(at, "i64") + 1)
    yield exact("Substr", words, [0, 1, 2], [1, 1, 1])
    yield exact("Substr", words, [0, 1], 1)
    yield exact("Substr", words.reshape(2, 2, 1), [0, 1], [1, 1])
    yield exact("Substr", NONE, 0, 1)


def joining() -> Cases:
    yield exact("StringJoin", (text(["a", "b"]), text("-"), text(["", "c"])), separator=", ")
    for parts in [(["a", "b"], ["c"]), ("a", "b"), ([], "a"), ([["a"]],)]:
        yield exact("StringJoin", tuple(map(text, parts)))
    cube = count(2, 3, 2, dtype="string")
    axes: Any
    for axes in (0, -1, [], [0, 2], [2, 0], [2, 1, 0], [1, -2], 3, [[1]]):
        yield exact("ReduceJoin", cube, axes, separator="-")
    yield exact("ReduceJoin", cube, [1], keep_dims=True)
    for axes in (0, 1):
        yield exact("ReduceJoin", count(2, 0, dtype="string"), axes, separator="-")
    rows = text([["", "a"], ["b", ""], ["c", "d"]])
    for ids in ([1, 1, 1], [2, 0, 2], [[0, 1], [1, 0], [0, 0]], [0, 3, 0], [0, -1, 0], [0, 1]):
        yield exact("UnsortedSegmentJoin", rows, array(ids, "i32"), 3, separator="+")
    yield exact("UnsortedSegmentJoin", rows, array([0, 0, 1], "i64"), array(2, "i64"))
    yield exact("UnsortedSegmentJoin", rows, array([0, 0, 1], "i64"), -1)

    def ngrams(data: Array, splits: Array, widths: list[int], pad: int, short: bool) -> Any:
        marks = {"separator": "|", "left_pad": "<", "right_pad": ">"}
        sizes = {"ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": short}
        return exact("StringNGrams", data, splits, **marks, **sizes)

    words = text(["a", "b", "", "d", "e"])
    for widths, pad, short in product(([1, 2], [5]), (0, 1, -1), (False, True)):
        yield ngrams(words, array([0, 4, 4, 5], "i64"), widths, pad, short)
    for splits in ([0, 5], [1, 5], [0, 4], [0, 6, 5], []):
        yield ngrams(words, array(splits, "i32"), [3], 9, False)
    yield ngrams(NONE, array([0, 0], "i64"), [2], 1, False)
    yield ngrams(words, array([0, 5], "i64"), [0], 0, False)


def patterns() -> Cases:
    texts = text(["", "ab 12_é٣", "a{,2}]-\v\n.K", "Aαb\n", b"a\xff\xed\xa0\x80"])
    valid = r"""
        \d+ \D \w+ \W \s \S+ \b \B . (?s). \C ^ $ (?m)^|$ \A.|.\z a* a*? (?U)\w+ x| a|ab (?i)[a-k] (?i:A)b
        (?i)a(?-i)B [[:alpha:]]+ [[:^space:]] [^[:punct:]\d] [^a] []a] [^]a] [a\-z] [+-] [\d-a] [a&&b] [[a]
        [\W\d] [^\W] \pL+ \PL \p{Greek} \p{^Latin} [\p{Nd}x] \pC a{,2} { a{1 \d{2} \w{1,}? \w{01} \Qa{,\E2
        \Q.K \x61 \x{3b1} \141 \v \_ \< \0 (?P<n>a)(?P<m>b) (?) () ^* [\x{80}-\x{e000}]
    """.split()
    for pattern in [*valid, "", "# ", "[" + "".join("\\" + c for c in punctuation) + "]"]:
        yield exact("StaticRegexReplace", texts, pattern=pattern, rewrite=r"(\0)")
    invalid = r"""
        ( ) [a [z-a] a** a{2}{3} * a|+ a{1001} a{2,1} \1 \8 \ \e \Z \u0041 \xg (?=a) (?<!a) (?x)a (?i-)
        (?P<>a) (?<m>a) [a[:word1:]] \p{Nope} \p{greek} \p{Letter} [\b] a++
    """.split()
    for pattern in invalid:
        yield exact("RegexFullMatch", text("a"), text(pattern))
    keras = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
    yield exact("StaticRegexReplace", text([punctuation, "It's a dog-day, é!"]), pattern=keras, rewrite="")
    for rewrite, everywhere in product([r"\2\1", r"$1\\", r"\3", r"x\ny", "x\\"], (False, True)):
        arguments = text([["ab a", "c"]]), text("(a)(b)?"), text(rewrite)
        yield exact("RegexReplace", *arguments, replace_global=everywhere)
    yield exact("StaticRegexReplace", texts, pattern="b*", rewrite="-", replace_global=False)
    yield exact("RegexReplace", texts, text(["a"]), text(""))
    for pattern in ("a|ab", "a.*", "(?i)ab", "", "(?m)ab$", r"\C*"):
        words = text(["", "a", "ab", "AB", "ab\n", b"a\xff"])
        yield exact("RegexFullMatch", words, text(pattern))
        yield exact("StaticRegexFullMatch", words, pattern=pattern)


def encodings() -> Cases:
    sample = "a\té€😀\ufffd"
    encoded = {
        "UTF-8": [sample, "", "\ufeffa", *MALFORMED],
        "UTF-16-BE": [sample.encode("utf-16-be"), b"\xd8\0\0a", b"\xdc\0", b"\0a\0", b"\xd8\0", b"\xd8\0\0"],
        "utf-16le": [sample.encode("utf-16-le"), b"\xff\xfea\0"],
        # The byte order of a string of several characters leaks into the next, so that one is last.
        "UTF-16": [b"\xfe\xff\0a", b"\0a", b"\xff\xfea\0b\0"],
        "UTF-32-BE": [sample.encode("utf-32-be"), b"\0\x11\0\0\0\0\xd8\0", b"\0\0\0a\0\0"],
        "UTF-32LE": [sample.encode("utf-32-le")],
        "UTF-32": [b"\xff\xfe\0\0a\0\0\0", b"\0\0\0a"],
        "US-ASCII": [b"a\xe9"],
        "ISO-8859-1": [b"a\x80\xe9"],
    }
    for name, texts in encoded.items():
        yield exact("UnicodeDecodeWithOffsets", text(texts), input_encoding=name)
        yield exact("UnicodeTranscode", text(texts), input_encoding=name, output_encoding="UTF-8")
    for first in (b"\xfe\xff\0a", b"\0a", b""):
        yield exact("UnicodeDecode", text([first, b"\xff\xfea\0"]), input_encoding="UTF-16")
    outputs = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
    for errors, controls, value in product(
        ("replace", "ignore", "strict"), (False, True), ([[sample]], MALFORMED[:3])
    ):
        attrs = {"input_encoding": "utf8", "errors": errors, "replace_control_characters": controls}
        yield exact("UnicodeDecodeWithOffsets", text(value), replacement_char=63, **attrs)
        yield exact("UnicodeTranscode", text(value), output_encoding=outputs[1 + controls], **attrs)
    for value in (text(sample), NONE):
        yield exact("UnicodeDecode", value, input_encoding="UTF-8")
    yield exact("UnicodeDecode", text(MALFORMED), input_encoding="UTF-8", Tsplits="int32")
    yield exact("UnicodeDecode", text("a"), input_encoding="UTF-8", replacement_char=-1)
    good, bad = (
        array([ord(c) for c in sample], "i32"),
        array([97, -1, 0x110000, 0xD800, 0xFFFE, 0xFDD0], "i32"),
    )
    for output, errors, codes in product(outputs, ("replace", "ignore", "strict"), (good, bad)):
        yield exact("UnicodeEncode", codes, array([0, 2, 2, 6], "i64"), output_encoding=output, errors=errors)
    for splits in ([0, 6], [1, 6], [0, 5], [0, 7, 6], []):
        yield exact("UnicodeEncode", good, array(splits, "i32"), output_encoding="UTF-8")


def cases() -> Cases:
    for group in (hashes, writing, reading, characters, cutting, joining, patterns, encodings):
        yield from group()
