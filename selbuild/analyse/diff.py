"""What changes from one build to another, and whether a model that ran would stop running."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from selbuild.analyse.findings import Findings
from selbuild.diagnostics import Diagnostic, listed
from selbuild.model.build import WHOLE_KINDS, Held, Inventory, Kind, Target
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.selection import Source
from selbuild.runtime import Context

_FIX = "keep these models among the inputs for as long as a device may load them"


@dataclass(frozen=True)
class Change:
    kind: Kind
    name: str
    status: Literal["added", "removed", "changed"]
    # Dtypes, or words such as `root` and `training`.
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    # For an operator or a node, the models that use it.
    models: tuple[str, ...]


@dataclass(frozen=True)
class DiffReport:
    old: str
    new: str
    target: Target
    changes: tuple[Change, ...]
    # What the old build's models need, and had, and the new build lacks.
    findings: tuple[Finding, ...]
    # What `is_breaking` does not cover.
    unjudged: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def is_breaking(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def compare(
    old: Held, new: Held, names: tuple[str, str], models: Sequence[Source], context: Context
) -> DiffReport:
    """`models` are those that `old` was made for."""
    findings = Findings()
    findings.extend(_losses(old, new, models, context))
    changes = tuple(_changes(old, new))
    if old.is_binary:
        findings.extend([Unjudged("the dtypes and calls of the models on", names[0])])
        # No models stand behind it, so any call that it takes may be made.
        for change in (change for change in changes if change.kind == "operator"):
            if change.status == "changed" and change.lost:
                message = f"{change.name} no longer takes {listed(change.lost, 8)}"
                fix = f"check your models against {names[1]}"
                lost = Finding("no-fitting-kernel", change.name, message, fix, models[0])
                findings.extend([lost])
    return DiffReport(*names, context.runtime.name, changes, findings.result(), findings.unjudged())


def _losses(old: Held, new: Held, sources: Sequence[Source], context: Context) -> Iterator[Answer]:
    """What `new` answers for `sources`, less what `old` lacked or left open already."""
    answers = list(context.runtime.judge(old, sources, context))
    gaps = [answer for answer in answers if isinstance(answer, Finding)]
    doubts = {answer for answer in answers if isinstance(answer, Unjudged)}
    lacked = {thing for gap in gaps for thing in _things(gap)}
    absent = {gap.subject for gap in gaps if gap.code == "operator-missing"}
    for answer in context.runtime.judge(new, sources, context):
        if isinstance(answer, Unjudged):
            yield from {answer} - doubts
            continue
        is_moot = answer.code != "operator-missing" and answer.asked_as in absent
        if not is_moot and not lacked.issuperset(_things(answer)):
            yield replace(answer, fix=_FIX) if answer.fault == "selection" else answer


def _things(gap: Finding) -> Iterable[tuple[str, str, str]]:
    return ((gap.code, gap.subject, part) for part in gap.parts or [gap.message])


def _changes(old: Held, new: Held) -> Iterator[Change]:
    before, after = old.inventory(), new.inventory()
    if (old.is_binary or new.is_binary) and type(old) is not type(new):
        # A binary shows neither dtypes nor libraries.
        shown: Inventory = {k: () for k in (*before, *after) if k[0] in ("operator", "backend")}
        shown["unrestricted", WHOLE_KINDS["operator"]] = ()
        before, after = ({k: shown[k] for k in shown if k in side} for side in (before, after))
    # Where one build keeps a whole kind, that one change says it all.
    whole = {name for kind, name in (*before, *after) if kind == "unrestricted"}
    for key in sorted({*before, *after}, key=lambda k: (get_args(Kind).index(k[0]), k[1])):
        (kind, name), had, has = key, before.get(key), after.get(key)
        if had == has or (WHOLE_KINDS.get(kind) in whole and None in (had, has)):
            continue
        # All that a release's new kernel takes is no news.
        has = () if had is None and new.is_binary and kind == "operator" else has
        yield Change(
            kind,
            name,
            "added" if had is None else "removed" if has is None else "changed",
            gained=tuple(trait for trait in has or () if trait not in (had or ())),
            lost=tuple(trait for trait in had or () if trait not in (has or ())),
            models=(old if has is None else new).selector.recorded_models(name),
        )
