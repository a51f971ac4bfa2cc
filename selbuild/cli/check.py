"""`selbuild check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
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
    help="A runtime that must run them: an emitted directory, a lock, a binary, a folder of those,"
    " or a release such as executorch==1.2. Repeat it for each.",
)
@options.shared
@click.option(
    "--policy",
    metavar="FILE",
    multiple=True,
    type=options.ANY_PATH,
    help="Denied operators and dtypes; budgets.",
)
@reports.formats("github")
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
    from selbuild.api.builds import check
    from selbuild.diagnostics import all_problems
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report.check import check_document

    selection, left_out = Selection(Selector()), options.exclusions(output)
    with all_problems() as step:
        with step():
            # A binary may hold its models itself.
            if inputs or not against:
                selection = options.select(output, inputs, derivatives, left_out)
        with step():
            report = check(selection, against=against, policy=policy, exclude=left_out, **shared)
    diagnostics = (*selection.diagnostics, *left_out.typos(), *report.diagnostics)
    output.report(diagnostics)
    reports.write(output, check_document(report), format, file)
    reports.finish(output, [*diagnostics, *report.findings])
