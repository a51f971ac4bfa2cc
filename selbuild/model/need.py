"""The dtypes that an input needs, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from selbuild.model.dtype import DType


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


@dataclass(frozen=True, order=True)
class Unrestricted:
    """Dtypes, or a backend, that must be kept whole."""

    what: str
    why: str
    # How to narrow them.
    fix: str
    # Those that cause it, once a report has joined them.
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Need:
    """The dtypes that an input needs of one operator or kernel tag."""

    # The name in the input.
    mention: str
    # None where the need is for the kernels of the whole runtime, which cannot be listed.
    kernel: str | None
    dtypes: Mapping[DType, Reason] = field(default_factory=dict)
    opening: Unrestricted | None = None
    # False for a kernel that has one copy of its code for all dtypes.
    is_selective: bool = True
