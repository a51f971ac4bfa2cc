"""Operator schemas: `aten::add.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)`.

The functional and out variants of one are derived by PyTorch's conventions.

torchgen's parser ships only inside torch, which selbuild runs without, and takes 0.09 s to import.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count
from string import ascii_lowercase
from typing import Annotated

from pydantic import PlainValidator

from selbuild.diagnostics import quoted
from selbuild.model.frozen import invalid
from selbuild.model.operator import base_name, is_operator_name

_TOKEN = re.compile(r"""[()\[\],]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_ALIAS = re.compile(r"\((?:[a-z]\w*|\*)(?:\|\w+)*!?(?: ?-> ?[\w*|]+)?\)|!")
_ARGUMENT = re.compile(r"([A-Za-z_(][^=]*?)(?:(?<![,>]) (\w+))?(?: ?= ?(.+))?", re.ASCII)
_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")
VARIADIC = "..."
_NAMED_OUT = re.compile(r"[._]out(?:_|$)")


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
        message = f"{quoted(str(text))} is not a schema: {problem}"
        raise invalid("bad-schema", message, hint) from None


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


def is_named_out(name: str) -> bool:
    """Whether the overload name has the word `out`, as most out variants' do."""
    return _NAMED_OUT.search(name, len(base_name(name))) is not None


def is_in_place(name: str) -> bool:
    """Whether the name has the form of `aten::add_.Tensor` or `aten::__iand__.Tensor`."""
    return out_of_place(name) != base_name(name)


def out_of_place(name: str) -> str:
    """The base name `aten::add` for `aten::add_.Tensor`."""
    namespace, _, word = base_name(name).rpartition("::")
    if not word.endswith("__"):
        word = word.removesuffix("_")
    elif word[3:-2] in ("and", "or", "xor", "lshift", "rshift"):
        word = word.replace("__i", "__", 1)
    return f"{namespace}::{word}"


def functional_variant(schema: Schema, name: str) -> Schema:
    """`schema` with what it mutates returned instead."""
    returned = {result.type for result in schema.returns}
    mutated = sorted(
        (a for a in schema.arguments if a.is_mutated and a.type not in returned),
        key=lambda argument: (argument.name != "self", not argument.keyword_only),
    )
    returns = (*schema.returns, *(Argument(a.type, f"{a.name}_out") for a in mutated))
    return Schema(name, schema.inputs, tuple(result.without_alias() for result in returns))


def out_variant(schema: Schema, name: str) -> Schema:
    """`schema` with its tensor results written to arguments."""
    arguments = schema.arguments
    if is_in_place(schema.name) and arguments and arguments[0].is_mutated:
        out = Argument(arguments[0].type, "out", keyword_only=True)
        return Schema(name, (arguments[0].without_alias(), *arguments[1:], out), schema.returns)
    if not any(argument.is_mutated for argument in arguments):
        arguments = schema.inputs
    taken = "".join(argument.type for argument in arguments)
    spellings = chain(ascii_lowercase, (f"out{number}" for number in count()))
    aliases = (alias for alias in spellings if f"({alias}!" not in taken)
    names = {argument.name for argument in arguments}
    outputs, others = [], []
    for (index, result), alias in zip(enumerate(schema.returns), aliases, strict=False):
        if result.type.startswith("Tensor"):
            written = result.without_alias().type.replace("Tensor", f"Tensor({alias}!)")
            parameter = "out" if len(schema.returns) == 1 else f"out{index}"
            while parameter in names:
                parameter += "_"
            outputs.append(Argument(written, parameter, keyword_only=True))
        else:
            others.append(result)
    if all(result.type == "Tensor" for result in schema.returns):
        others = [Argument(output.type) for output in outputs]
    return Schema(name, (*arguments, *outputs), tuple(others))
