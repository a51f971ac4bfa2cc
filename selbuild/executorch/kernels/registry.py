"""What the runtime registers itself, and how many slots its registry needs; and their headers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from selbuild.catalog.operators import Kernel
from selbuild.diagnostics import Diagnostic, listed, note
from selbuild.executorch.dtypes.plan import LABELS
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.executorch.release.stock import (
    LIBRARIES,
    OPTIMIZED,
    PORTABLE,
    PRIM_OPERATORS,
    is_prim,
)
from selbuild.formats.cpp import BANNER, without_comments
from selbuild.formats.text import read_text
from selbuild.model.operator import base_name
from selbuild.model.selector import Selector
from selbuild.runtime import Context

PRIM_OPS_PATH = "selected_prim_ops.h"
KEEPS_ALL = "#undef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD"

# Newer releases add prim operators under these names.
_PRIM_PREFIXES = ("executorch_prim::", "aten::sym_")
_PRIM_FAMILIES = frozenset(map(base_name, PRIM_OPERATORS))
_KERNEL_FAMILIES = frozenset(map(base_name, LABELS)) - _PRIM_FAMILIES
# Out variants and in-place operators come from kernel libraries.
_WRITES_AN_ARGUMENT = re.compile(r"\..*out|_(?:\.|$)")

_KEEP_ALL = f"""\
// The selection does not name each prim operator that it needs, so all of them are kept.
{KEEPS_ALL}
"""

# The registry's size in ExecuTorch 1.5 when nothing sets it.
DEFAULT_SLOTS = 2000
PRIM_SOURCE = "kernels/prim_ops/register_prim_ops.cpp"

_TABLE = re.compile(r"\bprim_ops\s*\[\s*\]\s*=\s*\{(.*?)^\};", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r'\bKernel\s*[({]\s*(?:"([^"\n]*)")?')
# An include, or a macro call that has a table row to itself.
_HIDES_ENTRIES = re.compile(
    r"^(?:[ \t]*#[ \t]*include\b|[ \t]{0,4}[A-Z][A-Z0-9_]+\b)", re.MULTILINE
)
_REGISTRATION = re.compile(r"\bregister_kernels?\s*\(")

_UNREADABLE_PRIMS = "the prim operators in register_prim_ops.cpp cannot be counted"

# A number, or why the registry keeps its default size.
Slots = int | str

# operator_registry.cpp looks for it under this name, with `__has_include`.
MAX_KERNEL_NUM_PATH = "executorch/runtime/kernel/selected_max_kernel_num.h"
SIZE_MACRO = "EXECUTORCH_SELECTED_MAX_KERNEL_NUM"


def needed_prims(selector: Selector) -> frozenset[str] | None:
    """None where the selector cannot say: export adds prim operators that no author writes."""
    names = {*selector.operators, *selector.et_kernel_metadata}
    is_typed = any(selector.calls(name) is None for name in names if not _may_be_prim(name))
    is_list = selector.include_all_non_op_selectives and any(not selector.calls(n) for n in names)
    return None if is_typed or is_list else named_prims(selector)


def named_prims(selector: Selector) -> frozenset[str] | None:
    """None where it selects some that are not known by name."""
    if selector.include_all_operators or any(
        entry.is_family and name.startswith(_PRIM_PREFIXES) and name not in _PRIM_FAMILIES
        for name, entry in selector.operators.items()
    ):
        return None
    named = filter(_may_be_prim, {*selector.operators, *selector.et_kernel_metadata})
    return frozenset({*named, *filter(selector.is_operator_selected, PRIM_OPERATORS)})


def prim_ops_header(prims: Iterable[str] | None) -> str:
    defines = "".join(f"#define {macro}\n" for macro in sorted(set(map(prim_macro, prims or ()))))
    return f"{BANNER}#pragma once\n{_KEEP_ALL if prims is None else defines}"


def _may_be_prim(name: str) -> bool:
    """Errs towards yes, because a macro that the runtime does not test is harmless."""
    if name in _PRIM_FAMILIES:
        return name in PRIM_OPERATORS
    return name.startswith(_PRIM_PREFIXES) or (
        name.startswith("aten::")
        and base_name(name) not in _KERNEL_FAMILIES
        and not _WRITES_AN_ARGUMENT.search(name)
    )


def prim_macro(name: str) -> str:
    """`INCLUDE_ATEN_LOCAL_SCALAR_DENSE` for `aten::_local_scalar_dense`."""
    return re.sub("[^A-Z0-9]+", "_", f"INCLUDE_{name.upper()}")


@dataclass(frozen=True)
class Registrants:
    """What registers kernels in an app."""

    # Those of its libraries that register only what is selected.
    selective: Collection[Kernel] = ()
    # How many more it registers, prim operators aside.
    others: int = 0
    # Why these give no size that is safe, or of use.
    doubt: str | None = None
    # The size that the user's build sets.
    fixed: int | None = None
    read: tuple[Path, ...] = ()


def registry_size(
    selector: Selector, prims: Collection[str] | None, app: Registrants, context: Context
) -> Slots:
    """The slots for the `selector` that the generator will read, and `prims`; None is all."""
    if known := app.fixed or app.doubt:
        return known
    if not (entries := prim_entries_in(context.checkout)):
        return _UNREADABLE_PRIMS
    count = sum(prims is None or name in prims or not name for name in entries)
    # The runtime refuses a second kernel with the same name and key, so those share a slot.
    kernels = {(kernel.operator, kernel.key) for kernel in app.selective}
    count += sum(selector.is_operator_selected(name) for name, _ in kernels)
    # ExecuTorch takes zero for no size at all.
    return max(count + app.others + (context.extra_kernels or 0), 1)


def declared_registrants(
    selector: Selector, libraries: Collection[str], context: Context
) -> Registrants:
    """By the user's word, for a build that selbuild does not see and that links `libraries`."""
    checkout = context.checkout
    if checkout is None or context.extra_kernels is None:
        return Registrants(doubt="only --runtime-src with --extra-kernels gives the number")

    paths = {name: checkout / LIBRARIES[name].place for name in (PORTABLE, OPTIMIZED, "quantized")}
    stock = {n: read_kernel_library(path).kernels for n, path in paths.items() if path.is_file()}
    given = [kernel for kernels in context.catalog.implemented.values() for kernel in kernels]
    unread = (LIBRARIES.keys() - stock.keys()).intersection(libraries)
    if unread or selector.include_all_operators:
        return Registrants(doubt=f"the kernels of {listed(sorted(unread)) or 'it'} are not counted")
    selective = [*given, *stock.get(PORTABLE, ()), *stock.get(OPTIMIZED, ())]
    # ExecuTorch's build offers this one only whole.
    whole = stock["quantized"] if "quantized" in libraries else ()
    elsewhere = selector.operators.keys() - {kernel.operator for kernel in (*selective, *whole)}
    others = len(whole) + _slots_by_keys(selector, (n for n in elsewhere if not is_prim(n)))
    read = filter(Path.is_file, [checkout / PRIM_SOURCE, *paths.values()])
    return Registrants(selective, others, read=tuple(read))


