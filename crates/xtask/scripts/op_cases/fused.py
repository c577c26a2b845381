"""Ops that TensorFlow's own optimizers make out of several, and the batch norm of its first releases."""

import inspect
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from . import FLOATS, Cases, count, noise, summed

PLAIN: dict[str, Any] = {"strides": [1, 1, 1, 1], "padding": "VALID"}
ACTIVATIONS = [[], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]]


def expose(op: str, producer: int | None = None) -> None:
    """Adds to `tf.raw_ops` an op that is private, needs known ranks, or is only for old graphs."""

    def make(**arguments: Any) -> Any:
        if producer:
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": producer}))
        if "paddings" in arguments:
            arguments["input"].set_shape([None] * 4)
            arguments["paddings"].set_shape([4, 2])
        return op_def_library.apply_op(op, **{**defaults, **arguments})

    definition, defaults = op_def_registry.get(op), {}
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    for attr in definition.attr:
        if attr.HasField("default_value") and attr.name not in inferred:
            kind = attr.default_value.WhichOneof("value")
            defaults[attr.name] = (
                list(attr.default_value.list.i) if kind == "list" else getattr(attr.default_value, kind)
            )
    inputs = [inspect.Parameter(arg.name, inspect.Parameter.KEYWORD_ONLY) for arg in definition.input_arg]
    make.__signature__ = inspect.Signature(inputs)  # type: ignore[attr-defined]
    setattr(tf.raw_ops, op, make)


def padded() -> Cases:
    """Each has one image, since the kernel wrongly gives every image of a batch the result of the first."""
    image, kernel, amounts = noise(1, 3, 4, 2), noise(2, 3, 2, 2), [[0, 0], [1, 2], [2, 0], [0, 0]]
    for mode, padding, stride in [("REFLECT", "VALID", 1), ("SYMMETRIC", "SAME", 2), ("REFLECT", "SAME", 6)]:
        attrs: dict[str, Any] = {"mode": mode, "padding": padding, "strides": [1, stride, stride, 1]}
        yield summed("FusedPadConv2D", image, amounts, kernel, **attrs)
        for align in (False, True):
            yield summed(
                "FusedResizeAndPadConv2D", image, [4, 3], amounts, kernel, resize_align_corners=align, **attrs
            )
    attrs, amounts = {"mode": "REFLECT", **PLAIN}, [[0, 0], [1, 0], [0, 0], [0, 0]]
    for dtype in FLOATS[1:]:
        image, kernel = noise(1, 2, 2, 1, dtype=dtype), noise(2, 2, 1, 2, dtype=dtype)
        yield summed("FusedPadConv2D", image, amounts, kernel, **attrs)
        yield summed("FusedResizeAndPadConv2D", image, [4, 2], amounts, kernel, **attrs)
    for amounts in ([[0, 0], [2, 0], [0, 0], [0, 0]], [[0, 0], [0, 0], [0, 0], [1, 0]]):
        yield summed("FusedPadConv2D", noise(1, 2, 2, 2), amounts, noise(1, 1, 2, 1), **attrs)


def with_epilogues() -> Cases:
    image, kernel, bias = noise(1, 3, 3, 2), noise(2, 2, 2, 3), noise(3)
    statistics = bias, noise(3, seed=1), noise(3, seed=2), count(3) / 4
    for activation in ACTIVATIONS:
        for first, args in [("BiasAdd", (bias,)), ("FusedBatchNorm", statistics)]:
            attrs = {"fused_ops": [first, *activation], "num_args": len(args), **PLAIN}
            yield summed("_FusedConv2D", image, kernel, args, (), **attrs)
    for activation in [*ACTIVATIONS, ["Tanh"], ["Sigmoid"]]:
        attrs = {"fused_ops": ["BiasAdd", *activation], "leakyrelu_alpha": 0.5}
        yield summed("_FusedMatMul", noise(2, 4), noise(4, 3), (bias,), **attrs)
    attrs = {"fused_ops": ["BiasAdd"]}
    yield summed(
        "_FusedMatMul", noise(4, 2), noise(3, 4), (bias,), transpose_a=True, transpose_b=True, **attrs
    )
    yield summed("_FusedMatMul", noise(2, 4), noise(3, 3), (bias,), **attrs)
    for dtype in ("f64", "f16"):
        x, weights, one = (
            noise(1, 1, 2, 2, dtype=dtype),
            noise(1, 1, 2, 3, dtype=dtype),
            (noise(3, dtype=dtype),),
        )
        if dtype == "f64":
            yield summed("_FusedConv2D", x, weights, one, (), num_args=1, **attrs, **PLAIN)
        else:
            yield summed("_FusedMatMul", x[0, 0], weights[0, 0], one, **attrs)


def global_normalization() -> Cases:
    for dtype, scales in [("f32", True), ("f32", False), ("f64", True), ("f16", True)]:
        mean, beta, gamma = (noise(3, dtype=dtype, seed=seed) for seed in range(3))
        operands = noise(2, 1, 2, 3, dtype=dtype), mean, count(3, dtype=dtype), beta, gamma
        attrs = {"variance_epsilon": 0.25, "scale_after_normalization": scales}
        yield summed("BatchNormWithGlobalNormalization", *operands, **attrs)
    yield summed("BatchNormWithGlobalNormalization", operands[0][0], *operands[1:], **attrs)


def cases() -> Cases:
    for op in ("_FusedConv2D", "_FusedMatMul", "FusedPadConv2D", "FusedResizeAndPadConv2D"):
        expose(op)
    expose("BatchNormWithGlobalNormalization", producer=8)
    yield from padded()
    yield from with_epilogues()
    yield from global_normalization()
