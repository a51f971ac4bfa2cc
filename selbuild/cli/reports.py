"""The commands that write reports. Each imports its own, to keep `emit` quick."""

from pathlib import Path

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import all_problems
from selbuild.formats.text import read_text
from selbuild.inputs.selection import load
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.model.union import merge


@options.command(
    "inspect models/",
    "inspect models/ --match conv --model detector",
    "inspect models/ --format html -o report.html",
)
@options.inputs
@options.keep
@options.shared
@options.formats(*options.REPORT)
@click.option(
    "--match",
    metavar="PATTERN",
    multiple=True,
    help="Only operators and kernels whose names hold this word or fit this glob.",
)
@click.option("--model", metavar="PATTERN", multiple=True, help="Only what these models use.")
@options.all_rows
def inspect_command(run: Run, match: tuple[str, ...], model: tuple[str, ...]) -> None:
    """Show what the inputs select, and which model needs what."""
    from selbuild.api.reports import summarize
    from selbuild.report.summary import summary_document

    summary = summarize(run.select(), match=match, models=model, **run.shared)
    run.warn()
    run.write(summary_document(summary, run.most_rows))


@options.command(
    "why aten::add.out models/", "why Half models/", "why XnnpackBackend models/ --format json"
)
@click.argument("name")
@options.inputs
@options.keep
@options.shared
@options.formats(*options.REPORT)
def why_command(run: Run, name: str) -> None:
    """Show which models need an operator, a dtype, a backend or a kernel library.

    A name with no overload stands for all of them. It exits with 1 if no model needs it.
    """
    from selbuild.api.reports import why
    from selbuild.report.why import why_document

    report = why(name, run.select(), **run.shared)
    run.warn()
    run.write(why_document(report))
    if not report.is_needed:
        run.exit_with_findings()


@options.command(
    "training step.yaml",
    "training step.yaml --derivatives pytorch/tools/autograd/derivatives.yaml --format json",
)
@options.inputs
@options.formats(*options.REPORT)
def training_command(run: Run, derivatives: str | None) -> None:
    """Show what autograd needs for the operators that are trained.

    Without --derivatives, it reads an installed torch's derivatives.yaml.
    """
    from selbuild.api.reports import training_report
    from selbuild.pytorch.derivatives import INSTALLED
    from selbuild.report.training import training_document

    report = training_report(run.select(derive=False), derivatives or INSTALLED)
    run.warn(report.diagnostics)
    run.write(training_document(report))


@options.command(
    "ops models/ -o SUPPORTED.md",
    "ops executorch.aar",
    "ops selection.yaml --kernels my_ops.py --format rst",
)
@options.inputs
@options.keep
@options.formats("markdown", *options.REPORT, "rst")
@options.shared
def ops_command(run: Run, inputs: tuple[str, ...]) -> None:
    """Write the page of all that a build supports, for its model authors."""
    from selbuild.api.reports import supported_operators
    from selbuild.inputs.builds import is_build
    from selbuild.report.supported import supported_document

    exists = len(inputs) == 1 and is_build(inputs[0])
    supported = supported_operators(inputs[0] if exists else run.select(), **run.shared)
    run.warn(supported.diagnostics)
    run.write(supported_document(supported))


@options.command(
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
    from selbuild.api.reports import check
    from selbuild.report.verdicts import check_document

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


@options.command("diff shipped/gen models/", "diff old.yaml new.yaml --format markdown")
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
    from selbuild.api.reports import diff
    from selbuild.report.verdicts import diff_document

    report = diff(old, new, exclude=run.exclusions, keep=keep, **run.shared)
    run.conclude(diff_document(report), report.diagnostics, report.findings)


@options.command(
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
    from selbuild.api.reports import diagnose
    from selbuild.report.verdicts import diagnosis_document

    models = None
    with all_problems() as step:
        with step():
            models = run.select(may_be_empty=True)
        with step():
            report = diagnose(log, against, models=models, exclude=run.exclusions, **run.shared)
    result = _with_earlier_fixes(report.remedy, file) if format == "yaml" else None
    run.conclude(result or diagnosis_document(report), report.diagnostics, report.findings)


def _with_earlier_fixes(remedy: Selector, file: Path | None) -> str:
    """The text of a selector that serves both `remedy` and what `file` holds."""
    from selbuild.analyse.diagnose import selector_lines

    text = read_text(file) if file and str(file) != "-" and file.is_file() else ""
    comments = ""
    if file and text.strip():
        earlier = merge([load(file)])
        if (remedy := merge([earlier, remedy])) == earlier:
            return text
        comments = "".join(f"{line}\n" for line in text.splitlines() if line.lstrip()[:1] == "#")
    return comments + (selector_lines(remedy) or "operators: {}\n")


@options.command(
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
    from selbuild.report.size import size_document, treemap

    selection = run.select(may_be_empty=True)
    report = size_report(binary, selection, map_path, baseline, policy, **run.shared)
    picture = treemap(report.sizes) if run.params["format"] == "html" else ""
    broken = (finding.at(finding.locations[0]) for finding in report.findings)
    run.conclude(size_document(report, run.most_rows, picture), [*report.diagnostics, *broken], ())
