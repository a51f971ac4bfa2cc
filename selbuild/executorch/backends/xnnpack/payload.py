"""The nodes of an XNNPACK payload. Only its graph is read, never its weights."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from selbuild.executorch.backends import Graph, weights
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table, parse_schema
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


class Ports(NamedTuple):
    """The fields of a node's table that hold the ids of its values."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class NodeKind(NamedTuple):
    ports: Ports
    # The ATen operators that the partitioner turns into it, besides the one of its own name.
    operators: str = ""
    # Of an elementwise node: XNNPACK's word for it. That of a binary one starts with `v`.
    config: str = ""


def _ports(first: int, inputs: int = 1, outputs: int = 1) -> Ports:
    fields = tuple(range(first, first + inputs + outputs))
    return Ports(fields[:inputs], fields[inputs:])


_UNARY, _BINARY, _CONVOLUTION, _POOLING = _ports(0), _ports(0, 2), _ports(15, 3), _ports(10)
# In the order of the schema's union.
NODES = {
    "Add": NodeKind(_BINARY, config="vadd"),
    "FullyConnected": NodeKind(_ports(0, 3), "linear addmm mm"),
    "Softmax": NodeKind(_UNARY, "_softmax"),
    "Sigmoid": NodeKind(_UNARY, config="sigmoid"),
    "StaticTranspose": NodeKind(_ports(2), "permute_copy permute"),
    "Clamp": NodeKind(_UNARY, "hardtanh relu", config="clamp"),
    "Conv2d": NodeKind(_CONVOLUTION, "convolution conv1d"),
    "Div": NodeKind(_BINARY, config="vdiv"),
    "StaticResizeBilinear2D": NodeKind(_ports(2), "upsample_bilinear2d"),
    "StaticConstantPad": NodeKind(_ports(3), "constant_pad_nd pad"),
    "AvgPooling2d": NodeKind(_POOLING, "avg_pool2d"),
    "Minimum": NodeKind(_BINARY, config="vmin"),
    "DepthwiseConv2d": NodeKind(_CONVOLUTION, "convolution conv1d conv2d"),
    "MaxPooling2d": NodeKind(_POOLING, "max_pool2d max_pool2d_with_indices"),
    "Multiply": NodeKind(_BINARY, "mul", config="vmul"),
    "Subtract": NodeKind(_BINARY, "sub", config="vsub"),
    "Floor": NodeKind(_UNARY, config="rndd"),
    "Convert": NodeKind(_UNARY),
    "GlobalAvgPooling2d": NodeKind(_UNARY, "mean adaptive_avg_pool2d"),
    "StaticReshape": NodeKind(_ports(2), "view_copy view reshape unsqueeze_copy"),
    "ArgMaxPooling2d": NodeKind(_ports(6, outputs=2), "max"),
    "SquareRoot": NodeKind(_UNARY, "sqrt", config="sqrt"),
    "Ceiling": NodeKind(_UNARY, "ceil", config="rndu"),
    "Hardswish": NodeKind(_UNARY, config="hswish"),
    "LeakyReLU": NodeKind(_ports(1), "leaky_relu", config="lrelu"),
    "Maximum": NodeKind(_BINARY, config="vmax"),
    "Negate": NodeKind(_UNARY, "neg", config="neg"),
    "Square": NodeKind(_UNARY, "pow", config="sqr"),
    "ELU": NodeKind(_ports(1), config="elu"),
    "Abs": NodeKind(_UNARY, config="abs"),
    "PReLU": NodeKind(_BINARY, config="vprelu"),
    "Concatenate2": NodeKind(Ports((1, 2), (5,)), "cat"),
    "Concatenate3": NodeKind(Ports((1, 2, 3), (5,)), "cat"),
    "Concatenate4": NodeKind(Ports((1, 2, 3, 4), (5,)), "cat"),
    "StaticSlice": NodeKind(_ports(3), "slice_copy slice"),
    "ScaledDotProductAttention": NodeKind(_ports(0, 5)),
    "BatchMatrixMultiply": NodeKind(_BINARY, "bmm matmul"),
    "Concatenate5": NodeKind(Ports((1, 2, 3, 4, 7), (5,)), "cat"),
    "ConvTranspose2d": NodeKind(_CONVOLUTION, "convolution conv_transpose1d conv_transpose2d"),
    "ReciprocalSquareRoot": NodeKind(_UNARY, "rsqrt", config="rsqrt"),
    "Log": NodeKind(_UNARY, config="log"),
    "Gelu": NodeKind(_UNARY, config="gelu"),
    "Tanh": NodeKind(_UNARY, config="tanh"),
    "Exp": NodeKind(_UNARY, config="exp"),
    "Sin": NodeKind(_UNARY, config="sine"),
    "Copy": NodeKind(_UNARY, "clone"),
    "Cos": NodeKind(_UNARY, config="cosine"),
    "ApproxGelu": NodeKind(_UNARY, config="approxgelu"),
}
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

    def spell(fields: tuple[int, ...]) -> tuple[str, ...]:
        ids = [id_ for field in fields if (id_ := body.number(field, "I")) != _NO_VALUE]
        if not values.keys() >= set(ids):
            raise Damaged("a node refers to a value that it lacks")
        return tuple(values[id_] for id_ in ids)

    return str(Node(_KINDS[code], *map(spell, NODES[_KINDS[code]].ports)))
