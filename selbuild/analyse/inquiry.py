"""Holds each logged failure against the builds, the binaries and the models at hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from selbuild.diagnostics import Location, listed
from selbuild.model.build import Build, Held, Kind
from selbuild.model.explanations import LINK, SELECT, entry
from selbuild.model.failure import Case, Clarity, Explanation, Failure
from selbuild.model.finding import Finding
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources
from selbuild.runtime import Context, Runtime

_NOT_RUN = (
    "check that the device runs this binary, that the library is loaded, and that start-up runs "
    "static constructors; link a static archive whole"
)
_NEXT = "would fail next"
_PASS_SELECTION = "pass the emitted directory too, with a second --against, to tell which"
_READ_LINE = "if it concerns a model, pass that too: selbuild diagnose LOG MODEL"


class Inquiry:
    def __init__(
        self,
        builds: Mapping[str, Held],
        models: Sequence[Source],
        places: Mapping[int, Location],
        context: Context,
        is_logging: bool,
    ) -> None:
        """`places` has the line of each failure's offset."""
        self._models, self._places, self._context = models, places, context
        self._is_logging = is_logging
        # Of the findings so far, by their identity: many share one, and it may be large.
        self.remedies: dict[int, Selector] = {}
        self._selections = {
            name: build for name, build in builds.items() if isinstance(build, Build)
        }
        self._binaries = {name: build for name, build in builds.items() if build.is_binary}

    def findings(self, failures: Sequence[tuple[Runtime, Failure]]) -> Iterator[Finding]:
        """The log may be from any one of several selections, so each gets its own."""
        ours = [failure for runtime, failure in failures if runtime is self._context.runtime]
        for runtime, failure in failures:
            if runtime is not self._context.runtime:
                yield self._finding(failure, _other_runtime(failure, runtime))
        for name, build in self._selections.items() or [(None, None)]:
            for found in self._on_build(ours, build):
                yield replace(found, builds=(name,) if name else ())

    def _finding(self, failure: Failure, said: Explanation, models: Sequence[str] = ()) -> Finding:
        if said.remedy:
            self.remedies[id(said.remedy)] = said.remedy
        return Finding(
            *(said.code, said.subject, said.message, said.fix),
            severity="warning" if failure.clarity == Clarity.NOISE else "error",
            models=tuple(models),
            locations=(self._places[failure.offset],),
        )

    def _on_build(self, failures: Sequence[Failure], build: Build | None) -> Iterator[Finding]:
        gaps = self._gaps(build) if failures else []
        case = Case(build, self._models, self._is_logging)
        # A run stops at its first failure, so the other gaps of a model that has it come too.
        culprits: dict[str, Failure] = {}
        said: set[Finding] = set()
        for failure in failures:
            for found in self._explain(failure, case):
                causes = [(gap, told) for gap, told in gaps if _is_cause(gap, failure, found)]
                for gap, _ in causes:
                    culprits.setdefault(_path(gap), failure)
                if not (found.symptom and causes):
                    same = [g for g, told in causes if found.subject in _spellings(told.subject)]
                    said.update(gap for gap in same)
                    models = self._users(found.subject, build, [gap for gap, _ in causes])
                    yield self._finding(failure, self._with_binaries(found, build), models)
                    continue
                for gap, told in causes:
                    said.add(gap)
                    yield self._finding(failure, _remarked(told, found.symptom), _owners(gap))
        for gap, told in gaps:
            if (path := _path(gap)) in culprits and gap not in said:
                later = self._finding(culprits[path], _remarked(told, _NEXT), _owners(gap))
                yield replace(later, locations=(Location(path),))

    def _explain(self, failure: Failure, case: Case) -> Iterator[Explanation]:
        if failure.clarity < Clarity.ALARM:
            yield from self._context.runtime.explain(failure, case, self._context)
            return
        fix = "these models show no gap that would cause it" if case.models else _READ_LINE
        symptom = "a possible cause of this line" if failure.clarity == Clarity.ALARM else ""
        yield Explanation("unknown-failure", "", failure.detail, fix, symptom=symptom)

    def _gaps(self, build: Build | None) -> list[tuple[Finding, Explanation]]:
        """What the models lack in the selection, and what else they lack in the binaries."""
        found: list[tuple[Finding, Explanation]] = []
        remedies = {model.path: merge_sources([model]) for model in self._models}
        refused = (
            () if self._binaries else self._context.runtime.refused(self._models, self._context)
        )
        for gap in self._judged(build, self._models) if build else refused:
            told = Explanation(gap.code, gap.subject, gap.message, gap.fix)
            if gap.fault == "selection":
                told = replace(told, fix=SELECT, remedy=remedies[_path(gap)])
            found.append((gap, told))
        known = {told.subject for _, told in found}
        for binary in self._binaries.values():
            for gap in self._judged(binary, self._models, [build] if build else []):
                name, code = gap.subject, gap.code
                if name in known:
                    continue
                told = Explanation(code, name, gap.message, gap.fix)
                if code == "operator-missing" and build is None:
                    lost = Explanation(
                        "not-linked", name, told.message, LINK, unregistered="operator"
                    )
                    told = self._with_binaries(lost, build)
                found.append((gap, told))
        return found

    def _judged(
        self, held: Held, models: Sequence[Source], beside: Sequence[Build] = ()
    ) -> Iterator[Finding]:
        answers = self._context.runtime.judge(held, models, self._context, beside) if models else ()
        return (answer for answer in answers if isinstance(answer, Finding))

    def _with_binaries(self, found: Explanation, build: Build | None) -> Explanation:
        """Tells what was lost at the link from what is there and was never registered."""
        name, kind = found.subject, found.unregistered
        if not (kind and self._binaries):
            return found
        holders = [path for path, binary in self._binaries.items() if _has(binary, kind, name)]
        if len(holders) == len(self._binaries):
            message = f"{name} is in {listed(holders)}, yet was not registered"
            return replace(found, code="not-registered", message=message, fix=_NOT_RUN)
        # Some binaries cannot be read well enough to say, and only a gap proves absence.
        needs = {"operators": entry(name)} if kind == "operator" else {"delegates": [name]}
        probe = Source(name, "", "selector", Selector.model_validate(needs))
        lacking = [
            path
            for path, binary in self._binaries.items()
            if path not in holders and any(self._judged(binary, [probe]))
        ]
        if not lacking:
            return found
        absent = f"not in {listed(lacking)}"
        if kind == "backend":
            return replace(found, message=f"{name} is not linked: it is {absent}")
        if build is None:
            message = f"{name} is {absent}: it was not selected, or was lost at the link"
            return replace(found, code="not-in-binary", message=message, fix=_PASS_SELECTION)
        message = f"{name} is selected, but {absent}: it was lost at the link"
        return replace(found, code="lost-at-link", message=message)

    def _users(self, name: str, build: Build | None, causes: Sequence[Finding]) -> tuple[str, ...]:
        """The given models that need `name`, or else the build's."""
        users = {model for gap in causes for model in _owners(gap)}
        for source in self._models:
            if name in source.selector.operators or name in source.selector.delegates:
                users.update(source.models_of(name))
        selected = build.selector.operators.get(name) if build else None
        return tuple(users or (selected and selected.debug_info) or ())


def _has(binary: Held, kind: Kind, name: str) -> bool:
    return binary.has_operator(name) if kind == "operator" else name in binary.links.get(kind, ())


def _is_cause(gap: Finding, failure: Failure, found: Explanation) -> bool:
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


def _remarked(told: Explanation, remark: str) -> Explanation:
    return replace(told, message=f"{told.message} ({remark})")


def _owners(gap: Finding) -> tuple[str, ...]:
    return gap.source.models_of(gap.asked_as) if gap.source else ()


def _path(gap: Finding) -> str:
    return gap.source.path if gap.source else ""


def _other_runtime(failure: Failure, runtime: Runtime) -> Explanation:
    what = failure.subject or "something"
    message = f"{what} failed in {runtime.title}, which this build is not for"
    fix = f"diagnose the log against your {runtime.title} build"
    return Explanation("other-runtime", failure.subject, message, fix)
