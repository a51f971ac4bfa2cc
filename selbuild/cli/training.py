"""`selbuild training`."""

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command(
    "training",
    "training step.yaml",
    "training step.yaml --derivatives pytorch/tools/autograd/derivatives.yaml --format json",
)
@options.inputs
@options.formats(*options.REPORT)
def command(run: Run, derivatives: str | None) -> None:
    """Show what autograd needs for the operators that are trained.

    Without --derivatives, it reads an installed torch's derivatives.yaml.
    """
    from selbuild.api.selections import training_report
    from selbuild.pytorch.derivatives import INSTALLED
    from selbuild.report.training import training_document

    report = training_report(run.select(derive=False), derivatives or INSTALLED)
    run.warn(report.diagnostics)
    run.write(training_document(report))
