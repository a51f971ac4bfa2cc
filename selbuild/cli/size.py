"""`selbuild size`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "size",
    "size app.elf models/ --map app.map",
    "size app.elf models/ --baseline main.json --format markdown",
    "size app.aar#x86_64 --format html -o size.html",
)
@click.argument("binary", type=click.Path(readable=False))
@click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=options.ANY_INPUT)
@options.exclude_option
@click.option(
    "--map",
    "map_path",
    metavar="FILE",
    type=options.ANY_PATH,
    help="The link map of the binary, from GNU ld, gold or lld.",
)
@click.option(
    "--baseline",
    metavar="OLD",
    type=click.Path(readable=False),
    help="An older binary, or its JSON report: show what grew.",
)
@click.option(
    "--policy",
    metavar="FILE",
    multiple=True,
    type=options.ANY_PATH,
    help="Budgets; denied symbols.",
)
@options.shared
@reports.formats()
@reports.all_option
def command(
    output: Output,
    binary: str,
    inputs: tuple[str, ...],
    map_path: Path | None,
    baseline: str | None,
    policy: tuple[Path, ...],
    shared: Options,
    format: str,
    file: Path | None,
    everything: bool,
) -> None:
    """Show where a binary's bytes are, and what each model costs."""
    from selbuild.api.size import size_report
    from selbuild.diagnostics import Diagnostic
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report.size_layout import size_document
    from selbuild.report.size_treemap import treemap

    # These may lie in an input directory, and are no models.
    others = [Path(binary), map_path, Path(baseline) if baseline else None]
    selection = options.select(output, inputs, exclude=others) if inputs else Selection(Selector())
    # A large binary becomes millions of objects, which the collector would visit again and again.
    gc.disable()
    try:
        report = size_report(
            binary, selection, map_path=map_path, baseline=baseline, policies=policy, **shared
        )
    finally:
        gc.enable()
    output.warn([*selection.diagnostics, *report.diagnostics])
    picture = treemap(report.sizes) if format == "html" else ""
    document = size_document(report, reports.most_rows(format, everything), picture)
    reports.write(output, document, format, file)
    output.report(
        Diagnostic(f.severity, f.code, f.message, f.locations[0], f.fix) for f in report.findings
    )
    reports.finish(output, report.findings)
