"""`selbuild schema`."""

from pathlib import Path

import click

from selbuild.cli import options
from selbuild.cli.output import Output
from selbuild.diagnostics import printable, warning


@options.command(
    "schema", "schema my_ops.py", "schema my_ops.py --format executorch -o custom_ops.yaml"
)
@click.argument("files", metavar="FILE.py...", nargs=-1, required=True, type=options.ANY_INPUT)
@options.output_file
@options.format_option("text", "executorch")
def command(output: Output, files: tuple[str, ...], file: Path | None, format: str) -> None:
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
    output.warn(diagnostics)
    output.result(text, file)
