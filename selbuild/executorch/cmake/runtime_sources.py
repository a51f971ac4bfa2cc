"""Selects the prim operators of a CMake build, and sizes its registry."""

from selbuild.diagnostics import counted, listed
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import PRIM_FILE, REGISTRY_FILE, Contents
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.kernels.libraries import is_backend
from selbuild.executorch.kernels.prim_header import prim_ops_header
from selbuild.executorch.kernels.registry import DEFAULT_SLOTS, PRIM_SOURCE, prim_entries
from selbuild.formats.cpp import BANNER
from selbuild.formats.text import read_text
from selbuild.runtime import Context

_SWITCH = "EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD"
# The first macro would include the header of a selection that ExecuTorch made itself.
_PRIM_PREAMBLE = f"""\
#undef ET_PRIM_OPS_SELECTIVE_BUILD
#ifndef {_SWITCH}
#define {_SWITCH}
#endif
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#endif
"""


def edit_prims(edits: Edits, contents: Contents, build: ExecuTorchBuild) -> frozenset[str] | None:
    """Returns the prim operators that the build then has; None for all."""
    places = list(contents.compilers_of(PRIM_FILE))
    if not places:
        return None
    if not all(_SWITCH in read_text(path) for *_, path in places):
        edits.say("every prim operator is kept, since this release cannot select prim operators")
        return None
    defines = prim_ops_header(build.prim_operators).replace("#pragma once\n", _PRIM_PREAMBLE)
    for place in places:
        edits.wrap(*place, defines)
    if build.prim_operators is None:
        edits.say("every prim operator is kept, since names alone do not show which are needed")
    else:
        edits.say(f"{counted(len(build.prim_operators), 'prim operator')} registered")
    return build.prim_operators


def edit_registry(
    edits: Edits, contents: Contents, build: ExecuTorchBuild, context: Context
) -> int | None:
    """Returns the number of slots, where selbuild sets it."""
    places = list(contents.compilers_of(REGISTRY_FILE))
    if not places:
        return None
    slots = _slots(contents, build, context)
    definitions = contents.description.targets[places[0][0]].definitions
    if own := [word for word in definitions if word.startswith("MAX_KERNEL_NUM=")]:
        enough = f"; {slots} slots would do" if isinstance(slots, int) else ""
        edits.say(f"the registry is left at {own[0]}{enough}")
        return None
    if isinstance(slots, int):
        edits.say(f"the registry gets {counted(slots, 'slot')}; --extra-kernels adds more")
    else:
        edits.say(f"the registry keeps its default size, since {slots}")
    # Even the default is set, over the size that ExecuTorch works out for a selection of its own.
    size = slots if isinstance(slots, int) else DEFAULT_SLOTS
    for place in places:
        edits.wrap(
            *place, f"{BANNER}#ifndef MAX_KERNEL_NUM\n#define MAX_KERNEL_NUM {size}\n#endif\n"
        )
    return slots if isinstance(slots, int) else None


def _slots(contents: Contents, build: ExecuTorchBuild, context: Context) -> int | str:
    """How many kernels are registered at most, or why that is not known."""
    prim_source = contents.checkout / PRIM_SOURCE
    prims = prim_entries(prim_source) if prim_source.is_file() else []
    own, uncountable = contents.registrations()
    unseen = [*(name for name in sorted(context.links) if not is_backend(name)), *contents.unread]
    unseen += (path.name for path in uncountable)
    if not prims:
        return "the prim operators cannot be counted"
    if unseen and context.extra_kernels is None:
        return (
            f"the kernels of {listed(unseen)} cannot be counted; --extra-kernels gives the number"
        )
    generated = {
        (kernel.operator, kernel.key)
        for library in contents.shipped_libraries
        for name, kernels in contents.offered[library].items()
        if build.has_operator(name)
        for kernel in kernels
    }
    kept = build.prim_operators
    prims = [name for name in prims if kept is None or name in kept or not name]
    # ExecuTorch takes zero for no size at all.
    return max(len(prims) + len(generated) + own + (context.extra_kernels or 0), 1)
