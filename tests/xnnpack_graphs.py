"""Delegated programs made node by node with the wheel's serializers, far faster than by export.

Every value has one shape, so any node can follow any other. That brings about the sequences that
XNNPACK's optimizer rewrites, which exported networks seldom have.
"""

import random
from dataclasses import fields

from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as xnn
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import (
    serialize_xnnpack_binary,
)
from executorch.exir import schema
from executorch.exir._serialize._program import PTEFile, serialize_pte_binary

C = 32
SHAPE = [1, 2, C, C]
NO_VALUE = 0xFFFFFFFF
# The bytes of every constant: small positive numbers in each floating-point type.
CONSTANTS = bytes(0x28 + i * 7 % 16 for i in range(4 * 9 * C * C + 64))

UNARY = ["Abs", "Ceiling", "Clamp", "Copy", "Cos", "ELU", "Exp", "Floor", "Gelu", "Hardswish"]
UNARY += ["LeakyReLU", "Log", "Negate", "ReciprocalSquareRoot", "Sigmoid", "Sin", "Square"]
UNARY += ["SquareRoot", "Tanh", "StaticTranspose", "StaticReshape", "StaticSlice", "MaxPooling2d"]
UNARY += ["StaticConstantPad", "StaticResizeBilinear2D"]
FLOAT_ONLY = ["Softmax", "AvgPooling2d", "BatchMatrixMultiply"]
BINARY = ["Add", "Subtract", "Multiply", "Div", "Minimum", "Maximum", "PReLU"]
WEIGHTED = ["FullyConnected", "Conv2d", "DepthwiseConv2d", "ConvTranspose2d"]
# A value for each field that any node has, where it is not 0.
DEFAULTS = {
    "num_dims": 4,
    "perm": [0, 1, 3, 2],
    "new_shape": SHAPE,
    "sizes": SHAPE,
    "new_height": SHAPE[1],
    "new_width": SHAPE[2],
    "axis": 1,
    "alpha": 1.0,
    "negative_slope": 0.1,
    **dict.fromkeys(("offsets", "pre_paddings", "post_paddings"), (0, 0, 0, 0)),
    **dict.fromkeys(("pooling_height", "pooling_width", "kernel_height", "kernel_width"), 3),
    **dict.fromkeys(("padding_top", "padding_right", "padding_bottom", "padding_left"), 1),
    **dict.fromkeys(("stride_height", "stride_width", "dilation_height", "dilation_width"), 1),
    **dict.fromkeys(("subsampling_height", "subsampling_width", "groups"), 1),
    **dict.fromkeys(("group_input_channels", "group_output_channels"), C),
}
POINTWISE = {name: int("kernel" in name) for name in DEFAULTS if name[:7] in ("kernel_", "padding")}


class Graph:
    """Value 0 is the fp32 input, and value 1 the fp32 output."""

    def __init__(self):
        self.values, self.nodes, self.datatypes = [], [], []
        self.value("fp32")
        self.value("fp32")

    def value(self, datatype, shape=SHAPE, constant=False, axis=0, scale=0.05):
        id_ = len(self.values)
        tensor = xnn.XNNTensorValue(
            datatype=xnn.XNNDatatype[f"xnn_datatype_{datatype}"],
            num_dims=len(shape),
            dims=shape,
            constant_buffer_idx=int(constant),
            external_id=id_ if id_ < 2 else NO_VALUE,
            flags=id_ + 1 if id_ < 2 else 0,
            id_out=id_,
        )
        scales = [scale] * shape[axis]
        quantization = {
            "qd": xnn.PerTokenDynamicQuant(3 if axis else 1),
            "qc": xnn.PerChannelQuant(scales, axis, 0, 0),
            "qb": xnn.PerChannelGroupQuant(scales, axis, C, None, 0, 0),
            "qi": xnn.PerTensorQuant(scale, 0),
            "qu": xnn.PerTensorQuant(scale, 0),
        }.get(datatype[:2])
        value = xnn.XNNQuantizedTensorValue(tensor, quantization) if quantization else tensor
        self.values.append(xnn.XValue(value))
        self.datatypes.append(datatype)
        return id_

    def node(self, kind, inputs, output, bounds=None, **given):
        table = getattr(xnn, f"XNN{kind}")
        ports = [f.name for f in fields(table) if f.name.endswith("_id")]
        ids = dict(zip([p for p in ports if "output" not in p], inputs, strict=False))
        ids |= {port: output for port in ports if "output" in port}
        values = dict.fromkeys(ports, NO_VALUE) | DEFAULTS | ids | given
        body = table(**{field.name: values.get(field.name, 0) for field in fields(table)})
        self.nodes.append(xnn.XNode(body, 0, bounds and xnn.OutputMinMax(*bounds)))
        return output

    def payload(self):
        data = [xnn.ConstantDataOffset(0, size, None) for size in (0, len(CONSTANTS))]
        graph = xnn.XNNGraph("0", self.nodes, self.values, 2, [0], [1], data)
        return serialize_xnnpack_binary(graph, bytearray(CONSTANTS))


def chain(*kinds, datatype="fp32"):
    """A program that runs these one-input nodes on its input, converted to `datatype`."""
    graph, x = Graph(), 0
    if datatype != "fp32":
        x = graph.node("Convert", [x], graph.value(datatype))
    for kind in kinds:
        x = graph.node(kind, [x], graph.value(datatype))
    graph.node("Copy" if datatype == "fp32" else "Convert", [x], 1)
    return program(graph.payload())


