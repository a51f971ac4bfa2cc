"""What a derivative's formula, which is a C++ expression, may call.

pycparser rejects 186 of PyTorch's 1,336 formulas. tree-sitter reads them all, but would add 5.6 MB
of compiled code to every install, to replace one pattern.
"""

import re
from collections.abc import Container

_TOKEN = re.compile(
    r"""
      "(?:[^"\\]|\\.)*"? | [0-9][0-9.]*(?:e[-+]?[0-9]+)? | && | \|\| | \[&\]
    | (?P<member>(?:\.|->)\s*)? (?P<name>[A-Za-z_]\w*(?:::\w+)*)
      (?:<[\w:,\s<>]{1,200}>)? (?P<call>\s*\()?
    | (?P<symbol>[<>=!]=|[-+*/%&|^~<>])
    """,
    re.VERBOSE | re.ASCII,
)
# With a number on the left, ATen makes a tensor of it and works on that in place.
_FILLED = ("empty_like", "fill_")
# What ATen/TensorOperators.h turns each symbol into. Types are not known, so any form counts.
_SYMBOLS = {
    "+": ("add",),
    "*": ("mul",),
    "-": ("neg", "sub", "sub_", *_FILLED),
    "/": ("div", "div_", *_FILLED),
    "%": ("remainder", "remainder_", *_FILLED),
    "&": ("bitwise_and",),
    "|": ("bitwise_or",),
    "^": ("bitwise_xor",),
    "~": ("bitwise_not",),
    "<": ("lt", "gt"),
    ">": ("lt", "gt"),
    "<=": ("le", "ge"),
    ">=": ("le", "ge"),
    "==": ("eq",),
    "!=": ("ne",),
}
_NOT_IMPLEMENTED = ("not_implemented", "not_implemented_list")
# The standard library, constructors, and words of the generator run no operator.
_INERT = re.compile(rf"std::.*|(?:\w+::)?[A-Z].*|wrap_opt_if|{'|'.join(_NOT_IMPLEMENTED)}")


def calls_in(formula: str, known: Container[str]) -> tuple[set[str], set[str]]:
    """The operators among `known`, and the helpers. C++ picks the overload, so names are bases."""
    operators: set[str] = set()
    helpers: set[str] = set()
    for token in _TOKEN.finditer(formula):
        if token["symbol"]:
            operators.update(f"aten::{word}" for word in _SYMBOLS[token["symbol"]])
        elif token["call"]:
            name = "aten::" + token["name"].removeprefix("at::").removesuffix("_symint")
            if name in known:
                operators.add(name)
            elif not token["member"] and not _INERT.fullmatch(token["name"]):
                helpers.add(token["name"])
    return operators, helpers


def is_implemented(formula: str) -> bool:
    """False for a formula that only raises an error."""
    return formula.partition("(")[0].strip() not in _NOT_IMPLEMENTED
