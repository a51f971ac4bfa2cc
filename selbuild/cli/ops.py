"""`selbuild ops`."""

from selbuild.cli import options
from selbuild.cli.run import Run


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
def command(run: Run, inputs: tuple[str, ...]) -> None:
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
