"""`selbuild why`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command("why", "why aten::add.out models/", "why convolution models/ --format json")
@click.argument("operator")
@options.inputs
@options.shared
@options.format_option("text", "json", "markdown")
@options.output_file
def command(
    output: Output,
    operator: str,
    inputs: tuple[str, ...],
    derivatives: str | None,
    shared: Options,
    format: str,
    file: Path | None,
) -> None:
    """Show which models need an operator, in which dtypes and by what chain.

    A name with no overload stands for all of them. It exits with 1 if no model needs it.
    """
    from selbuild.analyse.why import why
    from selbuild.report import gate_json, gate_markdown

    selection = options.select(output, inputs, derivatives)
    report = why(operator, selection, **shared)
    output.warn(selection.diagnostics)
    if format == "text":
        from selbuild.report.gate_text import why_text

        output.show(why_text(report), file)
    else:
        render = gate_json.why_json if format == "json" else gate_markdown.why_markdown
        output.result(render(report), file)
    if not report.uses:
        output.exit_with_findings()
