"""The functional and out variants of an operator, derived by PyTorch's conventions."""

import re
from itertools import chain, count
from string import ascii_lowercase

from selbuild.catalog.schema import Argument, Schema
from selbuild.model.operator import base_name

_NAMED_OUT = re.compile(r"[._]out(?:_|$)")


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
