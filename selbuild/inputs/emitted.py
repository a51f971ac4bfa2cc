"""An emitted directory, read back: what its headers really allow, without a compiler.

The headers of the runtimes' own generators are read too, because a runtime that has already
shipped may be older than its team's use of selbuild.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from selbuild.diagnostics import SelbuildError, failure
from selbuild.model.build import (
    MAX_KERNEL_NUM_PATH,
    MOBILE_OPS_PATH,
    OP_VARIANTS_PATH,
    PRIM_OPS_PATH,
    Build,
    DtypeTable,
    Target,
)
from selbuild.model.dtype import DType
from selbuild.model.selector import Selector
from selbuild.read.text import StrPath, read_text
from selbuild.runtimes.executorch.dtype_header_reader import (
    EVERY_DTYPE,
    is_op_variants,
    literal_bytes,
    read_op_variants,
)

_HEADERS: Mapping[Target, tuple[str, ...]] = {
    "pytorch": (MOBILE_OPS_PATH,),
    "executorch": (OP_VARIANTS_PATH, PRIM_OPS_PATH, MAX_KERNEL_NUM_PATH),
}
_ALL_PRIM_OPS = "#undef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD"
_LONGEST_HEADER = 4 * 2**20

_STRING = r'"((?:[^"\\\n]|\\.){0,4000})"'
# Matches an unclosed string too, so that no text is scanned twice.
_ANY_STRING = r'("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)'
_STRING_OR_COMMENT = re.compile(rf"{_ANY_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_FUNCTION = re.compile(r"should_include_kernel_dtype\([^(){}]*\)\s*\{")
_TAG_CASE = re.compile(
    rf"(?:else )?if \((?:tag == {_STRING}|kernel_tag_sv\.compare\({_STRING}\) == 0)\) "
    r"\{ return ([^;{}]*); \}"
)
_TAG_DEFAULT = re.compile(r"(?:[^;]*string_view[^;]*; *)?return (true|false);.*")
_OPERATOR_CASE = re.compile(
    rf"\(\(std::string_view\(operator_name\)\.compare\({_STRING}\) == 0\) && \(([^()]*)\)\)"
)
_DTYPE_TEST = re.compile(r"(?:dtype|scalar_type) == [\w:]*::ScalarType::(\w+)")
_ASKERS = re.compile(rf"^ *\{{{_STRING}, [\w |]+\}}, *// (.*)", re.MULTILINE)


def emitted_directory(path: StrPath) -> Path | None:
    """The directory at `path` that holds generated headers, if there is one."""
    # PyTorch includes its header as <ATen/selected_mobile_ops.h>.
    candidates = (Path(path), Path(path) / "ATen")
    return next((directory for directory in candidates if _targets(directory)), None)


def _targets(directory: Path) -> list[Target]:
    return [
        target
        for target, names in _HEADERS.items()
        if any(os.path.exists(directory / name) for name in names)  # noqa: PTH110 - never raises
    ]


def read_headers(directory: Path, target: Target | None) -> tuple[Target, dict[str, str]]:
    """The runtime that `directory` is for, and the text of each of its headers."""
    found = _targets(directory)
    if target is None and len(found) > 1:
        message = "it holds headers for both runtimes"
        raise failure("other-runtime", message, str(directory), "say which with --target")
    if target is not None and target not in found:
        message = f"it was emitted for {found[0]}, not for {target}"
        raise failure("other-runtime", message, str(directory), "leave out --target")
    target = target or found[0]
    present = (name for name in _HEADERS[target] if (directory / name).exists())
    return target, {name: read_text(directory / name) for name in present}


def parse_build(path: str, target: Target, selector: Selector, files: Mapping[str, str]) -> Build:
    """`files` maps a header's name inside `path` to its text."""
    for name in _HEADERS[target]:
        if len(files.get(name, "")) > _LONGEST_HEADER:
            raise _foreign(str(Path(path, name)))
    if target == "pytorch":
        code = _code(files[MOBILE_OPS_PATH])
        macros = _macros(code)
        return Build(
            path,
            target,
            selector,
            _tag_table(code, str(Path(path, MOBILE_OPS_PATH))),
            operators=_allowlist(macros.get("TORCH_OPERATOR_WHITELIST")),
            custom_classes=_allowlist(macros.get("TORCH_CUSTOM_CLASS_ALLOWLIST")),
            build_features=_allowlist(macros.get("TORCH_BUILD_FEATURE_ALLOWLIST")),
        )
    # ExecuTorch keeps all dtypes, or all prim operators, in a build that has no such header.
    dtypes = DtypeTable()
    if OP_VARIANTS_PATH in files:
        dtypes = _label_table(files[OP_VARIANTS_PATH], str(Path(path, OP_VARIANTS_PATH)))
    prims = _code(files.get(PRIM_OPS_PATH, _ALL_PRIM_OPS))
    size = _macros(_code(files.get(MAX_KERNEL_NUM_PATH, ""))).get(
        "EXECUTORCH_SELECTED_MAX_KERNEL_NUM"
    )
    return Build(
        path,
        target,
        selector,
        dtypes,
        prim_macros=None if _ALL_PRIM_OPS in prims else frozenset(_macros(prims)),
        registry_size=int(size) if size and re.fullmatch("[0-9]{1,9}", size) else None,
    )


