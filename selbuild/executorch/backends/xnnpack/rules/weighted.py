"""Rules for matrix products and convolutions."""

from selbuild.executorch.backends.xnnpack.node import CONSTANT, Node
from selbuild.executorch.backends.xnnpack.rules.names import (
    TYPES,
    WEIGHTS,
    Names,
    Rule,
    configs,
    defines,
    operator,
    quantizing,
)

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


def _weighted(node: Node, pattern: str, is_convolution: bool = False) -> Names:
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
    yield from _weighted(node, "fully_connected_nc_{}")
    if not all(value.startswith(CONSTANT) for value in node.inputs[1:]):
        yield from _weighted(node, "dynamic_fully_connected_nc_{}")


def _convolution(node: Node) -> Names:
    is_depthwise = node.kind == "DepthwiseConv2d"
    yield from defines("depthwise_convolution_2d" if is_depthwise else "convolution_2d")
    yield from _weighted(node, "convolution2d_nhwc_{}", is_convolution=True)
    if not is_depthwise:  # With a 1x1 kernel.
        yield from _fully_connected(node)


def _deconvolution(node: Node) -> Names:
    yield from defines("deconvolution_2d")
    yield from _weighted(node, "deconvolution2d_nhwc_{}", is_convolution=True)


def _product(node: Node) -> Names:
    yield from defines("batch_matrix_multiply" + " convert" * ("bf16" in node.outputs))
    yield from _weighted(node, "batch_matrix_multiply_nc_{}")
    yield from _weighted(node, "batch_matrix_multiply_nc_{}_const_weights")


def _dequantizing_product(node: Node) -> Names:
    yield from operator("convert_nc_qs8_qc8")
    yield from operator("batch_matrix_multiply_nc_f32_qc8w")
    yield from configs("xx_copy f32_qc8w_gemm")


RULES: dict[str, Rule] = {
    "FullyConnected": _fully_connected,
    "Conv2d": _convolution,
    "DepthwiseConv2d": _convolution,
    "ConvTranspose2d": _deconvolution,
    "BatchMatrixMultiply": _product,
    "DequantizingProduct": _dequantizing_product,
}
