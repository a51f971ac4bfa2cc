"""What `size` reports, and what `check` asks of the same figures."""

from dataclasses import dataclass

from selbuild.analyse.findings import Budget
from selbuild.analyse.size import Sizes
from selbuild.analyse.size_growth import Growth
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
