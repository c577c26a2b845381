"""Holds `regraft transform` to the real Graph Transform Tool. Usage: transforms.py REGRAFT CORPUS [WORD]

Run it with TensorFlow 1.15, which has the tool. Both run each script, or those whose names hold WORD, and
TensorFlow runs the results. Where the tool breaks a graph, only ours is held to the original.
"""

import gzip
import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.tools.graph_transforms import TransformGraph

tf.logging.set_verbosity(tf.logging.ERROR)
REGRAFT, CORPUS = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.RandomState(0)
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)

FOLD = "fold_constants(ignore_errors=true)\n fold_batch_norms\n fold_old_batch_norms"
DEPLOY = f"strip_unused_nodes(type=float)\n remove_nodes(op=Identity, op=CheckNumerics)\n {FOLD}"
MOBILE = f"strip_unused_nodes(type=float)\n {FOLD}"


class Model(NamedTuple):
    graph: Any
    feeds: Dict[str, Any]
    outputs: List[str]


class Case(NamedTuple):
    name: str
    model: Model
    script: str
    # Ops that the model has, and that neither result may.
    gone: str = ""
    # How far our outputs may be from the tool's, as a share of the largest.
    tolerance: float = 1e-4
    # What must hold of our graph and the tool's.
    holds: Callable[[Any, Any], bool] = lambda ours, theirs: True
    # Whether the tool refuses the graph, or gives one that fails or computes something else.
    breaks: bool = False
    # Whether each loses something else. We may then be half as far again from the original as the tool.
    is_lossy: bool = False
    # The outputs' names afterwards.
    renamed: Optional[List[str]] = None


def draw(*shape: int) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def built(build: Callable[[Any], Any], *shape: int) -> Model:
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.placeholder(tf.float32, shape, "x")), "y")
    return Model(graph.as_graph_def(), {"x:0": draw(*shape)}, ["y:0"])


def edited(model: Model, edit: Callable[[Any], Any]) -> Model:
    graph = tf.GraphDef.FromString(model.graph.SerializeToString())
    edit(graph)
    return model._replace(graph=graph)


def frozen(name: str) -> Model:
    with np.load(str(CORPUS / name / "io.npz")) as arrays:
        feeds = {key[3:]: arrays[key] for key in arrays if key.startswith("in/")}
        outputs = [key[4:] for key in arrays if key.startswith("out/")]
    return Model(tf.GraphDef.FromString((CORPUS / name / "model.pb").read_bytes()), feeds, outputs)


def conv(x: Any, outputs: int = 4, padding: str = "SAME", size: int = 3) -> Any:
    return tf.nn.conv2d(x, draw(size, size, int(x.shape[3]), outputs) / 4, [1, 1, 1, 1], padding)


def convnet(x: Any) -> Any:
    x = tf.check_numerics(tf.identity(conv(x, 16)), "bad")
    scale = tf.rsqrt(tf.constant(draw(16) ** 2 + 1))
    x = tf.nn.relu(conv(x, 16) * scale + draw(16))
    x = tf.nn.fused_batch_norm(
        conv(x, 16), draw(16), draw(16), draw(16), draw(16) ** 2 + 1, is_training=False
    )[0]
    tf.reduce_sum(x, name="loss")
    x = tf.nn.max_pool(tf.nn.relu6(x), [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    return tf.nn.bias_add(tf.matmul(tf.reshape(x, [-1, 144]), -np.abs(draw(144, 20)) / 8), draw(20))


def old_batch_norm(graph: Any) -> None:
    graph.versions.producer = 8
    for node in graph.node:
        if node.op.startswith("FusedBatchNorm"):
            x, gamma, beta, mean, variance = node.input
            node.op, node.input[:] = "BatchNormWithGlobalNormalization", [x, mean, variance, beta, gamma]
            for name in set(node.attr) - {"T"}:
                del node.attr[name]
            node.attr["variance_epsilon"].f, node.attr["scale_after_normalization"].b = 1e-3, True


def strip_defaults(graph: Any) -> None:
    for node in graph.node:
        for name in "transpose_a", "data_format", "dilations", "use_cudnn_on_gpu":
            node.attr.pop(name, None)


def misname(graph: Any) -> None:
    for node in graph.node:
        if node.op == "Cast":
            node.op = "OldCast"
            node.attr["to"].CopyFrom(node.attr.pop("DstT"))


def rows(x: Any) -> Any:
    return tf.TensorArray(tf.float32, 2).write(0, x[1]).write(1, x[0]).stack()


def without_new_attribute(graph: Any) -> None:
    for node in graph.node:
        node.attr.pop("identical_element_shapes", None)


def branch(x: Any) -> Any:
    return tf.cond(tf.reduce_sum(x * x) < 0, lambda: tf.ones([2, 3]), lambda: tf.zeros([2, 3]) + 2) + x


def guarded(x: Any) -> Any:
    with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 100), [x])]):
        return -x


