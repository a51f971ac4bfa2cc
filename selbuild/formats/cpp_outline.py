"""Splits C++ text into its namespace-level definitions. It reads; it neither expands nor runs.

tree-sitter's C++ grammar finds syntax errors in 87 of the portable kernels' 229 files.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selbuild.formats.text import read_text

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
CHARACTER = r"'(?<!\w')(?:[^'\\\n]|\\[^\n][0-9a-fA-F]{0,2})'"
_LITERAL = f"{STRING}|{CHARACTER}"
# It matches what is unclosed too, so that no text is scanned twice.
_LITERAL_OR_COMMENT = re.compile(rf"{STRING}?|{CHARACTER}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+)(.*)|.*)", re.MULTILINE)
_PUNCTUATION = re.compile(rf"{_LITERAL}|[{{}}();]")
_SCOPE = re.compile(r'(?:\bnamespace\b[\w:\s]*|\bextern\s*"C")\s*$')
_PARENTHESES = re.compile(r"\([^()]*\)")
_BRACED_DEFAULT = re.compile(r"=\s*\{[^{}]*\}(?=\s*[,)])")
_TYPE = re.compile(r"\b(?:struct|class)\s+(\w+)[^>]*\{$")
_FUNCTION = re.compile(r"\b(\w+)\s*@")
_CONSTANT = re.compile(r"\b(\w+)\s*(?:\[\w*\]\s*)?[={]")
_NOT_NAMES = frozenset({"sizeof", "decltype", "noexcept", "alignas", "__attribute__", "void"})
_PRIVATE = ("static ", "constexpr ", "using ")
_FIRST_ARGUMENT = re.compile(r"\b[A-Z][A-Z0-9_]+\s*\(\s*(\w+)")


@dataclass(frozen=True)
class Definition:
    """A function, constant, class or macro."""

    # Every name that the text before its body may declare. Too many is harmless.
    names: frozenset[str]
    text: str
    # Those of them that another file could link to. Too many is harmless here too.
    exports: frozenset[str] = frozenset()


def without_comments(source: str, *, keep_lines: bool = False) -> str:
    """As the preprocessor sees it; or with `keep_lines`, so that an error can name its line."""

    def replacement(match: re.Match[str]) -> str:
        return match[0] if match[0][0] != "/" else " " + "\n" * keep_lines * match[0].count("\n")

    return _LITERAL_OR_COMMENT.sub(replacement, source.replace("\\\n", " \n" * keep_lines))


def outline(source: str) -> Iterator[Definition]:
    """The definitions in `source`, without comments. Both sides of an `#if` are kept."""
    code = without_comments(source)
    for directive in _DIRECTIVE.finditer(code):
        if directive[1]:
            yield Definition(frozenset([directive[1]]), directive[2])
    code = _DIRECTIVE.sub("", code)
    start = depth = 0
    # For each open namespace, whether it is unnamed.
    scopes: list[bool] = []
    for token in _PUNCTUATION.finditer(code):
        mark = token[0]
        if mark == "{" and not depth and (scope := _SCOPE.search(code, start, token.start())):
            scopes.append(scope[0].strip() == "namespace")
            start = token.end()
        elif mark in ("{", "("):
            depth += 1
        elif mark in ("}", ")", ";"):
            if mark == "}" and not depth:
                del scopes[-1:]
            depth = max(depth - (mark != ";"), 0)
            if not depth and (mark != ")" or _is_macro_line(code, start, token.end())):
                yield _definition(code[start : token.end()], any(scopes))
                start = token.end()
    yield _definition(code[start:], any(scopes))


def _is_macro_line(code: str, start: int, end: int) -> bool:
    """Whether the text is like `DEFINE_KERNEL(acos_out, std::acos)`, with no body to follow."""
    return bool(
        _FIRST_ARGUMENT.match(code[start:end].lstrip())
        and not code[end : end + 80].lstrip().startswith("{")
    )


def _definition(text: str, is_hidden: bool) -> Definition:
    head = _BRACED_DEFAULT.sub("", text)
    head = (head[: head.find("{") + 1] or head).strip()
    # A macro at this level defines what its first argument names.
    macro = _FIRST_ARGUMENT.match(head)
    nested = 1
    while nested:
        head, nested = _PARENTHESES.subn("@", head)
    constants = _CONSTANT.findall(head)[:1]
    if head.startswith("using"):
        names = []
    elif "=" in head.partition("@")[0] and not head.startswith("template"):
        names = constants
    else:
        names = _TYPE.findall(head) or _FUNCTION.findall(head) or constants
    declared = frozenset(names + ([macro[1]] if macro else [])) - _NOT_NAMES
    is_prototype = head.endswith(";") and "@" in head and "=" not in head and not macro
    if is_hidden or is_prototype or head.startswith(_PRIVATE):
        return Definition(declared, text)
    # A macro that is used here, and so comes first, is not defined here.
    return Definition(declared, text, declared - {head.partition("@")[0].strip()})


def code_in(files: Iterable[Path]) -> str:
    """The text of those that exist, without comments."""
    return " ".join(without_comments(read_text(file)) for file in files if file.is_file())