def _code(text: str) -> str:
    """`text` as the preprocessor sees it: lines joined, comments gone."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text.replace("\\\n", ""))


def _macros(code: str) -> dict[str, str]:
    return {name: " ".join(value.split()) for name, value in _DEFINE.findall(code)}


def _allowlist(value: str | None) -> frozenset[str] | None:
    # As in the runtime, a space after a semicolon belongs to the next name.
    return None if value is None else frozenset(value.split(";")) - {"", '"'}


def _body(code: str, path: str) -> str:
    """From the start of the dtype function's body, with one space between tokens."""
    start = _FUNCTION.search(code)
    if start is None:
        raise _foreign(path)
    return re.sub(rf"{_ANY_STRING}|\s+", lambda match: match[1] or " ", code[start.end() :]).strip()


def _tag_table(code: str, path: str) -> DtypeTable:
    body = _body(code, path)
    default = _TAG_DEFAULT.fullmatch(_TAG_CASE.sub("", body).strip()[:1000])
    if default is None:
        raise _foreign(path)
    labels: dict[str, frozenset[DType]] = {}
    for ours, theirs, tests in _TAG_CASE.findall(body):
        labels.setdefault(_unescaped(ours or theirs), _tested(tests, path))
    return DtypeTable(labels, keeps_others=default[1] == "true")


def _label_table(text: str, path: str) -> DtypeTable:
    if not is_op_variants(text):
        return _executorchs_own_table(_body(_code(text), path), path)
    labels = read_op_variants(text, path).labels
    asked_under: defaultdict[str, set[str]] = defaultdict(set)
    for label, comment in _ASKERS.findall(text):
        for word in comment.replace(",", " ").split():
            if "::" in word:
                asked_under[word].add(_unescaped(label))
    named = {operator: frozenset(found) for operator, found in asked_under.items()}
    return DtypeTable(labels, asked_under=named)


def _executorchs_own_table(body: str, path: str) -> DtypeTable:
    rest = _OPERATOR_CASE.sub("", body).replace("||", "").replace(" ", "")
    if rest == "returntrue;}":
        return DtypeTable()
    if rest != "return;}":
        raise _foreign(path)
    labels: defaultdict[str, frozenset[DType]] = defaultdict(frozenset)
    for label, tests in _OPERATOR_CASE.findall(body):
        labels[label] |= EVERY_DTYPE if tests == "true" else _tested(tests, path)
    return DtypeTable(dict(labels), keeps_others=False)


def _tested(expression: str, path: str) -> frozenset[DType]:
    tests = [_DTYPE_TEST.fullmatch(test.strip()) for test in expression.split("||")]
    dtypes = [DType.parse(test[1]) if test else None for test in tests]
    if None in dtypes:
        raise _foreign(path)
    return frozenset(filter(None, dtypes))


def _unescaped(literal: str) -> str:
    return literal_bytes(literal).decode(errors="replace")


def _foreign(path: str) -> SelbuildError:
    message = "selbuild cannot tell what this header allows"
    return failure("foreign-header", message, path, "generate it again, or pass the selector")
