"""Records the op signatures and kernels of the TensorFlow that runs this script.

Usage: record_release.py OUT.txt [--import MODULE]... [--load LIBRARY]...
`regraft target capture` embeds it, so it stands alone. It works from TensorFlow 1.3 on Python 3.6.
docs/contributing.md describes the format.
"""

import argparse
import ctypes
import importlib
import os
import re
import string
from typing import Any, Dict, FrozenSet, Iterable, Iterator, List, Tuple

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np  # noqa: E402
import tensorflow  # noqa: E402
from tensorflow.core.framework import op_def_pb2, types_pb2  # noqa: E402

tf = tensorflow.compat.v1 if hasattr(tensorflow.compat, "v1") else tensorflow

# The types that each attribute may have; an attribute that is left out may have any.
Kernel = Dict[str, FrozenSet[int]]

FORMAT = 1
PLAIN = frozenset((string.ascii_letters + string.digits + "_-./").encode())


def type_name(code: int) -> str:
    return str(types_pb2.DataType.Name(code))[3:].lower()


def registered_ops() -> List[Any]:
    """Every OpDef, from the C API: Python's own registry leaves some out."""
    try:
        from tensorflow.python.client import pywrap_tf_session as c_api
    except ImportError:
        from tensorflow.python import pywrap_tensorflow as c_api
    ops = op_def_pb2.OpList()
    ops.ParseFromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList()))
    return sorted(ops.op, key=lambda op: str(op.name))


def kernel_from(constraints: Iterable[Any]) -> Kernel:
    kernel: Kernel = {}
    for attr, types in constraints:
        kernel[attr] = kernel.get(attr, frozenset(types)) & frozenset(types)
    return kernel


def kernels_from_text(ops: List[Any]) -> Iterator[Tuple[str, str, Kernel]]:
    """Before 1.11 the table is reachable only as the text of the "No OpKernel" error."""
    from tensorflow.python import _pywrap_tensorflow_internal as extension

    library = ctypes.CDLL(extension.__file__)
    names = [f"_ZN10tensorflow22KernelsRegisteredForOp{abi}ENS_11StringPieceE" for abi in ("", "B5cxx11")]
    describe = next((library[name] for name in names if hasattr(library, name)), None)
    if describe is None:
        raise SystemExit("this build of TensorFlow does not export its table of kernels")
    for op in ops:
        # Room for a std::string, whose first word points at its text under either ABI.
        text = (ctypes.c_char_p * 4)()
        describe(text, op.name.encode(), ctypes.c_size_t(len(op.name)))
        for device, line in re.findall(r"device='(\w+)'(.*)", (text[0] or b"").decode()):
            constraints = [
                (attr, [types_pb2.DataType.Value(name) for name in types.split(", ") if name])
                for attr, types in re.findall(r"(\w+) in \[(.*?)\]", line)
            ]
            if "label=" not in line:
                yield op.name, device, kernel_from(constraints)


def registered_kernels(ops: List[Any]) -> Iterator[Tuple[str, str, Kernel]]:
    """Each kernel that needs no label, with its op and its device."""
    try:
        from tensorflow.python.framework.kernels import get_all_registered_kernels
    except ImportError:
        yield from kernels_from_text(ops)
        return
    for kernel in get_all_registered_kernels().kernel:
        types = [(c.name, c.allowed_values.list.type) for c in kernel.constraint]
        if not kernel.label:
            yield kernel.op, kernel.device_type, kernel_from(pair for pair in types if pair[1])


def device_kernels(ops: List[Any], wanted: str) -> Dict[str, List[Kernel]]:
    table: Dict[str, List[Kernel]] = {op.name: [] for op in ops}
    for op, device, kernel in registered_kernels(ops):
        if device in (wanted, "DEFAULT") and op in table:
            table[op].append(kernel)
    return table


def cpu_kernels(ops: List[Any]) -> Dict[str, List[Kernel]]:
    return device_kernels(ops, "CPU")


def name_punctuation() -> str:
    """The characters, other than letters and digits, that the importer takes inside a node's name."""

    def imports(name: str) -> bool:
        try:
            with tf.Graph().as_default():
                tf.import_graph_def(tf.GraphDef(node=[tf.NodeDef(name=name, op="NoOp")]), name="")
        except ValueError:
            return False
        return True

    return "".join(mark for mark in string.punctuation if imports(f"a{mark}b"))


def merged(kernels: List[Kernel]) -> List[Kernel]:
    """Joins kernels that differ in one attribute only, which leaves the set of combinations as it is."""
    if {} in kernels:
        return [{}]
    for attr in sorted({attr for kernel in kernels for attr in kernel}):
        groups: Dict[FrozenSet[Any], Kernel] = {}
        for kernel in kernels:
            rest = frozenset((name, None if name == attr else types) for name, types in kernel.items())
            group = groups.setdefault(rest, dict(kernel))
            if attr in kernel:
                group[attr] |= kernel[attr]
        kernels = list(groups.values())
    return kernels


