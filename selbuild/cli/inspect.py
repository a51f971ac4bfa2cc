"""`selbuild inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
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
@options.format_option("text", "json", "markdown", "html")
@options.output_file
@click.option(
    "--match",
    metavar="PATTERN",
    multiple=True,
    help="Only operators and kernels whose names hold this word or fit this glob.",
)
@click.option("--model", metavar="PATTERN", multiple=True, help="Only what these models use.")
@click.option("--all", "everything", is_flag=True, help="Cut no table and no list short.")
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
    from selbuild.analyse.summary import summarize
    from selbuild.report.summary_html import summary_html
    from selbuild.report.summary_json import summary_json
    from selbuild.report.summary_markdown import summary_markdown

    selection = options.select(output, inputs, derivatives)
    summary = summarize(selection, match=match, models=model, **shared)
    output.warn(selection.diagnostics)
    if format == "text":
        from selbuild.report.summary_text import summary_text

        output.show(summary_text(summary, everything), file)
    elif format == "json":
        output.result(summary_json(summary), file)
    else:
        render = summary_html if format == "html" else summary_markdown
        output.result(render(summary, everything), file)
