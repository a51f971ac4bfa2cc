"""What the judge answers: something that is wrong, or something that it cannot tell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from selbuild.diagnostics import Location, Severity, counted, listed
from selbuild.model.codes import CODES, Fault
from selbuild.model.operator import Operator
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

REBUILD = "emit again with these models among the inputs, and ship that runtime before them"
_STATES = {
    "operator-missing": "not in the build",
    "not-root": "in the build only for other operators to call",
    "not-for-training": "in the build only for inference",
}


@dataclass(frozen=True)
class Finding:
    """Findings that say the same are equal, whichever inputs they were made for."""

    # A key of `CODES`.
    code: str
    # An operator, a kernel tag, a class, a feature, a library, a backend or a budget.
    subject: str
    message: str
    fix: str
    # The input that it was made for, until a report joins those that share it.
    source: Source | None = field(default=None, compare=False, repr=False)
    # The name under which `source` asks for it, if that is not the subject.
    mention: str | None = field(default=None, compare=False, repr=False)
    # The several things that one message stands for, such as a family's overloads.
    parts: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    severity: Severity = "error"
    models: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()
    # The builds that have it, where it is a build's.
    builds: tuple[str, ...] = ()
    # The rest is for a logged failure. Added to the build's inputs, this mends the selection.
    remedy: Selector | None = field(default=None, compare=False, repr=False)
    # What `subject` is, if the app did not register it. A binary can show why.
    unregistered: Literal["operator", "backend"] | None = field(default=None, repr=False)
    # The codes of those gaps in a model that cause this failure.
    causes: Collection[str] = field(default=(), compare=False, repr=False)
    # For a failure that names nothing. A gap that causes it takes its place, with this remark.
    symptom: str = field(default="", repr=False)

    @property
    def fault(self) -> Fault:
        return CODES[self.code][0]

    @property
    def title(self) -> str:
        return CODES[self.code][1]

    @property
    def asked_as(self) -> str:
        return self.mention or self.subject


@dataclass(frozen=True)
class Unjudged:
    """What a verdict does not cover, worded to follow "not judged:"."""

    what: str
    # Those of one `what` are listed together after it.
    name: str = ""
    # The input that it concerns, if only one.
    source: Source | None = field(default=None, compare=False, repr=False)
    # Some of the runtimes that it may be are known to refuse it.
    may_fail: bool = False


Answer = Finding | Unjudged


def lacking_names(
    code: str, source: Source, entry: Operator, names: Sequence[str], lacking: Sequence[str]
) -> Finding:
    """`entry` stands for `names`, of which the build lacks some."""
    state = _STATES[code]
    if list(lacking) == [entry.name] or len(lacking) == len(names) > 1:
        message = f"{entry.name} is {state}"
    elif len(names) == 1:
        message = f"{entry.name} runs as {names[0]}, which is {state}"
    else:
        overloads = counted(len(names), "overload")
        message = f"{entry.name} stands for {overloads}; {state}: {listed(lacking)}"
    return Finding(code, entry.name, message, REBUILD, source, parts=frozenset(lacking))


def lacking_every_operator(source: Source) -> Finding:
    message = "include_all_operators asks for every operator, and the build drops some"
    fix = "list the operators that this model calls"
    return Finding("unrestricted", "include_all_operators", message, fix, source)
