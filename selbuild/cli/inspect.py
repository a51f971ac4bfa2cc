"""`selbuild inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "inspect",
    "inspect models/",
    "inspect models/ --match conv --model detector",
    "inspect models/ --format html -o report.html",
)
@options.inputs
@options.shared
@reports.formats()
@click.option(
    "--match",
    metavar="PATTERN",
    multiple=True,
    help="Only operators and kernels whose names hold this word or fit this glob.",
)
@click.option("--model", metavar="PATTERN", multiple=True, help="Only what these models use.")
@reports.all_option
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    shared: Options,
    format: str,
    file: Path | None,
    match: tuple[str, ...],
    model: tuple[str, ...],
    everything: bool,
) -> None:
    """Show what the inputs select, and which model needs what."""
    from selbuild.api.selections import summarize
    from selbuild.report.summary import summary_document

    selection = options.select(output, inputs, derivatives)
    summary = summarize(selection, match=match, models=model, **shared)
    output.warn(selection.diagnostics)
    reports.write(
        output, summary_document(summary, reports.most_rows(format, everything)), format, file
    )
