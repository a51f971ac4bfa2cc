"""`selbuild ops`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.cli import options, reports
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "ops",
    "ops models/ -o SUPPORTED.md",
    "ops executorch.aar",
    "ops selection.yaml --kernels my_ops.py --format rst",
)
@options.inputs
@reports.formats("rst", default="markdown")
@options.shared
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    format: str,
    file: Path | None,
    shared: Options,
) -> None:
    """Write the page of all that a build supports, for its model authors."""
    from selbuild.analyse.supported import supported_by, supported_operators
    from selbuild.inputs.builds import binaries_in, built_for, one_binary
    from selbuild.inputs.context import make_context
    from selbuild.report.supported import supported_document

    if len(inputs) == 1 and (binaries := binaries_in(inputs[0], shared["target"])):
        context = make_context((), built_for(binaries), **shared)
        supported = supported_by(one_binary(binaries, inputs[0]).build(context)[0], context)
    else:
        selection = options.select(output, inputs, derivatives)
        supported = supported_operators(selection, **shared)
        output.warn([*selection.diagnostics, *supported.diagnostics])
    reports.write(output, supported_document(supported), format, file)
