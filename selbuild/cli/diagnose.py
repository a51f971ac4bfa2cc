"""`selbuild diagnose`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import gate, options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "diagnose",
    "diagnose logcat.txt --against shipped/gen",
    "diagnose crash.log --against selection.yaml --format yaml -o extra.yaml",
)
@click.argument("log", type=options.ANY_INPUT)
@click.option(
    "--against",
    metavar="BUILD",
    type=options.ANY_INPUT,
    required=True,
    help="What the app was built from: an emitted directory, or a selector.",
)
@options.shared
@options.format_option("text", "json", "markdown", "github", "yaml")
@options.output_file
def command(
    output: Output,
    log: str,
    against: str,
    shared: Options,
    format: str,
    file: Path | None,
) -> None:
    """Tell from a device's log whether the selection or the link is at fault.

    It exits with 1 if the log holds a failure. --format yaml writes only the lines to add.
    """
    from selbuild.analyse.diagnose import diagnose
    from selbuild.report import findings, gate_json, gate_markdown, verdicts

    report = diagnose(log, against, **shared)
    if format == "text":
        from selbuild.report.gate_text import diagnosis_text

        output.show(diagnosis_text(report, with_lines=file is not None), file)
        if file is None:  # Past rich, which would fold them to fit the window.
            output.result(report.lines)
    elif format == "yaml":
        output.result(report.lines or "operators: {}\n", file)
    elif format == "github":
        verdict = verdicts.diagnosis_verdict(report)
        output.result(findings.github_annotations(report.findings, verdict), file)
    else:
        render = gate_json.diagnosis_json if format == "json" else gate_markdown.diagnosis_markdown
        output.result(render(report), file)
    gate.finish(output, report.findings)