def on_devices(x: Any) -> Any:
    with tf.device("/cpu:0"):
        x = -x
    return tf.abs(x)


def called(x: Any) -> Any:
    return tf.function(lambda v: tf.tanh(v) * 2)(x)


def mirror(x: Any) -> Any:
    return tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT")


def resize(x: Any, **options: bool) -> Any:
    return tf.image.resize_bilinear(x, [9, 8], **options)


def depthwise_atrous(x: Any) -> Any:
    return tf.nn.depthwise_conv2d(x, draw(3, 3, 3, 1), [1, 1, 1, 1], "SAME", rate=[2, 2])


def ops(graph: Any) -> "Counter[str]":
    return Counter(node.op for node in graph.node)


def same(part: Callable[[Any], Any]) -> Callable[[Any, Any], bool]:
    """Whether the nodes of both graphs have the same names, and agree in this part."""

    def parts(graph: Any) -> Dict[str, Any]:
        return {node.name: part(node) for node in graph.node}

    return lambda ours, theirs: parts(ours) == parts(theirs)


def numbers(node: Any) -> Any:
    if node.op != "Const":
        return node.op
    value = tf.make_ndarray(node.attr["value"].tensor)
    # Where no element is positive, the tool ends the range at the least normal float and not at zero.
    return 0.0 if value.dtype == np.float32 and value.size == 1 and abs(value) < 1e-37 else value.tobytes()


def no_larger(ours: Any, theirs: Any) -> bool:
    # The tool drops the graph's versions, which take a few bytes.
    return bool(len(ours.node) <= len(theirs.node) and ours.ByteSize() <= theirs.ByteSize() * 1.001 + 8)


def zips_no_larger(ours: Any, theirs: Any) -> bool:
    sizes = [len(gzip.compress(graph.SerializeToString())) for graph in (ours, theirs)]
    return sizes[0] <= sizes[1] * 1.01


def is_sorted(ours: Any, _: Any) -> bool:
    place = {node.name: at for at, node in enumerate(ours.node)}
    return all(
        place[name.lstrip("^").split(":")[0]] < place[node.name] for node in ours.node for name in node.input
    )


def prints(graph: Any) -> Any:
    return {node.name: (list(node.input), dict(node.attr)) for node in graph.node if node.op == "Print"}


def same_prints(ours: Any, theirs: Any) -> bool:
    def attributes(graph: Any) -> Any:
        return {name: attrs for name, (_, attrs) in prints(graph).items()}

    return bool(prints(ours) and attributes(ours) == attributes(theirs))


def has_shape(name: str, sizes: List[int]) -> Callable[[Any, Any], bool]:
    def shape(graph: Any) -> Any:
        return [
            [dim.size for dim in node.attr["shape"].shape.dim] for node in graph.node if node.name == name
        ]

    return lambda ours, theirs: bool(shape(ours) == shape(theirs) == [sizes])


