"""A failure that a device logged, and the explanations that both runtimes word alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from selbuild.diagnostics import listed
from selbuild.model.build import Build
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.finding import Finding
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

SELECT = "add the model to the inputs, or else the lines below; then emit and build again"
WHOLE = "whole (--whole-archive, -force_load or /WHOLEARCHIVE)"
LINK = (
    f"link the library that registers it {WHOLE}, and check that it was built from this selection"
)
LINK_ONCE = "link one registration library only, made for all the models, and link it once"
CLEAN_BUILD = "build again from clean, with this selection's header first on the include path"
PASS_MODEL = "pass the model too, to have it named: selbuild diagnose LOG MODEL --against BUILD"
COMPARE_FILE = "compare the file on the device with the one that was exported"

OPERATOR_GAPS = (
    *("operator-missing", "not-root", "no-kernel", "kernel-missing", "library-missing"),
    *("lost-at-link", "not-linked", "not-in-binary", "not-registered"),
)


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


def refused_dtype(failure: Failure, build: Build | None, also: Selector) -> Finding:
    """`also` is what the remedy selects besides this dtype."""
    label, dtype = failure.subject, failure.dtype
    if dtype is None:
        message = f"{label} needs the dtype {failure.detail}, which the binary's header refuses"
        fix = "add the model to the inputs; then emit and build again"
        return Finding("dtype-missing", label, message, fix, causes=["dtype-missing"])
    message = f"{label} needs {dtype.name}, which the binary's header refuses"
    if build is not None:
        if build.dtypes.allows(label, dtype):
            message = f"{label} is selected for {dtype.name}, yet the binary refused it"
            return Finding("stale-binary", label, message, CLEAN_BUILD)
        kept = listed(dtype_names(build.dtypes.labels.get(label, ())), 6) or "no dtype"
        message = f"{label} needs {dtype.name}, and is selected for {kept}"
    remedy = also.model_copy(update={"kernel_metadata": {label: [dtype.name]}})
    return Finding("dtype-missing", label, message, SELECT, remedy=remedy, causes=["dtype-missing"])


def unhandled_dtype(failure: Failure) -> Finding:
    dtype = failure.dtype.name if failure.dtype else failure.detail
    message = f"{failure.subject} has no code for {dtype}, whatever is selected"
    fix = "export in another dtype, or link another kernel"
    return Finding("no-fitting-kernel", failure.subject, message, fix)
