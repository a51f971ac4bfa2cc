"""`selbuild diagnose`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options
    from selbuild.model.selector import Selector


@options.command(
    "diagnose",
    "diagnose logcat.txt",
    "diagnose logcat.txt models/ --against shipped/gen --against app.apk",
    "diagnose crash.log --against selection.yaml --format yaml -o extra.yaml",
)
@click.argument("log", type=options.ANY_INPUT)
@click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=options.ANY_INPUT)
@options.exclude_option
@click.option(
    "--against",
    metavar="BUILD",
    type=options.ANY_INPUT,
    multiple=True,
    help="What the app was built from, or its binary. Repeat it to give both.",
)
@options.shared
@reports.formats("github", "yaml")
def command(
    output: Output,
    log: str,
    inputs: tuple[str, ...],
    against: tuple[str, ...],
    shared: Options,
    format: str,
    file: Path | None,
) -> None:
    """Tell from a device's log what failed, and what mends it.

    Given the models too, it turns a bare error code into what is missing. It exits with 1 if the
    log holds a failure. --format yaml writes only the lines to add, and adds them to an -o file.
    """
    from selbuild.api.builds import diagnose
    from selbuild.diagnostics import all_problems
    from selbuild.report.diagnosis import diagnosis_document

    models, left_out = None, options.exclusions(output, [Path(log)])
    with all_problems() as step:
        if inputs:
            with step():
                models = options.select(output, inputs, exclude=left_out)
        with step():
            report = diagnose(log, against, models=models, exclude=left_out, **shared)
    diagnostics = (*(models.diagnostics if models else ()), *left_out.typos(), *report.diagnostics)
    output.report(diagnostics)
    if format == "yaml":
        output.result(_with_earlier_fixes(report.remedy, file), file)
    else:
        reports.write(output, diagnosis_document(report), format, file)
    reports.finish(output, [*diagnostics, *report.findings])


def _with_earlier_fixes(remedy: Selector, file: Path | None) -> str:
    """The text of a selector that serves both `remedy` and what `file` holds."""
    from selbuild.analyse.diagnose import selector_lines
    from selbuild.formats.text import read_text
    from selbuild.inputs.selection import load
    from selbuild.model.union import merge

    text = read_text(file) if file and str(file) != "-" and file.is_file() else ""
    comments = ""
    if file and text.strip():
        earlier = merge([load(file)])
        if (remedy := merge([earlier, remedy])) == earlier:
            return text
        comments = "".join(f"{line}\n" for line in text.splitlines() if line.lstrip()[:1] == "#")
    return comments + (selector_lines(remedy) or "operators: {}\n")
