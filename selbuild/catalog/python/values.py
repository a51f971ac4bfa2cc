"""What a Python expression is known to be without running it.

A value is a literal, a list of values (which stands for a tuple or a set too), a function's
definition, or one of the classes here.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Unknown:
    reason: str = "only running the file would tell"


@dataclass(frozen=True)
class Symbol:
    """Something imported or built in, by its usual dotted name."""

    name: str


# Equal only to itself, as comparing aliases of aliases could take twice as long at each line.
@dataclass(frozen=True, eq=False)
class Generic:
    """`origin[arguments]`."""

    origin: str
    arguments: tuple[object, ...]


UNION = "typing.Union"
CUSTOM_OP = Symbol("torch.library.custom_op")

_SAME_AS: dict[str, object] = {
    "torch._tensor.Tensor": Symbol("torch.Tensor"),
    "torch._C.Tag": Symbol("torch.Tag"),
    "torch._library.custom_ops.custom_op": CUSTOM_OP,
    "torch._library.custom_op": CUSTOM_OP,
    "torch.library.triton_op": CUSTOM_OP,
    "torch.bit": Symbol("torch.uint1"),
    "torch.types.Tensor": Symbol("torch.Tensor"),
    **{f"torch.types._{name}": Symbol(f"torch.{name}") for name in ("device", "dtype")},
    **{f"torch.types._{n}": Symbol(f"builtins.{n}") for n in ("int", "float", "bool", "str")},
    **{f"{m}.{n}": getattr(math, n) for m in ("math", "torch") for n in ("e", "inf", "nan", "pi")},
    "typing_extensions": Symbol("typing"),
    "typing.Text": Symbol("builtins.str"),
    "typing.TYPE_CHECKING": False,
}
# Names, texts and lists that grow past this are taken as unknown, so that folding stays cheap.
_LONGEST = 10_000
_LARGEST_NUMBER = 2**128
_ARITHMETIC: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_COLLECTIONS = [Symbol(f"builtins.{name}") for name in ("list", "tuple", "set", "frozenset")]
_DEVICE = re.compile(r"[a-z]+(?::(?:0|[1-9][0-9]?))?")


def first_unknown(values: Iterable[object]) -> Unknown | None:
    return next((value for value in values if isinstance(value, Unknown)), None)


def attribute(owner: object, word: str) -> object:
    if not isinstance(owner, Symbol) or len(owner.name) > _LONGEST:
        return first_unknown([owner]) or Unknown()
    name = f"{owner.name}.{word}".removeprefix(".")
    return _SAME_AS.get(name, Symbol(name))


def subscript(origin: object, index: object) -> object:
    if not isinstance(origin, Symbol):
        return first_unknown([origin]) or Unknown()
    arguments = tuple(index) if isinstance(index, list) else (index,)
    if origin.name == "typing.Optional" and len(arguments) == 1:
        return Generic(UNION, (*arguments, None))
    return Generic(origin.name, arguments)


def folded(op: ast.AST, operands: list[Any]) -> object:
    if all(isinstance(n, int | float) and abs(n) < _LARGEST_NUMBER for n in operands):
        is_huge = isinstance(op, ast.Pow | ast.LShift) and abs(operands[1]) > 1000
        with suppress(ArithmeticError, KeyError, TypeError, ValueError):
            return Unknown() if is_huge else _ARITHMETIC[type(op)](*operands)
    kinds = set(map(type, operands))
    if isinstance(op, ast.Add) and kinds in ({str}, {list}) and sum(map(len, operands)) < _LONGEST:
        return operands[0] + operands[1]
    if isinstance(op, ast.BitOr) and kinds <= {Symbol, Generic, str, type(None)}:
        return Generic(UNION, tuple(operands))
    return first_unknown(operands) or Unknown()


def joined(parts: list[object], separator: str = "") -> object:
    texts = [
        str(part)
        for part in parts
        if isinstance(part, str) or (isinstance(part, int) and abs(part) < _LARGEST_NUMBER)
    ]
    if len(texts) < len(parts) or sum(map(len, texts)) > _LONGEST:
        return first_unknown(parts) or Unknown()
    return separator.join(texts)


def constructed(callee: object, arguments: list[object]) -> object:
    """The value of the few calls that appear in defaults and in `mutates_args`."""
    match arguments:
        case [] if callee in _COLLECTIONS:
            return []
        case [list(members)] if callee in _COLLECTIONS:
            return list(members)
        case [str() | int() | float() as literal] if callee == Symbol("builtins.float"):
            with suppress(ValueError, OverflowError):
                return float(literal)
        case [str(), *_] if callee == Symbol("torch.device"):
            # A schema writes a device as its name.
            if isinstance(name := joined(arguments, ":"), str) and _DEVICE.fullmatch(name):
                return name
    return Unknown()
