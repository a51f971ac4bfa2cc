"""ExecuTorch's own kernel libraries, which `--kernels` takes by name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from selbuild.catalog.aten import installed_file
from selbuild.catalog.library import Kernel, Library
from selbuild.diagnostics import Location, failure
from selbuild.executorch.kernels.libraries import is_stock
from selbuild.executorch.kernels.stock import LIBRARIES
from selbuild.executorch.release.facts import in_any_release
from selbuild.formats.text import display_path, read_text

PLACES = {name: stock.place for name, stock in LIBRARIES.items() if stock.place}
_OPTIMIZED_FUNCTION = "torch::executor::opt_"
# The wheel has these two only as machine code.
_BUILT_IN = ("optimized", "llm")


def read_named_library(name: str, checkout: Path | None) -> tuple[Library, list[Path]]:
    """From the checkout if there is one, or else the installed wheel; with the files read."""
    if checkout is None and name in _BUILT_IN:
        return _listed(name, in_any_release(name)), []
    path = checkout / PLACES[name] if checkout else installed_file("executorch", PLACES[name])
    if path is None:
        message = "ExecuTorch's own libraries are read from its checkout or its wheel"
        raise failure("unreadable", message, name, "pass --runtime-src, or install executorch")
    if not path.exists():
        message = f"this checkout has no {name} library: it lacks {PLACES[name]}"
        raise failure("unreadable", message, display_path(checkout or path))
    from selbuild.executorch.kernels.code import self_registered
    from selbuild.executorch.kernels.library import read_kernel_library
    from selbuild.formats.cpp_outline import without_comments

    if path.is_file():
        return read_kernel_library(path), [path]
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
