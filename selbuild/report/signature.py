"""A schema as a Python programmer would write it."""

import re

from selbuild.catalog.schema import VARIADIC, Argument, Schema

_TYPE_NAMES = {
    "Device": "device",
    "DeviceIndex": "int",
    "Dimname": "str",
    "Layout": "layout",
    "MemoryFormat": "memory_format",
    "QScheme": "qscheme",
    "Scalar": "number",
    "ScalarType": "dtype",
    "SymBool": "bool",
    "SymFloat": "float",
    "SymInt": "int",
}
_WORD = re.compile(r"[\w.]+")
_SUFFIX = re.compile(r"\?|\[\d*\]")


def signature(callee: str, schema: Schema, *, skip_self: bool = False) -> str:
    """`Tensor.add(other: Tensor, *, alpha: number = 1) -> Tensor`."""
    words: list[str] = []
    for argument in schema.arguments[skip_self:]:
        if argument.keyword_only and "*" not in words:
            words.append("*")
        default = "" if argument.default is None else f" = {argument.default}"
        is_variadic = argument.type == VARIADIC
        words.append("*args" if is_variadic else f"{argument.name}: {_type(argument)}{default}")
    results = ", ".join(map(_type, schema.returns))
    if len(schema.returns) != 1:
        results = f"tuple[{results}]" if results else "None"
    return f"{callee}({', '.join(words)}) -> {results}"


def _type(argument: Argument) -> str:
    """`list[Tensor | None]` for `Tensor?[]`."""
    written = _WORD.sub(_python_name, argument.without_alias().type)
    # Inside `Dict(...)` and tuples, the schema's own notation stays.
    head, bracket, tail = written.rpartition(")")
    suffixes = _SUFFIX.findall(tail)
    spelled = head + bracket + _SUFFIX.sub("", tail)
    if spelled.startswith(("Dict(", "(")):
        container, _, members = spelled[:-1].partition("(")
        spelled = f"{container.lower() or 'tuple'}[{members}]"
    for suffix in suffixes:
        spelled = f"{spelled} | None" if suffix == "?" else f"list[{spelled}]"
    return spelled


def _python_name(word: re.Match[str]) -> str:
    return _TYPE_NAMES.get(word[0], word[0].removeprefix("__torch__."))
