"""From a device's log to its cause: the selection, with the lines that mend it, or another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from selbuild.analyse.inquiry import Inquiry, placed
from selbuild.diagnostics import Diagnostic, Location, warning
from selbuild.formats import limits
from selbuild.formats.log import Log
from selbuild.formats.selector_file import dumps
from selbuild.model.build import Build, Held, Target
from selbuild.model.codes import CODES
from selbuild.model.failure import Clarity, Failure
from selbuild.model.finding import Finding
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge
from selbuild.runtime import TARGETS, Context, Evidence, Runtime, runtime_named

# Distinct failures; a device repeats the same few.
_MOST_FAILURES = 10_000
# Of the lines that only look like failures, the first are the likeliest causes.
_MOST_UNKNOWN = 5

Logged = Mapping[Runtime, list[Failure]]


@dataclass(frozen=True)
class Diagnosis:
    log: str
    builds: tuple[str, ...]
    target: Target
    # One for each distinct failure, placed in the log, and then the other gaps of its models.
    findings: tuple[Finding, ...]
    # Added to the inputs, it mends the selection.
    remedy: Selector
    # Remarks on the log.
    diagnostics: tuple[Diagnostic, ...] = ()
    # Whether the log shows a runtime that was built to say why it fails.
    is_logging: bool = False

    @property
    def lines(self) -> str:
        """The text of `remedy`; empty if none is needed."""
        return selector_lines(self.remedy)

    @property
    def selection_is_at_fault(self) -> bool:
        return any(finding.fault == "selection" for finding in self.findings)


def diagnose(
    log: Log, logged: Logged, builds: Mapping[str, Held], models: Sequence[Source], context: Context
) -> Diagnosis:
    """`logged` is what `failures_in` found in `log`."""
    failures = list(_clearest(logged, log, context.runtime))
    places = log.places({failure.offset for _, failure in failures})
    is_logging = any(runtime.is_logging(log) for runtime in logged)
    ours = [failure for runtime, failure in failures if runtime is context.runtime]
    found = [
        placed(_other_runtime(failure, runtime), failure, places[failure.offset])
        for runtime, failure in failures
        if runtime is not context.runtime
    ]
    binaries = {name: held for name, held in builds.items() if held.is_binary}
    selections = {name: held for name, held in builds.items() if isinstance(held, Build)}
    # The log may be from any one of several selections, so each gets its own findings.
    for name in selections or [""]:
        inquiry = Inquiry(selections.get(name), binaries, models, places, context, is_logging)
        found += (replace(one, builds=(name,) if name else ()) for one in inquiry.findings(ours))
    remarks = []
    if not log.text.strip():
        hint = "check the step that captures it; the runtimes log to standard error"
        remarks.append(warning("empty-file", "the log is empty", Location(log.name), hint))
    # Many findings share one remedy, and it may be large.
    remedy = merge({id(one.remedy): one.remedy for one in found if one.remedy}.values())
    target, findings = context.runtime.name, _joined(found)
    return Diagnosis(log.name, (*builds,), target, findings, remedy, (*remarks,), is_logging)


def selector_lines(selector: Selector) -> str:
    """The selector's text, without the sections that say nothing."""
    silent = set(dumps(Selector()).splitlines())
    if selector.et_kernel_metadata:  # Kernel keys decide the dtypes, and this flag does not.
        selector = selector.model_copy(update={"include_all_non_op_selectives": False})
    return "".join(f"{line}\n" for line in dumps(selector).splitlines() if line not in silent)


def failures_in(log: Log) -> Logged:
    return {runtime: _failures(runtime, log) for runtime in map(runtime_named, TARGETS)}


def _failures(runtime: Runtime, log: Log) -> list[Failure]:
    found = dict.fromkeys(sorted(runtime.failures(log), key=lambda failure: failure.offset))
    if sum(failure.clarity == Clarity.CAUSE for failure in found) > _MOST_FAILURES:
        raise limits.exceeded("distinct failures", _MOST_FAILURES, Location(log.name))
    return list(found)


def for_logged_runtime(context: Context, inputs: Sequence[Source], logged: Logged) -> Context:
    """An app may hold both runtimes, so the log decides only if it speaks of one."""
    speaking = [runtime for runtime, failures in logged.items() if failures]
    if len(speaking) != 1 or context.runtime.evidence(inputs, context.catalog) == Evidence.CERTAIN:
        return context
    return replace(context, runtime=speaking[0])


def _clearest(logged: Logged, log: Log, ours: Runtime) -> Iterator[tuple[Runtime, Failure]]:
    sure = [(r, f) for r, found in logged.items() for f in found if f.clarity <= Clarity.SYMPTOM]
    if sure:
        yield from sure
        return
    unsure = logged[ours] or list(log.alarms())
    best = min((failure.clarity for failure in unsure), default=None)
    yield from islice(((ours, f) for f in unsure if f.clarity == best), _MOST_UNKNOWN)


def _other_runtime(failure: Failure, runtime: Runtime) -> Finding:
    what = failure.subject or "something"
    message = f"{what} failed in {runtime.title}, which this build is not for"
    fix = f"diagnose the log against your {runtime.title} build"
    return Finding("other-runtime", failure.subject, message, fix)


def _joined(found: Iterable[Finding]) -> tuple[Finding, ...]:
    findings: dict[tuple[str, str, str], Finding] = {}
    for new in found:
        known = findings.get(key := (new.code, new.message, new.fix), new)
        findings[key] = replace(
            known,
            models=tuple(sorted({*known.models, *new.models})),
            builds=tuple(dict.fromkeys([*known.builds, *new.builds])),
        )
    return tuple(sorted(findings.values(), key=lambda one: list(CODES).index(one.code)))
