"""What check, diff, why and diagnose share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from selbuild.cli import options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.diagnostics import Diagnostic
    from selbuild.model.finding import Finding

findings_format = options.format_option("text", "json", "markdown", "github")


def finish(output: Output, problems: Iterable[Finding | Diagnostic]) -> None:
    """Exits with 1 on an error. `--strict` waits until here, so that it hides no finding."""
    severities = {problem.severity for problem in problems}
    if "error" in severities:
        output.exit_with_findings()
    if output.strict and "warning" in severities:
        output.status("selbuild: --strict fails on the warnings above")
        output.exit_with_findings()
