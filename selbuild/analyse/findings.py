"""Problems, each with the models that cause it, their places and the fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from selbuild.diagnostics import Location, listed
from selbuild.formats.mentions import Mentions
from selbuild.model.judgement import Gap, Problem, Unjudged
from selbuild.model.selection import Source, model_names

# Finding a line means searching a file, so for one problem only so many files are searched.
_SEARCHED_FILES = 3


@dataclass(frozen=True)
class Finding(Problem):
    """A problem with all the models that have it."""

    models: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()
    # The builds that have it, where it is a build's.
    builds: tuple[str, ...] = ()


class Findings:
    """Collects problems, and joins those that several models share."""

    def __init__(self) -> None:
        self._models: defaultdict[Problem, set[str]] = defaultdict(set)
        self._sources: defaultdict[Problem, dict[str, tuple[Source, str]]] = defaultdict(dict)
        self._places: dict[Problem, Location] = {}
        self._builds: defaultdict[Problem, dict[str, None]] = defaultdict(dict)
        self._failed: defaultdict[str, set[str]] = defaultdict(set)
        self._unjudged: defaultdict[str, set[str]] = defaultdict(set)
        self._mentions = Mentions()

    def extend(self, answers: Iterable[Gap | Unjudged], build: str | None = None) -> None:
        """Takes what a build, named `build`, or some kernel libraries answered."""
        for answer in answers:
            if isinstance(answer, Unjudged):
                self._unjudged[answer.what].add(answer.name)
                continue
            problem, source = answer.problem, answer.source
            self.add(problem, source, answer.mention)
            if build is not None:
                self._builds[problem][build] = None
                # A merged file says which of its models has an operator or a node, and no more.
                name = answer.mention or problem.subject
                is_known = name in source.selector.operators or source.selector.recorded_models(
                    name
                )
                self._failed[build].update(
                    source.models_of(name) if is_known else model_names([source])
                )

    def failed_on(self, build: str) -> tuple[str, ...]:
        return tuple(sorted(self._failed[build]))

    def unjudged(self) -> tuple[str, ...]:
        return tuple(
            f"{what} {listed(sorted(names))}".strip()
            for what, names in sorted(self._unjudged.items())
        )

    def add(self, problem: Problem, source: Source, mention: str | None = None) -> None:
        """`mention` is the name under which `source` asks for it, if that is not its subject."""
        mention = mention or problem.subject
        self._models[problem].update(source.models_of(mention))
        self._sources[problem].setdefault(source.path, (source, mention))

    def add_at(self, problem: Problem, place: Location, models: Iterable[str] = ()) -> None:
        """For a problem whose place is not in an input."""
        self._models[problem].update(models)
        self._places[problem] = place

    def result(self) -> tuple[Finding, ...]:
        """Errors first, missing operators first among them, then by code and subject."""
        problems = sorted(
            self._models, key=lambda p: (p.severity, p.code != "operator-missing", astuple(p))
        )
        return tuple(
            Finding(
                **vars(problem),
                models=tuple(sorted(self._models[problem])),
                locations=self._locations(problem),
                builds=tuple(self._builds[problem]),
            )
            for problem in problems
        )

    def _locations(self, problem: Problem) -> tuple[Location, ...]:
        if problem in self._places:
            return (self._places[problem],)
        return tuple(
            self._mentions.locate(source, mention)
            if index < _SEARCHED_FILES
            else Location(source.path)
            for index, (source, mention) in enumerate(self._sources[problem].values())
        )
