"""Takes away ExecuTorch's own need for the larger parts of a firmware's C library."""

import re
from pathlib import Path

from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.description import CORE
from selbuild.executorch.cmake.edits import Edits
from selbuild.formats.cpp import BANNER
from selbuild.formats.text import read_text

_PRINTS = re.compile(r"\bsnprintf\s*\(")
_ONLY_JOINS = re.compile(r'(?<!:)\bsnprintf\s*\([^;"]*"(?:%s)+",')
_REPLACES_HEAP = re.compile(r"\boperator\s+delete\b|\bvoid\s+free\s*\(")
_LOGS_DIRECTLY = re.compile(r"\b(?:pal_emit_log_message|get_pal_impl)\b")


def edit_bare_metal(edits: Edits, contents: Contents) -> None:
    description = contents.description
    core = description.compiled([CORE]).get(CORE)
    if not (core and description.is_bare_metal and "ET_LOG_ENABLED=0" in core.definitions):
        return
    targets = description.compiled(description.shipped)
    # Other code is known only where it is all compiled here.
    is_all_seen = description.apps and not description.prebuilt_files
    others = [
        read_text(path)
        for name in (targets.keys() - contents.runtime_targets if is_all_seen else ())
        for _, path in (*targets[name].files(), *targets[name].c_files())
    ]
    for source, path in core.files():
        text = read_text(path)
        if 0 < len(_PRINTS.findall(text)) == len(_ONLY_JOINS.findall(text)):
            edits.wrap(CORE, source, path, _code("join_strings.h"))
        if (
            path.name == "platform.cpp"
            and is_all_seen
            and not any(map(_LOGS_DIRECTLY.search, others))
        ):
            edits.wrap(CORE, source, path, _code("silent_platform.h"))
    if is_all_seen and not any(map(_REPLACES_HEAP.search, others)):
        file = edits.write("cmake/delete.cpp", _code("lazy_delete.h"))
        edits.call("_selbuild_add_source", CORE, file)
    for name, target in targets.items():
        if target.type == "STATIC_LIBRARY" and description.is_in_checkout(target.directory):
            edits.call("_selbuild_no_exit_handlers", name)
    edits.say("with logging off, ExecuTorch does without the C library's printf and exit handlers")


def _code(name: str) -> str:
    return BANNER + read_text(Path(__file__).with_name(name))
