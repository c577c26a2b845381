"""Records the op signatures, CPU kernels and run-time limits of the TensorFlow that runs this script.

Usage: record_release.py OUT.txt. Works from TensorFlow 1.3 on Python 3.6.
docs/targets.md describes the format.
"""

import ctypes
import os
import re
import string
import sys
from typing import Any, Dict, FrozenSet, Iterable, List

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np  # noqa: E402
import tensorflow  # noqa: E402
from release_probes import Kernel, name_punctuation, tf, type_name  # noqa: E402
from tensorflow.core.framework import op_def_pb2, types_pb2  # noqa: E402

FORMAT = 1
CPU_DEVICES = ("CPU", "DEFAULT")
PLAIN = frozenset((string.ascii_letters + string.digits + "_-./").encode())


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


def kernels_from_text(op: str) -> List[Kernel]:
    """Before 1.11 the table is reachable only as the text of the "No OpKernel" error."""
    from tensorflow.python import _pywrap_tensorflow_internal as extension

    describe = ctypes.CDLL(extension.__file__)["_ZN10tensorflow22KernelsRegisteredForOpENS_11StringPieceE"]
    text = ctypes.c_char_p()
    describe(ctypes.byref(text), op.encode(), ctypes.c_size_t(len(op)))
    return [
        kernel_from(
            (attr, [types_pb2.DataType.Value(name) for name in names.split(", ") if name])
            for attr, names in re.findall(r"(\w+) in \[(.*?)\]", line)
        )
        for line in (text.value or b"").decode().splitlines()
        if "device='CPU'" in line and "label=" not in line
    ]


def cpu_kernels(ops: List[Any]) -> Dict[str, List[Kernel]]:
    try:
        from tensorflow.python.framework.kernels import get_all_registered_kernels
    except ImportError:
        return {op.name: kernels_from_text(op.name) for op in ops}
    table: Dict[str, List[Kernel]] = {op.name: [] for op in ops}
    for kernel in get_all_registered_kernels().kernel:
        if kernel.device_type in CPU_DEVICES and not kernel.label and kernel.op in table:
            types = [(c.name, c.allowed_values.list.type) for c in kernel.constraint]
            table[kernel.op].append(kernel_from(pair for pair in types if pair[1]))
    return table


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
    values = ";".join(str(int(value)) for value in tf.make_ndarray(tensor).flat)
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


def op_line(op: Any, kernels: List[Kernel]) -> str:
    flags = ["stateful"] * op.is_stateful + ["commutative"] * op.is_commutative
    if op.HasField("deprecation"):
        flags.append(f"retired={op.deprecation.version}")
    fields = [
        [op.name],
        [arg_text(arg) for arg in op.input_arg],
        [arg_text(arg) for arg in op.output_arg],
        [attr_text(attr) for attr in op.attr],
        flags,
        sorted(kernel_text(kernel) for kernel in merged(kernels)),
    ]
    return " | ".join(" ".join(field) or "-" for field in fields)


def main(path: str) -> None:
    ops = registered_ops()
    kernels = cpu_kernels(ops)
    op_lines = [op_line(op, kernels[op.name]) for op in ops]
    lines = [
        f"regraft-release {FORMAT}",
        f"version {tensorflow.__version__}",
        f"graph-version {tf.GRAPH_DEF_VERSION}",
        "types " + types_text(code for code in types_pb2.DataType.values() if 0 < code < 100),
        f"name-punctuation {name_punctuation()}",
        "",
        *op_lines,
    ]
    with open(path + ".partial", "w", newline="\n") as file:
        file.write("\n".join(lines) + "\n")
    os.replace(path + ".partial", path)


if __name__ == "__main__":
    main(sys.argv[1])
