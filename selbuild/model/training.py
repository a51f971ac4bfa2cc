"""What autograd needs for the operators that are trained."""

from dataclasses import dataclass
from typing import Literal

from selbuild.diagnostics import Diagnostic

Gradient = Literal["formula", "none", "composite", "hand-written", "outside ATen"]


@dataclass(frozen=True)
class TrainedOperator:
    name: str
    # Where its gradient comes from on the CPU.
    gradient: Gradient
    # Whether `gen_autograd` registers code for it.
    has_wrapper: bool
    nodes: tuple[str, ...] = ()
    # The base names of the operators that its formulas call.
    calls: tuple[str, ...] = ()
    # The C++ helpers that its formulas call. What these call in turn is not known.
    unresolved: tuple[str, ...] = ()


@dataclass(frozen=True)
class AddedOperator:
    name: str
    # The operator whose formulas call it; None for the autograd engine.
    by: str | None


@dataclass(frozen=True)
class TrainingReport:
    # Those that the inputs select for training, sorted.
    operators: tuple[TrainedOperator, ...]
    # Those that the inputs lack and `--derivatives` adds, sorted.
    added: tuple[AddedOperator, ...]
    diagnostics: tuple[Diagnostic, ...]
