"""PyTorch's type promotion for elementwise operators, without PyTorch.

>>> elementwise_dtypes(DType.Half, float)
Promotion(compute=<DType.Float: 6>, result=<DType.Half: 5>)
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import reduce
from typing import NamedTuple

from selbuild.model.dtype import DType as DType


class PromotionKind(Enum):
    """How an operator turns its operands' common dtype into the two that it uses."""

    DEFAULT = auto()  # add: reduced precision computes in single precision
    NO_OPMATH = auto()  # cat: no arithmetic, so nothing is widened
    INT_TO_FLOAT = auto()  # sin: integers and booleans become the default float
    ALWAYS_BOOL = auto()  # eq
    COMPLEX_TO_FLOAT = auto()  # abs
    BOOL_TO_LONG = auto()  # pow


@dataclass(frozen=True)
class ZeroDim:
    """A zero-dimensional tensor. It yields to any other tensor of its category."""

    dtype: DType


# A tensor with dimensions, a tensor without, or the type of a scalar.
Operand = DType | ZeroDim | type[bool] | type[int] | type[float] | type[complex]


class Promotion(NamedTuple):
    compute: DType
    result: DType


class _Category(IntEnum):
    BOOL = auto()
    INTEGER = auto()
    FLOAT = auto()
    COMPLEX = auto()


_BITS = {
    _Category.BOOL: {DType.Bool: 1},
    _Category.INTEGER: {
        DType.Byte: 8,
        DType.Char: 8,
        DType.Short: 16,
        DType.Int: 32,
        DType.Long: 64,
    },
    _Category.FLOAT: {DType.Half: 16, DType.BFloat16: 16, DType.Float: 32, DType.Double: 64},
    _Category.COMPLEX: {DType.ComplexHalf: 32, DType.ComplexFloat: 64, DType.ComplexDouble: 128},
}
_CATEGORIES: dict[object, _Category] = {
    **{dtype: category for category, dtypes in _BITS.items() for dtype in dtypes},
    **dict(zip((bool, int, float, complex), _Category, strict=True)),
}
_REAL_PART = {
    DType.ComplexHalf: DType.Half,
    DType.ComplexFloat: DType.Float,
    DType.ComplexDouble: DType.Double,
}
_AS_COMPLEX = {real: whole for whole, real in _REAL_PART.items()} | {
    DType.BFloat16: DType.ComplexFloat
}
_OPMATH = {
    DType.Half: DType.Float,
    DType.BFloat16: DType.Float,
    DType.ComplexHalf: DType.ComplexFloat,
}

# The dtypes that take part in promotion. The rest (UInt16, Float8, ...) are storage formats.
PROMOTABLE = frozenset(dtype for dtypes in _BITS.values() for dtype in dtypes)


def promote_types(first: DType, second: DType) -> DType:
    """The common dtype of two tensors with dimensions. Raises ValueError if they have none."""
    if first is second:
        return first
    low, high = sorted((first, second), key=_category)
    if _category(high) is _Category.COMPLEX:
        low = _AS_COMPLEX.get(low, low)
    if low is high or _category(low) < _category(high):
        return high
    bits = _BITS[_category(high)]
    if bits[low] != bits[high]:
        return max(low, high, key=bits.__getitem__)
    # Byte with Char, or Half with BFloat16: neither holds the other, so the next size up does.
    return next(dtype for dtype in bits if bits[dtype] > bits[high])


def elementwise_dtypes(
    *operands: Operand,
    kind: PromotionKind = PromotionKind.DEFAULT,
    default_float: DType = DType.Float,
) -> Promotion:
    """The dtype that an elementwise operator computes in, and the one that it returns.

    Raises ValueError without operands, or for a dtype that PyTorch does not promote.
    """
    common = _common_dtype(operands, default_float)
    if kind is PromotionKind.INT_TO_FLOAT and _category(common) < _Category.FLOAT:
        common = default_float
    elif kind is PromotionKind.BOOL_TO_LONG and common is DType.Bool:
        common = DType.Long
    compute = common if kind is PromotionKind.NO_OPMATH else _OPMATH.get(common, common)
    if kind is PromotionKind.ALWAYS_BOOL:
        return Promotion(compute, DType.Bool)
    if kind is PromotionKind.COMPLEX_TO_FLOAT:
        return Promotion(compute, _REAL_PART.get(common, common))
    return Promotion(compute, common)


def can_cast(result: DType, out: DType) -> bool:
    """Whether a result may be written to an `out=` tensor: never into a lower category."""
    return _category(result) <= _category(out)


def _category(operand: Operand) -> _Category:
    key = operand.dtype if isinstance(operand, ZeroDim) else operand
    if key not in _CATEGORIES:
        raise ValueError(f"{key!r} does not take part in type promotion")
    return _CATEGORIES[key]


def _common_dtype(operands: tuple[Operand, ...], default_float: DType) -> DType:
    if not operands:
        raise ValueError("type promotion needs at least one operand")
    if _category(default_float) is not _Category.FLOAT:
        raise ValueError(f"{default_float!r} is not a floating-point dtype")
    category = max(map(_category, operands))
    with_dimensions = [operand for operand in operands if isinstance(operand, DType)]
    without = [operand.dtype for operand in operands if isinstance(operand, ZeroDim)]
    for dtypes in (with_dimensions, without):
        if category is _Category.COMPLEX:
            dtypes = [_AS_COMPLEX.get(dtype, dtype) for dtype in dtypes]
        if deciding := [dtype for dtype in dtypes if _category(dtype) is category]:
            return reduce(promote_types, deciding)
    # Only a scalar is of the highest category.
    return {
        _Category.BOOL: DType.Bool,
        _Category.INTEGER: DType.Long,
        _Category.FLOAT: default_float,
        _Category.COMPLEX: _AS_COMPLEX[default_float],
    }[category]
