"""Losses, and the decoding of sequences."""

from . import FLOATS, INF, NAN, Cases, array, noise, summed


def cases() -> Cases:
    dense, sparse = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"
    for dtype in FLOATS:
        yield summed(dense, noise(2, 3, dtype=dtype), array([[0, 1, 0], [0.5, 0.25, 0.25]], dtype))
        yield summed(sparse, noise(2, 3, dtype=dtype), array([2, 0], "i64"))
    for logits, labels in [
        ((2, 3), (1, 3)),
        ((2, 1), (3,)),
        ((2, 3), (2, 2)),
        ((3,), (3,)),
        ((0, 3), (0, 3)),
    ]:
        yield summed(dense, noise(*logits), abs(noise(*labels, seed=1)) / 4)
    extreme = array([[1000, -1000], [-INF, 0], [-INF, 0], [INF, 0], [NAN, 0]])
    yield summed(dense, extreme, array([[0, 1], [0, 1], [1, 0], [1, 0], [0, 1]]))
    yield summed(sparse, extreme, array([1, 1, 0, 0, 1], "i32"))
    for classes in ([3, 0], [0, -1], [0], [[0, 1]]):
        yield summed(sparse, noise(2, 3), array(classes, "i32"))
    for shape in [(0, 3), (0, 0), (1, 0)]:
        yield summed(sparse, noise(*shape), array([0] * shape[0], "i32"))
    op = "CTCGreedyDecoder"
    for merge in (False, True):
        for blank in (-1, 0, -3, 3):
            yield summed(op, noise(7, 3, 3), array([7, 0, 5], "i32"), merge_repeated=merge, blank_index=blank)
    yield summed(op, noise(3, 1, 2, dtype="f64"), array([3], "i32"))
    yield summed(op, array([[[1, 1, 1]], [[0, 2, 2]], [[-INF] * 3]]), array([3], "i32"))
    for lengths in ([4], [1, 1], [-1]):
        yield summed(op, noise(3, 1, 2), array(lengths, "i32"))
    for steps, batch, depth in [(0, 1, 2), (2, 0, 2), (2, 1, 0)]:
        yield summed(op, noise(steps, batch, depth), array([steps] * batch, "i32"))
