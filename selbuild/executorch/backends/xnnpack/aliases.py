"""The names that a node goes by: its kind, its datatypes, and the operators behind it."""

from collections.abc import Iterator

from selbuild.executorch.backends.xnnpack.node import Node

# The ATen operators that the partitioner turns into each kind of node. A program does not record
# which one a node was. Kinds that are named like their operator are left out.
_OPERATORS = {
    "ArgMaxPooling2d": "max",
    "AvgPooling2d": "avg_pool2d",
    "BatchMatrixMultiply": "bmm matmul",
    "Ceiling": "ceil",
    "Clamp": "hardtanh relu",
    **{f"Concatenate{count}": "cat" for count in range(2, 6)},
    "Conv2d": "convolution conv1d",
    "ConvTranspose2d": "convolution conv_transpose1d conv_transpose2d",
    "Copy": "clone",
    "DepthwiseConv2d": "convolution conv1d conv2d",
    "FullyConnected": "linear addmm mm",
    "GlobalAvgPooling2d": "mean adaptive_avg_pool2d",
    "LeakyReLU": "leaky_relu",
    "MaxPooling2d": "max_pool2d max_pool2d_with_indices",
    "Multiply": "mul",
    "Negate": "neg",
    "ReciprocalSquareRoot": "rsqrt",
    "Softmax": "_softmax",
    "Square": "pow",
    "SquareRoot": "sqrt",
    "StaticConstantPad": "constant_pad_nd pad",
    "StaticReshape": "view_copy view reshape unsqueeze_copy",
    "StaticResizeBilinear2D": "upsample_bilinear2d",
    "StaticSlice": "slice_copy slice",
    "StaticTranspose": "permute_copy permute",
    "Subtract": "sub",
}
# Where PyTorch has another name for a datatype.
_DTYPES = {"fp32": "Float", "fp16": "Half", "bf16": "BFloat16", "quint8": "Byte"}
_DTYPES |= dict.fromkeys(("qint8", "qcint8", "qdint8"), "Char")


def aliases(text: str) -> Iterator[str]:
    if node := Node.parse(text):
        yield from (node.kind, f"XNN{node.kind}", *node.datatypes)
        yield from (_DTYPES[datatype] for datatype in node.datatypes & _DTYPES.keys())
        operators = (node.kind.lower(), *_OPERATORS.get(node.kind, "").split())
        yield from (f"aten::{stem}" for stem in operators)
