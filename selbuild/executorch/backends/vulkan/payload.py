"""The nodes of a Vulkan payload. Only its graph is read, never its weights."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selbuild.executorch.backends import Graph, weights
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table, parse_schema

# The copies between the CPU and the GPU. Their last operand is the dtype on the CPU's side.
INPUT, OUTPUT = "input", "output"
CONVOLUTIONS = ("aten.convolution.default", "et_vk.conv_with_clamp.default")
CONSTANT = "const "
# The enums of the backend's schema.fbs, in the words that shaders' names use.
DTYPES = dict(enumerate(("bool", "uint8", "int8", "int32", "half", "float", "double", "int64")))
STORAGES = {0: "buffer", 1: "texture3d", 2: "texture2d", 255: "any"}
LAYOUTS = {
    **dict(enumerate(("W", "H", "C", "4W4C", "4H4W", "4W", "4C"))),
    8: "4C1W",
    9: "conv2d",
    255: "any",
}

_DTYPE, _STORAGE, _LAYOUT = ("|".join(words.values()) for words in (DTYPES, STORAGES, LAYOUTS))
_OPERAND = re.compile(rf"(?:{CONSTANT})?(?:{_DTYPE})|(?:{_DTYPE})/(?:{_STORAGE})/(?:{_LAYOUT})")
_NODE = re.compile(r"([\w.]+)\((.*)\)(?: (\w+))?", re.ASCII)

UNREADABLE = "a Vulkan payload that selbuild cannot read"

# What is read of the backend's schema.fbs.
SCHEMA = parse_schema("""
    VkGraph: 1 chain [OperatorCall], 2 values [VkValue], 3 input_ids [I], 4 output_ids [I],
        5 constants [VkBytes];
    VkBytes: 2 named_key string;
    OperatorCall: 1 name string, 2 args [i];
    VkValue: 0 value_type B, 1 value union;
    VkTensor: 0 datatype B, 1 dims [I], 2 constant_id i, 4 storage_type B=255,
        5 memory_layout B=255, 6 staging_datatype B=127;
    ValueList: 0 items [i];
    Int: 0 int_val q;
    Bool: 0 bool_val ?;
""")
VALUES = (
    *("NONE", "Null", "Int", "Double", "Bool", "VkTensor", "IntList", "DoubleList", "BoolList"),
    *("ValueList", "String", "SymInt"),
)
_HEADER = struct.Struct("<4x4s2xII")
_UNSET_DTYPE = 127


class Node(NamedTuple):
    kind: str
    # Its tensors, results among them: each a dtype, a storage type and a layout, or a constant.
    operands: tuple[str, ...]
    # Of a convolution, such as `depthwise`.
    method: str = ""

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(self.operands)}) {self.method}".rstrip()

    @staticmethod
    def parse(text: str) -> Node | None:
        """None if it has a dtype, a storage type or a layout that is not known."""
        if not (match := _NODE.fullmatch(text)):
            return None
        operands = tuple(match[2].split(", ")) if match[2] else ()
        is_known = all(map(_OPERAND.fullmatch, operands))
        return Node(match[1], operands, match[3] or "") if is_known else None

    @property
    def dtypes(self) -> set[str]:
        return {operand.removeprefix(CONSTANT).split("/")[0] for operand in self.operands}

    @property
    def storages(self) -> set[str]:
        return {operand.split("/")[1] for operand in self.operands if "/" in operand}


def operator_of(text: str) -> str | None:
    """The name that the backend looks up for a node. None for a copy, or for what is no node."""
    match = _NODE.fullmatch(text)
    return match[1] if match and match[1] not in (INPUT, OUTPUT, "any") else None


def read_payload(program: Flatbuffer, span: range) -> set[str]:
    """The distinct nodes of the payload at `span`. What is unknown is described, not refused."""
    try:
        magic, offset, size = _HEADER.unpack_from(program.data, span.start)
        if magic != b"VH00":
            return {UNREADABLE}
        place = range(span.start + offset, span.start + offset + size)
        graph = Graph(program, span, place, b"VK00").root(SCHEMA, "VkGraph")
        return weights(graph["constants"]).union(map(str, _nodes(graph, graph["values"])))
    except DAMAGE:
        return {UNREADABLE}


def _nodes(graph: Table, values: Sequence[Table]) -> Iterator[Node]:
    for kind in (INPUT, OUTPUT):
        for tensor in (_value(values, index, "VkTensor") for index in graph[f"{kind}_ids"]):
            if tensor and tensor["constant_id"] < 0:
                staged = tensor["staging_datatype"]
                dtype = _word(DTYPES, tensor["datatype"] if staged == _UNSET_DTYPE else staged)
                yield Node(kind, (_operand(tensor), dtype))
    for call in graph["chain"]:
        name, arguments = call["name"], call["args"]
        if not (name.isascii() and name.replace(".", "_").isidentifier()):
            raise Damaged("an operator has no plain name")
        operands = tuple(text for index in arguments for text in _operands(values, index))
        yield Node(name, operands, _method(values, arguments) if name in CONVOLUTIONS else "")


def _method(values: Sequence[Table], arguments: tuple[int, ...]) -> str:
    """The kind of a convolution, which no device and no resizing changes."""
    image, weight, transposed, groups = (
        _value(values, arguments[place], kind) if place < len(arguments) else None
        for place, kind in {0: "VkTensor", 1: "VkTensor", 6: "Bool", 8: "Int"}.items()
    )
    if not (image and weight and transposed and groups):
        return ""
    if len(image["dims"]) != 4:
        return "1d"
    if transposed["bool_val"]:
        return "transposed"
    if weight["dims"][:2] == (groups["int_val"], 1):
        return "depthwise"
    return "pointwise" if weight["dims"][2:4] == (1, 1) else "sliding"


def _value(values: Sequence[Table], index: int, kind: str) -> Table | None:
    """None if the value is of another kind."""
    if not 0 <= index < len(values) or (member := values[index]["value_type"]) >= len(VALUES):
        raise Damaged("it refers to a value that it lacks, or of an unknown kind")
    return values[index].member("value", kind) if VALUES[member] == kind else None


def _operands(values: Sequence[Table], index: int) -> dict[str, None]:
    """A tensor, or the distinct tensors of a list."""
    items = _value(values, index, "ValueList")
    tensors = (_value(values, item, "VkTensor") for item in (items["items"] if items else [index]))
    return dict.fromkeys(_operand(tensor) for tensor in tensors if tensor)


def _operand(tensor: Table) -> str:
    dtype = _word(DTYPES, tensor["datatype"])
    if tensor["constant_id"] >= 0:  # The operator that uses it chooses its storage.
        return CONSTANT + dtype
    storage, layout = tensor["storage_type"], tensor["memory_layout"]
    return f"{dtype}/{_word(STORAGES, storage)}/{_word(LAYOUTS, layout)}"


def _word(words: dict[int, str], code: int) -> str:
    return words.get(code, f"code {code}")
