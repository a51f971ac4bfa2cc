"""`selected_prim_ops.h`: which of ExecuTorch's built-in operators its runtime registers."""

import re
from collections.abc import Iterable

from selbuild.executorch.dtypes.labels import LABELS
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.formats.cpp import BANNER
from selbuild.model.operator import base_name
from selbuild.model.selector import Selector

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