def registry_size_from_keys(selectors: Iterable[Selector], prim_source: Path) -> Slots:
    """The slots for one generated library per selector, where the libraries are not at hand."""
    prims = prim_entries(prim_source)
    if not prims:
        return _UNREADABLE_PRIMS
    count = len(prims)
    for selector in selectors:
        inexact = (entry.include_all_overloads for entry in selector.operators.values())
        if selector.include_all_operators or any(inexact):
            return "a selector does not name each of its operators"
        count += _slots_by_keys(selector, {*selector.operators, *selector.et_kernel_metadata})
    return count


def prim_entries_in(checkout: Path | None) -> list[str]:
    source = checkout and checkout / PRIM_SOURCE
    return prim_entries(source) if source and source.is_file() else []


def prim_entries(source: Path) -> list[str]:
    """The name, if spelled out, of each entry in the table; nothing if there may be more."""
    code = without_comments(read_text(source))
    table = _TABLE.search(code)
    if not table or _HIDES_ENTRIES.search(table[1]) or len(_REGISTRATION.findall(code)) > 1:
        return []
    return _ENTRY.findall(table[1])


def _slots_by_keys(selector: Selector, names: Iterable[str]) -> int:
    return sum(len(selector.et_kernel_metadata.get(name, ())) or 1 for name in names)


def slots_or_default(slots: Slots, diagnostics: list[Diagnostic]) -> int | None:
    """None for the default size, of which it adds a note."""
    if isinstance(slots, int):
        return slots
    message = f"the registry keeps its default size, because {slots}"
    hint = "that costs RAM only on bare metal; there, -DMAX_KERNEL_NUM=N sets it"
    diagnostics.append(note("registry-default", message, help=hint))
    return None


def max_kernel_num_header(count: int | None) -> str:
    """Written even without a count, so that the count of an earlier run never survives."""
    if count is None:
        body = "// The number of kernels is not known, so the registry keeps its default size."
    else:
        body = f"#define {SIZE_MACRO} {count}"
    return f"{BANNER}#pragma once\n{body}\n"
