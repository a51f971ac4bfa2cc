"""`selected_max_kernel_num.h`: how many slots ExecuTorch's kernel registry has."""

from selbuild.formats.cpp import BANNER

# operator_registry.cpp looks for it under this name, with `__has_include`.
MAX_KERNEL_NUM_PATH = "executorch/runtime/kernel/selected_max_kernel_num.h"
SIZE_MACRO = "EXECUTORCH_SELECTED_MAX_KERNEL_NUM"


def max_kernel_num_header(count: int | None) -> str:
    """Written even without a count, so that the count of an earlier run never survives."""
    if count is None:
        body = "// The number of kernels is not known, so the registry keeps its default size."
    else:
        body = f"#define {SIZE_MACRO} {count}"
    return f"{BANNER}#pragma once\n{body}\n"
