"""`selbuild training`."""

from pathlib import Path

from selbuild.cli import options, reports
from selbuild.cli.output import Output


@options.command(
    "training",
    "training step.yaml",
    "training step.yaml --derivatives pytorch/tools/autograd/derivatives.yaml --format json",
)
@options.inputs
@reports.formats()
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    format: str,
    file: Path | None,
) -> None:
    """Show what autograd needs for the operators that are trained.

    Without --derivatives, it reads an installed torch's derivatives.yaml.
    """
    from selbuild.api.selections import training_report
    from selbuild.pytorch.derivatives import INSTALLED
    from selbuild.report.training import training_document

    selection = options.select(output, inputs)
    report = training_report(selection, derivatives or INSTALLED)
    output.warn([*selection.diagnostics, *report.diagnostics])
    reports.write(output, training_document(report), format, file)
