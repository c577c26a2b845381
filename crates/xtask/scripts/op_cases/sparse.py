"""Ops on sparse tensors."""

from __future__ import annotations

from itertools import product
from typing import Any

from . import COMPLEX, INF, NAN, REALS, Array, Cases, array, close, count, exact, noise, wide
from .strings import text

NUMBERS = REALS + COMPLEX
PLAIN = [*NUMBERS, "bool", "string"]
QUANTIZED = ["qi8", "qu8", "qi16", "qu16", "qi32"]
ORDERED, SHUFFLED = [[0, 1], [0, 3], [2, 0]], [[2, 0], [0, 3], [0, 1]]
REPEATED, OUTSIDE, NEGATIVE = [[0, 1], [0, 1], [2, 0]], [[0, 1], [0, 3], [3, 0]], [[-1, 0], [0, 1], [2, 0]]
CUBE = [[0, 0, 1], [0, 2, 0], [0, 2, 1], [1, 0, 1]]
Parts = tuple[Array, Array, Array]


def longs(values: Any) -> Array:
    return array(values, "i64")


def sparse(indices: Any = ORDERED, shape: Any = (3, 4), dtype: str = "f32", values: Any = None) -> Parts:
    values = count(len(indices), dtype=dtype) if values is None else values
    return longs(indices).reshape(len(indices), len(shape)), values, longs(shape)


def lists(*tensors: Parts) -> list[tuple[Array, ...]]:
    """All the indices, all the values and all the shapes."""
    return [tuple(tensor[part] for tensor in tensors) for part in range(3)]


def layout() -> Cases:
    def to_dense(parts: Parts, **attrs: Any) -> Any:
        return exact("SparseToDense", parts[0], parts[2], parts[1], parts[1][:1].reshape(()), **attrs)

    for dtype in QUANTIZED:
        yield to_dense(sparse([[0], [2]], [4], dtype))
    for dtype in PLAIN:
        x = sparse([[2], [0]], [3], dtype)
        yield to_dense(x, validate_indices=False)
        yield exact("SparseReorder", *x)
        yield exact("SparseFillEmptyRows", *x, count(dtype=dtype, start=9))
        yield exact("SparseConcat", *lists(x, x), concat_dim=0)
        yield exact("SparseSlice", *x, wide([1]), wide([2]))
        yield exact("SparseSplit", wide(0), *x, num_split=2)
    for indices, validate in product((ORDERED, SHUFFLED, REPEATED, OUTSIDE, NEGATIVE), (False, True)):
        yield to_dense(sparse(indices), validate_indices=validate)
    at: Any
    for at, shape in [
        (1, [3]),
        ([0, 2], [3]),
        ([], [0]),
        ([0], [2, 2]),
        ([0], [-1]),
        ([[]], []),
        ([[[0]]], [1]),
    ]:
        yield exact("SparseToDense", array(at, "i32"), shape, array(5), array(-1))
    yield exact("SparseToDense", array([0, 1], "i32"), [3], count(3), array(0))
    for x in map(sparse, (ORDERED, SHUFFLED, REPEATED, OUTSIDE, NEGATIVE, [])):
        yield exact("SparseReorder", *x)
        yield exact("SparseFillEmptyRows", *x, array(9))
        yield exact("SparseReshape", x[0], x[2], wide([2, -1, 3]))
        yield exact("SparseSlice", *x, wide([0, 1]), wide([9, 2]))
    yield exact("SparseFillEmptyRows", *sparse([], (0, 2)), array(9))
    yield exact("SparseFillEmptyRows", *sparse(CUBE, (3, 3, 2)), array(9))
    yield exact("SparseFillEmptyRows", *sparse(), array([9]))
    yield exact("SparseReorder", *sparse(values=count(2)))
    for shape in ([12], [3, 4], [-1], [-1, -1], [5, -1], [13], [-2, -6], [0, -1]):
        yield exact("SparseReshape", longs(SHUFFLED), longs([3, 4]), wide(shape))
    for shape in ([-1, 2], [0, 5], [0, -1]):
        yield exact("SparseReshape", sparse([])[0], longs([0, 4]), wide(shape))
    for axis in (0, 1, -1, 2):
        yield exact("SparseConcat", *lists(sparse(), sparse([]), sparse(SHUFFLED)), concat_dim=axis)
        yield exact("SparseConcat", *lists(sparse(), sparse([[1, 1]], (3, 2))), concat_dim=axis)
        for pieces in (1, 3, 4):
            yield exact("SparseSplit", wide(axis), *sparse(SHUFFLED), num_split=pieces)
    for start, size in [([1, 0], [2, 4]), ([5, 0], [1, 1]), ([0, 0], [0, 4]), ([0], [1]), ([0, 0], [-1, 1])]:
        yield exact("SparseSlice", *sparse(), wide(start), wide(size))


