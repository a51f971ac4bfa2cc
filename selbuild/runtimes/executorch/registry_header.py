"""`selected_max_kernel_num.h`: how many slots ExecuTorch's kernel registry has."""

from __future__ import annotations

from selbuild.runtimes.executorch.registry import RegistrySize
from selbuild.write.cpp import BANNER

# operator_registry.cpp looks for it under this name, with `__has_include`.


def max_kernel_num_header(size: RegistrySize) -> str:
    """Written even without a count, so that the count of an earlier run never survives."""
    if size.count is None:
        body = "// The number of kernels is not known, so the registry keeps its default size."
    else:
        body = f"#define EXECUTORCH_SELECTED_MAX_KERNEL_NUM {size.count}"
    return f"{BANNER}#pragma once\n{body}\n"
