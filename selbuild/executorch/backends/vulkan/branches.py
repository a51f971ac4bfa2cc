"""Branches that a node rules out on every device. Each holds only for sources that were read."""

import re
from pathlib import Path

from selbuild.executorch.backends.vulkan.node import CONVOLUTIONS, Node
from selbuild.executorch.backends.vulkan.templates import RUNTIME
from selbuild.formats.cpp_outline import code_in
from selbuild.formats.text import digest_of

# The files that choose among the branches, and their digests in 1.3 to 1.5.
_READ = {
    "products": (("Linear.cpp", "Matmul.cpp", "GemmCoopmat.h"), {"e761b765a13035f0"}),
    "convolutions": (("Convolution.cpp",), {"be5bc5b176dae2aa", "a34add1b26176c73"}),
}
_PRODUCTS = ("aten.linear.default", "aten.mm.default", "aten.bmm.default", "aten.addmm.default")
# The first storage type in these names is the result's, and cooperative matrices need a buffer.
_INTO_A_BUFFER = r"(?:linear|matmul)(?:_vec)?(?:_bias)?(?:_tile_row_\d)?_(?:buffer|coopmat)_"
# What only one kind of convolution asks for.
_METHODS = {
    "1d": r"(?:et_vk\.)?conv1d",
    "transposed": "conv_transpose2d_",
    "depthwise": "conv2d_dw_",
    "pointwise": "conv2d_pw_",
    "sliding": "(?:pack_)?conv2d_(?:gemm|im2col)_",
}


def known_branches(checkout: Path) -> frozenset[str]:
    folder = checkout / RUNTIME / "graph/ops/impl"
    return frozenset(
        name
        for name, (files, digests) in _READ.items()
        if digest_of(" ".join(code_in(folder / file for file in files).split())) in digests
    )


def ruled_out(node: Node, branches: frozenset[str]) -> re.Pattern[str] | None:
    """A pattern for the starts of the names that `node` never asks for."""
    if "products" in branches and node.kind in _PRODUCTS and node.storages == {"texture3d"}:
        return re.compile(_INTO_A_BUFFER)
    if "convolutions" in branches and node.kind in CONVOLUTIONS and node.method in _METHODS:
        return re.compile("|".join(_METHODS[name] for name in _METHODS if name != node.method))
    return None
