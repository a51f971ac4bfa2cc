"""Operator schemas: `aten::add.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)`.

torchgen's parser ships only inside torch, which selbuild runs without, and takes 0.09 s to import.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import PlainValidator

from selbuild.diagnostics import quoted
from selbuild.model.frozen import invalid
from selbuild.model.names import is_operator_name

_TOKEN = re.compile(r"""[()\[\],]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_ALIAS = re.compile(r"\((?:[a-z]\w*|\*)(?:\|\w+)*!?(?: ?-> ?[\w*|]+)?\)|!")
_ARGUMENT = re.compile(r"([A-Za-z_(][^=]*?)(?:(?<![,>]) (\w+))?(?: ?= ?(.+))?", re.ASCII)
_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")
VARIADIC = "..."


@dataclass(frozen=True)
class Argument:
    """A parameter, or a result, which need not have a name."""

    # With its alias annotation: `Tensor(a!)[]`.
    type: str
    name: str = ""
    default: str | None = None
    keyword_only: bool = False

    @property
    def is_mutated(self) -> bool:
        return "!" in self.type

    def without_alias(self) -> Argument:
        return replace(self, type=_ALIAS.sub("", self.type))

    def __str__(self) -> str:
        declaration = f"{self.type} {self.name}" if self.name else self.type
        return declaration if self.default is None else f"{declaration}={self.default}"


@dataclass(frozen=True)
class Schema:
    # With its namespace and overload.
    name: str
    arguments: tuple[Argument, ...]
    returns: tuple[Argument, ...]

    @staticmethod
    def parse(text: str) -> Schema:
        """The inverse of `str`; a bare name is ATen's. Raises ValueError, saying what is wrong."""
        name, bracket, rest = " ".join(text.split()).partition("(")
        name = qualified(name.strip())
        if not bracket or not is_operator_name(name):
            raise ValueError("it does not start with 'name(' or 'namespace::name.overload('")
        parameters, rest = _bracketed(rest)
        before, arrow, results = rest.partition("->")
        results = results.strip()
        if before.strip() or not arrow or not results:
            raise ValueError("its arguments are not followed by '-> result'")
        returns = [results]
        if results.startswith("("):
            members, suffix = _bracketed(results[1:])
            returns = returns if suffix else members
        return Schema(name, tuple(_parameters(parameters)), tuple(map(_argument, returns)))

    @property
    def outputs(self) -> tuple[Argument, ...]:
        """The tensors that an out variant writes its results to."""
        return tuple(a for a in self.arguments if a.keyword_only and a.is_mutated)

    @property
    def inputs(self) -> tuple[Argument, ...]:
        """The arguments that an operator shares with its in-place and out variants."""
        inputs = [a.without_alias() for a in self.arguments if a not in self.outputs]
        # Out variants of factories take these from their output.
        if {a.name for a in inputs if a.keyword_only}.issuperset(_TENSOR_OPTIONS):
            inputs = [a for a in inputs if a.name not in _TENSOR_OPTIONS]
        return tuple(inputs)

    def __str__(self) -> str:
        words = [str(argument) for argument in self.arguments]
        keywords = [index for index, a in enumerate(self.arguments) if a.keyword_only]
        if keywords:
            words.insert(keywords[0], "*")
        results = ", ".join(map(str, self.returns))
        if len(self.returns) != 1 or results.startswith("("):
            results = f"({results})"
        return f"{self.name}({', '.join(words)}) -> {results}"


def _to_schema(text: object) -> Schema:
    try:
        return Schema.parse(str(text))
    except ValueError as problem:
        hint = "write 'ns::name.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)'"
        raise invalid(
            "bad-schema", f"{quoted(str(text))} is not a schema: {problem}", hint
        ) from None


SchemaText = Annotated[Schema, PlainValidator(_to_schema)]


def qualified(name: str) -> str:
    """ATen's and the kernel libraries' files leave out the namespace `aten`."""
    return name if "::" in name else f"aten::{name}"


def _bracketed(text: str) -> tuple[list[str], str]:
    """The comma-separated parts up to the bracket that closes `text`, and what follows it."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if depth == 0 and token[0] in (",", ")"):
            parts.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] == ")":
                return [] if parts == [""] else parts, text[start:]
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
    raise ValueError("its brackets do not match")


def _parameters(parts: list[str]) -> Iterator[Argument]:
    keyword_only = False
    for part in parts:
        if part == "*":
            keyword_only = True
            continue
        argument = _argument(part, keyword_only)
        if not argument.name and part != VARIADIC:
            raise ValueError("each argument needs a type and a name")
        yield argument


def _argument(text: str, keyword_only: bool = False) -> Argument:
    if text == VARIADIC:
        return Argument(text, keyword_only=keyword_only)
    match = _ARGUMENT.fullmatch(text)
    if match is None:
        raise ValueError("an argument or result is not of the form 'type name=default'")
    return Argument(match[1], match[2] or "", match[3], keyword_only)