def types_text(types: Iterable[int]) -> str:
    return ",".join(type_name(code) for code in sorted(set(types)))


def kernel_text(kernel: Kernel) -> str:
    return "&".join(f"{attr}={types_text(types)}" for attr, types in sorted(kernel.items())) or "*"


def string_text(value: bytes) -> str:
    return '"' + "".join(chr(byte) if byte in PLAIN else f"%{byte:02x}" for byte in value) + '"'


def float_text(value: float) -> str:
    """The shortest decimal that gives the same float32, whichever NumPy is installed."""
    spellings = (f"{value:.{digits}g}" for digits in range(1, 10))
    return next((text for text in spellings if np.float32(text) == np.float32(value)), "nan")


def shape_text(shape: Any) -> str:
    return "*" if shape.unknown_rank else "[" + ";".join(str(dim.size) for dim in shape.dim) + "]"


def tensor_text(tensor: Any) -> str:
    array = tf.make_ndarray(tensor)
    if array.dtype.kind not in "iu":
        return "?"
    values = ";".join(str(int(value)) for value in array.flat)
    return f"{type_name(tensor.dtype)}{shape_text(tensor.tensor_shape)}{values}"


# For each kind of attribute: its field in an AttrValue, and how one value is written.
KINDS: Dict[str, Any] = {
    "string": ("s", string_text),
    "int": ("i", str),
    "float": ("f", float_text),
    "bool": ("b", lambda value: str(value).lower()),
    "type": ("type", type_name),
    "shape": ("shape", shape_text),
    "tensor": ("tensor", tensor_text),
    "func": ("func", lambda func: string_text(func.name.encode())),
}


def attr_text(attr: Any) -> str:
    is_list = attr.type.startswith("list(")
    kind = attr.type[5:-1] if is_list else attr.type
    field, write = KINDS[kind]
    text = f"{attr.name}:{kind}{'s' * is_list}"
    if attr.HasField("allowed_values"):
        text += (
            "{"
            + ",".join(write(value) for value in sorted(set(getattr(attr.allowed_values.list, field))))
            + "}"
        )
    if attr.has_minimum:
        text += f"({attr.minimum}..)"
    if attr.HasField("default_value"):
        values = getattr(attr.default_value.list, field) if is_list else [getattr(attr.default_value, field)]
        text += "=" + ",".join(write(value) for value in values)
    return text


def arg_text(arg: Any) -> str:
    attr = arg.type_attr or arg.type_list_attr
    count = arg.number_attr and arg.number_attr + "*"
    return f"{arg.name}:{count}{'&' * arg.is_ref}{'$' + attr if attr else type_name(arg.type)}"


def op_line(op: Any, tables: List[Dict[str, List[Kernel]]]) -> str:
    flags = ["stateful"] * op.is_stateful + ["commutative"] * op.is_commutative
    if op.HasField("deprecation"):
        flags.append(f"retired={op.deprecation.version}")
    fields = [
        [op.name],
        [arg_text(arg) for arg in op.input_arg],
        [arg_text(arg) for arg in op.output_arg],
        [attr_text(attr) for attr in op.attr],
        flags,
        *(sorted(kernel_text(kernel) for kernel in merged(table[op.name])) for table in tables),
    ]
    return " | ".join(" ".join(field) or "-" for field in fields)


def record() -> List[str]:
    ops = registered_ops()
    gpu = device_kernels(ops, "GPU")
    # A build for the CPU alone lists some GPU kernels too, but none that computes.
    tables = [cpu_kernels(ops)] + [gpu] * bool(gpu["MatMul"])
    return [
        f"regraft-release {FORMAT}",
        f"version {tensorflow.__version__}",
        f"graph-version {tf.GRAPH_DEF_VERSION}",
        "types " + types_text(code for code in types_pb2.DataType.values() if 0 < code < 100),
        f"name-punctuation {name_punctuation()}",
        "devices " + ",".join(["cpu", "gpu"][: len(tables)]),
        f"ops {len(ops)}",
        "",
        *(op_line(op, tables) for op in ops),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--import", dest="modules", action="append", default=[])
    parser.add_argument("--load", dest="libraries", action="append", default=[])
    arguments = parser.parse_args()
    for module in arguments.modules:
        importlib.import_module(module)
    for library in arguments.libraries:
        tf.load_op_library(os.path.abspath(library))
    text = "\n".join(record()) + "\n"
    with open(arguments.out, "w", encoding="utf-8", newline="\n") as file:
        file.write(text)


if __name__ == "__main__":
    main()
