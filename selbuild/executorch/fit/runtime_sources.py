"""Fits the runtime's own sources: its prim operators, its registry and its use of libc."""

import re

from selbuild.diagnostics import counted, listed
from selbuild.executorch.build import ExecuTorchBuild, digest_code
from selbuild.executorch.cmake.contents import PRIM_FILE, REGISTRY_FILE, Contents
from selbuild.executorch.cmake.description import CORE
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.kernels.libraries import is_backend
from selbuild.executorch.kernels.registry import DEFAULT_SLOTS, Registrants, prim_ops_header
from selbuild.formats.cpp import BANNER
from selbuild.formats.packaged import template
from selbuild.formats.text import read_text
from selbuild.runtime import Context

_SWITCH = "EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD"

_ONLY_JOINS = re.compile(r'(?<!:)\bsnprintf\([^;"]*"(?:%s)+",')
_REPLACES_HEAP = re.compile(r"\boperator\s+delete\b|\bvoid\s+free\s*\(")
_LOGS_DIRECTLY = re.compile(r"\b(?:pal_emit_log_message|get_pal_impl)\b")
_BUFFER, _HEADERS = "runtime/core/freeable_buffer.h", "cmake/bare_metal"


def selects_prims(contents: Contents) -> bool:
    paths = [path for *_, path in contents.compilers_of(PRIM_FILE)]
    return bool(paths) and all(_SWITCH in read_text(path) for path in paths)


def edit_prims(edits: Edits, contents: Contents, build: ExecuTorchBuild) -> None:
    if not selects_prims(contents):
        edits.say("every prim operator is kept, since this release cannot select prim operators")
        return
    # It undefines the macro that would include the header of a selection of ExecuTorch's own.
    switch = template(__file__, "prim_switch.h")
    defines = prim_ops_header(build.prim_operators).replace("#pragma once\n", switch)
    for place in contents.compilers_of(PRIM_FILE):
        edits.wrap(*place, defines)
    if build.prim_operators is None:
        edits.say("every prim operator is kept, since names alone do not show which are needed")
    else:
        edits.say(f"{counted(len(build.prim_operators), 'prim operator')} registered")


def registrants_in(contents: Contents, context: Context) -> Registrants:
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
    # Even the default is set, over the size that ExecuTorch works out for a selection of its own.
    # A size may also come from flags that CMake does not show, so the compiler has the last word.
    size = build.registry_size or DEFAULT_SLOTS
    preamble = template(__file__, "registry_size.h.in", SIZE=size, LEAST=least)
    mark = BANNER + digest_code(build)
    for place in contents.compilers_of(REGISTRY_FILE):
        edits.wrap(*place, mark + preamble)
    # These are linked whole, so a binary shows it if one is from another build.
    for library in contents.offered:
        edits.call("_selbuild_add_source", library, edits.write("cmake/lock.cpp", mark))


def edit_bare_metal(edits: Edits, contents: Contents) -> None:
    description = contents.description
    core = description.compiled([CORE]).get(CORE)
    if not (core and description.is_bare_metal and "ET_LOG_ENABLED=0" in core.definitions):
        return
    targets = description.compiled(description.shipped)
    outside = (targets[name] for name in targets.keys() - contents.runtime_targets)
    others = "\n".join(read_text(path) for t in outside for _, path in t.files(with_c=True))
    # The app's code is known only where it is all compiled here.
    is_seen = description.apps and not description.prebuilt_files
    for source, path in core.files():
        text = read_text(path)
        if 0 < text.count("snprintf(") == len(_ONLY_JOINS.findall(text)):
            edits.wrap(CORE, source, path, _code("join_strings.h"))
        if path.name == "platform.cpp":
            is_silent = is_seen and not _LOGS_DIRECTLY.search(others)
            # That abort follows the platform's own, which does not return.
            text = text.replace("std::abort();", "__builtin_trap();")
            edits.rewrite(
                CORE, source, path, _code("silent_platform.h") + text if is_silent else text
            )
    if is_seen and not _REPLACES_HEAP.search(others):
        file = edits.write("cmake/delete.cpp", _code("lazy_delete.h"))
        edits.call("_selbuild_add_source", CORE, file)
    if (header := core.directory / _BUFFER).is_file():
        text = read_text(header).replace("std::get<", "::selbuild_get<")
        edits.write(f"{_HEADERS}/executorch/{_BUFFER}", _code("trapping_get.h") + text)
        edits.copied.add(header)
    for name, target in description.compiled(targets.keys() & {CORE, *contents.users}).items():
        if header.is_file():
            edits.call("_selbuild_include", name, _HEADERS)
        if target.type == "STATIC_LIBRARY" and description.is_in_checkout(target.directory):
            edits.call("_selbuild_no_exit_handlers", name)
    edits.say("with logging off, ExecuTorch does without the C library's printf and exit handlers")


def _code(name: str) -> str:
    return BANNER + template(__file__, name)
