"""What comes with ExecuTorch: its prim operators, its kernel libraries and its backends."""

from functools import cache
from typing import NamedTuple

from selbuild.executorch.release.facts import PRIMS, in_any_release, known_releases
from selbuild.model.operator import namespace_of

PRIM_NAMESPACE = "executorch_prim::"
PRIM_OPERATORS = frozenset(in_any_release(PRIMS))


def is_prim(name: str) -> bool:
    return name in PRIM_OPERATORS or name.startswith(PRIM_NAMESPACE)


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


class StockBackend(NamedTuple):
    # Its CMake target, and the end of the option that builds it.
    target: str
    option: str
    # A pattern for its libraries' names, without `lib` and their suffixes.
    libraries: str = ""
    # The folder of its `Backend`.
    folder: str = ""


BACKENDS = {
    "CoreMLBackend": StockBackend("coremldelegate", "COREML", "coreml|backend_coreml"),
    "CudaBackend": StockBackend("aoti_cuda_backend", "CUDA"),
    "EnnBackend": StockBackend("enn_backend", "ENN"),
    "EthosUBackend": StockBackend("executorch_delegate_ethos_u", "ARM_BAREMETAL", "ethosu_core"),
    "MetalBackend": StockBackend("metal_backend", "METAL"),
    "MLXBackend": StockBackend("mlxdelegate", "MLX"),
    "MPSBackend": StockBackend("mpsdelegate", "MPS", "backend_mps"),
    "NeuropilotBackend": StockBackend("neuron_backend", "NEURON"),
    "NeutronBackend": StockBackend("executorch_delegate_neutron", "NXP_NEUTRON"),
    "OpenvinoBackend": StockBackend("openvino_backend", "OPENVINO", ".*backend_openvino"),
    "QnnBackend": StockBackend("qnn_executorch_backend", "QNN", ".*(?:qnn_executorch|backend_qnn)"),
    "VgfBackend": StockBackend("vgf_backend", "VGF"),
    "VulkanBackend": StockBackend("vulkan_backend", "VULKAN", folder="vulkan"),
    "XnnpackBackend": StockBackend(
        "xnnpack_backend", "XNNPACK", ".*(?:xnnpack|XNNPACK|microkernels|kleidiai)", "xnnpack"
    ),
}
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
