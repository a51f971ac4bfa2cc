"""A failure that a device logged, and what a runtime makes of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from selbuild.model.build import Build
from selbuild.model.dtype import DType
from selbuild.model.selection import Source
from selbuild.model.selector import Selector


class Clarity(IntEnum):
    """How much a line says, most first. Those past SYMPTOM count only where none says more."""

    CAUSE = 0
    # The runtime failed, and the line does not say on what.
    SYMPTOM = 1
    # A number that is one of the runtime's codes, in a line that may be another program's.
    GUESS = 2
    # A crash, an exception, or an error in words that selbuild does not know.
    ALARM = 3
    # A word such as "error", which most logs of a whole device have.
    NOISE = 4


@dataclass(frozen=True)
class Failure:
    """Each runtime has kinds of its own, and only that runtime looks at them."""

    kind: str
    # An operator, a kernel label, a class, a feature, a backend or a function.
    subject: str = ""
    detail: str = ""
    dtype: DType | None = None
    # The runtime's error code.
    status: int | None = None
    numbers: tuple[int, ...] = ()
    clarity: Clarity = Clarity.CAUSE
    # Where it is in the log's text.
    offset: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Case:
    """What a failure is explained by."""

    # The selection that the app was built from; None where it is not at hand.
    build: Build | None
    # The models that the user suspects, if any.
    models: Sequence[Source] = ()
    # Whether the runtime was built to say why it fails.
    is_logging: bool = False


@dataclass(frozen=True)
class Explanation:
    # Stable, and listed in docs/diagnostics.md.
    code: str
    subject: str
    message: str
    fix: str
    # Added to the build's inputs, it mends the selection.
    remedy: Selector | None = None
    # What `subject` is, if the app did not register it. A binary can show why.
    unregistered: Literal["operator", "backend"] | None = None
    # The codes of those gaps in a model that cause this failure.
    causes: Collection[str] = ()
    # For a failure that names nothing. A gap that causes it takes its place, with this remark.
    symptom: str = ""
