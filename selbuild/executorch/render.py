"""The files that an ExecuTorch build reads, and how to use them."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild, digest_code
from selbuild.executorch.dtypes import header
from selbuild.executorch.dtypes.plan import COVERED_RELEASES
from selbuild.executorch.kernels import registry
from selbuild.executorch.memory import MEMORY_PATH, memory_header
from selbuild.executorch.release.facts import numbers
from selbuild.formats.selector_file import dumps
from selbuild.model.build import SELECTOR_PATH

HEADERS = (
    header.OP_VARIANTS_PATH,
    registry.PRIM_OPS_PATH,
    registry.MAX_KERNEL_NUM_PATH,
    *(backend.dropped_file for backend in selectable()),
)


def render(build: ExecuTorchBuild) -> dict[str, str]:
    first, last = map(numbers, [build.release] * 2 if build.release else COVERED_RELEASES)
    table = header.op_variants_header(build.dtypes, build.kernels, first, last, digest_code(build))
    files = {
        SELECTOR_PATH: dumps(build.selector),
        header.OP_VARIANTS_PATH: header.trace_header() if build.is_tracing else table,
        registry.PRIM_OPS_PATH: registry.prim_ops_header(build.prim_operators),
        registry.MAX_KERNEL_NUM_PATH: registry.max_kernel_num_header(build.registry_size),
        MEMORY_PATH: memory_header(build.selector, build.release),
    }
    # Also those of a backend that is whole or absent: build systems want a fixed list of outputs.
    for backend in selectable():
        dropped = sorted(build.dropped.get(backend.name, ()))
        files[backend.dropped_file] = "".join(f"{name}\n" for name in dropped)
        files |= backend.files(dropped, None if build.is_fitted else build.release)
    return files


def advice(build: ExecuTorchBuild, directory: Path) -> Iterable[str]:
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
