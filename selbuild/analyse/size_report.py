"""What `size` reports, and what `check` asks of the same figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from selbuild.analyse.findings import Findings
from selbuild.analyse.policy import Budget, PolicyFile
from selbuild.analyse.size import Sizes
from selbuild.analyse.size_growth import Growth
from selbuild.analyse.size_policy import check_binary
from selbuild.diagnostics import Diagnostic
from selbuild.model.finding import Finding


@dataclass(frozen=True)
class SizeReport:
    sizes: Sizes
    growth: Growth | None
    budgets: tuple[Budget, ...]
    # The budgets that are broken, and what the others do not cover.
    findings: tuple[Finding, ...]
    unjudged: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]


def check_measured(
    measured: Iterable[Sizes],
    policies: Sequence[PolicyFile],
    findings: Findings,
    diagnostics: list[Diagnostic],
) -> list[Budget]:
    """Holds each to the policies. Returns each budget with the most that any uses of it."""
    used: dict[tuple[str, int], int] = {}
    for sizes in measured:
        for budget in (b for p in policies for b in check_binary(p, sizes, findings, diagnostics)):
            key = (budget.name, budget.limit)
            used[key] = max(used.get(key, 0), budget.used or 0)
    return [Budget(*key, most) for key, most in used.items()]
