"""`selbuild inspect`."""

import click

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command(
    "inspect",
    "inspect models/",
    "inspect models/ --match conv --model detector",
    "inspect models/ --format html -o report.html",
)
@options.inputs
@options.keep
@options.shared
@options.formats(*options.REPORT)
@click.option(
    "--match",
    metavar="PATTERN",
    multiple=True,
    help="Only operators and kernels whose names hold this word or fit this glob.",
)
@click.option("--model", metavar="PATTERN", multiple=True, help="Only what these models use.")
@options.all_rows
def command(run: Run, match: tuple[str, ...], model: tuple[str, ...]) -> None:
    """Show what the inputs select, and which model needs what."""
    from selbuild.api.selections import summarize
    from selbuild.report.summary import summary_document

    summary = summarize(run.select(), match=match, models=model, **run.shared)
    run.warn()
    run.write(summary_document(summary, run.most_rows))
