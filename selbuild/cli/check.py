"""`selbuild check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import gate, options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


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
    multiple=True,
    help="A runtime that must run them: an emitted directory, a folder of those, or a selector."
    " Repeat it for each.",
)
@options.shared
@click.option(
    "--policy",
    metavar="FILE",
    multiple=True,
    type=options.ANY_PATH,
    help="Denied operators and dtypes; budgets.",
)
@gate.findings_format
@options.output_file
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    against: tuple[str, ...],
    shared: Options,
    policy: tuple[Path, ...],
    format: str,
    file: Path | None,
) -> None:
    """Find what would fail on a device, or break a policy.

    With no option, it checks the operators' names against the catalog.
    """
    from selbuild.api import check
    from selbuild.diagnostics import all_problems
    from selbuild.inputs.builds import stored_selectors
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report import findings, gate_json, gate_markdown, verdicts

    selection = Selection(Selector())
    with all_problems() as step:
        with step():
            selection = options.select(
                output, inputs, derivatives, exclude=[*stored_selectors(against)]
            )
        with step():
            report = check(
                selection, against=against, policy=policy, exclude=output.exclude, **shared
            )
    # An exclusion that is meant for a folder of inputs need not match in a build's folder too.
    has_folders = any(path.is_dir() for path in selection.files)
    remarks = [d for d in report.diagnostics if not (has_folders and d.code == "unused-exclude")]
    diagnostics = (*selection.diagnostics, *remarks)
    output.report(diagnostics)
    if format == "text":
        from selbuild.report.gate_text import check_text

        output.show(check_text(report), file)
    elif format == "github":
        output.result(
            findings.github_annotations(
                report.findings, verdicts.check_verdict(report), verdicts.check_table(report)
            ),
            file,
        )
    else:
        render = gate_json.check_json if format == "json" else gate_markdown.check_markdown
        output.result(render(report), file)
    gate.finish(output, [*diagnostics, *report.findings])
