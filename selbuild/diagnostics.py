"""Located messages, and the exception that carries them. Every layer may use this module."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

Severity = Literal["error", "warning", "note"]

_LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1; 0 means not known."""

    path: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.path, *(str(n) for n in (self.line, self.column) if n)])


@dataclass(frozen=True)
class Diagnostic:
    """One problem or remark. `code` is stable and listed in docs/diagnostics.md."""

    severity: Severity
    code: str
    message: str
    location: Location | None = None
    help: str | None = None

    def __str__(self) -> str:
        place = self.location or "selbuild"
        lines = [f"{place}: {self.severity}[{self.code}]: {self.message}"]
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join(map(printable, lines))


error = partial(Diagnostic, "error")
warning = partial(Diagnostic, "warning")
# A remark that asks for no action, so `--strict` lets it pass.
note = partial(Diagnostic, "note")


class SelbuildError(Exception):
    """The job could not run. `diagnostics` holds every problem that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def failure(
    code: str, message: str, where: Location | str | None = None, help: str | None = None
) -> SelbuildError:
    """The exception for one problem. `where` may be the path of a whole file."""
    place = Location(where) if isinstance(where, str) else where
    return SelbuildError(error(code, message, place, help))


@contextmanager
def gathered(diagnostics: list[Diagnostic]) -> Iterator[None]:
    """Adds what the block raises to `diagnostics`, so that one run can report every problem."""
    try:
        yield
    except SelbuildError as problem:
        diagnostics.extend(problem.diagnostics)


@contextmanager
def all_problems() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Runs each `with step():` block though an earlier one failed, then raises all they raised."""
    diagnostics: list[Diagnostic] = []
    yield lambda: gathered(diagnostics)
    if diagnostics:
        raise SelbuildError(*dict.fromkeys(diagnostics))


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    """Users' text for a message, cut to a readable length."""
    return f"'{text}'" if len(text) <= _LONGEST_QUOTE else f"'{text[:_LONGEST_QUOTE]}...'"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """`a, b, c and 7 more`."""
    names = list(names)
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """A help line with the closest choice, or None if nothing is close."""
    by_folded = {choice.lower(): choice for choice in sorted(choices)}
    closest = difflib.get_close_matches(word[:_LONGEST_QUOTE].lower(), by_folded, n=1)
    return f"did you mean '{by_folded[closest[0]]}'?" if closest else None
