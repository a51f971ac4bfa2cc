"""The dtypes that a call of an ExecuTorch kernel may switch on, and what an operator so needs.

Every kernel may switch on the dtype of any of its tensors. Those listed here also work one out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from selbuild.catalog.schema import qualified
from selbuild.executorch.release.stock import PRIM_NAMESPACE
from selbuild.model.call import Argument, Call, KernelKey, TensorType
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, in_code_order
from selbuild.model.frozen import SortedSet
from selbuild.model.operator import DtypeSet, NamedDType
from selbuild.model.selection import Reason
from selbuild.promotion import PROMOTABLE, Operand, PromotionKind, can_cast, elementwise_dtypes

_KINDS = PromotionKind.__members__
_NamedKind = Annotated[
    PromotionKind,
    BeforeValidator(lambda value: _KINDS.get(value, value) if isinstance(value, str) else value),
    PlainSerializer(lambda kind: kind.name),
    WithJsonSchema({"enum": list(_KINDS)}),
]

# None for an operator that is not restricted.
Calls = tuple[Call | KernelKey, ...] | None

EVERY_DTYPE = frozenset(EXECUTORCH_DTYPES)
UNRESTRICTED = dict.fromkeys(EXECUTORCH_DTYPES, Reason.UNRESTRICTED)

_ON_TENSORS = {f"{PRIM_NAMESPACE}et_view.default", f"{PRIM_NAMESPACE}et_copy_index.tensor"}
_ITEM = "aten::_local_scalar_dense"


@dataclass(frozen=True)
class Rule:
    """What a kernel does beyond switching on its tensors."""

    # The positions of the arguments that it promotes together.
    operands: tuple[int, ...] = ()
    # Whether some of those are scalars.
    scalar_operands: bool = False
    kinds: tuple[_NamedKind, ...] = (PromotionKind.DEFAULT,)
    # It computes in Double whatever does not promote to Float.
    float_or_double: bool = False
    # Operands of unlike dtypes, one of them floating, meet in Float, even a Double.
    unlike_in_float: bool = False
    # It switches on a scalar argument's own dtype: Bool, Long or Double.
    asks_scalars: bool = False
    # The dtypes that may hide behind the first tensor of its list argument.
    tensor_list: DtypeSet = frozenset()
    # Its list is converted to the dtype of its output.
    casts_list: bool = False
    # It may ask for these whatever its arguments are.
    always: DtypeSet = frozenset()
    # Its operands are not known by position, so any of its arguments may promote together.
    any_operands: bool = False


_INT_TO_FLOAT = (PromotionKind.INT_TO_FLOAT,)
_EITHER_KIND = (PromotionKind.DEFAULT, PromotionKind.INT_TO_FLOAT)
_BINARY = Rule((0, 1))
_WITH_SCALAR = Rule((0, 1), scalar_operands=True)
_INDICES = frozenset({DType.Long, DType.Int, DType.Bool, DType.Byte})

_OPERATORS_BY_RULE = {
    _BINARY: """add.out sub.out mul.out floor_divide.out maximum.out minimum.out
        remainder.Tensor_out bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out
        bitwise_left_shift.Tensor_out bitwise_right_shift.Tensor_out""",
    _WITH_SCALAR: """add.Scalar_out sub.Scalar_out rsub.Scalar_out mul.Scalar_out
        remainder.Scalar_out bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out
        bitwise_left_shift.Tensor_Scalar_out bitwise_right_shift.Tensor_Scalar_out
        eq.Scalar_out ne.Scalar_out ge.Scalar_out gt.Scalar_out lt.Scalar_out""",
    replace(_BINARY, unlike_in_float=True): """eq.Tensor_out ne.Tensor_out ge.Tensor_out
        gt.Tensor_out le.Tensor_out lt.Tensor_out""",
    replace(_BINARY, kinds=_INT_TO_FLOAT): "atan2.out div.out",
    # Without a rounding mode these are true division.
    replace(_BINARY, kinds=_EITHER_KIND): "div.out_mode",
    replace(_WITH_SCALAR, kinds=_EITHER_KIND): "div.Scalar_mode_out",
    # The optimized kernels of these two switch on their scalar; the portable ones do not.
    replace(_WITH_SCALAR, kinds=_INT_TO_FLOAT, asks_scalars=True): "div.Scalar_out",
    replace(_WITH_SCALAR, asks_scalars=True): "le.Scalar_out",
    replace(_BINARY, float_or_double=True): "fmod.Tensor_out pow.Tensor_Tensor_out",
    replace(_WITH_SCALAR, float_or_double=True): """fmod.Scalar_out pow.Scalar_out
        pow.Tensor_Scalar_out""",
    Rule((0,), kinds=_INT_TO_FLOAT): "glu.out sigmoid.out",
    Rule((0, 1, 2), scalar_operands=True): "clamp.out",
    Rule((0, 1, 2)): "clamp.Tensor_out",
    Rule((1, 2)): "where.self_out",
    Rule(asks_scalars=True): "masked_fill.Scalar_out",
    Rule(casts_list=True): "cat.out stack.out",
    Rule(tensor_list=_INDICES): "index.Tensor_out index_put.out index_put_",
}
RULES = {
    qualified(name): rule for rule, names in _OPERATORS_BY_RULE.items() for name in names.split()
}
# An estimate for a kernel that selbuild has not seen.
ANY_RULE = Rule(scalar_operands=True, kinds=_EITHER_KIND, any_operands=True)

_SCALAR_TYPES: dict[str, Operand] = {"bool": bool, "int": int, "float": float}
_SCALAR_DTYPES: dict[Operand, DType] = {bool: DType.Bool, int: DType.Long, float: DType.Double}
_MOST_OPERANDS = 3


@dataclass(frozen=True)
class KernelFacts:
    """What the sources say about one operator, over every kernel library that implements it."""

    labels: frozenset[str] = frozenset()
    # It works out a dtype from those of its operands.
    promotes: bool = False
    # It switches on the dtype of a scalar argument.
    asks_scalars: bool = False
    # Dtypes that its code picks by name, as in `compute_type = ScalarType::Double`.
    chosen: frozenset[DType] = frozenset()

    def __or__(self, other: KernelFacts) -> KernelFacts:
        return KernelFacts(
            self.labels | other.labels,
            self.promotes or other.promotes,
            self.asks_scalars or other.asks_scalars,
            self.chosen | other.chosen,
        )


def fitted(rule: Rule, facts: KernelFacts) -> Rule:
    """`rule`, corrected by what the user's own sources show."""
    if facts.promotes and not rule.operands:
        rule = replace(ANY_RULE, tensor_list=rule.tensor_list, casts_list=rule.casts_list)
    explained = set()
    if rule.unlike_in_float or PromotionKind.INT_TO_FLOAT in rule.kinds:
        explained.add(DType.Float)
    if rule.float_or_double:
        explained.add(DType.Double)
    return replace(rule, asks_scalars=facts.asks_scalars, always=facts.chosen - explained)


