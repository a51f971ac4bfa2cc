"""The scalar types of both runtimes."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum


class DType(Enum):
    """A `ScalarType`: the name is the C++ enumerator, the value is its code."""

    Byte = 0
    Char = 1
    Short = 2
    Int = 3
    Long = 4
    Half = 5
    Float = 6
    Double = 7
    ComplexHalf = 8
    ComplexFloat = 9
    ComplexDouble = 10
    Bool = 11
    QInt8 = 12
    QUInt8 = 13
    QInt32 = 14
    BFloat16 = 15
    QUInt4x2 = 16
    QUInt2x4 = 17
    Bits1x8 = 18
    Bits2x4 = 19
    Bits4x2 = 20
    Bits8 = 21
    Bits16 = 22
    Float8_e5m2 = 23
    Float8_e4m3fn = 24
    Float8_e5m2fnuz = 25
    Float8_e4m3fnuz = 26
    UInt16 = 27
    UInt32 = 28
    UInt64 = 29
    UInt1 = 30
    UInt2 = 31
    UInt3 = 32
    UInt4 = 33
    UInt5 = 34
    UInt6 = 35
    UInt7 = 36
    Int1 = 37
    Int2 = 38
    Int3 = 39
    Int4 = 40
    Int5 = 41
    Int6 = 42
    Int7 = 43
    Float8_e8m0fnu = 44
    Float4_e2m1fn_x2 = 45

    @staticmethod
    def parse(spelling: str) -> DType | None:
        """The dtype that `Float`, `float32`, `torch.float`, `kFloat` or `at::kFloat` names."""
        word = spelling.strip().removeprefix("torch.").rpartition("::")[2]
        word = word.removeprefix("ScalarType.").lower()
        return _SPELLINGS.get(word) or _SPELLINGS.get(word.removeprefix("k"))


# ExecuTorch shares PyTorch's codes and stops at UInt64.
EXECUTORCH_DTYPES = tuple(DType)[: DType.UInt64.value + 1]

_SPELLINGS = {dtype.name.lower(): dtype for dtype in DType} | {
    "uint8": DType.Byte,
    "int8": DType.Char,
    "int16": DType.Short,
    "int32": DType.Int,
    "int64": DType.Long,
    "float16": DType.Half,
    "float32": DType.Float,
    "float64": DType.Double,
    "fp16": DType.Half,
    "fp32": DType.Float,
    "fp64": DType.Double,
    "bf16": DType.BFloat16,
    "complex32": DType.ComplexHalf,
    "complex64": DType.ComplexFloat,
    "complex128": DType.ComplexDouble,
    "chalf": DType.ComplexHalf,
    "cfloat": DType.ComplexFloat,
    "cdouble": DType.ComplexDouble,
}


def in_code_order(dtypes: Iterable[DType]) -> tuple[DType, ...]:
    return tuple(sorted(set(dtypes), key=lambda dtype: dtype.value))


def dtype_names(dtypes: Iterable[DType]) -> tuple[str, ...]:
    return tuple(dtype.name for dtype in in_code_order(dtypes))
