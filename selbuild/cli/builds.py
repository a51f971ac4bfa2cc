"""The commands that ask about builds."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
from selbuild.cli.run import Run

if TYPE_CHECKING:
    from selbuild.model.selector import Selector


@options.command(
    "check",
    "check models/ --against shipped/gen",
    "check models/ --kernels functions.yaml --policy policy.yaml --format github",
)
@options.inputs
@options.against(
    "A runtime that must run them: an emitted directory, a lock, a binary, a folder of those,"
    " or a release such as executorch==1.2. Repeat it for each."
)
@options.shared
@options.policy("Denied operators and dtypes; budgets.")
@options.formats(*options.REPORT, "github")
def check_command(run: Run, against: tuple[str, ...], policy: tuple[Path, ...]) -> None:
    """Find what would fail on a device, or break a policy.

    With no option, it checks the operators' names against the catalog.
    """
    from selbuild.api.builds import check
    from selbuild.diagnostics import all_problems
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report.check import check_document

    selection = Selection(Selector())
    with all_problems() as step:
        with step():
            # A binary may hold its models itself.
            selection = run.select(may_be_empty=bool(against))
        with step():
            left_out = run.exclusions
            report = check(
                selection, against=against, policy=policy, exclude=left_out, **run.shared
            )
    run.conclude(check_document(report), report.diagnostics, report.findings)


@options.command("diff", "diff shipped/gen models/", "diff old.yaml new.yaml --format markdown")
@click.argument("old", type=options.ANY_INPUT)
@click.argument("new", type=options.ANY_INPUT)
@options.exclude
@options.keep
@options.shared
@options.formats(*options.REPORT, "github")
def diff_command(run: Run, old: str, new: str, keep: tuple[str, ...]) -> None:
    """Show what was added and removed, and whether that breaks a model.

    OLD and NEW are each a build or an INPUT. It exits with 1 only if NEW would not
    run a model that OLD serves.
    """
    from selbuild.api.builds import diff
    from selbuild.report.diff import diff_document

    report = diff(old, new, exclude=run.exclusions, keep=keep, **run.shared)
    run.conclude(diff_document(report), report.diagnostics, report.findings)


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
def diagnose_command(
    run: Run, log: str, against: tuple[str, ...], format: str, file: Path | None
) -> None:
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
def size_command(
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
