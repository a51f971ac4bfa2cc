"""`selbuild diff`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command("diff", "diff shipped/gen models/", "diff old.yaml new.yaml --format markdown")
@click.argument("old", type=options.ANY_INPUT)
@click.argument("new", type=options.ANY_INPUT)
@options.exclude_option
@options.shared
@reports.formats("github")
def command(
    output: Output,
    old: str,
    new: str,
    shared: Options,
    format: str,
    file: Path | None,
) -> None:
    """Show what was added and removed, and whether that breaks a model.

    OLD and NEW are each an emitted directory or an INPUT. It exits with 1 only if NEW would not
    run a model that OLD serves.
    """
    from selbuild.api.builds import diff
    from selbuild.report.diff import diff_document

    left_out = options.exclusions(output)
    report = diff(old, new, exclude=left_out, **shared)
    diagnostics = (*left_out.typos(), *report.diagnostics)
    output.report(diagnostics)
    reports.write(output, diff_document(report), format, file)
    reports.finish(output, [*diagnostics, *report.findings])
