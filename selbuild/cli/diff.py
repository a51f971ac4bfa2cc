"""`selbuild diff`."""

import click

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command("diff", "diff shipped/gen models/", "diff old.yaml new.yaml --format markdown")
@click.argument("old", type=options.ANY_INPUT)
@click.argument("new", type=options.ANY_INPUT)
@options.exclude
@options.shared
@options.formats(*options.REPORT, "github")
def command(run: Run, old: str, new: str) -> None:
    """Show what was added and removed, and whether that breaks a model.

    OLD and NEW are each a build or an INPUT. It exits with 1 only if NEW would not
    run a model that OLD serves.
    """
    from selbuild.api.builds import diff
    from selbuild.report.diff import diff_document

    report = diff(old, new, exclude=run.exclusions, **run.shared)
    run.conclude(diff_document(report), report.diagnostics, report.findings)
