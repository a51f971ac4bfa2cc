"""`selbuild diff`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import gate, options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command("diff", "diff shipped/gen models/", "diff old.yaml new.yaml --format markdown")
@click.argument("old", type=options.ANY_INPUT)
@click.argument("new", type=options.ANY_INPUT)
@options.exclude_option
@options.shared
@gate.findings_format
@options.output_file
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
    from selbuild.analyse.diff import diff
    from selbuild.report import findings, gate_json, gate_markdown, verdicts

    report = diff(old, new, exclude=[*options.exclusions(output), *filter(None, [file])], **shared)
    output.report(report.diagnostics)
    if format == "text":
        from selbuild.report.gate_text import diff_text

        output.show(diff_text(report), file)
    elif format == "github":
        output.result(
            findings.github_annotations(report.findings, verdicts.diff_verdict(report)), file
        )
    else:
        render = gate_json.diff_json if format == "json" else gate_markdown.diff_markdown
        output.result(render(report), file)
    gate.finish(output, [*report.diagnostics, *report.findings])
