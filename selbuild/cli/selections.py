"""The commands that ask about the inputs alone."""

from pathlib import Path
from typing import Literal

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import printable, warning


@options.command("merge", "merge models/*.pte extra.yaml -o selection.yaml")
@options.inputs
@options.keep
@options.formats("yaml", "json", "list")
def merge_command(run: Run, file: Path | None, format: Literal["yaml", "json", "list"]) -> None:
    """Write one selector that serves all the inputs."""
    from selbuild.formats.selector_file import dumps, losses
    from selbuild.inputs.overwrite import protect_sibling

    selection = run.select()
    if file:
        protect_sibling(file, selection)
    run.warn(losses(selection.selector, format))
    run.write(dumps(selection.selector, format))


@options.command(
    "inspect",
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
    from selbuild.api.selections import summarize
    from selbuild.report.summary import summary_document

    summary = summarize(run.select(), match=match, models=model, **run.shared)
    run.warn()
    run.write(summary_document(summary, run.most_rows))


@options.command(
    "why",
    "why aten::add.out models/",
    "why Half models/",
    "why XnnpackBackend models/ --format json",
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
    from selbuild.api.selections import why
    from selbuild.report.why import why_document

    report = why(name, run.select(), **run.shared)
    run.warn()
    run.write(why_document(report))
    if not report.is_needed:
        run.exit_with_findings()


@options.command(
    "training",
    "training step.yaml",
    "training step.yaml --derivatives pytorch/tools/autograd/derivatives.yaml --format json",
)
@options.inputs
@options.formats(*options.REPORT)
def training_command(run: Run, derivatives: str | None) -> None:
    """Show what autograd needs for the operators that are trained.

    Without --derivatives, it reads an installed torch's derivatives.yaml.
    """
    from selbuild.api.selections import training_report
    from selbuild.pytorch.derivatives import INSTALLED
    from selbuild.report.training import training_document

    report = training_report(run.select(derive=False), derivatives or INSTALLED)
    run.warn(report.diagnostics)
    run.write(training_document(report))


@options.command(
    "schema", "schema my_ops.py", "schema my_ops.py --format executorch -o custom_ops.yaml"
)
@click.argument("files", metavar="FILE.py...", nargs=-1, required=True, type=options.ANY_INPUT)
@options.formats("text", "executorch")
def schema_command(run: Run, files: tuple[str, ...], format: str) -> None:
    """Print the schemas of custom operators, without running their files."""
    from selbuild.catalog.custom_operators import NO_OPERATORS_HELP, read_custom_operators
    from selbuild.executorch.kernels.custom_library import kernel_library

    operators = read_custom_operators(files)
    if format == "executorch":
        text, diagnostics = kernel_library(operators)
    else:
        text, diagnostics = "".join(f"{printable(str(op.schema))}\n" for op in operators), []
    if not operators:
        diagnostics.append(warning("no-custom-ops", "found no operator", help=NO_OPERATORS_HELP))
    run.warn(diagnostics)
    run.write(text)


@options.command(
    "ops",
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
    from selbuild.api.builds import supported_by
    from selbuild.api.selections import supported_operators
    from selbuild.inputs.builds import is_build
    from selbuild.report.supported import supported_document

    if len(inputs) == 1 and is_build(inputs[0]):
        supported = supported_by(inputs[0], **run.shared)
    else:
        supported = supported_operators(run.select(), **run.shared)
    run.warn(supported.diagnostics)
    run.write(supported_document(supported))
