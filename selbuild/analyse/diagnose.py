"""From a device's log to its cause: the selection, with the lines that mend it, or another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter

from selbuild.diagnostics import Diagnostic, Location, Severity, listed, warning
from selbuild.formats import limits
from selbuild.formats.log import Log
from selbuild.formats.selector_file import dumps
from selbuild.model.build import Build, Held, Kind, Target
from selbuild.model.failure import LINK, SELECT, Case, Clarity, Failure
from selbuild.model.finding import CODES, Finding
from selbuild.model.operator import entries_of
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge, merge_sources
from selbuild.runtime import TARGETS, Context, Evidence, Runtime, runtime_named

# Distinct failures; a device repeats the same few.
_MOST_FAILURES = 10_000
# Of the lines that only look like failures, the first are the likeliest causes.
_MOST_UNKNOWN = 5

Logged = Mapping[Runtime, list[Failure]]
_NOT_RUN = (
    "check that the device runs this binary, that the library is loaded, and that start-up runs "
    "static constructors; link a static archive whole"
)
_PASS_SELECTION = "pass the emitted directory too, with a second --against, to tell which"
_READ_LINE = "if it concerns a model, pass that too: selbuild diagnose LOG MODEL"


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


def explain_log(
    log: Log, logged: Logged, builds: Mapping[str, Held], models: Sequence[Source], context: Context
) -> Diagnosis:
    """`logged` is what `failures_in` found in `log`."""
    failures = list(_clearest(logged, log, context.runtime))
    places = log.places({failure.offset for _, failure in failures})
    is_logging = any(runtime.logs.is_logging(log) for runtime in logged)
    ours = [failure for runtime, failure in failures if runtime is context.runtime]
    found = []
    for runtime, failure in (pair for pair in failures if pair[0] is not context.runtime):
        what, title = failure.subject or "something", runtime.title
        message = f"{what} failed in {title}, which this build is not for"
        fix = f"diagnose the log against your {title} build"
        other = Finding("other-runtime", failure.subject, message, fix)
        found.append(_placed(other, failure, places[failure.offset]))
    binaries = {name: held for name, held in builds.items() if held.is_binary}
    selections = {name: held for name, held in builds.items() if isinstance(held, Build)}
    # The log may be from any one of several selections, so each gets its own findings.
    for name in selections or [""]:
        inquiry = _Inquiry(selections.get(name), binaries, models, places, context, is_logging)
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
    logged = {}
    for runtime in map(runtime_named, TARGETS):
        found = dict.fromkeys(sorted(runtime.logs.failures(log), key=attrgetter("offset")))
        causes = sum(failure.clarity == Clarity.CAUSE for failure in found)
        limits.require(causes, _MOST_FAILURES, "distinct failures", log.name)
        logged[runtime] = list(found)
    return logged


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


@dataclass(frozen=True)
class _Inquiry:
    """Holds each failure against the binaries, the models, and one selection or none."""

    build: Build | None
    binaries: Mapping[str, Held]
    models: Sequence[Source]
    # The line of each failure's offset.
    places: Mapping[int, Location]
    context: Context
    is_logging: bool

    def findings(self, failures: Sequence[Failure]) -> Iterator[Finding]:
        gaps = self._gaps() if failures else []
        # A run stops at its first failure, so the other gaps of a model that has it come too.
        culprits: dict[str, Failure] = {}
        said: set[Finding] = set()
        for failure in failures:
            place = self.places[failure.offset]
            for found in self._explain(failure):
                causes = [gap for gap in gaps if _is_cause(gap, failure, found)]
                for gap in causes:
                    culprits.setdefault(_path(gap), failure)
                if found.symptom and causes:
                    said.update(causes)
                    for gap in causes:
                        yield _placed(_told(gap, found.symptom), failure, place)
                else:
                    # Most kernels' labels are their operators' names without the namespace.
                    ending = f"::{found.subject}"
                    said.update(gap for gap in causes if f"::{gap.subject}".endswith(ending))
                    found = replace(found, models=self._users(found.subject, causes))
                    yield _placed(self._with_binaries(found), failure, place)
        for gap in gaps:
            if (path := _path(gap)) in culprits and gap not in said:
                yield _placed(_told(gap, "would fail next"), culprits[path], Location(path))

    def _explain(self, failure: Failure) -> Iterable[Finding]:
        if failure.clarity < Clarity.ALARM:
            case = Case(self.build, self.models, self.is_logging)
            return self.context.runtime.logs.explain(failure, case, self.context)
        fix = "these models show no gap that would cause it" if self.models else _READ_LINE
        symptom = "a possible cause of this line" if failure.clarity == Clarity.ALARM else ""
        return [Finding("unknown-failure", "", failure.detail, fix, symptom=symptom)]

    def _gaps(self) -> list[Finding]:
        """What the models lack in the selection, and what else they lack in the binaries."""
        build, models = self.build, self.models
        remedies = {model.path: merge_sources([model]) for model in models}
        refused = () if self.binaries else self.context.runtime.refused(models, self.context)
        gaps = []
        for gap in self._judged(build, models) if build else refused:
            if gap.fault == "selection":
                gap = replace(gap, fix=SELECT, remedy=remedies[_path(gap)])
            gaps.append(gap)
        known = {gap.subject for gap in gaps}
        for binary in self.binaries.values():
            for gap in self._judged(binary, models, [build] if build else []):
                if gap.code == "operator-missing" and build is None:
                    gap = replace(gap, code="not-linked", fix=LINK, unregistered="operator")
                if gap.subject not in known:
                    gaps.append(self._with_binaries(gap))
        return gaps

    def _judged(
        self, held: Held, models: Sequence[Source], beside: Sequence[Build] = ()
    ) -> Iterator[Finding]:
        answers = self.context.runtime.judge(held, models, self.context, beside) if models else ()
        return (answer for answer in answers if isinstance(answer, Finding))

    def _with_binaries(self, found: Finding) -> Finding:
        """Tells what was lost at the link from what is there and was never registered."""
        name, kind = found.subject, found.unregistered
        if not (kind and self.binaries):
            return found
        holders = [path for path, binary in self.binaries.items() if _has(binary, kind, name)]
        if len(holders) == len(self.binaries):
            message = f"{name} is in {listed(holders)}, yet was not registered"
            return replace(found, code="not-registered", message=message, fix=_NOT_RUN)
        # Some binaries cannot be read well enough to say, and only a gap proves absence.
        needs = {"operators": entries_of([name])} if kind == "operator" else {"delegates": [name]}
        probe = Source(name, "", "selector", Selector.model_validate(needs))
        lacking = [
            path
            for path, binary in self.binaries.items()
            if path not in holders and any(self._judged(binary, [probe]))
        ]
        if not lacking:
            return found
        absent = f"not in {listed(lacking)}"
        if kind == "backend":
            return replace(found, message=f"{name} is not linked: it is {absent}")
        if self.build is None:
            message = f"{name} is {absent}: it was not selected, or was lost at the link"
            return replace(found, code="not-in-binary", message=message, fix=_PASS_SELECTION)
        message = f"{name} is selected, but {absent}: it was lost at the link"
        return replace(found, code="lost-at-link", message=message)

    def _users(self, name: str, causes: Sequence[Finding]) -> tuple[str, ...]:
        """The given models that need `name`, or else the build's."""
        users = {model for gap in causes for model in _owners(gap)}
        for source in self.models:
            if name in source.selector.operators or name in source.selector.delegates:
                users.update(source.models_of(name))
        selected = self.build.selector.operators.get(name) if self.build else None
        return tuple(users or (selected and selected.debug_info) or ())


def _has(binary: Held, kind: Kind, name: str) -> bool:
    return binary.has_operator(name) if kind == "operator" else name in binary.links.get(kind, ())


def _is_cause(gap: Finding, failure: Failure, found: Finding) -> bool:
    if failure.clarity == Clarity.ALARM:
        return True
    if gap.code not in found.causes:
        return False
    # A label or an error code is not a name under which a model asks for anything.
    is_comparable = "::" in found.subject or (
        not found.symptom and (found.unregistered or gap.parts)
    )
    return not is_comparable or found.subject in (gap.subject, gap.mention, *gap.parts)


def _placed(found: Finding, failure: Failure, place: Location) -> Finding:
    severity: Severity = "warning" if failure.clarity == Clarity.NOISE else "error"
    return replace(found, severity=severity, locations=(place,), source=None)


def _told(gap: Finding, remark: str) -> Finding:
    return replace(gap, message=f"{gap.message} ({remark})", models=_owners(gap))


def _owners(gap: Finding) -> tuple[str, ...]:
    return gap.source.models_of(gap.asked_as) if gap.source else ()


def _path(gap: Finding) -> str:
    return gap.source.path if gap.source else ""
