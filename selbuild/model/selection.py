"""Inputs as they were read, the selection that they add up to, and the dtypes that each needs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Literal

from selbuild.diagnostics import Diagnostic
from selbuild.model.dtype import DType
from selbuild.model.selector import Selector

Shape = Literal["selector", "list", "model info", "pte", "ptl", "trace"]

# What every build needs, and what every training build needs. Neither is an operator.
BASE, ROOT = "__BASE__", "__ROOT__"
# A base operator name, `__BASE__` or `__ROOT__`, to the base names that it calls.
DependencyGraph = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Implication:
    """Why an operator that an input does not name is selected for it."""

    # The operator, `__BASE__` or `__ROOT__`, that brings it in.
    by: str
    through: Literal["dependency", "derivative"]


@dataclass(frozen=True)
class Source:
    """One input file."""

    # The model's name in reports and in `debug_info`. It never holds an absolute path.
    name: str
    # As the user wrote it; for diagnostics only.
    path: str
    shape: Shape
    selector: Selector
    implied: Mapping[str, Implication] = field(default_factory=dict)

    @property
    def may_be_typed(self) -> bool:
        """Whether a person may have typed its names, so that one can be misspelled."""
        return self.shape not in ("pte", "ptl", "trace")

    @property
    def is_for_executorch(self) -> bool:
        """Whether it holds what only an ExecuTorch program gives."""
        selector = self.selector
        recorded = selector.et_kernel_metadata or selector.delegates or selector.traced_labels
        return self.shape in ("pte", "trace") or bool(recorded)

    @property
    def may_hide_delegates(self) -> bool:
        """Other tools write an empty selector for a model that is wholly delegated."""
        selector = self.selector
        is_blank = selector.is_empty and not selector.delegates
        return self.may_be_typed and (selector.may_hide_delegates or is_blank)

    def models_of(self, name: str) -> tuple[str, ...]:
        """Who needs an operator or a node: the models that a merge recorded, or else this input."""
        return self.selector.recorded_models(name) or (self.name,)

    def users_of(self, backend: str) -> tuple[str, ...]:
        """Who is delegated to `backend`."""
        nodes = self.selector.nodes(backend).values()
        return tuple(sorted({name for models in nodes for name in models or (self.name,)}))


@dataclass(frozen=True)
class Selection:
    """The merge of some inputs, with each input kept so that reports can name it."""

    selector: Selector
    # Sorted by name, then path.
    sources: tuple[Source, ...] = ()
    # Warnings and notes from reading and merging.
    diagnostics: tuple[Diagnostic, ...] = ()
    # Every file and directory that was read.
    files: tuple[Path, ...] = ()


def as_source(merged: Selector) -> Source:
    """A merged selector as one nameless input, for a question about all its models at once."""
    return Source("", "", "selector", merged)


def model_names(sources: Iterable[Source]) -> tuple[str, ...]:
    """The models behind some inputs; a merged file stands for those that it records."""
    names: set[str] = set()
    for source in sources:
        recorded = {entry.debug_info for entry in source.selector.operators.values()}
        recorded.update(*(nodes.values() for nodes in source.selector.delegate_nodes.values()))
        names.update(name for models in recorded or [()] for name in models or (source.name,))
    return tuple(sorted(names))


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
