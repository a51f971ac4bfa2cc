"""`selbuild diagnose`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
from selbuild.cli.run import Run

if TYPE_CHECKING:
    from selbuild.model.selector import Selector


@options.command(
    "diagnose",
    "diagnose logcat.txt",
    "diagnose logcat.txt models/ --against shipped/gen --against app.apk",
    "diagnose crash.log --against selection.yaml --format yaml -o extra.yaml",
)
@click.argument("log", type=options.ANY_INPUT)
@options.models
@options.against("What the app was built from, or its binary. Repeat it to give both.")
@options.shared
@options.formats(*options.REPORT, "github", "yaml")
def command(run: Run, log: str, against: tuple[str, ...], format: str, file: Path | None) -> None:
    """Tell from a device's log what failed, and what mends it.

    Given the models too, it turns a bare error code into what is missing. It exits with 1 if the
    log holds a failure. --format yaml writes only the lines to add, and adds them to an -o file.
    """
    from selbuild.api.builds import diagnose
    from selbuild.diagnostics import all_problems
    from selbuild.report.diagnosis import diagnosis_document

    models = None
    with all_problems() as step:
        with step():
            models = run.select(may_be_empty=True)
        with step():
            report = diagnose(log, against, models=models, exclude=run.exclusions, **run.shared)
    result = _with_earlier_fixes(report.remedy, file) if format == "yaml" else None
    run.conclude(result or diagnosis_document(report), report.diagnostics, report.findings)


def _with_earlier_fixes(remedy: "Selector", file: Path | None) -> str:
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
