"""How many kernels ExecuTorch registers, and so its registry's size. See docs/executorch.md."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from selbuild.catalog.library import Kernel
from selbuild.diagnostics import Diagnostic, listed, note
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.kernels.stock import LIBRARIES, OPTIMIZED, PORTABLE
from selbuild.formats.cpp_outline import without_comments
from selbuild.formats.text import read_text
from selbuild.model.selector import Selector
from selbuild.runtime import Context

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
    source = context.checkout and context.checkout / PRIM_SOURCE
    entries = prim_entries(source) if source and source.is_file() else []
    if not entries:
        return _UNREADABLE_PRIMS
    count = sum(prims is None or name in prims or not name for name in entries)
    # The runtime refuses a second kernel with the same name and key, so those share a slot.
    count += len(
        {(k.operator, k.key) for k in app.selective if selector.is_operator_selected(k.operator)}
    )
    # ExecuTorch takes zero for no size at all.
    return max(count + app.others + (context.extra_kernels or 0), 1)


def declared_registrants(
    selector: Selector, libraries: Collection[str], context: Context
) -> Registrants:
    """By the user's word, for a build that selbuild does not see and that links `libraries`."""
    checkout = context.checkout
    if checkout is None or context.extra_kernels is None:
        return Registrants(doubt="only --runtime-src with --extra-kernels gives the number")
    from selbuild.executorch.kernels.library import read_kernel_library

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
