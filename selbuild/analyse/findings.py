"""Problems, each with the models that cause it, their places and the fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from selbuild.diagnostics import Location, Severity
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.selection import Source
from selbuild.read.mentions import Mentions

# Finding a line means searching a file, so for one problem only so many files are searched.
_SEARCHED_FILES = 3


@dataclass(frozen=True)
class Problem:
    severity: Severity
    # Stable, and listed in docs/diagnostics.md.
    code: str
    # An operator, a kernel tag, a class, a feature, a backend or a budget.
    subject: str
    message: str
    fix: str


@dataclass(frozen=True)
class Finding(Problem):
    """A problem with all the models that have it."""

    models: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()


class Findings:
    """Collects problems, and joins those that several models share."""

    def __init__(self) -> None:
        self._models: defaultdict[Problem, set[str]] = defaultdict(set)
        self._sources: defaultdict[Problem, dict[str, tuple[Source, str]]] = defaultdict(dict)
        self._places: dict[Problem, Location] = {}
        self._mentions = Mentions()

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


def dtype_names(dtypes: Iterable[DType]) -> tuple[str, ...]:
    return tuple(dtype.name for dtype in in_code_order(dtypes))
