"""The nodes of an XNNPACK payload. Only its graph is read, never its weights."""

import struct
from typing import NamedTuple

from selbuild.executorch.backends.payload import Graph, weights
from selbuild.executorch.backends.xnnpack.node import CONSTANT, Node
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table, parse_schema
from selbuild.model import features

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


class Ports(NamedTuple):
    """The fields of a node's table that hold the ids of its values."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def _ports(first: int, inputs: int = 1, outputs: int = 1) -> Ports:
    fields = tuple(range(first, first + inputs + outputs))
    return Ports(fields[:inputs], fields[inputs:])


_UNARY, _BINARY, _CONVOLUTION, _POOLING = _ports(0), _ports(0, 2), _ports(15, 3), _ports(10)
NODES = {
    "Add": _BINARY,
    "FullyConnected": _ports(0, 3),
    "Softmax": _UNARY,
    "Sigmoid": _UNARY,
    "StaticTranspose": _ports(2),
    "Clamp": _UNARY,
    "Conv2d": _CONVOLUTION,
    "Div": _BINARY,
    "StaticResizeBilinear2D": _ports(2),
    "StaticConstantPad": _ports(3),
    "AvgPooling2d": _POOLING,
    "Minimum": _BINARY,
    "DepthwiseConv2d": _CONVOLUTION,
    "MaxPooling2d": _POOLING,
    "Multiply": _BINARY,
    "Subtract": _BINARY,
    "Floor": _UNARY,
    "Convert": _UNARY,
    "GlobalAvgPooling2d": _UNARY,
    "StaticReshape": _ports(2),
    "ArgMaxPooling2d": _ports(6, outputs=2),
    "SquareRoot": _UNARY,
    "Ceiling": _UNARY,
    "Hardswish": _UNARY,
    "LeakyReLU": _ports(1),
    "Maximum": _BINARY,
    "Negate": _UNARY,
    "Square": _UNARY,
    "ELU": _ports(1),
    "Abs": _UNARY,
    "PReLU": _BINARY,
    "Concatenate2": Ports((1, 2), (5,)),
    "Concatenate3": Ports((1, 2, 3), (5,)),
    "Concatenate4": Ports((1, 2, 3, 4), (5,)),
    "StaticSlice": _ports(3),
    "ScaledDotProductAttention": _ports(0, 5),
    "BatchMatrixMultiply": _BINARY,
    "Concatenate5": Ports((1, 2, 3, 4, 7), (5,)),
    "ConvTranspose2d": _CONVOLUTION,
    "ReciprocalSquareRoot": _UNARY,
    "Log": _UNARY,
    "Gelu": _UNARY,
    "Tanh": _UNARY,
    "Exp": _UNARY,
    "Sin": _UNARY,
    "Copy": _UNARY,
    "Cos": _UNARY,
    "ApproxGelu": _UNARY,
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

    return str(Node(_KINDS[code], *map(spell, NODES[_KINDS[code]])))
