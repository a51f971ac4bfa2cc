"""Which of XNNPACK's functions a node may reach: on any CPU, after any rewrite, at any shape.

The rules are read from the XNNPACK revisions in `backend.py` and hold for all of them at once.
They may spell a name that no revision has; only names in functions.txt are ever dropped.
Many configs are asked for only to learn whether the CPU has them, so they count as reached.
"""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import product

from selbuild.executorch.backends.xnnpack.payload import CONSTANT, NODES, Node
from selbuild.formats.packaged import table_rows

Names = Iterator[str]
Rule = Callable[[Node], Names]

# How function names spell the datatypes of activations, and their width.
TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16", "qint8": "qs8"}
BITS = {"fp32": 32, "fp16": 16, "bf16": 16, "qint8": 8}
WEIGHTS = {"qcint8": "qc8w", "qcint4": "qc4w", "qbint4": "qb4w"}

_PLAIN = {kind: row for kind, *row in table_rows(__file__, "plain_nodes.txt")}

# By input and weights: the variants of their operators, then the configs of
# matrix products, then those that convolutions add. A leading `p` marks KleidiAI's packed forms.

_FP32 = "f32_gemm f32_gemm_nr2 pf32_gemm x32_pack_lh"
_FP32_CONVOLUTION = "f32_igemm f32_dwconv f32_vmulcaddc x32_igemm_pack_lh"
_FP16 = (
    "f16 pf16",
    "f16_gemm pf16_gemm x16_pack_lh",
    "f16_dwconv f16_vmulcaddc x16_igemm_pack_lh",
)
_INT8 = (
    "qs8 qs8_qc8w pqs8_qc8w pqs8_qs8_qs8 pqs8_qs8_qc8w",
    "qs8_qc8w_gemm pqs8_qc8w_gemm x8_pack_lh",
    "qs8_qc8w_dwconv x8_igemm_pack_lh",
)
_WEIGHTED = {
    ("fp32", "fp32"): ("f32 pf32", _FP32, _FP32_CONVOLUTION),
    ("fp32", "fp16"): ("f32_f16 pf32_f16", _FP32, _FP32_CONVOLUTION),
    ("fp16", "fp16"): _FP16,
    ("fp16", "fp32"): _FP16,
    # The backend converts the result to bf16, which revisions without a config do by reference.
    ("bf16", "bf16"): ("bf16_f32", "bf16_f32_gemm unary_reference", ""),
    ("qint8", "qint8"): _INT8,
    ("qint8", "qcint8"): _INT8,
    ("qint8", "qcint4"): ("qs8_qc4w", "qs8_qc4w_gemm", ""),
}
# The operators name the weight packing of every datatype. That of fp32 is never dropped.
_PACKS_AS = {"fp16": ("f16", "f32_to_f16"), "qint8": ("qs8",), "qdint8": ("qs8",)}
_CONVOLUTION_LAYOUTS = ("conv_goki", "conv_kgo", "dwconv_ghw", "dwconv_hwg", "vmulcaddc")

# The datatypes that make a node one of these, and those that it may have besides fp32.
_FAMILIES = {
    "any(fp32)": ({"fp32"}, set()),
    "any(fp16)": ({"fp16"}, set()),
    "any(bf16)": ({"bf16"}, set()),
    "any(int8)": ({"qint8", "qcint8"}, {"qdint8"}),
    "any(int4)": ({"qcint4", "qbint4"}, {"qdint8", "qint8"}),
}


def defines(names: str) -> Names:
    return (f"xnn_define_{name}" for name in names.split())


def configs(names: str) -> Names:
    return (f"xnn_init_{name}_config" for name in names.split())


def operator(name: str) -> Names:
    return (f"xnn_{step}_{name}" for step in ("create", "reshape", "setup"))


def quantizing(datatype: str) -> Names:
    """Dynamic quantization, to unsigned bytes where the CPU multiplies those faster."""
    stem = TYPES[datatype]
    return configs(f"{stem}_rminmax {stem}_to_qs8_cvt {stem}_to_qu8_cvt")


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

