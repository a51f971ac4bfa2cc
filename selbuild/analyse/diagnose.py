"""From a device's log to its cause: the selection, with the lines that mend it, or another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from selbuild.analyse.inquiry import Inquiry, Verdict
from selbuild.diagnostics import Diagnostic, Location, all_problems, warning
from selbuild.formats import limits
from selbuild.formats.log import Log, read_log
from selbuild.formats.selector_file import dumps
from selbuild.formats.text import StrPath, as_paths
from selbuild.inputs.builds import BuildInput, BuildLike, built_for, read_builds, sources_of
from selbuild.inputs.context import Options, make_context
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Target
from selbuild.model.codes import CODES
from selbuild.model.failure import Clarity, Failure
from selbuild.model.finding import Finding
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge
from selbuild.runtime import TARGETS, Context, Evidence, Runtime, runtime_named

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Distinct failures; a device repeats the same few.
_MOST_FAILURES = 10_000
# Of the lines that only look like failures, the first are the likeliest causes.
_MOST_UNKNOWN = 5


@dataclass(frozen=True)
class Diagnosis:
    log: str
    # The names of the builds, as one text.
    against: str
    target: Target
    # One for each distinct failure, placed in the log, and then the other gaps of its models.
    findings: tuple[Finding, ...]
    # Added to the inputs, it mends the selection.
    remedy: Selector
    # Remarks on the log and the builds.
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def lines(self) -> str:
        """The text of `remedy`; empty if none is needed."""
        return selector_lines(self.remedy)

    @property
    def selection_is_at_fault(self) -> bool:
        return any(finding.fault == "selection" for finding in self.findings)


def diagnose(
    log: StrPath,
    against: BuildLike | Iterable[BuildLike],
    *,
    models: Selection | Selector | None = None,
    exclude: StrPath | Iterable[StrPath] = (),
    **options: Unpack[Options],
) -> Diagnosis:
    """The report behind `selbuild diagnose`. `log` is a path, or `-` for standard input.

    With the `models` that may have failed, a bare error code becomes the gap that caused it.
    Raises SelbuildError if one of the files cannot be read.
    """
    sources = as_selection(models).sources if models is not None else ()
    shipped: list[BuildInput] = []
    with all_problems() as step:
        with step():
            read = read_log(log)
        with step():
            shipped = read_builds(against, options.get("target"), as_paths(exclude))
        with step():
            inputs = [*sources, *sources_of(shipped)]
            context = make_context(inputs, built_for(shipped), **options)
    logged = {runtime: _failures(runtime, read) for runtime in map(runtime_named, TARGETS)}
    if not (options.get("target") or built_for(shipped)):
        context = _for_logged_runtime(context, inputs, logged)
    planned = {entry.name: entry.build(context) for entry in shipped}
    inquiry = Inquiry({name: build for name, (build, _) in planned.items()}, sources, context)
    verdicts = inquiry.verdicts(list(_clearest(logged, read, context.runtime)))
    remedies = [verdict.explanation.remedy for verdict in verdicts]
    remarks = [found for entry in shipped if entry.stored for found in planned[entry.name][1]]
    if not read.text.strip():
        hint = "check the step that captures it; the runtimes log to standard error"
        remarks.append(warning("empty-file", "the log is empty", Location(read.name), hint))
    return Diagnosis(
        log=read.name,
        against=", ".join(planned),
        target=context.runtime.name,
        findings=_findings(verdicts, read),
        remedy=merge({id(one): one for one in remedies if one}.values()),
        diagnostics=tuple(remarks),
    )


def selector_lines(selector: Selector) -> str:
    """The selector's text, without the sections that say nothing."""
    silent = set(dumps(Selector()).splitlines())
    if selector.et_kernel_metadata:  # Kernel keys decide the dtypes, and this flag does not.
        selector = selector.model_copy(update={"include_all_non_op_selectives": False})
    return "".join(f"{line}\n" for line in dumps(selector).splitlines() if line not in silent)


def _failures(runtime: Runtime, log: Log) -> list[Failure]:
    found: dict[Failure, None] = {}
    for failure in sorted(runtime.failures(log), key=lambda failure: failure.offset):
        found.setdefault(failure)
    if sum(failure.clarity == Clarity.CAUSE for failure in found) > _MOST_FAILURES:
        raise limits.exceeded("distinct failures", _MOST_FAILURES, Location(log.name))
    return list(found)


def _for_logged_runtime(
    context: Context, inputs: Sequence[Source], logged: Mapping[Runtime, list[Failure]]
) -> Context:
    """An app may hold both runtimes, so the log decides only if it speaks of one."""
    speaking = [runtime for runtime, failures in logged.items() if failures]
    if len(speaking) != 1 or context.runtime.evidence(inputs, context.catalog) == Evidence.CERTAIN:
        return context
    return replace(context, runtime=speaking[0])


def _clearest(
    logged: Mapping[Runtime, list[Failure]], log: Log, ours: Runtime
) -> Iterator[tuple[Runtime, Failure]]:
    sure = [(r, f) for r, found in logged.items() for f in found if f.clarity <= Clarity.SYMPTOM]
    if sure:
        yield from sure
        return
    unsure = logged[ours] or list(log.alarms())
    best = min((failure.clarity for failure in unsure), default=None)
    yield from islice(((ours, f) for f in unsure if f.clarity == best), _MOST_UNKNOWN)


def _findings(verdicts: Sequence[Verdict], log: Log) -> tuple[Finding, ...]:
    places = log.places({verdict.failure.offset for verdict in verdicts})
    findings: dict[tuple[str, str, str], Finding] = {}
    for verdict in verdicts:
        said, failure = verdict.explanation, verdict.failure
        new = Finding(
            said.code,
            said.subject,
            said.message,
            said.fix,
            severity="warning" if failure.clarity == Clarity.NOISE else "error",
            locations=(verdict.place or places[failure.offset],),
        )
        known = findings.get(key := (said.code, said.message, said.fix), new)
        findings[key] = replace(
            known,
            models=tuple(sorted({*known.models, *verdict.models})),
            builds=tuple(dict.fromkeys([*known.builds, *verdict.builds])),
        )
    return tuple(sorted(findings.values(), key=lambda found: list(CODES).index(found.code)))
