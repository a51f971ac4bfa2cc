"""Judges an app that a CMake build has just linked."""

from collections.abc import Sequence
from pathlib import Path

from selbuild.binary.packages import read_binaries
from selbuild.diagnostics import Diagnostic, Location, counted, error
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.kernels.registry import DEFAULT_SLOTS
from selbuild.model.finding import Finding
from selbuild.model.selection import Source
from selbuild.runtime import Context

_LINK_WHOLE = "link the library that registers it whole: -Wl,--whole-archive, or -force_load"


def judge_app(
    path: Path, needs: Sequence[Source], slots: int, context: Context
) -> tuple[str, list[Diagnostic]]:
    """One line about it, and what is sure to stop it. Raises SelbuildError if it is unreadable."""
    binary = read_binaries(path)[0]
    held, place = ExecuTorchBinary(binary), Location(str(path))

    def is_gone(found: Finding) -> bool:
        # It may register a kernel's name in an unseen way. A backend's is in every embedded model.
        if found.code == "operator-missing":
            return not held.holds(found.subject.encode() + b"\0")
        return found.code == "backend-missing"

    problems = []
    for found in context.runtime.judge(held, needs, context):
        if not isinstance(found, Finding):
            continue
        if found.code == "duplicate-kernel":
            problems.append(error(found.code, found.message, place, found.fix))
        # What is not here may be in a library that it loads.
        elif not held.absent_libraries and is_gone(found):
            message = f"{found.subject} is selected, but lost at the link"
            problems.append(error("lost-at-link", message, place, _LINK_WHOLE))
    kernels, slots = sum(map(len, held.keys.values())), slots or DEFAULT_SLOTS
    if kernels > slots:
        message = f"it registers {kernels} kernels, and its registry has {counted(slots, 'slot')}"
        hint = "raise MAX_KERNEL_NUM, or --extra-kernels, where ExecuTorch is built"
        problems.append(error("registry-too-small", message, place, hint))
    size = sum(len(section.data) for image in binary.images for section in image.sections)
    holds = f"{counted(kernels, 'kernel')} and {counted(len(held.backends), 'backend')}"
    return f"{path.name} has {size:,} bytes of code and data, with {holds}", problems