_CONFIGS = {name: kind.config for name, kind in NODES.items() if kind.config}
# The unary node that a binary one may become: x * x is a square, and max(x, 0) a clamp.
_BECOMES = {"Multiply": "Square", "Minimum": "Clamp", "Maximum": "Clamp"}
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
        yield from configs(f"{TYPES[datatype]}_{_CONFIGS[node.kind]}")
        if node.kind == "Clamp":
            yield from _output_clamp(datatype)
            yield from _plain(node._replace(kind="Copy"))  # If the range is unbounded.


def _binary(node: Node) -> Names:
    config = _CONFIGS[node.kind]
    yield from defines("binary prelu" if node.kind == "PReLU" else "binary")
    yield from operator("binary_elementwise_nd")
    for datatype in node.datatypes:
        yield from _output_clamp(datatype)
        if datatype == "qint8":
            yield from configs(_INT8_BINARY.get(config, "binary_reference"))
        else:
            yield from configs(f"{TYPES[datatype]}_{config}")
            yield from configs("" if datatype == "fp32" else "binary_reference")
    if becomes := _BECOMES.get(node.kind):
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


def _with_weights(node: Node, pattern: str, is_convolution: bool = False) -> Names:
    """`pattern` makes an operator's name of a variant."""
    source, weights, result = node.sources[0], node.sources[1], node.outputs[0]
    if source == "qdint8":
        stem = TYPES[result]
        names = [f"{packing}_{stem}_{WEIGHTS[weights]}" for packing in ("qd8", "qdu8", "qp8")]
        variants = " ".join(names)
        products = " ".join(f"{name}_gemm" for name in names)
        products += f" {stem}_qdint8_pack_lh {stem}_qduint8_pack_lh qp8_pack_lh"
        convolutions = " ".join(f"{name}_igemm" for name in names)
        if result == "fp16":
            products += f" {_FP16[1]}"
            convolutions += f" {_FP16[2]}"
        yield from quantizing(result)
    else:
        variants, products, convolutions = _WEIGHTED[source, weights]
    for variant in variants.split():
        yield from operator(pattern.format(variant))
    yield from configs(f"{products} {convolutions}" if is_convolution else products)
    for stem in _PACKS_AS.get(source, ()):
        layouts = _CONVOLUTION_LAYOUTS if is_convolution else ("gemm_goi", "gemm_gio")
        yield from (f"xnn_pack_{stem}_{layout}_w" for layout in layouts)


def _fully_connected(node: Node) -> Names:
    yield from defines("fully_connected convert" if "bf16" in node.outputs else "fully_connected")
    # Folding a transpose or a reshape can make weights constant, but nothing undoes it.
    yield from _with_weights(node, "fully_connected_nc_{}")
    if not all(value.startswith(CONSTANT) for value in node.inputs[1:]):
        yield from _with_weights(node, "dynamic_fully_connected_nc_{}")


def _convolution(node: Node) -> Names:
    is_depthwise = node.kind == "DepthwiseConv2d"
    yield from defines("depthwise_convolution_2d" if is_depthwise else "convolution_2d")
    yield from _with_weights(node, "convolution2d_nhwc_{}", is_convolution=True)
    if not is_depthwise:  # With a 1x1 kernel.
        yield from _fully_connected(node)


def _deconvolution(node: Node) -> Names:
    yield from defines("deconvolution_2d")
    yield from _with_weights(node, "deconvolution2d_nhwc_{}", is_convolution=True)


def _product(node: Node) -> Names:
    yield from defines("batch_matrix_multiply" + " convert" * ("bf16" in node.outputs))
    yield from _with_weights(node, "batch_matrix_multiply_nc_{}")
    yield from _with_weights(node, "batch_matrix_multiply_nc_{}_const_weights")


def _dequantizing_product(node: Node) -> Names:
    yield from operator("convert_nc_qs8_qc8")
    yield from operator("batch_matrix_multiply_nc_f32_qc8w")
    yield from configs("xx_copy f32_qc8w_gemm")