def single_transforms() -> Iterator[Case]:
    net, image = built(convnet, 2, 6, 6, 3), (1, 6, 7, 3)
    attributes, devices = same(lambda node: dict(node.attr)), same(lambda node: node.device)
    yield Case("defaults", edited(net, strip_defaults), "add_default_attributes", holds=attributes)
    yield Case("concat", built(lambda x: tf.concat([x, -x], -1), 2, 3), "backport_concatv2", "ConcatV2")
    arrays = edited(built(rows, 2, 3), without_new_attribute)
    yield Case("arrays", arrays, "backport_tensor_array_v3", "TensorArrayV3 TensorArrayWriteV3")
    looped = built(lambda x: tf.map_fn(tf.tanh, x), 2, 3)
    yield Case("arrays in a loop", looped, "backport_tensor_array_v3", "TensorArrayV3", breaks=True)
    sandwich = "SpaceToBatchND BatchToSpaceND"
    for padding in "SAME", "VALID":
        atrous = built(
            partial(tf.nn.atrous_conv2d, filters=draw(3, 3, 3, 2), rate=2, padding=padding), *image
        )
        yield Case(
            f"atrous {padding}",
            atrous,
            "fold_constants flatten_atrous_conv",
            sandwich,
            breaks=padding == "VALID",
        )
    yield Case(
        "atrous depthwise", built(depthwise_atrous, *image), "fold_constants flatten_atrous_conv", sandwich
    )
    yield Case("constants", net, "fold_constants", "Rsqrt Sum", holds=no_larger)
    yield Case(
        "batch norms", built(lambda x: conv(x) * draw(4), *image), "fold_batch_norms", "Mul", holds=no_larger
    )
    older = edited(net, old_batch_norm)
    yield Case("oldest batch norms", older, "fold_old_batch_norms", "BatchNormWithGlobalNormalization")
    twice = built(lambda x: tf.tanh(x + 1) * tf.tanh(x + 1), 2, 3)
    yield Case(
        "duplicates", twice, "merge_duplicate_nodes", holds=lambda a, b: ops(a) == ops(b) != ops(twice.graph)
    )
    yield Case("obfuscate", net, "obfuscate_names", holds=no_larger)
    for script in (
        "quantize_weights",
        "quantize_weights(minimum_size=16)",
        "round_weights",
        "round_weights(num_steps=7)",
    ):
        yield Case(script, net, script, tolerance=0, holds=same(numbers))
    yield Case(
        "attribute", net, "remove_attribute(attribute_name=data_format, op_name=Conv2D)", holds=attributes
    )
    yield Case("controls", built(guarded, 2, 3), "remove_control_dependencies strip_unused_nodes", "Assert")
    yield Case("controls of a branch", built(branch, 2, 3), "remove_control_dependencies", breaks=True)
    yield Case("remove", net, "remove_nodes(op=Identity, op=CheckNumerics)", "CheckNumerics", holds=no_larger)
    yield Case("remove in a branch", built(branch, 2, 3), "remove_nodes(op=Identity)", breaks=True)
    yield Case("remove with two inputs", twice, "remove_nodes(op=Mul, max_inputs=2)", "Mul")
    for script in (
        "remove_device",
        'set_device(device="/device:CPU:0")',
        'set_device(device="/cpu:*", if_default=true)',
    ):
        yield Case(script, built(on_devices, 2, 3), script, holds=devices)
    yield Case("rename op", twice, "rename_op(old_op_name=Mul, new_op_name=Maximum)", "Mul")
    script = "rename_op(old_op_name=OldCast, new_op_name=Cast) "
    script += "rename_attribute(old_attribute_name=to, new_attribute_name=DstT)"
    cast = edited(built(lambda x: tf.cast(x, tf.float64), 2, 3), misname)
    yield Case("rename in two steps", cast, script, "OldCast", holds=attributes)
    yield Case(
        "sort", edited(net, lambda graph: graph.node.reverse()), "sort_by_execution_order", holds=is_sorted
    )
    inner = net._replace(feeds={"Relu:0": draw(2, 6, 6, 16)})
    for arguments in (
        'type=float, shape="2,6,6,16"',
        'name=Relu, type_for_name=float, shape_for_name="2,6,6,16"',
    ):
        script = f"strip_unused_nodes({arguments})"
        yield Case(script, inner, script, "CheckNumerics Sum", holds=has_shape("Relu", [2, 6, 6, 16]))
    script = "insert_logging(op=Conv2D, op=Relu, prefix=Conv, show_op=true, show_name=true, "
    script += 'message="a, b", first_n=0)'
    yield Case("logging", net, script, holds=same_prints)
    for script, build, gone in [
        ("fuse_pad_and_conv", lambda x: conv(mirror(x)), "MirrorPad"),
        ("fuse_resize_and_conv", lambda x: conv(resize(x)), "ResizeBilinear"),
        (
            "fuse_resize_pad_and_conv",
            lambda x: conv(mirror(resize(x, align_corners=True)), 2, "VALID"),
            "MirrorPad",
        ),
    ]:
        yield Case(script, built(build, *image), script, f"Conv2D {gone}", holds=no_larger)
    centered = built(lambda x: conv(resize(x, half_pixel_centers=True)), *image)
    yield Case("fuse half-pixel centers", centered, "fuse_resize_and_conv", breaks=True)
    yield Case(
        "ignored error", twice, "remove_nodes(ignore_errors=true) merge_duplicate_nodes", holds=no_larger
    )
    yield Case(
        "eight bits",
        net,
        f"{DEPLOY} quantize_weights quantize_nodes",
        "Conv2D MatMul Relu MaxPool",
        is_lossy=True,
    )
    yield frozen_ranges()


def newer_transforms() -> Iterator[Case]:
    """The tool of 1.15 does not have these yet."""
    twice = built(lambda x: tf.tanh(x) * 2, 2, 3)
    yield Case(
        "rename node", twice, "rename_node(old_node_name=y, new_node_name=z)", breaks=True, renamed=["z:0"]
    )
    yield Case("inline", built(called, 2, 3), "inline_partitionedcall", "PartitionedCall", breaks=True)


