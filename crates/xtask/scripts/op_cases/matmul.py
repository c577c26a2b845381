"""Matrix products and Einsum."""

from . import DTYPES, INF, NAN, Cases, array, noise, summed

EINSUMS: list[tuple[str, list[tuple[int, ...]]]] = [
    ("ij,jk->ik", [(2, 3), (3, 4)]),
    ("ij,kj->ki", [(2, 3), (4, 3)]),
    ("bij,bjk->bik", [(2, 2, 3), (2, 3, 2)]),
    ("abc,cde->abde", [(2, 2, 3), (3, 2, 2)]),
    ("abcd,cde->abe", [(1, 2, 2, 3), (2, 3, 4)]),
    ("aecd,abcd->acbe", [(1, 3, 2, 2), (1, 4, 2, 2)]),
    ("acbe,aecd->abcd", [(1, 2, 4, 3), (1, 3, 2, 2)]),
    ("...ij,...jk->...ik", [(2, 1, 2, 3), (3, 3, 2)]),
    ("...i,ij->...j", [(2, 2, 3), (3, 2)]),
    ("i...,i...->...", [(3, 2), (3,)]),
    ("i,i->", [(3,), (3,)]),
    ("i,j->ji", [(2,), (3,)]),
    ("ij,ij->ij", [(2, 3), (2, 3)]),
    ("ij,kl->il", [(2, 3), (2, 2)]),
    (",i->i", [(), (3,)]),
    ("iij,j->i", [(2, 2, 3), (3,)]),
    ("ij,jk->ik", [(2, 0), (0, 3)]),
    ("ijk->kij", [(2, 3, 2)]),
    ("ij->j", [(2, 3)]),
    ("ii->", [(3, 3)]),
    ("iji->ji", [(2, 3, 2)]),
    ("i->ii", [(3,)]),
    ("a...b->b...", [(2, 3, 2)]),
    ("...i->i", [(2, 3)]),
    ("ij,jk->ik", [(2, 3), (2, 3)]),
    ("ij,jk->ik", [(2, 1), (2, 3)]),
    ("bi,bi->b", [(1, 3), (2, 3)]),
    ("ij,jk->ik", [(2, 3, 1), (3, 2)]),
    ("ii->i", [(2, 3)]),
]


def cases() -> Cases:
    for dtype in ("f32", "f64", "f16", "bf16", "i32", "i64"):
        yield summed("MatMul", noise(2, 3, dtype=dtype), noise(3, 4, dtype=dtype))
        yield summed("BatchMatMulV2", noise(2, 1, 3, dtype=dtype), noise(3, 2, dtype=dtype))
        yield summed("Einsum", (noise(2, 3, dtype=dtype), noise(3, dtype=dtype)), equation="ij,j->i")
    for flip_a in (False, True):
        for flip_b in (False, True):
            a, b = (3, 2) if flip_a else (2, 3), (4, 3) if flip_b else (3, 4)
            yield summed("MatMul", noise(*a), noise(*b), transpose_a=flip_a, transpose_b=flip_b)
            for op in ("BatchMatMul", "BatchMatMulV2"):
                yield summed(op, noise(2, *a), noise(2, *b), adj_x=flip_a, adj_y=flip_b)
    for a, b in [
        ((1, 19), (19, 21)),
        ((7, 5), (5, 18)),
        ((0, 2), (2, 3)),
        ((2, 0), (0, 3)),
        ((2, 3), (2, 3)),
    ]:
        yield summed("MatMul", noise(*a), noise(*b))
    yield summed("MatMul", noise(3), noise(3, 2))
    yield summed("MatMul", array([[INF, 1], [NAN, 0], [0, 0]]), array([[0, 1], [1, -INF]]))
    for left, right in [((), ()), ((2, 1), (3,)), ((), (2,)), ((1,), (2,)), ((0,), (1,)), ((2,), (3,))]:
        for op in ("BatchMatMul", "BatchMatMulV2"):
            yield summed(op, noise(*left, 2, 3), noise(*right, 3, 2))
    yield summed("BatchMatMulV2", noise(3), noise(3, 2))
    yield summed("BatchMatMulV2", noise(2, 2, 3), noise(2, 1, 3))
    yield summed("BatchMatMulV3", noise(2, 2, 3), noise(3, 2), Tout=DTYPES["f32"])
    yield summed("BatchMatMulV3", noise(2, 3, dtype="i8") * 20, noise(3, 2, dtype="i8"), Tout=DTYPES["i32"])
    for equation, shapes in EINSUMS:
        yield summed("Einsum", tuple(noise(*s, seed=i) for i, s in enumerate(shapes)), equation=equation)
    for left_type, right_type in [("f32", "f32"), ("bf16", "f32"), ("f32", "bf16"), ("bf16", "bf16")]:
        x, y = noise(2, 3, dtype=left_type), noise(2, 3, dtype=right_type, seed=1)
        yield summed("SparseMatMul", x, y, transpose_b=True, a_is_sparse=True)
