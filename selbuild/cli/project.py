"""Gives a command the options of the project file, which its own arguments overrule."""

import os
from pathlib import Path

import click

PROJECT_FILE = "selbuild.yaml"
_NO_PROJECT = "none"
# The parameters whose names are not the keys'.
_KEYS = {"directory": "output"}

project_option = click.option(
    "--project",
    metavar="FILE|none",
    help=f"The project file. The default is {PROJECT_FILE}, in this folder or above.",
)


def _find(given: str | None) -> Path | None:
    if given is not None:
        return None if given == _NO_PROJECT else Path(given)
    try:
        levels = len(Path.cwd().parts)
    except OSError:  # The working folder was deleted.
        return None
    # Relative, so that messages and depfiles name no more of the machine than the user did.
    return next(
        filter(os.path.isfile, (Path(*[".."] * n, PROJECT_FILE) for n in range(levels))), None
    )


def project_defaults(
    command: click.Command, given: str | None
) -> tuple[dict[str, object], list[Path]]:
    """By the names of the command's parameters, and all that they were read from."""
    keys = {str(p.name): _KEYS.get(str(p.name), str(p.name)) for p in command.params}
    if "project" not in keys or not (path := _find(given)):
        return {}, []
    from selbuild.inputs.project import read_project

    values, searched = read_project(path)
    defaults = {name: values[k] for name, k in keys.items() if values.get(k) not in (None, [])}
    return defaults, [path, *searched]
