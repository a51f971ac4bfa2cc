"""`selbuild schema`."""

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import printable, warning


@options.command(
    "schema", "schema my_ops.py", "schema my_ops.py --format executorch -o custom_ops.yaml"
)
@click.argument("files", metavar="FILE.py...", nargs=-1, required=True, type=options.ANY_INPUT)
@options.formats("text", "executorch")
def command(run: Run, files: tuple[str, ...], format: str) -> None:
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