def frozen_ranges() -> Case:
    model = built(lambda x: tf.matmul(x, draw(3, 4)), 2, 3)
    model = model._replace(graph=theirs_of(model, "quantize_nodes"))
    (name,) = (node.name for node in model.graph.node if node.op == "RequantizationRange")
    lines = [
        f"I0101 logging_ops.cc:79] ;{name}__print__;__requant_min_max:[{-i / 7}][{i / 5}]"
        for i in range(1, 41)
    ]
    (FOLDER / "ranges.log").write_text("\n".join(["unrelated", *lines]))
    script = f'freeze_requantization_ranges(min_max_log_file="{FOLDER / "ranges.log"}", max_percentile=20)'
    return Case("ranges", model, script, "RequantizationRange", 0, same(numbers))


def recipes() -> Iterator[Case]:
    for name in "kws_cnn", "kws_ds_cnn", "fsrcnn_x2", "utensor_mnist":
        model = frozen(name)
        yield Case(f"deploy {name}", model, DEPLOY, holds=no_larger)
        yield Case(f"mobile {name}", model, MOBILE, holds=no_larger)
        # We fold more batch norms than the tool, so there are other weights to round.
        yield Case(
            f"round {name}",
            model,
            f"{MOBILE} round_weights(num_steps=256)",
            "",
            0.01,
            zips_no_larger,
            is_lossy=True,
        )
        yield Case(
            f"quantize {name}",
            model,
            f"{MOBILE} quantize_weights obfuscate_names",
            "",
            0.01,
            no_larger,
            is_lossy=True,
        )


def names(tensors: Any) -> List[str]:
    return [name[:-2] if name.endswith(":0") else name for name in tensors]


def theirs_of(model: Model, script: str) -> Any:
    return TransformGraph(model.graph, names(model.feeds), names(model.outputs), [script])


def ours_of(model: Model, script: str) -> Any:
    (FOLDER / "in.pb").write_bytes(model.graph.SerializeToString())
    flags = {"in_graph": FOLDER / "in.pb", "out_graph": FOLDER / "out", "transforms": script}
    flags.update(inputs=",".join(model.feeds), outputs=",".join(model.outputs))
    np.savez(str(FOLDER / "in.npz"), **model.feeds)
    line = [
        REGRAFT,
        "transform",
        f"--feed={FOLDER / 'in.npz'}",
        *(f"--{key}={value}" for key, value in flags.items()),
    ]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "lossy" not in done.stdout or "output error" in done.stdout, (
        "a lossy run does not tell its output error"
    )
    return tf.GraphDef.FromString((FOLDER / "out").read_bytes())


def run(graph: Any, model: Model) -> Any:
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        # Importing writes the default attributes into the graph that it is given.
        tf.import_graph_def(tf.GraphDef.FromString(graph.SerializeToString()), name="")
        return session.run(model.outputs, model.feeds)


def distance(found: Any, expected: Any) -> float:
    if [a.shape for a in found] != [b.shape for b in expected]:
        return float("inf")
    return max(float(np.abs(a - b).max() / max(np.abs(b).max(), 1e-30)) for a, b in zip(found, expected))


def is_broken_by_tool(case: Case, expected: Any) -> bool:
    try:
        return distance(run(theirs_of(case.model, case.script), case.model), expected) > case.tolerance
    except (ValueError, TypeError, tf.errors.OpError):
        return True


def check(case: Case) -> None:
    model, ours = case.model, ours_of(case.model, case.script)
    results, tolerance = [ours], case.tolerance
    if case.breaks:
        expected = run(model.graph, model)
        assert is_broken_by_tool(case, expected), "the tool does not break this graph"
    else:
        theirs = theirs_of(model, case.script)
        results.append(theirs)
        expected = run(theirs, model)
        if case.is_lossy:
            original = run(model.graph, model)
            expected, tolerance = original, max(tolerance, 1.5 * distance(expected, original))
        sizes = [(len(graph.node), graph.ByteSize()) for graph in results]
        assert case.holds(ours, theirs), f"the results differ in structure; nodes and bytes: {sizes}"
    gap = distance(run(ours, model._replace(outputs=case.renamed or model.outputs)), expected)
    assert gap <= tolerance, f"the outputs are off by {gap:.2e} of the largest, and may be by {tolerance:.2e}"
    for op in case.gone.split():
        assert ops(model.graph)[op], f"the model has no {op}"
        assert not any(ops(graph)[op] for graph in results), (
            f"{op} is left: {[ops(graph)[op] for graph in results]}"
        )


def main() -> int:
    cases = [*single_transforms(), *newer_transforms(), *recipes()]
    cases, failed = [case for case in cases if "".join(sys.argv[3:]) in case.name], 0
    for case in cases:
        try:
            check(case)
        except (AssertionError, ValueError, tf.errors.OpError) as error:
            failed += 1
            print(f"FAILED {case.name}: {str(error)[:600]}", flush=True)
    print(f"{len(cases) - failed} of {len(cases)} scripts hold")
    return int(failed > 0 or not cases)


if __name__ == "__main__":
    sys.exit(main())
