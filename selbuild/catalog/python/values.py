"""What a Python expression is known to be without running it.

A value is a literal, a list of values (which stands for a tuple or a set too), or one of the
classes here.
"""

import ast
from collections import ChainMap
from dataclasses import dataclass, field

from selbuild.model.dtype import DType

Scope = ChainMap[str, object]

# Accepted types are far smaller; aliases of aliases could otherwise double at each line.
_LARGEST_TYPE = 500
_LARGEST_UNION = 16


class Refusal(Exception):
    """torch refuses something, or it cannot be known. `code` tells which."""

    def __init__(
        self, node: ast.AST, message: str, help: str | None = None, code: str = "bad-custom-op"
    ) -> None:
        super().__init__(message)
        self.node, self.message, self.help, self.code = node, message, help, code


@dataclass(frozen=True)
class Unknown:
    reason: str = "only running the file would tell"

    def refusal(self, node: ast.AST, subject: str, help: str) -> Refusal:
        return Refusal(node, f"cannot tell {subject}: {self.reason}", help, "needs-running")


@dataclass(frozen=True)
class Symbol:
    """Something imported or built in, by its usual dotted name."""

    name: str


@dataclass(frozen=True)
class Generic:
    """`origin[arguments]`; a union's arguments are in no particular order."""

    origin: str
    arguments: tuple[object, ...]
    size: int = field(default=1, compare=False)


@dataclass(frozen=True)
class Device:
    name: str


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef
    # The value of each annotation and default, at the time of the `def`.
    values: dict[ast.expr, object]


@dataclass(frozen=True)
class Given:
    """An argument of a call."""

    value: object
    node: ast.expr


@dataclass(frozen=True, eq=False)
class Call:
    """A call of one of torch's registration functions, which may still lack arguments."""

    function: Symbol
    positional: tuple[Given, ...]
    # `**mapping` is under None.
    keywords: dict[str | None, Given]
    node: ast.expr

    def get(self, index: int | None, keyword: str) -> Given | None:
        if index is not None and index < len(self.positional):
            return self.positional[index]
        return self.keywords.get(keyword)


UNION = "typing.Union"
TENSOR = Symbol("torch.Tensor")
INT, FLOAT, BOOL, STR = (Symbol(f"builtins.{name}") for name in ("int", "float", "bool", "str"))
CUSTOM_OP = Symbol("torch.library.custom_op")
DECORATORS = (CUSTOM_OP, Symbol("torch.library.triton_op"))
DEFINE, LIBRARY = Symbol("torch.library.define"), Symbol("torch.library.Library")

_SAME_AS: dict[str, object] = {
    "torch._tensor.Tensor": TENSOR,
    "torch._C.Tag": Symbol("torch.Tag"),
    "torch._library.custom_ops.custom_op": CUSTOM_OP,
    "torch._library.custom_op": CUSTOM_OP,
    "torch.types.Number": Generic(UNION, (INT, FLOAT, BOOL)),
    "torch.types.Tensor": TENSOR,
    "torch.types._device": Symbol("torch.device"),
    "torch.types._dtype": Symbol("torch.dtype"),
    **{f"torch.types._{s.name.partition('.')[2]}": s for s in (INT, FLOAT, BOOL, STR)},
    "typing_extensions": Symbol("typing"),
    "typing.Text": STR,
    "typing.TYPE_CHECKING": False,
    "math.e": 2.718281828459045,
    "math.inf": float("inf"),
    "math.nan": float("nan"),
    "math.pi": 3.141592653589793,
    "torch.bit": Symbol("torch.uint1"),
    "torch.inf": float("inf"),
    "torch.pi": 3.141592653589793,
}
# The names of `from module import *` that bear on a schema.
STAR_EXPORTS = {
    "collections.abc": ("Sequence",),
    "torch": ("Tensor", "Tag", "device", "dtype", "bool", "float", "int"),
    "torch.library": ("Library", "custom_op", "define", "triton_op"),
    "torch.types": ("Number",),
    "typing": ("List", "Optional", "Sequence", "TYPE_CHECKING", "Tuple", "Union"),
}
# How `str(dtype)` spells those that are not simply their enumerator in lower case.
_PRINTED_DTYPES = (
    *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
    *("complex32", "complex64", "complex128"),
)


def symbol(dotted: str) -> object:
    """The value of an imported name, however it was reached."""
    value: object = Symbol("")
    for word in dotted.split("."):
        value = attribute(value, word)
    return value


def attribute(owner: object, word: str) -> object:
    if not isinstance(owner, Symbol):
        return owner if isinstance(owner, Unknown) else Unknown()
    name = f"{owner.name}.{word}" if owner.name else word
    return _SAME_AS.get(name, Symbol(name)) if len(name) < _LARGEST_TYPE else Unknown()


def subscript(origin: object, index: object) -> object:
    if not isinstance(origin, Symbol):
        return origin if isinstance(origin, Unknown) else Unknown()
    arguments = index if isinstance(index, list) else [index]
    if origin.name == "typing.Optional" and len(arguments) == 1:
        return union([*arguments, None])
    return union(arguments) if origin.name == UNION else generic(origin.name, arguments)


def union(alternatives: list[object]) -> object:
    members: list[object] = []
    for alternative in alternatives:
        for member in union_members(alternative):
            if member not in members:
                members.append(member)
        if len(members) > _LARGEST_UNION:
            return Unknown("the type is too large")
    if members == [None]:
        return Symbol("builtins.NoneType")
    return members[0] if len(members) == 1 else generic(UNION, members)


def union_members(value: object) -> tuple[object, ...]:
    return value.arguments if isinstance(value, Generic) and value.origin == UNION else (value,)


def generic(origin: str, arguments: list[object]) -> object:
    size = 1 + sum(value.size if isinstance(value, Generic) else 1 for value in arguments)
    if size > _LARGEST_TYPE:
        return Unknown("the type is too large")
    return first_unknown(arguments) or Generic(origin, tuple(arguments), size)


def first_unknown(values: list[object]) -> Unknown | None:
    return next((value for value in values if isinstance(value, Unknown)), None)


def dtype_name(value: object) -> str | None:
    """`float32` for `torch.float`; None if `value` is no dtype."""
    module, _, word = value.name.rpartition(".") if isinstance(value, Symbol) else ("", "", "")
    dtype = DType.parse(word) if module == "torch" else None
    if dtype is None:
        return None
    printed = next((n for n in _PRINTED_DTYPES if DType.parse(n) is dtype), dtype.name.lower())
    aliases = ("short", "int", "long", "half", "float", "double", "chalf", "cfloat", "cdouble")
    return printed if word == printed or word in aliases else None
