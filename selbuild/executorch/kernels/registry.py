"""An upper bound on the kernels that ExecuTorch registers. See docs/executorch.md."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from selbuild.catalog.library import Kernel
from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import Diagnostic, listed, note, warning
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.formats.text import read_text
from selbuild.model.operator import base_name, namespace_of
from selbuild.model.selector import Selector

# The registry's size in ExecuTorch 1.5 when nothing sets it.
DEFAULT_SLOTS = 2000

PRIM_SOURCE = "kernels/prim_ops/register_prim_ops.cpp"
# ExecuTorch's build registers the selected part of these,
_SELECTIVE_LIBRARIES = ("kernels/portable/functions.yaml", "kernels/optimized/optimized.yaml")
# but offers this one only whole, as `quantized_ops_lib`.
_WHOLE_LIBRARY = "kernels/quantized/quantized.yaml"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TABLE = re.compile(r"\bprim_ops\s*\[\s*\]\s*=\s*\{(.*?)^\};", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r'\bKernel\s*[({]\s*(?:"([^"\n]*)")?')
# An include, or a macro call that has a table row to itself.
_HIDES_ENTRIES = re.compile(
    r"^(?:[ \t]*#[ \t]*include\b|[ \t]{0,4}[A-Z][A-Z0-9_]+\b)", re.MULTILINE
)
_REGISTRATION = re.compile(r"\bregister_kernels?\s*\(")

_UNREADABLE_PRIMS = "the prim operators in register_prim_ops.cpp cannot be counted"
_SET_BY_HAND = "to set the size yourself, build ExecuTorch with -DMAX_KERNEL_NUM=N"


@dataclass(frozen=True)
class RegistrySize:
    # None leaves the runtime's default.
    count: int | None
    diagnostics: tuple[Diagnostic, ...] = ()
    # Every file that was read.
    files: tuple[Path, ...] = ()


def registry_size(
    selector: Selector, catalog: Catalog, runtime_src: Path | None, extra_kernels: int | None
) -> RegistrySize:
    """The slots for `selector`, which is the one that ExecuTorch's generator will read.

    `extra_kernels` is the user's word for how many are registered outside the known libraries.
    """
    at_least = len(selector.operators.keys() | PRIM_OPERATORS) + (extra_kernels or 0)
    if selector.include_all_operators:
        return _unknown("every operator is selected", _SET_BY_HAND, at_least)
    if runtime_src is None:
        hint = "pass --runtime-src with your ExecuTorch checkout"
        return _unknown("each release has its own number of prim operators", hint, at_least)
    prim_source = runtime_src / PRIM_SOURCE
    if not prim_source.is_file():
        return _unknown(f"the checkout has no {PRIM_SOURCE}", _SET_BY_HAND, at_least)
    prims = prim_entries(prim_source)
    if not prims:
        return replace(_unknown(_UNREADABLE_PRIMS, _SET_BY_HAND, at_least), files=(prim_source,))

    paths = [runtime_src / name for name in (*_SELECTIVE_LIBRARIES, _WHOLE_LIBRARY)]
    libraries = {path: read_kernel_library(path).kernels for path in paths if path.is_file()}
    files = (prim_source, *libraries)
    offered = _slots_by_operator([*libraries.values(), *catalog.implemented.values()])
    registered = set(filter(selector.is_operator_selected, offered))
    whole = {kernel.operator for kernel in libraries.get(runtime_src / _WHOLE_LIBRARY, ())}
    if registered & whole:
        registered |= whole
    known = {*offered, *prims}
    elsewhere = selector.operators.keys() - known
    if extra_kernels is None and (missing := _needing_kernels(selector, elsewhere, known)):
        hint = "pass its library with --kernels, or how many that registers with --extra-kernels"
        size = _unknown(f"no known library has {listed(missing)}", hint, at_least)
        return replace(size, files=files)

    kernels = sum(offered[name] for name in registered) + _slots_by_keys(selector, elsewhere)
    count = len(prims) + kernels + (extra_kernels or 0)
    if extra_kernels is not None:
        return RegistrySize(count, (), files)
    message = f"the registry gets {count:,} slots, {len(prims)} of them for prim operators"
    hint = "if the app registers other kernels too, say how many with --extra-kernels"
    return RegistrySize(count, (note("registry-size", message, help=hint),), files)


def registry_size_from_keys(selectors: Iterable[Selector], prim_source: Path) -> RegistrySize:
    """The slots for one generated library per selector, where the libraries are not at hand."""
    prims = prim_entries(prim_source)
    if not prims:
        return _unknown(_UNREADABLE_PRIMS, _SET_BY_HAND)
    count = len(prims)
    for selector in selectors:
        inexact = (entry.include_all_overloads for entry in selector.operators.values())
        if selector.include_all_operators or any(inexact):
            return _unknown("a selector does not name each of its operators", _SET_BY_HAND)
        count += _slots_by_keys(selector, {*selector.operators, *selector.et_kernel_metadata})
    return RegistrySize(count, (), (prim_source,))


def prim_entries(source: Path) -> list[str]:
    """The name, if spelled out, of each entry in the table; nothing if there may be more."""
    code = _COMMENT.sub(" ", read_text(source))
    table = _TABLE.search(code)
    if not table or _HIDES_ENTRIES.search(table[1]) or len(_REGISTRATION.findall(code)) > 1:
        return []
    return _ENTRY.findall(table[1])


def _slots_by_operator(libraries: Iterable[Iterable[Kernel]]) -> Counter[str]:
    # The runtime refuses a second kernel with the same name and key, so those share a slot.
    distinct = {(kernel.operator, kernel.key) for library in libraries for kernel in library}
    return Counter(operator for operator, _ in distinct)


def _slots_by_keys(selector: Selector, names: Iterable[str]) -> int:
    return sum(len(selector.et_kernel_metadata.get(name, ())) or 1 for name in names)


def _needing_kernels(selector: Selector, names: Iterable[str], known: set[str]) -> list[str]:
    """Those of `names` that show that the app has a library which was not given.

    A list of ATen names, once its overloads are written out, holds many that nothing implements.
    """
    families = set(map(base_name, known))
    return sorted(
        name
        for name in names
        if selector.calls(name) or (namespace_of(name) != "aten" and name not in families)
    )


def _unknown(reason: str, hint: str, at_least: int = 0) -> RegistrySize:
    message = f"the registry keeps its default size, because {reason}"
    if at_least <= DEFAULT_SLOTS:
        return RegistrySize(None, (note("registry-default", message, help=hint),))
    message += f"; its {DEFAULT_SLOTS:,} slots may not hold {at_least:,} kernels"
    return RegistrySize(None, (warning("registry-default", message, help=hint),))