def arithmetic() -> Cases:
    reductions = ["SparseReduce" + kind for kind in ("Sum", "Max", "SumSparse", "MaxSparse")]
    for dtype in NUMBERS:
        x, dense = sparse([[0, 0], [0, 1]], (2, 2), dtype), count(2, 2, dtype=dtype, start=2)
        threshold = array(3, {"c64": "f32", "c128": "f64"}.get(dtype, dtype))
        yield exact("SparseAdd", *x, *x, threshold)
        yield exact("SparseTensorDenseAdd", *x, dense)
        yield exact("SparseTensorDenseMatMul", *x, dense, adjoint_a=True, adjoint_b=True)
        for op in ("Add", "Mul", "Div"):
            yield close("SparseDenseCwise" + op, x[0], x[1] + x[1] + x[1], x[2], dense)
        for op in reductions:
            yield exact(op, *x, 1)
        yield close("SparseSoftmax", *x)
    other = sparse([[0, 1], [1, 1], [2, 0]], values=array([-1, 0, NAN]))
    for b, least in [
        (other, 0),
        (other, 0.5),
        (sparse([]), 9),
        (sparse(SHUFFLED), 0),
        (sparse(shape=(3, 5)), 0),
    ]:
        yield exact("SparseAdd", *sparse(), *b, array(least))
    for x in map(sparse, (SHUFFLED, REPEATED, OUTSIDE, NEGATIVE, [])):
        yield exact("SparseTensorDenseAdd", *x, noise(3, 4))
        yield exact("SparseTensorDenseMatMul", *x, noise(4, 2))
        yield exact("SparseDenseCwiseMul", *x, noise(3, 1))
        yield close("SparseSoftmax", *x)
    indices, values, shape = sparse()
    yield exact("SparseTensorDenseAdd", indices.astype("int32"), values, shape.astype("int32"), noise(3, 4))
    yield exact("SparseTensorDenseAdd", *sparse(), noise(1, 4))
    for flip_a, flip_b in product((False, True), repeat=2):
        for dense in (noise(4, 3), noise(3, 4), noise(4, 0)):
            x = (indices.astype("int32"), values, shape)
            yield exact("SparseTensorDenseMatMul", *x, dense, adjoint_a=flip_a, adjoint_b=flip_b)
    yield exact(
        "SparseTensorDenseMatMul", *sparse(values=array([2048, 1, 1], "f16")), count(4, 1, dtype="f16")
    )
    for dense in (
        array(0),
        array([INF, NAN, 1, -2]),
        array([1, 1, -0.0, 1]),
        noise(3, 4),
        noise(1, 3, 4),
        noise(3),
    ):
        yield close("SparseDenseCwiseDiv", *sparse(), dense)
    yield exact("SparseDenseCwiseDiv", *sparse(values=array([-7, 7, -1], "i32")), array(2, "i32"))
    yield exact("SparseDenseCwiseAdd", *sparse([[0, 1]], (1, 2)), noise(2, 2))
    cube = sparse(CUBE[::-1], (2, 3, 2), values=array([-1, -2, -4, 8]))
    axes: Any
    for at, (axes, keep) in enumerate(product((0, [-1], [2, 0], [0, 1, 2], [], [1, 1], 3), (False, True))):
        for op in (reductions[at // 2 % 2], reductions[3 - at // 2 % 2]):
            yield exact(op, *cube, axes, keep_dims=keep)
    for op in reductions:
        yield exact(op, *sparse([]), 1)
        yield exact(op, *sparse(REPEATED), 1)
    yield exact("SparseReduceSum", *sparse(OUTSIDE), 1)
    yield close("SparseSoftmax", *sparse(CUBE, (2, 3, 2), values=array([1000, -INF, 1, INF])))
    yield close("SparseSoftmax", *sparse([[0]], [1]))


def counting() -> Cases:
    bins = array([1, 1, 5], "i32")
    for dtype in ("f32", "f64", "i32", "i64"):
        yield exact("SparseBincount", *sparse(values=bins), 2, count(3, dtype=dtype))
    for binary, weights in product((False, True), (count(0), count(3))):
        for x in (sparse(values=bins), sparse([[0], [1], [3]], [4], values=bins)):
            yield exact("SparseBincount", *x, 6, weights, binary_output=binary)
    for x, size in [(sparse(values=longs([0, 1, 0])), 0), (sparse(values=longs([0, 1, 0])), -1)]:
        yield exact("SparseBincount", *x, wide(size), count(0))
    yield exact("SparseBincount", *sparse(OUTSIDE, values=bins), 2, count(0))
    yield exact("SparseBincount", *sparse([[0]], [4], values=array([-1], "i32")), 2, count(0))


def crosses() -> Cases:
    words, numbers = sparse(dtype="string"), sparse(values=longs([-5, 1 << 40, 7]))
    names, ids = text([["a", "b"], ["c", "d"], ["", "f"]]), longs([[1], [-2], [3]])
    for tensors, dense in [
        ((words, numbers), (names,)),
        ((words,), (ids,)),
        ((), (names, names)),
        ((sparse([], dtype="string"),), (names,)),
        ((sparse(SHUFFLED, dtype="string"),), ()),
        ((words,), (names[:2],)),
    ]:
        columns = [*lists(*tensors), dense]
        for hashed, buckets in [(False, 0), (True, 0), (True, 10)]:
            kind = "int64" if hashed else "string"
            attrs = {
                "hash_key": 956888297470,
                "out_type": kind,
                "internal_type": "int64" if buckets == 0 else "string",
            }
            yield exact("SparseCross", *columns, hashed_output=hashed, num_buckets=buckets, **attrs)
        plain = {"hash_key": 0, "num_buckets": 0, "out_type": "string", "internal_type": "string"}
        yield exact("SparseCross", *columns, hashed_output=False, **plain)
        yield exact("SparseCrossV2", *columns, text("+"))
        # The strong hash takes a dense number for an address, and crashes.
        for strong in (False, True)[: 1 if any(column is ids for column in dense) else 2]:
            yield exact(
                "SparseCrossHashed", *columns, wide(1000 * strong), array(strong, "bool"), wide([-1, 2])
            )


def sets() -> Cases:
    a, b = array([[3, -1, 3], [7, 7, 7], [2, 0, 1]], "i32"), array([[3, 5], [7, 7], [9, 8]], "i32")
    x, y = (
        sparse(values=array([5, 3, 2], "i32")),
        sparse([[0, 0], [1, 0]], (3, 1), values=array([3, 4], "i32")),
    )
    for operation in ("a-b", "b-a", "intersection", "UNION", "xor"):
        yield exact("DenseToDenseSetOperation", a, b, set_operation=operation)
        yield exact("DenseToSparseSetOperation", a, *x, set_operation=operation)
        yield exact("SparseToSparseSetOperation", *x, *y, set_operation=operation)
    for dtype in ("i8", "i16", "i64", "u8", "u16", "string"):
        dense, one = count(1, 2, dtype=dtype, start=9), sparse([[0, 0]], (1, 1), dtype)
        yield exact("DenseToDenseSetOperation", dense, dense, set_operation="union")
        yield exact("DenseToSparseSetOperation", dense, *one, set_operation="union")
        yield exact("SparseToSparseSetOperation", *one, *one, set_operation="union")
        yield exact("SetSize", *one)
    for left, right in [(a, b[:2]), (a[0], b[0]), (a[:, :0], b), (a[:0], b[:0]), (a[:2, None], b[:2, None])]:
        yield exact("DenseToDenseSetOperation", left, right, set_operation="union")
    for indices in (ORDERED, SHUFFLED, REPEATED, OUTSIDE):
        x = sparse(indices, values=array([5, 5, 2], "i32"))
        yield exact("SetSize", *x)
        yield exact("DenseToSparseSetOperation", a, *x, set_operation="a-b")
    yield exact("SetSize", *sparse(REPEATED, dtype="i32"), validate_indices=False)
    yield exact("SetSize", *sparse(CUBE, (2, 3, 2), "i32"))
    yield exact("SetSize", *sparse([], dtype="i32"))

    def spelled(*words: str) -> Parts:
        indices = [[row, at] for row, word in enumerate(words) for at in range(len(word))]
        return sparse(indices, (len(words), 7), values=array([ord(c) for c in "".join(words)], "u8"))

    for normalize in (False, True):
        pair = *spelled("kitten", "", "ab", "", "ab"), *spelled("sitting", "abc", "", "", "ba", "x")
        yield exact("EditDistance", *pair, normalize=normalize)
    for dtype in PLAIN:
        truth = sparse([[0, 0], [0, 1]], (1, 2), values=count(2, dtype=dtype, start=2))
        yield exact("EditDistance", *sparse([[0, 0]], (1, 1), values=truth[1][1:]), *truth)
    yield exact("EditDistance", *sparse(values=array([NAN, 0, 0])), *sparse(values=array([NAN, 0, -0.0])))
    yield exact("EditDistance", *sparse(CUBE, (2, 3, 2)), *sparse([], (1, 4, 1)))
    yield exact("EditDistance", *sparse(OUTSIDE), *sparse())


def cases() -> Cases:
    for group in (layout, arithmetic, counting, crosses, sets):
        yield from group()
