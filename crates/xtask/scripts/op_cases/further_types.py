"""One small case for each type that an op's kernel takes and that the op's own family leaves out."""

import importlib
from typing import Any, Callable, Iterator

from . import DTYPES, Case, Cases, array, close, const, count, exact, ids, kernel_types, noise

FAMILIES = "activation binary cast complex gather layout logic matmul reduce shape slice unary".split()
QUANTIZED = [name for name in DTYPES if name.startswith("q")]


def arithmetic(t: str) -> Iterator[Case]:
    x, y = count(2, 2, dtype=t), count(2, dtype=t, start=2)
    for op in "Add Equal NotEqual Less Greater Maximum Minimum BiasAdd BiasAddV1".split():
        yield close(op, x, y)
    yield close("AddN", (y, y))
    yield exact("ApproximateEqual", y, y)
    yield close("ClipByValue", x, count(dtype=t, start=2), count(dtype=t, start=3))
    for op in "Relu Relu6 LeakyRelu L2Loss Rint".split():
        yield close(op, noise(4, dtype=t) if t not in ("string", "qu8", "qu16") else y)
    yield close("CheckNumerics", y, message="checked")
    for op in "Sum Prod Mean Max Min Cumsum Cumprod".split():
        yield close(op, x, 1)
    yield exact("TopKV2", x, 1)
    for op in ("MatMul", "BatchMatMul", "BatchMatMulV2"):
        yield close(op, x, x)
    yield close("BatchMatMulV3", x, x, Tout=DTYPES[t])
    yield close("Einsum", (x, y), equation="ij,j->i")
    start, limit, step = (const(v, t) if t != "string" else y for v in (1, 6, 2))
    yield close("Range", start, limit, step)
    yield close("LinSpace", start, limit, 3)


def movement(t: str) -> Iterator[Case]:
    x, v, s = count(2, 2, dtype=t), count(2, dtype=t, start=5), count(dtype=t, start=9)
    yield exact("BroadcastTo", v, [2, 2])
    yield exact("ConcatV2", (v, v), 0)
    yield exact("Fill", [2], s)
    yield exact("GatherNd", v, ids([[1]]))
    yield exact("GatherV2", v, ids([1]), 0)
    yield exact("MatrixBandPart", x, 0, -1)
    yield exact("MirrorPad", v, [[1, 0]], mode="REFLECT")
    yield exact("OneHot", ids(1), 2, s, count(dtype=t))
    yield exact("OnesLike", v)
    yield exact("Pack", (s, s))
    yield exact("Pad", v, [[1, 0]])
    yield exact("PadV2", v, [[0, 1]], s)
    yield exact("ReverseV2", v, [0])
    yield exact("SelectV2", array([True, False], "bool"), v, s)
    yield exact("Slice", v, [1], [1])
    yield exact("Split", 0, v, num_split=2)
    yield exact("StridedSlice", v, [1], [2], [1])
    yield exact("Transpose", x, [1, 0])
    yield exact("Unpack", v, num=2)
    yield exact("ZerosLike", v)


def cases() -> Cases:
    own = [case for family in FAMILIES for case in importlib.import_module(f"op_cases.{family}").cases()]
    covered = {(case.op, o.value.dtype) for case in own for o in case.operands() if not o.constant}
    attr: dict[str, Any] = {
        "GatherNd": "Tparams",
        "GatherV2": "Tparams",
        "Range": "Tidx",
        "BatchMatMulV3": "Tout",
    }
    make: Callable[[str], Iterator[Case]]
    for make in (arithmetic, movement):
        for t in DTYPES:
            for case in make(t):
                is_new = (case.op, count(dtype=t).dtype) not in covered
                if is_new and t in kernel_types(case.op, attr.get(case.op, "T")):
                    yield case
    for t in QUANTIZED:
        yield exact("Cast", count(2, dtype=t), DstT=DTYPES["f32"])
        yield exact("Cast", array([1.5, 100]), DstT=DTYPES[t])
    for a, b, out in [
        ("bf16", "i8", "bf16"),
        ("u8", "bf16", "bf16"),
        ("u8", "i8", "i32"),
        ("u8", "u8", "i32"),
    ]:
        yield close("BatchMatMulV3", count(1, 2, dtype=a, start=99), count(2, 1, dtype=b), Tout=DTYPES[out])
    yield exact("Add", array([[b""], [b"a\0"]], "string"), array([b"", b"bc"], "string"))
