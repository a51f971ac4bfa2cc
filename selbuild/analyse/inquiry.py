"""Holds each logged failure against the builds, the binaries and the models at hand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from selbuild.diagnostics import Location, Severity, listed
from selbuild.model.build import Build, Held, Kind
from selbuild.model.failure import LINK, SELECT, Case, Clarity, Failure, entry
from selbuild.model.finding import Finding
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

_NOT_RUN = (
    "check that the device runs this binary, that the library is loaded, and that start-up runs "
    "static constructors; link a static archive whole"
)
_PASS_SELECTION = "pass the emitted directory too, with a second --against, to tell which"
_READ_LINE = "if it concerns a model, pass that too: selbuild diagnose LOG MODEL"


@dataclass(frozen=True)
class Inquiry:
    """On one selection that the log may be from, or on none."""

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
                    yield from (placed(_told(gap, found.symptom), failure, place) for gap in causes)
                else:
                    said.update(gap for gap in causes if found.subject in _spellings(gap.subject))
                    found = replace(found, models=self._users(found.subject, causes))
                    yield placed(self._with_binaries(found), failure, place)
        for gap in gaps:
            if (path := _path(gap)) in culprits and gap not in said:
                yield placed(_told(gap, "would fail next"), culprits[path], Location(path))

    def _explain(self, failure: Failure) -> Iterable[Finding]:
        if failure.clarity < Clarity.ALARM:
            case = Case(self.build, self.models, self.is_logging)
            return self.context.runtime.explain(failure, case, self.context)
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
        needs = {"operators": entry(name)} if kind == "operator" else {"delegates": [name]}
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


def _spellings(name: str) -> tuple[str, str]:
    """Most kernels' labels are their operators' names without the namespace."""
    return name, name.rpartition("::")[2]


def placed(found: Finding, failure: Failure, place: Location) -> Finding:
    severity: Severity = "warning" if failure.clarity == Clarity.NOISE else "error"
    return replace(found, severity=severity, locations=(place,), source=None)


def _told(gap: Finding, remark: str) -> Finding:
    return replace(gap, message=f"{gap.message} ({remark})", models=_owners(gap))


def _owners(gap: Finding) -> tuple[str, ...]:
    return gap.source.models_of(gap.asked_as) if gap.source else ()


def _path(gap: Finding) -> str:
    return gap.source.path if gap.source else ""
