"""The files that an ExecuTorch build reads, and how to use them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild, digest_code
from selbuild.executorch.dtypes import header
from selbuild.executorch.dtypes.plan import COVERED_RELEASES
from selbuild.executorch.kernels import registry
from selbuild.executorch.program import ALIGNMENT, EARLY_SIZES, SIZES
from selbuild.executorch.release.facts import numbers
from selbuild.formats.cpp import BANNER, string_literal
from selbuild.formats.packaged import template
from selbuild.formats.selector_file import dumps
from selbuild.model.build import SELECTOR_PATH
from selbuild.model.memory import (
    WIDTHS,
    MethodMemory,
    by_model,
    is_early,
    largest,
    together,
    uncounted_in,
)
from selbuild.model.selection import as_source, model_names
from selbuild.model.selector import Selector

HEADERS = (
    header.OP_VARIANTS_PATH,
    registry.PRIM_OPS_PATH,
    registry.MAX_KERNEL_NUM_PATH,
    *(backend.dropped_file for backend in selectable()),
)

MEMORY_PATH = "selbuild_memory.h"

_LARGEST = "LARGEST"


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


def memory_header(selector: Selector, release: str | None) -> str:
    models = by_model(selector.memory)
    # Names that are spelled alike in C share their constants, which then fit each of them.
    loads: defaultdict[str, list[Sequence[MethodMemory]]] = defaultdict(list)
    for model, methods in models.items():
        loads[_LARGEST].append(methods)
        loads[_identifier(model)].append(methods)
        for method in methods:
            loads[_identifier(f"{model}_{method.name}")].append([method])
    sizes = EARLY_SIZES if is_early(release) else SIZES
    most = {thing: _by_width(*sizes[thing]) for thing in ("value", "tensor")}
    lines = [BANNER + template(__file__, f"{MEMORY_PATH}.in", ALIGNMENT=ALIGNMENT, **most)]
    names = model_names([as_source(selector)])
    if unknown := [name for name in names if name and name not in models]:
        loads.pop(_LARGEST, None)
        lines.append("// There is no LARGEST, since only a .pte file says what it needs. Not one:")
        lines += [*(f"//   {string_literal(name)}" for name in unknown), ""]
    for name, alternatives in loads.items():
        lines += [*_constants(f"SELBUILD_{name}", alternatives, release), ""]
    return "\n".join(lines)


def _constants(
    prefix: str, loads: Sequence[Sequence[MethodMemory]], release: str | None
) -> Iterator[str]:
    narrow, wide = (largest(together(load, w, release) for load in loads) for w in WIDTHS)
    for pool, *sizes in zip(narrow._fields, narrow, wide, strict=True):
        yield f"#define {prefix}_{pool.upper()}_BYTES {_by_width(*sizes)}"
    uncounted = uncounted_in(method for load in loads for method in load)
    yield f"#define {prefix}_IS_COMPLETE {int(not uncounted)}"
    for name in uncounted:
        yield f"// Not counted: what {string_literal(name)} allocates for itself."


def _by_width(narrow: int, wide: int) -> str:
    return str(wide) if narrow == wide else f"SELBUILD_BY_WIDTH({narrow}, {wide})"


def _identifier(name: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", name)).upper() or "MODEL"
