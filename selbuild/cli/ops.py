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
    from selbuild.api.builds import supported_by
    from selbuild.api.selections import supported_operators
    from selbuild.inputs.builds import is_build
    from selbuild.report.supported import supported_document

    if len(inputs) == 1 and is_build(inputs[0]):
        supported = supported_by(inputs[0], **shared)
    else:
        selection = options.select(output, inputs, derivatives)
        supported = supported_operators(selection, **shared)
        output.warn([*selection.diagnostics, *supported.diagnostics])
    reports.write(output, supported_document(supported), format, file)
