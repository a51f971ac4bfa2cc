"""ExecuTorch's own kernel libraries. Any other goes by the namespace of its operators."""

from functools import cache
from typing import NamedTuple

from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.release.facts import known_releases
from selbuild.model.operator import namespace_of


class StockLibrary(NamedTuple):
    # Its YAML, or the folder of sources that register themselves, in a checkout and in the wheel.
    # Empty where the sources do not spell out what they register.
    place: str
    # Its CMake target, and the end of the option that builds it.
    target: str
    option: str
    # A pattern for its libraries' names, without `lib` and their suffixes.
    libraries: str
    # The namespaces that only it has kernels in.
    namespaces: tuple[str, ...] = ()


PORTABLE, OPTIMIZED = "portable", "optimized"
# Where two patterns fit a name, the first counts.
LIBRARIES = {
    OPTIMIZED: StockLibrary(
        "kernels/optimized/optimized.yaml",
        "optimized_native_cpu_ops_lib",
        "KERNELS_OPTIMIZED",
        ".*(?:optimized_(?:portable_)?kernels|kernels_optimized)|cpublas|eigen_blas",
    ),
    PORTABLE: StockLibrary(
        "kernels/portable/functions.yaml",
        "portable_ops_lib",
        "PORTABLE_OPS",
        ".*(?:portable_kernels|kernels_portable|kernels_util)",
    ),
    "quantized": StockLibrary(
        "kernels/quantized/quantized.yaml",
        "quantized_ops_lib",
        "KERNELS_QUANTIZED",
        ".*(?:quantized_kernels|kernels_quantized)",
        ("quantized_decomposed",),
    ),
    "cortex_m": StockLibrary(
        "backends/cortex_m/ops/operators.yaml",
        "cortex_m_ops_lib",
        "CORTEX_M",
        "cortex_m_kernels|cmsis-nn",
        ("cortex_m",),
    ),
    "llm": StockLibrary(
        "extension/llm/custom_ops",
        "custom_ops",
        "KERNELS_LLM",
        "custom_ops$|.*kernels_llm",
        ("llama", "preprocess"),
    ),
    "torchao": StockLibrary(
        "", "torchao_ops_executorch", "KERNELS_TORCHAO", ".*torchao", ("torchao",)
    ),
}
_BY_NAMESPACE = {space: name for name, stock in LIBRARIES.items() for space in stock.namespaces}


def is_stock_operator(name: str) -> bool:
    return any(release.libraries_with(name) for release in known_releases().values())


@cache
def library_of(name: str) -> str | None:
    """None for a prim operator, and for an ATen operator that no known library has."""
    namespace = namespace_of(name)
    if is_prim(name) or namespace == "prim":
        return None
    for release in known_releases().values():
        if libraries := release.libraries_with(name):
            return PORTABLE if PORTABLE in libraries else libraries[0]
    return None if namespace == "aten" else _BY_NAMESPACE.get(namespace, namespace)
