"""What the judge answers: something that is wrong, or something that it cannot tell."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from selbuild.diagnostics import Diagnostic, Location, Severity, counted, listed
from selbuild.model.operator import Operator
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

# Where the mending is done. `selection` means that emitting again with the model is enough.
Fault = Literal["selection", "link", "kernel", "policy", "unknown"]

# Each with its fault and its title, in the order of a report. See docs/diagnostics.md.
CODES: Mapping[str, tuple[Fault, str]] = {
    "operator-missing": ("selection", "Missing operators"),
    "not-root": ("selection", "Not selected as roots"),
    "not-for-training": ("selection", "Not selected for training"),
    "dtype-missing": ("selection", "Missing dtypes"),
    "kernel-missing": ("selection", "Missing specialised kernels"),
    "node-missing": ("selection", "Nodes dropped from a backend"),
    "class-missing": ("selection", "Missing custom classes"),
    "feature-missing": ("selection", "Missing build features"),
    "unrestricted": ("selection", "Inputs that restrict less than the build"),
    "registry-too-small": ("selection", "Registry too small"),
    "not-linked": ("link", "Not linked"),
    "lost-at-link": ("link", "Lost at the link"),
    "not-registered": ("link", "Linked, but not registered"),
    "backend-missing": ("link", "Backends that are not linked"),
    "library-missing": ("link", "Kernel libraries that are not linked"),
    "stale-binary": ("link", "The binary was built from another selection"),
    "duplicate-kernel": ("link", "Registered twice"),
    "registry-full": ("link", "Full registry"),
    "no-kernel": ("kernel", "Operators with no kernel"),
    "no-fitting-kernel": ("kernel", "No kernel fits"),
    "wrong-arguments": ("kernel", "Calls with other arguments than their kernels take"),
    "refused-dtype": ("kernel", "Dtypes that a kernel refuses"),
    "refused-dim-order": ("kernel", "Dim orders that a kernel refuses"),
    "refused-rank": ("kernel", "Ranks that a kernel refuses"),
    "refused-value": ("kernel", "Values that a kernel refuses"),
    "unsupported-node": ("kernel", "Nodes that a backend lacks"),
    "unsupported-file": ("kernel", "Files that the runtime cannot load"),
    "missing-weights": ("kernel", "Missing weights"),
    "other-core": ("kernel", "Exported for another core"),
    "several-kernels": ("kernel", "Refused by the code generator"),
    "kernel-failed": ("kernel", "A kernel failed"),
    "denied-operator": ("policy", "Denied operators"),
    "denied-dtype": ("policy", "Denied dtypes"),
    "denied-symbol": ("policy", "Denied symbols"),
    "over-budget": ("policy", "Over budget"),
    "unknown-operator": ("unknown", "Unknown names"),
    "backend-failed": ("unknown", "A backend failed"),
    "release-skew": ("unknown", "Exporter and runtime are of different releases"),
    "out-of-memory": ("unknown", "A memory pool is too small"),
    "bad-model": ("unknown", "The runtime cannot use the model"),
    "not-in-binary": ("unknown", "Not in the binary"),
    "error-code": ("unknown", "Error codes"),
    "other-runtime": ("unknown", "From the other runtime"),
    "unknown-failure": ("unknown", "Lines that report a failure"),
}

REBUILD = "emit again with these models among the inputs, and ship that runtime before them"
LINK_WHOLE = "link the library that registers it whole: -Wl,--whole-archive, or -force_load"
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

    def at(self, place: Location) -> Diagnostic:
        return Diagnostic(self.severity, self.code, self.message, place, self.fix)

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
