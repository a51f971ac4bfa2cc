"""Selects the prim operators of a CMake build, sizes its registry, and marks it with the lock."""

import re

from selbuild.diagnostics import counted, listed
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import PRIM_FILE, REGISTRY_FILE, Contents
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.digest import digest_code
from selbuild.executorch.kernels.libraries import is_backend
from selbuild.executorch.kernels.prim_header import prim_ops_header
from selbuild.executorch.kernels.registry import DEFAULT_SLOTS, Registrants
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
# Even the default is set, over the size that ExecuTorch works out for a selection of its own.
# A size may also come from flags that CMake does not show, so the compiler has the last word.
_REGISTRY_PREAMBLE = """\
#ifndef MAX_KERNEL_NUM
#define MAX_KERNEL_NUM {size}
#endif
static_assert(MAX_KERNEL_NUM >= {least},
              "selbuild: the registry is too small; raise MAX_KERNEL_NUM to {least} or more");
"""


def selects_prims(contents: Contents) -> bool:
    paths = [path for *_, path in contents.compilers_of(PRIM_FILE)]
    return bool(paths) and all(_SWITCH in read_text(path) for path in paths)


def edit_prims(edits: Edits, contents: Contents, build: ExecuTorchBuild) -> None:
    if not selects_prims(contents):
        edits.say("every prim operator is kept, since this release cannot select prim operators")
        return
    defines = prim_ops_header(build.prim_operators).replace("#pragma once\n", _PRIM_PREAMBLE)
    for place in contents.compilers_of(PRIM_FILE):
        edits.wrap(*place, defines)
    if build.prim_operators is None:
        edits.say("every prim operator is kept, since names alone do not show which are needed")
    else:
        edits.say(f"{counted(len(build.prim_operators), 'prim operator')} registered")


def registrants(contents: Contents, context: Context) -> Registrants:
    description = contents.description
    holders = [description.targets[name] for name, *_ in contents.compilers_of(REGISTRY_FILE)]
    words = (word for target in holders for word in target.definitions)
    sizes = [int(m[1]) for word in words if (m := re.fullmatch(r"MAX_KERNEL_NUM=([0-9]+)", word))]
    own, unclear = contents.registrations()
    unseen = [*(name for name in context.links if not is_backend(name)), *contents.unread]
    unseen += (*(path.name for path in unclear), *contents.prebuilt.unclear)
    doubt = None
    if not holders:
        doubt = "it is prebuilt"
    elif not description.is_bare_metal:
        doubt = "its unused part costs nothing under an operating system"
    elif unseen:
        doubt = f"the kernels of {listed(sorted(unseen))} cannot be counted"
    elif not description.apps and context.extra_kernels is None:
        doubt = "the app is linked later; --extra-kernels says how many kernels it adds"
    offered = (contents.offered[library].values() for library in contents.shipped_libraries)
    selective = [kernel for library in offered for kernels in library for kernel in kernels]
    return Registrants(selective, own, doubt, min(sizes, default=None))


def edit_registry(edits: Edits, contents: Contents, build: ExecuTorchBuild, least: int) -> None:
    """`least` kernels are sure to be registered."""
    preamble = _REGISTRY_PREAMBLE.format(size=build.registry_size or DEFAULT_SLOTS, least=least)
    mark = BANNER + digest_code(build)
    for place in contents.compilers_of(REGISTRY_FILE):
        edits.wrap(*place, mark + preamble)
    # These are linked whole, so a binary shows it if one is from another build.
    for library in contents.offered:
        edits.call("_selbuild_add_source", library, edits.write("cmake/lock.cpp", mark))
