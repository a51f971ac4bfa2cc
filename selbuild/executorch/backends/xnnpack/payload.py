"""The nodes of an XNNPACK payload. Only its graph is read, never its weights."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from selbuild.executorch.backends import Graph, weights
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table, parse_schema
from selbuild.formats.packaged import table_rows
from selbuild.model import features

CONSTANT = "const "
_SPELLING = re.compile(r"(\w+)\((.+)\) -> (.+)")

UNREADABLE = "a payload that selbuild cannot read"

# What is read of the backend's runtime_schema.fbs.
SCHEMA = parse_schema("""
    XNNGraph: 1 xnodes [XNode], 2 xvalues [XValue], 8 constant_data [ConstantDataOffset];
    ConstantDataOffset: 2 named_key string;
    XNode: 0 xnode_union_type B, 1 xnode_union union;
    XValue: 0 xvalue_union_type B, 1 xvalue_union union;
    XNNQuantizedTensorValue: 0 tensor_value XNNTensorValue, 1 quant_params_type B;
    XNNTensorValue: 0 datatype H, 2 dims [I], 3 constant_buffer_idx I, 6 id_out I, 7 dq_datatype h;
""")
DATATYPES = (
    *("invalid", "fp32", "fp16", "qint8", "quint8", "qint32", "qcint8", "qcint32", "qcint4"),
    *("qdint8", "qbint4", "qpint8", "int32", "pfp32", "bf16"),
)
VALUES = ("NONE", "XNNTensorValue", "XNNQuantizedTensorValue")
# Each kind of quantization, in the union's order, and the datatypes that imply it.
QUANTIZATIONS = {
    "NONE": ("fp32", "fp16", "bf16", "int32", "pfp32"),
    "PerChannelQuant": ("qcint8", "qcint32", "qcint4"),
    "PerTensorQuant": ("qint8", "quint8", "qint32"),
    "PerTokenDynamicQuant": ("qdint8", "qpint8"),
    "PerChannelGroupQuant": ("qbint4",),
}


class Node(NamedTuple):
    """Such as `Conv2d(fp32, const fp32) -> fp32`. A datatype's name implies its quantization."""

    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(self.inputs)}) -> {', '.join(self.outputs)}"

    @staticmethod
    def parse(text: str) -> Node | None:
        """None for text that stands for something unknown, such as an unreadable payload."""
        if not (match := _SPELLING.fullmatch(text)):
            return None
        return Node(match[1], tuple(match[2].split(", ")), tuple(match[3].split(", ")))

    @property
    def sources(self) -> tuple[str, ...]:
        """The datatypes of the inputs, constant or not."""
        return tuple(value.removeprefix(CONSTANT) for value in self.inputs)

    @property
    def datatypes(self) -> frozenset[str]:
        return frozenset(self.sources + self.outputs)

    def retyped(self, old: str, new: str) -> Node:
        def retype(values: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(value.replace(old, new) for value in values)

        return Node(self.kind, retype(self.inputs), retype(self.outputs))


class NodeKind(NamedTuple):
    # The fields of its table that hold the ids of its values, such as `0,1`.
    inputs: str
    outputs: str
    # Of an elementwise node: XNNPACK's word for it. That of a binary one starts with `v`.
    config: str = ""
    # The ATen operators that the partitioner turns into it, besides the one of its own name.
    operators: str = ""


NODES = {name: NodeKind(*row) for name, *row in table_rows(__file__, "nodes.txt")}
_KINDS = dict(enumerate(NODES, start=1))
_QUANTIZATIONS = dict(enumerate(QUANTIZATIONS))
_HEADER = struct.Struct("<4x4s2xII")
_NO_VALUE = 0xFFFFFFFF
_MOST_DIMENSIONS = 6


def read_payload(program: Flatbuffer, span: range) -> set[str]:
    """The distinct nodes of the payload at `span`. What is unknown is described, not refused."""
    try:
        magic, offset, size = _HEADER.unpack_from(program.data, span.start)
        start = span.start + offset
        # Without this header, the payload is the graph itself.
        place = range(start, start + size) if magic == b"XH00" else span
        graph = Graph(program, span, place, b"XN00", b"XN01").root(SCHEMA, "XNNGraph")
        found = weights(graph["constant_data"])
        values = dict(_value(value, found) for value in graph["xvalues"])
        return found | {_node(node, values) for node in graph["xnodes"]}
    except DAMAGE:
        return {UNREADABLE}


def _value(value: Table, asked: set[str]) -> tuple[int, str]:
    """A value's id, and how a node spells it."""
    if not 0 < (member := value["xvalue_union_type"]) < len(VALUES):
        raise Damaged("it has a value that is no tensor")
    tensor, quantization = value.member("xvalue_union", VALUES[member]), 0
    if tensor.kind == "XNNQuantizedTensorValue":
        tensor, quantization = tensor["tensor_value"], tensor["quant_params_type"]
    if tensor["dq_datatype"]:
        raise Damaged("it has the early form of dynamic quantization, which adds nodes")
    if (rank := len(tensor["dims"])) > _MOST_DIMENSIONS:
        asked.add(f"{features.MARK}a tensor of {rank} dimensions inside XNNPACK")
    datatype = _datatype(tensor["datatype"], quantization)
    return tensor["id_out"], CONSTANT + datatype if tensor["constant_buffer_idx"] else datatype


def _datatype(code: int, quantization: int) -> str:
    name = DATATYPES[code] if code < len(DATATYPES) else f"datatype {code}"
    scheme = _QUANTIZATIONS.get(quantization, f"quantization {quantization}")
    if name in QUANTIZATIONS.get(scheme, ()) or not quantization:
        return name
    return f"{name} with {scheme}"


def _node(node: Table, values: dict[int, str]) -> str:
    if (code := node["xnode_union_type"]) not in _KINDS:
        return f"a node of kind {code}"
    body = node.member("xnode_union", _KINDS[code])

    def spell(fields: str) -> tuple[str, ...]:
        stored = (body.number(int(field), "I") for field in fields.split(","))
        ids = [id_ for id_ in stored if id_ != _NO_VALUE]
        if not values.keys() >= set(ids):
            raise Damaged("a node refers to a value that it lacks")
        return tuple(values[id_] for id_ in ids)

    return str(Node(_KINDS[code], *map(spell, NODES[_KINDS[code]][:2])))
