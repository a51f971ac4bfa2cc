"""What the CMake tests share."""

import pytest
from support import operator, package_dir

under_each_generator = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
_INCLUDE = package_dir("executorch") / "include"
INCLUDES = f"{_INCLUDE};{_INCLUDE}/executorch/runtime/core/portable_type/c10"


def model(others=(), **keys):
    """A selector, with `add_out="Int"` for `aten::add.out` on Int; `others` has whole names."""
    aten = {f"aten::{name.replace('_out', '.out')}": key for name, key in keys.items()}
    keys = {name: [key] for name, key in (aten | dict(others)).items()}
    return {"operators": {name: operator() for name in keys}, "et_kernel_metadata": keys}
