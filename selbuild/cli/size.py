"""`selbuild size`."""

import gc
from pathlib import Path

import click

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command(
    "size",
    "size app.elf models/ --map app.map",
    "size app.elf models/ --baseline main.json --format markdown",
    "size app.aar#x86_64 --format html -o size.html",
)
@click.argument("binary", type=click.Path(readable=False))
@options.models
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
@options.policy("Budgets; denied symbols.")
@options.shared
@options.formats(*options.REPORT)
@options.all_rows
def command(
    run: Run, binary: str, map_path: Path | None, baseline: str | None, policy: tuple[Path, ...]
) -> None:
    """Show where a binary's bytes are, and what each model costs."""
    from selbuild.api.size import size_report
    from selbuild.diagnostics import Diagnostic
    from selbuild.report.size_layout import size_document
    from selbuild.report.size_treemap import treemap

    selection = run.select(may_be_empty=True)
    # A large binary becomes millions of objects, which the collector would visit again and again.
    gc.disable()
    try:
        report = size_report(
            binary, selection, map_path=map_path, baseline=baseline, policies=policy, **run.shared
        )
    finally:
        gc.enable()
    picture = treemap(report.sizes) if run.params["format"] == "html" else ""
    broken = (
        Diagnostic(f.severity, f.code, f.message, f.locations[0], f.fix) for f in report.findings
    )
    run.conclude(size_document(report, run.most_rows, picture), [*report.diagnostics, *broken], ())
