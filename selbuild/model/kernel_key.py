"""ExecuTorch kernel keys: the dtype and dim order of each tensor that a kernel is given."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from selbuild.model.dtype import EXECUTORCH_DTYPES, DType

# The key that leaves an operator unrestricted.
DEFAULT_KEY = "default"
# Of a key or a call; a hundred tensors of five dimensions take under 2,000 characters.
LONGEST_TEXT = 65_536
# Of any tensor that ExecuTorch loads.
MOST_DIMENSIONS = 16

_TENSOR = r"[0-9]{1,3};(?:[0-9]{1,3}(?:,[0-9]{1,3})*)?"
KEY_PATTERN = rf"v1(?:/(?:{_TENSOR}(?:\|{_TENSOR})*)?)?"
_KEY = re.compile(KEY_PATTERN)


@dataclass(frozen=True)
class TensorType:
    dtype: DType
    # Empty for a zero-dimensional tensor, and in keys that were written from a dtype alone.
    dim_order: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.dtype.name}({','.join(map(str, self.dim_order))})"


@dataclass(frozen=True)
class KernelKey:
    """`v1/6;0,1|4;`. A tensor list counts as its first tensor; scalars are left out."""

    tensors: tuple[TensorType, ...] = ()

    @staticmethod
    @lru_cache(maxsize=8192)
    def parse(text: str) -> KernelKey:
        """The inverse of `str`. Raises ValueError, saying what is wrong."""
        if len(text) > LONGEST_TEXT or not _KEY.fullmatch(text):
            raise ValueError("it is not 'default', 'v1' or of the form 'v1/6;0,1|6;0,1'")
        tensors = []
        for tensor in filter(None, text[len("v1/") :].split("|")):
            code, _, dim_order = tensor.partition(";")
            if int(code) >= len(EXECUTORCH_DTYPES):
                raise ValueError(f"ExecuTorch has no dtype with code {code}")
            tensors.append(TensorType(dtype=DType(int(code)), dim_order=parse_dims(dim_order)))
        return KernelKey(tensors=tuple(tensors))

    @property
    def dtypes(self) -> frozenset[DType]:
        return frozenset(tensor.dtype for tensor in self.tensors)

    def __str__(self) -> str:
        tensors = (f"{t.dtype.value};{','.join(map(str, t.dim_order))}" for t in self.tensors)
        return f"v1/{'|'.join(tensors)}" if self.tensors else "v1"


def parse_dims(text: str) -> tuple[int, ...]:
    return tuple(int(dim) for dim in text.split(",") if dim)
