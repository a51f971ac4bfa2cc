"""What the CMake tests share."""

import pytest
from support import ROOT, operator, package_dir

from selbuild import Selector
from selbuild.formats.selector_file import dumps

under_each_generator = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
_INCLUDE = package_dir("executorch") / "include"
INCLUDES = f"{_INCLUDE};{_INCLUDE}/executorch/runtime/core/portable_type/c10"

# A model that is one XNNPACK node, and an app around a toy XNNPACK that has it in fp32 and fp16.
DELEGATED = dumps(
    Selector(
        delegates={"XnnpackBackend"},
        delegate_nodes={"XnnpackBackend": {"Softmax(fp32) -> fp32": ["softmax"]}},
    )
)
XNNPACK_APP = f"""
    add_subdirectory("{ROOT}/tests/cpp/xnnpack" xnnpack)
    add_library(xnnpack_backend INTERFACE)
    target_link_libraries(xnnpack_backend INTERFACE XNNPACK)
    add_executable(delegating "{ROOT}/tests/cpp/xnnpack/app.c")
    target_link_libraries(delegating PRIVATE xnnpack_backend)
"""
FP16 = b"fp16 microkernels"


def model(others=(), **keys):
    """A selector, with `add_out="Int"` for `aten::add.out` on Int; `others` has whole names."""
    aten = {f"aten::{name.replace('_out', '.out')}": key for name, key in keys.items()}
    keys = {name: [key] for name, key in (aten | dict(others)).items()}
    return {"operators": {name: operator() for name in keys}, "et_kernel_metadata": keys}
