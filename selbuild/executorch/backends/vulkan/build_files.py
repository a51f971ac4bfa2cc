"""The files with which a build leaves out shaders and operators, changing no source."""

import shlex
from collections.abc import Collection, Iterable
from pathlib import Path

from selbuild.formats.cpp import BANNER, string_literal

SHADERS, SCRIPT, HEADER = "vulkan/dropped.txt", "vulkan/without_dropped.py", "vulkan/operators.h"


def is_operator(part: str) -> bool:
    """No shader has a dot in its name. The few operators with none, such as `add`, always stay."""
    return "." in part


def header(operators: Iterable[str]) -> str:
    """To include before a source. Nothing else names an operator's code, so the link drops it."""
    tests = "".join(f"\n      || name == {string_literal(name)}" for name in sorted(operators))
    return BANNER + _template(HEADER).replace("@TESTS@", tests)


def _template(name: str) -> str:
    return Path(__file__).with_name(f"{Path(name).name}.in").read_text("ascii")


def build_files(dropped: Collection[str], digest: str) -> dict[str, str]:
    return {
        SHADERS: "".join(f"{name}\n" for name in dropped if not is_operator(name)),
        SCRIPT: _template(SCRIPT).replace("@DIGEST@", digest),
        HEADER: header(filter(is_operator, dropped)),
    }


def advice(directory: Path, count: int) -> list[str]:
    script, included = (shlex.quote(str(directory / name)) for name in (SCRIPT, HEADER))
    return [
        f"To drop {count:,} of Vulkan's shaders and operators, run its shader generator as",
        f"  python {script} gen_vulkan_spv.py ...",
        "and compile backends/vulkan/runtime/graph/ops/impl with",
        f"  -include {included} -ffunction-sections -fdata-sections",
    ]
