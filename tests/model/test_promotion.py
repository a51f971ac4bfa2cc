"""Type promotion, against PyTorch's own."""

from itertools import product

import pytest
import torch
from torch import _prims_common as prims

from selbuild.model.dtype import DType
from selbuild.promotion import (
    PROMOTABLE,
    PromotionKind,
    ZeroDim,
    can_cast,
    elementwise_dtypes,
    promote_types,
)

TORCH = {
    DType.parse(str(dtype)): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and DType.parse(str(dtype)) in PROMOTABLE
}
OPERANDS = {
    **{dtype: torch.empty(2, dtype=theirs, device="meta") for dtype, theirs in TORCH.items()},
    **{ZeroDim(d): torch.empty((), dtype=theirs, device="meta") for d, theirs in TORCH.items()},
    bool: True,
    int: 1,
    float: 1.0,
    complex: 1j,
}


def assert_agrees(operands, kind, default_float=DType.Float):
    expected = prims.elementwise_dtypes(
        *(OPERANDS[operand] for operand in operands),
        type_promotion_kind=prims.ELEMENTWISE_TYPE_PROMOTION_KIND[kind.name],
    )
    ours = elementwise_dtypes(*operands, kind=kind, default_float=default_float)
    assert (TORCH[ours.compute], TORCH[ours.result]) == expected, operands


def test_has_every_kind_and_dtype():
    assert set(PromotionKind.__members__) == set(prims.ELEMENTWISE_TYPE_PROMOTION_KIND.__members__)
    assert len(TORCH) == len(PROMOTABLE) == 13


@pytest.mark.parametrize("kind", PromotionKind)
def test_every_one_two_and_three_operands(kind):
    for count in (1, 2, 3):
        for operands in product(OPERANDS, repeat=count):
            assert_agrees(operands, kind)


@pytest.mark.parametrize("default", [DType.Half, DType.BFloat16, DType.Double])
def test_other_default_floats(default):
    torch.set_default_dtype(TORCH[default])
    try:
        for kind, *operands in product(PromotionKind, OPERANDS, OPERANDS):
            assert_agrees(operands, kind, default)
    finally:
        torch.set_default_dtype(torch.float32)


def test_every_pair_of_dtypes():
    for a, b in product(TORCH, repeat=2):
        assert TORCH[promote_types(a, b)] == torch.promote_types(TORCH[a], TORCH[b])
        assert can_cast(a, b) == prims.can_safe_cast_to(cast_from=TORCH[a], cast_to=TORCH[b])


@pytest.mark.parametrize(
    "operands", [(), (DType.UInt16, DType.Int), (ZeroDim(DType.QInt8), float), (str,)]
)
def test_refuses_what_has_no_answer(operands):
    with pytest.raises(ValueError, match="promotion"):
        elementwise_dtypes(*operands)
