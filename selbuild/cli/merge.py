"""`selbuild merge`."""

from pathlib import Path
from typing import Literal

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command("merge", "merge models/*.pte extra.yaml -o selection.yaml")
@options.inputs
@options.keep
@options.formats("yaml", "json", "list")
def command(run: Run, file: Path | None, format: Literal["yaml", "json", "list"]) -> None:
    """Write one selector that serves all the inputs."""
    from selbuild.formats.selector_file import dumps, losses
    from selbuild.inputs.overwrite import protect_sibling

    selection = run.select()
    if file:
        protect_sibling(file, selection)
    run.warn(losses(selection.selector, format))
    run.write(dumps(selection.selector, format))
