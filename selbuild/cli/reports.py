"""What the report commands share: their formats, the writing, and the exit code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.diagnostics import Diagnostic
    from selbuild.model.finding import Finding
    from selbuild.report.document import Document

_FORMATS = ("text", "json", "markdown", "html")
_MOST_ROWS = {"text": 25, "markdown": 60}

all_option = click.option("--all", "everything", is_flag=True, help="Cut no table or list short.")


def formats(*more: str, default: str = "text") -> Callable[[options.F], options.F]:
    """Adds the parameters `format` and `file`, for `write`."""
    choices = dict.fromkeys([default, *_FORMATS, *more])
    return lambda function: options.format_option(*choices)(options.output_file(function))


def most_rows(format: str, everything: bool) -> int | None:
    return None if everything else _MOST_ROWS.get(format)


def write(output: Output, document: Document, format: str, file: Path | None) -> None:
    module = "rest" if format == "rst" else format
    rendered = import_module(f"selbuild.report.render.{module}").render(document)
    if format != "text":
        output.result(rendered, file)
    elif file is None or str(file) == "-":
        output.show(rendered)
    else:
        from rich.console import Group

        # By this line a later run knows the file for a report that it may replace.
        output.show(Group(f"selbuild {document.command}\n", rendered), file)


def finish(output: Output, problems: Iterable[Finding | Diagnostic]) -> None:
    """Exits with 1 on an error. `--strict` waits until here, so that it hides no finding."""
    severities = {problem.severity for problem in problems}
    if "error" in severities:
        output.exit_with_findings()
    if output.strict and "warning" in severities:
        output.status("selbuild: --strict fails on the warnings above")
        output.exit_with_findings()