def asked_dtypes(
    rule: Rule, call: Call | KernelKey, *, symbolic: bool
) -> Iterator[tuple[DType, Reason]]:
    """With `symbolic`, an `int` argument may hold any scalar when the program runs."""
    yield from ((dtype, Reason.TENSOR) for dtype in call.dtypes)
    yield from ((dtype, Reason.KERNEL) for dtype in rule.always)
    if isinstance(call, KernelKey):
        yield from _asked_of_key(rule, call)
        return
    choices = [_choices(argument, symbolic) for argument in call.arguments]
    everything = {operand for choice in choices for operand in choice}
    if rule.any_operands:
        groups = _groups(everything)
    else:
        operands = (choice for at, choice in enumerate(choices) if choice and at in rule.operands)
        groups = product(*operands)
    for group in groups:
        yield from _computed(rule, group)
    if rule.asks_scalars:
        yield from ((_SCALAR_DTYPES[s], Reason.KERNEL) for s in everything & _SCALAR_DTYPES.keys())


def _choices(argument: Argument, symbolic: bool) -> tuple[Operand, ...]:
    # The kernels take no account of a tensor's rank, so none is a ZeroDim here.
    if isinstance(argument, TensorType):
        return (argument.dtype,)
    if isinstance(argument, tuple):
        return tuple(tensor.dtype for tensor in argument)
    if argument == "int" and symbolic:
        return tuple(_SCALAR_DTYPES)
    return (_SCALAR_TYPES[argument],) if argument in _SCALAR_TYPES else ()


