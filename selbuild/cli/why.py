"""`selbuild why`."""

import click

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command(
    "why",
    "why aten::add.out models/",
    "why Half models/",
    "why XnnpackBackend models/ --format json",
)
@click.argument("name")
@options.inputs
@options.keep
@options.shared
@options.formats(*options.REPORT)
def command(run: Run, name: str) -> None:
    """Show which models need an operator, a dtype, a backend or a kernel library.

    A name with no overload stands for all of them. It exits with 1 if no model needs it.
    """
    from selbuild.api.selections import why
    from selbuild.report.why import why_document

    report = why(name, run.select(), **run.shared)
    run.warn()
    run.write(why_document(report))
    if not report.is_needed:
        run.exit_with_findings()
