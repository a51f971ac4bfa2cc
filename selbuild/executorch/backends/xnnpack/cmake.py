"""Cuts XNNPACK as it is compiled, so that its libraries are small whoever links them.

A copy of each source has the dropped functions without their bodies, and stubs take their names.
A microkernel that the rest does not name is not compiled. A mistake in either fails the link.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from selbuild.collect import closure
from selbuild.executorch.backends.xnnpack.backend import stubs_source
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.description import CMakeTarget
from selbuild.executorch.cmake.edits import Edits, is_replaceable, unused_sources
from selbuild.formats.cpp import BANNER, without_comments
from selbuild.formats.text import read_text

_BACKEND, _LIBRARY, _KLEIDI = "xnnpack_backend", "XNNPACK", "kleidiai"
# As XNNPACK writes them: from the start of a line, to its end or to a brace that starts another.
_FUNCTION = re.compile(
    r"^(?P<head>\w[^;{}()#]*?\b(?P<name>\w+)\s*\([^;{}#]*\))\s*\{(?:[^\n]*\}$|(?s:.*?)^\})",
    re.MULTILINE,
)
# A function's name where C, XNNPACK's assembly or KleidiAI's makes it public.
_EXPORT = re.compile(
    r"^(?!.*\bstatic\b)(?:\w[\w *]*[ *]|\s*BEGIN_FUNCTION\s+|\s*KAI_ASM_GLOBAL\()?"
    r"((?:xnn|kai)_\w+)",
    re.MULTILINE,
)
_NAME = re.compile(r"\w+")
_ONCE = re.compile(r"\bXNN_INIT_ONCE\((\w+)\)")
_NODE_CASE = re.compile(r"^[ \t]+_DEFINE\((\w+)\)", re.MULTILINE)
_CALL = re.compile(r"\bxnn_(?:create|define)_\w+\s*\(")
_OWN_NAMES = f"{BANNER}#define SELBUILD_XNNPACK_PRELOAD\n"


def obstacle(contents: Contents) -> str | None:
    description = contents.description
    if description.system.startswith(("Windows", "Emscripten")):
        return f"its stubs are not written for {description.system}"
    if not description.compiled([_LIBRARY]):
        return "XNNPACK is prebuilt"
    others = contents.shipped_code.keys() - contents.files_of([_BACKEND])
    callers = (path for path in others if _CALL.search(contents.code[path]))
    caller = min(callers, default=None) or contents.prebuilt.naming(rb"xnn_(?:create|define)_")
    return f"{caller.name} calls XNNPACK too" if caller else None


def cut(edits: Edits, contents: Contents, dropped: frozenset[str]) -> None:
    description = contents.description
    inside = description.compiled(description.linked([_LIBRARY]))
    home = inside[_LIBRARY].directory
    own = {name: target for name, target in inside.items() if target.directory == home}
    leaves = {name: inside[name] for name in inside if "microkernels" in name or name == _KLEIDI}
    sources = [(name, *file) for name in own if name not in leaves for file in _files(own[name])]
    whole = {path: without_comments(read_text(path)) for *_, path in sources}
    named = _reached(_without(text, lambda f: f["name"] in dropped) for text in whole.values())

    def is_needless(function: re.Match[str]) -> bool:
        # Unoptimised, gcc keeps an unused static function, and would look for its microkernels.
        is_idle = function["name"] not in named and "_ukernel" in function[0]
        return is_idle or function["name"] in dropped

    stubs = _cut_nodes(edits, description.targets[_BACKEND], dropped)
    for name, source, path in sources:
        if found := dropped.intersection(f["name"] for f in _FUNCTION.finditer(whole[path])):
            edits.rewrite(name, source, path, _without(whole[path], is_needless))
            stubs |= found
    file = edits.write("cmake/xnnpack_stubs.c", _OWN_NAMES + stubs_source(stubs))
    edits.call("_selbuild_add_stubs", _LIBRARY, file)
    if description.targets[_BACKEND].type == inside[_LIBRARY].type == "STATIC_LIBRARY":
        compiled = (n for n, t in (own | leaves).items() if t.type != "INTERFACE_LIBRARY")
        edits.call("_selbuild_hide", *compiled)
    edits.say(f"XNNPACK does without {len(stubs)} functions")
    others = description.compiled(description.targets.keys() - {*inside, *description.apps})
    if any(_KLEIDI in target.links and target.sources for target in others.values()):
        leaves.pop(_KLEIDI, None)
    if not description.compile_all:
        _leave_out(edits, leaves, named.union(*map(_NAME.findall, contents.code.values())))


def _without(text: str, is_needless: Callable[[re.Match[str]], bool]) -> str:
    """`text` with only the declarations of some functions."""
    return _FUNCTION.sub(lambda f: f"{f['head']};" if is_needless(f) else f[0], text)


def _cut_nodes(edits: Edits, backend: CMakeTarget, dropped: frozenset[str]) -> set[str]:
    """Takes the backend's own definitions of nodes out of its switch, and returns their stubs."""
    stubs = set()

    def case(found: re.Match[str]) -> str:
        if (name := f"define{found[1]}Node") not in dropped:
            return found[0]
        stubs.add(name)
        return f"case fb_xnnpack::XNodeUnion::XNN{found[1]}: ::{name}();"

    for source, path in backend.files():
        text = read_text(path)
        if is_replaceable(source) and (changed := _NODE_CASE.sub(case, text)) != text:
            declared = "".join(f'extern "C" [[noreturn]] void {s}();\n' for s in sorted(stubs))
            edits.rewrite(_BACKEND, source, path, declared + changed)
    return stubs


def _reached(texts: Iterable[str]) -> set[str]:
    """The names in `texts`, but for those in static functions that nothing leads to."""
    private: dict[str, str] = {}

    def set_aside(function: re.Match[str]) -> str:
        if not function["head"].startswith("static "):
            return function[0]
        private[function["name"]] = private.get(function["name"], "") + function[0]
        return ""

    public = " ".join(_FUNCTION.sub(set_aside, _ONCE.sub(r"init_\1_config", t)) for t in texts)
    return closure(_NAME.findall(public), lambda name: _NAME.findall(private.get(name, "")))


def _leave_out(edits: Edits, targets: Mapping[str, CMakeTarget], named: set[str]) -> None:
    texts = {path: read_text(path) for target in targets.values() for _, path in _files(target)}
    exports = {path: set(_EXPORT.findall(text)) for path, text in texts.items()}
    # A file in which no function is seen, such as a table, stays.
    unused = unused_sources(exports, lambda path: _NAME.findall(texts[path]), named)
    for name, target in targets.items():
        files = _files(target)
        left_out = [source for source, path in files if path in unused]
        edits.leave_out(name, left_out)
        edits.say(f"{name} compiles {len(files) - len(left_out)} of {len(files)} files")


def _files(target: CMakeTarget) -> list[tuple[str, Path]]:
    return [file for file in target.files(with_c=True) if is_replaceable(file[0])]
