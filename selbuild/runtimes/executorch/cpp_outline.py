"""Splits C++ text into its namespace-level definitions. It reads; it neither expands nor runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

STRING = r'"(?:[^"\\\n]|\\.)*"'
_LITERAL = rf"{STRING}|(?<!\w)'(?:[^'\\\n]|\\.)+'"
_COMMENT = re.compile(rf"({_LITERAL})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+)(.*)|.*)", re.MULTILINE)
_PUNCTUATION = re.compile(rf"{_LITERAL}|[{{}}();]")
_SCOPE = re.compile(r'(?:\bnamespace\b[\w:\s]*|\bextern\s*"C")\s*$')
_PARENTHESES = re.compile(r"\([^()]*\)")
_TYPE = re.compile(r"\b(?:struct|class)\s+(\w+)[^>]*\{$")
_FUNCTION = re.compile(r"\b(\w+)\s*@")
_CONSTANT = re.compile(r"\b(\w+)\s*(?:\[\w*\]\s*)?[={]")
_NOT_NAMES = frozenset({"sizeof", "decltype", "noexcept", "alignas", "__attribute__", "void"})
_FIRST_ARGUMENT = re.compile(r"\b[A-Z][A-Z0-9_]+\s*\(\s*(\w+)")


@dataclass(frozen=True)
class Definition:
    """A function, constant, class or macro."""

    # Every name that the text before its body may declare. Too many is harmless.
    names: frozenset[str]
    text: str


def outline(source: str) -> Iterator[Definition]:
    """The definitions in `source`, without comments. Both sides of an `#if` are kept."""
    code = _COMMENT.sub(lambda match: match[1] or " ", source.replace("\\\n", " "))
    for directive in _DIRECTIVE.finditer(code):
        if directive[1]:
            yield Definition(frozenset([directive[1]]), directive[2])
    code = _DIRECTIVE.sub("", code)
    start = depth = 0
    for token in _PUNCTUATION.finditer(code):
        mark = token[0]
        if mark == "{" and not depth and _SCOPE.search(code, start, token.start()):
            start = token.end()
        elif mark in ("{", "("):
            depth += 1
        elif mark in ("}", ")", ";"):
            depth = max(depth - (mark != ";"), 0)
            if not depth and (mark != ")" or _is_macro_line(code, start, token.end())):
                yield _definition(code[start : token.end()])
                start = token.end()
    yield _definition(code[start:])


def _is_macro_line(code: str, start: int, end: int) -> bool:
    """Whether the text is like `DEFINE_KERNEL(acos_out, std::acos)`, with no body to follow."""
    return bool(
        _FIRST_ARGUMENT.match(code[start:end].lstrip())
        and not code[end : end + 80].lstrip().startswith("{")
    )


def _definition(text: str) -> Definition:
    head = (text[: text.find("{") + 1] or text).strip()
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
    return Definition(frozenset(names + ([macro[1]] if macro else [])) - _NOT_NAMES, text)
