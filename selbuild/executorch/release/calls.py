"""Whether a kernel takes a call, by the formula that its source proves, and why it does not."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from selbuild.diagnostics import listed
from selbuild.model.call import ALL_ONES, MOST_DIMENSIONS, Argument, Call, TensorType
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.finding import Finding
from selbuild.promotion import PROMOTABLE, promote_types

# A constant, or an operation and its operands: a tuple, or a list as JSON has it.
Term = Any

CONTIGUOUS, CHANNELS_LAST = "contiguous", "channels-last"
_DTYPES = tuple(dtype.name for dtype in EXECUTORCH_DTYPES)
# What each variable can be.
DOMAINS: Mapping[str, tuple[Any, ...]] = {
    "dtype": _DTYPES,
    "promoted": _DTYPES,
    "rank": tuple(range(MOST_DIMENSIONS + 1)),
    "order": (CONTIGUOUS, CHANNELS_LAST, "another"),
    "kind": ("tensor", "list", "int", "float", "bool", "none", "other"),
    "flag": ("false", "true"),
    "value": ("-int", "single", "-single", "-list", ALL_ONES, "another"),
    "fullness": ("empty", "full"),
}
_SCALARS = {"bool": "Bool", "int": "Long", "float": "Float"}
_FLOATS = {DType.Half, DType.BFloat16, DType.Float, DType.Double}
_REAL = {dtype for dtype in PROMOTABLE if "Complex" not in dtype.name}
_DTYPE_FAULT = ("refused-dtype", "convert it to another dtype before the call")
_ARGUMENT_FAULT = ("wrong-arguments", "give that argument as the kernel takes it")
# The code and the fix for a variable that is not as a kernel needs it.
_FAULTS = {
    "rank": ("refused-rank", "reshape or expand it before the call, or delegate the operator"),
    "order": ("refused-dim-order", "export this input as contiguous"),
    "kind": _ARGUMENT_FAULT,
    "flag": _ARGUMENT_FAULT,
    "value": ("refused-value", "write the step in another way, or delegate the operator"),
}


class Kernel(NamedTuple):
    # Each is a name and the kinds that it may be, as in `bias: tensor none`. Null if not known.
    arguments: Sequence[str] | None = None
    # All must hold.
    needs: Sequence[Term] = ()
    # The generator's wrappers count their arguments, and hand-written ones do not.
    is_counted: bool = True
    # What its sources prove, where running it showed more.
    as_read: Any = None


def refusal(kernel: Kernel, call: Call) -> Finding | None:
    """It has no subject, and its message follows the name of what is refused."""
    # A program may list an operator and never call it.
    if kernel.arguments is None or not call.arguments:
        return None
    skew = "export it with the runtime's own release"
    # The result is passed too.
    given, taken = len(call.arguments), len(kernel.arguments) + 1
    if given < taken - 1 or (given != taken and kernel.is_counted):
        why = f"has {given} arguments, and its kernel takes {taken}"
        return Finding("wrong-arguments", "", why, skew)
    for argument, parameter in zip(call.arguments, kernel.arguments, strict=False):
        name, _, kinds = parameter.partition(": ")
        if kinds and _kind(argument) not in kinds.split():
            why = f"passes {_kind(argument)} as {name}, and its kernel takes {_or(kinds.split())}"
            return Finding("wrong-arguments", "", why, skew)
    return _Judging(kernel, call).cause(("and", *kernel.needs))


def _kind(argument: Argument) -> str:
    if isinstance(argument, str):
        return argument
    return "list" if type(argument) is tuple else "tensor"


def _order(tensor: TensorType) -> str:
    rank, order = len(tensor.dim_order), tensor.dim_order
    if order == tuple(range(rank)):
        return CONTIGUOUS
    return CHANNELS_LAST if rank in (4, 5) and order == (0, *range(2, rank), 1) else "another"


def _or(values: Any) -> str:
    *others, last = map(str, values)
    return f"{listed(others, 14)} or {last}" if others else last


class _Judging:
    def __init__(self, kernel: Kernel, call: Call) -> None:
        self.call, self.names = call, [p.partition(":")[0] for p in kernel.arguments or ()]
        self.members: dict[int, TensorType] = {}

    def value(self, term: Term) -> Any:
        """None where the call does not show it."""
        if not isinstance(term, (list, tuple)):
            return term
        kind = term[0]
        if kind == "in":
            found = self.value(term[1])
            return None if found is None else found in term[2:]
        if kind in ("and", "or"):
            return _joined(map(self.value, term[1:]), deciding=kind == "or")
        if kind in ("argument", "list", "member"):
            return self.members.get(term[1]) if kind == "member" else self.call.arguments[term[1]]
        if kind == "fullness":
            return None if self.call.has_empty_tensor or () in self.call.arguments else "full"
        if kind in ("flag", "value"):
            return self.call.detail(term[1][1])
        if kind == "each":
            return _joined((self.value(term[2]) for _ in self._each(term[1])), deciding=False)
        values = list(map(self.value, term[1:]))
        if kind == "if":
            unsure = values[1] if values[1] == values[2] else None
            return unsure if values[0] is None else values[1 if values[0] else 2]
        return None if any(value is None for value in values) else _result(kind, values)

    def cause(self, term: Term) -> Finding | None:
        if self.value(term) is not False:
            return None
        match term:
            case ("and", *parts):
                return next(filter(None, map(self.cause, parts)))
            case ("or", *parts):
                # The last is the general path, unless a value keeps the call off that.
                by_value = [part for part in parts if part[0] == "in" and part[1][0] == "value"]
                return self.cause((by_value or parts)[-1])
            case ("if", condition, first, second):
                return self.cause(first if self.value(condition) else second)
            case ("each", index, body):
                return next(filter(None, (self.cause(body) for _ in self._each(index))))
            case ("in", variable, *taken) if variable[1:]:
                return self._outside(variable, taken)
            case ("alike", *tensors):
                names = listed(dict.fromkeys(self.names[tensor[1]] for tensor in tensors), 8)
                why = f"needs {names} all contiguous or all channels-last"
                return Finding("refused-dim-order", "", why, "export these inputs as contiguous")
        why = "has a mix of dtypes that its kernel does not take"
        return Finding("refused-dtype", "", why, "convert its inputs to one dtype before the call")

    def _outside(self, variable: Term, taken: list[Any]) -> Finding:
        (kind, subject, *_), found = variable, self.value(variable)
        name = "its operands" if kind == "promoted" else self.names[subject[1]]
        if kind == "order":
            found = f"the dim order {self.value(subject).dim_order}".replace(", ", ",")
        elif kind == "value":
            is_single = found == ALL_ONES or ("single" in found and "single" not in taken)
            found = "a single element" if is_single else "a negative number"
        is_short = 2 * len(taken) < len(DOMAINS[kind]) + 3 and kind != "value"
        rest = f"and its kernel takes {_or(taken)}" if is_short else "which its kernel refuses"
        code, fix = _FAULTS.get(kind, _DTYPE_FAULT)
        why = f"has {found}{' dimensions' * (kind == 'rank')} for {name}, {rest}"
        return Finding(code, "", why, fix)

    def _each(self, index: int) -> Iterator[None]:
        members = self.call.arguments[index]
        # Of a list of integers, the one that its detail is about.
        yield from [None] if self.call.detail(index) else ()
        for self.members[index] in members if type(members) is tuple else ():
            yield None


def _joined(values: Iterable[bool | None], deciding: bool) -> bool | None:
    """An `or` is decided by a True, and an `and` by a False."""
    result: bool | None = not deciding
    for value in values:
        if value is deciding:
            return value
        result = None if value is None else result
    return result


def _result(kind: str, values: list[Any]) -> Any:
    match kind, values:
        case "==", [left, right]:
            return left == right
        case "not", [value]:
            return not value
        case "kind", [argument]:
            return _kind(argument)
        case "dtype", [TensorType() as tensor]:
            return tensor.dtype.name
        case "rank" | "order", [TensorType() as tensor]:
            return len(tensor.dim_order) if kind == "rank" else _order(tensor)
        case "alike", _:
            orders = [_order(value) for value in values if isinstance(value, TensorType)]
            return len(orders) < 2 or {*orders} in ({CONTIGUOUS}, {CHANNELS_LAST})
        case "promoted", [first, second]:
            return _promoted(DType[first], second)
    return None


def _promoted(dtype: DType, other: str) -> str | None:
    """`other` is a dtype or a scalar's kind. Releases differ over complex and storage dtypes."""
    if dtype.name == other:
        return other
    if other in _SCALARS:
        # A scalar widens only a tensor of a lesser kind.
        is_wider = dtype not in _FLOATS if other == "float" else dtype is DType.Bool
        other = _SCALARS[other] if is_wider else dtype.name
    pair = {dtype, DType.__members__.get(other)}
    return promote_types(dtype, DType[other]).name if pair <= _REAL else None
