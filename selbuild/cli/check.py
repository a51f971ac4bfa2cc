"""`selbuild check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import gate, options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.model.build import Target


@options.command(
    "check",
    "check models/ --against shipped/gen",
    "check models/ --kernels functions.yaml --policy policy.yaml --format github",
)
@options.inputs
@click.option(
    "--against",
    metavar="BUILD",
    type=options.ANY_INPUT,
    help="The runtime that must run them: an emitted directory, or a selector.",
)
@options.catalog
@click.option(
    "--policy", metavar="FILE", type=options.ANY_PATH, help="Denied operators and dtypes; budgets."
)
@options.target_option
@gate.findings_format
@options.output_file
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    against: str | None,
    aten: str | None,
    kernels: tuple[Path, ...],
    policy: Path | None,
    target: Target | None,
    format: str,
    file: Path | None,
) -> None:
    """Find what would fail on a device, or break a policy.

    With no option, it checks the operators' names against the catalog.
    """
    from selbuild.analyse.builds import all_problems
    from selbuild.analyse.check import check
    from selbuild.inputs.emitted import emitted_directory
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report import findings, gate_json, gate_markdown, verdicts

    # These may lie in an input directory, and are no models.
    others = [file, policy, *kernels, emitted_directory(against) if against else None]
    selection = Selection(Selector())
    with all_problems() as step:
        with step():
            selection = options.select(output, inputs, derivatives, exclude=others)
        with step():
            report = check(
                selection, against=against, kernels=kernels, policy=policy, target=target, aten=aten
            )
    diagnostics = (*selection.diagnostics, *report.diagnostics)
    output.report(diagnostics)
    if format == "text":
        from selbuild.report.gate_text import check_text

        output.show(check_text(report), file)
    elif format == "github":
        output.result(
            findings.github_annotations(report.findings, verdicts.check_verdict(report)), file
        )
    else:
        render = gate_json.check_json if format == "json" else gate_markdown.check_markdown
        output.result(render(report), file)
    gate.finish(output, [*diagnostics, *report.findings])
