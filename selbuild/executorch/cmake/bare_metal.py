"""Takes away ExecuTorch's own need for the larger parts of a firmware's C library."""

import re
from pathlib import Path

from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.description import CORE
from selbuild.executorch.cmake.edits import Edits
from selbuild.formats.cpp import BANNER
from selbuild.formats.text import read_text

_ONLY_JOINS = re.compile(r'(?<!:)\bsnprintf\([^;"]*"(?:%s)+",')
_REPLACES_HEAP = re.compile(r"\boperator\s+delete\b|\bvoid\s+free\s*\(")
_LOGS_DIRECTLY = re.compile(r"\b(?:pal_emit_log_message|get_pal_impl)\b")
_BUFFER, _HEADERS = "runtime/core/freeable_buffer.h", "cmake/bare_metal"


def edit_bare_metal(edits: Edits, contents: Contents) -> None:
    description = contents.description
    core = description.compiled([CORE]).get(CORE)
    if not (core and description.is_bare_metal and "ET_LOG_ENABLED=0" in core.definitions):
        return
    targets = description.compiled(description.shipped)
    outside = (targets[name] for name in targets.keys() - contents.runtime_targets)
    others = "\n".join(read_text(path) for t in outside for _, path in (*t.files(), *t.c_files()))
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
    return BANNER + read_text(Path(__file__).with_name(name))
