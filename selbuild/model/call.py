"""One kernel call in an ExecuTorch program: its key, and the types that a key leaves out."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, cast, get_args

from selbuild.model.dtype import EXECUTORCH_DTYPES, DType

# The key that leaves an operator unrestricted.
DEFAULT_KEY = "default"
# Of a key or a call; a hundred tensors of five dimensions take under 2,000 characters.
LONGEST_TEXT = 65_536
# Of any tensor that ExecuTorch loads.
MOST_DIMENSIONS = 16

_KEY_TENSOR = r"[0-9]{1,3};(?:[0-9]{1,3}(?:,[0-9]{1,3})*)?"
KEY_PATTERN = rf"v1(?:/(?:{_KEY_TENSOR}(?:\|{_KEY_TENSOR})*)?)?"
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


# `other` is a string or a list of numbers. A ScalarType argument is stored as an `int`.
ScalarKind = Literal["int", "float", "bool", "none", "other"]
# A tensor list holds each distinct tensor type once, in order of appearance.
Argument = TensorType | tuple[TensorType, ...] | ScalarKind

_TENSOR = re.compile(r"(\w+)\(((?:[0-9]{1,3}(?:,[0-9]{1,3})*)?)\)")
_EMPTY, _SHAPED, _IN_METHOD = " empty", " shaped ", " in "
# What kernels check of a value, by the word that then stands for its kind. A `single` is a list of
# one integer, and a `-` says that an integer is negative.
DETAILS: dict[str, ScalarKind] = {"true": "bool", "false": "bool", "-int": "int"}
DETAILS |= dict.fromkeys(("single", "-single", "-list"), "other")
# Follows a tensor whose dimensions all have this size.
ALL_ONES = "=1"
_DTYPES = {dtype.name: dtype for dtype in EXECUTORCH_DTYPES}


@dataclass(frozen=True)
class Call:
    """`Half(0,1) [Half(0)|Float(0)] int Half(0,1) in forward`: arguments, outs and the result."""

    arguments: tuple[Argument, ...]
    # The position of an argument with its word in DETAILS, or ALL_ONES, where that was recorded.
    details: tuple[tuple[int, str], ...] = ()
    # Kernels skip many of their checks then.
    has_empty_tensor: bool = False
    # The program's method that makes the call, where that was recorded.
    method: str = ""
    # The class of its shapes, where a library chooses among variants by them.
    shape: str = ""

    @staticmethod
    @lru_cache(maxsize=8192)
    def parse(text: str) -> Call:
        """The inverse of `str`. Raises ValueError, saying what is wrong."""
        if len(text) > LONGEST_TEXT:
            raise ValueError(f"it is longer than {LONGEST_TEXT:,} characters")
        types, _, method = text.partition(_IN_METHOD)
        types, _, shape = types.partition(_SHAPED)
        words = types.removesuffix(_EMPTY).split()
        details = (ALL_ONES if word.endswith(ALL_ONES) else word for word in words)
        return Call(
            arguments=tuple(map(_parse_argument, words)),
            details=tuple(
                (at, word) for at, word in enumerate(details) if word in (*DETAILS, ALL_ONES)
            ),
            has_empty_tensor=types.endswith(_EMPTY),
            method=method,
            shape=shape,
        )

    def detail(self, index: int) -> str | None:
        return dict(self.details).get(index)

    @cached_property
    def tensors(self) -> tuple[TensorType, ...]:
        """Every tensor type, those inside lists too."""
        return tuple(tensor for argument in self.arguments for tensor in _tensors(argument))

    @cached_property
    def dtypes(self) -> frozenset[DType]:
        return frozenset(tensor.dtype for tensor in self.tensors)

    @cached_property
    def key(self) -> KernelKey:
        """The key that ExecuTorch's own reader makes of this call."""
        return KernelKey(tensors=tuple(t for arg in self.arguments for t in _tensors(arg)[:1]))

    @cached_property
    def key_text(self) -> str:
        return str(self.key)

    @cached_property
    def types(self) -> str:
        return " ".join(map(self._word, range(len(self.arguments))))

    def _word(self, index: int) -> str:
        if isinstance(argument := self.arguments[index], tuple):
            return f"[{'|'.join(map(str, argument))}]"
        detail = self.detail(index) or ""
        return detail if detail in DETAILS else f"{argument}{detail}"

    def __str__(self) -> str:
        method = self.method and _IN_METHOD + self.method
        shape = self.shape and _SHAPED + self.shape
        return self.types + _EMPTY * self.has_empty_tensor + shape + method


def _tensors(argument: Argument) -> tuple[TensorType, ...]:
    if isinstance(argument, str):
        return ()
    return argument if isinstance(argument, tuple) else (argument,)


def _parse_argument(word: str) -> Argument:
    if word in DETAILS or word in get_args(ScalarKind):
        return DETAILS.get(word, cast(ScalarKind, word))
    if word.startswith("[") and word.endswith("]"):
        return tuple(_parse_tensor(tensor) for tensor in word[1:-1].split("|") if tensor)
    return _parse_tensor(word.removesuffix(ALL_ONES))


def _parse_tensor(word: str) -> TensorType:
    match = _TENSOR.fullmatch(word)
    if match is None or match[1] not in _DTYPES:
        raise ValueError(f"'{word}' is not an argument type such as 'Float(0,1)' or 'int'")
    return TensorType(dtype=_DTYPES[match[1]], dim_order=parse_dims(match[2]))
