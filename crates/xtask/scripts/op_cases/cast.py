"""Changes of element type."""

from . import DTYPES, FLOATS, INTEGERS, REALS, Cases, array, count, edges, exact


def cases() -> Cases:
    for source in [*REALS, "bool"]:
        for target in [*REALS, "bool"]:
            if source in FLOATS and target in INTEGERS:
                # Out of the target's range the result depends on the processor.
                negative = [] if target.startswith("u") else [-1.5, -2.75, -128]
                x = array([0, -0.0, 0.75, -0.75, 1.5, 2.5, 127, *negative], source)
            else:
                x = edges(source)
            yield exact("Cast", x, DstT=DTYPES[target])
    ties = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 0.1, -0.7, 65519, 65520, 1e30]
    for source, target in [("f32", "f16"), ("f32", "bf16"), ("f64", "f32"), ("f64", "f16"), ("f32", "f64")]:
        for truncate in (False, True):
            yield exact(
                "Cast", array([*ties, *edges(source)], source), DstT=DTYPES[target], Truncate=truncate
            )
    yield exact("Cast", array([2**24 + 1, 2**53 + 1, -(2**40), 2**32 + 5], "i64"), DstT=DTYPES["f32"])
    yield exact("Cast", array([2**32 + 5, -(2**31) - 1, 300], "i64"), DstT=DTYPES["i32"])
    yield exact("Cast", array([1.5, -2.5]), DstT=DTYPES["i32"], Truncate=True)
    yield exact("Cast", count(0, 2), DstT=DTYPES["i32"])
    for source, target in [
        ("f32", "i32"),
        ("u8", "i8"),
        ("i32", "u8"),
        ("f64", "u32"),
        ("i16", "i32"),
        ("u8", "f32"),
    ]:
        for shape in [(2, 2), (4,), (0, 4), ()]:
            yield exact("Bitcast", count(*shape, dtype=source, start=60), type=DTYPES[target])
