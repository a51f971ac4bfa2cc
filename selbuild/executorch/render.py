"""The files that an ExecuTorch build reads, and how to use them."""

import shlex
from pathlib import Path

from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.digest import digest_code
from selbuild.executorch.dtypes import header
from selbuild.executorch.dtypes.labels import COVERED_RELEASES
from selbuild.executorch.kernels.prim_header import PRIM_OPS_PATH, prim_ops_header
from selbuild.executorch.kernels.registry_header import MAX_KERNEL_NUM_PATH, max_kernel_num_header
from selbuild.executorch.memory_header import MEMORY_PATH, memory_header
from selbuild.executorch.release.version import numbers
from selbuild.formats.selector_file import dumps
from selbuild.model.build import SELECTOR_PATH

HEADERS = (
    header.OP_VARIANTS_PATH,
    PRIM_OPS_PATH,
    MAX_KERNEL_NUM_PATH,
    *(backend.dropped_file for backend in selectable()),
)


def render(build: ExecuTorchBuild) -> dict[str, str]:
    files = {
        SELECTOR_PATH: dumps(build.selector),
        header.OP_VARIANTS_PATH: _dtype_header(build),
        PRIM_OPS_PATH: prim_ops_header(build.prim_operators),
        MAX_KERNEL_NUM_PATH: max_kernel_num_header(build.registry_size),
        MEMORY_PATH: memory_header(build.selector, build.release),
    }
    # Also those of a backend that is whole or absent: build systems want a fixed list of outputs.
    for backend in selectable():
        dropped = sorted(build.dropped.get(backend.name, ()))
        files[backend.dropped_file] = "".join(f"{name}\n" for name in dropped)
        files |= backend.files(dropped, None if build.is_fitted else build.release)
    return files


def _dtype_header(build: ExecuTorchBuild) -> str:
    if build.is_tracing:
        return header.trace_header()
    first, last = map(numbers, COVERED_RELEASES)
    if build.release:
        first = last = numbers(build.release)
    return header.op_variants_header(build.dtypes, build.kernels, first, last, digest_code(build))


def advice(build: ExecuTorchBuild, directory: Path) -> list[str]:
    selector = shlex.quote(str(directory / SELECTOR_PATH))
    lines = [
        f"To use them, give ExecuTorch's code generator {selector}",
        "and compile the kernels with",
        f"  {shlex.join(header.compile_flags(str(directory)))}",
    ]
    for backend in selectable(build.dropped):
        lines += backend.advice(directory, len(build.dropped[backend.name]))
    if build.is_tracing:
        lines.append("Then run every model, and pass the log to selbuild as one more input.")
    return [*lines, "With CMake, the module in 'selbuild cmake-dir' does this for you."]
