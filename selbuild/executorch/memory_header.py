"""`selbuild_memory.h`: constants to size an app's pools with."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from selbuild.executorch.program.memory import ALIGNMENT, EARLY_SIZES, SIZES
from selbuild.formats.cpp import BANNER, string_literal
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

MEMORY_PATH = "selbuild_memory.h"

_LARGEST = "LARGEST"
_PREAMBLE = f"""\
#pragma once
#include <stdint.h>

// Bytes for pools that start at a multiple of SELBUILD_POOL_ALIGNMENT.
// PLANNED is exact: every planned buffer, each rounded up to that alignment.
// METHOD and TEMPORARY are upper bounds, for an app that gives the runtime both allocators.
// An app with no temporary allocator needs METHOD_WITHOUT_TEMPORARY, and kernels use its heap.
// A model's constants hold all its methods at once. LARGEST holds any one model.
#define SELBUILD_POOL_ALIGNMENT {ALIGNMENT}
#if UINTPTR_MAX > 0xFFFFFFFF
#define SELBUILD_BY_WIDTH(narrow, wide) wide
#else
#define SELBUILD_BY_WIDTH(narrow, wide) narrow
#endif
"""
_GUARD = """
#if defined(__cplusplus) && defined(__has_include) && !defined(USE_ATEN_LIB)
#if __has_include(<executorch/runtime/core/evalue.h>)
#include <executorch/runtime/core/evalue.h>
static_assert(sizeof(executorch::runtime::EValue) <= {value} &&
                  sizeof(executorch::aten::TensorImpl) <= {tensor},
              "These pools are too small for this ExecuTorch: give selbuild its --release.");
#endif
#endif
"""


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
    guard = _GUARD.format(value=_by_width(*sizes["value"]), tensor=_by_width(*sizes["tensor"]))
    lines = [BANNER + _PREAMBLE + guard]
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
