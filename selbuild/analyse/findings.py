"""Findings, each with the models that cause it and their places."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from selbuild.diagnostics import Diagnostic, Location, listed
from selbuild.formats.text import Mentions
from selbuild.model.finding import CODES, Answer, Finding, Unjudged
from selbuild.model.selection import Source, model_names

# Finding a line means searching a file, so for one problem only so many files are searched.
_SEARCHED_FILES = 3


@dataclass(frozen=True)
class Budget:
    # Its key in the policy.
    name: str
    limit: int
    # None where an input leaves the number open.
    used: int | None


Result = Answer | Budget | Diagnostic


class Findings:
    """Collects what a check finds, and joins what several models or builds share."""

    def __init__(self) -> None:
        self.diagnostics: dict[Diagnostic, None] = {}
        # Each with the most that any build uses of it.
        self.budgets: dict[tuple[str, int], Budget] = {}
        self._models: defaultdict[Finding, set[str]] = defaultdict(set)
        self._sources: defaultdict[Finding, dict[str, tuple[Source, str]]] = defaultdict(dict)
        self._builds: defaultdict[Finding, dict[str, None]] = defaultdict(dict)
        self.failed: defaultdict[str, set[str]] = defaultdict(set)
        self._unjudged: defaultdict[str, set[str]] = defaultdict(set)
        # By build. None stands for all models.
        self._doubted: defaultdict[str | None, set[str | None]] = defaultdict(set)
        self._mentions = Mentions()

    def extend(self, found: Iterable[Result], build: str | None = None) -> None:
        """`build` names the build that they are about, if any."""
        for one in found:
            if isinstance(one, Diagnostic):
                self.diagnostics[one] = None
            elif isinstance(one, Budget):
                most = self.budgets.setdefault((one.name, one.limit), one)
                self.budgets[one.name, one.limit] = max(most, one, key=lambda b: b.used or 0)
            elif isinstance(one, Unjudged):
                self._unjudged[one.what].add(one.name)
                self._doubted[build].update(_users(one.source, one.name) if one.source else [None])
            else:
                self._add(one, build)

    def _add(self, answer: Finding, build: str | None) -> None:
        source, name = answer.source, answer.asked_as
        self._models[answer].update(source.models_of(name) if source else answer.models)
        if source:
            self._sources[answer].setdefault(source.path, (source, name))
        if source and build is not None:
            self._builds[answer][build] = None
            self.failed[build].update(_users(source, name))

    def doubted_on(self, build: str, models: Iterable[str]) -> tuple[str, ...]:
        doubted = self._doubted[build]
        return tuple(model for model in models if model in doubted or None in doubted)

    def unjudged(self) -> tuple[str, ...]:
        return tuple(
            f"{what} {listed(sorted(names))}".strip()
            for what, names in sorted(self._unjudged.items())
        )

    def result(self) -> tuple[Finding, ...]:
        """Errors first, then in the order of the codes, then by subject."""
        rank = list(CODES).index
        found = sorted(
            self._models, key=lambda f: (f.severity, rank(f.code), f.subject, f.message, f.fix)
        )
        return tuple(
            replace(
                finding,
                source=None,
                models=tuple(sorted(self._models[finding])),
                locations=finding.locations or tuple(self._locations(finding)),
                builds=tuple(self._builds[finding]),
            )
            for finding in found
        )

    def _locations(self, finding: Finding) -> Iterator[Location]:
        for index, (source, mention) in enumerate(self._sources[finding].values()):
            yield self._mentions.locate(source, mention if index < _SEARCHED_FILES else "")


def _users(source: Source, name: str) -> tuple[str, ...]:
    # A merged file says which of its models has an operator or a node, and no more.
    is_known = name in source.selector.operators or source.selector.recorded_models(name)
    return source.models_of(name) if is_known else model_names([source])
