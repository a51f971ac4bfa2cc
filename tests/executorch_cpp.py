"""Compiles against the ExecuTorch wheel's headers, and links to its runtime."""

from support import ROOT, package_dir, run_ok

CPP = ROOT / "tests/cpp"
_WHEEL = package_dir("executorch")
FLAGS = (
    *("-std=c++17", "-Wall", "-Wextra", "-Werror", "-DC10_USING_CUSTOM_GENERATED_MACROS"),
    *("-isystem", _WHEEL / "include"),
    *("-isystem", _WHEEL / "include/executorch/runtime/core/portable_type/c10"),
)
LIBRARIES = (f"-L{_WHEEL / 'lib'}", f"-Wl,-rpath,{_WHEEL / 'lib'}", "-lexecutorch")


def code_bytes(binary):
    """Text and data, as `size` counts them."""
    text, data = run_ok("size", binary).splitlines()[1].split()[:2]
    return int(text) + int(data)