_WEIGHTED_RULES: dict[str, Rule] = {
    "FullyConnected": _fully_connected,
    "Conv2d": _convolution,
    "DepthwiseConv2d": _convolution,
    "ConvTranspose2d": _deconvolution,
    "BatchMatrixMultiply": _product,
    "DequantizingProduct": _dequantizing_product,
}
_RULES: dict[str, Rule] = {
    **_WEIGHTED_RULES,
    **dict.fromkeys(_PLAIN, _plain),
    **{kind: _binary if config[0] == "v" else _unary for kind, config in _CONFIGS.items()},
    "Convert": _convert,
    "GlobalAvgPooling2d": _mean,
}
_KNOWN = {*TYPES, *WEIGHTS, "qdint8", "qint32", "qcint32"}


def reached(node: Node, conversions: set[tuple[str, str]]) -> frozenset[str] | None:
    """What `node` may reach in a graph that has these conversions. None if no rule covers it."""
    if not node.datatypes <= _KNOWN:
        return None
    try:
        names = {name for form in _forms(node, conversions) for name in _RULES[form.kind](form)}
    except LookupError:
        return None
    for narrow in node.datatypes & {"fp16", "bf16"}:
        names.update(defines("unary"), operator("unary_elementwise_nc"))
        names.update(configs(f"{TYPES[narrow]}_to_f32_cvt f32_to_{TYPES[narrow]}_cvt"))
    return frozenset({*names, definition(node.kind)})


def definition(kind: str) -> str:
    """The function of ExecuTorch's backend that hands a node of this kind to XNNPACK."""
    return f"define{kind}Node"


def _forms(node: Node, conversions: set[tuple[str, str]]) -> set[Node]:
    """The node, and what the optimizer may turn it into or take it for."""
    # Where the CPU lacks 16-bit arithmetic, the node is rewritten to fp32.
    widened = node.retyped("fp16", "fp32").retyped("bf16", "fp32")
    forms = {node, widened}
    # That rewrite asks for a node's fp16 configs if any of its values is fp16, or was before a
    # conversion was folded into the node.
    folded = {("fp16", source) for source in node.sources if source in ("fp32", "qdint8")}
    if "fp16" in node.datatypes or folded & conversions:
        forms.add(widened.retyped("fp32", "fp16"))
    # A product with a dequantized matrix takes the quantized one instead.
    dequantizes = ("qint8", "fp32") in conversions
    if node.kind == "BatchMatrixMultiply" and node.inputs[1:] == ("fp32",) and dequantizes:
        forms.add(node._replace(kind="DequantizingProduct"))
    return forms


def nodes_in_room(texts: Collection[str]) -> dict[str, list[Node]]:
    """For those of `texts` that stand for many. A node that mixes two datatypes needs both."""
    families = {text: _FAMILIES[text] for text in texts if text in _FAMILIES}
    allowed = {"fp32"}.union(*(own | others for own, others in families.values()))
    nodes = list(_nodes(allowed)) if families else []
    return {
        text: [
            node for node in nodes if node.datatypes & own or "qdint8" in others & {*node.outputs}
        ]
        for text, (own, others) in families.items()
    }


def _nodes(datatypes: set[str]) -> Iterator[Node]:
    """More than exist. Those that no rule covers reach nothing."""
    for kind, source, other in product(NODES, datatypes, datatypes):
        if kind == "Convert":
            yield Node(kind, (source,), (other,))
        elif kind in _WEIGHTED_RULES:
            # Weights that are not constant reach all that constant ones do.
            results = datatypes if source == "qdint8" else [source]
            yield from (Node(kind, (source, other), (result,)) for result in results)
        elif source == other:
            yield Node(kind, (source,), (source,))


@cache
def droppable() -> frozenset[str]:
    listed = (name for (name,) in table_rows(__file__, "functions.txt"))
    return frozenset([*listed, *map(definition, NODES)])


def functions_by_node(nodes: Collection[str]) -> dict[str, frozenset[str] | None]:
    """The droppable functions that each node may reach. None where no rule covers it."""
    meant = {text: [node] if (node := Node.parse(text)) else [] for text in sorted(nodes)}
    meant |= nodes_in_room(nodes)
    # From which datatype to which: the only thing about other nodes that a rule depends on.
    converting = (node for each in meant.values() for node in each if node.kind == "Convert")
    conversions = {(node.sources[0], node.outputs[0]) for node in converting}
    names = {
        text: frozenset[str]().union(*(reached(node, conversions) or () for node in each))
        for text, each in meant.items()
    }
    return {text: found & droppable() if found else None for text, found in names.items()}
