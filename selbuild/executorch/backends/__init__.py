"""ExecuTorch's backends. To select inside one, add a folder with a `Backend`, and name it here."""

from collections.abc import Collection
from importlib import import_module
from typing import NamedTuple

from selbuild.executorch.backends.protocol import Backend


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


def selectable(names: Collection[str] = BACKENDS) -> list[Backend]:
    """Those of `names` that selbuild selects inside."""
    folders = (stock.folder for name, stock in BACKENDS.items() if name in names and stock.folder)
    return [import_module(f"{__name__}.{folder}.backend").BACKEND for folder in folders]
