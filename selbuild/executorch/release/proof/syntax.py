"""C++ as trees of tokens, with its macros expanded. It reads without a compiler or its flags."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from selbuild.formats.cpp import without_comments


class Group(NamedTuple):
    bracket: str
    items: Tokens


Tokens = Sequence["str | Group"]


class Macro(NamedTuple):
    # None if it takes no arguments.
    parameters: list[str] | None
    body: list[str]


class Function(NamedTuple):
    name: str
    parameters: list[Tokens]
    body: Tokens
    is_private: bool


_TOKEN = re.compile(
    r"^[ \t]*\#.*"
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
    r"|\d[\w.']*|\w+|::|->|\.\.\.|&&|\|\||\+\+|--|<<|\#\#|[-+*/%&|^<>=!]=|\S",
    re.MULTILINE,
)
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"\s*#\s*(if|el|endif)(?:\w*)(.*)", re.DOTALL)
# Which side of `#if` is compiled is not known, so it reads as a branch on something unknown.
_BRANCHES = {"if": "if ( ? ) {", "el": "} else if ( ? ) {", "endif": "}"}
_NOISE = frozenset({"ET_UNLIKELY", "ET_LIKELY", "template", "typename"})
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_IN_TEMPLATE = re.compile(r"[\w:]+|[,*&]|\.\.\.")
_WORD = re.compile(r"[\w:]*\w")
_DEEPEST_MACRO = 12


def tokens_of(text: str) -> list[str]:
    found = _TOKEN.findall(without_comments(text.replace("\\\n", " ")))
    return [token for token in found if token not in _NOISE]


def macro_in(token: str) -> tuple[str, Macro] | None:
    if not (match := _DEFINE.match(token)):
        return None
    names = re.findall(r"\w+", (match[2] or "").replace("...", " __VA_ARGS__"))
    return match[1], Macro(None if match[2] is None else names, tokens_of("; " + match[3])[1:])


def functions_in(tokens: list[str], shared: Mapping[str, Macro]) -> Iterator[Function]:
    """None where the brackets do not match, as when `#if` cuts across them."""
    try:
        tree = _tree(_expanded(iter(tokens), dict(shared), 0))
    except (ValueError, IndexError, StopIteration, RuntimeError):
        return iter(())
    return _functions(tree, is_private=False)


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    cuts = [index for index, token in enumerate(tokens) if token == separator]
    spans = zip([-1, *cuts], [*cuts, len(tokens)], strict=True)
    return [tokens[start + 1 : end] for start, end in spans] if tokens else []


def flattened(tokens: Tokens) -> Iterator[str]:
    for token in tokens:
        yield from [token] if isinstance(token, str) else (token.bracket, *flattened(token.items))


def _expanded(tokens: Iterator[str], macros: dict[str, Macro], depth: int) -> Iterator[str]:
    for token in tokens:
        if (macro := macros.get(token)) and depth < _DEEPEST_MACRO:
            following = [] if macro.parameters is None else list(islice(tokens, 1))
            if macro.parameters is None or following == ["("]:
                yield from _expanded(iter(_applied(macro, tokens)), macros, depth + 1)
            else:
                yield from (token, *following)
        elif token.lstrip().startswith("#") and len(token) > 2:
            if defined := macro_in(token):
                macros[defined[0]] = defined[1]
            elif conditional := _CONDITIONAL.match(token):
                is_else = conditional[1] == "el" and not tokens_of(conditional[2])
                yield from ("} else {" if is_else else _BRANCHES[conditional[1]]).split()
        else:
            yield token


def _applied(macro: Macro, tokens: Iterator[str]) -> list[str]:
    """The body for the arguments that follow in `tokens`."""
    names, depth = macro.parameters or [], 0
    arguments: list[list[str]] = [[]]
    while macro.parameters is not None and ((token := next(tokens)) != ")" or depth):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth and len(arguments) < len(names):
            arguments.append([])
        else:
            arguments[-1].append(token)
    values = dict(zip(names, [*arguments, *[[]] * len(names)], strict=False))
    body: list[str] = []
    for token in (token for word in macro.body for token in values.get(word, [word])):
        if body[-1:] == ["##"] and body.pop() and _WORD.fullmatch(body[-1] + token):
            body[-1] += token
        else:
            body.append(token)
    return body


def _tree(tokens: Iterator[str]) -> Tokens:
    brackets: list[str] = []
    levels: list[list[str | Group]] = [[]]
    for token in tokens:
        items = levels[-1]
        if token in _CLOSING:
            brackets.append(token)
            levels.append([])
        elif token in ")]}":
            if token != _CLOSING[brackets[-1]]:
                raise ValueError(token)
            levels[-2].append(Group(brackets.pop(), items))
            levels.pop()
        elif token == ">" and (start := _template_start(items)):
            items[start:] = [Group("<", items[start + 1 :])]
        elif items[-1:] == ["::"] and token.isidentifier():
            # A name keeps its innermost scope, which tells an enumerator from a variable.
            scope = items[-2] if len(items) > 1 and _is_scope(items[-2]) else None
            items[-1 - bool(scope) :] = [f"{scope or ''}::{token}"]
        else:
            items.append(token)
    (top,) = levels
    return top


def _is_scope(token: str | Group) -> bool:
    keywords = ("return", "else", "case", "const", "using")
    return isinstance(token, str) and _WORD.fullmatch(token) is not None and token not in keywords


def _template_start(items: Tokens) -> int | None:
    for index in range(len(items) - 1, 0, -1):
        item = items[index]
        if item == "<":
            return index
        if isinstance(item, str) and not _IN_TEMPLATE.fullmatch(item):
            break
    return None


def _functions(tokens: Tokens, is_private: bool) -> Iterator[Function]:
    start = 0
    for index, token in enumerate(tokens):
        if isinstance(token, Group) and token.bracket == "{":
            match tokens[start:index]:
                case [*_, "namespace"]:
                    yield from _functions(token.items, is_private=True)
                case [*_, "namespace", _] | [*_, "if", _] | ["else"] | ["extern", _]:
                    yield from _functions(token.items, is_private)
                case [*head, str(name), Group("(", parameters)] if name.isidentifier():
                    private = is_private or "static" in head
                    yield Function(name, [*filter(None, split(parameters))], token.items, private)
            start = index + 1
        elif token == ";":
            start = index + 1
