"""The gaps that both runtimes word alike."""

from __future__ import annotations

from collections.abc import Sequence

from selbuild.diagnostics import counted, listed
from selbuild.model.judgement import REBUILD, Gap, Problem
from selbuild.model.operator import Operator
from selbuild.model.selection import Source

_STATES = {
    "operator-missing": "not in the build",
    "not-root": "in the build only for other operators to call",
    "not-for-training": "in the build only for inference",
}


def missing(
    code: str, subject: str, message: str, source: Source, mention: str | None = None
) -> Gap:
    """A gap that emitting again closes."""
    return Gap(Problem("error", code, subject, message, REBUILD), source, mention)


def lacking_gap(
    code: str, source: Source, entry: Operator, names: Sequence[str], lacking: Sequence[str]
) -> Gap:
    """`entry` stands for `names`, of which the build lacks some."""
    state = _STATES[code]
    if list(lacking) == [entry.name] or len(lacking) == len(names) > 1:
        message = f"{entry.name} is {state}"
    elif len(names) == 1:
        message = f"{entry.name} runs as {names[0]}, which is {state}"
    else:
        overloads = counted(len(names), "overload")
        message = f"{entry.name} stands for {overloads}; {state}: {listed(lacking)}"
    return Gap(
        Problem("error", code, entry.name, message, REBUILD), source, parts=frozenset(lacking)
    )


def every_operator_gap(source: Source) -> Gap:
    message = "include_all_operators asks for every operator, and the build drops some"
    fix = "list the operators that this model calls"
    return Gap(Problem("error", "unrestricted", "include_all_operators", message, fix), source)
