"""The nodes of an XNNPACK payload. Only its graph is read, never its weights."""

import struct
from typing import NamedTuple

from selbuild.executorch.backends.payload import Graph, weights
from selbuild.executorch.backends.xnnpack.node import CONSTANT, Node
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table
from selbuild.model import features

UNREADABLE = "a payload that selbuild cannot read"

# Field numbers, union members and datatypes of the backend's runtime_schema.fbs.
FIELDS = {
    "XNNGraph": {"xnodes": 1, "xvalues": 2, "constant_data": 8},
    "ConstantDataOffset": {"named_key": 2},
    "XNode": {"xnode_union_type": 0, "xnode_union": 1},
    "XValue": {"xvalue_union_type": 0, "xvalue_union": 1},
    "XNNQuantizedTensorValue": {"tensor_value": 0, "quant_params_type": 1},
    "XNNTensorValue": {
        "datatype": 0,
        "dims": 2,
        "constant_buffer_idx": 3,
        "id_out": 6,
        "dq_datatype": 7,
    },
}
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
        graph, fields = Graph(program, span, place, b"XN00", b"XN01").root, FIELDS["XNNGraph"]
        found = weights(
            graph.tables(fields["constant_data"]), FIELDS["ConstantDataOffset"]["named_key"]
        )
        values = dict(_value(value, found) for value in graph.tables(fields["xvalues"]))
        return found | {_node(node, values) for node in graph.tables(fields["xnodes"])}
    except DAMAGE:
        return {UNREADABLE}


def _value(value: Table, asked: set[str]) -> tuple[int, str]:
    """A value's id, and how a node spells it."""
    member = value.number(FIELDS["XValue"]["xvalue_union_type"], "B")
    tensor, quantization = value.table(FIELDS["XValue"]["xvalue_union"]), 0
    if member == VALUES.index("XNNQuantizedTensorValue"):
        fields = FIELDS["XNNQuantizedTensorValue"]
        quantization = tensor.number(fields["quant_params_type"], "B")
        tensor = tensor.table(fields["tensor_value"])
    elif member != VALUES.index("XNNTensorValue"):
        raise Damaged("it has a value that is no tensor")
    fields = FIELDS["XNNTensorValue"]
    if tensor.number(fields["dq_datatype"], "h"):
        raise Damaged("it has the early form of dynamic quantization, which adds nodes")
    if (rank := len(tensor.span(fields["dims"], 4))) > _MOST_DIMENSIONS:
        asked.add(f"{features.MARK}a tensor of {rank} dimensions inside XNNPACK")
    datatype = _datatype(tensor.number(fields["datatype"], "H"), quantization)
    is_constant = tensor.number(fields["constant_buffer_idx"], "I")
    return tensor.number(fields["id_out"], "I"), CONSTANT + datatype if is_constant else datatype


def _datatype(code: int, quantization: int) -> str:
    name = DATATYPES[code] if code < len(DATATYPES) else f"datatype {code}"
    scheme = _QUANTIZATIONS.get(quantization, f"quantization {quantization}")
    if name in QUANTIZATIONS.get(scheme, ()) or not quantization:
        return name
    return f"{name} with {scheme}"


def _node(node: Table, values: dict[int, str]) -> str:
    code = node.number(FIELDS["XNode"]["xnode_union_type"], "B")
    if code not in _KINDS:
        return f"a node of kind {code}"
    body = node.table(FIELDS["XNode"]["xnode_union"])

    def spell(fields: tuple[int, ...]) -> tuple[str, ...]:
        ids = [id_ for field in fields if (id_ := body.number(field, "I")) != _NO_VALUE]
        if not values.keys() >= set(ids):
            raise Damaged("a node refers to a value that it lacks")
        return tuple(values[id_] for id_ in ids)

    return str(Node(_KINDS[code], *map(spell, NODES[_KINDS[code]])))
