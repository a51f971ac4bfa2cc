"""`selbuild why`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "why",
    "why aten::add.out models/",
    "why Half models/",
    "why XnnpackBackend models/ --format json",
)
@click.argument("name")
@options.inputs
@options.shared
@reports.formats()
def command(
    output: Output,
    name: str,
    inputs: tuple[str, ...],
    derivatives: str | None,
    shared: Options,
    format: str,
    file: Path | None,
) -> None:
    """Show which models need an operator, a dtype, a backend or a kernel library.

    A name with no overload stands for all of them. It exits with 1 if no model needs it.
    """
    from selbuild.api.selections import why
    from selbuild.report.why import why_document

    selection = options.select(output, inputs, derivatives)
    report = why(name, selection, **shared)
    output.warn(selection.diagnostics)
    reports.write(output, why_document(report), format, file)
    if not report.is_needed:
        output.exit_with_findings()
