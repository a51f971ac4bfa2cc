"""Rules for the nodes that move, pool, reduce or map values."""

from selbuild.executorch.backends.xnnpack.node import Node
from selbuild.executorch.backends.xnnpack.rules.names import (
    BITS,
    TYPES,
    Names,
    Rule,
    configs,
    defines,
    operator,
    quantizing,
)

# Nodes that move or pool values. Each has its defines, its operator and its configs.

_PLAIN = {
    "Copy": ("copy", "copy_nc_x{bits}", "xx_copy"),
    "StaticReshape": ("static_reshape", "copy_nc_x{bits}", "xx_copy"),
    **{
        f"Concatenate{n}": (f"concatenate concatenate{n}", "copy_nc_x{bits}", "xx_copy")
        for n in range(2, 6)
    },
    "StaticTranspose": ("static_transpose", "transpose_nd_x{bits}", "transpose"),
    "StaticSlice": ("static_slice static_slice_v2 static_slice_v3", "slice_nd_x{bits}", "xx_copy"),
    "StaticConstantPad": (
        "static_constant_pad static_constant_pad_v2",
        "constant_pad_nd_x{bits}",
        "xx_fill xx_pad",
    ),
    "StaticResizeBilinear2D": (
        "static_resize_bilinear_2d",
        "resize_bilinear2d_nhwc",
        "{type}_ibilinear f{bits}_ibilinear_chw",
    ),
    "AvgPooling2d": ("average_pooling_2d", "average_pooling2d_nhwc_{type}", "{type}_avgpool"),
    "MaxPooling2d": ("max_pooling_2d", "max_pooling2d_nhwc_{type}", "{type}_maxpool"),
    "ArgMaxPooling2d": ("argmax_pooling_2d", "argmax_pooling2d_nhwc_f32", "f32_argmaxpool"),
    "Softmax": (
        "softmax",
        "softmax_nc_{type}",
        "{type}_rmax {type}_raddstoreexpminusmax {type}_vmul",
    ),
}


def _plain(node: Node) -> Names:
    define_names, operator_name, config_names = _PLAIN[node.kind]
    yield from defines(define_names)
    for datatype in node.datatypes:
        words = {"bits": BITS[datatype], "type": "s8" if datatype == "qint8" else TYPES[datatype]}
        yield from operator(operator_name.format(**words))
        yield from configs(config_names.format(**words))


def _mean(node: Node) -> Names:
    yield from defines("global_average_pooling_2d static_reduce static_reduce_v2")
    yield from operator("reduce_nd")
    yield from configs("xx_fill")
    for datatype in node.datatypes:
        # The mean of a square becomes one reduction, which has its own config.
        stem = "f16_f32acc" if datatype == "fp16" else TYPES[datatype]
        yield from configs(f"{stem}_rsum {stem}_rsum2")
        yield from configs("unary_reference" if datatype == "qint8" else "")
        yield from _output_clamp(datatype)


# Elementwise nodes. A config that is missing or null means slow reference kernels. That can
# happen for every datatype but fp32.

_UNARY = {
    "Abs": "abs",
    "ApproxGelu": "approxgelu",
    "Ceiling": "rndu",
    "Clamp": "clamp",
    "Cos": "cosine",
    "ELU": "elu",
    "Exp": "exp",
    "Floor": "rndd",
    "Gelu": "gelu",
    "Hardswish": "hswish",
    "Log": "log",
    "LeakyReLU": "lrelu",
    "Negate": "neg",
    "ReciprocalSquareRoot": "rsqrt",
    "Sin": "sine",
    "Sigmoid": "sigmoid",
    "Square": "sqr",
    "SquareRoot": "sqrt",
    "Tanh": "tanh",
}
# The config, and the unary node that it may become: x * x is a square, max(x, 0) a clamp.
_BINARY = {
    "Add": ("vadd", ""),
    "Subtract": ("vsub", ""),
    "Multiply": ("vmul", "Square"),
    "Div": ("vdiv", ""),
    "Minimum": ("vmin", "Clamp"),
    "Maximum": ("vmax", "Clamp"),
    "PReLU": ("vprelu", ""),
}
_INT8_BINARY = {"vadd": "qs8_vadd", "vsub": "qs8_vadd", "vmul": "qs8_vmul", "vprelu": "qs8_vprelu"}


def _elementwise(source: str) -> Names:
    yield from defines("unary")
    yield from operator("unary_elementwise_nc")
    if source == "qint8":  # A chain of nodes from 8 bits to 8 bits becomes a lookup table.
        yield from defines("unary_elementwise_lut_in_place")
        yield from configs("x8_lut")


def _output_clamp(datatype: str) -> Names:
    """The node that XNNPACK adds for an output range. It never changes the quantization."""
    yield from _elementwise(datatype)
    yield from configs("s8_clamp" if datatype == "qint8" else f"{TYPES[datatype]}_clamp")
    yield from configs("unary_reference" if BITS[datatype] == 16 else "")


def _unary(node: Node) -> Names:
    yield from defines({"Exp": "exp", "Tanh": "tanh"}.get(node.kind, ""))
    yield from configs("" if node.datatypes == {"fp32"} else "unary_reference")
    for datatype in node.datatypes:
        yield from _elementwise(datatype)
        yield from configs(f"{TYPES[datatype]}_{_UNARY[node.kind]}")
        if node.kind == "Clamp":
            yield from _output_clamp(datatype)
            yield from _plain(node._replace(kind="Copy"))  # If the range is unbounded.


def _binary(node: Node) -> Names:
    config, becomes = _BINARY[node.kind]
    yield from defines("binary prelu" if node.kind == "PReLU" else "binary")
    yield from operator("binary_elementwise_nd")
    for datatype in node.datatypes:
        yield from _output_clamp(datatype)
        if datatype == "qint8":
            yield from configs(_INT8_BINARY.get(config, "binary_reference"))
        else:
            yield from configs(f"{TYPES[datatype]}_{config}")
            yield from configs("" if datatype == "fp32" else "binary_reference")
    if becomes:
        yield from _unary(node._replace(kind=becomes))


def _convert(node: Node) -> Names:
    source, result = node.sources[0], node.outputs[0]
    yield from defines("convert unary")
    if result == "qdint8":
        for packing in ("qd8", "qdu8"):
            yield from operator(f"convert_nc_{TYPES[source]}_{packing}")
        yield from quantizing(source)
        yield from configs("qs8_rsum qu8_rsum" + " unary_reference" * (source == "bf16"))
        return
    yield from _elementwise(source)
    if node.datatypes == {"qint8"}:
        yield from configs("qs8_cvt")
    else:
        yield from configs(f"{TYPES[source]}_to_{TYPES[result]}_cvt")
        yield from configs("" if node.datatypes == {"fp32", "qint8"} else "unary_reference")


RULES: dict[str, Rule] = {
    **dict.fromkeys(_PLAIN, _plain),
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_BINARY, _binary),
    "Convert": _convert,
    "GlobalAvgPooling2d": _mean,
}
