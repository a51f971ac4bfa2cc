"""What changes from one build to another, and whether a model that ran would stop running."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from selbuild.analyse.findings import Findings
from selbuild.diagnostics import Diagnostic, all_problems
from selbuild.formats.text import StrPath, as_paths
from selbuild.inputs.builds import BuildInput, BuildLike, built_for, read_build, sources_of
from selbuild.inputs.context import Options, make_context
from selbuild.model.build import WHOLE_KINDS, Held, Inventory, Kind, Target
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.selection import Source
from selbuild.runtime import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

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
    diagnostics: tuple[Diagnostic, ...]
    # What `is_breaking` does not cover.
    unjudged: tuple[str, ...] = ()

    @property
    def is_breaking(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def diff(
    old: BuildLike,
    new: BuildLike,
    *,
    exclude: StrPath | Iterable[StrPath] = (),
    **options: Unpack[Options],
) -> DiffReport:
    """The report behind `selbuild diff`. Each side is an emitted directory or any input.

    Raises SelbuildError if one of the files cannot be read.
    """
    sides: list[BuildInput] = []
    with all_problems() as step:
        for value in (old, new):
            with step():
                sides.append(read_build(value, options.get("target"), as_paths(exclude)))
        with step():
            context = make_context(sources_of(sides), built_for(sides), **options)
    before, after = sides
    old_build, old_warnings = before.build(context)
    new_build, warnings = after.build(context)
    findings = Findings()
    findings.extend(_losses(old_build, new_build, before.selection.sources, context))
    if old_build.is_binary:
        findings.extend([Unjudged("dtypes, which a binary does not show, in", before.name)])
    return DiffReport(
        old=before.name,
        new=after.name,
        target=context.runtime.name,
        changes=tuple(_changes(old_build, new_build)),
        findings=findings.result(),
        # What planning the old models would warn of is past, unlike a fault in a stored build.
        diagnostics=(*(old_warnings if before.stored else ()), *warnings),
        unjudged=findings.unjudged(),
    )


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
    if old.is_binary != new.is_binary:
        before, after = _as_in_a_binary(before), _as_in_a_binary(after)
    # Where one build keeps a whole kind, that one change says it all.
    whole = {name for kind, name in (*before, *after) if kind == "unrestricted"}
    for key in sorted({*before, *after}, key=lambda k: (get_args(Kind).index(k[0]), k[1])):
        (kind, name), had, has = key, before.get(key), after.get(key)
        if had == has or (WHOLE_KINDS.get(kind) in whole and None in (had, has)):
            continue
        yield Change(
            kind,
            name,
            "added" if had is None else "removed" if has is None else "changed",
            gained=tuple(trait for trait in has or () if trait not in (had or ())),
            lost=tuple(trait for trait in had or () if trait not in (has or ())),
            models=(old if has is None else new).selector.recorded_models(name),
        )


def _as_in_a_binary(things: Inventory) -> Inventory:
    """A binary shows neither dtypes nor libraries."""
    return {
        (kind, name): ()
        for kind, name in things
        if kind in ("operator", "backend") or name == WHOLE_KINDS["operator"]
    }
