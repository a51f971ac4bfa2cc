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
    from selbuild.report.html_page import html_page
    from selbuild.report.markdown_layout import markdown_layout
    from selbuild.report.summary_json import summary_json
    from selbuild.report.summary_layout import FOR_MARKDOWN, FOR_TERMINAL, WHOLE, layout

    selection = options.select(output, inputs, derivatives)
    summary = summarize(selection, match=match, models=model, **shared)
    output.warn(selection.diagnostics)
    if format == "text":
        from selbuild.report.text_layout import TextLayout

        output.show(TextLayout(layout(summary, WHOLE if everything else FOR_TERMINAL)), file)
    elif format == "markdown":
        output.result(markdown_layout(layout(summary, WHOLE if everything else FOR_MARKDOWN)), file)
    elif format == "html":
        output.result(html_page(layout(summary, WHOLE)), file)
    else:
        output.result(summary_json(summary), file)