def _asked_of_key(rule: Rule, key: KernelKey) -> Iterator[tuple[DType, Reason]]:
    """A key lists the outputs last, and says nothing of scalars or absent tensors."""
    inputs = 1 if rule.scalar_operands else max(rule.operands, default=-1) + 1
    tensors: set[Operand] = {t.dtype for t in key.tensors[: None if rule.any_operands else inputs]}
    for group in _groups(tensors):
        yield from _computed(rule, group)
    hidden = set(rule.tensor_list)
    if rule.scalar_operands:
        for group in _groups(tensors | _SCALAR_DTYPES.keys()):
            hidden.update(dtype for dtype, _ in _computed(rule, group))
    if rule.asks_scalars:
        hidden.update(_SCALAR_DTYPES.values())
    if rule.casts_list:
        pairs = product(PROMOTABLE, key.dtypes)
        hidden.update(d for d, out in pairs if out not in PROMOTABLE or can_cast(d, out))
    yield from ((dtype, Reason.INCOMPLETE_KEY) for dtype in hidden)


def _groups(operands: set[Operand]) -> Iterator[tuple[Operand, ...]]:
    for size in range(1, _MOST_OPERANDS + 1):
        yield from combinations(operands, size)


def _computed(rule: Rule, operands: tuple[Operand, ...]) -> Iterator[tuple[DType, Reason]]:
    tensors = {operand for operand in operands if isinstance(operand, DType)}
    if not tensors:
        return
    if not tensors <= PROMOTABLE:
        # The runtime promotes a storage format with a scalar as it would a Bool.
        yield from _computed(rule, tuple(DType.Bool if o in tensors else o for o in operands))
        return
    for kind in rule.kinds:
        compute, result = elementwise_dtypes(*operands, kind=kind)
        yield result, Reason.PROMOTION
        yield compute, Reason.PROMOTION
        if rule.float_or_double and compute is not DType.Float:
            yield DType.Double, Reason.KERNEL
        if rule.unlike_in_float and len(tensors) > 1 and compute is DType.Double:
            yield DType.Float, Reason.KERNEL


@dataclass(frozen=True)
class OperatorNeeds:
    """Its kernel may ask for any of `dtypes` under any of `labels`."""

    # Empty for a kernel that never asks. For an unknown operator, a guess: its own name.
    labels: SortedSet[str] = frozenset()
    # Those that it may ask under in a release or a kernel that was not seen.
    other_labels: SortedSet[str] = frozenset()
    rule: Rule = Rule()
    # False for a custom, unknown or replaced kernel. `rule` and `dtypes` are then an estimate,
    # which counts only for labels that a trace has recorded.
    has_rule: bool = True
    # A prim operator, which no dtype reaches unless a call shows it.
    is_scalar: bool = False
    # In code order.
    dtypes: dict[NamedDType, Reason] = field(default_factory=dict)
    # Some of `dtypes` are needed only if an int argument is a float or a bool at run time.
    widened_for_scalars: bool = False

    def called(self, calls: Calls, symbolic: bool) -> OperatorNeeds:
        """The same kernel with the dtypes of `calls`. For `symbolic`, see `computes_scalars`."""
        # ExecuTorch's own tools read a key without tensors as no restriction.
        if calls is None or (self.labels and KernelKey() in calls):
            dtypes = {} if self.is_scalar else UNRESTRICTED
            return replace(self, dtypes=dtypes, widened_for_scalars=False)
        dtypes = _reasons(self.rule, calls, symbolic=symbolic)
        widened = symbolic and dtypes.keys() != _reasons(self.rule, calls, symbolic=False).keys()
        return replace(self, dtypes=dtypes, widened_for_scalars=widened)

    def by_label(self, traced: Set[str]) -> dict[str, Mapping[DType, Reason]]:
        """What the header must keep for it. Planning and judging both go by this."""
        return {
            label: self.dtypes if self.has_rule or label in traced else UNRESTRICTED
            for label in sorted(self.labels | self.other_labels)
        }

    @property
    def is_unrestricted(self) -> bool:
        return Reason.UNRESTRICTED in self.dtypes.values()


def computes_scalars(operators: Iterable[str]) -> bool:
    """A program stores the result of scalar arithmetic or `.item()` as an int, whatever it is."""
    return any(
        n == _ITEM or (n.startswith(PRIM_NAMESPACE) and n not in _ON_TENSORS) for n in operators
    )


def _reasons(
    rule: Rule, calls: tuple[Call | KernelKey, ...], *, symbolic: bool
) -> dict[DType, Reason]:
    """Each dtype that the calls may ask for, with the most direct reason."""
    asked = {pair for call in calls for pair in asked_dtypes(rule, call, symbolic=symbolic)}
    return {
        dtype: next(reason for reason in Reason if (dtype, reason) in asked)
        for dtype in in_code_order(dtype for dtype, _ in asked)
    }
