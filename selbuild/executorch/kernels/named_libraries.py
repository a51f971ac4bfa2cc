"""ExecuTorch's own kernel libraries, which `--kernels` takes by name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from selbuild.catalog.aten import installed_file
from selbuild.catalog.library import Kernel, Library
from selbuild.catalog.schema import qualified
from selbuild.diagnostics import Location, failure
from selbuild.executorch.kernels.libraries import is_stock
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.executorch.kernels.stock import LIBRARIES
from selbuild.formats.text import display_path, read_text

PLACES = {name: stock.place for name, stock in LIBRARIES.items() if stock.place}
_OPTIMIZED_FUNCTION = "torch::executor::opt_"
# The wheel has these two only as machine code. They are those of ExecuTorch 1.5.
_BUILT_IN = {
    "optimized": """
        _fft_c2r.out _fft_r2c.out _log_softmax.out add.Scalar_out add.out bmm.out div.Scalar_out
        div.out elu.out exp.out gelu.out grid_sampler_2d.out le.Scalar_out le.Tensor_out linear.out
        mm.out mul.Scalar_out mul.out native_layer_norm.out sub.Scalar_out sub.out sum.IntList_out
        where.self_out
    """,
    "llm": """
        llama::channelwise_gated_delta_rule.out llama::custom_quantized_sdpa.out
        llama::custom_sdpa.out llama::fallback.out llama::fast_hadamard_transform.out
        llama::gated_delta_rule.out llama::quantized_moe_ffn.out
        llama::sdpa_with_kv_cache.out llama::update_cache.out llama::update_cache_with_indices.out
    """,
}


def read_named_library(name: str, checkout: Path | None) -> tuple[Library, list[Path]]:
    """From the checkout if there is one, or else the installed wheel; with the files read."""
    if checkout is None and name in _BUILT_IN:
        return _listed(name, map(qualified, _BUILT_IN[name].split())), []
    path = checkout / PLACES[name] if checkout else installed_file("executorch", PLACES[name])
    if path is None:
        message = "ExecuTorch's own libraries are read from its checkout or its wheel"
        raise failure("unreadable", message, name, "pass --runtime-src, or install executorch")
    if not path.exists():
        message = f"this checkout has no {name} library: it lacks {PLACES[name]}"
        raise failure("unreadable", message, display_path(checkout or path))
    if path.is_file():
        return read_kernel_library(path), [path]
    from selbuild.executorch.kernels.code import self_registered
    from selbuild.formats.cpp_outline import without_comments

    files = sorted(path.glob("*.cpp"))
    found = (op for file in files for op, _ in self_registered(without_comments(read_text(file))))
    # The folder also holds an operator that ExecuTorch's build leaves out of the library.
    return _listed(name, (op for op in found if op.startswith("llama::"))), files


def with_overrides(libraries: Sequence[Library]) -> list[Library]:
    """An optimized kernel takes the place of the portable one, as in ExecuTorch's build."""
    kernels = (kernel for library in libraries for kernel in library.kernels)
    optimized = {kernel.operator for kernel in kernels if _is_optimized(kernel)}

    def stays(kernel: Kernel) -> bool:
        return kernel.operator not in optimized or _is_optimized(kernel) or not is_stock(kernel)

    return [
        replace(library, kernels=tuple(filter(stays, library.kernels))) for library in libraries
    ]


def _is_optimized(kernel: Kernel) -> bool:
    return kernel.library == "optimized" or (kernel.function or "").startswith(_OPTIMIZED_FUNCTION)


def _listed(name: str, operators: Iterable[str]) -> Library:
    return Library(
        name, tuple(Kernel(operator, None, Location(name)) for operator in operators), ()
    )