def random_graph(seed):
    rng, graph, x = random.Random(seed), Graph(), 0
    datatype = rng.choice(["fp32", "fp16", "fp16", "qint8", "qint8", "bf16"])
    for step in range(rng.randint(1, 4)):
        if step and rng.random() < 0.3:
            datatype = rng.choice(["fp32", "fp32", "fp16", "qint8"])
        if graph.datatypes[x] != datatype:
            x = graph.node("Convert", [x], graph.value(datatype))
        x = _random_step(rng, graph, x, datatype)
    graph.node("Negate" if datatype == "fp32" else "Convert", [x], 1)
    return graph


def _random_step(rng, graph, x, datatype):
    bounds = rng.choice([None, (0.0, 6.0)])
    others = ["GlobalAvgPooling2d", "Concatenate", *(FLOAT_ONLY if datatype != "qint8" else [])]
    if datatype == "bf16":  # XNNPACK refuses it for most nodes.
        kind = rng.choice(["FullyConnected", "Add", "Multiply", "Sigmoid", "Copy"])
    else:
        kind = rng.choice(rng.choice([UNARY, BINARY, WEIGHTED, others]))
    scale = rng.choice([0.05, 0.1]) if kind in [*BINARY, "Clamp"] else None
    result = graph.value(datatype, scale=scale or _scale(graph, x))
    if kind in WEIGHTED:
        return _weighted(rng, graph, kind, x, result, bounds)
    if kind in BINARY:
        other = rng.choice([x, graph.value(datatype, [rng.choice([1, C])], constant=True)])
        return graph.node(kind, [x, other], result, bounds)
    if kind == "BatchMatrixMultiply":
        other = rng.choice([x, graph.value(datatype, constant=True), None])
        if other is None:
            quantized = graph.node("Convert", [0], graph.value("qint8"))
            other = graph.node("Convert", [quantized], graph.value(datatype))
        return graph.node(kind, [x, other], result)
    if kind == "GlobalAvgPooling2d":
        if rng.random() < 0.5:
            x = graph.node("Multiply", [x, x], graph.value(datatype))
        mean = graph.node(kind, [x], graph.value(datatype, [1, 1, 1, C]), bounds, flags=0x40)
        return graph.node("Add", [x, mean], result)
    if kind == "Concatenate":
        count = rng.randint(2, 5)
        joined = graph.value(datatype, [1, 2 * count, C, C], scale=_scale(graph, x))
        return graph.node(
            "StaticSlice", [graph.node(f"{kind}{count}", [x] * count, joined)], result
        )
    return graph.node(kind, [x], result, bounds)


def _scale(graph, x):
    return getattr(getattr(graph.values[x].xvalue_union, "quant_params", None), "scale", 0.05)


def _weighted(rng, graph, kind, x, result, bounds):
    datatype, is_linear = graph.datatypes[x], kind == "FullyConnected"
    given, axis, shape = {}, 0, [C, C] if is_linear else [C, 3, 3, C]
    if kind == "DepthwiseConv2d":
        given = {"groups": C, "group_input_channels": 1, "group_output_channels": 1}
        axis, shape = 3, [1, 3, 3, C]
    elif kind == "Conv2d" and rng.random() < 0.3:
        given, shape = POINTWISE, [C, 1, 1, C]

    if datatype == "qint8":
        weights = rng.choice(["qint8", "qcint8", *["qcint4"] * is_linear])
        bias = "qint32" if weights == "qint8" else "qcint32"
    elif datatype == "bf16":
        weights, bias = "bf16", "fp32"
    elif kind != "DepthwiseConv2d" and rng.random() < 0.5:
        weights, bias = rng.choice(["qcint8", *["qcint4", "qbint4"] * is_linear]), "fp32"
        x = graph.node("Convert", [x], graph.value("qdint8", axis=int(not is_linear)))
    else:
        weights = bias = rng.choice([datatype, datatype, "fp32", "fp16"])

    filter_ = graph.value(weights, shape, constant=True, axis=axis)
    if is_linear and weights == datatype != "qint8" and rng.random() < 0.5:
        computed = graph.value(weights, shape)
        step = rng.choice(["Abs", "StaticTranspose"])
        filter_ = graph.node(step, [filter_], computed, num_dims=2, perm=[1, 0])
    bias = rng.choice([NO_VALUE, graph.value(bias, [C], constant=True)])
    return graph.node(kind, [x, filter_, bias], result, bounds, **given)


def program(*payloads, backend="XnnpackBackend", in_segments=True):
    """The bytes of a .pte file that calls each payload with its input and its output."""
    size = 4 * 2 * C * C
    values = [
        schema.EValue(
            schema.Tensor(
                *(schema.ScalarType.FLOAT, 0, SHAPE, [0, 1, 2, 3], False, 0, 0),
                schema.AllocationDetails(1, offset, 0),
                schema.TensorShapeDynamism.STATIC,
            )
        )
        for offset in (0, size + 64)
    ]
    indices = range(len(payloads))
    delegates = [
        schema.BackendDelegate(
            backend, schema.BackendDelegateDataReference(schema.DataLocation.INLINE, index), []
        )
        for index in indices
    ]
    calls = [schema.Instruction(schema.DelegateCall(index, [0, 1])) for index in indices]
    plan = schema.ExecutionPlan(
        *("forward", schema.ContainerMetadata("", ""), values, [0], [1]),
        *([schema.Chain([0], [1], calls, None)], [], delegates, [0, 2 * size + 128]),
    )
    inline = [schema.BackendDelegateInlineData(payload) for payload in payloads]
    whole = schema.Program(0, [plan], [], inline, [], schema.SubsegmentOffsets(0, [0]))
    return bytes(serialize_pte_binary(PTEFile(whole), extract_delegate_segments=in_segments))
