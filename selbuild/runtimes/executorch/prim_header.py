"""`selected_prim_ops.h`: which of ExecuTorch's built-in operators its runtime registers."""

from __future__ import annotations

import re
from collections.abc import Iterable

from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.model.operator import base_name
from selbuild.model.selector import Selector
from selbuild.runtimes.executorch.kernel_labels import LABELS
from selbuild.write.cpp import BANNER

# Newer releases add prim operators under these names.
_PRIM_PREFIXES = ("executorch_prim::", "aten::sym_")
_PRIM_FAMILIES = frozenset(map(base_name, PRIM_OPERATORS))
_KERNEL_FAMILIES = frozenset(map(base_name, LABELS)) - _PRIM_FAMILIES
# Out variants and in-place operators come from kernel libraries.
_WRITES_AN_ARGUMENT = re.compile(r"\..*out|_(?:\.|$)")

_KEEP_ALL = """\
// The selection does not name each prim operator that it needs, so all of them are kept.
#undef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD
"""


def prim_ops_header(selector: Selector, also: Iterable[str] = ()) -> str:
    """`also` holds names that the user says are prim operators."""
    names = {*selector.operators, *selector.et_kernel_metadata}
    prims = {*filter(_may_be_prim, names), *also}
    prims.update(filter(selector.is_operator_selected, PRIM_OPERATORS))
    defines = "".join(f"#define {macro}\n" for macro in sorted(set(map(prim_macro, prims))))
    keep_all = selector.include_all_operators or any(
        entry.is_family and name.startswith(_PRIM_PREFIXES) and name not in _PRIM_FAMILIES
        for name, entry in selector.operators.items()
    )
    return f"{BANNER}#pragma once\n{defines}{_KEEP_ALL if keep_all else ''}"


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
