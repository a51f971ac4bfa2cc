"""What a build answers when it is asked about a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from selbuild.diagnostics import Severity
from selbuild.model.dtype import DType
from selbuild.model.selection import Source

REBUILD = "emit again with these models among the inputs, and ship that runtime before them"


@dataclass(frozen=True)
class Problem:
    severity: Severity
    # Stable, and listed in docs/diagnostics.md.
    code: str
    # An operator, a kernel tag, a class, a feature, a library, a backend or a budget.
    subject: str
    message: str
    fix: str


@dataclass(frozen=True)
class Gap:
    """Something that one input needs and a build lacks."""

    problem: Problem
    source: Source
    # The name under which `source` asks for it, if that is not the problem's subject.
    mention: str | None = None
    # The several things that one message stands for, such as a family's overloads.
    parts: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Unjudged:
    """What a verdict does not cover, worded to follow "not judged:"."""

    what: str
    # Those of one `what` are listed together after it.
    name: str = ""


class Reason(str, Enum):
    """Why a kernel may ask for a dtype, most direct first."""

    TENSOR = "tensor"
    PROMOTION = "promotion"
    KERNEL = "kernel behaviour"
    # The input is a bare kernel key, which leaves out scalars and most of a tensor list.
    INCOMPLETE_KEY = "incomplete key"
    UNRESTRICTED = "unrestricted"

    def __str__(self) -> str:
        return self.value

    @property
    def remark(self) -> str:
        """To follow a dtype's name in a message."""
        return _REMARKS[self]


_REMARKS = {
    Reason.TENSOR: "",
    Reason.PROMOTION: " (by promotion)",
    Reason.KERNEL: " (its kernel computes in it)",
    Reason.INCOMPLETE_KEY: " (a bare kernel key leaves it possible)",
    Reason.UNRESTRICTED: " (unrestricted)",
}


@dataclass(frozen=True)
class Opening:
    """Dtypes that an input leaves unrestricted."""

    what: str
    why: str
    # How to narrow them.
    fix: str


@dataclass(frozen=True)
class Need:
    """The dtypes that an input needs of one operator or kernel tag."""

    # The name in the input.
    mention: str
    # None where the need is for the kernels of the whole runtime, which cannot be listed.
    kernel: str | None
    dtypes: Mapping[DType, Reason] = field(default_factory=dict)
    opening: Opening | None = None
    # False for a kernel that has one copy of its code for all dtypes.
    is_selective: bool = True
