"""`selbuild merge`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.cli import options
from selbuild.cli.output import Output

if TYPE_CHECKING:
    from selbuild.formats.selector_file import SelectorFormat


@options.command("merge", "merge models/*.pte extra.yaml -o selection.yaml")
@options.inputs
@options.output_file
@options.format_option("yaml", "json", "list")
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    file: Path | None,
    format: SelectorFormat,
) -> None:
    """Write one selector that serves all the inputs."""
    from selbuild.formats.selector_file import dumps, losses
    from selbuild.inputs.overwrite import protect_sibling

    selection = options.select(output, inputs, derivatives)
    if file:
        protect_sibling(file, selection)
    output.warn([*selection.diagnostics, *losses(selection.selector, format)])
    output.result(dumps(selection.selector, format), file)
